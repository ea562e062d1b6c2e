//! `levee serve`: run a node until a signal, or SHUTDOWN, says to stop.

use tokio::signal::unix::{SignalKind, signal};

use crate::app::Node;
use crate::config::Config;

/// Calls `listening` once clients can connect.
pub async fn run(config: &Config, listening: impl FnOnce(&Node)) -> anyhow::Result<()> {
    // The usual soft limit of 1,024 descriptors would be the limit on clients.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let node = tokio::select! {
        node = Node::start(config) => node?,
        () = stop() => return Ok(()),
    };
    listening(&node);
    Ok(node.run(stop()).await?)
}
