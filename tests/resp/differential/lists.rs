//! Lists, with the blocking forms wherever they return at once or nearly.

use super::rig::{self, Family};

pub const LISTS: Family = Family {
    name: "list",
    small_encodings: &[("list-max-listpack-size", "5")],
    holes: &[
        ("side", "12: LEFT | 12: RIGHT | UP"),
        // A few of these pass the 8 kB that a packed list holds by default.
        ("item", "60: {element} | {1000..3000 z} | {4090..4100 z}"),
        (
            "blocking_pop",
            "(BLPOP | BRPOP) {it} {key}*0..2 0 | BRPOPLPUSH {it} {key} 0
            | BLMOVE {it} {key} {side} {side} 0 | BLMPOP 0 2 {key} {it} {side} [COUNT {count}]",
        ),
    ],
    templates: &[
        "2: DEL {key}",
        "SET other:type text",
        "PEXPIREAT {key} {unix_milliseconds}",
        "20: (LPUSH | RPUSH) {key} {item}...",
        "(LPUSH | RPUSH) {key} {value}*100..140",
        "(LPUSH | RPUSH) {key} ({500..1500 z} | {value})*8..20",
        "RPUSH {it} {8150..9000 z}; OBJECT ENCODING {it}; RPOP {it}; OBJECT ENCODING {it}",
        "4: (LPUSHX | RPUSHX) {key} {item}...",
        "12: (LPOP | RPOP) {key} [{count}]",
        "3: LLEN {key}",
        "6: LRANGE {key} {index_range}",
        "5: LINDEX {key} {index}",
        "5: LSET {key} {index} {item}",
        "6: LINSERT {key} (8: BEFORE | 8: AFTER | AMID) {value} {item}",
        "6: LREM {key} {integer} {value}",
        "4: LTRIM {key} {index_range}",
        "8: LPOS {key} {value} <RANK {integer} | COUNT {count} | MAXLEN {count}>",
        "3: RPOPLPUSH {key} {key}",
        "5: LMOVE {key} {key} {side} {side}",
        "5: LMPOP {keys} {side} <COUNT {count}>",
        "6: OBJECT ENCODING {key}",
        "2: (BLPOP | BRPOP) {key}... {timeout}",
        "BRPOPLPUSH {key} {key} {timeout}",
        "BLMOVE {key} {key} {side} {side} {timeout}",
        "2: BLMPOP {timeout} {keys} {side} <COUNT {count}>",
        "2: RPUSH {it} {item}; {blocking_pop}",
        "2: MULTI; [DEL {it};] {blocking_pop}; EXEC",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn list_commands_match_the_reference() {
    rig::compare(&[&LISTS]);
}

/// One list that keeps crossing the limit of a listpack, by elements few enough to be found again.
/// When it becomes one again shows where Redis's nodes were split and merged.
const CROSSINGS: Family = Family {
    name: "list",
    small_encodings: &[("list-max-listpack-size", "4")],
    holes: &[(
        "item",
        "6: {1..3} | 3: {900..901 z} | 3: {1900..1901 z} | {4090..4091 z} | {8191..8194 z}",
    )],
    templates: &[
        "3: (LPUSH | RPUSH) list:1 {item}*1..6; OBJECT ENCODING list:1",
        "10: LINSERT list:1 (BEFORE | AFTER) {item} {item}; OBJECT ENCODING list:1",
        "4: LSET list:1 {-5..5} {item}; OBJECT ENCODING list:1",
        "6: LREM list:1 {-2..2} {item}; OBJECT ENCODING list:1",
        "8: (LPOP | RPOP) list:1 {1..3}; OBJECT ENCODING list:1",
        "LTRIM list:1 {0..3} {-4..-1}; OBJECT ENCODING list:1",
        "LMOVE list:1 list:1 (LEFT | RIGHT) (LEFT | RIGHT); OBJECT ENCODING list:1",
        "SORT list:1 BY nosort STORE list:1; OBJECT ENCODING list:1",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn a_list_changes_its_encoding_when_the_reference_does() {
    rig::compare(&[&CROSSINGS]);
}
