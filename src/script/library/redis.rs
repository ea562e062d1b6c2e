//! `redis`, also called `server`: the script's way to the data.

use smallvec::SmallVec;

use crate::number::DoubleText;
use crate::resp::{Args, Tokens, until_zero};
use crate::script::cache::digest;
use crate::script::convert::{push_error, push_reply};
use crate::script::fault::{Fault, Outcome};
use crate::script::lua::{Stack, Table, Value};

const MAX_LOG_BYTES: usize = 4096;
/// A string that is in Lua's memory once can be given for every argument.
const MAX_REQUEST_BYTES: usize = 1 << 30;

const CONSTANTS: [(&str, u32); 10] = [
    ("LOG_DEBUG", 0),
    ("LOG_VERBOSE", 1),
    ("LOG_NOTICE", 2),
    ("LOG_WARNING", 3),
    ("REPL_NONE", 0),
    ("REPL_AOF", 1),
    ("REPL_SLAVE", 2),
    ("REPL_REPLICA", 2),
    ("REPL_ALL", 3),
    ("REDIS_VERSION_NUM", 0x07_02_04),
];

pub fn add(stack: &Stack, _: Option<Table>) -> Outcome {
    for (name, value) in CONSTANTS {
        stack.set(name, Value::Number(value.into()))?;
    }
    stack.set("REDIS_VERSION", Value::String(b"7.2.4"))?;
    stack.set_natives(&[
        ("call", |stack| if call(stack)? { Ok(()) } else { Err(Fault::Thrown) }),
        ("pcall", protected_call),
        ("error_reply", error_reply),
        ("status_reply", status_reply),
        ("sha1hex", sha1_hex),
        ("log", log),
        ("setresp", set_protocol),
        ("set_repl", set_replication),
        ("acl_check_cmd", check_permission),
        // Effects are all that is ever replicated, and there is no debugger.
        ("replicate_commands", |stack| stack.push(Value::Boolean(true))),
        ("breakpoint", |stack| stack.push(Value::Boolean(false))),
        ("debug", |_| Ok(())),
    ])
}

/// Shows `run` the arguments as a request. Numbers keep all their digits, unlike in Lua's strings.
fn with_request<R>(stack: &Stack, run: impl FnOnce(Args) -> Outcome<R>) -> Outcome<R> {
    if stack.argument_count() == 0 {
        return Err(Fault::reply("ERR Please specify at least one argument for this call"));
    }
    let mut digits = SmallVec::<[u8; 128]>::new();
    let mut words = SmallVec::<[&[u8]; 16]>::new();
    // For each number, its place among the words and its length in `digits`.
    let mut numbers = SmallVec::<[(usize, usize); 8]>::new();
    for index in 0..stack.argument_count() {
        match stack.argument(index + 1) {
            Value::String(word) => words.push(word),
            Value::Number(number) => {
                let mut room = DoubleText::default();
                // Adding zero takes the sign from a negative zero.
                let text = room.format(number + 0.0);
                digits.extend_from_slice(text);
                numbers.push((index, text.len()));
                words.push(b"");
            }
            _ => return Err(Fault::reply("ERR Command arguments must be strings or integers")),
        }
    }
    if words.iter().map(|word| word.len()).sum::<usize>() > MAX_REQUEST_BYTES {
        return Err(Fault::reply("ERR Command arguments are larger than 1 GB in all"));
    }
    let mut rest = &digits[..];
    for (index, length) in numbers {
        (words[index], rest) = rest.split_at(length);
    }
    run(&words)
}

/// Pushes a command's reply, and says whether it succeeded.
fn call(stack: &Stack) -> Outcome<bool> {
    let run = &stack.context().run;
    if run.is_killed.get() {
        return Err(Fault::KILLED);
    }
    let protocol = run.protocol();
    let (has_succeeded, length) = with_request(stack, |request| {
        stack.with_host(|host| {
            let reply = host.call(request, protocol);
            push_reply(stack, &mut Tokens(reply), protocol)?;
            Ok((!reply.starts_with(b"-"), reply.len()))
        })
    })?;
    stack.spend(length).map(|()| has_succeeded)
}

fn protected_call(stack: &Stack) -> Outcome {
    match call(stack) {
        Err(Fault::Reply(text)) if !stack.context().run.is_killed.get() => {
            push_error(stack, text.as_bytes())
        }
        outcome => outcome.map(drop),
    }
}

/// Gives `push` the one argument if that is a string, and otherwise returns an error table.
fn reply_from_text(stack: &Stack, push: impl FnOnce(&[u8]) -> Outcome) -> Outcome {
    match stack.argument(1) {
        Value::String(text) if stack.argument_count() == 1 => push(text),
        _ => push_error(stack, b"ERR wrong number or type of arguments"),
    }
}

fn error_reply(stack: &Stack) -> Outcome {
    reply_from_text(stack, |text| {
        push_error(stack, until_zero(text.strip_prefix(b"-").unwrap_or(text)))
    })
}

fn status_reply(stack: &Stack) -> Outcome {
    reply_from_text(stack, |text| stack.push_wrapped("ok", || stack.push_string(text)))
}

fn sha1_hex(stack: &Stack) -> Outcome {
    if stack.argument_count() != 1 {
        return Err(Fault::reply("ERR wrong number of arguments"));
    }
    let bytes = stack.as_string(1).unwrap_or_default();
    stack.spend(bytes.len() / 16)?;
    stack.push_string(digest(bytes))
}

fn log(stack: &Stack) -> Outcome {
    if stack.argument_count() < 2 {
        return Err(Fault::reply("ERR server.log() requires two arguments or more."));
    }
    let level = stack
        .as_number(1)
        .ok_or(Fault::reply("ERR First argument must be a number (log level)."))?;
    // Quoted and escaped, so that a script cannot pass its text off as another line of the log.
    let text = || {
        let mut line = Vec::new();
        for word in (2..=stack.argument_count()).filter_map(|number| stack.as_string(number)) {
            line.extend((!line.is_empty()).then_some(b' '));
            line.extend(word.iter().take(MAX_LOG_BYTES.saturating_sub(line.len())));
        }
        String::from_utf8_lossy(&line).into_owned()
    };
    match level as i64 {
        0 => tracing::trace!(text = ?text(), "script"),
        1 => tracing::debug!(text = ?text(), "script"),
        2 => tracing::info!(text = ?text(), "script"),
        3 => tracing::warn!(text = ?text(), "script"),
        _ => return Err(Fault::reply("ERR Invalid log level.")),
    }
    Ok(())
}

/// The one argument as an integer; zero if it is no number.
fn setting(stack: &Stack, usage: &'static str) -> Outcome<i64> {
    match stack.argument_count() {
        1 => Ok(stack.as_number(1).unwrap_or(0.0) as i64),
        _ => Err(Fault::reply(usage)),
    }
}

fn set_protocol(stack: &Stack) -> Outcome {
    let version = setting(stack, "ERR server.setresp() requires one argument.")?;
    if !matches!(version, 2 | 3) {
        return Err(Fault::reply("ERR RESP version must be 2 or 3."));
    }
    stack.context().run.wants_resp3.set(version == 3);
    Ok(())
}

/// The flags are checked, and have no effect.
fn set_replication(stack: &Stack) -> Outcome {
    match setting(stack, "ERR server.set_repl() requires one argument.")? {
        0..=3 => Ok(()),
        _ => Err(Fault::reply(
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        )),
    }
}

/// There are no ACL rules, so every command that exists is permitted.
fn check_permission(stack: &Stack) -> Outcome {
    if !with_request(stack, |request| stack.with_host(|host| Ok(host.knows(request))))? {
        return Err(Fault::reply("ERR Invalid command passed to server.acl_check_cmd()"));
    }
    stack.push(Value::Boolean(true))
}
