//! Commands whose reply is up to chance or a hash function, and takes more questions to judge.

use std::collections::BTreeSet;

use super::pair::Pair;
use super::unspecified;
use crate::support::{Client, Command, Value};

/// More than any iteration here needs, so that a cursor that goes round fails the test.
const MOST_PAGES: usize = 10_000;

pub type Dialogue = fn(&mut Pair, &Command);

pub fn for_command(command: &Command) -> Option<Dialogue> {
    match command.name().as_str() {
        "RANDOMKEY" | "SRANDMEMBER" | "HRANDFIELD" | "ZRANDMEMBER" => Some(|pair, command| {
            pick(pair, command);
        }),
        "SPOP" => Some(pop),
        "SCAN" | "SSCAN" | "HSCAN" | "ZSCAN" => Some(scan),
        _ => None,
    }
}

/// Checks that Levee picks as many as the reference does, in the same form, from what is there,
/// and none twice unless the count is negative. Returns the replies, unless they pick nothing.
fn pick(pair: &mut Pair, command: &Command) -> Option<[Value; 2]> {
    let has_values = command.0.len() > 3;
    let listing = match command.name().as_str() {
        "RANDOMKEY" => "KEYS *".into(),
        "HRANDFIELD" => command.on_key(if has_values { "HGETALL" } else { "HKEYS" }, ""),
        "ZRANDMEMBER" => {
            command.on_key("ZRANGE", if has_values { "0 -1 WITHSCORES" } else { "0 -1" })
        }
        _ => command.on_key("SMEMBERS", ""),
    };
    let population = leaves(&pair.ask(unspecified::with_companions(listing)).pop().unwrap());
    let replies = pair.run(command);
    pair.compare(command, replies.each_ref().map(form));
    let picks = leaves(&replies[0]);
    if picks.is_empty() {
        return None;
    }
    let width = 1 + usize::from(has_values);
    let distinct: BTreeSet<_> = picks.chunks(width).collect();
    if !distinct.is_subset(&population.chunks(width).collect()) {
        pair.fail("Levee picks what is not there", command, &replies);
    }
    if distinct.len() * width < picks.len() && command.integer(2).is_some_and(|count| count > 0) {
        pair.fail("Levee picks something twice", command, &replies);
    }
    Some(replies)
}

/// Makes the reference lose the members that Levee popped, in place of its own.
fn pop(pair: &mut Pair, command: &Command) {
    let Some(replies) = pick(pair, command) else { return };
    let [ours, theirs] = replies.each_ref().map(leaves);
    let reference = &mut pair.clients()[1];
    reference
        .pipeline([("SADD", theirs), ("SREM", ours)].map(|(name, members)| {
            command.on_key(name, "").args(members.iter().map(Value::bytes))
        }));
    pair.ask(unspecified::forget_order(command));
    pair.submit(command.on_key("SMEMBERS", ""));
}

/// Compares whole iterations. A packed collection comes in one page, which must be the same.
fn scan(pair: &mut Pair, command: &Command) {
    let name = command.name();
    let cursor_at = if name == "SCAN" { 1 } else { 2 };
    let is_packed = name != "SCAN"
        && unspecified::are_packed(&pair.run(&command.on_key("OBJECT ENCODING", "")));
    let mut replies = pair.run(command);
    if !is_packed && replies.iter().all(|reply| matches!(reply, Value::Array(_))) {
        // Any other cursor means something only to the server that gave it out.
        if command.integer(cursor_at) != Some(0) {
            return;
        }
        let width = if matches!(name.as_str(), "HSCAN" | "ZSCAN") { 2 } else { 1 };
        for (client, reply) in pair.clients().iter_mut().zip(&mut replies) {
            *reply = finish_iteration(client, command, cursor_at, reply.clone(), width);
        }
    }
    pair.compare(command, replies);
}

/// All that an iteration finds, in order and once each.
fn finish_iteration(
    client: &mut Client,
    command: &Command,
    cursor_at: usize,
    mut page: Value,
    width: usize,
) -> Value {
    let mut found = BTreeSet::new();
    let mut next = command.clone();
    for _ in 0..MOST_PAGES {
        found.extend(page[1].items().chunks(width).map(<[Value]>::to_vec));
        if page[0] == Value::bulk("0") {
            return Value::Array(found.into_iter().flatten().collect());
        }
        next.0[cursor_at] = page[0].bytes().to_vec();
        page = client.run(&next);
    }
    Value::Error("the iteration does not end".into())
}

/// The strings and doubles in a reply, at any depth.
fn leaves(reply: &Value) -> Vec<Value> {
    match reply {
        Value::Array(items) | Value::Set(items) => items.iter().flat_map(leaves).collect(),
        Value::Map(pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).cloned().collect(),
        Value::Bulk(_) | Value::Double(_) => vec![reply.clone()],
        _ => Vec::new(),
    }
}

/// A reply with its strings and doubles blanked.
fn form(reply: &Value) -> Value {
    match reply {
        Value::Array(items) => Value::Array(items.iter().map(form).collect()),
        Value::Set(items) => Value::Set(items.iter().map(form).collect()),
        Value::Bulk(_) => Value::bulk("?"),
        Value::Double(_) => Value::Double("?".into()),
        other => other.clone(),
    }
}
