//! The server's time, which it asks for so often that the system's clocks would be too slow.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::engine::Millis;

const NANOS_PER_MILLI: u32 = 1_000_000;

thread_local! {
    /// The millisecond of Unix time that this thread last read, and when that is over.
    static LAST_READ: Cell<(Millis, u64)> = const { Cell::new((0, 0)) };
}

/// The processor's counter.
pub struct Clock(quanta::Clock, Instant);

impl Clock {
    pub fn start() -> Self {
        Self(quanta::Clock::new(), Instant::now())
    }

    /// Since the counter was zero. Some machines reset it when they sleep, and time since any later
    /// moment would then stand still.
    #[inline]
    pub fn nanos(&self) -> u64 {
        self.0.delta_as_nanos(0, self.0.raw())
    }

    pub fn uptime(&self) -> Duration {
        self.1.elapsed()
    }
}

/// Unix time, given a recent [`Clock::nanos`]. The system is asked once in each millisecond.
#[inline]
pub fn unix_millis(nanos: u64) -> Millis {
    if !(1..=u64::from(NANOS_PER_MILLI)).contains(&LAST_READ.get().1.wrapping_sub(nanos)) {
        let now = unix_time();
        let left = NANOS_PER_MILLI - now.subsec_nanos() % NANOS_PER_MILLI;
        LAST_READ.set((now.as_millis() as Millis, nanos + u64::from(left)));
    }
    LAST_READ.get().0
}

pub fn unix_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unix_time_goes_on_after_the_counter_is_reset() {
        let before = unix_millis(3_600_000_000_000);
        while unix_time().as_millis() as Millis == before {}

        assert!(unix_millis(1000) > before);
    }
}
