//! The journal: every change, as commands that make it again whatever the time or the dice say.
//!
//! A view gathers effects in its [`Draft`], and publishes them before it lets go of any shard. So
//! the journal has each key's changes in their order, and has any change that another view can see.
//!
//! A command that changed something is journaled as it came, unless it says what else to write.
//! None needs to for a deadline, an expiry or an eviction: the view writes those as it makes them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::draft::{KEPT_BYTES, write_select};
use super::{Db, Draft, Keyspace};
use crate::engine::Millis;

/// How much room the journal keeps in each of the buffers that pass through it.
const KEPT_BATCH_BYTES: usize = 4 << 20;

/// Published effects that have not been taken yet. A position counts the bytes since the start.
#[derive(Default)]
pub struct Journal {
    pending: Mutex<Pending>,
    /// Changed only under that lock.
    end: AtomicU64,
    /// Changed only by a view that is alone.
    is_on: AtomicBool,
}

#[derive(Default)]
struct Pending {
    bytes: Vec<u8>,
    /// The database that a reader has selected by the end, if that is known.
    selected: Option<usize>,
}

impl Journal {
    /// The position after all that has been published.
    #[inline]
    pub fn end(&self) -> u64 {
        self.end.load(Ordering::Acquire)
    }

    /// Moves all that is pending, which is whole units, to the end of `batch`, and returns the
    /// position after it. Nothing is copied if `batch` is empty.
    pub fn take(&self, batch: &mut Vec<u8>) -> u64 {
        if batch.is_empty() {
            Self::recycle(batch);
        }
        let mut pending = self.pending.lock();
        if batch.is_empty() {
            std::mem::swap(batch, &mut pending.bytes);
        } else {
            batch.extend_from_slice(&pending.bytes);
            Self::recycle(&mut pending.bytes);
        }
        self.end()
    }

    /// Empties a batch that has been written, and frees its room if a large value has stretched it.
    pub fn recycle(batch: &mut Vec<u8>) {
        batch.clear();
        if batch.capacity() > KEPT_BATCH_BYTES {
            *batch = Vec::new();
        }
    }

    fn append(&self, bytes: &mut Vec<u8>, (first, last): (usize, usize)) {
        let mut pending = self.pending.lock();
        let before = pending.bytes.len();
        if pending.selected.replace(last) != Some(first) {
            write_select(&mut pending.bytes, first);
        }
        if pending.bytes.is_empty() && bytes.len() > KEPT_BYTES {
            std::mem::swap(&mut pending.bytes, bytes);
        } else {
            pending.bytes.append(bytes);
        }
        self.end.store(self.end() + (pending.bytes.len() - before) as u64, Ordering::Release);
    }
}

/// A view's side of the journal.
#[derive(Default)]
pub(super) struct Scribe {
    is_on: bool,
    draft: Draft,
    /// The view's count of changes, when the running command began.
    began_at: u64,
    /// How many of its changes the view has written itself.
    written_changes: u64,
    /// It has said what to write in its place.
    is_restated: bool,
    journaled_commands: u64,
}

impl Scribe {
    pub fn of(journal: &Journal) -> Self {
        Self { is_on: journal.is_on.load(Ordering::Relaxed), ..Self::default() }
    }
}

impl Keyspace {
    pub fn journal(&self) -> Arc<Journal> {
        Arc::clone(&self.ledger.journal)
    }
}

impl Db<'_> {
    pub fn is_journaling(&self) -> bool {
        self.scribe.is_on
    }

    /// Turns the journal on or off, with a cut. For a view that is alone.
    pub fn set_journaling(&mut self, is_on: bool) -> u64 {
        self.scribe.is_on = is_on;
        self.ledger.journal.is_on.store(is_on, Ordering::Relaxed);
        self.cut_journal()
    }

    /// Returns the position that stands for the keyspace as it is now. What follows it can be read
    /// without what came before. For a view that is alone.
    pub fn cut_journal(&mut self) -> u64 {
        assert!(self.is_alone(), "another view could publish across the cut");
        self.publish();
        self.ledger.journal.pending.lock().selected = None;
        self.ledger.journal.end()
    }

    /// How many commands this view has journaled. A key that only expired under one does not count.
    pub fn journaled_commands(&self) -> u64 {
        self.scribe.journaled_commands
    }

    /// Runs the command that has these words, and journals it if it changes anything.
    #[inline(always)]
    pub fn journaled<T, E>(
        &mut self,
        words: &[&[u8]],
        run: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        if !self.scribe.is_on {
            return run(self);
        }
        (self.scribe.began_at, self.scribe.written_changes) = (self.totals.changes, 0);
        self.as_one_unit(|db| {
            let outcome = run(db);
            let changes = db.totals.changes - db.scribe.began_at;
            if !std::mem::take(&mut db.scribe.is_restated) && changes > db.scribe.written_changes {
                debug_assert!(outcome.is_ok(), "a command failed after a change");
                debug_assert!(db.scribe.written_changes == 0, "only a part would be repeated");
                db.draft().add(words);
            }
            db.scribe.journaled_commands += u64::from(changes > 0);
            outcome
        })
    }

    /// Has the effects of `work` replayed whole or not at all. It must keep the shards that it holds.
    #[inline(always)]
    pub fn as_one_unit<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let is_outermost = self.scribe.draft.open_unit();
        let outcome = work(self);
        if is_outermost {
            self.scribe.draft.close_unit();
        }
        outcome
    }

    /// Journals what `write` writes in the place of the running command, if that has changed
    /// anything by now. It is for one whose words do not decide its outcome, and it may write only
    /// what Redis 7.0 knows.
    #[inline]
    pub fn journal_as(&mut self, write: impl FnOnce(&mut Draft)) {
        if self.has_changes_to_journal() {
            self.scribe.is_restated = true;
            write(self.draft());
        }
    }

    /// Publishes now, for one who is about to tell another thread's client of a change.
    #[inline]
    pub fn publish(&mut self) {
        let draft = &mut self.scribe.draft;
        if let Some(databases) = draft.databases.take() {
            // Only a cut or a panic gets here inside a unit, and even they leave no MULTI open.
            let is_in_unit = draft.close_unit();
            self.ledger.journal.append(&mut draft.bytes, databases);
            if is_in_unit {
                draft.open_unit();
            }
        }
    }

    #[inline]
    pub(super) fn has_changes_to_journal(&self) -> bool {
        self.scribe.is_on && self.totals.changes > self.scribe.began_at
    }

    /// Lends the draft for the running command's own effects. No key may be looked up meanwhile.
    #[inline]
    pub(super) fn lend_draft(&mut self) -> Draft {
        self.scribe.is_restated = true;
        std::mem::take(self.draft())
    }

    #[inline]
    pub(super) fn return_draft(&mut self, draft: Draft) {
        self.scribe.draft = draft;
    }

    /// Writes the change that has just been counted, with the time of its deadline if it has one.
    #[inline]
    pub(super) fn journal_change(&mut self, words: &[&[u8]], deadline: Option<Millis>) {
        if self.scribe.is_on {
            self.scribe.written_changes += 1;
            let mut digits = itoa::Buffer::new();
            let deadline = deadline.map(|it| digits.format(it).as_bytes());
            self.draft().add_joined(words, deadline.as_slice());
        }
    }

    /// Writes that a key was found expired, which is no command's change.
    pub(super) fn journal_expiry(&mut self, key: &[u8]) {
        if self.scribe.is_on {
            debug_assert!(!self.scribe.is_restated, "this would undo the command's effect");
            self.draft().add(&[b"DEL", key]);
        }
    }

    #[inline]
    pub(super) fn retire_draft(&mut self) {
        self.publish();
        self.scribe.draft.retire();
    }

    #[inline]
    fn draft(&mut self) -> &mut Draft {
        self.scribe.draft.database = self.index;
        &mut self.scribe.draft
    }
}
