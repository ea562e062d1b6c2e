//! Each type where random commands do not reach.

mod geo;
mod hashes;
mod keys;
mod lists;
mod sets;
mod sorted_sets;
mod streams;
mod strings;

use crate::support::{Client, Levee, Reference};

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

/// Levee and the reference, with a client of each.
struct Both {
    clients: [Client; 2],
    _servers: (Levee, Reference),
}

impl Both {
    fn start() -> Self {
        let (levee, reference) = (Levee::start(), Reference::start());
        Self { clients: [levee.connect(), reference.connect()], _servers: (levee, reference) }
    }

    /// Runs valid commands on both.
    #[track_caller]
    fn agree_on(&mut self, commands: impl IntoIterator<Item: ToString>) {
        for command in commands.into_iter().map(|it| it.to_string()) {
            let [ours, theirs] = self.clients.each_mut().map(|it| it.run(&command).to_string());
            assert!(!theirs.starts_with("-ERR"), "{command:.200}: {theirs}");
            assert_eq!(ours, theirs, "{command:.200}");
        }
    }
}
