//! What concerns a whole database, and so needs a [`Db`] that is alone.

use rand::RngExt;

use super::{Change, Db};
use crate::engine::entries::Entries;
use crate::engine::{Cursor, Entry, Millis, SHARDS, scan_in_steps, scan_shards};

/// How many keys RANDOMKEY removes, and then only looks at, on its way to one that has not expired.
/// Each is about a millisecond's work.
const MOST_SWEPT_FOR_A_KEY: usize = 4096;
const MOST_SEARCHED_FOR_A_KEY: usize = 32 * 1024;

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

    /// Any key, each as likely as another unless nearly all have just expired.
    pub fn random_key(&mut self) -> Option<Vec<u8>> {
        let (mut rng, mut swept) = (rand::rng(), 0);
        while swept < MOST_SWEPT_FOR_A_KEY {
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
            swept += self.sweep(shard).0;
        }
        self.find_survivor().map(|entry| entry.key().to_vec())
    }

    /// A key that has not expired, among very many that have. If the search takes too long, an
    /// expired one has to do, as on a replica of Redis, since `None` would say that there is none.
    fn find_survivor(&self) -> Option<&Entry> {
        let first = rand::random_range(0..SHARDS);
        let tables = (first..SHARDS).chain(0..first).map(|shard| self.table(shard));
        let entries = tables.flat_map(|table| table.sample_hopeful(self.now));
        let will_do = |(seen, entry): &(usize, &Entry)| {
            !entry.is_expired(self.now) || *seen == MOST_SEARCHED_FOR_A_KEY
        };
        entries.enumerate().find(will_do).map(|(_, entry)| entry)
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

#[cfg(test)]
mod tests {
    use crate::engine::{Keyspace, Options};

    const EXPIRED: u32 = 60_000;

    /// RANDOMKEY's answer once keys have expired at once, which must leave most of them in place.
    fn after_mass_expiry(prepare: impl FnOnce(&mut super::Db)) -> Option<Vec<u8>> {
        let mut keyspace = Keyspace::new(1, drop);
        let mut db = keyspace.alone(0, Options::default(), 0);
        (0..EXPIRED).for_each(|key| db.set_string(&key.to_le_bytes(), b"", Some(10)));
        prepare(&mut db);
        db.now = 11;

        let key = db.random_key();
        assert!(db.size(0).keys > EXPIRED as usize * 9 / 10);
        key
    }

    #[test]
    fn a_random_key_is_found_without_removing_all_that_have_expired() {
        assert_eq!(after_mass_expiry(|_| ()), None);
        for deadline in [None, Some(11)] {
            let key = after_mass_expiry(|db| db.set_string(b"survivor", b"", deadline));
            assert_eq!(key.as_deref(), Some(&b"survivor"[..]));
        }
    }

    #[test]
    fn a_search_that_is_misled_by_earlier_deadlines_ends_with_an_expired_key() {
        let key = after_mass_expiry(|db| {
            for deadline in [1000, 10] {
                (0..EXPIRED).for_each(|key| db.set_deadline(&key.to_le_bytes(), Some(deadline)));
            }
        });
        assert_eq!(key.map(|key| key.len()), Some(4));
    }
}
