//! redis-cli and redis-benchmark, from a shell.

use std::collections::BTreeSet;

use super::{PASSWORD, log_in, start};
use crate::support::{Levee, Program, wait_until};

/// In `script`, `$SERVER` stands for the options that reach `levee`.
fn shell(levee: &Levee, script: &str) -> Program {
    let server = format!("-h {} -p {} -a {PASSWORD}", levee.address.ip(), levee.address.port());
    Program::new("bash", levee.directory.path(), &["-c", script]).env("SERVER", &server)
}

#[track_caller]
fn cli(levee: &Levee, arguments: &str) -> String {
    shell(levee, &format!("redis-cli $SERVER {arguments}")).run().succeeded().stdout.clone()
}

#[test]
#[ignore = "needs redis-cli: run tests/run"]
fn redis_cli_shows_replies_in_both_protocols() {
    let levee = start();

    assert_eq!(cli(&levee, "-n 2 HSET session user ada"), "1\n");

    assert_eq!(cli(&levee, "-n 2 --no-raw HGETALL session"), "1) \"user\"\n2) \"ada\"\n");
    assert_eq!(cli(&levee, "-n 2 --no-raw -3 HGETALL session"), "1# \"user\" => \"ada\"\n");
    assert_eq!(cli(&levee, "--no-raw GET session"), "(nil)\n");
}

#[test]
#[ignore = "needs redis-cli: run tests/run"]
fn redis_cli_scans_what_it_piped_in() {
    let levee = start();

    let piped = cli(&levee, "--pipe < <(seq -f 'SET user:%g x' 1000; echo SET other x)");
    let scanned = cli(&levee, "--scan --pattern 'user:*'");

    assert!(piped.contains("errors: 0, replies: 1001"), "{piped}");
    let expected: BTreeSet<_> = (1..=1000).map(|number| format!("user:{number}")).collect();
    assert_eq!(scanned.lines().map(String::from).collect::<BTreeSet<_>>(), expected);
}

#[test]
#[ignore = "needs redis-cli: run tests/run"]
fn redis_cli_finds_the_biggest_keys() {
    let levee = start();
    log_in(&levee).pipeline([
        "MSET short x long abcdefgh",
        "RPUSH list a b c",
        "SADD set a b",
        "HSET hash a b",
        "ZADD zset 1 a 2 b",
        "XADD stream * a b",
    ]);

    let by_length = cli(&levee, "--bigkeys").replace(['"', '\''], "");
    let by_memory = cli(&levee, "--memkeys");

    for finding in [
        "long has 8 bytes",
        "list has 3 items",
        "set has 2 members",
        "hash has 1 fields",
        "zset has 2 members",
        "stream has 1 entries",
    ] {
        assert!(by_length.contains(&format!("found {finding}")), "no {finding} in {by_length}");
    }
    assert!(by_memory.contains("Sampled 7 keys"), "{by_memory}");
}

#[test]
#[ignore = "needs redis-cli: run tests/run"]
fn redis_cli_follows_the_statistics() {
    let levee = start();
    let mut client = log_in(&levee);
    client.run("MSET a 1 b 2 c 3").is_ok();

    let mut stat = shell(&levee, "exec stdbuf -oL redis-cli $SERVER --stat -i 0.05").spawn();

    // The columns are keys, memory, clients and blocked clients.
    wait_until("a line shows the keys and both clients", || {
        stat.output().stdout.lines().any(|line| {
            let columns: Vec<_> = line.split_whitespace().collect();
            matches!(columns[..], ["3", memory, "2", "0", ..] if memory != "0B")
        })
    });
}

#[test]
#[ignore = "needs redis-benchmark: run tests/run"]
fn redis_benchmark_runs_its_default_suite() {
    let levee = start();
    // Named, since Valkey's build of it adds FUNCTION to them.
    let suite = "ping,set,get,incr,lpush,rpush,lpop,rpop,sadd,hset,spop,zadd,zpopmin,lrange,mset";

    let output =
        shell(&levee, &format!("redis-benchmark $SERVER -n 200 -c 4 --csv -t {suite}")).run();

    output.succeeded().never_says("WARNING");
    for test in ["PING_INLINE", "SET", "SPOP", "ZPOPMIN", "LRANGE_600", "MSET"] {
        output.says(&format!("\"{test}"));
    }
    log_in(&levee).run("GET counter:__rand_int__").is("'200'");
}
