//! Levee as its users meet it: the real binary, a real database, and HTTP between.
//!
//! `cargo test` runs what needs only Rust. `tests/run` starts Postgres and runs the rest too.

#[path = "../common/mod.rs"]
pub mod common;
#[macro_use]
mod support;

mod bad_input;
mod budget;
mod change_log;
mod clients;
mod commands;
mod conditions;
mod configuration;
mod database_16;
mod defences;
mod docs;
mod drain;
mod framing;
mod freshness;
mod init;
mod key_types;
mod layering;
mod lists;
mod mutations;
mod openapi;
mod races;
mod read_queries;
mod reads;
mod tables;
mod value_types;
mod write_queries;
mod writes;
