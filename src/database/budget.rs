//! The database's budget: who may use a connection, and who is refused instead of kept waiting.
//!
//! To get a [`Permit`], work passes the breaker, the gates of its kind, the gate of its table, the
//! gate of all connections, and the rate limit. No table and no kind of work has every connection,
//! so neither a locked table nor a queue of writers nor a flood of lists nor a warm-up can starve the rest.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use smallvec::{SmallVec, smallvec};
use tokio::sync::OwnedSemaphorePermit;

use super::breaker::Breaker;
use super::gate::Gate;
use super::{Error, Location, Options};
use crate::clock::Moment;
use crate::pace::{Pace, Rate};
use crate::schema::Definition;
use crate::telemetry::{Counter, Metric};

/// A write locks its row, changes it, and may read it back.
const QUERIES_PER_WRITE: u32 = 3;

/// In place of a resource's number, for a query that is on no one table.
pub const NO_TABLE: usize = usize::MAX;

const BUSY: Metric = Metric("levee_pool_busy_connections", "Connections at work.");
const SIZE: Metric = Metric("levee_pool_max_connections", "The most connections that can work.");
const QUEUE: Metric = Metric("levee_pool_queue_length", "Queries waiting for a connection.");
const REFUSALS: Metric = Metric("levee_pool_refusals_total", "Queries that were not sent.");

#[derive(Clone, Copy)]
pub enum Purpose {
    /// A load that clients wait for.
    Read,
    /// A list or a named query, which unlike a key can be costly, and of which there is no end.
    List,
    Write,
    /// A load or a scan that no client waits for.
    Background,
}

/// The right to use one connection, for one query or one write.
pub struct Permit {
    _gates: SmallVec<[OwnedSemaphorePermit; 4]>,
}

struct TableGates {
    all: Gate,
    /// Writers that wait for a row's lock must leave the table's readers a connection.
    writers: Gate,
    /// Nor may the lists of a locked table keep those of all others waiting.
    lists: Gate,
}

pub struct Budget {
    pub breaker: Breaker,
    connections: Gate,
    /// By resource number.
    tables: Vec<Arc<TableGates>>,
    writers: Gate,
    lists: Gate,
    background: Gate,
    pace: Option<Pace>,
    longest_wait: Duration,
    waiting: AtomicU32,
    refused_by_queue: Counter,
    refused_by_breaker: Counter,
}

impl Budget {
    pub fn new(options: &Options, resources: &[Definition]) -> Self {
        let mut size = options.max_connections - 1;
        let is_sqlite = matches!(options.location, Location::Sqlite(_));
        if is_sqlite {
            // Each is a thread of this process, with its own memory, so more would gain nothing.
            size = size.min(std::thread::available_parallelism().map_or(1, usize::from).max(4));
        }
        let (most, all_but_one) = (size - size / 4, |count: usize| (count - 1).max(1));
        let half = size.div_ceil(2);
        // A brief stall, such as a migration's lock, should cost clients time and not errors.
        let gate = |size| Gate::new(size, (options.query_timeout / 2).max(Duration::from_secs(1)));
        let mut by_table = HashMap::new();
        let gates_of = |resource: &Definition| {
            let new = || TableGates {
                all: gate(most),
                writers: gate(all_but_one(most)),
                lists: gate(all_but_one(half)),
            };
            Arc::clone(by_table.entry(resource.table.clone()).or_insert_with(|| new().into()))
        };
        // A burst of ten milliseconds' worth makes up for the coarseness of timers.
        let rate =
            |per_second: f64| Rate { per_second, burst: ((per_second / 100.0) as u32).max(1) };
        Self {
            breaker: Breaker::new(options.query_timeout),
            connections: gate(size),
            tables: resources.iter().map(gates_of).collect(),
            // SQLite has one write lock, and waits for it by sleeping.
            writers: gate(if is_sqlite { 1 } else { all_but_one(size) }),
            lists: gate(half),
            background: gate((size / 4).max(1)),
            pace: options.max_queries_per_second.map(rate).map(Pace::new),
            longest_wait: options.query_timeout,
            waiting: AtomicU32::new(0),
            refused_by_queue: REFUSALS.counter(&[("reason", "overloaded")]),
            refused_by_breaker: REFUSALS.counter(&[("reason", "breaker")]),
        }
    }

    pub fn check_breaker(&self) -> Result<(), Error> {
        if self.breaker.is_closed() {
            return Ok(());
        }
        self.refused_by_breaker.increment(1);
        Err(Error::BreakerOpen)
    }

    pub async fn admit(
        &self,
        resource: usize,
        purpose: Purpose,
        since: Moment,
    ) -> Result<Permit, Error> {
        self.check_breaker()?;
        self.waiting.fetch_add(1, Relaxed);
        let _leave = scopeguard::guard((), |()| _ = self.waiting.fetch_sub(1, Relaxed));
        tokio::select! {
            biased;
            permit = self.queue(resource, purpose, since + self.longest_wait) => {
                permit.inspect_err(|_| self.refused_by_queue.increment(1))
            }
            () = self.breaker.until(false) => {
                self.refused_by_breaker.increment(1);
                Err(Error::BreakerOpen)
            }
        }
    }

    /// One connection for Levee's own probe, past the breaker and the rate limit.
    pub async fn take_one(&self) -> Permit {
        Permit { _gates: smallvec![self.connections.insist(1).await] }
    }

    /// Waits until no connection is at work, and lets none start while the result is held.
    pub async fn take_all(&self) -> Permit {
        Permit { _gates: smallvec![self.connections.insist(self.connections.size()).await] }
    }

    pub fn report(&self) {
        BUSY.set(&[], self.connections.inside() as f64);
        SIZE.set(&[], self.connections.size() as f64);
        QUEUE.set(&[], self.waiting.load(Relaxed));
        self.breaker.report();
    }

    async fn queue(
        &self,
        resource: usize,
        purpose: Purpose,
        deadline: Moment,
    ) -> Result<Permit, Error> {
        let table = self.tables.get(resource);
        let (gates_of_kind, queries) = match purpose {
            Purpose::Read => ([None, None], 1),
            Purpose::List => ([table.map(|it| &it.lists), Some(&self.lists)], 1),
            Purpose::Write => {
                ([table.map(|it| &it.writers), Some(&self.writers)], QUERIES_PER_WRITE)
            }
            Purpose::Background => ([None, Some(&self.background)], 1),
        };
        let mut gates = SmallVec::<[&Gate; 4]>::from_iter(gates_of_kind.into_iter().flatten());
        gates.extend(table.map(|it| &it.all).into_iter().chain([&self.connections]));
        let mut passed = SmallVec::new();
        for gate in gates {
            passed.push(gate.enter(deadline).await?);
        }
        // Last, or turns that were taken during a stall would all be used at its end.
        if let Some(pace) = &self.pace {
            let now = Moment::now();
            let wait = pace.take(queries, now, deadline - now).or(Err(Error::Overloaded))?;
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
        }
        Ok(Permit { _gates: passed })
    }
}
