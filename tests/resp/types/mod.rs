//! Each type where random commands do not reach.

mod keys;
mod lists;
mod streams;

use crate::support::{Client, Levee};

/// Clients that have sent these commands, and have begun to wait in this order.
fn waiting<const N: usize>(levee: &Levee, commands: [&str; N]) -> [Client; N] {
    let (mut observer, mut count) = (levee.connect(), 0);
    commands.map(|command| {
        let mut client = levee.connect();
        client.send(command);
        count += 1;
        observer.wait_for_info("blocked_clients", count);
        client
    })
}
