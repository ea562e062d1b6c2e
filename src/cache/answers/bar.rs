//! Which answers to a question will do: the dates that changes move, and the marks that they take.
//!
//! A *mark* says that no row that has or had some value in some column has changed since its date.
//! A load sets its marks before it is sent. A change takes away those of its old and new values. A
//! mark that was evicted is missing just the same, which costs a load and is never wrong.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::{Answers, Question};
use crate::cache::freshness::Freshness;
use crate::cache::{CachedResource, Consistency};
use crate::clock::{AtomicMoment, Moment};
use crate::database::{Effect, Touched};
use crate::schema::{Key, MAX_KEY_BYTES};

/// When one table's answers were last outdated.
pub struct Dates {
    /// Tells this shape of this table from every other.
    generation: u64,
    /// Their own, since a change that cannot be traced to a row's entry may be to a list's.
    freshness: Freshness,
    changed_at: AtomicMoment,
}

impl Dates {
    pub fn new(max_staleness: Duration) -> Self {
        static GENERATIONS: AtomicU64 = AtomicU64::new(0);
        Self {
            generation: GENERATIONS.fetch_add(1, Relaxed),
            freshness: Freshness::new(max_staleness),
            changed_at: AtomicMoment::new(Moment::LONG_AGO),
        }
    }

    pub(in crate::cache) fn freshness(&self) -> &Freshness {
        &self.freshness
    }

    pub(super) fn generation(&self) -> [u8; 8] {
        self.generation.to_ne_bytes()
    }
}

/// The log may cut a value that is longer than any key, so such a one has no mark.
pub fn mark_key(table: &CachedResource, column: usize, value: &str) -> Option<Key> {
    let parts = [&table.dates.generation()[..], &column.to_ne_bytes(), value.as_bytes()];
    (value.len() <= MAX_KEY_BYTES).then(|| Key::from_bytes(&parts.concat()))
}

impl CachedResource {
    pub(in crate::cache) fn invalidate_answers(&self, effect: &Effect) {
        let (Dates { freshness, changed_at, .. }, now) = (&self.dates, Moment::now());
        match &effect.values {
            _ if effect.rows == Touched::Doubt => {
                freshness.distrust(now, self.policy.stale_if_error)
            }
            None => freshness.flush(now),
            Some(values) => {
                changed_at.advance_to(now);
                let marks = values.iter().filter_map(|(at, value)| mark_key(self, *at, value));
                self.shared.answers.remove_marks(marks);
            }
        }
    }
}

/// What one reader may be served.
pub struct Bar {
    pub arrival: Moment,
    slack: Duration,
    vouched_at: Moment,
    /// An answer that was loaded up to this may have missed a change.
    doubted_at: Moment,
}

impl Bar {
    /// The end of time is the date of a flight that has yet to be sent.
    pub fn accepts(&self, loaded_at: Moment) -> bool {
        (loaded_at > self.doubted_at || loaded_at == Moment::END_OF_TIME)
            && loaded_at.max(self.vouched_at) + self.slack > self.arrival
    }
}

impl Answers {
    pub(super) fn bar(&self, question: &Question, arrival: Moment, asked: Consistency) -> Bar {
        let freshness = || question.tables.iter().map(|table| &table.dates.freshness);
        // The vouching first, or a poll could come between, and vouch for what it had outdated.
        let vouched_at = match question.is_watched {
            true => freshness().map(Freshness::vouched_at).min().unwrap_or(arrival),
            false => Moment::LONG_AGO,
        };
        let distrusted_at = freshness().map(Freshness::distrusted_at);
        Bar {
            arrival,
            slack: asked.slack(question.policy.max_staleness),
            vouched_at,
            doubted_at: distrusted_at.fold(self.changed_at(question, arrival), Moment::max),
        }
    }

    /// When an answer was last known to be true, unless it is known to be false.
    pub(super) fn date(&self, question: &Question, loaded_at: Moment) -> Option<Moment> {
        let mut date = if question.is_watched { Moment::now() } else { loaded_at };
        for table in &question.tables {
            date = date.min(table.dates.freshness.date(loaded_at)?);
        }
        (loaded_at > self.changed_at(question, Moment::now())).then_some(date)
    }

    /// No change that matters to the question is known to be later than this.
    fn changed_at(&self, question: &Question, now: Moment) -> Moment {
        let tables = question.tables.iter().map(|table| table.dates.changed_at.get());
        let unmarked = tables.max().unwrap_or(Moment::LONG_AGO);
        let marked = question.equalities.iter().filter_map(|marks| {
            marks
                .iter()
                .try_fold(Moment::LONG_AGO, |since, it| Some(since.max(self.mark(it, now)?)))
        });
        let changed_at = marked.fold(unmarked, Moment::min);
        if question.is_watched { changed_at } else { changed_at.max(self.written_at.get()) }
    }
}
