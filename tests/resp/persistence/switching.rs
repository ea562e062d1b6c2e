//! Turning `appendonly` on and off never brings back older data, and never starts empty.

use super::disk::Disk;
use super::{Data, run_all, stop};
use crate::support::Config;

const RULES: [&str; 2] = ["", "3600 1"];

fn config(data: &Data, is_on: bool, rules: &str) -> Config {
    data.config().set("engine.appendonly", is_on).set("engine.save", rules)
}

/// Checks what a node finds in a copy of the directory, with the log on and with it off.
#[track_caller]
fn either_way(data: &Data, expected: &str) {
    for is_on in [true, false] {
        let copy = data.copy();
        config(&copy, is_on, "").serve().connect().run("GET k").is(expected);
    }
}

#[test]
fn between_runs_each_finds_what_the_last_one_left() {
    for rules in RULES {
        let data = Data::killed_after(&["SET k stale", "SAVE", "SET k 0"]);
        for (run, is_on) in [false, false, true, false, true, true].into_iter().enumerate() {
            let levee = config(&data, is_on, rules).serve();
            levee.connect().run("INCR k").is(run + 1);
            if !is_on {
                stop(levee).succeeded();
                assert!(!data.file("appendonlydir").exists());
            }
        }
    }
}

#[test]
fn once_config_set_has_answered_a_kill_finds_the_data() {
    for rules in RULES {
        let data = Data::new();
        let on = ["SET k stale", "SAVE", "SET k one", "CONFIG SET appendonly yes", "APPEND k !"];
        run_all(&mut config(&data, false, rules).serve().connect(), &on);
        either_way(&data, "'one!'");

        let off = ["SET k two", "CONFIG SET appendonly no"];
        run_all(&mut config(&data, true, rules).serve().connect(), &off);
        either_way(&data, "'two'");

        let again = ["CONFIG SET appendonly no", "SET k three", "CONFIG SET appendonly yes"];
        run_all(&mut config(&data, true, rules).serve().connect(), &again);
        either_way(&data, "'three'");

        let saved = ["CONFIG SET appendonly no", "BGREWRITEAOF", "SET k four", "SAVE"];
        run_all(&mut config(&data, true, rules).serve().connect(), &saved);
        either_way(&data, "'four'");
    }
}

#[test]
fn flushall_is_never_undone() {
    for rules in RULES {
        for commands in [
            &["FLUSHALL"][..],
            &["FLUSHALL", "CONFIG SET appendonly no"],
            &["CONFIG SET appendonly no", "FLUSHALL"],
            &["CONFIG SET appendonly no", "FLUSHALL", "CONFIG SET appendonly yes"],
        ] {
            let data = Data::killed_after(&["SET k flushed", "SAVE"]);
            run_all(&mut config(&data, true, rules).serve().connect(), commands);
            either_way(&data, "nil");
        }
    }
}

#[test]
fn a_kill_at_any_step_of_turning_it_off_loses_nothing() {
    let (disk, original) = (Disk::new(), Data::killed_after(&["SET k stale", "SAVE", "SET k new"]));
    disk.at_each_step(|syncs| {
        let data = original.copy();
        let levee = disk.attach(config(&data, true, "")).serve();
        disk.kill_after(syncs);
        let was_killed = levee.connect().send("CONFIG SET appendonly no").try_receive().is_err();
        drop(levee);
        either_way(&data, "'new'");
        was_killed
    });
}

#[test]
fn a_kill_at_any_step_of_turning_it_on_loses_nothing_that_was_saved() {
    let disk = Disk::new();
    disk.at_each_step(|syncs| {
        let data = Data::new();
        let levee = disk.attach(config(&data, false, "")).serve();
        run_all(&mut levee.connect(), &["SET k saved", "SAVE"]);
        disk.kill_after(syncs);
        let was_killed = levee.connect().send("CONFIG SET appendonly yes").try_receive().is_err();
        drop(levee);
        either_way(&data, "'saved'");
        was_killed
    });
}

#[test]
fn a_log_that_cannot_be_started_refuses_writes_until_it_can_or_is_turned_off() {
    let data = Data::new();
    let levee = config(&data, false, "").serve();
    let mut client = levee.connect();
    data.write("appendonlydir", "in the way");

    client.run("CONFIG SET appendonly yes").is_error("ERR appendonly is set, but");
    client.run("SET k refused").is_error("MISCONF");
    run_all(&mut client, &["CONFIG SET appendonly no", "SET k accepted"]);
    client.run("CONFIG SET appendonly yes").is_error("ERR appendonly is set, but");
    std::fs::remove_file(data.file("appendonlydir")).unwrap();

    client.run_until("APPEND k !", 9);
    drop(levee);
    data.starts_with("accepted!");
}
