//! Nothing happens in the middle of a script.

use std::thread::scope;

use super::eval;
use crate::support::{Command, Config, Levee, Value};

/// Long enough to declare a long stay.
const LINGER: &str = "local from = os.clock() while os.clock() < from + 0.02 do end";

#[test]
fn transfers_by_script_are_never_seen_half_done() {
    const TRANSFER: &str = "
        local from, to = redis.call('get', KEYS[1]), redis.call('get', KEYS[2])
        redis.call('set', KEYS[1], from - 1)
        redis.call('set', KEYS[2], to + 1)";
    let levee = Config::new().set("engine.busy_reply_threshold", 600_000).serve();
    levee.connect().run("MSET a 0 b 0 c 0 d 0").is_ok();

    scope(|threads| {
        for [from, to] in [["a", "b"], ["b", "c"], ["c", "d"], ["a", "d"]] {
            let mut client = levee.connect();
            threads.spawn(move || {
                for round in 0..200 {
                    let pause = if round % 50 == 0 { LINGER } else { "" };
                    client.run(["EVAL", &format!("{TRANSFER} {pause}"), "2", from, to]).is("nil");
                    let balances = client.run("MGET a b c d");
                    assert_eq!(
                        balances.texts().iter().map(|it| it.parse::<i64>().unwrap()).sum::<i64>(),
                        0
                    );
                }
            });
        }
    });

    levee.connect().run("MGET a b c d").is("['-400', '0', '0', '400']");
}

#[test]
fn no_key_expires_while_a_script_runs() {
    let script =
        format!("redis.call('set', 'k', 'here', 'px', 1) {LINGER} return redis.call('get', 'k')");
    let levee = Levee::start();
    let mut client = levee.connect();

    client.run(eval(&script)).is("'here'");

    client.run("GET k").is("nil");
}

#[test]
fn a_blocked_client_is_served_from_what_the_script_leaves() {
    let levee = Levee::start();
    let (mut waiter, mut client) = (levee.connect(), levee.connect());
    waiter.send("BLPOP list 0");
    client.wait_for_info("blocked_clients", 1);

    client
        .run(eval(
            "redis.call('rpush', 'list', 'first', 'second') return redis.call('lpop', 'list')",
        ))
        .is("'first'");

    waiter.receive().is("['list', 'second']");
}

#[test]
fn a_write_by_a_script_spoils_a_watch() {
    let levee = Levee::start();
    let mut watcher = levee.connect();
    watcher.pipeline(["WATCH k", "MULTI", "GET k"]);

    levee.connect().run(eval("return redis.call('set', 'k', 1)")).is_ok();

    watcher.run("EXEC").is("nil-array");
}

#[test]
fn the_usual_lock_lets_one_in_at_a_time_and_only_its_holder_releases_it() {
    const RELEASE: &str = "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) else return 0 end";
    let release = |token: &str| Command::from(["EVAL", RELEASE, "1", "lock", token]);
    let levee = Levee::start();
    levee.connect().run("SET counter 0").is_ok();

    scope(|threads| {
        for token in ["one", "two", "three", "four"] {
            let mut client = levee.connect();
            threads.spawn(move || {
                for _ in 0..25 {
                    while client.run(["SET", "lock", token, "NX", "PX", "600000"])
                        == Value::NullBulk
                    {
                        client.run(release(token)).is(0);
                    }
                    let count: i64 = client.run("GET counter").text().parse().unwrap();
                    client.run(format!("SET counter {}", count + 1)).is_ok();
                    client.run(release(token)).is(1);
                }
            });
        }
    });

    levee.connect().run("GET counter").is("'100'");
}
