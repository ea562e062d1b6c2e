//! Commands that are never sent, since they would hang a server, make it allocate without bound,
//! race with its clock, or get an answer that Levee should not copy. They are judged as they will
//! be sent, after any garbling.

use super::words::integer;
use crate::support::Command;

/// Timeouts that are over at once, or refused.
const BRIEF_SECONDS: [&str; 7] = ["0.001", "1e-3", "-1", "soon", "", "nan", "1e30"];
const BRIEF_MILLISECONDS: [&str; 4] = ["1", "-1", "soon", "1.5"];
/// No test runs for this long, so a longer time neither passes nor is reached.
const LONG_SECONDS: i64 = 1000;
const LONG_MILLISECONDS: i64 = LONG_SECONDS * 1000;

pub fn are_absent(step: &[Command]) -> bool {
    // A scenario is trusted to prepare for these: with data, a transaction or a future ID.
    if let [command] = step
        && (may_wait_long(command) || command.name() == "XADD" && command.has(&["*"]))
    {
        return false;
    }
    !step
        .iter()
        .any(|command| is_huge(command) || races_with_the_clock(command) || is_no_guide(command))
}

/// The words that say how long a command may block.
pub fn timeouts(command: &Command) -> impl Iterator<Item = &[u8]> {
    let positions = match command.name().as_str() {
        "BLPOP" | "BRPOP" | "BRPOPLPUSH" | "BLMOVE" | "BZPOPMIN" | "BZPOPMAX" => {
            vec![command.0.len() - 1]
        }
        "BLMPOP" | "BZMPOP" => vec![1],
        "XREAD" | "XREADGROUP" => command.positions(&["BLOCK"]).map(|at| at + 1).collect(),
        _ => Vec::new(),
    };
    positions.into_iter().map(|at| command.word(at))
}

pub fn may_wait_long(command: &Command) -> bool {
    let brief: &[&str] =
        if command.name().starts_with('X') { &BRIEF_MILLISECONDS } else { &BRIEF_SECONDS };
    timeouts(command).any(|timeout| brief.iter().all(|it| it.as_bytes() != timeout))
}

fn is_huge(command: &Command) -> bool {
    // Higher offsets are refused, but for those in units of a width, which may wrap around.
    let is_far = |index| match command.word(index) {
        [b'#', rest @ ..] => integer(rest).is_some_and(|it| it.unsigned_abs() > 1000),
        word => integer(word).is_some_and(|it| (20_000..1 << 32).contains(&it)),
    };
    match command.name().as_str() {
        "SETRANGE" | "SETBIT" => is_far(2),
        "BITFIELD" => command.positions(&["SET", "INCRBY"]).any(|at| is_far(at + 2)),
        "SRANDMEMBER" | "HRANDFIELD" | "ZRANDMEMBER" => {
            command.integer(2).is_some_and(|count| (i64::MIN + 1..-1000).contains(&count))
        }
        _ => false,
    }
}

fn is_no_guide(command: &Command) -> bool {
    match command.name().as_str() {
        // Valkey 9.1 cuts the index to 32 bits, and may then overwrite an element.
        "LSET" => command.integer(2).is_some_and(|index| i32::try_from(index).is_err()),
        // After a negative offset it finds nothing in a packed set, and something in a large one.
        name if name.starts_with('Z') && name.contains("RANGE") => {
            command.positions(&["LIMIT"]).any(|at| command.integer(at + 1).is_some_and(|it| it < 0))
        }
        // These forms are newer than 7.2.
        "BITCOUNT" => command.0.len() == 3,
        "XREAD" | "XREADGROUP" => command.has(&["+"]),
        _ => false,
    }
}

fn races_with_the_clock(command: &Command) -> bool {
    let is_short = |index, long| command.integer(index).is_some_and(|it| (1..long).contains(&it));
    let is_short_after = |word, long| command.positions(&[word]).any(|at| is_short(at + 1, long));
    match command.name().as_str() {
        "SET" | "GETEX" => {
            is_short_after("EX", LONG_SECONDS) || is_short_after("PX", LONG_MILLISECONDS)
        }
        "SETEX" | "EXPIRE" => is_short(2, LONG_SECONDS),
        "PSETEX" | "PEXPIRE" => is_short(2, LONG_MILLISECONDS),
        "XCLAIM" | "XAUTOCLAIM" => is_short(4, LONG_MILLISECONDS),
        "XPENDING" => is_short_after("IDLE", LONG_MILLISECONDS),
        _ => false,
    }
}
