//! Strings, bitmaps and HyperLogLogs where random commands do not reach: at their limits, when they
//! are large, and in the events that they cause.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Both;
use crate::support::{Command, Levee};

#[test]
fn the_limit_cannot_be_raised_beyond_what_a_stored_length_holds() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run(format!("CONFIG SET proto-max-bulk-len {}", i64::MAX)).is_ok();

    client.run(format!("SETRANGE text {} x", 1_u64 << 62)).is_error("ERR string exceeds maximum");
    client.run(format!("SETBIT text {} 1", 1_u64 << 62)).is_error("ERR bit offset");
    client.run(format!("GETBIT text {}", 1_u64 << 34)).is_error("ERR bit offset");
}

#[test]
fn no_command_makes_a_string_longer_than_the_limit() {
    const LIMIT: usize = 1 << 20;
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run(format!("CONFIG SET proto-max-bulk-len {LIMIT}")).is_ok();

    client.run(format!("SETRANGE text {LIMIT} x")).is_error("ERR string exceeds maximum");
    client.run(format!("SETRANGE text {} x", i64::MAX)).is_error("ERR string exceeds maximum");
    client.run(format!("SETBIT text {} 1", LIMIT * 8)).is_error("ERR bit offset");
    client.run(format!("BITFIELD text SET u8 0 1 SET u8 #{LIMIT} 1")).is_error("ERR bit offset");
    client.run(format!("BITFIELD text SET u8 #{} 1", 1_u64 << 61)).is_error("ERR bit offset");
    client.run("EXISTS text").is(0);

    client.run(format!("SETRANGE text {} x", LIMIT - 2)).is(LIMIT - 1);
    client.run("APPEND text yz").is_error("ERR string exceeds maximum");
    client.run("APPEND text y").is(LIMIT);
    client.run("GETRANGE text -3 -1").is(r"'\x00xy'");
}

#[test]
fn a_string_keeps_its_bytes_and_its_deadline_as_it_grows() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let mut model = b"start".to_vec();
    client.run("SET text start PXAT 9000000000000").is_ok();
    for (byte, len) in (b'a'..).zip([100, 30_000, 5_000, 100, 200_000, 1]) {
        // The reply to GET still holds the old bytes when APPEND runs.
        let append = Command::from("APPEND text").arg(vec![byte; len]);
        let replies = client.pipeline([Command::from("GET text"), append]);
        assert!(replies[0].bytes() == model);
        model.resize(model.len() + len, byte);
        replies[1].is(model.len());
    }
    client.run("PEXPIRETIME text").is(9_000_000_000_000_i64);
}

#[test]
fn long_bitmaps_are_searched_counted_and_combined() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SETBIT far 7999999 1").is(0);
    client.run("SETBIT near 70001 1").is(0);
    client.run("BITOP OR both near far").is(1_000_000);
    client.run("BITPOS both 1").is(70_001);
    client.run("BITPOS both 1 70002 -1 BIT").is(7_999_999);
    client.run("BITOP NOT holes both").is(1_000_000);
    client.run("BITCOUNT holes").is(7_999_998);
    client.run("BITCOUNT holes 3 -4 BIT").is(7_999_993);
    client.run("BITPOS holes 0 9000").is(7_999_999);
    client.run("BITOP AND both both near").is(1_000_000);
    client.run("BITCOUNT both").is(1);
}

#[test]
fn lcs_takes_the_longest_strings_that_redis_does() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run(["MSET", "one", &"ab".repeat(5_792), "other", &"ba".repeat(5_792)]).is_ok();
    client.run("LCS one other LEN").is(11_583);
    client.run("APPEND one a").is(11_585);
    client.run("LCS one other LEN").is_error("ERR Insufficient memory");
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn a_large_hyperloglog_moves_to_the_reference_and_back() {
    let Both { clients, .. } = &mut Both::start();
    let mut elements = (0..).map(|it| format!("visitor {it}"));
    for len in [1, 10, 100, 1_000, 500, 100, 1_000, 50_000] {
        let add = Command::from("PFADD seen").args(elements.by_ref().take(len));
        let commands = [add, "PFCOUNT seen".into(), "GET seen".into()];
        let [ours, theirs] = clients.each_mut().map(|client| client.pipeline(&commands));
        assert!(ours == theirs, "after {len} more");
        clients[0].run(Command::from("SET seen").arg(theirs[2].bytes())).is_ok();
        clients[1].run(Command::from("SET seen").arg(ours[2].bytes())).is_ok();
    }
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn crafted_registers_are_counted_as_the_reference_counts_them() {
    let Both { clients, .. } = &mut Both::start();
    // The top rank, ranks that no element can have, and a mixture.
    for group in [[0xf3, 0x3c, 0xcf], [0xff, 0xff, 0xff], [0x33, 0x0f, 0x04]] {
        let bytes = [&b"HYLL\0\0\0\0\0\0\0\0\0\0\0\x80"[..], &group.repeat(4_096)].concat();
        let set = Command::from("SET crafted").arg(bytes);
        let commands = [set, "PFCOUNT crafted".into(), "PFADD crafted a b c".into()];
        let [ours, theirs] = clients.each_mut().map(|client| client.pipeline(&commands));
        assert_eq!(ours, theirs, "{group:?}");
    }
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn sums_of_floats_have_the_digits_of_the_reference() {
    let mut rng = StdRng::seed_from_u64(1);
    Both::start().agree_on((0..1_000).map(|_| {
        let digits = rng.random::<i64>() >> rng.random_range(0..64);
        let (key, exponent) = (rng.random_range(0..250), rng.random_range(-40..10));
        format!("INCRBYFLOAT sum:{key} {digits}e{exponent}")
    }));
}

#[test]
fn only_commands_that_change_a_string_cause_events() {
    let levee = Levee::start();
    let (mut client, mut listener) = (levee.connect(), levee.connect());
    client.run("CONFIG SET notify-keyspace-events KAn").is_ok();
    listener.run("SUBSCRIBE __keyspace@0__:key");
    for (command, expected) in [
        ("SET key 1 XX", ""),
        ("SET key 1 EX 100", "new set expire"),
        ("DECR key", "incrby"),
        ("INCRBYFLOAT key 0.5", "incrbyfloat"),
        ("GETEX key PERSIST", "persist"),
        ("GETEX key PERSIST", ""),
        ("SETRANGE key 9 ''", ""),
        ("SETBIT key 0 0", ""),
        ("SETBIT key 99 0", "setbit"),
        ("BITFIELD key INCRBY u4 0 0", ""),
        ("SET key 1 PXAT 1", "expired"),
        ("PFADD key a", "new pfadd"),
        ("PFADD key a", ""),
        ("PFCOUNT key", ""),
        ("PFMERGE key", "pfadd"),
        ("BITOP OR key missing", "del"),
    ] {
        client.pipeline([command, "PUBLISH __keyspace@0__:key end"]);
        let events = std::iter::repeat_with(|| listener.receive()[2].text().to_owned());
        let events: Vec<_> = events.take_while(|event| event != "end").collect();
        assert_eq!(events.join(" "), expected, "{command}");
    }
}
