//! Redis's sixteen databases. A key belongs to one shard, in whichever database it is.
//!
//! All access is through a [`Db`], which holds the shards of the keys that a command declares, or
//! the whole keyspace. `db` has what concerns one key, `edit` changes a value in place,
//! `transfer` moves one, `whole` concerns a database, and `upkeep` expires and evicts. Every change
//! passes `Db::record`, which tells those who have an `interest` in the key, and is written to the
//! `journal`. A `snapshot` is all the databases at one moment.

mod ahead;
mod db;
mod draft;
mod edit;
mod events;
mod interest;
mod journal;
mod snapshot;
mod transfer;
mod upkeep;
mod whole;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

pub use ahead::{Hint, LOOKAHEAD};
pub use db::Db;
pub use draft::{Draft, Listing};
pub use edit::{Edit, Effect};
pub use events::{Change, Class, Event};
pub use interest::Watch;
pub use journal::Journal;
pub use snapshot::Snapshot;
pub use upkeep::Policy;
pub use whole::Size;

use super::entries::Entries;
use super::lock::Sharded;
use super::values::Limits;
use super::{Frequency, Millis, hash_of, shard_of};
use interest::Interests;

pub const DATABASES: usize = 16;

/// Something that takes long to free, and so is freed by another thread.
pub type Garbage = Box<dyn Send>;

/// More memory than this is [`Garbage`].
pub const LARGEST_FREED_IN_PLACE: usize = 256 * 1024;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Zero for no limit.
    pub max_memory_bytes: u64,
    pub policy: Policy,
    pub eviction_samples: usize,
    pub frequency: Frequency,
    pub limits: Limits,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_memory_bytes: 0,
            policy: Policy::NoEviction,
            eviction_samples: 5,
            frequency: Frequency { log_factor: 10, decay_minutes: 1 },
            limits: Limits::default(),
        }
    }
}

/// A set of shards.
#[derive(Clone, Copy, Default)]
pub struct Shards(u64);

impl Shards {
    pub const NONE: Self = Self(0);

    pub fn with(self, key: &[u8]) -> Self {
        Self(self.0 | 1 << shard_of(hash_of(key)))
    }
}

#[derive(Default)]
#[repr(C)]
struct Shard {
    // In this order, what most commands read is next to the shard's mutex.
    databases: [Entries; DATABASES],
    interests: Interests,
}

/// Counts since the start. A [`Db`] keeps its own, and adds them when it is dropped.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals<N = u64> {
    pub hits: N,
    pub misses: N,
    pub changes: N,
    pub expired: N,
    pub evicted: N,
}

impl<N> Totals<N> {
    fn each(&self) -> [&N; 5] {
        [&self.hits, &self.misses, &self.changes, &self.expired, &self.evicted]
    }
}

pub struct Keyspace {
    shards: Sharded<Shard>,
    ledger: Ledger,
}

/// What is kept outside the shards.
struct Ledger {
    used_bytes: CachePadded<AtomicU64>,
    /// One for each thread, which alone adds to it.
    totals: Box<[CachePadded<Totals<AtomicU64>>]>,
    /// The shards in which any key is watched or awaited. Each bit changes under its shard's lock.
    interested_shards: CachePadded<AtomicU64>,
    /// Awaited keys that have changed.
    ready: Mutex<VecDeque<Box<[u8]>>>,
    journal: Arc<Journal>,
    /// The memory of the entries that wait for a snapshot to collect them.
    snapshot_backlog_bytes: Arc<AtomicUsize>,
    dispose: Box<dyn Fn(Garbage) + Send + Sync>,
}

impl Keyspace {
    /// `dispose` is called under locks, and should only pass its garbage on.
    pub fn new(threads: usize, dispose: impl Fn(Garbage) + Send + Sync + 'static) -> Self {
        let totals = (0..threads).map(|_| CachePadded::default()).collect();
        let ledger = Ledger {
            used_bytes: CachePadded::default(),
            totals,
            interested_shards: CachePadded::default(),
            ready: Mutex::default(),
            journal: Arc::default(),
            snapshot_backlog_bytes: Arc::default(),
            dispose: Box::new(dispose),
        };
        Self { shards: Sharded::default(), ledger }
    }

    /// A view that reaches the keys whose shards it is told to [`Db::hold`].
    pub fn share(&self, thread: usize, options: Options, now: Millis) -> Db<'_> {
        Db::new(self.shards.hold_none(), &self.ledger, thread, options, now)
    }

    /// A view that reaches everything.
    pub fn alone(&mut self, thread: usize, options: Options, now: Millis) -> Db<'_> {
        Db::new(self.shards.hold_alone(), &self.ledger, thread, options, now)
    }
}

impl Ledger {
    fn totals(&self, own: Totals) -> Totals {
        let sum = |at: usize| {
            own.each()[at] + self.totals.iter().map(|it| it.each()[at].load(Relaxed)).sum::<u64>()
        };
        let [hits, misses, changes, expired, evicted] = std::array::from_fn(sum);
        Totals { hits, misses, changes, expired, evicted }
    }
}
