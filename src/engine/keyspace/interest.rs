//! Who wants to hear of a key: clients that WATCH it, and clients that are blocked until it changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Db, Shard, Shards};
use crate::engine::{SHARDS, hash_of, shard_of};

pub(super) type Interests = HashMap<Box<[u8]>, Interest, ahash::RandomState>;

#[derive(Default)]
pub(super) struct Interest {
    /// The database that the key is watched in, and the flag to raise.
    watches: Vec<(usize, Arc<AtomicBool>)>,
    /// In any database.
    is_awaited: bool,
    /// It is in the queue of ready keys.
    is_ready: bool,
}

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
        let own = (self.index, Arc::clone(&watch.spoiled));
        self.edit_interest(key, |Interest { watches, .. }| {
            if !watches.iter().any(|it| it.0 == own.0 && Arc::ptr_eq(&it.1, &own.1)) {
                watch.keys.push((own.0, key.into()));
                watch.shards = watch.shards.with(key);
                watches.push(own);
            }
        });
    }

    /// Ends a watch, whose shards must be held, and tells whether any of its keys has changed.
    pub fn unwatch(&mut self, watch: &mut Watch) -> bool {
        for (index, key) in watch.keys.drain(..) {
            // To have expired is to have changed.
            self.within(index, |db| _ = db.peek_entry(&key));
            self.edit_interest(&key, |Interest { watches, .. }| {
                watches.retain(|it| it.0 != index || !Arc::ptr_eq(&it.1, &watch.spoiled));
            });
        }
        watch.shards = Shards::NONE;
        watch.spoiled.swap(false, Relaxed)
    }

    /// Ends a watch whose outcome nobody wants. It changes which shards are held.
    pub fn drop_watch(&mut self, mut watch: Watch) {
        self.hold(watch.shards);
        self.unwatch(&mut watch);
    }

    /// From now on, or no longer, a change to the key in any database makes it ready.
    pub fn set_awaited(&mut self, key: &[u8], is_awaited: bool) {
        self.edit_interest(key, |interest| interest.is_awaited = is_awaited);
    }

    pub fn is_awaited(&self, key: &[u8]) -> bool {
        let interests = &self.shards.get(shard_of(hash_of(key))).interests;
        interests.get(key).is_some_and(|interest| interest.is_awaited)
    }

    /// A quick way to tell that none of the keys in reach is watched or awaited.
    #[inline]
    pub fn holds_any_interest(&self) -> bool {
        self.ledger.interested_shards.load(Relaxed) & self.shards.mask() != 0
    }

    /// Whether this view has made a key ready.
    pub fn has_readied(&self) -> bool {
        self.has_readied
    }

    /// Whether any view has.
    pub fn is_any_ready(&self) -> bool {
        !self.ledger.ready.lock().is_empty()
    }

    /// Takes the awaited key that changed first. It needs every shard.
    pub fn next_ready(&mut self) -> Option<Box<[u8]>> {
        self.has_readied = false;
        let key = self.ledger.ready.lock().pop_front()?;
        self.edit_interest(&key, |interest| interest.is_ready = false);
        Some(key)
    }

    pub(super) fn alert(&mut self, key: &[u8], spoils_watches: bool) {
        let interests = &mut self.shards.get_mut(shard_of(hash_of(key))).interests;
        let Some(interest) = interests.get_mut(key) else {
            return;
        };
        let watches = interest.watches.iter().filter(|it| spoils_watches && it.0 == self.index);
        watches.for_each(|it| it.1.store(true, Relaxed));
        self.has_readied |= interest.is_awaited;
        if interest.is_awaited && !std::mem::replace(&mut interest.is_ready, true) {
            self.ledger.ready.lock().push_back(key.into());
        }
    }

    /// Alerts those who have an interest, in any of `indexes`, in a key that is in any of them.
    pub(super) fn alert_all(&mut self, indexes: &[usize]) {
        for shard in 0..SHARDS {
            let Shard { interests, databases } = self.shards.get(shard);
            let is_there = |key: &[u8]| {
                indexes.iter().any(|&it| databases[it].get(hash_of(key), key).is_some())
            };
            let keys: Vec<_> = interests.keys().filter(|key| is_there(key)).cloned().collect();
            for &index in indexes {
                self.within(index, |db| keys.iter().for_each(|key| db.alert(key, true)));
            }
        }
    }

    fn edit_interest(&mut self, key: &[u8], edit: impl FnOnce(&mut Interest)) {
        let shard = shard_of(hash_of(key));
        let interests = &mut self.shards.get_mut(shard).interests;
        let was_empty = interests.is_empty();
        let (key, mut interest) =
            interests.remove_entry(key).unwrap_or_else(|| (key.into(), Interest::default()));
        edit(&mut interest);
        if interest.is_awaited || !interest.watches.is_empty() {
            interests.insert(key, interest);
        }
        if interests.is_empty() != was_empty {
            self.ledger.interested_shards.fetch_xor(1 << shard, Relaxed);
        }
    }
}
