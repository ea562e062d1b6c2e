//! Whatever a server has lived through, its append-only file gives the same data to another.

use std::path::Path;

use levee::command::{Flags, TABLES};
use tempfile::TempDir;

use super::mixed::ALL;
use super::rig::{Family, live};
use crate::append_only::files::{copy_of, data_directory, journaling, levee_in, reference_in};
use crate::support::{Client, Contents, Levee};

/// What the other families avoid, since two servers would not agree on it.
const CHANCE: Family = Family {
    name: "chance",
    small_encodings: &[],
    holes: &[
        ("stream", "stream:{3..4}"),
        ("kind", "string | list | set | hash | zset | stream"),
        (
            "restore",
            "'redis.call([[restore]], KEYS[2], ARGV[1], redis.call([[dump]], KEYS[1]), [[replace]])'",
        ),
    ],
    templates: &[
        "SADD chance:1 (m{1..400})*1..200; SPOP chance:1 [{0..60}]",
        "SET chance:4 {1..9} PX {1..3}; (INCR chance:4;)*1..40 [PERSIST chance:4]",
        "SELECT 2; SET chance:5 1; [FLUSHDB;] INCR chance:5; SELECT 0",
        "PING; EVAL {restore} 2 {kind}:{1..2} chance:6 (0 | 5 | 5000000)",
        "3: XGROUP CREATE {stream} g1 $ MKSTREAM; XADD {stream} [MAXLEN ~ {5..50}] '*' a b",
        "2: PING; XREADGROUP GROUP g1 c{1..3} COUNT {1..4} STREAMS {stream} ('>' | 0)",
        "2: PING; XAUTOCLAIM {stream} g1 c{1..3} {1..50} 0 COUNT {1..4}",
    ],
};

/// A real server journals this as it came, and so not even its own replay gives the same list.
const TIES: Family = Family {
    name: "tie",
    small_encodings: &[],
    holes: &[],
    templates: &["SADD tie:1 (m{1..400})*1..20; SORT tie:1 ALPHA BY 'absent:*' STORE tie:2"],
};

/// `replay` starts a server in a data directory, and reads it.
fn compare_replays(levee: &Levee, replay: impl Fn(&Path) -> Contents) {
    let check = |round: &str| {
        let original = Contents::of(&mut levee.connect());
        replay(copy_of(&data_directory(levee)).path()).assert_same_as(&original, round);
    };
    live(&[ALL, &[&CHANCE, &TIES]].concat(), || levee.connect(), check);
}

#[test]
fn a_replay_equals_the_original() {
    let levee = journaling().threads(2).serve();

    compare_replays(&levee, |directory| Contents::of(&mut levee_in(directory).connect()));

    assert_every_write_has_run(&mut levee.connect());
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn a_replay_in_the_reference_equals_the_original() {
    let levee = journaling().threads(1).serve();

    compare_replays(&levee, |directory| Contents::of(&mut reference_in(directory).connect()));
}

/// It is held against the reference's own replay, which loses some of what the original had.
#[test]
#[ignore = "needs the reference server: run tests/run"]
fn the_references_file_gives_levee_what_it_gives_the_reference() {
    let directory = TempDir::new().unwrap();
    let reference = reference_in(directory.path());

    live(
        &[ALL, &[&CHANCE]].concat(),
        || reference.connect(),
        |round| {
            Contents::of(&mut reference.connect());
            let [ours, theirs] = [(); 2].map(|()| copy_of(directory.path()));
            let expected = Contents::of(&mut reference_in(theirs.path()).connect());
            Contents::of(&mut levee_in(ours.path()).connect()).assert_same_as(&expected, round);
        },
    );
}

/// So a new command cannot be added without its replay being tested.
fn assert_every_write_has_run(client: &mut Client) {
    let writes = TABLES.iter().flat_map(|it| it.1).filter(|it| it.flags.contains(Flags::WRITE));
    let statistics = client.run("INFO commandstats");
    let has_run = |name: &&str| statistics.text().contains(&format!("cmdstat_{name}:"));
    let missing: Vec<_> = writes.map(|it| it.name).filter(|name| !has_run(name)).collect();
    assert!(missing.is_empty(), "no family's templates have {missing:?}");
}
