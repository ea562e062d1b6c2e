//! The database of a serving node: each query within the budget, timed, and seen by the breaker.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::breaker::Witness;
use super::budget::Budget;
use super::connection::{Connection, within};
use super::follower::Requests;
use super::pool::Pool;
use super::write::Transaction;
use super::{Error, Options, Permit, Purpose, Scan, Source, Work, Written};
use crate::clock::{AtomicMoment, Moment};
use crate::query::{List, Page};
use crate::schema::{Definition, Key, Resource, Row};
use crate::telemetry::{Counter, Histogram, Metric};

const PROBE_INTERVAL: Duration = Duration::from_millis(200);

const QUERIES: Metric =
    Metric("levee_database_queries_total", "Queries sent. A write's transaction counts as one.");
const FAILURES: Metric = Metric("levee_database_failures_total", "Queries that met an outage.");
const DURATION: Metric = Metric("levee_database_query_duration_seconds", "How long queries took.");
const LAG: Metric =
    Metric("levee_change_log_lag_seconds", "The time since the last poll that succeeded was sent.");

pub struct Database {
    pub(super) budget: Budget,
    pub(super) pool: Pool,
    pub(super) requests: Requests,
    pub(super) polled_at: AtomicMoment,
    pub(super) polls: Meter,
    loads: Meter,
    lists: Meter,
    scans: Meter,
    writes: Meter,
}

/// The metrics of one kind of query.
pub(super) struct Meter {
    witness: Witness,
    queries: Counter,
    failures: Counter,
    duration: Histogram,
}

impl Meter {
    fn new(kind: &str, witness: Witness) -> Self {
        let labels = [("kind", kind)];
        Self {
            witness,
            queries: QUERIES.counter(&labels),
            failures: FAILURES.counter(&labels),
            duration: DURATION.histogram(&labels),
        }
    }
}

/// A query that may be run again on another connection.
type Query<'a, T> = std::pin::Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

impl Database {
    /// Connects only as connections are needed.
    pub fn new(options: Options, resources: &[Definition]) -> Arc<Self> {
        Arc::new(Self {
            budget: Budget::new(&options, resources),
            pool: Pool::new(options),
            requests: Requests::default(),
            polled_at: AtomicMoment::new(Moment::now()),
            polls: Meter::new("poll", Witness::Poll),
            loads: Meter::new("load", Witness::Query),
            lists: Meter::new("list", Witness::Query),
            scans: Meter::new("scan", Witness::Query),
            writes: Meter::new("write", Witness::Query),
        })
    }

    /// Probes the database whenever the breaker is open, for as long as it runs.
    pub async fn mend(&self) {
        let breaker = &self.budget.breaker;
        loop {
            breaker.until(false).await;
            self.pool.abandon_idle();
            let probe = async {
                let permit = self.budget.take_one().await;
                self.retrying(&permit, &(), |connection, ()| connection.execute("select 1")).await
            };
            breaker.probe(probe).await;
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }

    /// Says goodbye on every connection, once the work on it is done.
    pub async fn close(&self) {
        self.pool.close(&self.budget.take_all().await).await;
    }

    pub(super) fn record(&self, meter: &Meter, started: Moment, error: Option<&Error>) {
        meter.queries.increment(1);
        meter.failures.increment(error.is_some_and(Error::is_outage).into());
        meter.duration.record(Moment::now() - started);
        self.budget.breaker.record(meter.witness, started, error);
    }

    async fn read<I: Sync, T>(
        &self,
        meter: &Meter,
        permit: Permit,
        input: &I,
        query: impl for<'a> Fn(&'a mut dyn Connection, &'a I) -> Query<'a, T>,
    ) -> Result<T, Error> {
        let started = Moment::now();
        let outcome = self.retrying(&permit, input, query).await;
        self.record(meter, started, outcome.as_ref().err());
        outcome
    }

    /// Runs a query that changes nothing, on the first connection that has not died while idle.
    async fn retrying<I: Sync, T>(
        &self,
        permit: &Permit,
        input: &I,
        query: impl for<'a> Fn(&'a mut dyn Connection, &'a I) -> Query<'a, T>,
    ) -> Result<T, Error> {
        loop {
            let mut lease = self.pool.lease(permit).await?;
            let outcome = within(lease.time_limit(), query(&mut *lease.connection, input)).await;
            if !lease.went_stale(&outcome) {
                self.pool.release(lease, outcome.as_ref().err());
                return outcome;
            }
        }
    }
}

#[async_trait]
impl Source for Database {
    fn check_breaker(&self) -> Result<(), Error> {
        self.budget.check_breaker()
    }

    async fn admit(
        &self,
        resource: usize,
        purpose: Purpose,
        since: Moment,
    ) -> Result<Permit, Error> {
        self.budget.admit(resource, purpose, since).await
    }

    async fn load(
        &self,
        permit: Permit,
        resource: &Resource,
        keys: &[Key],
    ) -> Result<Vec<Option<Row>>, Error> {
        let input = (resource, keys);
        let rows = self.read(&self.loads, permit, &input, |link, it| link.load(it.0, it.1)).await?;
        Ok(rows.into_iter().map(|row| row.map(Row::new)).collect())
    }

    async fn list(&self, permit: Permit, resource: &Resource, list: &List) -> Result<Page, Error> {
        self.read(&self.lists, permit, &(resource, list), |link, it| link.list(it.0, it.1)).await
    }

    async fn scan(
        &self,
        permit: Permit,
        resource: &Resource,
        scan: &mut Scan,
    ) -> Result<Vec<Key>, Error> {
        let input = (resource, &*scan);
        let page = self.read(&self.scans, permit, &input, |link, it| link.scan(it.0, it.1)).await?;
        Ok(scan.advance(resource, &page))
    }

    async fn estimate_rows(
        &self,
        permit: Permit,
        resource: &Resource,
    ) -> Result<Option<u64>, Error> {
        self.read(&self.scans, permit, &resource.table, |link, it| link.estimate_rows(it)).await
    }

    async fn write(
        &self,
        permit: Permit,
        resource: &Resource,
        work: &Work,
        read_log: bool,
    ) -> Written {
        let started = Moment::now();
        let transaction = Transaction { resource, work, read_log };
        let written = transaction.run(&self.pool, &permit).await;
        let written =
            written.unwrap_or_else(|error| Written { outcome: Err(error), changes: None });
        self.record(&self.writes, started, written.outcome.as_ref().err());
        written
    }

    fn ask_for_report(&self, resource: usize) {
        self.requests.add(resource);
    }

    fn report_metrics(&self) {
        LAG.set(&[], (Moment::now() - self.polled_at.get()).as_secs_f64());
        self.budget.report();
        self.pool.report();
    }
}
