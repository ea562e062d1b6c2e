//! Postgres and SQLite behind one interface: the budget, reads, writes and the change log.
//!
//! A serving node has one [`Database`], whose pool runs loads and writes, and one [`Follower`],
//! which has the remaining connection to itself. The command line uses an [`Admin`].

mod admin;
mod changes;
mod connection;
mod error;
mod follower;
mod location;
mod pool;
mod postgres;
mod sql;
mod sqlite;
mod write;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use admin::{Admin, Listed, Migration};
pub use changes::{Changes, Touched};
pub use error::Error;
pub use follower::{Follower, Poll, Update};
pub use location::Location;
pub use pool::Permit;
pub use write::{Outcome, Written};

use crate::schema::{Key, Resource, Row, Write};
use pool::{Pool, Purpose};

#[derive(Clone, Debug)]
pub struct Options {
    pub location: Location,
    /// With the follower's.
    pub max_connections: usize,
    pub query_timeout: Duration,
    pub poll_interval: Duration,
}

/// The database as the cache sees it.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Waits for a turn at a connection, or is refused.
    async fn admit(&self) -> Result<Permit, Error>;

    /// The row of each key, in order, all as of one moment after this call.
    async fn load(
        &self,
        permit: &Permit,
        resource: &Resource,
        keys: &[Key],
    ) -> Result<Vec<Option<Row>>, Error>;

    /// Runs a write as one transaction. It must not be cancelled.
    async fn write(&self, resource: &Resource, write: &Write, read_log: bool) -> Written;
}

pub struct Database {
    pool: Pool,
}

impl Database {
    /// Connects only as connections are needed.
    pub fn new(options: Options) -> Arc<Self> {
        Arc::new(Self { pool: Pool::new(options) })
    }

    /// Says goodbye on every connection, once the work on it is done.
    pub async fn close(&self) {
        drop(self.pool.empty().await);
    }
}

#[async_trait]
impl Source for Database {
    async fn admit(&self) -> Result<Permit, Error> {
        self.pool.admit(Purpose::Read).await
    }

    async fn load(
        &self,
        permit: &Permit,
        resource: &Resource,
        keys: &[Key],
    ) -> Result<Vec<Option<Row>>, Error> {
        loop {
            let mut lease = self.pool.lease(permit).await?;
            let limit = lease.time_limit();
            let rows = connection::within(limit, lease.connection.load(resource, keys)).await;
            if !lease.went_stale(&rows) {
                self.pool.release(lease, rows.as_ref().err());
                return Ok(rows?.into_iter().map(|row| row.map(Row::new)).collect());
            }
        }
    }

    async fn write(&self, resource: &Resource, write: &Write, read_log: bool) -> Written {
        write::run(&self.pool, resource, write, read_log).await
    }
}
