//! Hashes, packed and in hash tables.

use super::rig::{self, Family};

pub const HASHES: Family = Family {
    name: "hash",
    small_encodings: &[("hash-max-listpack-entries", "6"), ("hash-max-listpack-value", "12")],
    holes: &[("field", "20: {word} | 10: {element} | f{recent}")],
    templates: &[
        "5: DEL {key}",
        "SET other:type text",
        "PEXPIREAT {key} {unix_milliseconds}",
        "16: HSET {key} ({field} {element})...",
        "3: HMSET {key} ({field} {element})...",
        "4: HSETNX {key} {field} {element}",
        "DEL {it}; HSET {it} (3: (f{serial} {value})*125..130 | (f{serial} 1)*509..514);
            (OBJECT ENCODING {it}; HSET {it} {field} {value};)... OBJECT ENCODING {it}",
        "8: HDEL {key} {field}...",
        "HDEL {key} {field}*10..60",
        "5: HGET {key} {field}",
        "4: HMGET {key} {field}...",
        "9: (HGETALL | HKEYS | HVALS) {key}",
        "2: HLEN {key}",
        "6: (HEXISTS | HSTRLEN) {key} {field}",
        "6: HINCRBY {key} {field} {integer}",
        "2: HSET {it} n ({integer} | {extreme}); HINCRBY {it} n ({integer} | {extreme})",
        "6: HINCRBYFLOAT {key} {field} {float}",
        "3: HSET {it} n {float}; (HINCRBYFLOAT {it} n ({float} | {odd_float});)... HGET {it} n",
        "4: HRANDFIELD {key} ( | 4: {signed_count} [WITHVALUES])",
        "3: HSCAN {key} {cursor} <MATCH {pattern} | {scan_count}>",
        "4: OBJECT ENCODING {key}",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn hash_commands_match_the_reference() {
    rig::compare(&[&HASHES]);
}
