//! What SIGTERM and SHUTDOWN put on the disk.

use super::disk::Disk;
use super::{Data, run_all, stop};
use crate::support::{Client, Config, Levee, Value, wait_until};

/// A node in which `k` is "whole", and which is busy with a script that never ends.
fn busy_with(config: Config, script_start: &str) -> (Levee, Client) {
    let levee = config.set("engine.busy_reply_threshold", 10).serve();
    let (mut runner, mut other) = (levee.connect(), levee.connect());
    runner.run("SET k whole").is_ok();
    runner.send(format!(r#"EVAL "{script_start} while true do end" 0"#));
    wait_until("the server is busy", || matches!(other.run("GET k"), Value::Error(_)));
    (levee, runner)
}

#[test]
fn a_snapshot_is_saved_if_the_rules_or_the_command_say_so() {
    for (rules, command, expected) in [
        ("3600 1", None, "'v'"),
        ("3600 1", Some("SHUTDOWN"), "'v'"),
        ("3600 1", Some("SHUTDOWN NOW FORCE"), "'v'"),
        ("3600 1", Some("SHUTDOWN NOSAVE"), "nil"),
        ("", None, "nil"),
        ("", Some("SHUTDOWN SAVE"), "'v'"),
    ] {
        let data = Data::new();
        let mut levee = data.without_log().set("engine.save", rules).serve();
        let mut client = levee.connect();
        client.run("SET k v").is_ok();

        match command {
            None => _ = stop(levee).succeeded(),
            Some(command) => {
                assert!(client.send(command).is_closed_by_server());
                drop(client);
                levee.process.wait().succeeded();
            }
        }

        data.serve().connect().run("GET k").is(expected);
    }
}

#[test]
fn a_stop_syncs_the_log_whatever_the_policy() {
    let (data, disk) = (Data::new(), Disk::new());
    let config = data.config().set("engine.appendfsync", "no").set("engine.save", "");
    let levee = disk.attach(config).serve();
    levee.connect().run("SET k v").is_ok();
    disk.fail(".aof");

    stop(levee).failed().says("last save").says("cannot sync");
}

#[test]
fn when_the_save_fails_shutdown_is_refused_and_a_signal_ends_in_failure() {
    let (data, disk) = (Data::new(), Disk::new());
    let start = || disk.attach(data.without_log()).serve();
    disk.fail("snapshot.draft");
    let levee = start();
    let mut client = levee.connect();
    run_all(&mut client, &["SET k v"]);

    client.run("SHUTDOWN").is("-ERR Errors trying to SHUTDOWN. Check logs.");
    client.run("GET k").is("'v'");
    stop(levee).failed().says("the last save of the engine's data has failed");

    let mut levee = start();
    levee.connect().send("SHUTDOWN FORCE");
    levee.process.wait().succeeded().says("no snapshot was saved");
}

#[test]
fn shutdown_nosave_lets_no_half_of_a_script_reach_the_disk() {
    let data = Data::new();
    let (mut levee, _runner) = busy_with(data.config(), "redis.call('set', 'k', 'half')");

    levee.connect().send("SHUTDOWN NOSAVE");

    levee.process.wait().succeeded();
    data.starts_with("whole");
}

#[test]
fn a_signal_outlasts_an_endless_script_and_saves_no_half_of_it() {
    let write = "redis.call('set', 'k', 'half')";
    // At once, since each waits out the drain.
    std::thread::scope(|scope| {
        for (has_log, script, code, expected) in
            [(true, write, 0, "'whole'"), (false, "", 0, "'whole'"), (false, write, 1, "nil")]
        {
            scope.spawn(move || {
                let data = Data::new();
                let config = data.config().set("engine.appendonly", has_log);
                let (levee, _runner) = busy_with(config, script);

                assert_eq!(stop(levee).code, Some(code));

                data.serve().connect().run("GET k").is(expected);
            });
        }
    });
}
