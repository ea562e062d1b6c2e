//! Where answers and marks are kept, and how much of the memory they get.
//!
//! They have an engine of their own, so a flood of them evicts only their own kind. It grows into
//! the rows' free memory, up to a share. Once there is none, either side gains only what the other
//! holds and does not use.

use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{Answer, Question};
use crate::cache::StoredRow;
use crate::cache::flights::Flights;
use crate::cache::rows::{NewRow, Rows, Term};
use crate::clock::{AtomicMoment, Moment};
use crate::schema::{ETag, Key, Row};

/// Of `cache.memory`: the most that they get, and what they get even if every row is in use.
const LARGEST_SHARE: usize = 4;
const ASSURED_SHARE: usize = 32;
/// The most that changes hands in one trade.
const TRADED_SHARE: usize = 64;
/// How long an entry must have gone unread to give way to one of the other kind.
const ROW_IDLE_SECONDS: u32 = 60;
const ANSWER_IDLE_SECONDS: u32 = 5;
/// Nothing removes an outdated answer, so one that nobody reads after its `ttl` goes in the end.
const LINGERING: Duration = Duration::from_secs(3600);

/// The two kinds of entries, where the rows' engine has resources.
const ANSWERS: u16 = 0;
const MARKS: u16 = 1;

pub struct Answers {
    entries: Rows,
    pub(super) flights: Mutex<Flights<Answer>>,
    /// Held while marks are set or taken, so that none is set again with the date it had before.
    marking: Mutex<()>,
    /// The memory that the rows do without.
    granted_bytes: Mutex<usize>,
    /// How many rows and answers had been evicted at the last trade.
    evictions: Mutex<[usize; 2]>,
    /// When the last write through this node ended.
    pub(super) written_at: AtomicMoment,
}

impl Answers {
    pub fn new(memory_bytes: usize, readers: usize) -> Self {
        let entries = Rows::new(memory_bytes / LARGEST_SHARE, readers);
        entries.engine().reserve(memory_bytes / LARGEST_SHARE);
        Self {
            entries,
            flights: Mutex::default(),
            marking: Mutex::default(),
            granted_bytes: Mutex::default(),
            evictions: Mutex::default(),
            written_at: AtomicMoment::new(Moment::LONG_AGO),
        }
    }

    /// For its totals.
    pub(in crate::cache) fn entries(&self) -> &Rows {
        &self.entries
    }

    /// Outdates every answer that the change log cannot speak for.
    pub fn note_write(&self) {
        self.written_at.advance_to(Moment::now());
    }

    pub(super) fn read<T>(
        &self,
        question: &Question,
        now: Moment,
        look: impl FnOnce(StoredRow) -> T,
    ) -> Option<T> {
        self.entries.read(ANSWERS, &question.key, now, look)
    }

    /// Call [`Answers::balance`] afterwards, once other locks are released.
    pub(super) fn store(&self, question: &Question, Answer(row): &Answer, loaded_at: Moment) {
        if self.entries.is_too_large(row) {
            return self.entries.remove(ANSWERS, &question.key);
        }
        self.entries
            .store(NewRow::new(ANSWERS, &question.key, row, term(question, loaded_at)), false);
    }

    /// The mark's date. Looking counts as a use, so a mark is as hot as its hottest list.
    pub(super) fn mark(&self, key: &Key, now: Moment) -> Option<Moment> {
        self.entries.read(MARKS, key, now, |mark| mark.loaded_at())
    }

    /// Sets the marks that are missing, and prolongs the others.
    pub(super) fn set_marks(&self, question: &Question) {
        let (_marking, now) = (self.marking.lock(), Moment::now());
        let nothing = Row { json: Bytes::new(), etag: ETag([0; 8]) };
        for key in question.equalities.iter().flatten() {
            let loaded_at = self.entries.peek(MARKS, key, |mark| mark.loaded_at()).unwrap_or(now);
            let term = Term { loaded_at, ..term(question, now) };
            self.entries.store(NewRow::new(MARKS, key, &nothing, term), false);
        }
    }

    pub(super) fn remove_marks(&self, keys: impl Iterator<Item = Key>) {
        let _marking = self.marking.lock();
        // Most have no mark, and looking holds up no reader.
        keys.filter(|key| self.entries.peek(MARKS, key, |_| ()).is_some())
            .for_each(|key| self.entries.remove(MARKS, &key));
    }

    /// Settles with the rows for the memory in use, and evicts what they cannot spare it for.
    pub(in crate::cache) fn balance(&self, rows: &Rows) {
        let (own, theirs) = (self.entries.engine(), rows.engine());
        let mut granted = self.granted_bytes.lock();
        let wanted = own.used_bytes().min(own.memory_bytes());
        let assured = theirs.memory_bytes() / ASSURED_SHARE;
        let new = wanted.min(assured.max(*granted + theirs.free_bytes()));
        let (gains, loses) = if new > *granted { (own, theirs) } else { (theirs, own) };
        loses.reserve(new.abs_diff(*granted));
        gains.unreserve(new.abs_diff(*granted));
        *granted = new;
        drop(granted);
        rows.evict();
        // Plain eviction takes a shard's coldest, and of few and large answers that may be a hot one.
        if !self.entries.make_room(0, Moment::END_OF_TIME) {
            self.entries.evict();
        }
    }

    /// If one side has had to evict since the last call, frees some of what the other does not use.
    pub(in crate::cache) fn trade(&self, rows: &Rows) {
        let evictions = || [rows, &self.entries].map(|it| it.engine().evictions());
        let (mut last, step) = (self.evictions.lock(), rows.engine().memory_bytes() / TRADED_SHARE);
        let [of_rows, of_answers] = evictions();
        if of_rows > last[0] {
            self.entries.free_unused(step, ANSWER_IDLE_SECONDS);
        }
        if of_answers > last[1] && *self.granted_bytes.lock() < self.entries.engine().memory_bytes()
        {
            rows.free_unused(step, ROW_IDLE_SECONDS);
        }
        self.balance(rows);
        *last = evictions();
    }
}

fn term(question: &Question, loaded_at: Moment) -> Term {
    let term = question.policy.term(loaded_at, question.is_watched);
    let lingering = LINGERING.max(question.policy.stale_if_error);
    let unread_until = Some(term.due_at + lingering).filter(|&it| it != Moment::END_OF_TIME);
    Term { dropped_at: term.dropped_at.or(unread_until), ..term }
}
