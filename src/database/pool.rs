//! The connections that run loads and writes.
//!
//! Invariants: a connection is in use only under a [`Permit`], and one is opened only when none is
//! idle, so there are never more connections than permits. Every connection that is handed out
//! leads to the server that the follower reads the change log of.

use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::connection::{self, Connection, Role, ServerId};
use super::{Error, Options, Permit};
use crate::clock::{AtomicMoment, Moment};
use crate::telemetry::Metric;

/// How long to wait for the follower to reach a new server, or for a full one to have room.
const PATIENCE: Duration = Duration::from_secs(1);

const IDLE: Metric = Metric("levee_pool_idle_connections", "Connections that are open and idle.");

pub struct Lease {
    pub connection: Box<dyn Connection>,
    opened_on: ThreadId,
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
    idle: Mutex<Vec<(Box<dyn Connection>, ThreadId)>>,
    released: Notify,
    /// The server has no more connections to give, and is not asked again before this.
    full_until: AtomicMoment,
    /// The server that the follower is, or last was, connected to.
    pub followed: watch::Sender<Option<ServerId>>,
    /// Tells the follower of another server that the address has led to.
    pub stranger: watch::Sender<Option<ServerId>>,
}

impl Pool {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            idle: Mutex::default(),
            released: Notify::new(),
            full_until: AtomicMoment::new(Moment::LONG_AGO),
            followed: watch::Sender::default(),
            stranger: watch::Sender::default(),
        }
    }

    pub async fn lease(&self, _permit: &Permit) -> Result<Lease, Error> {
        let (time_limit, deadline) =
            (connection::time_limit(&self.options), Moment::now() + PATIENCE);
        loop {
            let followed = self.followed.borrow().clone();
            let idle = std::iter::from_fn(|| self.take_idle())
                .find(|(connection, _)| Some(connection.server()) == followed.as_ref());
            if let Some((connection, opened_on)) = idle {
                return Ok(Lease { connection, opened_on, reused: true, time_limit });
            }
            if Moment::now() >= self.full_until.get() {
                match self.connect(followed).await {
                    Ok(connection) => {
                        let opened_on = thread::current().id();
                        return Ok(Lease { connection, opened_on, reused: false, time_limit });
                    }
                    Err(Error::NoSlot(cause)) => self.make_do(&cause),
                    Err(error) => return Err(error),
                }
            }
            let released = tokio::time::timeout(deadline - Moment::now(), self.released.notified());
            released.await.or(Err(Error::Overloaded))?;
        }
    }

    /// Takes back a connection that is outside any transaction, or that `error` has spoilt.
    pub fn release(&self, lease: Lease, error: Option<&Error>) {
        match error {
            Some(Error::TimedOut) => self.abandon_idle(),
            Some(error) if error.is_outage() => {}
            _ => {
                self.idle.lock().push((lease.connection, lease.opened_on));
                self.released.notify_one();
            }
        }
    }

    /// What silenced one connection has most likely silenced all, and each would cost a timeout.
    pub fn abandon_idle(&self) {
        let _dropped_unlocked = std::mem::take(&mut *self.idle.lock());
    }

    /// Says goodbye on every connection, given a permit for all of them.
    pub async fn close(&self, _all: &Permit) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for (connection, _) in idle {
            connection.close().await;
        }
    }

    pub fn report(&self) {
        IDLE.set(&[], self.idle.lock().len() as f64);
    }

    /// One that this thread opened, if it can: another's replies would have to wake both threads.
    fn take_idle(&self) -> Option<(Box<dyn Connection>, ThreadId)> {
        let (here, mut idle) = (thread::current().id(), self.idle.lock());
        let own = idle.iter().rposition(|(_, opened_on)| *opened_on == here);
        own.map(|at| idle.remove(at)).or_else(|| idle.pop())
    }

    fn make_do(&self, cause: &str) {
        let now = Moment::now();
        if now - self.full_until.get() > Duration::from_secs(60) {
            tracing::warn!(?cause, "the database allows fewer connections than `max_connections`");
        }
        self.full_until.set(now + PATIENCE);
    }

    async fn connect(&self, followed: Option<ServerId>) -> Result<Box<dyn Connection>, Error> {
        let connection = connection::open(&self.options, Role::Pool, followed.as_ref()).await?;
        let server = connection.server().clone();
        let is_followed = |followed: &Option<ServerId>| followed.as_ref() == Some(&server);
        let mut followed = self.followed.subscribe();
        if !is_followed(&followed.borrow()) {
            // After a restart or a failover, the follower gets here too within moments.
            self.stranger.send_replace(Some(server.clone()));
            let caught_up = tokio::time::timeout(PATIENCE, followed.wait_for(is_followed));
            if caught_up.await.is_err() {
                return Err(Error::Replaced);
            }
        }
        Ok(connection)
    }
}
