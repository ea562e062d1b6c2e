//! Keys that the database was asked for and did not have.
//!
//! They have a store and a share of the memory of their own, so no flood of them evicts a row.

use std::time::{Duration, Instant};

use moka::policy::EvictionPolicy;

use crate::clock::Moment;
use crate::schema::Key;

/// Of `cache.memory`.
const MEMORY_SHARE: usize = 16;
/// What moka spends on an entry, with its nodes in the queues and the timer wheel.
const ENTRY_BYTES: usize = 400;

pub struct Nulls(moka::sync::Cache<(u16, Key), Absence, ahash::RandomState>);

#[derive(Clone, Copy)]
struct Absence {
    loaded_at: Moment,
    ttl: Duration,
}

struct OwnTtl;

impl<K> moka::Expiry<K, Absence> for OwnTtl {
    fn expire_after_create(&self, _: &K, absence: &Absence, _: Instant) -> Option<Duration> {
        Some(absence.ttl)
    }

    fn expire_after_update(
        &self,
        _: &K,
        absence: &Absence,
        _: Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        Some(absence.ttl)
    }
}

impl Nulls {
    pub fn share_of(memory_bytes: usize) -> usize {
        memory_bytes / MEMORY_SHARE
    }

    pub fn new(bytes: usize) -> Self {
        let cache = moka::sync::Cache::builder()
            .max_capacity(bytes as u64)
            .weigher(|(_, key): &(u16, Key), _| (ENTRY_BYTES + key.as_bytes().len()) as u32)
            // The default would not admit a new key to a full cache until it had missed often.
            .eviction_policy(EvictionPolicy::lru())
            .expire_after(OwnTtl);
        Self(cache.build_with_hasher(ahash::RandomState::new()))
    }

    /// When the key was found absent.
    pub fn get(&self, resource: u16, key: &Key) -> Option<Moment> {
        self.0.get(&(resource, key.clone())).map(|absence| absence.loaded_at)
    }

    pub fn insert(&self, resource: u16, key: &Key, loaded_at: Moment, ttl: Duration) {
        self.0.insert((resource, key.clone()), Absence { loaded_at, ttl });
    }

    pub fn remove(&self, resource: u16, key: &Key) {
        self.0.invalidate(&(resource, key.clone()));
    }

    /// Frees what has expired. moka otherwise does so only in the course of other calls.
    pub fn sweep(&self) {
        self.0.run_pending_tasks();
    }

    pub fn entries(&self) -> u64 {
        self.0.entry_count()
    }

    pub fn used_bytes(&self) -> u64 {
        self.0.weighted_size()
    }
}
