//! The key-value engine: sharded tables of compact entries, with deadlines and a memory budget.
//!
//! It does no I/O, has no tasks and reads no clock: callers give it the time, in milliseconds on
//! any one scale, and call [`Engine::expire`] and [`Engine::evict`] when they want that work done.
//! No call holds more than one shard's lock, or holds it for longer than one segment's work.

mod entry;
mod heat;
mod lock;
mod shard;
mod table;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use rand::RngExt;

pub use entry::{Entry, Value, share_one_heap};
pub use heat::Usage;
use lock::StripedLock;
use shard::Shard;

/// Milliseconds, on the scale of the `now` that the engine is given.
pub type Millis = u64;

const SHARDS: usize = 64;
/// How many entries of each shard [`Engine::make_room`] looks at for one that it may evict.
const SEARCH_PER_SHARD: usize = 256;

/// A place in a walk over all entries: a shard, above 32 bits of hash. The default is the start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor(u64);

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub memory_bytes: usize,
    /// How many threads can read one shard without writing to a common cache line. A writer pays
    /// for each, so data that is often written wants 1, and data that is mostly read one per core.
    pub read_stripes: usize,
}

pub struct Engine {
    shards: Box<[StripedLock<Shard>]>,
    hasher: ahash::RandomState,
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

impl Engine {
    pub fn new(options: Options) -> Self {
        let hasher = ahash::RandomState::new();
        let shard = |_| StripedLock::new(Shard::new(hasher.clone()), options.read_stripes);
        Self {
            shards: (0..SHARDS).map(shard).collect(),
            hasher,
            memory_bytes: options.memory_bytes,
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

    /// As [`Engine::read`], without counting a use.
    pub fn peek<T>(&self, key: &[u8], now: Millis, look: impl FnOnce(&Entry) -> T) -> Option<T> {
        let hash = self.hasher.hash_one(key);
        let shard = self.shards[shard_of(hash)].read();
        shard.get(hash, key, now).map(look)
    }

    /// Shows `look` the entries of one segment, and returns where to go on, or `None` at the end.
    /// A whole walk meets, just once, each key that is there throughout.
    pub fn walk(&self, from: Cursor, now: Millis, look: impl FnMut(&Entry)) -> Option<Cursor> {
        let index = from.0 >> 32;
        let shard = self.shards[index as usize].read();
        let (entries, next) = shard.segment_at(from.0 as u32);
        entries.filter(|entry| !entry.is_expired(now)).for_each(look);
        Some(Cursor((index << 32) + next)).filter(|it| it.0 >> 32 < SHARDS as u64)
    }

    /// Stores an entry in place of any other with its key. This may overrun the memory budget
    /// until the next [`Engine::evict`], which lets a caller insert under a lock of its own.
    pub fn insert(&self, entry: Entry, now: Millis) {
        let hash = self.hasher.hash_one(entry.key());
        self.change(shard_of(hash), |shard| shard.insert(hash, entry, now));
    }

    /// Removes a key, and tells whether it was there and alive.
    pub fn remove(&self, key: &[u8], now: Millis) -> bool {
        let hash = self.hasher.hash_one(key);
        let removed = self.change(shard_of(hash), |shard| shard.remove(hash, key));
        removed.is_some_and(|entry| !entry.is_expired(now))
    }

    /// Evicts cold entries until the engine is within its budget.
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
            .filter(|&index| self.shards[index].read().may_hold_expired(now))
            .map(|index| self.change(index, |shard| shard.expire(now)).len())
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

    pub fn pinned_bytes(&self) -> usize {
        self.totals.pinned_bytes.load(Relaxed)
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub fn evictions(&self) -> usize {
        self.totals.evictions.load(Relaxed)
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
                self.change(index % SHARDS, |shard| shard.evict(now, &mut rng, patience, &may_go))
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
    fn change<T>(&self, index: usize, mutate: impl FnOnce(&mut Shard) -> T) -> T {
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

/// Bits 48 to 53 pick the shard, clear of those that `table` and its segments use.
fn shard_of(hash: u64) -> usize {
    (hash >> 48) as usize % SHARDS
}

#[cfg(test)]
mod tests;
