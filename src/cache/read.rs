//! The read path of one resource, and the invalidation that races with it.
//!
//! Storing a row and invalidating one both happen under the lock on the flights. So a row that was
//! loaded before a change is either stored first, and then removed, or has lost its ticket.

use std::sync::Arc;

use parking_lot::Mutex;

use super::flights::{Answer, Flight, Flights};
use super::freshness::{Freshness, Standard};
use super::{Policy, Shared, StoredRow};
use crate::clock::Moment;
use crate::database::{Error, Permit, Touched};
use crate::schema::{Key, Resource, Row};

pub struct Read {
    pub status: Status,
    pub row: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Hit,
    Miss,
    /// A miss that shared another reader's load.
    Collapsed,
}

/// One resource's cache, for as long as its table keeps its shape.
pub struct CachedResource {
    shared: Arc<Shared>,
    number: u16,
    resource: Arc<Resource>,
    policy: Policy,
    watched: bool,
    freshness: Freshness,
    /// On a cache line of its own, since misses write it and hits read its neighbours.
    flights: crossbeam_utils::CachePadded<Mutex<Flights>>,
}

impl CachedResource {
    pub(super) fn new(
        shared: Arc<Shared>,
        number: u16,
        resource: Arc<Resource>,
        policy: Policy,
    ) -> Arc<Self> {
        Arc::new(Self {
            shared,
            number,
            watched: resource.watched().is_ok(),
            resource,
            policy,
            freshness: Freshness::new(policy.max_staleness),
            flights: Default::default(),
        })
    }

    pub fn resource(&self) -> &Arc<Resource> {
        &self.resource
    }

    /// The first step of [`CachedResource::read`] alone, for callers that would rather not copy.
    pub fn hit<T>(
        &self,
        key: &Key,
        arrival: Moment,
        look: impl FnOnce(StoredRow) -> T,
    ) -> Option<T> {
        self.stored(key, arrival, &self.freshness.standard(arrival), look)
    }

    pub async fn read(self: &Arc<Self>, key: Key) -> Read {
        if !self.policy.enabled {
            return self.pass_through(key).await;
        }
        let arrival = Moment::now();
        let standard = self.freshness.standard(arrival);
        let hit = || {
            let row = self.stored(&key, arrival, &standard, |stored| stored.to_row())?;
            Some(Read { status: Status::Hit, row: Ok(Some(row)) })
        };
        if let Some(read) = hit() {
            return read;
        }
        let (status, flight) = {
            let mut flights = self.flights.lock();
            if let Some(flight) = flights.get(&key).filter(|it| standard.accepts(it.sent_at())) {
                (Status::Collapsed, Arc::clone(flight))
            } else if let Some(read) = hit() {
                // A flight stored the row and landed between the first look and this lock.
                return read;
            } else {
                if !flights.has_unsent() {
                    self.spawn_loader();
                }
                (Status::Miss, flights.start(key))
            }
        };
        let row = flight.answer().await;
        Read { status, row }
    }

    pub(super) fn is_watched(&self) -> bool {
        self.watched
    }

    pub(super) fn vouch(&self, as_of: Moment) {
        if self.watched {
            self.freshness.vouch(as_of);
        }
    }

    pub(super) fn invalidate(&self, touched: &Touched) {
        let mut flights = self.flights.lock();
        let now = Moment::now();
        match touched {
            Touched::Keys(keys) => {
                for key in keys {
                    flights.void(key);
                    self.shared.rows.remove(self.number, key, now);
                }
            }
            Touched::All | Touched::Unreadable => {
                flights.void_all();
                self.freshness.flush(now);
            }
        }
    }

    /// Voids all that this has loaded or ever will, so that a successor can take its number.
    pub(super) fn retire(&self) {
        let _flights = self.flights.lock();
        self.freshness.flush(Moment::END_OF_TIME);
    }

    fn stored<T>(
        &self,
        key: &Key,
        now: Moment,
        standard: &Standard,
        look: impl FnOnce(StoredRow) -> T,
    ) -> Option<T> {
        let look = |row: StoredRow| standard.accepts(row.loaded_at()).then(|| look(row));
        self.shared.rows.read(self.number, key, now, look)?
    }

    /// Waits for a connection, and then loads every key that has come to wait meanwhile. So
    /// queries carry one key when the database keeps up, and many when it does not.
    fn spawn_loader(self: &Arc<Self>) {
        let this = Arc::clone(self);
        self.shared.tasks.spawn(async move {
            let permit = this.shared.source.admit().await;
            let batch = {
                let mut flights = this.flights.lock();
                let batch = flights.send();
                if flights.has_unsent() {
                    this.spawn_loader();
                }
                batch
            };
            let batch = scopeguard::guard_on_unwind(batch, |batch| {
                this.land(&batch, Err(Error::Interrupted));
            });
            match permit {
                Ok(permit) => this.load(&permit, &batch).await,
                Err(refusal) => this.land(&batch, Err(refusal)),
            }
        });
    }

    async fn load(&self, permit: &Permit, batch: &[Arc<Flight>]) {
        let keys: Vec<Key> = batch.iter().map(|flight| flight.key.clone()).collect();
        match self.shared.source.load(permit, &self.resource, &keys).await {
            // One client's bad key must not fail the others.
            Err(error) if error.is_data_error() && batch.len() > 1 => {
                for single in batch.chunks(1) {
                    Box::pin(self.load(permit, single)).await;
                }
            }
            loaded => self.land(batch, loaded),
        }
    }

    /// Stores each row whose ticket still holds, and then answers its readers.
    fn land(&self, batch: &[Arc<Flight>], loaded: Result<Vec<Option<Row>>, Error>) {
        let rows = &self.shared.rows;
        for (at, flight) in batch.iter().enumerate() {
            let answer = loaded.as_ref().map(|rows| rows[at].clone()).map_err(Clone::clone);
            let sent_at = flight.sent_at();
            let mut flights = self.flights.lock();
            if flights.land(flight) && !self.freshness.is_void(sent_at) {
                match &answer {
                    Ok(Some(row)) => {
                        rows.store(self.number, &flight.key, row, sent_at, self.expiry(sent_at));
                    }
                    Ok(None) => rows.remove(self.number, &flight.key, sent_at),
                    Err(_) => {}
                }
            }
            drop(flights);
            rows.evict(sent_at);
            flight.finish(answer);
        }
    }

    /// Rows that were loaded together do not expire together.
    fn expiry(&self, loaded_at: Moment) -> Option<Moment> {
        let stretch = 1.0 + self.policy.ttl_jitter * rand::random::<f64>();
        self.policy.ttl.map(|ttl| loaded_at + ttl.mul_f64(stretch))
    }

    async fn pass_through(self: &Arc<Self>, key: Key) -> Read {
        let this = Arc::clone(self);
        let task = self.shared.tasks.spawn(async move {
            let source = &this.shared.source;
            let permit = source.admit().await?;
            let rows = source.load(&permit, &this.resource, &[key]).await?;
            Ok(rows.into_iter().flatten().next())
        });
        Read { status: Status::Miss, row: task.await.unwrap_or(Err(Error::Interrupted)) }
    }
}
