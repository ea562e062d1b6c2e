//! Byte values for many readers and few writers, within a memory budget.
//!
//! An expired entry is hidden at once, and freed by the next write, sweep or eviction that meets
//! it, so a read never needs a write lock. No call holds more than one shard's lock, or holds it for
//! longer than one segment's work.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use rand::{Rng, RngExt};
use smallvec::SmallVec;

use super::entries::Entries;
use super::{
    Cursor, Entry, LOOKAHEAD, Millis, SHARDS, StripedLock, hash_of, scan_in_steps, scan_shards,
    shard_of,
};

const EVICTION_SAMPLES: usize = 8;
/// How many entries of each shard [`Store::make_room`] looks at for one that it may evict.
const SEARCH_PER_SHARD: usize = 256;

pub struct Store {
    shards: Box<[StripedLock<Entries>]>,
    memory_bytes: usize,
    totals: CachePadded<Totals>,
}

#[derive(Default)]
struct Totals {
    used_bytes: AtomicUsize,
    pinned_bytes: AtomicUsize,
    reserved_bytes: AtomicUsize,
    evictions: AtomicUsize,
}

impl Store {
    /// `read_stripes` threads can read one shard without writing to a common cache line. A writer
    /// pays for each.
    pub fn new(memory_bytes: usize, read_stripes: usize) -> Self {
        let shard = |_| StripedLock::new(Entries::default(), read_stripes);
        Self {
            shards: (0..SHARDS).map(shard).collect(),
            memory_bytes,
            totals: CachePadded::default(),
        }
    }

    /// Shows `look` the key's entry, unless it is absent or past its deadline, and counts the use.
    pub fn read<T>(&self, key: &[u8], now: Millis, look: impl FnOnce(&Entry) -> T) -> Option<T> {
        self.peek(key, now, |entry| {
            entry.heat().touch(now);
            look(entry)
        })
    }

    /// As [`Store::read`], without counting a use.
    pub fn peek<T>(&self, key: &[u8], now: Millis, look: impl FnOnce(&Entry) -> T) -> Option<T> {
        let hash = hash_of(key);
        let shard = self.shards[shard_of(hash)].read();
        shard.get(hash, key).filter(|entry| !entry.is_expired(now)).map(look)
    }

    /// Starts fetching the entries of the first few keys, so that their cache misses overlap.
    pub fn prefetch(&self, keys: impl Iterator<Item = impl AsRef<[u8]>>) {
        let hashes = keys.take(LOOKAHEAD).map(|key| hash_of(key.as_ref()));
        let hashes: SmallVec<[u64; LOOKAHEAD]> = hashes.collect();
        let shard = |hash| self.shards[shard_of(hash)].read();
        hashes.iter().for_each(|&hash| shard(hash).prefetch(hash));
        hashes.iter().for_each(|&hash| _ = shard(hash).guess(hash).map(Entry::prefetch_row));
    }

    /// Shows `look` the entries of one segment, and returns where to go on, or `None` at the end.
    /// A whole walk meets, just once, each key that is there throughout.
    pub fn walk(&self, from: Cursor, now: Millis, mut look: impl FnMut(&Entry)) -> Option<Cursor> {
        Some(self.step(from, usize::MAX, now, &mut look).0).filter(|&it| it != 0)
    }

    /// Shows `look` about `count` entries, and returns where to go on, or zero at the end. A whole
    /// scan meets each key that is there throughout, and may meet one twice.
    pub fn scan(
        &self,
        cursor: Cursor,
        count: usize,
        now: Millis,
        mut look: impl FnMut(&Entry),
    ) -> Cursor {
        scan_in_steps(cursor, count, |cursor, count| self.step(cursor, count, now, &mut look))
    }

    /// Stores an entry in place of any other with its key. This may overrun the memory budget
    /// until the next [`Store::evict`], which lets a caller insert under a lock of its own.
    pub fn insert(&self, entry: Entry, now: Millis) {
        let hash = hash_of(entry.key());
        self.change(shard_of(hash), |shard| match shard.find(hash, entry.key()) {
            // Storing is no use of a key, so an entry that replaces another takes its heat as it is.
            Some(place) => Some(shard.edit(place, |old| {
                entry.heat().copy(old.heat());
                std::mem::replace(old, entry)
            })),
            None => {
                entry.heat().start(now);
                shard.insert(hash, entry);
                None
            }
        });
    }

    /// Removes a key, and tells whether it was there and alive.
    pub fn remove(&self, key: &[u8], now: Millis) -> bool {
        let hash = hash_of(key);
        let removed =
            self.change(shard_of(hash), |shard| Some(shard.remove(shard.find(hash, key)?)));
        removed.is_some_and(|entry| !entry.is_expired(now))
    }

    /// Evicts cold entries until the store is within its budget.
    pub fn evict(&self, now: Millis) {
        self.evict_until(0, now, usize::MAX, |_| true);
    }

    /// Evicts entries that `may_go` until `bytes` more would fit, and tells whether they do. The
    /// search is bounded, so it can miss the last few thousandths of such entries.
    pub fn make_room(&self, bytes: usize, now: Millis, may_go: impl Fn(&Entry) -> bool) -> bool {
        self.evict_until(bytes, now, SEARCH_PER_SHARD, may_go)
    }

    /// Takes memory that is held elsewhere out of the budget, from the next eviction on.
    pub fn reserve(&self, bytes: usize) {
        self.totals.reserved_bytes.fetch_add(bytes, Relaxed);
    }

    pub fn unreserve(&self, bytes: usize) {
        self.totals.reserved_bytes.fetch_sub(bytes, Relaxed);
    }

    /// Frees entries that are past their deadline, in at most one segment of each shard, and
    /// returns how many. The more it found, the sooner it is worth calling again.
    pub fn expire(&self, now: Millis) -> usize {
        (0..SHARDS)
            .filter(|&index| self.shards[index].read().due_segment(now).is_some())
            .map(|index| self.change(index, |shard| shard.take_expired(now)).0.len())
            .sum()
    }

    /// The entries held, with those that have expired and are not yet freed.
    pub fn entries(&self) -> usize {
        self.shards.iter().map(|shard| shard.read().len()).sum()
    }

    /// The memory of the entries and their tables, with the allocator's rounding.
    pub fn used_bytes(&self) -> usize {
        self.totals.used_bytes.load(Relaxed)
    }

    /// What is neither used nor reserved.
    pub fn free_bytes(&self) -> usize {
        self.memory_bytes
            .saturating_sub(self.used_bytes() + self.totals.reserved_bytes.load(Relaxed))
    }

    pub fn pinned_bytes(&self) -> usize {
        self.totals.pinned_bytes.load(Relaxed)
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub fn evictions(&self) -> usize {
        self.totals.evictions.load(Relaxed)
    }

    /// Also tells how many entries it looked at.
    fn step(
        &self,
        from: Cursor,
        count: usize,
        now: Millis,
        look: &mut impl FnMut(&Entry),
    ) -> (Cursor, usize) {
        scan_shards(from, |index, from| self.shards[index].read().scan(from, count, now, look))
    }

    fn evict_until(
        &self,
        free_bytes: usize,
        now: Millis,
        patience: usize,
        may_go: impl Fn(&Entry) -> bool,
    ) -> bool {
        let taken = || self.used_bytes() + self.totals.reserved_bytes.load(Relaxed);
        while taken() + free_bytes > self.memory_bytes {
            let mut rng = rand::rng();
            // The fuller of two. With one, the shards' sizes would drift apart without limit, until
            // some held nothing but hot entries, and lost those.
            let pair = [(); 2].map(|()| rng.random_range(0..SHARDS));
            let first = std::cmp::max_by_key(pair[0], pair[1], |&it| self.shards[it].read().len());
            let victim = (first..first + SHARDS).find_map(|index| {
                self.change(index % SHARDS, |shard| {
                    evict_one(shard, now, &mut rng, patience, &may_go)
                })
            });
            if victim.is_none() {
                return false;
            }
            self.totals.evictions.fetch_add(1, Relaxed);
        }
        true
    }

    /// The gateway of every mutation. Removed entries come back through `T`, so they are freed
    /// after the lock is released.
    fn change<T>(&self, index: usize, mutate: impl FnOnce(&mut Entries) -> T) -> T {
        let mut shard = self.shards[index].write();
        let (used, pinned) = (shard.used_bytes(), shard.pinned_bytes());
        let outcome = mutate(&mut shard);
        let grow = |total: &AtomicUsize, before, after: usize| {
            if after != before {
                total.fetch_add(after.wrapping_sub(before), Relaxed);
            }
        };
        grow(&self.totals.used_bytes, used, shard.used_bytes());
        grow(&self.totals.pinned_bytes, pinned, shard.pinned_bytes());
        outcome
    }
}

/// Removes the least valuable of a few entries that `may_go`: an expired one, or else the coldest.
/// It gives up after looking at `patience` entries that may not.
fn evict_one(
    shard: &mut Entries,
    now: Millis,
    rng: &mut impl Rng,
    patience: usize,
    may_go: impl Fn(&Entry) -> bool,
) -> Option<Entry> {
    let may_go = |entry: &&Entry| !entry.is_pinned() && may_go(entry);
    let from_first = shard.sample(rng, false).take(patience).skip_while(|it| !may_go(it));
    let sample = from_first.take(EVICTION_SAMPLES).filter(may_go);
    let victim = sample.min_by_key(|it| (!it.is_expired(now), it.heat().usage(now).rank()))?;
    Some(shard.remove(shard.find(hash_of(victim.key()), victim.key())?))
}

#[cfg(test)]
mod tests;
