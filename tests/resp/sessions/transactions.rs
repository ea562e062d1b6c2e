//! WATCH against other clients, time and whole-database commands. The rest is differential.

use crate::support::{Client, Levee, Value};

fn transact(client: &mut Client) -> Value {
    client.pipeline(["MULTI", "INCR elsewhere", "EXEC"]).remove(2)
}

#[test]
fn a_watch_is_spoiled_by_just_those_commands_that_change_its_key() {
    let levee = Levee::start();
    let (mut watcher, mut other) = (levee.connect(), levee.connect());
    for (commands, spoils) in [
        (&["SADD key b"][..], true),
        (&["SADD key a"], false),
        (&["SREM key a", "SADD key a"], true),
        (&["SMEMBERS key"], false),
        (&["INCR key"], false),
        (&["EXPIRE key 100"], true),
        (&["RENAME key other"], true),
        (&["MOVE key 1"], true),
        (&["SELECT 1", "SET key 1", "FLUSHDB"], false),
        (&["FLUSHALL"], true),
        (&["SWAPDB 0 1"], true),
        (&["SWAPDB 1 2"], false),
        (&["SET absent 1"], true),
        (&["DEL absent"], false),
        (&["EVAL \"return redis.call('del', 'key')\" 0"], true),
    ] {
        other.pipeline(["SELECT 0", "FLUSHALL", "SADD key a"]);
        watcher.run("WATCH key absent").is_ok();

        other.pipeline(commands.iter().copied());

        assert_eq!(transact(&mut watcher).is_missing(), spoils, "{commands:?}");
    }
}

#[test]
fn a_key_that_expires_spoils_its_watch_unless_it_had_expired_before() {
    let levee = Levee::start();
    let mut client = levee.connect();

    client.pipeline(["SET key 1 PX 500", "WATCH key"]);
    client.wait_for_info("expired_keys", 1);
    transact(&mut client).is("nil-array");

    client.run("WATCH key");
    transact(&mut client).is("[1]");
}

#[test]
fn a_watch_ends_with_unwatch_discard_exec_and_reset() {
    let levee = Levee::start();
    let (mut watcher, mut other) = (levee.connect(), levee.connect());
    for ending in [&["UNWATCH"][..], &["MULTI", "DISCARD"], &["MULTI", "EXEC"], &["RESET"]] {
        watcher.run("WATCH key");
        watcher.pipeline(ending.iter().copied());

        other.run("INCR key");

        assert!(!transact(&mut watcher).is_missing(), "{ending:?}");
    }
}

#[test]
fn a_transaction_whose_client_goes_away_does_not_run() {
    let levee = Levee::start();
    let mut observer = levee.connect();

    levee.connect().pipeline(["WATCH key", "MULTI", "SET key 1"]);

    observer.wait_for_info("connected_clients", 1);
    observer.run("EXISTS key").is(0);
}

#[test]
fn what_was_meant_for_the_row_cache_is_not_run_on_another_database() {
    let levee = Levee::start();
    let mut client = levee.connect();

    let replies = client.pipeline(["SET key mine", "MULTI", "SELECT 16", "FLUSHDB", "EXEC"]);

    replies[2].is_error("ERR database 16");
    replies[4].is_error("EXECABORT");
    client.run("GET key").is("'mine'");
}
