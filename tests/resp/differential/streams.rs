//! Streams and their consumer groups.

use super::rig::{self, Family};

pub const STREAMS: Family = Family {
    name: "stream",
    small_encodings: &[("stream-node-max-entries", "4"), ("stream-node-max-bytes", "200")],
    holes: &[
        ("key", "40: {family}:{1..2} | other:type | no:such"),
        ("fields", "3: a {value} b {value} | ({value} {element})..."),
        (
            "new_id",
            "12: {serial}-0 | 4: {serial} | 4: {serial}-'*' | 2: {serial}-{1..2}
            | 2: {recent}-'*' | {id}",
        ),
        ("id", "16: {recent}-0 | 6: {recent} | 2: {recent}-{1..2} | 0 | {odd_id}"),
        (
            "odd_id",
            "0-0 | 0-1 | - | + | $ | '>' | 1- | -1 | 1-2-3 | 1-x | 18446744073709551616 | ''
            | ' 1'",
        ),
        ("last_id", "18446744073709551615-18446744073709551615"),
        ("start", "6: - | 6: {id} | 3: '('{id} | '('{last_id}"),
        ("end", "8: + | 4: {id} | 2: '('{id} | {last_id}"),
        ("threshold", "MAXLEN [= | 2: ~] (4: {5..150} | {count}) | MINID [= | 2: ~] {id}"),
        (
            "trim",
            "6: {threshold} | (MAXLEN ~ {count} | MINID ~ {id}) LIMIT {count}
            | {threshold} LIMIT {count}",
        ),
        ("group", "24: g1 | 8: g2 | absent"),
        ("consumer", "12: c{1..3} | ''"),
        ("position", "3: 0 | 2: $ | 3: {id}"),
        ("entries_read", "ENTRIESREAD (4: {0..40} | {integer})"),
        ("block", "BLOCK (6: 1 | -1 | soon | 1.5)"),
        ("after", "6: {id} | 2: 0 | $"),
        ("unread", "8: '>' | 2: 0 | 2: {id}"),
        // An entry is idle for moments, or for over an hour because XCLAIM said so.
        ("least_idle", "8: 0 | 3: 1000000 | -1 | {extreme} | {bad_integer}"),
        (
            "claim_options",
            "<(IDLE (4: 5000000 | {integer}) | TIME (1000 | 4102444800000 | {integer}))
            | RETRYCOUNT {integer} | FORCE | JUSTID | LASTID {id}>",
        ),
    ],
    templates: &[
        "(DEL {key} | SET other:type text | PEXPIREAT {key} {unix_milliseconds})",
        "30: XADD {key} {new_id} {fields}",
        "6: XADD {key} <NOMKSTREAM | {trim}> {new_id} {fields}",
        "(3: XADD {key} {threshold} {threshold} {new_id} {fields}
            | (XADD {it} {serial} a 1 b 2;)*90..130)",
        // The clock's IDs, those that follow an ID from the future, and the end of all IDs.
        "DEL auto:1; XADD auto:1 '*' {fields}; XLEN auto:1; DEL auto:1",
        "DEL auto:1;
            XADD auto:1 (5000000000000-{0..5} | 5000000000000-18446744073709551615 | {last_id}) a b;
            (XADD auto:1 ('*' | 5000000000000-'*') {fields};)... XRANGE auto:1 - +; DEL auto:1",
        "2: XLEN {key}",
        "5: XRANGE {key} {start} {end} <COUNT {count}>",
        "5: XREVRANGE {key} {end} {start} <COUNT {count}>",
        "5: XDEL {key} {id}...",
        "4: XTRIM {key} {trim}",
        "2: XSETID {key} (3: {serial} | {id})
            <ENTRIESADDED (4: {100..900} | {count}) | MAXDELETEDID {id}>",
        "5: XREAD <COUNT {count} | {block}> STREAMS
            (2: {key} {after} | {key} {key} {after} {after})",
        "5: XGROUP CREATE {key} g{1..2} {position} <MKSTREAM | {entries_read}>",
        "2: XGROUP SETID {key} {group} {position} <{entries_read}>",
        "(XGROUP DESTROY {key} {group} | XGROUP RENAME {key} {group} | XINFO NOTHING {key})",
        "3: XGROUP (CREATECONSUMER | DELCONSUMER) {key} {group} {consumer}",
        "14: XREADGROUP GROUP {group} {consumer} <COUNT {count} | (NOACK | {block} | 2: )>
            STREAMS (3: {key} {unread} | {key} {key} {unread} {unread})",
        "(XREADGROUP COUNT 2 GROUP {group} {consumer} | XREAD [GROUP {group} {consumer} | NOACK])
            STREAMS {key} {unread}",
        "MULTI; XREAD BLOCK 0 STREAMS {key} {after};
            XREADGROUP GROUP {group} {consumer} BLOCK 0 STREAMS {key} '>'; EXEC",
        "5: XACK {key} {group} {id}...",
        "3: XPENDING {key} {group}",
        "5: XPENDING {key} {group} <IDLE {least_idle}> {start} {end} {count} [{consumer}]",
        "8: XCLAIM {key} {group} {consumer} {least_idle} {id}... {claim_options}",
        "6: XAUTOCLAIM {key} {group} {consumer} {least_idle} {start} <COUNT {count} | JUSTID>",
        "4: XINFO STREAM {key} [FULL [COUNT {count}]]",
        "4: XINFO GROUPS {key}",
        "3: XINFO CONSUMERS {key} {group}",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn stream_commands_match_the_reference() {
    rig::compare(&[&STREAMS]);
}
