//! All the databases as they were at one moment, taken out in slices while commands go on; and
//! the way back in.
//!
//! The cut copies nothing. From then on each table owes the snapshot its entries, which it gives
//! up as they are walked or before they change. So the memory that a snapshot takes is that of the
//! entries which have changed and have not been collected yet, each at most once.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::{DATABASES, Db, Shards, Size};
use crate::engine::entries::{Captured, Entries, Tray};
use crate::engine::{Entry, SHARDS, hash_of, shard_of};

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

    /// Adds what commands have left for it to `batch`: all single entries, or if there are none,
    /// about `budget` bytes of a flushed table. It needs no view of the keyspace.
    pub fn collect(&mut self, batch: &mut Vec<Captured>, mut budget: usize) {
        self.trays.iter().for_each(|tray| tray.take_entries(batch));
        while batch.is_empty() {
            if !self.flushed.is_in_walk() {
                self.flushed = Entries::default();
                let Some(table) = self.trays.iter().find_map(|tray| tray.take_table()) else {
                    return;
                };
                self.flushed = table;
            }
            self.flushed.walk(batch, &mut budget);
            budget = budget.max(1);
        }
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

    /// Once it is, the snapshot is whole as soon as [`Snapshot::collect`] finds nothing.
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
        let trays: Vec<Arc<Tray>> = (0..SHARDS).map(|_| Arc::default()).collect();
        for (shard, tray) in trays.iter().enumerate() {
            for (database, table) in self.shards.get_mut(shard).databases.iter_mut().enumerate() {
                table.begin_capture(database, tray);
            }
        }
        let sizes = std::array::from_fn(|database| self.size(database));
        Some(Snapshot { trays, sizes, next_shard: 0, flushed: Entries::default() })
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
