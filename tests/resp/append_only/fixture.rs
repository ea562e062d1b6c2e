//! A file that an early Levee wrote, which every later one must open, and real servers too.
//!
//! `fixtures/first` came of `COMMANDS`. Do not write it again: for a new format, add another.

use std::path::Path;

use tempfile::TempDir;

use super::files::{copy_of, levee_in, reference_in};
use crate::support::{Contents, Levee};

/// The base has what is before BGREWRITEAOF.
const COMMANDS: &[&str] = &[
    "SET counter 40",
    "SADD set a b",
    "BGREWRITEAOF",
    "INCRBYFLOAT counter 2.5",
    "SET lease holder EXAT 4102444800",
    "SET brief 1 PX 1",
    "MULTI",
    "RPUSH list 3 1 2",
    "SORT list STORE sorted",
    "SELECT 5",
    "HSET hash field value",
    "EXEC",
    "EVAL \"redis.call('zadd', 'scores', 1.5, 'a', 2, 'b') redis.call('bzpopmin', 'scores', 0)\" 0",
    "PFADD visitors a b c",
    "XADD stream 1-* field value",
    "XGROUP CREATE stream group 0",
    "XCLAIM stream group consumer 0 1-0 TIME 1000 RETRYCOUNT 7 FORCE",
];

pub fn fixture() -> TempDir {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    copy_of(&tests.join("resp/append_only/fixtures/first"))
}

pub fn expected() -> Contents {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.pipeline(COMMANDS.iter().copied().filter(|&it| it != "BGREWRITEAOF"));
    Contents::of(&mut client)
}

#[test]
fn the_first_format_still_opens() {
    let directory = fixture();

    let levee = levee_in(directory.path());

    levee.connect().run("GET counter").is("'42.5'");
    Contents::of(&mut levee.connect()).assert_same_as(&expected(), "the fixture");
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn a_real_server_and_levee_can_take_turns_at_one_file() {
    let directory = fixture();
    for turn in 1..=2 {
        let reference = reference_in(directory.path());
        reference.connect().run("RPUSH turns theirs").is(2 * turn - 1);
        drop(reference);
        levee_in(directory.path()).connect().run("RPUSH turns ours").is(2 * turn);
    }

    let reference = reference_in(directory.path());
    reference.connect().pipeline(["LLEN turns", "DEL turns"])[0].is(4);
    Contents::of(&mut reference.connect()).assert_same_as(&expected(), "the reference");
}
