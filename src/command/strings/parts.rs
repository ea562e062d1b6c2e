//! Reading and writing parts of a string.

use std::ops::Range;

use crate::command::{Argument, Outcome, Stop};
use crate::engine::values::Text;
use crate::engine::{Class, Db, Event};
use crate::resp::{Args, Reply};

const TOO_LONG: Stop = Stop::error("ERR string exceeds maximum allowed size (proto-max-bulk-len)");

pub fn strlen(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.get::<Text>(args[1])?.map_or(0, |text| text.bytes().len()));
    Ok(())
}

pub fn append(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (tail, max_len) = (args[2], db.limits().longest_string());
    let mut text = db.edit_or_create::<Text>(args[1])?;
    let (len, is_new) = (text.bytes().len(), text.is_new());
    if len + tail.len() > max_len {
        return Err(TOO_LONG);
    }
    text.change(Event(Class::STRING, "append"), |text| match is_new {
        true => text.set(tail),
        false => text.splice(len..len, tail.len()).copy_from_slice(tail),
    });
    reply.count(len + tail.len());
    Ok(())
}

pub fn getrange(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (start, end) = (args[2].integer()?, args[3].integer()?);
    let bytes = db.get(args[1])?.map_or(&[][..], Text::bytes);
    let is_backward = end < start && start < 0;
    reply.bulk(if is_backward { &[] } else { &bytes[string_range(start, end, bytes.len())] });
    Ok(())
}

pub fn setrange(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let offset = usize::try_from(args[2].integer()?)
        .map_err(|_| Stop::error("ERR offset is out of range"))?;
    let (part, max_len) = (args[3], db.limits().longest_string());
    let mut text = db.edit_or_create::<Text>(args[1])?;
    if !part.is_empty() {
        let end = offset.checked_add(part.len()).filter(|&it| it <= max_len).ok_or(TOO_LONG)?;
        text.change(Event(Class::STRING, "setrange"), |text| {
            text.grown_to(end)[offset..end].copy_from_slice(part);
        });
    }
    reply.count(text.bytes().len());
    Ok(())
}

/// The places from `start` to `end`, both included, among `len`. Negative ones count from the end.
/// Unlike in a list's range, an `end` before the first place stands for the first.
pub fn string_range(start: i64, end: i64, len: usize) -> Range<usize> {
    let resolve = |index: i64| match usize::try_from(index) {
        Ok(index) => index,
        Err(_) => len.saturating_add_signed(index as isize),
    };
    let end = len.min(resolve(end) + 1);
    resolve(start).min(end)..end
}
