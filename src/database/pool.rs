//! The connection budget: who may use a connection, and who is refused instead of kept waiting.
//!
//! Invariants: a connection is in use only under a [`Permit`], and one is opened only when none is
//! idle, so there are never more connections than permits. Every connection that is handed out
//! leads to the server that the follower reads the change log of.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};

use super::connection::{self, Connection, Role, ServerId};
use super::{Error, Location, Options};
use crate::clock::{AtomicMoment, Moment};

/// A queue that has not moved for this long is stuck behind slow queries, and is turned away.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_WAITING: usize = 4096;

#[derive(Clone, Copy)]
pub enum Purpose {
    Read,
    Write,
}

/// The right to use one connection.
pub struct Permit {
    _connection: OwnedSemaphorePermit,
    _writer: Option<OwnedSemaphorePermit>,
}

pub struct Lease {
    pub connection: Box<dyn Connection>,
    reused: bool,
    time_limit: Duration,
}

impl Lease {
    pub fn time_limit(&self) -> Duration {
        self.time_limit
    }

    /// Whether the server had closed this connection while it was idle, so that the work should
    /// be tried on another. Pinging first would cost every query a round trip.
    pub fn went_stale<T>(&self, outcome: &Result<T, Error>) -> bool {
        self.reused && matches!(outcome, Err(Error::Unreachable(_)))
    }
}

pub struct Pool {
    pub options: Options,
    connections: Gate,
    writers: Gate,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    /// The server that the follower is, or last was, connected to.
    pub followed: watch::Sender<Option<ServerId>>,
    /// Tells the follower that the address has led to another server.
    pub server_changed: Notify,
}

impl Pool {
    pub fn new(options: Options) -> Self {
        let size = options.max_connections - 1;
        let writers = match options.location {
            // Writers that wait for a row lock must leave a connection to readers.
            Location::Postgres(_) => (size - 1).max(1),
            // SQLite has one write lock, and waits for it by sleeping.
            Location::Sqlite(_) => 1,
        };
        Self {
            options,
            connections: Gate::new(size),
            writers: Gate::new(writers),
            idle: Mutex::default(),
            followed: watch::Sender::default(),
            server_changed: Notify::new(),
        }
    }

    pub async fn admit(&self, purpose: Purpose) -> Result<Permit, Error> {
        let deadline = Moment::now() + self.options.query_timeout;
        let writer = match purpose {
            Purpose::Write => Some(self.writers.enter(deadline).await?),
            Purpose::Read => None,
        };
        Ok(Permit { _connection: self.connections.enter(deadline).await?, _writer: writer })
    }

    pub async fn lease(&self, _permit: &Permit) -> Result<Lease, Error> {
        let followed = self.followed.borrow().clone();
        let idle = std::iter::from_fn(|| self.idle.lock().pop())
            .find(|connection| Some(connection.server()) == followed.as_ref());
        Ok(Lease {
            reused: idle.is_some(),
            connection: match idle {
                Some(connection) => connection,
                None => self.connect(followed).await?,
            },
            time_limit: connection::time_limit(&self.options),
        })
    }

    /// Takes back a connection that is outside any transaction, or that `error` has spoilt.
    pub fn release(&self, lease: Lease, error: Option<&Error>) {
        if !error.is_some_and(Error::spoils_connection) {
            self.idle.lock().push(lease.connection);
        }
    }

    /// Closes every connection, and lets none be opened while the result is held.
    pub async fn empty(&self) -> impl Send {
        let all = self.connections.permits.acquire_many(self.connections.size as u32);
        let all = all.await;
        let idle = std::mem::take(&mut *self.idle.lock());
        for connection in idle {
            connection.close().await;
        }
        all
    }

    async fn connect(&self, followed: Option<ServerId>) -> Result<Box<dyn Connection>, Error> {
        let connection = connection::open(&self.options, Role::Pool, followed.as_ref()).await?;
        let server = connection.server().clone();
        let is_followed = |followed: &Option<ServerId>| followed.as_ref() == Some(&server);
        let mut followed = self.followed.subscribe();
        if !is_followed(&followed.borrow()) {
            // After a restart or a failover, the follower gets here too within moments.
            self.server_changed.notify_one();
            let caught_up = tokio::time::timeout(PATIENCE, followed.wait_for(is_followed));
            if caught_up.await.is_err() {
                return Err(Error::Replaced);
            }
        }
        Ok(connection)
    }
}

/// A fair queue for a fixed number of permits, bounded in length and in time.
struct Gate {
    permits: Arc<Semaphore>,
    size: usize,
    waiting: AtomicUsize,
    moved_at: AtomicMoment,
}

impl Gate {
    fn new(size: usize) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(size)),
            size,
            waiting: AtomicUsize::new(0),
            moved_at: AtomicMoment::new(Moment::now()),
        }
    }

    async fn enter(&self, deadline: Moment) -> Result<OwnedSemaphorePermit, Error> {
        let permit = match self.permits.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => self.wait(deadline).await.ok_or(Error::Overloaded)?,
        };
        self.moved_at.advance_to(Moment::now());
        Ok(permit)
    }

    async fn wait(&self, deadline: Moment) -> Option<OwnedSemaphorePermit> {
        let ahead = self.waiting.fetch_add(1, Relaxed);
        let _leave = scopeguard::guard((), |()| _ = self.waiting.fetch_sub(1, Relaxed));
        let mut turn = std::pin::pin!(self.permits.clone().acquire_owned());
        loop {
            let left = deadline.min(self.moved_at.get() + PATIENCE) - Moment::now();
            if left.is_zero() || ahead >= MAX_WAITING {
                return None;
            }
            if let Ok(permit) = tokio::time::timeout(left, &mut turn).await {
                return permit.ok();
            }
        }
    }
}
