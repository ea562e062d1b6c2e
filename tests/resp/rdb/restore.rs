//! DUMP and RESTORE: their options, their errors and their events.

use super::observe::Data;
use super::{fill, restore, sealed};
use crate::support::{Client, Command, Config, Levee};

fn restore_text(client: &mut Client, ttl: &str, options: &str) -> crate::support::Value {
    let command = Command::from(["RESTORE", "key", ttl]).arg(sealed(b"\x00\x04text", 9));
    client.run(command.args(options.split_whitespace()))
}

#[test]
fn a_payload_is_version_10_with_a_checksum() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("DUMP key").is("nil");
    client.run("SET key 10 EX 100").is_ok();

    assert_eq!(client.run("DUMP key").bytes(), sealed(b"\x00\xc0\x0a", 10));
}

#[test]
fn a_ttl_is_relative_unless_it_is_said_to_be_absolute() {
    let levee = Levee::start();
    let mut client = levee.connect();

    restore_text(&mut client, "1000000", "").is_ok();
    assert!((900..=1000).contains(&client.run("TTL key").integer()));
    restore_text(&mut client, "4102444800123", "absttl replace").is_ok();
    client.run("PEXPIRETIME key").is(4102444800123_i64);
    restore_text(&mut client, "0", "REPLACE ABSTTL").is_ok();
    client.run("TTL key").is(-1);
    client.run("GET key").is("'text'");
    restore_text(&mut client, "1", "REPLACE ABSTTL").is_ok();
    client.run("EXISTS key").is(0);
}

#[test]
fn options_are_checked_and_then_the_key_the_ttl_and_the_payload() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SET key old").is_ok();
    let mut error =
        |words: &str, error| _ = client.run(format!("RESTORE key {words}")).is_error(error);

    error("x bad NOTHING", "ERR syntax error");
    error("x bad FREQ", "ERR syntax error");
    error("x bad IDLETIME 1 FREQ 1", "ERR syntax error");
    error("x bad FREQ 1 IDLETIME 1", "ERR syntax error");
    error("x bad IDLETIME x", "ERR value is not an integer");
    error("x bad IDLETIME -1", "ERR Invalid IDLETIME value, must be >= 0");
    error("x bad FREQ 256", "ERR Invalid FREQ value, must be >= 0 and <= 255");
    error("x bad", "BUSYKEY Target key name already exists.");
    error("x bad REPLACE", "ERR value is not an integer");
    error("-1 bad REPLACE", "ERR Invalid TTL value, must be >= 0");
    error("9223372036854775807 bad REPLACE", "ERR invalid expire time in 'restore' command");
    error("0 bad REPLACE", "ERR DUMP payload version or checksum are wrong");
    let mut changed = sealed(b"\x00\x01a", 10);
    changed[2] = b'b';
    for payload in [changed, sealed(b"\x00\x01a", 99)] {
        client.run(restore("key", &payload).arg("REPLACE")).is_error("ERR DUMP payload version");
    }
    client.run(restore("key", &sealed(b"\x00\x02a", 10)).arg("REPLACE")).is("-ERR Bad data format");
    client.run("GET key").is("'old'");
}

#[test]
fn the_policy_decides_whether_an_idle_time_or_a_frequency_is_taken() {
    let levee = Config::new().set("engine.lfu_decay_time", 0).serve();
    let mut client = levee.connect();

    restore_text(&mut client, "0", "IDLETIME 5000").is_ok();
    assert!((5000..5100).contains(&client.run("OBJECT IDLETIME key").integer()));
    restore_text(&mut client, "0", "REPLACE FREQ 100").is_ok();
    assert!(client.run("OBJECT IDLETIME key").integer() < 100);
    client.run("CONFIG SET maxmemory-policy allkeys-lfu").is_ok();
    restore_text(&mut client, "0", "REPLACE FREQ 100").is_ok();
    client.run("OBJECT FREQ key").is(100);
    restore_text(&mut client, "0", "REPLACE IDLETIME 5000").is_ok();
    client.run("OBJECT FREQ key").is(5);
}

#[test]
fn a_restored_key_is_a_new_one_and_one_past_its_deadline_is_a_deletion() {
    let levee = Config::new().set("engine.notify_keyspace_events", "KAn").serve();
    let (mut client, mut listener) = (levee.connect(), levee.connect());
    listener.run("SUBSCRIBE __keyspace@0__:key");

    for (ttl, options) in
        [("0", ""), ("99999", "REPLACE"), ("1", "REPLACE ABSTTL"), ("1", "ABSTTL")]
    {
        restore_text(&mut client, ttl, options).is_ok();
    }
    client.run("PUBLISH __keyspace@0__:key end");

    for event in ["new", "restore", "new", "restore", "del", "end"] {
        assert_eq!(listener.receive().items()[2].text(), event);
    }
}

#[test]
fn a_restored_list_serves_one_who_waits() {
    let levee = Levee::start();
    let (mut client, mut waiter) = (levee.connect(), levee.connect());
    waiter.send("BLPOP key 0");
    client.wait_for_info("blocked_clients", 1);

    client.run(restore("key", &sealed(b"\x01\x01\x01a", 9))).is_ok();

    waiter.receive().is("['key', 'a']");
}

#[test]
fn a_payload_keeps_the_sign_of_a_zero_and_the_active_times_of_consumers() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let long = "m".repeat(65);
    fill(&mut client, &format!("ZADD zset -0 zero 1 {long} \n ZREM zset {long}"));
    fill(
        &mut client,
        "XGROUP CREATE stream group 0 MKSTREAM \n XGROUP CREATECONSUMER stream group c",
    );
    let before = Data::of(&mut client);

    for key in ["zset", "stream"] {
        let payload = client.run(["DUMP", key]);
        client.run(restore(key, payload.bytes()).arg("REPLACE")).is_ok();
    }

    Data::of(&mut client).is(&before, &[], "restored");
    client.run("ZSCORE zset zero").is("'-0'");
}

#[test]
fn a_restored_key_keeps_its_deadline_through_the_append_only_file() {
    let directory = tempfile::TempDir::new().unwrap();
    let start = || {
        let config = Config::new().set("engine.dir", directory.path().to_str().unwrap());
        config.set("engine.appendonly", true).serve()
    };
    let levee = start();
    let mut client = levee.connect();
    let newer = sealed(b"\x14\x0a\x0a\0\0\0\x01\0\x81a\x02\xff", 80);
    client.run(Command::from("RESTORE set 1000000").arg(&newer)).is_ok();
    restore_text(&mut client, "0", "").is_ok();
    restore_text(&mut client, "1", "REPLACE ABSTTL").is_ok();
    let before = Data::of(&mut client);
    drop(levee);

    Data::of(&mut start().connect()).is(&before, &[], "replayed");
}
