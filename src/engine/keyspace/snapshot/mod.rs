//! All the databases as they were at one moment, taken out in slices while commands go on; and
//! the way back in.
//!
//! The cut copies nothing. From then on each table owes the snapshot its entries, which it gives
//! up as they are walked or before they change. So the memory that a snapshot takes is that of the
//! entries which have changed and have not been collected yet, each at most once.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{DATABASES, Db, Shards, Size};
use crate::engine::entries::{Captured, Entries, Tray};
use crate::engine::{Entry, SHARDS, hash_of, shard_of};

/// A snapshot is behind when more waits for it than this, and than a share of all the data.
const TOLERATED_BACKLOG_BYTES: u64 = 64 << 20;
const TOLERATED_BACKLOG_SHARE: u64 = 4;

/// Yields each key of the cut once, expired or not, in no order. Dropping it abandons it.
pub struct Snapshot {
    /// One for each shard.
    trays: Vec<Arc<Tray>>,
    sizes: [Size; DATABASES],
    /// The shards before this one owe nothing more.
    next_shard: usize,
    /// A table that was flushed, and is walked without any lock.
    flushed: Entries,
}

impl Snapshot {
    /// Of each database, at the cut.
    pub fn sizes(&self) -> &[Size; DATABASES] {
        &self.sizes
    }

    /// Adds about `budget` bytes of what commands have set aside to `batch`, and returns what is
    /// left of the budget: nothing, unless that was all. It needs no view of the keyspace.
    pub fn collect(&mut self, batch: &mut Vec<Captured>, mut budget: usize) -> usize {
        for tray in &self.trays {
            tray.take_entries(batch, &mut budget);
            if budget == 0 {
                return 0;
            }
        }
        while budget > 0 {
            if !self.flushed.is_in_walk() {
                self.flushed = self.trays.iter().find_map(|it| it.take_table()).unwrap_or_default();
                if !self.flushed.is_in_walk() {
                    break;
                }
            }
            self.flushed.walk(batch, &mut budget);
        }
        budget
    }

    /// Adds about `budget` bytes of entries that have not changed to `batch`. It holds one shard
    /// at a time, and so is for between commands.
    pub fn walk(&mut self, db: &mut Db, batch: &mut Vec<Captured>, mut budget: usize) {
        while budget > 0 && !self.is_walked() {
            let tray = &self.trays[self.next_shard];
            db.hold(Shards(1 << self.next_shard));
            let tables = &mut db.shards.get_mut(self.next_shard).databases;
            match tables.iter_mut().find(|table| table.owes(tray)) {
                Some(table) => table.walk(batch, &mut budget),
                None => self.next_shard += 1,
            }
        }
    }

    /// Once it is, the snapshot is whole as soon as [`Snapshot::collect`] has some of its budget left.
    pub fn is_walked(&self) -> bool {
        self.next_shard == SHARDS
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.trays.iter().for_each(|tray| tray.abandon());
    }
}

impl Db<'_> {
    /// Begins a snapshot, unless another is under way. The view must be alone.
    ///
    /// It takes time for each key only if [`Db::clear_abandoned_snapshot`] has work left.
    pub fn cut(&mut self) -> Option<Snapshot> {
        let mut tables = (0..SHARDS).flat_map(|shard| &self.shards.get(shard).databases);
        if tables.any(Entries::is_owing) {
            return None;
        }
        while self.clear_abandoned_snapshot(usize::MAX) {}
        let tray = |_| Arc::new(Tray::new(Arc::clone(&self.ledger.snapshot_backlog_bytes)));
        let trays: Vec<_> = (0..SHARDS).map(tray).collect();
        for (shard, tray) in trays.iter().enumerate() {
            for (database, table) in self.shards.get_mut(shard).databases.iter_mut().enumerate() {
                table.begin_capture(database, tray);
            }
        }
        let sizes = std::array::from_fn(|database| self.size(database));
        Some(Snapshot { trays, sizes, next_shard: 0, flushed: Entries::default() })
    }

    /// The memory of the entries that commands have set aside, and the snapshot has yet to collect.
    pub fn snapshot_backlog_bytes(&self) -> u64 {
        self.ledger.snapshot_backlog_bytes.load(Relaxed) as u64
    }

    /// Whether writes should wait for the snapshot to catch up with them.
    pub fn is_snapshot_behind(&self) -> bool {
        let tolerated = TOLERATED_BACKLOG_BYTES.max(self.used_bytes() / TOLERATED_BACKLOG_SHARE);
        self.snapshot_backlog_bytes() > tolerated
    }

    /// Clears some of the traces that an abandoned snapshot has left, within a budget as that of
    /// [`Snapshot::walk`]. Tells whether there may be more.
    pub fn clear_abandoned_snapshot(&mut self, mut budget: usize) -> bool {
        for shard in 0..SHARDS {
            self.hold(Shards(1 << shard));
            for table in &mut self.shards.get_mut(shard).databases {
                while table.is_in_walk() && !table.is_owing() {
                    table.walk(&mut Vec::new(), &mut budget);
                    if budget == 0 {
                        return true;
                    }
                }
            }
        }
        false
    }

    /// Puts a saved entry back, unless its key is taken. That is no change and no event, and
    /// neither its deadline nor the limit on memory is looked at.
    pub fn reinstate(&mut self, entry: Entry) -> Result<&Entry, Entry> {
        let hash = hash_of(entry.key());
        if self.table(shard_of(hash)).find(hash, entry.key()).is_some() {
            return Err(entry);
        }
        let spot = self.add(hash, entry);
        Ok(self.at(spot))
    }
}
