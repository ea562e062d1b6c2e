//! Commands on keys of any type: removing, finding, renaming and copying them.

use super::databases::database_at;
use super::{Argument, Command, Keys, Outcome, Stop, Words, commands};
use crate::engine::Db;
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "del",      -2, WRITE,         Keys::ALL,       del,      "Removes keys";
    "unlink",   -2, WRITE | FAST,  Keys::ALL,       del,      "Removes keys, as DEL does";
    "exists",   -2, READ | FAST,   Keys::ALL,       exists,   "Counts the keys that exist";
    "touch",    -2, READ | FAST,   Keys::ALL,       touch,    "Marks keys as just used";
    "type",      2, READ | FAST,   Keys::FIRST,     type_of,  "Returns the type of a key's value";
    "rename",    3, WRITE,         Keys::FIRST_TWO, rename,   "Renames a key, replacing any other";
    "renamenx",  3, WRITE | FAST,  Keys::FIRST_TWO, renamenx, "Renames a key if the name is free";
    "copy",     -3, WRITE | GROWS, Keys::FIRST_TWO, copy,     "Copies a value to another key";
    "move",      3, WRITE | FAST,  Keys::FIRST,     move_key, "Moves a key to another database";
};

const SAME_OBJECT: Stop = Stop::error("ERR source and destination objects are the same");

fn del(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(count_keys(db, args, |db, key| db.remove(key)));
    Ok(())
}

fn exists(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(count_keys(db, args, |db, key| db.inspect(key).is_some()));
    Ok(())
}

fn touch(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    // Even for a client that has asked for its reads not to count.
    let touches = std::mem::replace(&mut db.touches, true);
    reply.count(count_keys(db, args, |db, key| db.entry(key).is_some()));
    db.touches = touches;
    Ok(())
}

fn type_of(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.simple(db.inspect(args[1]).map_or("none", |entry| entry.kind().name()));
    Ok(())
}

fn rename(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    rename_key(db, args[1], args[2], true)?;
    reply.ok();
    Ok(())
}

fn renamenx(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.flag(rename_key(db, args[1], args[2], false)?);
    Ok(())
}

fn rename_key(db: &mut Db, from: &[u8], to: &[u8], replaces: bool) -> Outcome<bool> {
    db.peek_entry(from).ok_or(Stop::NO_SUCH_KEY)?;
    Ok(from != to && (replaces || db.peek_entry(to).is_none()) && db.rename(from, to))
}

fn copy(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (from, to, mut words) = (args[1], args[2], Words(&args[3..]));
    let (mut target, mut replaces) = (db.index, false);
    while let Some(option) = words.option() {
        match &*option {
            b"replace" => replaces = true,
            b"db" => target = parse_database(words.value()?)?,
            _ => return Err(Stop::SYNTAX),
        }
    }
    if from == to && target == db.index {
        return Err(SAME_OBJECT);
    }
    let is_wanted = replaces || is_free(db, target, to);
    let copy = db.entry(from).filter(|_| is_wanted).map(|entry| entry.duplicate(to));
    reply.flag(copy.map(|copy| db.within(target, |db| db.insert_copy(to, copy))).is_some());
    Ok(())
}

fn move_key(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (key, target) = (args[1], parse_database(args[2])?);
    if target == db.index {
        return Err(SAME_OBJECT);
    }
    reply.flag(is_free(db, target, key) && db.move_to(key, target));
    Ok(())
}

fn is_free(db: &mut Db, database: usize, key: &[u8]) -> bool {
    db.within(database, |db| db.peek_entry(key).is_none())
}

fn parse_database(word: &[u8]) -> Outcome<usize> {
    database_at(word.integer_in(i32::MIN.into()..=i32::MAX.into())?)
}

fn count_keys(db: &mut Db, args: Args, counts: impl Fn(&mut Db, &[u8]) -> bool) -> usize {
    let mut count = 0;
    db.for_each_key(args[1..].as_chunks().0, |db, [key]| count += usize::from(counts(db, key)));
    count
}
