//! WATCH: each shard knows who watches its keys, and a change spoils their watches.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Db, Shards};
use crate::engine::{SHARDS, hash_of, shard_of};

/// By key: the database that it is watched in, and the flag to raise.
pub(super) type Watchers = HashMap<Box<[u8]>, Vec<(usize, Arc<AtomicBool>)>, ahash::RandomState>;

/// The keys that one client watches. It must be given to [`Db::unwatch`] before it is dropped.
#[derive(Default)]
pub struct Watch {
    keys: Vec<(usize, Box<[u8]>)>,
    shards: Shards,
    /// Raised and read under a lock on one of the shards.
    spoiled: Arc<AtomicBool>,
}

impl Watch {
    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    pub fn shards(&self) -> Shards {
        self.shards
    }
}

impl Db<'_> {
    pub fn watch(&mut self, watch: &mut Watch, key: &[u8]) {
        // A key that has expired already must not count as changed when it is removed.
        self.peek_entry(key);
        let shard = self.shards.get_mut(shard_of(hash_of(key)));
        let watchers = shard.watchers.entry(key.into()).or_default();
        if !watchers.iter().any(|it| it.0 == self.index && Arc::ptr_eq(&it.1, &watch.spoiled)) {
            watchers.push((self.index, Arc::clone(&watch.spoiled)));
            watch.keys.push((self.index, key.into()));
            watch.shards = watch.shards.with(key);
        }
    }

    /// Ends a watch, whose shards must be held, and tells whether any of its keys has changed.
    pub fn unwatch(&mut self, watch: &mut Watch) -> bool {
        let selected = self.index;
        for (index, key) in watch.keys.drain(..) {
            // To have expired is to have changed.
            self.index = index;
            self.peek_entry(&key);
            let all = &mut self.shards.get_mut(shard_of(hash_of(&key))).watchers;
            let watchers = all.get_mut(&key).expect("a watched key has watchers");
            watchers.retain(|it| it.0 != index || !Arc::ptr_eq(&it.1, &watch.spoiled));
            if watchers.is_empty() {
                all.remove(&key);
            }
        }
        (self.index, watch.shards) = (selected, Shards::NONE);
        watch.spoiled.swap(false, Relaxed)
    }

    pub(super) fn spoil_watches(&self, key: &[u8]) {
        let watchers = &self.shards.get(shard_of(hash_of(key))).watchers;
        if !watchers.is_empty() {
            let watchers = watchers.get(key).into_iter().flatten();
            watchers.filter(|it| it.0 == self.index).for_each(|it| it.1.store(true, Relaxed));
        }
    }

    /// Spoils the watches, in any of `databases`, of the keys that are in any of them.
    pub(super) fn spoil_watches_in(&self, databases: &[usize]) {
        for shard in (0..SHARDS).map(|index| self.shards.get(index)) {
            for (key, watchers) in &shard.watchers {
                let is_in =
                    |&index: &usize| shard.databases[index].get(hash_of(key), key).is_some();
                if databases.iter().any(is_in) {
                    let watchers = watchers.iter().filter(|it| databases.contains(&it.0));
                    watchers.for_each(|it| it.1.store(true, Relaxed));
                }
            }
        }
    }
}
