//! Where one shard's commands leave what a snapshot still needs. It is emptied without the shard.
//!
//! Nothing large is freed under its lock, which a command may be waiting for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Entries;
use crate::engine::Entry;

/// An entry as it was at the cut, and the database that it was in.
pub struct Captured {
    pub database: usize,
    pub entry: Entry,
}

impl Captured {
    /// The memory that was taken to make it.
    pub(super) fn weight(&self) -> usize {
        size_of::<Self>() + self.entry.frozen_footprint()
    }
}

pub struct Tray {
    contents: Mutex<Contents>,
    /// The weight of the entries in this tray and in those of the other shards.
    backlog_bytes: Arc<AtomicUsize>,
    /// Set before it is emptied for the last time, so it is heeded under the lock.
    is_abandoned: AtomicBool,
}

#[derive(Default)]
struct Contents {
    entries: Vec<Captured>,
    /// Flushed before their walk had ended.
    tables: Vec<Entries>,
}

impl Tray {
    pub fn new(backlog_bytes: Arc<AtomicUsize>) -> Self {
        Self { contents: Mutex::default(), backlog_bytes, is_abandoned: AtomicBool::new(false) }
    }

    /// Moves entries to `batch` for as long as their weight leaves some of the `budget`.
    pub fn take_entries(&self, batch: &mut Vec<Captured>, budget: &mut usize) {
        let (mut contents, mut taken) = (self.contents.lock(), 0);
        while taken < *budget
            && let Some(captured) = contents.entries.pop()
        {
            taken += captured.weight();
            batch.push(captured);
        }
        self.backlog_bytes.fetch_sub(taken, Relaxed);
        *budget = budget.saturating_sub(taken);
    }

    pub fn take_table(&self) -> Option<Entries> {
        self.contents.lock().tables.pop()
    }

    /// From now on it takes nothing.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
        let contents = std::mem::take(&mut *self.contents.lock());
        self.backlog_bytes.fetch_sub(contents.entries.iter().map(Captured::weight).sum(), Relaxed);
    }

    pub(super) fn is_wanted(&self) -> bool {
        !self.is_abandoned.load(Relaxed)
    }

    pub(super) fn put_entry(&self, captured: Captured) {
        let mut contents = self.contents.lock();
        if self.is_wanted() {
            self.backlog_bytes.fetch_add(captured.weight(), Relaxed);
            contents.entries.push(captured);
        }
    }

    /// Gives the table back if nobody would take it out again.
    pub(super) fn put_table(&self, table: Entries) -> Option<Entries> {
        let mut contents = self.contents.lock();
        if !self.is_wanted() {
            return Some(table);
        }
        contents.tables.push(table);
        None
    }
}
