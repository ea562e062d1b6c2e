//! A whole directory passes between Levee and the real server, with every type and its deadline.

use super::{Data, MANIFEST, rewrite, run_all, stop, text};
use crate::support::{Client, Command, Contents, Reference};

/// Every type, small and large, in two databases. Every other key expires, in the year 2100.
fn fill(client: &mut Client, prefix: &str) {
    for (database, size) in [(0, 3), (9, 700)] {
        let numbers = || (1..=size).map(|it: usize| it.to_string());
        let pairs = || numbers().flat_map(|it| [format!("{it}.5"), format!("name {it}")]);
        let on = |name: &str, key: &str| Command::from(name).arg(format!("{prefix}:{key}"));
        let mut commands = vec![
            Command::from(format!("SELECT {database}")),
            on("SET", "string").arg(b"\0\xff\r\n".repeat(size)),
            on("INCRBY", "number").arg(size.to_string()),
            on("RPUSH", "list").args(pairs()),
            on("SADD", "integers").args(numbers()),
            on("SADD", "set").args(pairs()),
            on("HSET", "hash").args(pairs()),
            on("ZADD", "sorted").args(pairs()),
            on("PFADD", "count").args(numbers()),
            on("GEOADD", "places").args(["13.36", "38.11", "Palermo"]),
        ];
        commands.extend(numbers().map(|id| on("XADD", "stream").args([&id, "field", "value"])));
        commands.push(on("XGROUP CREATE", "stream").args(["group", "0"]));
        commands.push(on("XREADGROUP GROUP group reader COUNT 2 STREAMS", "stream").arg(">"));
        let keys = ["string", "number", "list", "integers", "set", "hash", "sorted", "stream"];
        let expiring = keys.iter().skip(database % 2).step_by(2);
        commands.extend(expiring.map(|key| on("PEXPIREAT", key).arg("4102444800123")));
        for reply in client.pipeline(commands) {
            assert!(!reply.to_string().starts_with('-'), "{reply}");
        }
    }
}

/// Has data both in the base and after it.
fn fill_log(client: &mut Client) -> Contents {
    fill(client, "base");
    rewrite(client);
    client.wait_for_info("aof_rewrite_in_progress", 0);
    fill(client, "increment");
    Contents::of(client)
}

fn reference_in(data: &Data, options: &[&str]) -> Reference {
    std::fs::create_dir_all(data.path()).unwrap();
    Reference::start_with(&[&["--dir", text(&data.path())], options].concat())
}

#[test]
fn a_copy_of_the_directory_starts_elsewhere() {
    let data = Data::new();
    let levee = data.serve();
    let expected = fill_log(&mut levee.connect());
    stop(levee).succeeded();

    let copy = data.copy();

    Contents::of(&mut copy.serve().connect()).assert_same_as(&expected, "in the copy");
}

#[test]
#[ignore = "needs a reference server: run tests/run"]
fn the_log_passes_to_the_reference_and_back_and_each_adds_to_it() {
    let data = Data::new();
    let expected = fill_log(&mut data.serve().connect());

    let reference = reference_in(&data, &["--appendonly", "yes"]);
    Contents::of(&mut reference.connect()).assert_same_as(&expected, "in the reference");
    fill(&mut reference.connect(), "theirs");
    let expected = Contents::of(&mut reference.connect());
    drop(reference);

    let levee = data.serve();
    Contents::of(&mut levee.connect()).assert_same_as(&expected, "back in Levee");
    fill(&mut levee.connect(), "ours");
    let expected = Contents::of(&mut levee.connect());
    stop(levee).succeeded();

    let reference = reference_in(&data, &["--appendonly", "yes"]);
    Contents::of(&mut reference.connect()).assert_same_as(&expected, "in the reference again");
}

#[test]
#[ignore = "needs a reference server: run tests/run"]
fn a_log_that_the_reference_began_is_loaded_with_either_kind_of_base() {
    for (preamble, base) in [("yes", ".base.rdb"), ("no", ".base.aof")] {
        let data = Data::new();
        let options = ["--appendonly", "yes", "--aof-timestamp-enabled", "yes"];
        let options = [&options[..], &["--aof-use-rdb-preamble", preamble]].concat();
        let expected = fill_log(&mut reference_in(&data, &options).connect());
        assert!(String::from_utf8(data.read(MANIFEST)).unwrap().contains(base));

        Contents::of(&mut data.serve().connect()).assert_same_as(&expected, base);
    }
}

#[test]
#[ignore = "needs a reference server: run tests/run"]
fn the_snapshot_passes_to_the_reference_and_back() {
    let data = Data::new();
    let levee = data.without_log().serve();
    fill(&mut levee.connect(), "ours");
    let expected = Contents::of(&mut levee.connect());
    stop(levee).succeeded();

    let reference = reference_in(&data, &[]);
    Contents::of(&mut reference.connect()).assert_same_as(&expected, "in the reference");
    fill(&mut reference.connect(), "theirs");
    reference.connect().run("SAVE").is_ok();
    let expected = Contents::of(&mut reference.connect());
    drop(reference);

    Contents::of(&mut data.serve().connect()).assert_same_as(&expected, "back in Levee");
}

#[test]
#[ignore = "needs a reference server: run tests/run"]
fn where_the_reference_left_both_files_the_operator_chooses() {
    let data = Data::new();
    let commands = ["SET k saved", "SAVE", "SET k logged"];
    run_all(&mut reference_in(&data, &["--appendonly", "yes"]).connect(), &commands);

    data.refusal(data.config()).says("levee restore").says("move");

    for (backup, expected) in [("dump.rdb", "saved"), ("appendonlydir", "logged")] {
        let copy = data.copy();
        copy.restore(&copy.file(backup)).succeeded();
        copy.starts_with(expected);
    }
}
