//! The read path: row cache, Bloom filter, null cache, a flight, and a stale row as the last resort.

use std::sync::Arc;
use std::time::Duration;

use super::flights::{Flight, Flights};
use super::freshness::Standard;
use super::{CachedResource, Consistency, Shared, StoredRow};
use crate::clock::Moment;
use crate::database::{Error, Purpose};
use crate::schema::{Key, Row};

/// A strong read that has waited this long for the change log goes to the database instead.
const LONGEST_WAIT_FOR_LOG: Duration = Duration::from_millis(500);

pub struct Read<T = Option<Row>> {
    pub status: Status,
    pub found: Result<T, Error>,
}

/// Where an answer came from. That of several together is the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Bloom,
    Null,
    Hit,
    /// A hit on an entry that is past its `ttl`, and is being loaded again.
    Refreshing,
    /// A miss that shared another reader's load.
    Collapsed,
    Miss,
    /// The load failed, and this was last known to be true so long ago.
    Stale(Duration),
}

/// How far a read has got without waiting.
enum Begun {
    Done(Read),
    Waiting(Status, Result<Arc<Flight>, Error>),
}

fn copy(status: Status, row: Option<StoredRow>) -> Read {
    Read { status, found: Ok(row.map(StoredRow::to_row)) }
}

impl CachedResource {
    /// Answers a validated key. `asked` can only make the resource's own consistency stronger.
    pub async fn read(self: &Arc<Self>, key: Key, asked: Consistency) -> Read {
        if !self.policy.enabled {
            return self.pass_through(key).await;
        }
        let (arrival, consistency) = (Moment::now(), asked.max(self.policy.consistency));
        if consistency == Consistency::Strong {
            if let Err(refusal) = self.catch_up(std::slice::from_ref(&key), arrival).await {
                return Read { status: Status::Miss, found: Err(refusal) };
            }
            // The poll may have found that the table has changed its shape.
            if let Some(successor) = self.successor.get()
                && let Ok(key) = successor.resource.parse_key(key.parts())
            {
                return Box::pin(successor.read(key, consistency)).await;
            }
        }
        let standard = self.freshness.standard(arrival, consistency);
        if let Some(read) = self.recall(&key, &standard, copy) {
            return read;
        }
        let begun = self.board(&mut self.flights.lock(), &key, &standard);
        self.finish(&key, begun, consistency).await
    }

    /// As [`CachedResource::read`] for each key, with one query for all that miss. It declines if
    /// they would crowd out the readers of single keys, or nothing is cached anyway. The caller must
    /// see to a change of the table's shape.
    pub async fn read_all(self: &Arc<Self>, keys: &[Key], asked: Consistency) -> Option<Vec<Read>> {
        let (arrival, consistency) = (Moment::now(), asked.max(self.policy.consistency));
        self.policy.enabled.then_some(())?;
        if consistency == Consistency::Strong {
            self.catch_up(keys, arrival).await.ok()?;
        }
        let standard = self.freshness.standard(arrival, consistency);
        let recalled = Vec::from_iter(keys.iter().map(|key| self.recall(key, &standard, copy)));
        let begun: Vec<Begun> = match recalled.iter().filter(|it| it.is_none()).count() {
            0 => return recalled.into_iter().collect(),
            misses => {
                let mut flights = self.flights.lock();
                (misses == 1 || flights.has_room_for(misses)).then_some(())?;
                let begin = |(key, read): (_, Option<Read>)| {
                    read.map_or_else(|| self.board(&mut flights, key, &standard), Begun::Done)
                };
                keys.iter().zip(recalled).map(begin).collect()
            }
        };
        let mut reads = Vec::with_capacity(keys.len());
        for (key, begun) in keys.iter().zip(begun) {
            reads.push(self.finish(key, begun, consistency).await);
        }
        Some(reads)
    }

    /// Joins the key's flight, or leads one.
    fn board(self: &Arc<Self>, flights: &mut Flights, key: &Key, standard: &Standard) -> Begun {
        if let Err(refusal) = self.shared.source.check_breaker() {
            Begun::Waiting(Status::Miss, Err(refusal))
        } else if let Some(flight) = flights.get(key).filter(|it| standard.accepts(it.sent_at())) {
            Begun::Waiting(Status::Collapsed, Ok(Arc::clone(flight)))
        } else if let Some(read) = self.recall(key, standard, copy) {
            // A flight stored its answer and landed between the first look and the lock.
            Begun::Done(read)
        } else {
            if flights.unsent_since().is_none() {
                self.spawn_loader(Moment::now());
            }
            Begun::Waiting(Status::Miss, flights.queue(key.clone()))
        }
    }

    async fn finish(&self, key: &Key, begun: Begun, consistency: Consistency) -> Read {
        let (status, flight) = match begun {
            Begun::Done(read) => return read,
            Begun::Waiting(status, flight) => (status, flight),
        };
        match async { flight?.answer().await }.await {
            Err(error) if consistency == Consistency::Bounded && !error.is_data_error() => {
                self.last_resort(key).unwrap_or(Read { status, found: Err(error) })
            }
            found => Read { status, found },
        }
    }

    /// The part of [`CachedResource::read`] that never waits, for callers that would rather not copy.
    pub fn read_cached<T>(
        &self,
        key: &Key,
        arrival: Moment,
        look: impl FnMut(Status, Option<StoredRow>) -> T,
    ) -> Option<T> {
        self.recall(key, &self.freshness.standard(arrival, self.policy.consistency), look)
    }

    /// Shows `look` the row, or its absence, if either is known well enough.
    fn recall<T>(
        &self,
        key: &Key,
        standard: &Standard,
        mut look: impl FnMut(Status, Option<StoredRow>) -> T,
    ) -> Option<T> {
        let (Shared { rows, nulls, .. }, now) = (&*self.shared, standard.arrival());
        let stored = rows.read(self.number, key, now, |row| {
            let status = self.policy.status(row.due_at(), now)?;
            standard.accepts(row.loaded_at()).then(|| (status, look(status, Some(row))))
        });
        if let Some((status, answer)) = stored.flatten() {
            if status == Status::Refreshing {
                self.refresh(key);
            }
            Some(answer)
        } else if self.filter.denies(key, standard) {
            Some(look(Status::Bloom, None))
        } else {
            let absent = nulls.get(self.number, key).is_some_and(|it| standard.accepts(it));
            absent.then(|| look(Status::Null, None))
        }
    }

    /// Waits for the change log, if that could spare one of these keys a load.
    async fn catch_up(self: &Arc<Self>, keys: &[Key], arrival: Moment) -> Result<(), Error> {
        self.shared.source.check_breaker()?;
        let lenient = self.freshness.standard(arrival, Consistency::Bounded);
        // Were each to start a flight of its own, it would take the ticket from the one before,
        // and a key that is always being read would never be stored.
        let in_flight =
            |key| self.flights.lock().get(key).is_some_and(|it| lenient.accepts(it.sent_at()));
        let is_known = |key| self.recall(key, &lenient, |_, _| ()).is_some();
        if self.watched && keys.iter().any(|key| in_flight(key) || is_known(key)) {
            self.shared.catch_up(std::slice::from_ref(self), arrival).await;
        }
        Ok(())
    }

    /// The row, if it is not known to have changed and was true within `stale_if_error`.
    fn last_resort(&self, key: &Key) -> Option<Read> {
        self.shared.rows.peek(self.number, key, |row| {
            Some(copy(self.policy.stale_status(self.freshness.date(row.loaded_at())?)?, Some(row)))
        })?
    }

    async fn pass_through(self: &Arc<Self>, key: Key) -> Read {
        let this = Arc::clone(self);
        let task = self.shared.tasks.spawn(async move {
            let permit = this.admit(Purpose::Read, Moment::now()).await?;
            let rows = this.shared.source.load(permit, &this.resource, &[key]).await?;
            Ok(rows.into_iter().flatten().next())
        });
        Read { status: Status::Miss, found: task.await.unwrap_or(Err(Error::Interrupted)) }
    }
}

impl Shared {
    /// Waits for a poll that began after `arrival`. All the strong readers that wait at one time
    /// share that poll.
    pub(super) async fn catch_up(&self, tables: &[Arc<CachedResource>], arrival: Moment) {
        let mut polls = self.polls.subscribe();
        tables.iter().for_each(|table| self.source.ask_for_report(table.number()));
        let is_vouched =
            |it: &Arc<CachedResource>| it.freshness.vouched_at() > arrival || it.is_superseded();
        let vouched = polls.wait_for(|()| tables.iter().all(is_vouched));
        _ = tokio::time::timeout(LONGEST_WAIT_FOR_LOG, vouched).await;
    }
}
