//! One table's part in a snapshot: every entry that it had at the cut is handed over once, as it was.
//!
//! A walk copies the entries in the order of their positions. One that is about to change or go
//! before the walk has reached it is copied at once, to the snapshot's [`Tray`].
//!
//! Invariant: an entry is flagged as captured only while it is in a table and ahead of that table's
//! walk; and one that is ahead without the flag is as it was at the cut. The walk takes the flags
//! off as it passes, so between snapshots there are none to keep up.

use std::sync::Arc;

use super::{Captured, Entries, Tray};
use crate::engine::table::Position;
use crate::engine::{Entry, hash_of};

/// So many entries are fetched in one tight loop, which is what lets their cache misses overlap.
const FETCHED_AT_ONCE: usize = 64;

pub(super) struct Capture {
    tray: Arc<Tray>,
    /// Which the table was at the cut, whatever has been swapped since.
    database: usize,
    walked: Position,
}

impl Capture {
    pub fn is_ahead(&self, hash: u64) -> bool {
        self.tray.is_wanted() && !self.walked.has_passed(hash)
    }

    /// Hands an entry over if it is still owed, and leaves it without a flag. Tells whether what
    /// takes its place in the table needs one.
    #[cold]
    pub fn before_change(&self, entry: &mut Entry) -> bool {
        if entry.is_captured() {
            entry.set_captured(false);
            return true;
        }
        let is_owed = self.is_ahead(hash_of(entry.key()));
        if is_owed {
            self.tray.put_entry(Captured { database: self.database, entry: entry.freeze() });
        }
        is_owed
    }
}

impl Entries {
    /// Makes the cut. Any earlier walk must have ended.
    pub fn begin_capture(&mut self, database: usize, tray: &Arc<Tray>) {
        debug_assert!(self.capture.is_none());
        let capture = || Capture { tray: Arc::clone(tray), database, walked: Position::default() };
        self.capture = (self.len() > 0).then(capture).map(Box::new);
    }

    /// Whether a snapshot is waiting for the rest of its walk.
    pub fn is_owing(&self) -> bool {
        self.capture.as_ref().is_some_and(|it| it.tray.is_wanted())
    }

    pub fn owes(&self, tray: &Arc<Tray>) -> bool {
        self.capture.as_ref().is_some_and(|it| Arc::ptr_eq(&it.tray, tray))
    }

    /// Whether it has a walk to end, even if only to take the flags off.
    pub fn is_in_walk(&self) -> bool {
        self.capture.is_some()
    }

    /// Takes the walk on by at most one segment, and by about `budget` bytes, which it spends.
    pub fn walk(&mut self, batch: &mut Vec<Captured>, budget: &mut usize) {
        let Some(capture) = &mut self.capture else { return };
        let (mut entries, next) = self.table.stretch(capture.walked);
        for some in entries.chunks_mut(FETCHED_AT_ONCE) {
            some.iter().for_each(|entry| entry.prefetch());
            for entry in some.iter_mut().filter(|it| !it.is_captured() && capture.tray.is_wanted())
            {
                if *budget == 0 {
                    return;
                }
                *budget = budget.saturating_sub(entry.footprint());
                batch.push(Captured { database: capture.database, entry: entry.freeze() });
                entry.set_captured(true);
            }
        }
        // Passing over entries takes time too.
        *budget = budget.saturating_sub(size_of_val(&*entries));
        entries.into_iter().for_each(|entry| entry.set_captured(false));
        match next {
            Some(next) => capture.walked = next,
            None => self.capture = None,
        }
    }

    /// Empties the table, and returns what it held unless a snapshot has taken that over.
    pub fn clear(&mut self) -> Option<Self> {
        let old = std::mem::take(self);
        match old.capture.as_ref().map(|it| Arc::clone(&it.tray)) {
            Some(tray) => tray.put_table(old),
            None => Some(old),
        }
    }
}
