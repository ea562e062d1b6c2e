//! Files that were saved once, and that every version must open.

use super::observe::{COUNTS, Data, LAYOUT, TIMES};
use super::{COMMANDS, directory_with, fill, fixture, levee_in, saved_by};
use crate::support::Levee;

pub const NAMES: [&str; 5] =
    ["levee-0.1.rdb", "valkey-9.1.rdb", "redis-8.8.rdb", "redis-7.0.rdb", "redis-6.2.rdb"];

#[test]
fn each_fixture_holds_what_its_commands_make() {
    let fresh = Levee::start();
    fill(&mut fresh.connect(), COMMANDS);
    let expected = Data::of(&mut fresh.connect());
    for name in NAMES {
        let but_for = match name {
            "redis-6.2.rdb" => vec![TIMES, LAYOUT, COUNTS],
            "redis-7.0.rdb" => vec![TIMES, LAYOUT, &["entries-read", "lag"]],
            _ => vec![TIMES],
        };
        let directory = directory_with(&fixture(name));

        Data::of(&mut levee_in(&directory).connect()).is(&expected, &but_for, name);
    }
}

#[test]
fn levees_fixture_has_the_times_of_its_consumers() {
    let directory = directory_with(&fixture("levee-0.1.rdb"));
    let data = Data::of(&mut levee_in(&directory).connect());

    let stream = &data.0[&(0, b"stream".to_vec())];
    stream["seen-time"].is("[1799083344755, 1799083344755, 1799083344755]");
    stream["active-time"].is("[1799083344755, 1799083344755, -1]");
}

#[test]
fn all_that_levee_holds_comes_back_from_its_own_file() {
    for compression in ["yes", "no"] {
        let directory = tempfile::TempDir::new().unwrap();
        let levee = levee_in(&directory);
        let mut client = levee.connect();
        client.run(format!("CONFIG SET rdbcompression {compression}")).is_ok();
        fill(&mut client, &format!("{COMMANDS}{}{ODD_STREAMS}", super::peers::LARGE));

        let copy = directory_with(&saved_by(&mut client, &directory));

        Data::of(&mut levee_in(&copy).connect()).is(&Data::of(&mut client), &[], compression);
    }
}

/// States that only XSETID and XGROUP SETID lead to.
const ODD_STREAMS: &str = "
    XADD set-back 1-0 a b
    XADD set-back 9-0 a b
    XDEL set-back 9-0
    XSETID set-back 9-0 MAXDELETEDID 0-1
    XSETID set-back 2-0
    XADD set-back 3-0 c d
    XSETID set-back 4-0 ENTRIESADDED 9223372036854775807
    XADD set-back 5-0 a b
    XGROUP CREATE set-back ahead 99-0 ENTRIESREAD 77";
