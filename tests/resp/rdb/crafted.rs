//! Encodings that no server at hand writes any more, and content that is refused.

use super::{directory_with, levee_in, restore, sealed};
use crate::support::{Config, Levee};

/// A file without a checksum.
pub fn file(header: &str, records: &[u8]) -> Vec<u8> {
    [header.as_bytes(), records, b"\xff", &[0; 8]].concat()
}

/// A type and a value, a command that reads it, and the reply.
pub const OLD: &[(&[u8], &str, &str)] = &[
    (b"\x01\x03\x01a\xc0\x07\xc3\x04\x05\x00b\x40\x00", "LRANGE key 0 -1", "['a', '7', 'bbbbb']"),
    (b"\x02\x02\x012\xc0\x01", "SMEMBERS key", "['1', '2']"),
    (
        b"\x03\x03\x01a\x031.5\x01b\xfe\x01c\xff",
        "ZRANGE key 0 -1 WITHSCORES",
        "['c', '-inf', 'a', '1.5', 'b', 'inf']",
    ),
    (b"\x09\x0d\x02\x01a\x01\x02b..\x01c\x00\x00\xff", "HGETALL key", "['a', 'b', 'c', '']"),
    (b"\x0a\x10\x10\0\0\0\x0d\0\0\0\x02\0\x00\x01a\x03\xf8\xff", "LRANGE key 0 -1", "['a', '7']"),
    (
        b"\x12\x02\x01\x05plain\x02\x09\x09\0\0\0\x01\0\x07\x01\xff",
        "LRANGE key 0 -1",
        "['plain', '7']",
    ),
];

#[test]
fn old_encodings_are_read() {
    let levee = Levee::start();
    let mut client = levee.connect();
    for (body, command, reply) in OLD {
        client.run(restore("key", &sealed(body, 10)).arg("REPLACE")).is_ok();

        client.run(*command).is(reply);
    }
}

#[test]
fn a_hash_whose_fields_have_lost_their_ttls_is_read() {
    let levee = Levee::start();
    let mut client = levee.connect();
    for payload in [
        sealed(b"\x16\x01\x01a\x01b\xff\xff\xff\xff\xff\xff\xff\xff", 80),
        sealed(b"\x18\0\0\0\0\0\0\x01\0\x01\x00\x01a\x01b", 12),
        sealed(b"\x19\0\0\0\0\0\0\0\0\x0f\x0f\0\0\0\x03\0\x81a\x02\x81b\x02\x00\x01\xff", 12),
    ] {
        client.run(restore("key", &payload).arg("REPLACE")).is_ok();

        client.run("HGETALL key").is("['a', 'b']");
    }
}

#[test]
fn hints_and_empty_collections_are_passed_over_and_seconds_and_idle_times_are_taken() {
    let records: [&[u8]; 5] = [
        b"\xfa\x03new\x05field\xfe\x00\xfb\x03\x01\xf4\x7f\xff\x03\x01",
        b"\xfd\xff\xff\xff\x7f\x00\x07seconds\x01a",
        b"\xfd\x01\0\0\0\x00\x07expired\x01a",
        b"\xfd\x01\0\0\0\x02\x05empty\x00",
        b"\xf9\x09\x00\x04used\x01a\xf8\x53\x88\x00\x04idle\x01a",
    ];
    let directory = directory_with(&file("REDIS0012", &records.concat()));
    let levee = levee_in(&directory);
    let mut client = levee.connect();

    client.run("KEYS *").sorted().is("['idle', 'seconds', 'used']");
    client.run("EXPIRETIME seconds").is(i32::MAX);
    assert!((5000..5100).contains(&client.run("OBJECT IDLETIME idle").integer()));
}

#[test]
fn what_levee_cannot_hold_stops_the_start_by_name() {
    let stream = |tag: u8, rest: &[u8]| [&[tag][..], b"\x01k\0\0\0\0\0\0\0\0\0", rest].concat();
    let nacked = [&b"\x01\x01g\0\0\0\x01"[..], &[1; 25], b"\x00\x01", &[1; 16]].concat();
    let module = b"\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03";
    let cases: [(&str, &[u8], &str); _] = [
        (
            "REDIS0009",
            &[b"\x07\x01k", &module[..]].concat(),
            "a value of the module type ReJSON-RL",
        ),
        ("REDIS0009", &[b"\xf7", &module[..]].concat(), "the data of the module type ReJSON-RL"),
        ("REDIS0010", b"\xf5\x11#!lua name=lib\n--", "the function library \"lib\""),
        (
            "VALKEY080",
            b"\x16\x01k\x01\x01f\x01v\0\0\0\0\0\0\0\x01",
            "a hash field with a TTL: \"f\"",
        ),
        ("REDIS0012", b"\x18\x01k\0\0\0\0\0\0\0\x01\x01\x01\x01f\x01v", "a hash field with a TTL"),
        ("VALKEY080", b"\xf3", "an unfinished import of slots"),
        ("REDIS0014", b"\x1c\x01k\x01\x00\x00\x03\x01x", "an array"),
        ("REDIS0014", b"\x40\x01k", "a value of the unknown type 64"),
        ("REDIS0013", &stream(26, b"\x00\x40\x64\x40\x64\x01"), "a stream's ids of idempotent"),
        ("REDIS0013", &stream(26, b"\x00\x01\x40\x64\0\0\0"), "a stream's own IDMP-DURATION"),
        ("REDIS0014", &stream(27, &nacked), "entries that XNACK has released in the group \"g\""),
    ];
    let refusal = |file: &[u8]| {
        let directory = directory_with(file);
        let config = Config::new().set("engine.dir", directory.path().to_str().unwrap());
        let (mut process, _directory) = config.spawn();
        process.wait()
    };
    for (header, record, what) in cases {
        let key = if record[0] < 0xf0 { ", key \"k\" of database 0" } else { "" };
        let message = format!("at offset 9{key}: Levee cannot hold {what}");

        refusal(&file(header, record)).failed().says(&message);
    }
    refusal(&file("REDIS0009", b"\xfe\x10\x00\x01k\x01v"))
        .says("at offset 11, key \"k\" of database 16: Levee cannot hold a database above 15");
    refusal(&file("REDIS0099", b"")).says("Levee cannot hold RDB version 99");
}

#[test]
fn restore_names_what_levee_cannot_hold() {
    let levee = Levee::start();
    let listpack = b"\x19\0\0\0\0\0\0\0\0\x0f\x0f\0\0\0\x03\0\x81a\x02\x81b\x02\x05\x01\xff";

    let reply = levee.connect().run(restore("key", &sealed(listpack, 12)));

    reply.is_error("ERR Bad data format: Levee cannot hold a hash field with a TTL: \"a\"");
}
