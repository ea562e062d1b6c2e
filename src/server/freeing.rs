//! The thread that frees large values, and gives free memory back to the system.
//!
//! Left alone, the allocator gives memory back only in the course of later allocations: an idle
//! node would keep all that a flush had freed, and a busy one would stall a command to return it.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use crate::engine::Garbage;

/// Well within the seconds after which the allocator would do it itself.
const RETURN_INTERVAL: Duration = Duration::from_millis(250);

/// The thread ends when the sender is dropped.
pub fn start() -> std::io::Result<Sender<Garbage>> {
    let (sender, garbage) = channel();
    let free = move || {
        let mut due_at = Instant::now();
        loop {
            let left = due_at.saturating_duration_since(Instant::now());
            if let Err(RecvTimeoutError::Disconnected) = garbage.recv_timeout(left).map(drop) {
                return;
            }
            if due_at <= Instant::now() {
                mimalloc::collect(true);
                due_at = Instant::now() + RETURN_INTERVAL;
            }
        }
    };
    std::thread::Builder::new().name("free".into()).spawn(free)?;
    Ok(sender)
}
