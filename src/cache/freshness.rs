//! Which answers of one resource may be served: rows, absences and the Bloom filter alike.
//!
//! An answer is dated when its query was sent. If the change log has been read since, and did not
//! invalidate it, the answer was still true then, and takes that later date. It may be served
//! until `max_staleness` after its date. So when the log is absent or silent, all that is cached
//! ages out by itself.

use std::time::Duration;

use parking_lot::Mutex;

use super::Consistency;
use crate::clock::{AtomicMoment, Moment};

/// A link that keeps breaking adds no more than this. Later entries fall back on their own dates.
const MAX_LAPSES: usize = 64;

pub struct Freshness {
    max_staleness: Duration,
    /// Every change committed before this has been invalidated.
    vouched_at: AtomicMoment,
    /// Answers loaded up to this may have missed a change, and are at most a last resort.
    distrusted_at: AtomicMoment,
    /// Answers loaded up to this are void. It ends a whole table's entries without visiting them.
    flushed_at: AtomicMoment,
    lapses: Mutex<Vec<Lapse>>,
}

/// Answers loaded between two moments, and when the log last vouched for them.
struct Lapse {
    loaded: std::ops::RangeInclusive<Moment>,
    vouched_at: Moment,
}

/// What one reader may be served.
pub struct Standard<'a> {
    freshness: &'a Freshness,
    arrival: Moment,
    /// How long before the arrival an answer may be dated.
    slack: Duration,
    vouched_at: Moment,
}

impl Freshness {
    pub fn new(max_staleness: Duration) -> Self {
        let now = Moment::now();
        Self {
            max_staleness,
            vouched_at: AtomicMoment::new(Moment::LONG_AGO),
            distrusted_at: AtomicMoment::new(now),
            flushed_at: AtomicMoment::new(now),
            lapses: Mutex::default(),
        }
    }

    pub fn vouch(&self, as_of: Moment) {
        self.vouched_at.advance_to(as_of);
    }

    pub fn vouched_at(&self) -> Moment {
        self.vouched_at.get()
    }

    /// Ends the vouching for all that is loaded. Dates older than `horizon` are of no more use.
    pub fn distrust(&self, now: Moment, horizon: Duration) {
        let mut lapses = self.lapses.lock();
        lapses.retain(|lapse| now - lapse.vouched_at < horizon);
        if lapses.len() < MAX_LAPSES {
            lapses.push(Lapse {
                loaded: self.distrusted_at.get()..=now,
                vouched_at: self.vouched_at(),
            });
        }
        self.distrusted_at.advance_to(now);
    }

    pub fn flush(&self, up_to: Moment) {
        self.distrusted_at.advance_to(up_to);
        self.flushed_at.advance_to(up_to);
    }

    pub fn is_void(&self, loaded_at: Moment) -> bool {
        loaded_at <= self.flushed_at.get()
    }

    pub fn distrusted_at(&self) -> Moment {
        self.distrusted_at.get()
    }

    pub fn is_trusted(&self, loaded_at: Moment) -> bool {
        loaded_at > self.distrusted_at.get()
    }

    /// When an answer was last known to be true, unless it is known to be false. Call this while
    /// the answer cannot be invalidated, for the reason given at [`Freshness::standard`].
    pub fn date(&self, loaded_at: Moment) -> Option<Moment> {
        let lapses = self.lapses.lock();
        let vouched_at = match self.is_trusted(loaded_at) {
            true => Some(self.vouched_at()),
            false => {
                lapses.iter().find(|it| it.loaded.contains(&loaded_at)).map(|it| it.vouched_at)
            }
        };
        (!self.is_void(loaded_at)).then(|| loaded_at.max(vouched_at.unwrap_or(loaded_at)))
    }

    /// Take this before looking an answer up. Otherwise the reader finds an entry, a poll
    /// invalidates it and vouches, and the reader gives the old entry the new date.
    pub fn standard(&self, arrival: Moment, consistency: Consistency) -> Standard<'_> {
        let slack = consistency.slack(self.max_staleness);
        Standard { freshness: self, arrival, slack, vouched_at: self.vouched_at() }
    }
}

impl Standard<'_> {
    pub fn arrival(&self) -> Moment {
        self.arrival
    }

    pub fn accepts(&self, loaded_at: Moment) -> bool {
        let date = loaded_at.max(self.vouched_at);
        date + self.slack > self.arrival && self.freshness.is_trusted(loaded_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distrusted_answer_keeps_the_date_of_its_own_last_vouching() {
        let freshness = Freshness::new(Duration::from_secs(1));
        let start = Moment::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        for (vouched, distrusted) in [(10, 20), (30, 40)] {
            freshness.vouch(at(vouched));
            freshness.distrust(at(distrusted), Duration::MAX);
        }
        freshness.vouch(at(50));

        let dates = [1, 15, 21, 41].map(|loaded| freshness.date(at(loaded)));
        assert_eq!(dates, [10, 15, 30, 50].map(|it| Some(at(it))));
        let accepts =
            |loaded, consistency| freshness.standard(at(50), consistency).accepts(at(loaded));
        assert!(accepts(41, Consistency::Bounded) && !accepts(40, Consistency::Bounded));
        assert!(accepts(51, Consistency::Strong) && !accepts(41, Consistency::Strong));

        freshness.flush(at(45));
        assert_eq!(freshness.date(at(41)), None);
    }
}
