//! The defences against penetration, breakdown and avalanche: each spares the database, and none
//! causes a wrong answer.
//!
//! A test that must tell a load from a hit serves `without_polling`, and changes rows behind
//! Levee's back. It sleeps only to let a `ttl` run out.

mod bad_input;
mod batching;
mod expiry;
mod filter;
mod filter_keys;
mod metrics;
mod nulls;
mod outage;
mod pins;
mod rates;
mod repair;
mod saved_keys;
mod strong;
mod validation;
mod warm_up;

use std::thread;
use std::time::Duration;

use crate::support::{Connection, Database, Levee, Request, Response};

const ANVIL: &str = "/v1/products/1";
const BUCKET: &str = "/v1/products/2";
const KITE: &str = "/v1/products/3";
/// Absent until a test runs [`ADD_ROPE`].
const ROPE: &str = "/v1/products/7";
const ADD_ROPE: &str = "insert into products (id, name) values (7, 'rope')";
/// Always absent.
const NOTHING: &str = "/v1/products/999999";

const EVICTIONS: &str = "levee_cache_evictions_total";
const PINNED_BYTES: &str = "levee_cache_pinned_bytes";
const SPARED_BY_BATCHING: &str =
    r#"levee_queries_spared_total{resource="products",defence="batching"}"#;

const SHORT_TTL: &str = "200ms";

fn outlive_short_ttl() {
    thread::sleep(humantime::parse_duration(SHORT_TTL).unwrap() * 5 / 4 + Duration::from_millis(5));
}

/// Holds about a quarter of the rows that [`add_wide_products`] makes.
const SMALL_MEMORY: &str = "256kb";

/// Makes products 4 to 400, of 2 kB each.
fn add_wide_products(db: &Database) {
    db.add_products_up_to(400);
    db.execute(&format!("update products set name = '{}' where id > 3", "x".repeat(2000)));
}

fn product(id: usize) -> Request {
    Request::get(&format!("/v1/products/{id}"))
}

/// Reads products one after another.
fn read_products(levee: &Levee, ids: impl IntoIterator<Item = usize>) -> Vec<Response> {
    let mut connection = levee.connect();
    ids.into_iter().map(|id| connection.send(&product(id))).collect()
}

fn hits_among(levee: &Levee, ids: impl IntoIterator<Item = usize>) -> usize {
    read_products(levee, ids).iter().filter(|read| read.has_status(200).is_hit()).count()
}

/// Sends requests that Levee finds waiting all at once.
fn begin_at_once(levee: &Levee, requests: impl IntoIterator<Item = Request>) -> Vec<Connection> {
    let mut connections = Vec::new();
    levee.while_frozen(|| connections.extend(requests.into_iter().map(|it| levee.begin(&it))));
    connections
}

fn send_at_once(levee: &Levee, requests: impl IntoIterator<Item = Request>) -> Vec<Response> {
    begin_at_once(levee, requests).iter_mut().map(Connection::receive).collect()
}

/// Starts a node on the configuration and the saved keys of the one before.
fn serve_again(db: &Database) -> Levee {
    Levee::start(db.levee(&["serve"]))
}
