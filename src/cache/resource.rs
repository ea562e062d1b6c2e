//! One resource's cache, and the invalidation that races with its loads.
//!
//! Storing an answer and invalidating one both happen under the lock on the flights. So an answer
//! that was loaded before a change is either stored first, and then removed, or has lost its ticket.

use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::answers::Dates;
use super::background::Stride;
use super::filter::Filter;
use super::flights::Flights;
use super::freshness::Freshness;
use super::metrics::ResourceMetrics;
use super::refresh::Refreshes;
use super::reload::Scope;
use super::rows::NewRow;
use super::{OnChange, Policy, Shared};
use crate::clock::Moment;
use crate::database::{Effect, Error, Permit, Purpose, Touched};
use crate::schema::{Key, Resource};

/// It lasts for as long as its table keeps its shape.
pub struct CachedResource {
    pub(super) shared: Arc<Shared>,
    /// Its place in the configuration.
    slot: u16,
    /// What its entries' keys start with: its place, unless it is an alternate.
    pub(super) number: u16,
    pub(super) resource: Arc<Resource>,
    pub(super) policy: Arc<Policy>,
    pub(super) watched: bool,
    pub(super) freshness: Freshness,
    /// Of the answers that depend on its table.
    pub(super) dates: Dates,
    /// The same rows by each other unique column, each cached as if it were a resource.
    pub(super) alternates: Vec<Arc<Self>>,
    // On cache lines of their own, since misses write them and hits read their neighbours.
    pub(super) flights: CachePadded<Mutex<Flights>>,
    pub(super) filter: CachePadded<Filter>,
    pub(super) refreshes: CachePadded<Refreshes>,
    pub(super) stride: Stride,
    pub(super) metrics: ResourceMetrics,
    /// Set once the first build of the filter has ended, in whichever way.
    pub(super) filter_tried: SetOnce<()>,
    /// Ends the resource's background work.
    pub(super) retired: CancellationToken,
    /// What serves the table in its next shape.
    pub(super) successor: OnceLock<Arc<Self>>,
}

impl CachedResource {
    /// Makes it and its alternates, and starts their background work.
    pub(super) fn start(
        shared: &Arc<Shared>,
        slot: u16,
        resource: Arc<Resource>,
        policy: &Arc<Policy>,
    ) -> Arc<Self> {
        let watched = resource.watched().is_ok();
        let start = |number, resource, alternates| {
            Self::start_one(shared, (slot, number), resource, policy, watched, alternates)
        };
        let alternates = resource.alternates.iter().enumerate().map_while(|(at, it)| {
            Some(start(shared.alternate_number(slot, at)?, Arc::clone(it), Vec::new()))
        });
        start(slot, Arc::clone(&resource), alternates.collect())
    }

    fn start_one(
        shared: &Arc<Shared>,
        (slot, number): (u16, u16),
        resource: Arc<Resource>,
        policy: &Arc<Policy>,
        watched: bool,
        alternates: Vec<Arc<Self>>,
    ) -> Arc<Self> {
        let this = Arc::new(Self {
            shared: Arc::clone(shared),
            slot,
            number,
            watched,
            dates: Dates::new(policy.max_staleness),
            alternates,
            freshness: Freshness::new(policy.max_staleness),
            flights: Default::default(),
            filter: Filter::new().into(),
            refreshes: Default::default(),
            stride: Stride::default(),
            metrics: ResourceMetrics::new(&resource.name),
            filter_tried: SetOnce::new(),
            successor: OnceLock::new(),
            retired: shared.stopping.child_token(),
            resource,
            policy: Arc::clone(policy),
        });
        let (refresher, builder) = (Arc::clone(&this), Arc::clone(&this));
        shared.background.spawn(async move { refresher.keep_refreshing().await });
        // Without the log, or without one spelling for each key, a filter could deny a real row.
        let may_filter =
            watched && this.resource.watched().is_ok() && this.resource.has_canonical_keys();
        match this.policy.bloom.filter(|_| may_filter && this.is_cached()) {
            Some(rate) => {
                _ = shared.background.spawn(async move { builder.keep_filter(rate).await })
            }
            None => _ = this.filter_tried.set(()),
        }
        this
    }

    pub fn resource(&self) -> &Arc<Resource> {
        &self.resource
    }

    pub fn number(&self) -> usize {
        self.slot.into()
    }

    /// Itself, or one of its alternates.
    pub fn keyed_by(self: &Arc<Self>, alternate: Option<usize>) -> Option<&Arc<Self>> {
        alternate.map_or(Some(self), |at| self.alternates.get(at))
    }

    pub(super) fn is_alternate(&self) -> bool {
        self.number != self.slot
    }

    pub fn is_enabled(&self) -> bool {
        self.policy.enabled
    }

    /// Whether it can have entries at all.
    pub fn is_cached(&self) -> bool {
        self.policy.enabled && !self.resource.key.is_empty()
    }

    /// The manual flush, of some keys or of everything. Only what must stay cached is reloaded.
    pub fn forget(&self, keys: Option<Vec<Key>>) {
        self.invalidate_wholly(match keys {
            Some(keys) if self.resource.has_canonical_keys() => Touched::Keys { keys, deletes: 0 },
            _ => Touched::Unplaced,
        });
    }

    pub(super) fn vouch(&self, as_of: Moment) {
        if self.watched {
            self.alternates.iter().for_each(|alternate| alternate.vouch(as_of));
            self.dates.freshness().vouch(as_of);
            // Last, since strong readers wait for this one.
            self.freshness.vouch(as_of);
        }
    }

    pub(super) fn invalidate(&self, effect: &Effect) {
        self.invalidate_rows(&effect.rows);
        for (alternate, touched) in self.alternates.iter().zip(&effect.alternates) {
            alternate.invalidate_rows(touched);
        }
        self.invalidate_answers(effect);
    }

    /// For a change of whose values nothing is known.
    pub(super) fn invalidate_wholly(&self, rows: Touched) {
        self.invalidate(&Effect::of(rows, &self.resource));
    }

    fn invalidate_rows(&self, touched: &Touched) {
        let mut flights = self.flights.lock();
        if self.is_superseded() {
            return;
        }
        if let Touched::Keys { keys, deletes } = touched {
            self.filter.add(keys, *deletes);
            for key in keys {
                flights.void(key);
                self.outdate(key);
            }
            return;
        }
        let now = Moment::now();
        flights.void_all();
        if *touched == Touched::Doubt {
            self.freshness.distrust(now, self.policy.stale_if_error);
            self.metrics.distrusts.increment(1);
        } else {
            self.freshness.flush(now);
            self.metrics.flushes.increment(1);
        }
        self.filter.discard(now);
        // Such changes can come many times a second, which reloading could not keep up with.
        let is_routine = *touched == Touched::Unplaced && self.policy.on_change == OnChange::Drop;
        self.ask_for_reload(if is_routine { Scope::Pinned } else { Scope::Hot }, now);
    }

    /// Voids all that was loaded up to a moment, and leaves later answers be.
    pub(super) fn flush_older(&self, up_to: Moment) {
        self.alternates.iter().for_each(|alternate| alternate.flush_older(up_to));
        self.dates.freshness().flush(up_to);
        let _flights = self.flights.lock();
        self.freshness.flush(up_to);
        self.filter.discard(up_to);
    }

    /// Voids all that this has loaded or ever will, so that a successor can take its number.
    pub(super) fn retire(&self) {
        self.alternates.iter().for_each(|alternate| alternate.retire());
        self.retired.cancel();
        self.flush_older(Moment::END_OF_TIME);
    }

    /// Once this holds, the entries are its successor's. Ask under the lock on the flights.
    pub fn is_superseded(&self) -> bool {
        self.freshness.is_void(Moment::END_OF_TIME)
    }

    /// Waits for a turn at a connection, or is refused. The wait is counted from `since`.
    pub(super) async fn admit(&self, purpose: Purpose, since: Moment) -> Result<Permit, Error> {
        self.shared.source.admit(self.number(), purpose, since).await
    }

    /// Takes a key's row away. A placeholder stays in its place if the row is pinned or
    /// `is_awaited`, and the result tells whether one did.
    pub(super) fn withdraw(&self, key: &Key, is_awaited: bool) -> bool {
        let rows = &self.shared.rows;
        let Some(pinned) = rows.peek(self.number, key, |row| row.is_pinned()) else {
            return false;
        };
        let stays = pinned || is_awaited;
        match stays {
            true => rows.store(NewRow::placeholder(self.number, key, 0), pinned),
            false => rows.remove(self.number, key),
        }
        stays
    }

    fn outdate(&self, key: &Key) {
        self.shared.nulls.remove(self.number, key);
        if self.withdraw(key, self.policy.on_change == OnChange::Reload) {
            self.refresh(key);
        }
    }
}
