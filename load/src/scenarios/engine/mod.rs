//! The engine beside Valkey, with persistence off on both except in `persistence`.
//!
//! - `contender`: either server, behind the one interface that they share.
//! - `data`, `benchmark`: what a server holds, and the load that it is offered.
//! - `rates`: how a command is measured and reported; `set_get` and `commands` list the cases.
//! - `probe`: the longest wait that a client sees.
//! - `footprint`, `stalls`, `rows`, `rest`, `persistence`: one scenario each.

mod benchmark;
pub mod commands;
mod contender;
mod data;
pub mod footprint;
pub mod persistence;
mod probe;
mod rates;
pub mod rest;
pub mod rows;
pub mod set_get;
pub mod stalls;

const MILLION: i64 = 1_000_000;
