//! Rate limits, for clients and toward the database alike: the generic cell rate algorithm.

use std::time::Duration;

use parking_lot::Mutex;

use crate::clock::Moment;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub per_second: f64,
    /// How many turns may be taken at once after a quiet time. At least 1.
    pub burst: u32,
}

impl Rate {
    /// The quiet time after which a whole burst is allowed again.
    pub fn recovery(self) -> Duration {
        self.interval() * self.burst
    }

    fn interval(self) -> Duration {
        Duration::from_secs_f64(1.0 / self.per_second)
    }
}

pub struct Pace {
    interval: Duration,
    /// How far ahead of the steady rate a turn may be.
    lead: Duration,
    /// When the next turn would be, were all taken at the steady rate.
    next: Mutex<Moment>,
}

impl Pace {
    pub fn new(rate: Rate) -> Self {
        let interval = rate.interval();
        Self { interval, lead: rate.recovery() - interval, next: Mutex::new(Moment::LONG_AGO) }
    }

    /// Takes the next `turns`, and returns how long to wait for the first. If that is longer than
    /// `patience`, it takes nothing and returns the wait as the error.
    pub fn take(&self, turns: u32, now: Moment, patience: Duration) -> Result<Duration, Duration> {
        let mut next = self.next.lock();
        let wait = (*next - now).saturating_sub(self.lead);
        if wait > patience {
            return Err(wait);
        }
        *next = now.max(*next) + self.interval * turns;
        Ok(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TENTH: Duration = Duration::from_millis(100);

    #[test]
    fn a_burst_is_followed_by_the_steady_rate_and_refusals_cost_nothing() {
        let (pace, start) = (Pace::new(Rate { per_second: 10.0, burst: 3 }), Moment::now());
        let allowed = |now| (0..100).filter(|_| pace.take(1, now, Duration::ZERO).is_ok()).count();

        assert_eq!(allowed(start), 3);
        assert_eq!(pace.take(1, start, Duration::ZERO), Err(TENTH));
        assert_eq!(allowed(start + TENTH), 1);
        assert_eq!(allowed(start + TENTH * 1000), 3);
    }

    #[test]
    fn those_who_wait_are_given_turns_in_order() {
        let (pace, now) = (Pace::new(Rate { per_second: 10.0, burst: 1 }), Moment::now());
        let waits = [1, 3, 1, 1].map(|turns| pace.take(turns, now, TENTH * 4));

        assert_eq!(waits, [Ok(Duration::ZERO), Ok(TENTH), Ok(TENTH * 4), Err(TENTH * 5)]);
    }
}
