//! The server's time, which it asks for so often that the system's clocks would be too slow.

use std::cell::Cell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::engine::Millis;

const NANOS_PER_MILLI: u32 = 1_000_000;

thread_local! {
    /// The millisecond of Unix time that this thread last read, and when that is over.
    static LAST_READ: Cell<(Millis, u64)> = const { Cell::new((0, 0)) };
}

/// The processor's counter.
pub struct Clock(quanta::Clock, u64);

impl Clock {
    pub fn start() -> Self {
        let counter = quanta::Clock::new();
        let started_at = counter.raw();
        Self(counter, started_at)
    }

    /// Since the start.
    #[inline]
    pub fn nanos(&self) -> u64 {
        self.0.delta_as_nanos(self.1, self.0.raw())
    }
}

/// Unix time, given a recent [`Clock::nanos`]. The system is asked once in each millisecond.
#[inline]
pub fn unix_millis(nanos: u64) -> Millis {
    if nanos >= LAST_READ.get().1 {
        let now = unix_time();
        let left = NANOS_PER_MILLI - now.subsec_nanos() % NANOS_PER_MILLI;
        LAST_READ.set((now.as_millis() as Millis, nanos + u64::from(left)));
    }
    LAST_READ.get().0
}

pub fn unix_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
