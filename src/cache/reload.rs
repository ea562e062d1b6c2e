//! Loading a resource's cached keys again, hottest first: after a restart, an import or an outage.
//!
//! A flush leaves the entries in place, void but with their heat, so they say what to load. One
//! task serves all resources, since it has to walk the whole engine to find any one's entries.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::background::LONGEST_STRIDE;
use super::load::{Claim, Landed};
use super::{Cache, CachedResource, StoredRow};
use crate::clock::Moment;
use crate::database::Error;
use crate::schema::Key;

/// However often tables are rewritten, reloading rests longer than it works, within bounds.
const REST_FACTOR: u32 = 4;
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(3);
/// An entry that nobody has read for this long is left for its next reader.
const IDLE_SECONDS: u32 = 600;
/// The least uses that each walk takes. Pinned entries go with the first.
const WALKS: [u8; 4] = [16, 4, 1, 0];

/// Which entries to load. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Placeholders,
    Pinned,
    Hot,
    All,
}

#[derive(Clone, Copy)]
pub struct Reload {
    pub scope: Scope,
    /// Entries that were loaded after this are left alone.
    pub up_to: Moment,
}

impl Reload {
    fn takes(self, row: StoredRow, least_uses: u8, now: Moment) -> bool {
        let usage = row.usage(now);
        let scope = match () {
            () if row.is_placeholder() => Scope::Placeholders,
            () if row.is_pinned() => Scope::Pinned,
            () if usage.idle_seconds < IDLE_SECONDS => Scope::Hot,
            () => Scope::All,
        };
        // A pin whose row is gone stays a placeholder, and would be taken by every walk.
        let is_due =
            if row.is_pinned() { least_uses == WALKS[0] } else { usage.uses >= least_uses };
        scope <= self.scope && row.loaded_at() <= self.up_to && is_due
    }
}

/// The reloads that have been asked for, by resource number.
#[derive(Default)]
pub struct Reloads {
    wanted: Mutex<BTreeMap<u16, Reload>>,
    added: Notify,
}

impl Reloads {
    fn add(&self, resource: u16, new: Reload) {
        let merge = |old: &mut Reload| {
            *old = Reload { scope: old.scope.max(new.scope), up_to: old.up_to.max(new.up_to) };
        };
        self.wanted.lock().entry(resource).and_modify(merge).or_insert(new);
        self.added.notify_one();
    }
}

impl CachedResource {
    pub(super) fn ask_for_reload(&self, scope: Scope, up_to: Moment) {
        let has_pins = self.shared.rows.engine().pinned_bytes() > 0;
        let keeps_all = self.policy.ttl.is_none() || self.resource.warm.is_some();
        let scope = match scope {
            // Its rows would age out again within `max_staleness`.
            _ if !self.watched => return,
            _ if self.is_alternate() => return,
            Scope::Pinned if !has_pins => return,
            Scope::Hot if keeps_all => Scope::All,
            scope => scope,
        };
        self.shared.reloads.add(self.number, Reload { scope, up_to });
    }

    /// Tells whether there is room for more.
    async fn reload_keys(&self, mut keys: Vec<Key>, since: Moment) -> Result<bool, Error> {
        // They may be from before the table or the configuration changed.
        keys.retain(|key| {
            let is_valid =
                self.is_cached() && self.resource.parse_key(key.parts()).as_ref() == Ok(key);
            if !is_valid {
                self.shared.rows.remove(self.number, key);
            }
            is_valid
        });
        let count = |_, landed: &Landed| {
            self.metrics.reloaded_rows.increment(landed.stored);
            true
        };
        Ok(self.load_all(&keys, Claim::WarmUp { since }, count).await?.is_empty())
    }
}

impl Cache {
    /// Does the reloads that are asked for, for as long as it runs.
    pub(super) async fn keep_reloading(self: &Arc<Self>) {
        let Reloads { wanted, added } = &self.shared.reloads;
        loop {
            added.notified().await;
            let (started, reloads) = (Moment::now(), std::mem::take(&mut *wanted.lock()));
            self.reload(reloads, started).await;
            let rest = (Moment::now() - started) * REST_FACTOR;
            tokio::time::sleep(rest.clamp(SHORTEST_REST, LONGEST_REST)).await;
        }
    }

    /// Displaces nothing that was loaded after `since`. What fails is asked for again later.
    pub(super) async fn reload(self: &Arc<Self>, reloads: BTreeMap<u16, Reload>, since: Moment) {
        let mut open = reloads.clone();
        for least_uses in WALKS {
            let now = Moment::now();
            let pick = |row: StoredRow| {
                let reload = reloads.get(&row.resource())?;
                reload.takes(row, least_uses, now).then(|| (row.resource(), row.key()))
            };
            let mut gathered: BTreeMap<u16, Vec<Key>> = BTreeMap::new();
            for picked in self.shared.rows.walk(pick) {
                if open.is_empty() {
                    return;
                }
                for (number, key) in picked {
                    let keys = gathered.entry(number).or_default();
                    keys.push(key);
                    if keys.len() >= 4 * LONGEST_STRIDE {
                        self.reload_batch(number, std::mem::take(keys), &mut open, since).await;
                    }
                }
                tokio::task::yield_now().await;
            }
            for (number, keys) in gathered {
                self.reload_batch(number, keys, &mut open, since).await;
            }
        }
    }

    /// Takes the resource out of `open` if its reload can go no further.
    async fn reload_batch(
        self: &Arc<Self>,
        number: u16,
        keys: Vec<Key>,
        open: &mut BTreeMap<u16, Reload>,
        since: Moment,
    ) {
        let Some((reload, served)) = open.remove(&number).zip(self.numbered(number.into()).ok())
        else {
            return;
        };
        match served.reload_keys(keys, since).await {
            Ok(true) => _ = open.insert(number, reload),
            Ok(false) => {}
            Err(_) => {
                let cache = Arc::clone(self);
                self.shared.background.spawn(async move {
                    tokio::time::sleep(RETRY_AFTER).await;
                    cache.shared.reloads.add(number, reload);
                });
            }
        }
    }
}
