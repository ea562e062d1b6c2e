//! The REST interface, over HTTP/1.1.
//!
//! A `connection` answers plain reads itself, in `lane`, and gives every other request to
//! hyper and the axum router in `routes`. Both find a resource by `address`, and answer with a row
//! by `reads`, or with a list by `lists` and `reply`.

mod address;
mod admin;
mod body;
mod calls;
mod client;
mod connection;
mod engine;
mod lane;
mod layers;
mod lists;
mod mutations;
mod openapi;
mod problem;
mod reads;
mod reply;
mod routes;
mod rows;
mod tally;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

pub use address::{path_pattern, split_key};
pub use admin::WarmRequest;
pub use client::AdminClient;
pub use connection::KeepAlive;

use crate::access::Limiter;
use crate::cache::{Cache, CachedResource};
use crate::server;
use problem::Problem;
use tally::{Tallies, Tally};

const JSON: &str = "application/json";
/// Caches downstream may keep a row, and must ask Levee before each use.
const REVALIDATE: &str = "no-cache";

#[derive(Clone, Debug)]
pub struct Options {
    pub listen: SocketAddr,
    pub max_body_bytes: usize,
    pub max_rows: u64,
    pub opens_engine: bool,
}

/// What the threads that serve HTTP have in common.
pub struct Service {
    /// /readyz fails until this is set.
    pub warmed: SetOnce<()>,
    /// It fails again once this is cancelled.
    pub draining: CancellationToken,
    cache: Arc<Cache>,
    /// There is one if it has a port or /engine is open.
    engine: Option<Arc<server::Server>>,
    opens_engine: bool,
    limiter: Limiter,
    tallies: Tallies,
    max_body_bytes: usize,
    max_rows: u64,
}

/// What one thread needs to serve connections.
pub struct Server {
    service: Arc<Service>,
    tally: Arc<Tally>,
    router: Router,
    questions: lane::Questions,
}

impl Service {
    pub fn new(
        options: &Options,
        cache: Arc<Cache>,
        engine: Option<Arc<server::Server>>,
        limiter: Limiter,
    ) -> Arc<Self> {
        Arc::new(Self {
            warmed: SetOnce::new(),
            draining: CancellationToken::new(),
            cache,
            engine,
            opens_engine: options.opens_engine,
            limiter,
            tallies: Tallies::default(),
            max_body_bytes: options.max_body_bytes,
            max_rows: options.max_rows,
        })
    }

    pub fn server(self: &Arc<Self>) -> Server {
        let tally = self.tallies.add_thread(self.cache.names().len());
        Server {
            router: routes::router(self, &tally),
            service: Arc::clone(self),
            tally,
            questions: Default::default(),
        }
    }

    fn served(&self, name: &[u8]) -> Result<Arc<CachedResource>, Problem> {
        Ok(self
            .cache
            .resource(name, Clone::clone)
            .ok_or_else(|| Problem::unknown_resource(name))??)
    }
}
