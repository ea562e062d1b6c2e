//! Sending flights to the database in batches, and storing what they bring back.

use std::sync::Arc;

use super::flights::Flight;
use super::rows::{NewRow, Term};
use super::{CachedResource, StoredRow};
use crate::clock::Moment;
use crate::database::{Error, Permit, Purpose};
use crate::schema::{Key, Row};

/// With two, a batch of nothing but bad keys would cost two queries for each.
const RETRY_PARTS: usize = 8;

/// Who wants a row, which decides what it may displace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// A client, now or lately: whatever is coldest.
    Reader,
    /// A warm-up: only what is not hot, and was loaded before it began.
    WarmUp { since: Moment },
    /// As a reader, and the row is pinned, for as long as pins have room.
    Pin,
}

/// What became of a load's keys.
#[derive(Default)]
pub struct Landed {
    pub stored: u64,
    /// The JSON of all its rows.
    pub bytes: usize,
    /// A row was turned away for lack of room.
    pub full: bool,
}

impl CachedResource {
    /// Waits for a connection, and then loads every key that has come to wait meanwhile. So
    /// queries carry one key when the database keeps up, and many when it does not.
    /// `since` is when the first of them came.
    pub(super) fn spawn_loader(self: &Arc<Self>, since: Moment) {
        let this = Arc::clone(self);
        self.shared.tasks.spawn(async move {
            let permit = this.admit(Purpose::Read, since).await;
            let batch = {
                let mut flights = this.flights.lock();
                let batch = flights.send();
                if let Some(since) = flights.unsent_since() {
                    this.spawn_loader(since);
                }
                batch
            };
            _ = this
                .load(Purpose::Read, permit, &batch, Claim::Reader, &mut Landed::default())
                .await;
        });
    }

    /// Ends each flight of the batch, come what may.
    pub(super) async fn load(
        &self,
        purpose: Purpose,
        permit: Result<Permit, Error>,
        batch: &[Arc<Flight>],
        claim: Claim,
        landed: &mut Landed,
    ) -> Result<(), Error> {
        let _on_panic = scopeguard::guard_on_unwind((), |()| self.fail(batch, &Error::Interrupted));
        let source = &self.shared.source;
        let keys: Vec<Key> = batch.iter().map(|flight| flight.key.clone()).collect();
        match async { source.load(permit?, &self.resource, &keys).await }.await {
            Ok(rows) => {
                self.metrics.spared_by_batching.increment(batch.len() as u64 - 1);
                for (flight, row) in batch.iter().zip(rows) {
                    self.land(flight, row.as_ref(), claim, landed);
                    flight.finish(Ok(row));
                }
                Ok(())
            }
            // One bad key must not fail the others, so split the batch until it is alone.
            Err(error) if error.is_data_error() && batch.len() > 1 => {
                let mut outcome = Ok(());
                for part in batch.chunks(batch.len().div_ceil(RETRY_PARTS)) {
                    let permit = self.admit(purpose, batch[0].queued_at).await;
                    outcome = outcome
                        .and(Box::pin(self.load(purpose, permit, part, claim, landed)).await);
                }
                outcome
            }
            Err(error) => {
                self.fail(batch, &error);
                if error.is_data_error() { Ok(()) } else { Err(error) }
            }
        }
    }

    /// The times of a row that was loaded at a moment.
    pub(super) fn term(&self, loaded_at: Moment, pinned: bool) -> Term {
        match pinned {
            true => Term { loaded_at, due_at: Moment::END_OF_TIME, dropped_at: None },
            false => self.policy.term(loaded_at, self.watched),
        }
    }

    fn fail(&self, batch: &[Arc<Flight>], error: &Error) {
        for flight in batch {
            self.flights.lock().land(flight);
            flight.finish(Err(error.clone()));
        }
    }

    /// Stores a flight's answer, if its ticket still holds.
    fn land(&self, flight: &Arc<Flight>, row: Option<&Row>, claim: Claim, landed: &mut Landed) {
        let (rows, key, sent_at) = (&self.shared.rows, &flight.key, flight.sent_at());
        landed.bytes += row.map_or(0, |row| row.json.len());
        let mut flights = self.flights.lock();
        let holds = flights.land(flight) && !self.freshness.is_void(sent_at);
        if self.is_superseded() || (!holds && claim == Claim::Reader) {
            return;
        }
        let Some(row) = row.filter(|row| !rows.is_too_large(row)) else {
            if holds {
                self.vacate(key, row.is_none().then_some(sent_at));
            }
            return;
        };
        let stored = if holds {
            self.store(key, Some((row, sent_at)), claim)
        } else if self.was_overtaken(flight, claim) {
            Ok(())
        } else {
            // The row changed on its way, and no reader is there to ask for it again.
            self.store(key, None, claim).inspect(|()| self.refresh(key))
        };
        drop(flights);
        landed.stored += u64::from(stored.is_ok());
        landed.full |= stored.is_err();
        if !matches!(claim, Claim::WarmUp { .. }) {
            rows.evict();
        }
    }

    /// Whether a later flight has done what this one was for.
    fn was_overtaken(&self, flight: &Flight, claim: Claim) -> bool {
        let serves = |row: StoredRow| {
            row.loaded_at() >= flight.sent_at() && (row.is_pinned() || claim != Claim::Pin)
        };
        self.shared.rows.peek(self.number, &flight.key, serves).unwrap_or(false)
    }

    /// Stores a row that was loaded at a moment, or else a placeholder. A pin outlives either.
    fn store(&self, key: &Key, loaded: Option<(&Row, Moment)>, claim: Claim) -> Result<(), NoRoom> {
        let rows = &self.shared.rows;
        let new = |pinned| match loaded {
            Some((row, at)) => NewRow::new(self.number, key, row, self.term(at, pinned)),
            None => NewRow::placeholder(self.number, key, 0),
        };
        let old = rows.peek(self.number, key, |old| (old.is_pinned(), old.footprint()));
        let (was_pinned, old_bytes) = old.unwrap_or_default();
        let pinned = was_pinned || claim == Claim::Pin;
        let entry = new(pinned);
        let growth = entry.footprint().saturating_sub(old_bytes);
        if was_pinned && !rows.may_keep_pin(growth) {
            self.metrics.lose_pin(&self.resource.name);
            rows.store(new(false), false);
            return Ok(());
        }
        if pinned && !was_pinned && !rows.may_add_pin(entry.footprint()) {
            return Err(NoRoom);
        }
        if let Claim::WarmUp { since } = claim
            && growth > 0
            && !rows.make_room(growth, since)
            && !pinned
        {
            return Err(NoRoom);
        }
        rows.store(entry, pinned);
        Ok(())
    }

    /// Takes away the entry of a row that is too large to keep, or was found absent at a moment.
    /// A pin stays, for when the row comes back.
    fn vacate(&self, key: &Key, absent_at: Option<Moment>) {
        self.withdraw(key, false);
        if let Some(at) = absent_at.filter(|_| !self.policy.null_ttl.is_zero()) {
            self.shared.nulls.insert(
                self.number,
                key,
                at,
                self.policy.jittered(self.policy.null_ttl),
            );
        }
    }
}

struct NoRoom;
