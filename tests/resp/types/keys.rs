//! Keys where random commands do not reach: scans amid change, limits, and the order of events.

use std::collections::HashSet;
use std::ops::Range;

use crate::support::{Client, Command, Config, Levee, Reference};

fn names(prefix: &str, numbers: Range<usize>) -> impl Iterator<Item = String> {
    numbers.map(move |number| format!("{prefix}:{number}"))
}

fn add(client: &mut Client, prefix: &str, numbers: Range<usize>) {
    let pairs = names(prefix, numbers).flat_map(|name| [name, "1".into()]);
    client.run(Command::from("MSET").args(pairs)).is_ok();
}

/// The keys of a whole scan, with `between` called after each step.
fn scan(client: &mut Client, mut between: impl FnMut(&mut Client)) -> HashSet<String> {
    let (mut cursor, mut seen) = ("0".to_owned(), HashSet::new());
    loop {
        let page = client.run(format!("SCAN {cursor} COUNT 40"));
        seen.extend(page[1].texts().into_iter().map(String::from));
        cursor = page[0].text().into();
        if cursor == "0" {
            return seen;
        }
        between(client);
    }
}

#[test]
fn a_scan_meets_every_lasting_key_while_the_keyspace_grows_and_shrinks() {
    const STEP: usize = 2000;
    const MOST: usize = 160_000;
    let levee = Levee::start();
    let (mut client, mut passing) = (levee.connect(), 0);
    add(&mut client, "lasting", 0..5000);

    let while_growing = scan(&mut client, |client| {
        if passing < MOST {
            add(client, "passing", passing..passing + STEP);
            passing += STEP;
        }
    });
    assert_eq!(passing, MOST);
    let while_shrinking = scan(&mut client, |client| {
        if passing > 0 {
            client.run(Command::from("DEL").args(names("passing", passing - STEP..passing)));
            passing -= STEP;
        }
    });

    assert_eq!(passing, 0);
    for name in names("lasting", 0..5000) {
        assert!(while_growing.contains(&name) && while_shrinking.contains(&name), "{name}");
    }
}

/// Every word of up to `len` of these letters.
fn spellings(letters: &[u8], len: usize) -> Vec<Vec<u8>> {
    let shorter = if len == 0 { Vec::new() } else { spellings(letters, len - 1) };
    let longer =
        shorter.iter().flat_map(|word| letters.iter().map(|&it| [word, &[it][..]].concat()));
    longer.chain([Vec::new()]).collect()
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn every_short_pattern_matches_what_it_does_in_the_reference() {
    let (levee, reference) = (Levee::start(), Reference::start());
    let (keys, patterns) = (spellings(br"a^-]\", 2), spellings(br"a*?[]^-\", 4));

    let [ours, theirs] = [levee.connect(), reference.connect()].map(|mut client| {
        client.pipeline(keys.iter().map(|key| Command::from("SET").arg(key).arg("1")));
        client.pipeline(patterns.iter().map(|pattern| Command::from("KEYS").arg(pattern)))
    });

    for ((ours, theirs), pattern) in ours.into_iter().zip(theirs).zip(patterns) {
        assert_eq!(ours.sorted(), theirs.sorted(), "{}", pattern.escape_ascii());
    }
}

#[test]
fn no_key_can_be_sent_to_the_row_cache() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SET a 1").is_ok();

    for command in ["MOVE a 16", "COPY a b DB 16", "SWAPDB 0 16", "SWAPDB 16 0"] {
        client.run(command).is("-ERR DB index is out of range");
    }
    client.run("KEYS *").is("['a']");
}

#[test]
fn a_sort_that_asks_for_too_much_is_refused_and_stores_nothing() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run(Command::from("RPUSH l").args(vec!["1"; 20_000])).is(20_000);
    client.run("SETRANGE large:1 10000000 x").is(10_000_001);
    client.run("SET target kept").is_ok();

    for gets in [" GET nothing".repeat(20_000), " GET large:*".into()] {
        for store in ["", "STORE target"] {
            client.run(format!("SORT l {gets} {store}")).is_error("ERR the reply would be larger");
        }
    }
    client.run("GET target").is("'kept'");
}

#[test]
fn a_script_gets_an_unsorted_set_in_a_fixed_order() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SADD s c a b").is(3);

    client.run(["EVAL", "return redis.call('SORT', 's', 'BY', '_')", "0"]).is("['a', 'b', 'c']");
}

#[test]
fn a_key_keeps_its_frequency_when_it_is_renamed_or_asked_about() {
    let config = Config::new().set("engine.maxmemory_policy", "allkeys-lfu");
    let levee = config.set("engine.lfu_log_factor", 0).set("engine.lfu_decay_time", 0).serve();
    let mut client = levee.connect();
    client.pipeline(["SET a 1", "GET a", "GET a", "TOUCH a"]);

    client.pipeline(["RENAME a b", "EXISTS b", "TYPE b", "TTL b", "MEMORY USAGE b"]);

    client.run("OBJECT FREQ b").is(8);
    client.run("OBJECT IDLETIME b").is_error("ERR An LFU maxmemory policy is selected");
}

#[test]
fn memory_usage_follows_the_value() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run(Command::from("RPUSH l").args(vec!["x".repeat(100); 10_000])).is(10_000);

    let full = client.run("MEMORY USAGE l SAMPLES 0").integer();
    client.run("LTRIM l 0 0").is_ok();

    assert!((1_000_000..1_050_000).contains(&full), "{full}");
    assert!((100..200).contains(&client.run("MEMORY USAGE l").integer()));
    client.run("MEMORY USAGE absent").is("nil");
    client.run("MEMORY USAGE l SAMPLES -1").is("-ERR syntax error");
}

#[test]
fn events_come_in_the_order_that_redis_has() {
    let levee = Config::new().set("engine.notify_keyspace_events", "EAn").serve();
    let (mut client, mut listener) = (levee.connect(), levee.connect());
    listener.run("PSUBSCRIBE *");
    for (command, events) in [
        ("RPUSH a 1 2", "0:new a, 0:rpush a"),
        ("LTRIM a 0 -1", "0:ltrim a"),
        ("LMOVE a b LEFT LEFT", "0:new b, 0:lpush b, 0:lpop a"),
        ("LMOVE a a LEFT RIGHT", "0:rpush a, 0:lpop a"),
        ("RPOPLPUSH a b", "0:lpush b, 0:rpop a, 0:del a"),
        ("SORT b STORE a", "0:new a, 0:sortstore a"),
        ("COPY a b REPLACE", "0:new b, 0:copy_to b"),
        ("RENAME a b", "0:new b, 0:rename_from a, 0:rename_to b"),
        ("COPY b c", "0:new c, 0:copy_to c"),
        ("MOVE c 1", "1:new c, 0:move_from c, 1:move_to c"),
        ("EXPIRE b 1000", "0:expire b"),
        ("PERSIST b", "0:persist b"),
        ("EXPIRE b -1", "0:expired b"),
    ] {
        client.run(command);

        for event in events.split(", ") {
            let message = listener.receive();
            let channel = message[2].text().replace("__keyevent@", "").replace("__", "");
            assert_eq!(format!("{channel} {}", message[3].text()), event, "after {command}");
        }
    }
}
