//! One table's part in a snapshot: every entry that it had at the cut is handed over once, as it was.
//!
//! A walk copies the entries in the order of their positions. One that is about to change or go
//! before the walk has reached it is copied at once, to the snapshot's [`Tray`].
//!
//! Invariant: an entry is flagged as captured only while it is in a table and ahead of that table's
//! walk; and one that is ahead without the flag is as it was at the cut. The walk takes the flags
//! off as it passes, so between snapshots there are none to keep up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Entries;
use crate::engine::table::Position;
use crate::engine::{Entry, hash_of};

/// How many entries before its turn each is fetched.
const PREFETCH_DISTANCE: usize = 12;

/// An entry as it was at the cut, and the database that it was in.
pub struct Captured {
    pub database: usize,
    pub entry: Entry,
}

/// Where one shard's commands leave what a snapshot still needs. It is emptied without the shard.
#[derive(Default)]
pub struct Tray {
    entries: Mutex<Vec<Captured>>,
    /// Flushed before their walk had ended.
    tables: Mutex<Vec<Entries>>,
    is_abandoned: AtomicBool,
}

impl Tray {
    pub fn take_entries(&self, batch: &mut Vec<Captured>) {
        batch.append(&mut self.entries.lock());
    }

    pub fn take_table(&self) -> Option<Entries> {
        self.tables.lock().pop()
    }

    /// From now on it is given nothing.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
        // Each is freed once its lock is released, since a command may be waiting for that.
        let entries = std::mem::take(&mut *self.entries.lock());
        let tables = std::mem::take(&mut *self.tables.lock());
        drop((entries, tables));
    }

    /// Adds to one of its lists, unless nobody would take the item out again.
    fn offer<T>(&self, list: &Mutex<Vec<T>>, item: T) -> Result<(), T> {
        let mut list = list.lock();
        if !self.is_wanted() {
            return Err(item);
        }
        list.push(item);
        Ok(())
    }

    fn is_wanted(&self) -> bool {
        !self.is_abandoned.load(Relaxed)
    }
}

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
            let captured = Captured { database: self.database, entry: entry.freeze() };
            _ = self.tray.offer(&self.tray.entries, captured);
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
        entries.iter().take(PREFETCH_DISTANCE).for_each(|entry| entry.prefetch());
        for at in 0..if capture.tray.is_wanted() { entries.len() } else { 0 } {
            entries.get(at + PREFETCH_DISTANCE).into_iter().for_each(|entry| entry.prefetch());
            let entry = &mut *entries[at];
            if !entry.is_captured() {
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
            Some(tray) => tray.offer(&tray.tables, old).err(),
            None => Some(old),
        }
    }
}
