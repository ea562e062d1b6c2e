//! Which answers of one resource may be served.
//!
//! An answer is dated when its query was sent. If the change log has been read since, and did not
//! invalidate it, the answer was still true then, and takes that later date. It may be served
//! until `max_staleness` after its date. So when the log is absent or silent, all that is cached
//! ages out by itself.

use std::time::Duration;

use crate::clock::{AtomicMoment, Moment};

pub struct Freshness {
    max_staleness: Duration,
    /// Every change committed before this has been invalidated.
    vouched_at: AtomicMoment,
    /// Answers loaded up to this are void. It ends a whole table's entries without visiting them.
    flushed_at: AtomicMoment,
}

/// What one reader may be served.
pub struct Standard<'a> {
    freshness: &'a Freshness,
    arrival: Moment,
    vouched_at: Moment,
}

impl Freshness {
    pub fn new(max_staleness: Duration) -> Self {
        Self {
            max_staleness,
            vouched_at: AtomicMoment::new(Moment::LONG_AGO),
            flushed_at: AtomicMoment::new(Moment::now()),
        }
    }

    pub fn vouch(&self, as_of: Moment) {
        self.vouched_at.advance_to(as_of);
    }

    pub fn flush(&self, up_to: Moment) {
        self.flushed_at.advance_to(up_to);
    }

    pub fn is_void(&self, loaded_at: Moment) -> bool {
        loaded_at <= self.flushed_at.get()
    }

    /// Take this before looking an answer up. Otherwise the reader finds an entry, a poll
    /// invalidates it and vouches, and the reader gives the old entry the new date.
    pub fn standard(&self, arrival: Moment) -> Standard<'_> {
        Standard { freshness: self, arrival, vouched_at: self.vouched_at.get() }
    }
}

impl Standard<'_> {
    pub fn accepts(&self, loaded_at: Moment) -> bool {
        let date = loaded_at.max(self.vouched_at);
        date + self.freshness.max_staleness > self.arrival && !self.freshness.is_void(loaded_at)
    }
}
