//! The row cache: read-through, write-invalidate, and never more outdated than promised.
//!
//! - `read` is the read path, from a hit to a load.
//! - `flights` collapses and batches loads, and holds the tickets that invalidation voids.
//! - `freshness` says which answers may still be served.
//! - This file routes changes, from writes and from the change log, to the resources they touch.

mod flights;
mod freshness;
mod read;
mod rows;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio_util::task::TaskTracker;

pub use read::{CachedResource, Read, Status};
pub use rows::StoredRow;

use crate::clock::Moment;
use crate::database::{Changes, Error, Outcome, Poll, Source, Touched, Update};
use crate::schema::{Definition, Misfit, Resource, Write};
use rows::Rows;

/// An entry's key starts with two bytes for its resource.
pub const MAX_RESOURCES: usize = u16::MAX as usize;

#[derive(Clone, Debug)]
pub struct Options {
    pub memory_bytes: usize,
    pub resources: Vec<(Definition, Policy)>,
}

impl Options {
    pub fn definitions(&self) -> Vec<Definition> {
        self.resources.iter().map(|(it, _)| it.clone()).collect()
    }

    /// How often the catalog must be looked at for the change log to keep vouching, with room
    /// for a few slow polls.
    pub fn survey_interval(&self) -> Duration {
        (self.least_staleness() / 4).min(Duration::from_millis(250))
    }

    /// The tightest `max_staleness` of any resource.
    pub fn least_staleness(&self) -> Duration {
        let bounds = self.resources.iter().map(|(_, policy)| policy.max_staleness);
        bounds.min().unwrap_or(Duration::MAX)
    }
}

/// How one resource is cached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    pub enabled: bool,
    pub ttl: Option<Duration>,
    pub ttl_jitter: f64,
    pub max_staleness: Duration,
}

/// A resource as it stands: ready to serve, or at odds with its table.
pub type Standing = Result<Arc<CachedResource>, Misfit>;

pub struct Cache {
    shared: Arc<Shared>,
    slots: Vec<Slot>,
    slot_by_name: HashMap<Box<[u8]>, usize, ahash::RandomState>,
}

/// What all resources have in common.
struct Shared {
    rows: Rows,
    source: Arc<dyn Source>,
    /// Loads and writes, which outlive a client that hangs up.
    tasks: TaskTracker,
}

struct Slot {
    name: String,
    policy: Policy,
    standing: ArcSwap<Standing>,
}

impl Cache {
    /// A cache that serves nothing until a first [`Poll`] is applied. `readers` is the number of
    /// threads that will serve hits.
    pub fn new(options: &Options, source: Arc<dyn Source>, readers: usize) -> Arc<Self> {
        let slot = |(definition, policy): &(Definition, Policy)| Slot {
            name: definition.name.clone(),
            policy: *policy,
            standing: ArcSwap::from_pointee(Err(Misfit::NoTable(definition.table.clone()))),
        };
        let slots: Vec<Slot> = options.resources.iter().map(slot).collect();
        Arc::new(Self {
            shared: Arc::new(Shared {
                rows: Rows::new(options.memory_bytes, readers),
                source,
                tasks: TaskTracker::new(),
            }),
            slot_by_name: slots.iter().map(|it| it.name.as_bytes().into()).zip(0..).collect(),
            slots,
        })
    }

    /// Shows `look` a resource, if there is one of that name. No reference count is written.
    pub fn resource<T>(&self, name: &[u8], look: impl FnOnce(&Standing) -> T) -> Option<T> {
        let slot = &self.slots[*self.slot_by_name.get(name)?];
        Some(look(&slot.standing.load()))
    }

    /// Writes a row. By the time this returns, no read can be served what the write outdated.
    pub async fn write(
        self: &Arc<Self>,
        resource: Arc<Resource>,
        write: Write,
    ) -> Result<Outcome, Error> {
        let cache = Arc::clone(self);
        // Were this dropped between the commit and the invalidation, old rows would stay.
        let task = self.shared.tasks.spawn(async move {
            let read_log = cache.served().any(|served| served.is_watched());
            let written = cache.shared.source.write(&resource, &write, read_log).await;
            if let Some(changes) = &written.changes {
                cache.invalidate_after_write(&resource, changes);
            }
            written.outcome
        });
        task.await.unwrap_or(Err(Error::OutcomeUnknown))
    }

    /// Applies all that a poll found, and only then lets it vouch for what is left.
    pub fn apply(&self, poll: Poll) {
        for ((slot, number), update) in self.slots.iter().zip(0..).zip(poll.updates) {
            let standing = slot.standing.load();
            match (update, &**standing) {
                (Some(Update::Touched(touched)), Ok(served)) => served.invalidate(&touched),
                (Some(Update::Reshaped(resource)), old) => {
                    if let Ok(old) = old {
                        old.retire();
                    }
                    let shared = Arc::clone(&self.shared);
                    let new =
                        resource.map(|it| CachedResource::new(shared, number, it, slot.policy));
                    slot.standing.store(Arc::new(new));
                }
                _ => {}
            }
        }
        for served in self.served() {
            served.vouch(poll.as_of);
        }
    }

    /// Frees expired entries, for as long as it runs.
    pub async fn sweep(&self) {
        /// A step that frees fewer entries than this was not worth the entries it looked at.
        const WORTH_REPEATING: usize = 2000;
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            while self.shared.rows.expire(Moment::now()) > WORTH_REPEATING {
                tokio::task::yield_now().await;
            }
        }
    }

    /// Waits for the loads and writes that are under way.
    pub async fn settle(&self) {
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }

    fn invalidate_after_write(&self, written: &Resource, changes: &Changes) {
        for served in self.served() {
            let resource = served.resource();
            let touched = match changes.touched(resource) {
                // It may be a view of the written table, or have been reached by a cascade.
                _ if !served.is_watched() => Touched::All,
                Some(touched) => touched,
                // Its triggers did not fire, and the follower has yet to learn that they are gone.
                None if resource.table.sql_name == written.table.sql_name => Touched::All,
                None => continue,
            };
            served.invalidate(&touched);
        }
    }

    fn served(&self) -> impl Iterator<Item = Arc<CachedResource>> {
        let served = |slot: &Slot| slot.standing.load().as_ref().as_ref().ok().cloned();
        self.slots.iter().filter_map(served)
    }
}
