//! What concerns a whole database, and so needs a [`Db`] that is alone.

use rand::RngExt;

use super::{Change, Db};
use crate::engine::entries::Entries;
use crate::engine::{Cursor, Entry, Millis, SHARDS, scan_in_steps, scan_shards};

/// Of one database. Keys count until they are removed, which may be a moment after they expire.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub keys: usize,
    /// How many of them have a deadline, and how far off it is on average.
    pub volatile: usize,
    pub mean_ttl: Millis,
}

impl Db<'_> {
    pub fn size(&self, database: usize) -> Size {
        let (mut size, mut deadlines) = (Size::default(), 0);
        for table in (0..SHARDS).map(|shard| &self.shards.get(shard).databases[database]) {
            size.keys += table.len();
            size.volatile += table.deadlines().0;
            deadlines += table.deadlines().1;
        }
        let mean_deadline = deadlines.checked_div(size.volatile as u128).unwrap_or(0) as Millis;
        Size { mean_ttl: mean_deadline.saturating_sub(self.now), ..size }
    }

    /// Shows `look` about `count` entries, and returns where to go on. A whole scan meets every key
    /// that is there throughout; with a `count` of `usize::MAX` one call is a whole scan.
    pub fn scan<'s>(
        &'s self,
        cursor: Cursor,
        count: usize,
        mut look: impl FnMut(&'s Entry),
    ) -> Cursor {
        scan_in_steps(cursor, count, |cursor, count| {
            scan_shards(cursor, |shard, from| {
                self.table(shard).scan(from, count, self.now, &mut look)
            })
        })
    }

    pub fn random_key(&mut self) -> Option<Vec<u8>> {
        let mut rng = rand::rng();
        loop {
            let keys = Some(self.size(self.index).keys).filter(|&it| it > 0)?;
            let (chosen, mut passed) = (rng.random_range(0..keys), 0);
            let shard = (0..SHARDS).find(|&shard| {
                passed += self.table(shard).len();
                passed > chosen
            })?;
            let entry = self.table(shard).random(&mut rng)?;
            if !entry.is_expired(self.now) {
                return Some(entry.key().to_vec());
            }
            self.sweep(shard);
        }
    }

    /// Empties a database. Another thread frees what was in it.
    pub fn flush(&mut self, database: usize) {
        self.alert_all(&[database]);
        let tables = (0..SHARDS).filter_map(|shard| {
            let table = &mut self.shards.get_mut(shard).databases[database];
            self.growth -= table.used_bytes() as i64;
            (table.used_bytes() > 0).then(|| table.clear())?
        });
        let tables: Vec<Entries> = tables.collect();
        if !tables.is_empty() {
            (self.ledger.dispose)(Box::new(tables));
        }
        self.changed_whole(Change::Flushed);
    }

    pub fn swap(&mut self, one: usize, other: usize) {
        if one != other {
            self.alert_all(&[one, other]);
            (0..SHARDS).for_each(|shard| self.shards.get_mut(shard).databases.swap(one, other));
        }
        self.changed_whole(Change::Swapped);
    }

    fn changed_whole(&mut self, change: Change) {
        self.totals.changes += 1;
        // FLUSHALL is one change, and not one for each database.
        if let Some(changes) = self.changes.as_mut().filter(|it| it.last() != Some(&change)) {
            changes.push(change);
        }
    }
}
