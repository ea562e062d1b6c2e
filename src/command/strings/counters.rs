//! Strings that hold numbers.

use crate::command::{Argument, Outcome, Stop};
use crate::engine::values::Text;
use crate::engine::{Class, Db, Event};
use crate::number::Extended;
use crate::resp::{Args, Reply};

pub fn incr(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    add(db, args[1], 1, reply)
}

pub fn decr(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    add(db, args[1], -1, reply)
}

pub fn incrby(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    add(db, args[1], args[2].integer()?, reply)
}

pub fn decrby(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let step = args[2].integer()?.checked_neg().ok_or(Stop::error("ERR decrement would overflow"));
    add(db, args[1], step?, reply)
}

pub fn incrbyfloat(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let mut text = db.edit_or_create::<Text>(args[1])?;
    let old = if text.is_new() { Some(Extended::ZERO) } else { Extended::parse(text.bytes()) };
    let (old, step) = old.zip(Extended::parse(args[2])).ok_or(Stop::NOT_FLOAT)?;
    let sum = old.sum_text(step).ok_or(Stop::NOT_FINITE)?;
    text.change(Event(Class::STRING, "incrbyfloat"), |text| text.set(&sum));
    text.journal_as(|_, draft| draft.add(&[b"SET", args[1], &sum, b"KEEPTTL"]));
    reply.bulk(sum);
    Ok(())
}

fn add(db: &mut Db, key: &[u8], step: i64, reply: &mut Reply) -> Outcome {
    let mut text = db.edit_or_create::<Text>(key)?;
    let old = if text.is_new() { 0 } else { text.bytes().integer()? };
    let new = old.checked_add(step).ok_or(Stop::OVERFLOW)?;
    text.change(Event(Class::STRING, "incrby"), |text| {
        text.set(itoa::Buffer::new().format(new).as_bytes());
    });
    reply.integer(new);
    Ok(())
}
