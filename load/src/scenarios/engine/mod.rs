//! The engine beside Valkey, with persistence off on both.
//!
//! - `contender`: either server, behind the one interface that they share.
//! - `data`, `benchmark`: what a server holds, and the load that it is offered.
//! - `rates`: how a command is measured and reported; `set_get` and `commands` list the cases.
//! - `footprint`, `stalls`, `rows`, `rest`: one scenario each.

mod benchmark;
pub mod commands;
mod contender;
mod data;
pub mod footprint;
mod rates;
pub mod rest;
pub mod rows;
pub mod set_get;
pub mod stalls;

const MILLION: i64 = 1_000_000;
