//! The Redis server: connections, their sessions, and the commands that concern more than data.
//!
//! Each thread's `event_loop` serves its connections.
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
mod event_loop;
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
mod socket;
mod tally;
mod tracking;
mod transactions;
mod uncommitted;
mod upkeep;

use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use arc_swap::ArcSwap;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use client::Addresses;
pub use detached::Batch;
pub use event_loop::EventLoop;
pub use settings::{Password, Setting, Settings, Written};

use crate::cache::Cache;
use crate::engine::{DATABASES, Hint, Keyspace};
use crate::persist::{self, Persistence};
use admin::Admin;
use blocking::Waiters;
use client::Clients;
use clock::Clock;
use event_loop::Inbox;
use gate::Gate;
use pubsub::PubSub;
use scripting::Scripting;
use socket::Accepted;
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
    persistence: Arc<Persistence>,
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
    /// Each thread that serves sessions, what that thread has counted, and the keys
    /// that its sessions are about to use.
    threads: Vec<Thread>,
    tallies: Box<[CachePadded<Tally>]>,
    hints: Box<[CachePadded<Mutex<Vec<Hint>>>]>,
    clock: Clock,
}

struct Thread {
    inbox: Arc<Inbox>,
    connections: TaskTracker,
}

impl Server {
    /// Loads the data, which may take long. Also returns the event loops, for the caller to run on a
    /// thread each.
    pub fn start(
        settings: Settings,
        cache: Arc<Cache>,
    ) -> Result<(Arc<Self>, Vec<EventLoop>), persist::Error> {
        let most = socket::most_clients();
        if most < settings.max_clients {
            tracing::warn!("`ulimit -n` has room for only {most} clients, fewer than `maxclients`");
        }
        let thread = |number| {
            let (event_loop, inbox) = EventLoop::new(number)?;
            Ok((event_loop, Thread { inbox, connections: TaskTracker::new() }))
        };
        let (loops, threads): (Vec<_>, Vec<_>) = (0..settings.threads)
            .map(thread)
            .collect::<std::io::Result<_>>()
            .map_err(persist::Error::Thread)?;
        let garbage = freeing::start().map_err(persist::Error::Thread)?;
        let mut keyspace = Keyspace::new(threads.len(), move |it| _ = garbage.send(it));
        let (journal, now) = (keyspace.journal(), clock::unix_time().as_millis() as u64);
        let mut db = keyspace.alone(0, settings.keyspace, now);
        let persistence = Arc::new(Persistence::open(&settings.persistence, journal, &mut db)?);
        drop(db);
        let server = Arc::new(Self {
            shutdown: CancellationToken::new(),
            gate: Gate::new(keyspace, threads.len()),
            persistence,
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
        server.persistence.start(Arc::clone(&server) as _)?;
        server.threads[0].inbox.spawn(Arc::clone(&server).keep_up());
        server.threads[0].inbox.spawn(Arc::clone(&server).pace_writes());
        Ok((server, loops))
    }

    /// Serves a connection, which must not block, on the thread that has the fewest.
    pub fn adopt(&self, stream: TcpStream) {
        let thread = self.threads.iter().min_by_key(|thread| thread.connections.len());
        let Thread { inbox, connections } = thread.expect("there is at least one thread");
        inbox.adopt(Accepted { stream, _open: connections.token() });
    }

    /// Closes each connection once it has answered what it has read.
    pub fn drain(&self) {
        self.admin.suspension.end();
        self.clients.drain();
        self.threads.iter().for_each(|thread| _ = thread.connections.close());
    }

    pub async fn drained(&self) {
        for thread in &self.threads {
            thread.connections.wait().await;
        }
    }

    /// Ends the event loops, and with them whatever connections are left.
    pub fn stop(&self) {
        self.threads.iter().for_each(|thread| thread.inbox.stop());
    }

    #[inline]
    fn nanos(&self) -> u64 {
        self.clock.nanos()
    }
}
