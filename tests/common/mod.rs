//! What every test binary stands on: child processes, and clients for HTTP and RESP.
//!
//! Everything here blocks, and panics on the unexpected. Every wait has a deadline.
//! No binary uses all of it, so each declares this module `pub`.

mod http;
mod process;
pub mod resp;
mod wire;

use std::time::{Duration, Instant};

pub use http::{Connection, Request, Response};
pub use process::{Output, Process, Program, signal};

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Tries until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    wait_within(PATIENCE, what, condition);
}

#[track_caller]
fn wait_within(patience: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < patience, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A setting's value, as it is written in the file.
pub fn inline(toml: &str) -> toml::Value {
    toml.parse().unwrap()
}
