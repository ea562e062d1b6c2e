//! The key-value engine: sharded tables of compact entries, with deadlines and a memory budget.
//!
//! It does no I/O, has no tasks and reads no clock: callers give it the time, and call for expiry
//! and eviction when they want that work done. It has two fronts:
//!
//! - [`Store`] keeps bytes for many readers and few writers. The row cache is one.
//! - [`Keyspace`] keeps Redis's sixteen databases, whose typed [`values`] are reached through a [`Db`].
//!
//! Both are shards of `entries`, which is a `table` of [`Entry`].

mod entries;
mod entry;
mod heat;
mod keyspace;
mod lock;
mod piece;
mod prefetch;
mod store;
mod table;
pub mod values;

use std::sync::LazyLock;

pub use entries::Captured;
pub use entry::{Entry, Kind, Object, share_one_heap};
pub use heat::{Frequency, Usage};
use keyspace::LARGEST_FREED_IN_PLACE;
pub use keyspace::{
    Change, Class, DATABASES, Db, Draft, Edit, Effect, Event, Garbage, Hint, Journal, Keyspace,
    LOOKAHEAD, Listing, Options, Policy, Shards, Size, Snapshot, Totals, Watch,
};
pub use lock::{ReadGuard, StripedLock, WriteGuard};
pub use store::Store;

/// Milliseconds, on the scale of the `now` that the engine is given.
pub type Millis = u64;

pub const SHARDS: usize = 64;

/// A place in a scan. Zero is both the start and the end. It is below 2^53, since some clients
/// keep it in a double.
pub type Cursor = u64;

/// Keyed at random, so that a client cannot choose keys that collide.
static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

#[inline]
fn hash_of(key: &[u8]) -> u64 {
    use std::hash::{BuildHasher, Hasher};
    let mut hasher = HASHER.build_hasher();
    hasher.write(key);
    hasher.finish()
}

/// Bits 48 to 53 pick the shard, clear of those that `table` and its segments use.
fn shard_of(hash: u64) -> usize {
    (hash >> 48) as usize % SHARDS
}

/// Takes a scan on until `count` elements have been seen, or it has ended. `step` is told how many
/// are still wanted, and returns where to go on and how many it saw.
fn scan_in_steps(
    mut cursor: Cursor,
    mut count: usize,
    mut step: impl FnMut(Cursor, usize) -> (Cursor, usize),
) -> Cursor {
    loop {
        let seen;
        (cursor, seen) = step(cursor, count);
        count = count.saturating_sub(seen);
        if cursor == 0 || count == 0 {
            return cursor;
        }
    }
}

/// Takes a scan over all shards one step on, given a step of the scan over one shard's table.
fn scan_shards(
    from: Cursor,
    step: impl FnOnce(usize, Cursor) -> (Cursor, usize),
) -> (Cursor, usize) {
    let shard = from as usize % SHARDS;
    match step(shard, from / SHARDS as u64) {
        (0, seen) => (((shard + 1) % SHARDS) as u64, seen),
        (next, seen) => (next * SHARDS as u64 + shard as u64, seen),
    }
}
