//! Pushing and popping. A pop writes its reply from the list, and then removes what it wrote.

use super::{parse_end, popped, pushed};
use crate::command::{Argument, MultiPop, Outcome, ReplyExt, Stop, Wait};
use crate::engine::values::{End, Limits, List};
use crate::engine::{Db, Edit, Kind};
use crate::resp::{Args, Reply};

/// The two spellings of a command are one function, since an enum cannot be its parameter.
pub const LEFT: bool = true;
pub const RIGHT: bool = false;

const fn end_at(left: bool) -> End {
    if left { End::Left } else { End::Right }
}

pub fn push<const AT_LEFT: bool>(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let limits = db.limits();
    reply.count(add(db.edit_or_create(args[1])?, end_at(AT_LEFT), &args[2..], &limits));
    Ok(())
}

pub fn pushx<const AT_LEFT: bool>(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let limits = db.limits();
    reply
        .count(db.edit(args[1])?.map_or(0, |list| add(list, end_at(AT_LEFT), &args[2..], &limits)));
    Ok(())
}

pub fn pop<const AT_LEFT: bool>(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (end, limits) = (end_at(AT_LEFT), db.limits());
    let count = match args[2..] {
        [] => None,
        [count] => Some(count.count_from(0, Stop::NOT_POSITIVE)?),
        _ => return Err(Stop::arity(end.pick("lpop", "rpop"))),
    };
    match (db.edit(args[1])?, count) {
        (Some(list), _) => take(list, end, count, reply, &limits),
        (None, Some(_)) => reply.null_array(),
        (None, None) => reply.null(),
    }
    Ok(())
}

pub fn bpop<const AT_LEFT: bool>(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let keys = 1..args.len() - 1;
    let timeout = args[keys.end].timeout(db.now)?;
    match take_from_first(db, &args[keys.clone()], end_at(AT_LEFT), None, reply)? {
        true => Ok(()),
        false => Err(Wait::new(keys, Kind::List, timeout).into()),
    }
}

pub fn lmpop(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let MultiPop { keys, end, count } = MultiPop::parse(args, 1, parse_end)?;
    if !take_from_first(db, &args[keys], end, Some(count), reply)? {
        reply.null_array();
    }
    Ok(())
}

pub fn blmpop(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let MultiPop { keys, end, count } = MultiPop::parse(args, 2, parse_end)?;
    let timeout = args[1].timeout(db.now)?;
    match take_from_first(db, &args[keys.clone()], end, Some(count), reply)? {
        true => Ok(()),
        false => Err(Wait::new(keys, Kind::List, timeout).into()),
    }
}

/// Returns the list's new length.
#[inline]
pub fn add(mut list: Edit<List>, end: End, texts: Args, limits: &Limits) -> usize {
    list.change(pushed(end), |list| (list.push(end, texts, limits), list.len())).1
}

#[inline]
pub fn discard(mut list: Edit<List>, end: End, count: usize, limits: &Limits) {
    let (_, garbage) = list.change(popped(end), |list| (count, list.discard(end, count, limits)));
    list.free_later(garbage);
}

/// Replies with one element, or given a count with an array.
#[inline]
fn take(list: Edit<List>, end: End, count: Option<usize>, reply: &mut Reply, limits: &Limits) {
    let span = end.span(count.unwrap_or(1), list.len());
    match count {
        Some(_) => {
            reply.array(span.len());
            list.items(span.clone(), end).for_each(|item| reply.item(item));
        }
        None => reply.item(list.get(span.start)),
    }
    discard(list, end, span.len(), limits);
}

/// Replies with the first key that has a list and what was taken from it, if there is one.
fn take_from_first(
    db: &mut Db,
    keys: Args,
    end: End,
    count: Option<usize>,
    reply: &mut Reply,
) -> Outcome<bool> {
    let limits = db.limits();
    for key in keys {
        let Some(list) = db.edit(key)? else { continue };
        reply.array(2);
        reply.bulk(key);
        take(list, end, count, reply, &limits);
        db.journal_as(|draft| {
            let mut digits = itoa::Buffer::new();
            let count = count.map(|it| digits.format(it).as_bytes());
            draft.add_joined(&[end.pick(b"LPOP", b"RPOP"), key], count.as_slice());
        });
        return Ok(true);
    }
    Ok(false)
}
