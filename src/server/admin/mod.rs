//! The commands with which operators and their tools look at the server and steer it.

pub mod config;
mod figures;
mod info;
pub mod node;
mod process;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use figures::History;

pub struct Admin {
    /// Tells one run of the server from the next.
    run_id: String,
    history: Mutex<History>,
}

impl Admin {
    pub fn new() -> Self {
        Self { run_id: hex::encode(rand::random::<[u8; 20]>()), history: Mutex::default() }
    }
}

fn unix_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
