//! HyperLogLogs, down to the bytes of the strings that hold them.

use super::rig::{self, Family};

pub const HYPERLOGLOG: Family = Family {
    name: "hyperloglog",
    small_encodings: &[("hll-sparse-max-bytes", "60")],
    holes: &[
        ("item", "{value} | 3: {0..1000000}"),
        ("header", r"'HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80'"),
        // Too few registers, too many, a dense one cut short, an unknown encoding, and no header.
        (
            "damaged",
            r"{header} | {header}'\x7f\xfe' | {header}'\x7f\xff\x80' | {header}'\x7f\xff\x7f\xff'
            | 'HYLL\x00'{11..40 x} | 'HYLL\x02'{13..13 x} | 'HYLL' | {value}",
        ),
    ],
    templates: &[
        "6: DEL {key}",
        "DEL other:type; RPUSH other:type a",
        "60: PFADD {key} {item}*0..5",
        "4: PFADD {key} {0..1000000}*20..60",
        // Past the default size of the sparse encoding, about every other time.
        "(9: PFADD {key} | PFADD {key} {0..1000000}*1200..2200)",
        "20: PFCOUNT {key}",
        "4: PFCOUNT {key}...",
        "4: PFMERGE {key} {key}*0..3",
        "14: GET {key}",
        "2: STRLEN {key}",
        "2: PEXPIREAT {key} {unix_milliseconds}",
        r"2: SET {it} {header}'\x7f\xff'; PFADD {it} {item}...; PFCOUNT {it}; GET {it}",
        "2: SET damaged:1 {damaged};
            (PFCOUNT damaged:1 [{key}] | PFMERGE damaged:2 damaged:1 | PFADD damaged:1);
            DEL damaged:1 damaged:2",
        // Half of the registers are there, so some elements get in before one fails.
        r"2: SET damaged:1 {header}'\x5f\xff'; PFADD damaged:1 {0..1000000}*1..6;
            GET damaged:1; DEL damaged:1",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn hyperloglog_commands_match_the_reference() {
    rig::compare(&[&HYPERLOGLOG]);
}
