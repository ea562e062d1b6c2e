//! MULTI, EXEC, DISCARD and WATCH, around the commands of whatever other families are in the run.

use super::lists::LISTS;
use super::rig::{self, Family};
use super::strings::STRINGS;

pub const TRANSACTIONS: Family = Family {
    name: "transaction",
    small_encodings: &[],
    holes: &[
        (
            "watched",
            "WATCH shared:{1..4} string:{1..4}... list:{1..4}... set:{1..4}... hash:{1..4}...
            zset:{1..4}... stream:{1..2} bitmap:{1..4}... hyperloglog:{1..4}... key:{1..6}...",
        ),
        (
            "refused",
            "NOSUCH {word}*0..2 | GET | SET {key} | OBJECT NOTHING | EXEC now | DISCARD now",
        ),
        ("misplaced", "MULTI | WATCH {key} | UNWATCH"),
        ("failing", "SET {it} text; (INCR {it} | LPOP {it} | SET {it} a b)"),
        (
            "change",
            "SET {it} {value} [NX | XX] | DEL {it} | GET {it} | PERSIST {it} | RENAME {it} {key}
            | PEXPIREAT {it} {unix_milliseconds} | COPY {key} {it} [REPLACE] | MOVE {it} 1
            | SELECT 1; SET {it} 1; SELECT 0 | SWAPDB {0..2} {0..2}
            | (3: PING | FLUSHDB | FLUSHALL)",
        ),
    ],
    // Each ends with an EXEC, so that no transaction is open between steps.
    templates: &[
        "10: MULTI; {any}*0..5; EXEC",
        "2: MULTI; {any}*0..3; DISCARD; EXEC",
        "3: MULTI; {any}*0..2; {refused}; {any}*0..2; [DISCARD;] EXEC",
        "2: MULTI; {any}*0..2; {misplaced}; {any}*0..2; EXEC",
        "2: MULTI; {any}*0..2; {failing}; {any}*0..2; EXEC",
        "MULTI; SELECT 1; {any}; [SELECT 0;] EXEC; DBSIZE; SELECT 0",
        // A client's own commands count as changes, and those that change nothing must not.
        "14: {watched}; {any}; MULTI; PING; EXEC",
        "6: WATCH {it} [{key}]; {change}; MULTI; {any}; EXEC",
        "3: WATCH {it}; SET {it} 1;
            (UNWATCH | MULTI; DISCARD | MULTI; EXEC | EXEC | DISCARD | WATCH {it});
            MULTI; [UNWATCH;] [{refused};] INCR {it}; EXEC",
        "2: (EXEC | DISCARD | UNWATCH [now] | WATCH | MULTI now); EXEC",
    ],
};

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn transactions_match_the_reference() {
    rig::compare(&[&TRANSACTIONS, &STRINGS, &LISTS]);
}
