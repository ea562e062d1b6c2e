//! `levee check-rdb`.

use super::crafted::file;
use super::{directory_with, fixture};
use crate::common::Output;
use crate::support::Program;

fn check(file: &[u8]) -> Output {
    Program::levee(directory_with(file).path(), &["check-rdb", "dump.rdb"]).run()
}

#[test]
fn a_sound_file_is_reported_by_database_and_type() {
    check(&fixture("valkey-9.1.rdb"))
        .succeeded()
        .says("dump.rdb is valid: RDB version 80, ")
        .says("database 0: 26 keys (12 string, 2 list, 4 set, 2 zset, 2 hash, 4 stream), 6 with a TTL")
        .says("database 15: 1 key (1 string), 0 with a TTL");
}

#[test]
fn damage_is_reported_with_its_offset() {
    let mut changed = fixture("levee-0.1.rdb");
    let end = changed.len() - 9;
    changed[end + 1] ^= 1;

    check(&changed).failed().says(&format!("at offset {end}: the checksum is wrong"));
    check(b"not a snapshot").failed().says("at offset 0: this is not an RDB file");
    check(b"REDIS0010\x00\x01k\x05abc")
        .failed()
        .says("dump.rdb is damaged at offset 9, key \"k\" of database 0: the data ends too soon");
    check(&file("REDIS0010", b"\x00\x01k\x01a\x00\x01k\x01b"))
        .failed()
        .says("at offset 14, key \"k\" of database 0: the key is in the file twice");
    check(&file("REDIS0014", b"\x1c\x01k")).failed().says("cannot be loaded").never_says("damaged");
}

#[test]
fn the_configurations_snapshot_is_the_default() {
    let directory = directory_with(&fixture("levee-0.1.rdb"));
    let config = "database.url = 'sqlite://none.db'\nengine.dir = '.'";
    std::fs::write(directory.path().join("levee.toml"), config).unwrap();

    Program::levee(directory.path(), &["check-rdb"]).run().succeeded().says("RDB version 10");
}
