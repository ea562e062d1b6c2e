//! Moving and copying an entry to another key or database. Whatever was there goes unannounced,
//! and the key that arrives is a new one, as in Redis.

use super::{Class, Db, Event};
use crate::engine::{Entry, hash_of, shard_of};

impl Db<'_> {
    /// Does `work` with another database selected.
    pub fn within<T>(&mut self, database: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let selected = std::mem::replace(&mut self.index, database);
        let outcome = work(self);
        self.index = selected;
        outcome
    }

    /// Tells whether there was such a key.
    pub fn rename(&mut self, from: &[u8], to: &[u8]) -> bool {
        self.transfer(from, self.index, to, ["rename_from", "rename_to"])
    }

    /// Tells whether there was such a key.
    pub fn move_to(&mut self, key: &[u8], database: usize) -> bool {
        self.transfer(key, database, key, ["move_from", "move_to"])
    }

    /// Stores a duplicate of another entry.
    pub fn insert_copy(&mut self, key: &[u8], entry: Entry) {
        self.vacate(key);
        self.insert(key, entry, Event(Class::GENERIC, "copy_to"));
    }

    /// Stores an entry that was made from a payload.
    pub fn insert_restored(&mut self, key: &[u8], entry: Entry) {
        self.vacate(key);
        self.insert(key, entry, Event(Class::GENERIC, "restore"));
    }

    fn transfer(
        &mut self,
        from: &[u8],
        database: usize,
        to: &[u8],
        events: [&'static str; 2],
    ) -> bool {
        let Some(entry) = self.detach(from) else {
            return false;
        };
        let [departure, arrival] = events.map(|name| Event(Class::GENERIC, name));
        let entry = if from == to { entry } else { entry.renamed(to) };
        self.within(database, |db| {
            // Not as other insertions are made, since the entry keeps its record of use.
            let hash = hash_of(to);
            db.vacate(to);
            db.mutate(shard_of(hash), |table| table.insert(hash, entry));
            db.announce(to, Event::NEW);
        });
        self.changed(from, departure);
        self.within(database, |db| db.changed(to, arrival));
        true
    }

    fn vacate(&mut self, key: &[u8]) {
        if let Some(entry) = self.detach(key) {
            self.dispose(entry);
        }
    }

    fn detach(&mut self, key: &[u8]) -> Option<Entry> {
        let spot = self.find(key).ok()?;
        Some(self.mutate(spot.shard, |table| table.remove(spot.place)))
    }
}
