//! The cache: read-through, write-invalidate, and never more outdated than promised.
//!
//! - `read` is the read path; start there. It consults `rows`, `filter` and `nulls`, and `freshness`
//!   says which of their answers may still be served.
//! - `flights` collapses loads and holds their tickets, `load` sends them in batches and stores the
//!   answers, and `resource` invalidates.
//! - `refresh`, `reload`, `warm` and `filter_build` query when no client waits, by `background`.
//!   `upkeep` starts them, `jobs` keeps track of warm-ups, and `saved_keys` outlives a restart.
//! - `answers` keeps lists and the results of named queries, with the same defences as rows.
//! - This file routes changes, from writes and from the change log, to the resources they touch.

mod answers;
mod background;
mod filter;
mod filter_build;
mod flights;
mod freshness;
mod inspect;
mod jobs;
mod load;
mod metrics;
mod nulls;
mod options;
mod queries;
mod read;
mod refresh;
mod reload;
mod resource;
mod rows;
mod saved_keys;
mod schedule;
mod upkeep;
mod warm;

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use answers::{Answer, Loader, Parts, Question};
pub use jobs::{Job, JobState, Jobs, Progress, TooManyJobs};
pub use metrics::SPARED;
pub use options::{Consistency, Expiry, OnChange, Options, Policy};
pub use read::{Read, Status};
pub use resource::CachedResource;
pub use rows::StoredRow;
pub use schedule::Schedule;
pub use warm::{Wanted, WarmUp};

use crate::clock::Moment;
use crate::database::{Changes, Error, Outcome, Purpose, Report, Source, Touched, Update, Work};
use crate::schema::{Definition, Misfit, Resource};
use answers::Answers;
use filter::FilterMemory;
use nulls::Nulls;
use reload::{Reloads, Scope};
use rows::Rows;
use saved_keys::SavedKeys;

/// An entry's key starts with two bytes for its resource.
pub const MAX_RESOURCES: usize = u16::MAX as usize;

/// A resource as it stands: ready to serve, or at odds with its table.
pub type Standing = Result<Arc<CachedResource>, Misfit>;

pub struct Cache {
    shared: Arc<Shared>,
    slots: Vec<Slot>,
    slot_by_name: HashMap<Box<[u8]>, usize, ahash::RandomState>,
    jobs: Jobs,
    max_rows: u64,
    saved_keys: SavedKeys,
}

/// What all resources have in common.
struct Shared {
    rows: Rows,
    answers: Answers,
    nulls: Nulls,
    filter_memory: FilterMemory,
    reloads: Reloads,
    source: Arc<dyn Source>,
    /// Told after each poll, for strong readers.
    polls: watch::Sender<()>,
    /// Clients' loads and writes, which outlive a client that hangs up.
    tasks: TaskTracker,
    /// Where work runs that no client waits for, so that it holds up no hit.
    background: Handle,
    stopping: CancellationToken,
    /// What each number was given to: a resource, and which of its alternates if any.
    numbers: Mutex<Vec<(u16, Option<usize>)>>,
}

impl Shared {
    /// It stays the same through changes of shape, as a resource's does. They can run out.
    fn alternate_number(&self, slot: u16, alternate: usize) -> Option<u16> {
        let (mut numbers, owner) = (self.numbers.lock(), (slot, Some(alternate)));
        let number = numbers.iter().position(|it| *it == owner).unwrap_or_else(|| {
            numbers.push(owner);
            numbers.len() - 1
        });
        number.try_into().ok()
    }
}

struct Slot {
    name: String,
    policy: Arc<Policy>,
    standing: ArcSwap<Standing>,
}

impl Cache {
    /// A cache that serves nothing until the first reports are applied. `readers` is the number of
    /// threads that will serve hits.
    pub fn new(
        options: &Options,
        source: Arc<dyn Source>,
        readers: usize,
        background: Handle,
    ) -> Arc<Self> {
        let slot = |(definition, policy): &(Definition, Policy)| Slot {
            name: definition.name.clone(),
            policy: Arc::new(policy.clone()),
            standing: ArcSwap::from_pointee(Err(Misfit::NoTable(definition.table.clone()))),
        };
        let slots: Vec<Slot> = options.resources.iter().map(slot).collect();
        let (rows, null_bytes) =
            (Rows::new(options.memory_bytes, readers), Nulls::share_of(options.memory_bytes));
        rows.engine().reserve(null_bytes);
        Arc::new(Self {
            shared: Arc::new(Shared {
                rows,
                answers: Answers::new(options.memory_bytes, readers),
                nulls: Nulls::new(null_bytes),
                filter_memory: FilterMemory::default(),
                reloads: Reloads::default(),
                source,
                polls: watch::Sender::default(),
                tasks: TaskTracker::new(),
                background,
                stopping: CancellationToken::new(),
                numbers: Mutex::new((0..slots.len()).map(|slot| (slot as u16, None)).collect()),
            }),
            slot_by_name: slots.iter().map(|it| it.name.as_bytes().into()).zip(0..).collect(),
            slots,
            jobs: Jobs::default(),
            max_rows: options.max_rows,
            saved_keys: SavedKeys::new(&options.directory),
        })
    }

    /// The resources' names, in the order of their numbers.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.slots.iter().map(|slot| slot.name.as_str())
    }

    pub fn number_of(&self, name: &[u8]) -> Option<usize> {
        self.slot_by_name.get(name).copied()
    }

    /// Shows `look` a resource, if there is one of that name. No reference count is written.
    pub fn resource<T>(&self, name: &[u8], look: impl FnOnce(&Standing) -> T) -> Option<T> {
        Some(look(&self.slots[self.number_of(name)?].standing.load()))
    }

    /// Starts fetching rows into the processor's cache, given each one's resource by number and its
    /// key as a client wrote it. That misses a key of several columns, or one that is oddly spelled.
    pub fn prefetch<'k>(&self, keys: impl Iterator<Item = (usize, &'k [u8])>) {
        self.shared.rows.prefetch(keys);
    }

    /// Where work runs that must not wait for a thread that serves clients.
    pub fn background(&self) -> &Handle {
        &self.shared.background
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// Runs a write. By the time this returns, no read can be served what the write outdated.
    pub async fn write(
        self: &Arc<Self>,
        served: &CachedResource,
        work: Work,
    ) -> Result<Outcome, Error> {
        let permit = served.admit(Purpose::Write, Moment::now()).await?;
        let (cache, resource) = (Arc::clone(self), Arc::clone(&served.resource));
        // Were this dropped between the commit and the invalidation, old rows would stay.
        let task = self.shared.tasks.spawn(async move {
            let read_log = cache.served().any(|served| served.watched);
            let written = cache.shared.source.write(permit, &resource, &work, read_log).await;
            if let Some(changes) = &written.changes {
                cache.invalidate_after_write(&resource, changes);
            }
            written.outcome
        });
        task.await.unwrap_or(Err(Error::OutcomeUnknown))
    }

    /// Applies all that a poll found of each resource, and only then lets it vouch for what is left.
    pub fn apply(&self, reports: Vec<Report>) {
        for ((slot, number), report) in self.slots.iter().zip(0..).zip(reports) {
            match (report.update, &**slot.standing.load()) {
                (Some(Update::Changed(effect)), Ok(served)) => served.invalidate(&effect),
                (Some(Update::Found(Ok(found))), Ok(served))
                    if found.table == served.resource.table =>
                {
                    served.invalidate_wholly(Touched::Doubt);
                }
                (Some(Update::Found(resource) | Update::Reshaped(resource)), old) => {
                    self.replace(slot, number, old, resource);
                }
                _ => {}
            }
            if let Ok(served) = &**slot.standing.load() {
                served.vouch(report.as_of);
            }
        }
        self.shared.polls.send_replace(());
    }

    fn replace(
        &self,
        slot: &Slot,
        number: u16,
        old: &Standing,
        new: Result<Arc<Resource>, Misfit>,
    ) {
        if let Ok(old) = old {
            old.retire();
            old.metrics.flushes.increment(1);
        }
        let new = new.map(|it| CachedResource::start(&self.shared, number, it, &slot.policy));
        let retired_at = Moment::now();
        slot.standing.store(Arc::new(new.clone()));
        let Ok(new) = new else {
            return;
        };
        if self.shared.rows.engine().used_bytes() > 0 {
            new.ask_for_reload(Scope::Hot, retired_at);
        }
        if let Ok(old) = old {
            _ = old.successor.set(new);
        }
    }

    fn invalidate_after_write(&self, written: &Resource, changes: &Changes) {
        self.shared.answers.note_write();
        for served in self.served() {
            let resource = served.resource();
            let touched = match changes.effect(resource) {
                // It may be a view of the written table, or have been reached by a cascade.
                _ if !served.watched => Touched::Unplaced,
                Some(effect) if effect.rows == Touched::Doubt => Touched::All,
                Some(effect) => {
                    served.invalidate(&effect);
                    continue;
                }
                // Its triggers did not fire, and the follower has yet to learn that they are gone.
                None if resource.table.sql_name == written.table.sql_name => Touched::All,
                None => continue,
            };
            served.invalidate_wholly(touched);
        }
    }

    fn numbered(&self, number: usize) -> Standing {
        Standing::clone(&self.slots[number].standing.load())
    }

    fn served(&self) -> impl Iterator<Item = Arc<CachedResource>> {
        (0..self.slots.len()).flat_map(|number| self.numbered(number))
    }
}
