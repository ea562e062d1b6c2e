//! The REST interface, over HTTP/1.1.
//!
//! A connection answers plain hits itself, in `lane`, and gives every other request to hyper and
//! the axum router in `routes`. Both find a row by `address` and describe it with the same headers.

mod address;
mod body;
mod connection;
mod lane;
mod problem;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use tokio_util::sync::CancellationToken;

pub use address::path_pattern;
pub use connection::KeepAlive;

use crate::cache::Cache;

const JSON: &str = "application/json";
/// Caches downstream may keep a row, and must ask Levee before each use.
const REVALIDATE: &str = "no-cache";
const HIT: &str = "levee; hit";

#[derive(Clone, Debug)]
pub struct Options {
    pub listen: SocketAddr,
    pub max_body_bytes: usize,
}

/// What one thread needs to serve connections.
pub struct Server {
    cache: Arc<Cache>,
    router: Router,
    max_body_bytes: usize,
}

impl Server {
    /// /readyz fails once `draining` is cancelled.
    pub fn new(options: &Options, cache: Arc<Cache>, draining: CancellationToken) -> Self {
        Self {
            router: routes::router(Arc::clone(&cache), draining),
            cache,
            max_body_bytes: options.max_body_bytes,
        }
    }
}
