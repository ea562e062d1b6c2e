//! Strings, counters, and the deadlines that SET and its relatives give.

use super::rig::{self, Family};

pub const STRINGS: Family = Family {
    name: "string",
    small_encodings: &[],
    holes: &[
        ("text", "8: {value} | 2: {float} | {0..40 bytes} | {40..50 x} | {200..300 y}"),
        (
            "expiry",
            "EX {seconds} | PX {milliseconds} | EXAT {unix_seconds} | PXAT {unix_milliseconds}",
        ),
        ("offset", "12: {0..12} | {13..300} | 10000 | -1 | {extreme} | {bad_integer}"),
        ("lcs_options", "<LEN | IDX | MINMATCHLEN {integer} | WITHMATCHLEN>"),
    ],
    templates: &[
        "2: DEL {key}",
        "DEL other:type; RPUSH other:type a",
        "6: SET {key} {text}",
        "10: SET {key} {text} <(NX | XX) | GET | (4: {expiry} | KEEPTTL)>",
        "3: SET {key} {text} <NX | XX | GET | KEEPTTL | {expiry} | {expiry}>",
        "SET {it} {5000..20000 z}; APPEND {it} {text}; GETRANGE {it} -50 -1; GETDEL {it}",
        "2: SETNX {key} {text}",
        "2: SETEX {key} {seconds} {text}",
        "2: PSETEX {key} {milliseconds} {text}",
        "2: MSET ({key} {text})...",
        "2: MSETNX ({key} {text})*1..2",
        "4: GET {key}",
        "2: MGET {key}...",
        "2: GETSET {key} {text}",
        "2: GETDEL {key}",
        "4: GETEX {key} [4: {expiry} | PERSIST]",
        "GETEX {key} <{expiry} | {expiry} | PERSIST | KEEPTTL | NX>",
        "3: PEXPIRETIME {key}",
        "2: STRLEN {key}",
        "4: APPEND {key} {text}",
        "5: (3: GETRANGE | SUBSTR) {key} {index_range}",
        "4: SETRANGE {key} {offset} {text}",
        "4: (INCR | DECR) {key}",
        "4: (INCRBY | DECRBY) {key} {integer}",
        "4: SET {it} (2: {integer} | {extreme}) KEEPTTL; (INCR | DECR) {it};
            (INCRBY | DECRBY) {it} ({integer} | {extreme}); GET {it}",
        "4: INCRBYFLOAT {key} {float}",
        "4: SET {it} {float} KEEPTTL; (INCRBYFLOAT {it} ({float} | {odd_float});)... GET {it}",
        // LCS takes time in the product of the lengths, so it has short strings of its own.
        "3: DEL lcs:1 lcs:2; (APPEND lcs:{1..2} ({word} | {1..3 a} | {0..20});)*0..16
            LCS lcs:1 lcs:2 {lcs_options}",
        "2: LCS (4: lcs:{1..2} | no:lcs) (4: lcs:{1..2} | no:lcs) {lcs_options}",
        "LCS lcs:1 other:type {lcs_options}",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn string_commands_match_the_reference() {
    rig::compare(&[&STRINGS]);
}
