//! Postgres and SQLite behind one interface: the budget, reads, writes and the change log.
//!
//! A serving node has one [`Database`], whose pool runs loads and writes, and one [`Follower`],
//! which has the remaining connection to itself. The command line uses an [`Admin`].

mod admin;
mod breaker;
mod budget;
mod changes;
mod condition;
mod connection;
mod error;
mod follower;
mod gate;
mod lexer;
mod list;
mod location;
mod mutation;
mod named_query;
mod pool;
mod postgres;
mod scan;
mod script;
mod serving;
mod sql;
mod sqlite;
mod write;

use std::time::Duration;

use async_trait::async_trait;

pub use admin::{Admin, Listed, Migration};
pub use budget::{NO_TABLE, Permit, Purpose};
pub use changes::{Changes, Effect, Touched};
pub use error::Error;
pub use follower::{Follower, Report, Update};
pub use location::Location;
pub use mutation::{Affected, Call};
pub use scan::Scan;
pub use serving::Database;
pub use write::{Outcome, Work, Written};

use crate::clock::Moment;
use crate::query::{List, Page};
use crate::schema::{Key, Resource, Row};

#[derive(Clone, Debug)]
pub struct Options {
    pub location: Location,
    /// With the follower's.
    pub max_connections: usize,
    /// Without the follower's.
    pub max_queries_per_second: Option<f64>,
    pub query_timeout: Duration,
    pub poll_interval: Duration,
}

/// The database as the cache sees it. A query goes on in the database when its future is dropped,
/// outside the budget, so none may be cancelled once it has a [`Permit`].
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Fails at once while the database is taken for down.
    fn check_breaker(&self) -> Result<(), Error>;

    /// Waits for a turn at a connection, or is refused. The wait is counted from `since`.
    async fn admit(
        &self,
        resource: usize,
        purpose: Purpose,
        since: Moment,
    ) -> Result<Permit, Error>;

    /// The row of each key, in order, all as of one moment after this call.
    async fn load(
        &self,
        permit: Permit,
        resource: &Resource,
        keys: &[Key],
    ) -> Result<Vec<Option<Row>>, Error>;

    /// A list's rows and their total, all as of one moment after this call.
    async fn list(&self, permit: Permit, resource: &Resource, list: &List) -> Result<Page, Error>;

    /// The keys of a scan's next page.
    async fn scan(
        &self,
        permit: Permit,
        resource: &Resource,
        scan: &mut Scan,
    ) -> Result<Vec<Key>, Error>;

    /// About how many rows there are, if that is cheap to learn.
    async fn estimate_rows(
        &self,
        permit: Permit,
        resource: &Resource,
    ) -> Result<Option<u64>, Error>;

    /// Runs a write as one transaction.
    async fn write(
        &self,
        permit: Permit,
        resource: &Resource,
        work: &Work,
        read_log: bool,
    ) -> Written;

    /// Asks for a [`Report`] on this resource that is dated after now, as soon as can be.
    fn ask_for_report(&self, resource: usize);

    /// Sets the gauges.
    fn report_metrics(&self);
}
