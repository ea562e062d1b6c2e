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
fn list_commands_match_the_reference() {
    rig::compare(&[&LISTS]);
}
