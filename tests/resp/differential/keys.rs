//! Commands on keys of any type: deadlines, names, databases, iteration and SORT.

use super::rig::{self, Family};

pub const KEYS: Family = Family {
    name: "key",
    small_encodings: &[("list-max-listpack-size", "5"), ("hash-max-listpack-entries", "6")],
    holes: &[
        ("key", r"30: {family}:{1..6} | no:such | '' | 'a:\xff\x00' | 'a:[1]' | {60..61 k}:1"),
        ("database", "8: 0 | 8: 1 | 2: 15 | 17 | -1 | {extreme} | {bad_integer}"),
        ("condition", "4: | 6: (NX | XX | GT | LT) | <NX | XX | GT | LT>"),
        ("type", "string | list | set | zset | hash | stream | STRING | nothing"),
        ("sortable", "24: {-5..12} | 4: {-9..9}.{0..99} | 2: {word} | -0"),
        ("limit", "LIMIT {integer} {integer}"),
        ("get", "GET (# | 'weight:*' | 'record:*->name' | 'record:*->' | 'record:*' | constant)"),
        ("sort_options", "<(ASC | DESC) | {limit} | {get}...>"),
        ("sort", "4: SORT | SORT_RO"),
    ],
    templates: &[
        "8: SET {key} {value}",
        "5: RPUSH {key} {sortable}*1..8",
        "3: SADD {key} {sortable}*1..8",
        "3: ZADD {key} ({-3..3} {sortable})...",
        "2: HSET {key} ({word} {value})*1..8",
        "XADD {key} {serial} a b",
        "MSET (many:{1..60} 1)*10..30",
        "5: (DEL | UNLINK) {key}...",
        "5: (EXISTS | TOUCH) {key}...",
        "3: TYPE {key}",
        "4: OBJECT (6: ENCODING | IDLETIME | REFCOUNT | FREQ | NOTHING) {key}",
        // Deadlines
        "4: EXPIRE {key} {seconds} {condition}",
        "4: PEXPIRE {key} {milliseconds} {condition}",
        "4: EXPIREAT {key} {unix_seconds} {condition}",
        "4: PEXPIREAT {key} {unix_milliseconds} {condition}",
        "10: (TTL | PTTL | EXPIRETIME | PEXPIRETIME) {key}",
        "3: PERSIST {key}",
        // Names and databases
        "8: (RENAME | RENAMENX) {key} {key}",
        "6: COPY {key} {key} <DB {database} | REPLACE>",
        "4: MOVE {key} {database}",
        "2: SELECT {database}",
        "SWAPDB {database} {database}",
        "(3: DBSIZE | (3: FLUSHDB | FLUSHALL) [2: SYNC | 2: ASYNC | SOON])",
        "2: DBSIZE",
        // Iteration
        "4: KEYS {pattern}",
        "4: SCAN {cursor} <MATCH {pattern} | {scan_count} | TYPE {type}>",
        "RANDOMKEY",
        // SORT
        "3: SET weight:{-5..12} {sortable}",
        "2: HSET record:{-5..12} name {word} rank {-5..5}",
        "8: {sort} {key} {sort_options} [ALPHA] <STORE {key}>",
        "5: {sort} {key} BY ('weight:*' | 'record:*->rank') {sort_options} <STORE {key}>",
        // These leave a set's members, or equal weights, in no defined order, so they meet neither.
        "3: DEL sorted:1; (RPUSH sorted:1 {sortable}*1..8 | ZADD sorted:1 ({-3..3} {sortable})...);
            {sort} sorted:1 BY nosort {sort_options} <ALPHA | STORE {key}>",
        "DEL sorted:1; SADD sorted:1 {sortable}*1..8;
            SORT sorted:1 BY nosort {sort_options} STORE {key}",
        r"DEL sorted:1; RPUSH sorted:1 (1 | '1\x00b' | '1\x00a' | 2)*2..6;
            {sort} sorted:1 <DESC | ALPHA | STORE {key}>",
        "DEL sorted:1; RPUSH sorted:1 a b c d; MSET name:a {word}1 name:b {word}2 name:c {word}3;
            {sort} sorted:1 ALPHA BY 'name:*' {sort_options} <STORE {key}>",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn key_commands_match_the_reference() {
    rig::compare(&[&KEYS]);
}
