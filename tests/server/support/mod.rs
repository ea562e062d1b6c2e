//! What the tests stand on: a fresh database, the real binary, and clients for both.
//!
//! Everything here blocks, and panics on the unexpected. Every wait has a deadline.

mod admin;
mod cluster;
mod database;
mod http;
mod levee;
mod process;
mod proxy;
mod sql;

use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use database::{Database, PASSWORD};
pub use http::{Connection, Request, Response};
pub use levee::{Config, Levee};
pub use process::{Output, Program, signal};
pub use proxy::{LOAD, Proxy, SCAN};
pub use sql::Session;

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Tries until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A setting's value, as it is written in the file.
pub fn inline(toml: &str) -> toml::Value {
    toml.parse().unwrap()
}

/// A variable that `tests/run` exports.
pub fn from_runner(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this with tests/run"))
}

/// Makes each function two tests, `NAME::sqlite` and `NAME::postgres`.
macro_rules! on_both {
    ($($(#[$attribute:meta])* fn $name:ident($db:ident: &Database $(,)?) $body:block)*) => {$(
        $(#[$attribute])*
        fn $name($db: &Database) $body

        mod $name {
            use $crate::support::Database;

            on_sqlite!(fn sqlite(db: &Database) { super::$name(db) });
            on_postgres!(fn postgres(db: &Database) { super::$name(db) });
        }
    )*};
}

/// Makes each function a test with a fresh SQLite database.
macro_rules! on_sqlite {
    ($($(#[$attribute:meta])* fn $name:ident($db:ident: &Database $(,)?) $body:block)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            let $db = &Database::sqlite();
            $body
        }
    )*};
}

/// Makes each function a test with a fresh Postgres database.
macro_rules! on_postgres {
    ($($(#[$attribute:meta])* fn $name:ident($db:ident: &Database $(,)?) $body:block)*) => {$(
        #[test]
        #[ignore = "needs Postgres: run tests/run"]
        $(#[$attribute])*
        fn $name() {
            let $db = &Database::postgres();
            $body
        }
    )*};
}
