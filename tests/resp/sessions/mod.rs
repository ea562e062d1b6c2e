//! What the server does around commands: framing, limits, transactions, messages and memory.

mod atomicity;
mod eviction;
mod expiry;
mod framing;
mod limits;
mod password;
mod pubsub;
mod rest;
mod tracking;
mod transactions;

use crate::support::{Client, Value};

/// Sends the commands for `0..count` in pipelines of a thousand, and returns all the replies.
fn run_each(client: &mut Client, count: usize, command: impl Fn(usize) -> String) -> Vec<Value> {
    let batch = |first: usize| client.pipeline((first..count.min(first + 1000)).map(&command));
    (0..count).step_by(1000).flat_map(batch).collect()
}
