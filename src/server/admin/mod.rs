//! The commands with which operators and their tools look at the server and steer it.
//!
//! What they add to every other command is a comparison or two: see `observers` and `pause`.

mod catalogue;
mod clients;
mod config;
mod figures;
mod info;
mod key_uses;
mod latency;
mod manner;
#[cfg(test)]
mod manual;
mod metrics;
mod node;
mod observers;
mod pause;
mod process;
mod saving;
mod shutdown;
mod slowlog;
pub mod unsupported;

use std::sync::Arc;

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;
use parking_lot::Mutex;

pub use manner::{Manner, Replies};

use super::Settings;
use super::clock::unix_time;
use super::registry::Run;
use crate::command::{Command, Group};
use figures::History;
use observers::Observers;
use pause::Suspension;

pub const TABLES: &[(Group, &[Command<Run>])] = &[
    (Group::Connection, clients::COMMANDS),
    (Group::Connection, manner::COMMANDS),
    (Group::Connection, pause::COMMANDS),
    (Group::Server, catalogue::COMMANDS),
    (Group::Server, config::COMMANDS),
    (Group::Server, latency::COMMANDS),
    (Group::Server, node::COMMANDS),
    (Group::Server, observers::COMMANDS),
    (Group::Server, saving::COMMANDS),
    (Group::Server, shutdown::COMMANDS),
    (Group::Server, slowlog::COMMANDS),
];

pub struct Admin {
    pub observers: Observers,
    pub suspension: CachePadded<Suspension>,
    /// Tells one run of the server from the next.
    run_id: String,
    history: Mutex<History>,
    stop_terms: Arc<AtomicCell<shutdown::Terms>>,
}

impl Admin {
    pub fn new(settings: &Settings) -> Self {
        Self {
            observers: Observers::new(settings),
            suspension: CachePadded::default(),
            run_id: hex::encode(rand::random::<[u8; 20]>()),
            history: Mutex::default(),
            stop_terms: Arc::default(),
        }
    }
}
