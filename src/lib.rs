//! Levee puts a cached REST API in front of Postgres or SQLite, and does not serve outdated rows.
//!
//! Each module imports only those listed after it:
//!
//! - [`cli`]: the commands.
//! - [`app`]: a running node: threads, the listener, and the order of shutdown.
//! - [`config`]: the file and the environment, into each module's options.
//! - [`http`]: the REST interface; the only user of axum and hyper.
//! - [`server`]: the Redis interface: connections, sessions, transactions and subscriptions.
//! - [`access`]: which requests are served, and at what rate.
//! - [`cache`]: the read path, its defences, and invalidation. Start reading here.
//! - [`database`]: both databases, the change log and the budget; the only user of sqlx.
//! - [`query`]: PostgREST's dialect, parsed, planned and rendered as SQL; pure.
//! - [`schema`]: tables, resources, keys and writes; pure.
//! - [`persist`]: the engine's data on disk: snapshots, the append-only file, and recovery.
//! - [`script`]: sandboxed Lua, for EVAL; the only user of mlua-sys.
//! - [`command`]: Redis's commands on data, a file for each type.
//! - [`rdb`]: Redis's format for snapshots and DUMP; pure.
//! - [`resp`]: the Redis protocol; pure.
//! - [`engine`]: the key-value store, for rows and for Redis's databases; no I/O, no tasks.
//! - [`number`] and [`glob`]: Redis's numbers and patterns; pure.
//! - [`telemetry`], [`pace`] and [`clock`]: metrics, rate limits, time.

pub mod access;
pub mod app;
pub mod cache;
pub mod cli;
pub mod clock;
pub mod command;
pub mod config;
pub mod database;
pub mod engine;
pub mod glob;
pub mod http;
pub mod number;
pub mod pace;
pub mod persist;
pub mod query;
pub mod rdb;
pub mod resp;
pub mod schema;
pub mod script;
pub mod server;
pub mod telemetry;
