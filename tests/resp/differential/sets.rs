//! Sets: of integers, packed, and in hash tables.

use super::rig::{self, Family};

pub const SETS: Family = Family {
    name: "set",
    // As by default, more integers fit than strings. Otherwise the encoding of a union would depend
    // on the order in which its members came.
    small_encodings: &[
        ("set-max-intset-entries", "8"),
        ("set-max-listpack-entries", "6"),
        ("set-max-listpack-value", "12"),
    ],
    holes: &[("number", "10: {-5..20} | {packed_integer}"), ("member", "{number} | {element}")],
    templates: &[
        "10: DEL {key}",
        "SET other:type text",
        "PEXPIREAT {key} {unix_milliseconds}",
        "14: SADD {key} {number}...",
        "10: SADD {key} {member}...",
        "2: SADD {key} {-5..20}*5..12",
        "DEL {it}; SADD {it} ({serial}*125..130 | m{serial}*125..130 | {serial}*509..514);
            (OBJECT ENCODING {it}; SADD {it} {member};)... OBJECT ENCODING {it}",
        "8: SREM {key} {member}...",
        "SREM {key} {-5..20}*10..40 {recent}*0..60",
        "3: SCARD {key}",
        "6: SMEMBERS {key}",
        "4: SISMEMBER {key} {member}",
        "4: SMISMEMBER {key} {member}...",
        "6: SMOVE {key} {key} {member}",
        "3: SPOP {key} [{count}]",
        "3: SRANDMEMBER {key} [{signed_count}]",
        "9: (SINTER | SUNION | SDIFF) {key}...",
        "6: (SINTERSTORE | SUNIONSTORE | SDIFFSTORE) {key} {key}*1..3",
        "4: SINTERCARD {keys} <LIMIT {count}>",
        "3: SSCAN {key} {cursor} <MATCH {pattern} | {scan_count}>",
        "4: OBJECT ENCODING {key}",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn set_commands_match_the_reference() {
    rig::compare(&[&SETS]);
}
