//! What the tests stand on: a fresh database, the real binary, and clients for both.
//!
//! Everything here blocks, and panics on the unexpected. Every wait has a deadline.

mod admin;
mod cluster;
mod database;
mod levee;
mod proxy;
mod sql;

pub use cluster::Cluster;
pub use database::{Database, PASSWORD};
pub use levee::{Config, Levee};
pub use proxy::{LOAD, Proxy, SCAN};
pub use sql::Session;

pub use crate::common::{
    Connection, Output, PATIENCE, Program, Request, Response, inline, signal, wait_until,
};

/// A variable that `tests/run` exports.
pub fn from_runner(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this with tests/run"))
}

/// Makes each function two tests, `NAME::sqlite` and `NAME::postgres`. Attributes go to the first,
/// since the second is ignored already.
macro_rules! on_both {
    ($($(#[$attribute:meta])* fn $name:ident($db:ident: &Database $(,)?) $body:block)*) => {$(
        fn $name($db: &Database) $body

        mod $name {
            use $crate::support::Database;

            on_sqlite!($(#[$attribute])* fn sqlite(db: &Database) { super::$name(db) });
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
