//! The read path: row cache, Bloom filter, null cache, a flight, and a stale row as the last resort.

use std::sync::Arc;
use std::time::Duration;

use super::flights::Answer;
use super::freshness::Standard;
use super::{CachedResource, Consistency, Expiry, Shared, StoredRow};
use crate::clock::Moment;
use crate::database::{Error, Purpose};
use crate::schema::Key;

/// A strong read that has waited this long for the change log goes to the database instead.
const LONGEST_WAIT_FOR_LOG: Duration = Duration::from_millis(500);

pub struct Read {
    pub status: Status,
    pub row: Answer,
}

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Hit,
    /// A hit on a row that is past its `ttl`, and is being loaded again.
    Refreshing,
    Bloom,
    Null,
    Miss,
    /// A miss that shared another reader's load.
    Collapsed,
    /// The load failed, and this row was last known to be true so long ago.
    Stale(Duration),
}

impl CachedResource {
    /// Answers a validated key. `asked` can only make the resource's own consistency stronger.
    pub async fn read(self: &Arc<Self>, key: Key, asked: Consistency) -> Read {
        if !self.policy.enabled {
            return self.pass_through(key).await;
        }
        let (arrival, consistency) = (Moment::now(), asked.max(self.policy.consistency));
        if consistency == Consistency::Strong {
            if let Err(refusal) = self.shared.source.check_breaker() {
                return Read { status: Status::Miss, row: Err(refusal) };
            }
            self.catch_up(&key, arrival).await;
            // The poll may have found that the table has changed its shape.
            if let Some(successor) = self.successor.get()
                && let Ok(key) = successor.resource.parse_key(key.parts())
            {
                return Box::pin(successor.read(key, consistency)).await;
            }
        }
        let standard = self.freshness.standard(arrival, consistency);
        let copy =
            |status, row: Option<StoredRow>| Read { status, row: Ok(row.map(StoredRow::to_row)) };
        if let Some(read) = self.recall(&key, &standard, copy) {
            return read;
        }

        let (status, flight) = {
            let mut flights = self.flights.lock();
            let joinable = flights.get(&key).filter(|it| standard.accepts(it.sent_at()));
            if let Err(refusal) = self.shared.source.check_breaker() {
                (Status::Miss, Err(refusal))
            } else if let Some(flight) = joinable {
                (Status::Collapsed, Ok(Arc::clone(flight)))
            } else if let Some(read) = self.recall(&key, &standard, copy) {
                // A flight stored its answer and landed between the first look and this lock.
                return read;
            } else {
                if flights.unsent_since().is_none() {
                    self.spawn_loader(Moment::now());
                }
                (Status::Miss, flights.queue(key.clone()))
            }
        };
        match async { flight?.answer().await }.await {
            Err(error) if consistency == Consistency::Bounded && !error.is_data_error() => {
                self.last_resort(&key).unwrap_or(Read { status, row: Err(error) })
            }
            row => Read { status, row },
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
            let status = match self.policy.expiry {
                _ if !standard.accepts(row.loaded_at()) => return None,
                _ if now < row.due_at() => Status::Hit,
                Expiry::Logical => Status::Refreshing,
                Expiry::Mutex => return None,
            };
            Some((status, look(status, Some(row))))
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

    /// Waits for a poll that began after `arrival`, if that could spare this key a load. All the
    /// strong readers that wait at one time share that poll.
    async fn catch_up(&self, key: &Key, arrival: Moment) {
        let lenient = self.freshness.standard(arrival, Consistency::Bounded);
        // Were each to start a flight of its own, it would take the ticket from the one before,
        // and a key that is always being read would never be stored.
        let in_flight =
            || self.flights.lock().get(key).is_some_and(|it| lenient.accepts(it.sent_at()));
        let is_known = || self.recall(key, &lenient, |_, _| ()).is_some();
        if !self.watched || !(in_flight() || is_known()) {
            return;
        }
        let mut polls = self.shared.polls.subscribe();
        self.shared.source.ask_for_report(self.number());
        let vouched =
            polls.wait_for(|()| self.freshness.vouched_at() > arrival || self.is_superseded());
        _ = tokio::time::timeout(LONGEST_WAIT_FOR_LOG, vouched).await;
    }

    /// The row, if it is not known to have changed and was true within `stale_if_error`.
    fn last_resort(&self, key: &Key) -> Option<Read> {
        let stale = |row: StoredRow| {
            let age = Moment::now() - self.freshness.date(row.loaded_at())?;
            let read = || Read { status: Status::Stale(age), row: Ok(Some(row.to_row())) };
            (age < self.policy.stale_if_error).then(read)
        };
        self.shared.rows.peek(self.number, key, stale)?
    }

    async fn pass_through(self: &Arc<Self>, key: Key) -> Read {
        let this = Arc::clone(self);
        let task = self.shared.tasks.spawn(async move {
            let permit = this.admit(Purpose::Read, Moment::now()).await?;
            let rows = this.shared.source.load(permit, &this.resource, &[key]).await?;
            Ok(rows.into_iter().flatten().next())
        });
        Read { status: Status::Miss, row: task.await.unwrap_or(Err(Error::Interrupted)) }
    }
}
