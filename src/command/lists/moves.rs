//! Moving an element from the end of one list to the end of another, or of the same.

use std::time::Duration;

use smallvec::SmallVec;

use super::ends::{add, discard};
use super::{parse_end, popped, pushed};
use crate::command::{Argument, Outcome, Wait};
use crate::engine::values::{End, List};
use crate::engine::{Db, Kind};
use crate::resp::{Args, Reply};

const RIGHT_TO_LEFT: (End, End) = (End::Right, End::Left);

pub fn lmove(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    move_or_null(db, args, parse_ends(args)?, reply)
}

pub fn rpoplpush(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    move_or_null(db, args, RIGHT_TO_LEFT, reply)
}

pub fn blmove(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    move_or_wait(db, args, parse_ends(args)?, args[5].timeout(db.now)?, reply)
}

pub fn brpoplpush(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    move_or_wait(db, args, RIGHT_TO_LEFT, args[3].timeout(db.now)?, reply)
}

fn parse_ends(args: Args) -> Outcome<(End, End)> {
    Ok((parse_end(args[3])?, parse_end(args[4])?))
}

fn move_or_null(db: &mut Db, args: Args, ends: (End, End), reply: &mut Reply) -> Outcome {
    if !try_move(db, args, ends, reply)? {
        reply.null();
    }
    Ok(())
}

fn move_or_wait(
    db: &mut Db,
    args: Args,
    ends: (End, End),
    timeout: Option<Duration>,
    reply: &mut Reply,
) -> Outcome {
    match try_move(db, args, ends, reply)? {
        true => Ok(()),
        false => Err(Wait { null_is_string: true, ..Wait::new(1..2, Kind::List, timeout) }.into()),
    }
}

/// Replies with the element, if the source has one. Redis tells of the push before the pop.
fn try_move(db: &mut Db, args: Args, (from, to): (End, End), reply: &mut Reply) -> Outcome<bool> {
    let (source, target, limits) = (args[1], args[2], db.limits());
    let Some(list) = db.peek::<List>(source)? else {
        return Ok(false);
    };
    let text = SmallVec::<[u8; 256]>::from(list.outermost(from).text(&mut itoa::Buffer::new()));
    if source == target {
        let mut list = db.edit_or_create::<List>(source)?;
        list.change(pushed(to), |list| list.rotate(from, to, &text, &limits));
        list.announce(popped(from));
    } else {
        add(db.edit_or_create(target)?, to, &[&text], &limits);
        discard(db.edit_or_create(source)?, from, 1, &limits);
    }
    let name = |end: End| end.pick("LEFT", "RIGHT").as_bytes();
    db.journal_as(|draft| draft.add(&[b"LMOVE", source, target, name(from), name(to)]));
    reply.bulk(text);
    Ok(true)
}
