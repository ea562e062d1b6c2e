//! Clients on several threads, whose changes to the same keys do not commute.

use std::thread;

use super::files::{copy_of, data_directory, journaling, levee_in};
use crate::support::Contents;

const WRITERS: usize = 6;
const ROUNDS: usize = 600;

#[test]
fn concurrent_writers_replay_in_the_order_in_which_they_ran() {
    let levee = journaling().threads(4).serve();
    let round = |writer: usize, round: usize| {
        let (one, other) = (round % 5, (round + writer) % 5);
        [
            format!("SELECT {}", round / 7 % 2),
            format!("APPEND text:{one} {writer}"),
            format!("RPUSH list:{one} {writer}:{round}"),
            format!("LMOVE list:{one} list:{other} LEFT RIGHT"),
            format!("SET own:{writer} {round}"),
            "MULTI".into(),
            format!("APPEND text:{other} {writer}"),
            format!("XADD stream:{one} * writer {writer}"),
            "EXEC".into(),
        ]
    };

    thread::scope(|scope| {
        for writer in 0..WRITERS {
            let mut client = levee.connect();
            scope.spawn(move || {
                for first in (0..ROUNDS).step_by(20) {
                    client.pipeline((first..first + 20).flat_map(|it| round(writer, it)));
                }
            });
        }
    });

    let copy = copy_of(&data_directory(&levee));
    let replayed = Contents::of(&mut levee_in(copy.path()).connect());
    replayed.assert_same_as(&Contents::of(&mut levee.connect()), "a replay");
}
