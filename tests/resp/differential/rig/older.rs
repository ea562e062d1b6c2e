//! All that is done differently when the reference is Redis 7.0, which is what Debian has.
//!
//! Levee answers as Valkey 9 does. Where 7.0 would store something else, the step is left out.
//! Where it only answers otherwise, its answer is accepted. Any other server that is not Valkey 9
//! or later gets the same allowances.

use std::io::Write;
use std::sync::Once;

use super::unspecified::children;
use crate::support::{Command, Reference, Value};

const NOTICE: &str = "
The reference is not Valkey 9, so the differential tests leave out: encodings; the digits of scores;
hexadecimal and padded floats; ZRANK WITHSCORE; numeric SORT with STORE; XSETID; the creation and
activity of stream consumers, and the lag of groups; MULTI and WATCH in a transaction; whether WATCH
ignores a write that changes nothing; and the text or precedence of a few errors.
";

/// How an error begins in Valkey, and how it begins in 7.0.
const REWORDED_ERRORS: &[(&str, &str)] = &[
    ("ERR member ", "ERR could not decode requested zset member"),
    ("ERR timeout is out of range", "ERR timeout is negative"),
    ("ERR Unbalanced 'xread", "ERR Unbalanced XREAD"),
    ("ERR The ID specified in XADD", "ERR Elements are too large"),
];

/// Added to XINFO, or counted differently, since 7.0.
const NEWER_FIELDS: [&str; 4] = ["active-time", "inactive", "entries-read", "lag"];

pub fn detect(reference: &Reference) -> bool {
    static NOTIFY: Once = Once::new();
    let info = reference.connect().run("INFO server");
    let version = info.text().split_once("valkey_version:").and_then(|(_, it)| it.split_once('.'));
    let is_older = version.is_none_or(|(major, _)| major.parse::<u32>().unwrap() < 9);
    if is_older {
        // Unlike `eprintln`, this shows when the test passes too.
        NOTIFY.call_once(|| std::io::stderr().write_all(NOTICE.as_bytes()).unwrap());
    }
    is_older
}

/// What is sent in place of a step.
pub fn adapt(step: Vec<Command>) -> Vec<Command> {
    if step.iter().any(has_another_effect) || nests_in_a_transaction(&step) {
        return Vec::new();
    }
    step.into_iter()
        .flat_map(|command| [create_consumers(&command), vec![command]].concat())
        .collect()
}

fn has_another_effect(command: &Command) -> bool {
    let name = command.name();
    match name.as_str() {
        "CONFIG" => command.word(2).starts_with(b"set-max-listpack"),
        "LREM" => command.integer(2) == Some(i64::MIN),
        "LPOS" => (3..command.0.len()).any(|at| command.integer(at) == Some(i64::MIN)),
        // 7.0 has another idea of a number: an empty string is one.
        "SORT" => command.has(&["STORE"]) && !command.has(&["ALPHA"]),
        // It lets the last ID fall below a deleted one.
        "XSETID" => true,
        "ZRANK" | "ZREVRANK" => command.0.len() > 3,
        _ => has_loose_float(command),
    }
}

pub fn has_loose_float(command: &Command) -> bool {
    let is_loose = |word: &Vec<u8>| {
        let number = word.strip_prefix(b"(").unwrap_or(word);
        number.starts_with(b"0x") || number.starts_with(b" ")
    };
    ["Z", "GEO"].iter().any(|it| command.name().starts_with(it)) && command.0.iter().any(is_loose)
}

/// Valkey fails the transaction for this, and 7.0 only the command.
fn nests_in_a_transaction(step: &[Command]) -> bool {
    let mut is_open = false;
    step.iter().any(|command| {
        let (name, was_open) = (command.name(), is_open);
        match (name.as_str(), command.0.len()) {
            ("MULTI", 1) => is_open = true,
            ("EXEC", _) | ("DISCARD", 1) => is_open = false,
            _ => {}
        }
        was_open && (name == "MULTI" || name == "WATCH")
    })
}

/// 7.0 creates a consumer only once it has something to give it.
fn create_consumers(command: &Command) -> Vec<Command> {
    let after = |keyword| command.positions(&[keyword]).last().map(|at| at + 1);
    let (keys, at) = match (command.name().as_str(), after("STREAMS"), after("GROUP")) {
        ("XCLAIM" | "XAUTOCLAIM", ..) => (1..2, 2),
        ("XREADGROUP", Some(first_key), Some(group)) => (first_key..command.0.len(), group),
        _ => return Vec::new(),
    };
    let create = |key| {
        Command::from("XGROUP CREATECONSUMER").args([key, at, at + 1].map(|it| command.word(it)))
    };
    keys.map(create).collect()
}

pub fn reconcile(command: &Command, replies: &mut [Value; 2]) {
    if command.name() == "XINFO" {
        replies.iter_mut().for_each(remove_newer_fields);
    }
    let [ours, theirs] = replies;
    if is_known_difference(command, ours, theirs) {
        *theirs = ours.clone();
    }
    if ["Z", "BZ", "GEO"].iter().any(|start| command.name().starts_with(start)) {
        align_doubles(ours, theirs);
    }
}

fn is_known_difference(command: &Command, ours: &Value, theirs: &Value) -> bool {
    match (command.name().as_str(), ours, theirs) {
        // 7.0 has fewer encodings, and changes between them at other moments.
        ("OBJECT", Value::Bulk(_), Value::Bulk(_)) => true,
        // It shares small integers between keys.
        ("OBJECT", _, Value::Integer(2_147_483_647)) => true,
        ("SORT" | "SORT_RO", Value::Error(text), _)
        | ("SORT" | "SORT_RO", _, Value::Error(text))
            if text.contains("into double") =>
        {
            true
        }
        // To WATCH, it counts some commands as changes that change nothing.
        ("EXEC", _, _) => theirs.is_missing() && ours.to_string() == "[+PONG]",
        // Valkey checks these commands' arguments sooner, or by other rules.
        ("BITCOUNT" | "BITPOS" | "SCAN" | "SSCAN" | "HSCAN" | "ZSCAN", Value::Error(_), _) => true,
        (_, _, Value::Error(text)) if text == "ERR invalid cursor" => true,
        ("GETEX", Value::Error(_), Value::Error(_) | Value::NullBulk | Value::Null) => true,
        (_, Value::Error(ours), Value::Error(theirs)) => REWORDED_ERRORS
            .iter()
            .any(|(new, old)| ours.starts_with(new) && theirs.starts_with(old)),
        _ => false,
    }
}

/// 7.0 prints a double with 17 digits, where fewer would do.
fn align_doubles(ours: &mut Value, theirs: &mut Value) {
    let number = |value: &Value| str::from_utf8(value.bytes()).ok()?.parse::<f64>().ok();
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| align_doubles(ours, theirs));
        }
        (ours @ Value::Bulk(_), theirs @ Value::Bulk(_))
        | (ours @ Value::Double(_), theirs @ Value::Double(_))
            if number(ours).is_some() && number(ours) == number(theirs) =>
        {
            *theirs = ours.clone();
        }
        _ => {}
    }
}

fn remove_newer_fields(reply: &mut Value) {
    let is_newer = |name: &Value| NEWER_FIELDS.map(Value::bulk).contains(name);
    match reply {
        Value::Map(pairs) => pairs.retain(|(name, _)| !is_newer(name)),
        Value::Array(items) => {
            *items = items.chunks(2).filter(|it| !is_newer(&it[0])).flatten().cloned().collect();
        }
        _ => {}
    }
    children(reply).into_iter().for_each(|(_, child)| remove_newer_fields(child));
}
