//! Replies to Lua values, and back. A type that Lua lacks is a table with one telling field, such
//! as `{ok = "OK"}` or `{map = {...}}`.

use super::fault::{Fault, Outcome};
use super::helpers::{MAX_DEPTH, truncate};
use super::lua::{Stack, Table, Value};
use crate::command::{MAX_REPLY_BYTES, REPLY_TOO_LARGE};
use crate::resp::{Protocol, Reply, Token, Tokens, until_zero};

/// Pushes the next reply, which was written under `protocol`.
pub fn push_reply(stack: &Stack, tokens: &mut Tokens, protocol: Protocol) -> Outcome {
    let token = tokens.next().ok_or(Fault::reply("ERR the command gave no reply"))?;
    let mut push_next = || push_reply(stack, tokens, protocol);
    match token {
        Token::Bulk(bytes) => stack.push_string(bytes),
        Token::Integer(integer) => stack.push_number(integer as f64),
        Token::Null if protocol == Protocol::Resp2 => stack.push(Value::Boolean(false)),
        Token::Null => stack.push(Value::Nil),
        Token::Boolean(boolean) => stack.push(Value::Boolean(boolean)),
        Token::Simple(text) => stack.push_wrapped("ok", || stack.push_string(text)),
        Token::Error(text) => push_error(stack, text),
        Token::BigNumber(digits) => stack.push_wrapped("big_number", || stack.push_string(digits)),
        Token::Double(text) => {
            let double = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
            stack.push_wrapped("double", || stack.push_number(double.unwrap_or(f64::NAN)))
        }
        Token::Verbatim { format, text } => stack.push_wrapped("verbatim_string", || {
            stack.push_wrapped("string", || stack.push_string(text))?;
            stack.set("format", Value::String(format))
        }),
        Token::Array(length) => {
            // Where there can be nils, a table's length depends on how it grew.
            stack.push_table(if protocol == Protocol::Resp2 { length } else { 0 })?;
            (1..=length)
                .try_for_each(|position| push_next().and_then(|()| stack.set_item(position)))
        }
        Token::Map(pairs) => {
            push_pairs(stack, "map", pairs, || push_next().and_then(|()| push_next()))
        }
        Token::Set(members) => push_pairs(stack, "set", members, || {
            push_next().and_then(|()| stack.push(Value::Boolean(true)))
        }),
    }
}

fn push_pairs(
    stack: &Stack,
    name: &str,
    count: usize,
    mut push_pair: impl FnMut() -> Outcome,
) -> Outcome {
    stack.push_wrapped(name, || {
        stack.push_table(0)?;
        (0..count).try_for_each(|_| push_pair().and_then(|()| stack.set_pair()))
    })
}

/// Pushes `{err = text}`. A text of one word has no code, and gets the usual one.
pub fn push_error(stack: &Stack, text: &[u8]) -> Outcome {
    let (code, message) = match memchr::memchr(b' ', text) {
        Some(space) => (&text[..space], &text[space + 1..]),
        None => (&b"ERR"[..], text),
    };
    stack.push_wrapped("err", || stack.push_string([code, trim_line_ends(message)].join(&b' ')))
}

pub fn trim_line_ends(mut text: &[u8]) -> &[u8] {
    while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = text {
        text = rest;
    }
    text
}

/// Writes a script's result. After a fault, what was written is incomplete.
pub fn write_reply(stack: &Stack, value: Value, reply: &mut Reply) -> Outcome {
    Writer { stack, ceiling: reply.len() + MAX_REPLY_BYTES, reply, depth: 0 }.value(value)
}

struct Writer<'a> {
    stack: &'a Stack,
    reply: &'a mut Reply,
    ceiling: usize,
    depth: usize,
}

impl Writer<'_> {
    fn value(&mut self, value: Value) -> Outcome {
        match value {
            Value::String(bytes) => self.reply.bulk(bytes),
            Value::Number(number) => self.reply.integer(truncate(number)),
            Value::Boolean(boolean) if self.stack.context().run.wants_resp3.get() => {
                self.reply.boolean(boolean)
            }
            Value::Boolean(true) => self.reply.integer(1),
            Value::Table(_) if self.depth == MAX_DEPTH => {
                return Err(Fault::bare("reached lua stack limit"));
            }
            Value::Table(table) => {
                self.depth += 1;
                self.table(table)?;
                self.depth -= 1;
            }
            _ => self.reply.null(),
        }
        // One table can be in a result many times over, so this may far outgrow Lua's memory.
        if self.reply.len() > self.ceiling {
            return Err(Fault::reply(REPLY_TOO_LARGE));
        }
        self.stack.spend(1)
    }

    fn table(&mut self, table: Table) -> Outcome {
        for name in ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"] {
            if table.field(name, |field| self.telling_field(name, field))? {
                return Ok(());
            }
        }
        // An array ends at its first nil.
        let mut length = 0;
        while table.item(length + 1, |item| Ok(!matches!(item, Value::Nil)))? {
            length += 1;
        }
        self.reply.array(length as usize);
        (1..=length).try_for_each(|position| table.item(position, |item| self.value(item)))
    }

    /// Writes the reply that a field stands for, or returns false if it stands for none.
    fn telling_field(&mut self, name: &str, field: Value) -> Outcome<bool> {
        match (name, field) {
            ("err", Value::String(text)) => self.reply.error(trim_line_ends(until_zero(text))),
            ("ok", Value::String(text)) => self.reply.simple(until_zero(text)),
            ("double", Value::Number(double)) => self.reply.double(double),
            ("big_number", Value::String(digits)) => {
                let blank = |&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte };
                self.reply.big_number(&digits.iter().map(blank).collect::<Vec<_>>());
            }
            ("verbatim_string", Value::Table(parts)) => return self.verbatim(parts),
            ("map", Value::Table(pairs)) => self.pairs(pairs, true)?,
            ("set", Value::Table(members)) => self.pairs(members, false)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn verbatim(&mut self, parts: Table) -> Outcome<bool> {
        parts.field("format", |format| {
            parts.field("string", |text| {
                let (Value::String(format), Value::String(text)) = (format, text) else {
                    return Ok(false);
                };
                let letter = |at| until_zero(format).get(at).copied().unwrap_or(b' ');
                self.reply.verbatim(std::array::from_fn(letter), text);
                Ok(true)
            })
        })
    }

    fn pairs(&mut self, table: Table, has_values: bool) -> Outcome {
        let (start, mut count) = (self.reply.mark(), 0);
        table.all(|key, value| {
            count += 1;
            self.value(key)?;
            if has_values {
                self.value(value)?;
            }
            Ok(true)
        })?;
        self.reply
            .insert_at(start, |reply| if has_values { reply.map(count) } else { reply.set(count) });
        Ok(())
    }
}
