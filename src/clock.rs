//! Monotonic time, as a number that fits in an atomic or a cache entry.

use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Where the count starts: about 36 years, so that [`Moment::LONG_AGO`] is old by any measure.
const START_NANOS: u64 = 1 << 60;

/// A point in this process's life, in nanoseconds. Arithmetic on it saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(u64);

impl Moment {
    pub const LONG_AGO: Self = Self(0);
    pub const END_OF_TIME: Self = Self(u64::MAX);

    pub fn now() -> Self {
        Self(START_NANOS) + START.elapsed()
    }

    pub fn millis(self) -> u64 {
        self.0 / 1_000_000
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_ne_bytes()
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_ne_bytes(bytes))
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(nanos))
    }
}

impl Sub for Moment {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

#[derive(Debug)]
pub struct AtomicMoment(AtomicU64);

impl AtomicMoment {
    pub fn new(moment: Moment) -> Self {
        Self(AtomicU64::new(moment.0))
    }

    pub fn get(&self) -> Moment {
        Moment(self.0.load(Ordering::Acquire))
    }

    pub fn set(&self, moment: Moment) {
        self.0.store(moment.0, Ordering::Release);
    }

    /// Moves forward only, whichever of two racing threads comes last.
    pub fn advance_to(&self, moment: Moment) {
        self.0.fetch_max(moment.0, Ordering::AcqRel);
    }
}
