//! The Redis server: connections, their sessions, and the commands that concern more than data.
//!
//! A `connection` moves bytes, and its `session` runs the requests among them: `pipeline` takes them
//! a window at a time through the `gate` to the keyspace, and `dispatch` admits and runs each. A
//! session never waits while it holds a lock: it returns a `Pause`, and its connection waits.
//! Other threads reach a session only through its `client`'s mailbox.

mod admin;
mod ahead;
mod backlog;
mod blocking;
mod client;
mod clock;
mod connection;
mod detached;
mod dispatch;
mod freeing;
mod gate;
mod handshake;
mod notifications;
mod pipeline;
mod pubsub;
mod registry;
mod rows;
mod scripting;
mod session;
mod settings;
mod tally;
mod tracking;
mod transactions;
mod upkeep;

use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub use client::Addresses;
pub use detached::Batch;
pub use settings::{Password, Setting, Settings, Written};

use crate::cache::Cache;
use crate::engine::{DATABASES, Hint, Keyspace};
use admin::Admin;
use blocking::Waiters;
use client::Clients;
use clock::Clock;
use gate::Gate;
use pubsub::PubSub;
use scripting::Scripting;
use tally::Tally;
use tracking::Tracking;
use upkeep::Leftovers;

/// The Redis whose commands these are, for clients that choose what to send by the version.
const REDIS_VERSION: &str = "7.2.4";
/// The database that is the row cache.
const ROWS: usize = DATABASES;

#[derive(Clone, Debug)]
pub struct Options {
    pub listen: Option<SocketAddr>,
    pub settings: Settings,
}

pub struct Server {
    /// Cancelled when a client has asked the node to stop.
    pub shutdown: CancellationToken,
    gate: Gate,
    settings: ArcSwap<Settings>,
    admin: Admin,
    clients: Clients,
    pubsub: PubSub,
    tracking: Tracking,
    scripting: Scripting,
    /// Used only by one who is alone in the keyspace.
    waiters: Mutex<Waiters>,
    leftovers: Mutex<Leftovers>,
    cache: Arc<Cache>,
    /// The runtime of each thread that serves sessions, what that thread has counted, and the keys
    /// that its sessions are about to use.
    threads: Vec<Handle>,
    tallies: Box<[CachePadded<Tally>]>,
    hints: Box<[CachePadded<Mutex<Vec<Hint>>>]>,
    clock: Clock,
}

impl Server {
    /// Each of `threads` must be a multi-thread runtime with one worker, so that a long script can
    /// leave the rest of its connections to a new thread.
    pub fn start(
        settings: Settings,
        cache: Arc<Cache>,
        threads: Vec<Handle>,
    ) -> std::io::Result<Arc<Self>> {
        let garbage = freeing::start()?;
        let keyspace = Keyspace::new(threads.len(), move |it| _ = garbage.send(it));
        let server = Arc::new(Self {
            shutdown: CancellationToken::new(),
            gate: Gate::new(keyspace, threads.len()),
            admin: Admin::new(&settings),
            settings: ArcSwap::from_pointee(settings),
            clients: Clients::default(),
            pubsub: PubSub::default(),
            tracking: Tracking::default(),
            scripting: Scripting::default(),
            waiters: Mutex::default(),
            leftovers: Mutex::default(),
            cache,
            tallies: threads.iter().map(|_| Tally::new().into()).collect(),
            hints: threads.iter().map(|_| CachePadded::default()).collect(),
            threads,
            clock: Clock::start(),
        });
        server.threads[0].spawn(Arc::clone(&server).keep_up());
        Ok(server)
    }

    /// Closes each connection once it has answered what it has read.
    pub fn drain(&self) {
        self.admin.suspension.end();
        self.clients.drain();
    }

    #[inline]
    fn nanos(&self) -> u64 {
        self.clock.nanos()
    }
}
