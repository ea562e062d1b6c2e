//! A command's view of the keyspace: one database at one time, and what can be done to one key.
//!
//! A key that is past its deadline is removed by the first lookup that meets it.

use std::sync::atomic::Ordering::Relaxed;

use super::journal::Scribe;
use super::{
    Change, Class, Edit, Event, LARGEST_FREED_IN_PLACE, Ledger, Options, Shard, Shards, Totals,
};
use crate::engine::entries::Entries;
use crate::engine::heat::Stamp;
use crate::engine::lock::Held;
use crate::engine::table::Place;
use crate::engine::values::{Limits, Value, WrongType};
use crate::engine::{Entry, Kind, Millis, hash_of, shard_of};

/// A string is one block, which is quickly freed unless it is so large as to be unmapped at once.
const LARGEST_STRING_FREED_IN_PLACE: usize = 16 << 20;

pub struct Db<'a> {
    pub options: Options,
    /// Milliseconds of Unix time. It stands still for a whole transaction or script.
    pub now: Millis,
    /// Which database the keys are in.
    pub index: usize,
    /// Whether a lookup counts as a use of the key.
    pub touches: bool,
    /// Whether a script gave the command, which Redis then answers in a repeatable order.
    pub in_script: bool,
    /// Whether the commands come from a journal, which says itself when keys go. Then none expires.
    pub is_replaying: bool,
    /// What has happened, in order, if the caller has put a list here.
    pub changes: Option<Vec<Change>>,
    pub(super) shards: Held<'a, Shard>,
    pub(super) ledger: &'a Ledger,
    pub(super) totals: Totals,
    pub(super) scribe: Scribe,
    /// How much memory it has taken, less what it has freed.
    pub(super) growth: i64,
    /// It has changed an awaited key.
    pub(super) has_readied: bool,
    /// What a use of a key at this time leaves in its heat.
    stamp: Stamp,
    thread: usize,
}

/// Where a key's entry is, until the next insertion or removal.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub shard: usize,
    pub place: Place,
}

impl<'a> Db<'a> {
    pub(super) fn new(
        shards: Held<'a, Shard>,
        ledger: &'a Ledger,
        thread: usize,
        options: Options,
        now: Millis,
    ) -> Self {
        let (totals, changes) = (Totals::default(), None);
        Self {
            options,
            now,
            index: 0,
            touches: true,
            in_script: false,
            is_replaying: false,
            changes,
            shards,
            ledger,
            totals,
            scribe: Scribe::of(&ledger.journal),
            growth: 0,
            has_readied: false,
            stamp: Stamp::at(now),
            thread,
        }
    }

    /// Lets go of the shards that it holds, and takes these.
    pub fn hold(&mut self, shards: Shards) {
        if !self.is_alone() && shards.0 != self.shards.mask() {
            self.publish();
            self.shards.hold(shards.0);
        }
    }

    /// Whether a key that is given this deadline goes at once.
    pub fn has_passed(&self, deadline: Millis) -> bool {
        deadline <= self.now && !self.is_replaying
    }

    pub fn is_alone(&self) -> bool {
        self.shards.is_alone()
    }

    pub fn limits(&self) -> Limits {
        self.options.limits
    }

    /// Looks a key up for a client, which counts as a use, and as a hit or a miss.
    #[inline(always)]
    pub fn entry(&mut self, key: &[u8]) -> Option<&Entry> {
        self.look_up(key).map(|spot| self.touch(spot))
    }

    /// As [`Db::entry`] for several keys at once.
    pub fn entries(&mut self, keys: &[&[u8]]) -> Vec<Option<&Entry>> {
        keys.iter().for_each(|key| _ = self.entry(key));
        keys.iter().map(|key| self.stored(key)).collect()
    }

    /// As [`Db::entry`], for a question about the key that is no use of its value.
    pub fn inspect(&mut self, key: &[u8]) -> Option<&Entry> {
        self.look_up(key).map(|spot| self.at(spot))
    }

    /// Looks a key up without counting anything.
    #[inline]
    pub fn peek_entry(&mut self, key: &[u8]) -> Option<&Entry> {
        self.find(key).ok().map(|spot| self.at(spot))
    }

    /// As [`Db::entry`], for a value of one type.
    #[inline]
    pub fn get<V: Value>(&mut self, key: &[u8]) -> Result<Option<&V>, WrongType> {
        self.entry(key).map(V::of).transpose()
    }

    /// As [`Db::peek_entry`], for a value of one type.
    pub fn peek<V: Value>(&mut self, key: &[u8]) -> Result<Option<&V>, WrongType> {
        self.peek_entry(key).map(V::of).transpose()
    }

    /// Opens a key's value for changes, if there is one.
    #[inline]
    pub fn edit<'e, V: Value>(
        &'e mut self,
        key: &'e [u8],
    ) -> Result<Option<Edit<'e, 'a, V>>, WrongType> {
        self.find(key).ok().map(|spot| Edit::existing(self, key, spot)).transpose()
    }

    /// Opens a key's value for changes, or an empty one that stays only if it is changed.
    #[inline]
    pub fn edit_or_create<'e, V: Value>(
        &'e mut self,
        key: &'e [u8],
    ) -> Result<Edit<'e, 'a, V>, WrongType> {
        match self.find(key) {
            Ok(spot) => Edit::existing(self, key, spot),
            Err(hash) => {
                let spot = self.add(hash, V::empty(key).into_entry());
                Ok(Edit::created(self, key, spot))
            }
        }
    }

    /// Stores an entry in the place of any other that has its key, whatever the type.
    pub fn insert(&mut self, key: &[u8], entry: Entry, event: Event) {
        debug_assert_eq!(key, entry.key());
        let found = self.find(key);
        self.put(found, key, entry);
        self.changed(key, event);
    }

    /// As [`Db::insert`] of a string, which reuses the memory of one that is already there.
    pub fn set_string(&mut self, key: &[u8], value: &[u8], deadline: Option<Millis>) {
        let found = self.find(key);
        let fits = |old: &Entry| {
            let same_layout = old.deadline().is_some() == deadline.is_some();
            same_layout && old.kind() == Kind::String && old.bytes().len() == value.len()
        };
        match found {
            Ok(spot) if fits(self.touch(spot)) => self.mutate(spot.shard, |table| {
                table.edit(spot.place, |entry| {
                    entry.bytes_mut().copy_from_slice(value);
                    entry.set_deadline(deadline);
                    entry.set_marked(false);
                });
            }),
            _ => self.put(found, key, Entry::new(Kind::String, key, value, deadline)),
        }
        self.changed(key, Event::SET);
        if deadline.is_some() {
            self.journal_change(&[b"SET", key, value, b"PXAT"], deadline);
        }
    }

    /// Gives a key that is there a deadline, or takes it away.
    pub fn set_deadline(&mut self, key: &[u8], deadline: Option<Millis>) {
        if let Ok(spot) = self.find(key) {
            self.touch(spot);
            self.mutate(spot.shard, |it| it.edit(spot.place, |entry| entry.set_deadline(deadline)));
            self.changed(key, if deadline.is_some() { Event::EXPIRE } else { Event::PERSIST });
            let name: &[u8] = if deadline.is_some() { b"PEXPIREAT" } else { b"PERSIST" };
            self.journal_change(&[name, key], deadline);
        }
    }

    /// Removes a key, and tells whether it was there.
    pub fn remove(&mut self, key: &[u8]) -> bool {
        self.take(key, Event::DEL).map(|entry| self.dispose(entry)).is_some()
    }

    /// Removes a key that has been given a deadline in the past, as if it had lived to see it.
    pub fn expire_now(&mut self, key: &[u8]) {
        if let Some(entry) = self.take(key, Event::EXPIRED) {
            self.totals.expired += 1;
            self.journal_change(&[b"DEL", key], None);
            self.dispose(entry);
        }
    }

    /// Removes a key whose entry is going elsewhere.
    pub fn take(&mut self, key: &[u8], event: Event) -> Option<Entry> {
        let spot = self.find(key).ok()?;
        self.changed(key, event);
        Some(self.mutate(spot.shard, |table| table.remove(spot.place)))
    }

    /// Tells of an event that is no change in itself.
    pub fn announce(&mut self, key: &[u8], event: Event) {
        self.record(key, event, false);
    }

    /// The memory of all entries and tables. Other threads' latest changes may be missing from it.
    pub fn used_bytes(&self) -> u64 {
        // One thread can report memory as freed before another reports having taken it.
        (self.ledger.used_bytes.load(Relaxed).cast_signed() + self.growth).max(0).cast_unsigned()
    }

    /// How many changes have been made through this view.
    pub fn change_count(&self) -> u64 {
        self.totals.changes
    }

    pub fn totals(&self) -> Totals {
        self.ledger.totals(self.totals)
    }

    /// The key's spot, or else its hash.
    #[inline(always)]
    pub(super) fn find(&mut self, key: &[u8]) -> Result<Spot, u64> {
        let hash = hash_of(key);
        let shard = shard_of(hash);
        let spot = Spot { shard, place: self.table(shard).find(hash, key).ok_or(hash)? };
        if self.at(spot).is_expired(self.now) && !self.is_replaying {
            let entry = self.mutate(shard, |table| table.remove(spot.place));
            self.expired(entry);
            return Err(hash);
        }
        Ok(spot)
    }

    /// The key's entry, expired or not.
    pub(super) fn stored(&self, key: &[u8]) -> Option<&Entry> {
        let hash = hash_of(key);
        self.table(shard_of(hash)).get(hash, key)
    }

    #[inline(always)]
    pub(super) fn at(&self, spot: Spot) -> &Entry {
        self.table(spot.shard).at(spot.place)
    }

    #[inline(always)]
    pub(super) fn table(&self, shard: usize) -> &Entries {
        &self.shards.get(shard).databases[self.index]
    }

    #[inline(always)]
    pub(super) fn touch(&self, spot: Spot) -> &Entry {
        let entry = self.at(spot);
        match (self.touches, self.options.policy.counts_uses()) {
            (true, false) => entry.heat().stamp(self.stamp),
            (true, true) => entry.heat().count(self.now, self.options.frequency),
            (false, _) => {}
        }
        entry
    }

    /// The gateway to a table's memory.
    #[inline]
    pub(super) fn mutate<T>(&mut self, shard: usize, mutate: impl FnOnce(&mut Entries) -> T) -> T {
        let table = &mut self.shards.get_mut(shard).databases[self.index];
        let before = table.used_bytes();
        let outcome = mutate(table);
        self.growth += table.used_bytes() as i64 - before as i64;
        outcome
    }

    #[inline]
    pub(super) fn changed(&mut self, key: &[u8], event: Event) {
        self.totals.changes += 1;
        self.record(key, event, true);
    }

    #[cold]
    pub(super) fn expired(&mut self, entry: Entry) {
        self.totals.expired += 1;
        self.record(entry.key(), Event::EXPIRED, true);
        self.journal_expiry(entry.key());
        self.dispose(entry);
    }

    /// The gateway to all who care what happens to a key.
    #[inline]
    fn record(&mut self, key: &[u8], event: Event, visible: bool) {
        if event.0 != Class::MISS && self.holds_any_interest() {
            self.alert(key, visible);
        }
        if let Some(changes) = &mut self.changes {
            changes.push(Change::Key { database: self.index, key: key.into(), event, visible });
        }
    }

    pub(super) fn dispose(&self, entry: Entry) {
        let is_string = entry.kind() == Kind::String;
        let most = if is_string { LARGEST_STRING_FREED_IN_PLACE } else { LARGEST_FREED_IN_PLACE };
        if entry.footprint() > most {
            (self.ledger.dispose)(Box::new(entry));
        }
    }

    #[inline(always)]
    fn look_up(&mut self, key: &[u8]) -> Option<Spot> {
        let Ok(spot) = self.find(key) else {
            self.totals.misses += 1;
            self.announce(key, Event::MISS);
            return None;
        };
        self.totals.hits += 1;
        Some(spot)
    }

    fn put(&mut self, found: Result<Spot, u64>, key: &[u8], entry: Entry) {
        match found {
            Ok(spot) => {
                entry.heat().copy(self.touch(spot).heat());
                let replace = |old: &mut Entry| std::mem::replace(old, entry);
                let old = self.mutate(spot.shard, |table| table.edit(spot.place, replace));
                self.dispose(old);
            }
            Err(hash) => {
                self.add(hash, entry);
                self.announce(key, Event::NEW);
            }
        }
    }

    pub(super) fn add(&mut self, hash: u64, entry: Entry) -> Spot {
        match self.options.policy.counts_uses() {
            true => entry.heat().start_counting(self.now),
            false => entry.heat().stamp(self.stamp),
        }
        let shard = shard_of(hash);
        Spot { shard, place: self.mutate(shard, |table| table.insert(hash, entry)) }
    }
}

impl Drop for Db<'_> {
    fn drop(&mut self) {
        self.retire_draft();
        if self.growth != 0 {
            self.ledger.used_bytes.fetch_add(self.growth.cast_unsigned(), Relaxed);
        }
        let shared = self.ledger.totals[self.thread].each();
        for (total, &own) in shared.into_iter().zip(self.totals.each()).filter(|it| *it.1 != 0) {
            total.store(total.load(Relaxed) + own, Relaxed);
        }
    }
}
