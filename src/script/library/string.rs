//! Lua's `string`, with the functions that could run for ever replaced by ones that can be killed.

use std::ops::Range;

use memchr::memmem;

use super::adopt;
use super::pattern::{Captured, Matcher};
use crate::number::format_significant;
use crate::resp::until_zero;
use crate::script::fault::{Fault, Outcome};
use crate::script::lua::{Stack, Table, Value};

pub fn add(stack: &Stack, stock: Option<Table>) -> Outcome {
    adopt(stack, stock, "byte char dump format len lower reverse sub upper", &[])?;
    stack.set_natives(&[
        ("find", find),
        ("gfind", each_match),
        ("gmatch", each_match),
        ("gsub", substitute),
        ("match", first_match),
        ("rep", repeat),
    ])
}

fn repeat(stack: &Stack) -> Outcome {
    let piece = stack.string(1)?;
    let count = usize::try_from(stack.integer(2)?).unwrap_or(0);
    let length = piece.len().saturating_mul(count);
    // Once here, and once as Lua's copy.
    stack.afford(length.saturating_mul(2))?;
    stack.spend(length / 16)?;
    stack.push_string(piece.repeat(count))
}

/// The pattern without its anchor, and whether it had one. As in Lua 5.1, a zero byte ends it.
fn unanchor(pattern: &[u8]) -> (&[u8], bool) {
    let pattern = until_zero(pattern);
    pattern.strip_prefix(b"^").map_or((pattern, false), |rest| (rest, true))
}

/// The subject, the pattern and the offset that `find` and `match` take.
fn search(stack: &Stack) -> Outcome<(&[u8], &[u8], usize)> {
    let (subject, pattern) = (stack.string(1)?, stack.string(2)?);
    let (length, start) = (subject.len() as i64, stack.integer_or(3, 1)?);
    let offset = if start < 0 { length + start } else { start - 1 };
    Ok((subject, pattern, offset.clamp(0, length) as usize))
}

fn push_captured(stack: &Stack, captured: Captured) -> Outcome {
    match captured {
        Captured::Text(text) => stack.push_string(text),
        Captured::Position(position) => stack.push_size(position),
    }
}

/// Pushes every capture, or at least this many, and says how many.
fn push_captures(
    stack: &Stack,
    matcher: &Matcher,
    whole: &Range<usize>,
    least: usize,
) -> Outcome<usize> {
    let count = matcher.capture_count().max(least);
    (0..count).try_for_each(|index| push_captured(stack, matcher.captured(index, whole)?))?;
    Ok(count)
}

fn find(stack: &Stack) -> Outcome {
    let (subject, pattern, from) = search(stack)?;
    let mut matcher = Matcher::new(stack, subject);
    let is_special = |byte| b"^$*+?.([%-".contains(byte);
    let found = if stack.argument(4).is_true() || !until_zero(pattern).iter().any(is_special) {
        memmem::find(&subject[from..], pattern).map(|at| from + at..from + at + pattern.len())
    } else {
        let (pattern, is_anchored) = unanchor(pattern);
        matcher.find(pattern, from, is_anchored)?
    };
    let Some(found) = found else { return stack.push(Value::Nil) };
    stack.push_size(found.start + 1)?;
    stack.push_size(found.end)?;
    push_captures(stack, &matcher, &found, 0).map(drop)
}

fn first_match(stack: &Stack) -> Outcome {
    let (subject, pattern, from) = search(stack)?;
    let (pattern, is_anchored) = unanchor(pattern);
    let mut matcher = Matcher::new(stack, subject);
    match matcher.find(pattern, from, is_anchored)? {
        Some(found) => push_captures(stack, &matcher, &found, 1).map(drop),
        None => stack.push(Value::Nil),
    }
}

/// Returns an iterator, which has captured `{subject, pattern, offset}`.
fn each_match(stack: &Stack) -> Outcome {
    stack.push_table(3)?;
    for number in [1, 2] {
        stack.string(number)?;
        stack.push_argument(number)?;
        stack.set_item(number)?;
    }
    stack.push_size(0)?;
    stack.set_item(3)?;
    stack.push_closure(next_match)
}

fn next_match(stack: &Stack) -> Outcome {
    let Value::Table(state) = stack.captured() else { return Ok(()) };
    state.item(1, |subject| {
        state.item(2, |pattern| {
            let from = state.item(3, |from| {
                Ok(if let Value::Number(from) = from { from as usize } else { 0 })
            })?;
            let (Value::String(subject), Value::String(pattern)) = (subject, pattern) else {
                return Ok(());
            };
            let mut matcher = Matcher::new(stack, subject);
            let Some(found) = matcher.find(until_zero(pattern), from, false)? else {
                return Ok(());
            };
            stack.push(Value::Table(state))?;
            stack.push_size(found.end + usize::from(found.is_empty()))?;
            stack.set_item(3)?;
            stack.take(|_| ());
            push_captures(stack, &matcher, &found, 1).map(drop)
        })
    })
}

fn substitute(stack: &Stack) -> Outcome {
    let subject = stack.string(1)?;
    let (pattern, is_anchored) = unanchor(stack.string(2)?);
    let most = stack.integer_or(4, i64::MAX)?;
    let template = stack.as_string(3);
    if template.is_none() && !matches!(stack.argument(3), Value::Table(_) | Value::Function(_)) {
        return Err(Fault::argument(3, "string/function/table expected"));
    }
    let mut matcher = Matcher::new(stack, subject);
    let mut result = Vec::with_capacity(subject.len());
    let (mut copied, mut from, mut count) = (0, 0, 0);
    while count < most
        && let Some(found) = matcher.find(pattern, from, is_anchored)?
    {
        stack.append(&mut result, &subject[copied..found.start])?;
        let whole = &subject[found.clone()];
        match template {
            Some(template) => expand(stack, template, &matcher, &found, whole, &mut result)?,
            None => {
                stack.holding(&result, || push_replacement(stack, &matcher, &found))?;
                stack
                    .take(|replacement| add_replacement(stack, replacement, whole, &mut result))?;
            }
        }
        (copied, from, count) = (found.end, found.end + usize::from(found.is_empty()), count + 1);
        if is_anchored {
            break;
        }
    }
    stack.append(&mut result, &subject[copied..])?;
    stack.push_string(result)?;
    stack.push_number(count as f64)
}

/// Adds a template, in which `%1` to `%9` are the captures and `%0` is the whole match.
fn expand(
    stack: &Stack,
    mut template: &[u8],
    matcher: &Matcher,
    found: &Range<usize>,
    whole: &[u8],
    result: &mut Vec<u8>,
) -> Outcome {
    stack.spend(template.len())?;
    while let Some(at) = memchr::memchr(b'%', template) {
        stack.append(result, &template[..at])?;
        match template.get(at + 1).copied().unwrap_or(0) {
            b'0' => stack.append(result, whole)?,
            digit @ b'1'..=b'9' => match matcher.captured(usize::from(digit - b'1'), found)? {
                Captured::Text(text) => stack.append(result, text)?,
                Captured::Position(at) => result.extend(itoa::Buffer::new().format(at).bytes()),
            },
            other => result.push(other),
        }
        template = template.get(at + 2..).unwrap_or_default();
    }
    stack.append(result, template)
}

/// Asks the table or function that `gsub` was given.
fn push_replacement(stack: &Stack, matcher: &Matcher, found: &Range<usize>) -> Outcome {
    if let Value::Table(table) = stack.argument(3) {
        push_captured(stack, matcher.captured(0, found)?)?;
        return stack.index(table);
    }
    stack.push_argument(3)?;
    stack.call(push_captures(stack, matcher, found, 1)?)
}

fn add_replacement(
    stack: &Stack,
    replacement: Value,
    whole: &[u8],
    result: &mut Vec<u8>,
) -> Outcome {
    match replacement {
        Value::Nil | Value::Boolean(false) => stack.append(result, whole),
        Value::String(text) => stack.append(result, text),
        Value::Number(number) => {
            format_significant(number, 14, result);
            Ok(())
        }
        other => Err(Fault::new(format!("invalid replacement value (a {})", other.type_name()))),
    }
}
