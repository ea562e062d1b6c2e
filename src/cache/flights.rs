//! The loads, of one resource's rows or of answers, that are waiting for a connection, or for the database.
//!
//! A flight's place in the map is its ticket. While it holds one, readers may join it and its row
//! will be stored. Invalidation takes the ticket away: the flight still answers the readers that
//! came before, but nobody else joins it and nothing is stored.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tokio::sync::SetOnce;

use crate::clock::{AtomicMoment, Moment};
use crate::database::Error;
use crate::schema::{Key, Row};

/// So the keys of any `in` list can go in one.
const MAX_KEYS_PER_QUERY: usize = crate::query::MAX_VALUES;
const MAX_UNSENT: usize = 10_000;

pub struct Flight<T = Option<Row>> {
    pub key: Key,
    pub queued_at: Moment,
    /// The end of time until the query is sent: whatever changes before that, the query will see.
    sent_at: AtomicMoment,
    answer: SetOnce<Result<T, Error>>,
}

impl<T: Clone> Flight<T> {
    pub fn sent_at(&self) -> Moment {
        self.sent_at.get()
    }

    /// Dates it. Its query must be sent after this.
    pub fn depart(&self) {
        self.sent_at.set(Moment::now());
    }

    pub async fn answer(&self) -> Result<T, Error> {
        self.answer.wait().await.clone()
    }

    /// The first answer stands.
    pub fn finish(&self, answer: Result<T, Error>) {
        _ = self.answer.set(answer);
    }

    fn is_unsent(&self) -> bool {
        self.sent_at() == Moment::END_OF_TIME
    }
}

/// Invariant: while `unsent` is not empty, one loader is waiting to call `send`.
pub struct Flights<T = Option<Row>> {
    tickets: HashMap<Key, Arc<Flight<T>>, ahash::RandomState>,
    unsent: VecDeque<Arc<Flight<T>>>,
}

impl<T> Default for Flights<T> {
    fn default() -> Self {
        Self { tickets: HashMap::default(), unsent: VecDeque::new() }
    }
}

impl<T: Clone> Flights<T> {
    pub fn get(&self, key: &Key) -> Option<&Arc<Flight<T>>> {
        self.tickets.get(key)
    }

    /// Queues a flight, unless too many wait already.
    pub fn queue(&mut self, key: Key) -> Result<Arc<Flight<T>>, Error> {
        if self.unsent.len() >= MAX_UNSENT {
            return Err(Error::Overloaded);
        }
        let flight = self.start(key, Moment::END_OF_TIME);
        self.unsent.push_back(Arc::clone(&flight));
        Ok(flight)
    }

    /// Starts a flight, which takes the ticket from any older one for its key.
    pub fn start(&mut self, key: Key, sent_at: Moment) -> Arc<Flight<T>> {
        let (queued_at, sent_at) = (Moment::now(), AtomicMoment::new(sent_at));
        let flight =
            Arc::new(Flight { key: key.clone(), queued_at, sent_at, answer: SetOnce::new() });
        self.tickets.insert(key, Arc::clone(&flight));
        flight
    }

    /// Whether so many more would leave the queue half empty, for the readers of single keys.
    pub fn has_room_for(&self, keys: usize) -> bool {
        self.unsent.len() + keys <= MAX_UNSENT / 2
    }

    /// When the flight that has waited longest was queued.
    pub fn unsent_since(&self) -> Option<Moment> {
        self.unsent.front().map(|flight| flight.queued_at)
    }

    /// Takes the flights for one query, and dates them.
    pub fn send(&mut self) -> Vec<Arc<Flight<T>>> {
        let now = Moment::now();
        let batch = self.unsent.drain(..self.unsent.len().min(MAX_KEYS_PER_QUERY));
        batch.inspect(|flight| flight.sent_at.set(now)).collect()
    }

    /// Ends a flight, and tells whether it still held its ticket.
    pub fn land(&mut self, flight: &Arc<Flight<T>>) -> bool {
        let holds = self.get(&flight.key).is_some_and(|it| Arc::ptr_eq(it, flight));
        holds && self.tickets.remove(&flight.key).is_some()
    }

    pub fn void(&mut self, key: &Key) {
        if self.get(key).is_some_and(|flight| !flight.is_unsent()) {
            self.tickets.remove(key);
        }
    }

    pub fn void_all(&mut self) {
        self.tickets.retain(|_, flight| flight.is_unsent());
    }
}
