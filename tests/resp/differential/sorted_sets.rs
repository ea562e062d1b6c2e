//! Sorted sets, by rank, by score and by name.

use super::rig::{self, Family};

pub const SORTED_SETS: Family = Family {
    name: "zset",
    small_encodings: &[("zset-max-listpack-entries", "6"), ("zset-max-listpack-value", "12")],
    holes: &[
        ("member", "20: {word} | 10: {element} | m{recent}"),
        ("bound", "8: {float} | 4: '('{float} | -inf | +inf"),
        ("low_high", "3: {bound} {bound} | -inf {bound} | {bound} +inf | -inf +inf"),
        ("high_low", "3: {bound} {bound} | +inf {bound} | {bound} -inf | +inf -inf"),
        ("limit", "LIMIT (4: {0..3} | {integer}) {signed_count}"),
        // A range of names is defined only among equal scores, so those have keys of their own,
        // which only scenarios write to.
        ("names", "12: names:{1..2} | no:names"),
        ("name_bound", "8: '['{value} | 8: '('{value} | 2: - | 2: + | {word} | '' | +a"),
        ("a_to_z", "2: {name_bound} {name_bound} | - {name_bound} | {name_bound} + | - +"),
        ("z_to_a", "2: {name_bound} {name_bound} | + {name_bound} | {name_bound} - | + -"),
        (
            "range",
            "3: {key} {index_range} [REV] | 2: {key} {low_high} BYSCORE [{limit}]
            | 2: {key} {high_low} REV [{limit}] BYSCORE | {names} {a_to_z} BYLEX [{limit}]
            | {names} {z_to_a} [{limit}] BYLEX REV
            | {names} ({index_range} | {a_to_z}) <BYSCORE | BYLEX | REV | {limit}>",
        ),
        ("source", "8: {key} | plain:set"),
        ("aggregate", "AGGREGATE (4: SUM | 4: MIN | 4: MAX | MEAN)"),
        (
            "sources",
            "2: 1 {source} <WEIGHTS {float} | {aggregate}>
            | 8: 2 {source}*2..2 <WEIGHTS {float}*2..2 | {aggregate}>
            | 3: 3 {source}*3..3 <WEIGHTS {float}*3..3 | {aggregate}>
            | {keys} <WEIGHTS {float}... | {aggregate}>",
        ),
        ("bare_sources", "6: {keys} | 3: 2 {source}*2..2 | {sources}"),
        ("end", "12: MIN | 12: MAX | MIDDLE"),
        (
            "blocking_pop",
            "(BZPOPMIN | BZPOPMAX) {it} {key}*0..2 0 | BZMPOP 0 2 {key} {it} {end} [COUNT {count}]",
        ),
    ],
    templates: &[
        "4: DEL {key} | DEL {names} plain:set",
        "SET other:type text",
        "PEXPIREAT {key} {unix_milliseconds}",
        "2: SADD plain:set ({member} | {0..9})...",
        "24: ZADD {key} ({float} {member})...",
        "10: ZADD {key} <(NX | XX) | (GT | LT) | CH | INCR> {float} {member}",
        "4: ZADD {key} <NX | XX | GT | LT | CH | INCR> ({float} {member})...",
        "DEL {it}; ZADD {it} ({-20..20} m{serial})*125..130;
            (OBJECT ENCODING {it}; ZADD {it} {float} {member};)... OBJECT ENCODING {it}",
        "6: ZADD names:{1..2} (0 {element})...; ZCARD {names}",
        "6: ZINCRBY {key} {float} {member}",
        "ZADD {it} (inf | -inf) a; (ZINCRBY {it} | ZADD {it} INCR) (inf | -inf) a",
        "5: ZREM {key} {member}...",
        "2: ZCARD {key}",
        "3: ZSCORE {key} {member}",
        "2: ZMSCORE {key} {member}...",
        "6: (ZRANK | ZREVRANK) {key} {member} [WITHSCORE]",
        "4: ZCOUNT {key} {low_high}",
        "14: ZRANGE {range} [WITHSCORES]",
        "4: ZRANGESTORE {it} {range}; OBJECT ENCODING {it}",
        "2: ZRANGESTORE {key} {key} ({index_range} | {low_high} BYSCORE)
            <REV | {limit} | WITHSCORES>",
        "3: ZREVRANGE {key} {index_range} [WITHSCORES]",
        "4: ZRANGEBYSCORE {key} {low_high} <WITHSCORES | {limit}>",
        "4: ZREVRANGEBYSCORE {key} {high_low} <WITHSCORES | {limit}>",
        "3: ZRANGEBYLEX {names} {a_to_z} [8: {limit} | WITHSCORES]",
        "3: ZREVRANGEBYLEX {names} {z_to_a} [{limit}]",
        "3: ZLEXCOUNT {names} {a_to_z}",
        "ZREMRANGEBYLEX {names} {a_to_z}",
        "SET other:type text; (ZRANGEBYLEX | ZLEXCOUNT | ZREMRANGEBYLEX) other:type {a_to_z}",
        "2: ZREMRANGEBYRANK {key} {index_range}",
        "2: ZREMRANGEBYSCORE {key} {low_high}",
        "5: (ZPOPMIN | ZPOPMAX) {key} [{count}]",
        "3: ZMPOP {keys} {end} <COUNT {count}>",
        "8: (ZUNION | ZINTER) {sources} [WITHSCORES]",
        "6: (ZUNIONSTORE | ZINTERSTORE) {key} {sources}",
        "3: ZDIFF {bare_sources} [WITHSCORES]",
        "2: ZDIFFSTORE {key} {bare_sources}",
        "3: ZINTERCARD {bare_sources} <LIMIT {count}>",
        "3: ZRANDMEMBER {key} ( | 4: {signed_count} [WITHSCORES])",
        "3: ZSCAN {key} {cursor} <MATCH {pattern} | {scan_count}>",
        "4: OBJECT ENCODING {key}",
        "2: (BZPOPMIN | BZPOPMAX) {key}... {timeout}",
        "2: BZMPOP {timeout} {keys} {end} <COUNT {count}>",
        "ZADD {it} 1 {member}; {blocking_pop}",
        "2: MULTI; [DEL {it};] {blocking_pop}; EXEC",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn sorted_set_commands_match_the_reference() {
    rig::compare(&[&SORTED_SETS]);
}
