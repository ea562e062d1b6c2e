//! Commands on whole databases: listing, counting, emptying and swapping them.

use super::{Argument, Command, Keys, Outcome, Scan, Stop, commands};
use crate::engine::values::Item;
use crate::engine::{DATABASES, Db};
use crate::resp::{Args, Reply};

pub const GENERIC: &[Command] = commands! {
    "keys",       2, READ | ALONE, Keys::None, keys,      "Returns every key that matches a pattern";
    "scan",      -2, READ | ALONE, Keys::None, scan,      "Goes through the keys, a few at a time";
    "randomkey",  1, READ | ALONE, Keys::None, randomkey, "Returns a key picked at random";
};

pub const SERVER: &[Command] = commands! {
    "dbsize",    1, READ | FAST | ALONE,  Keys::None, dbsize,   "Counts the keys in the database";
    "flushdb",  -1, WRITE | ALONE,        Keys::None, flushdb,  "Empties the database";
    "flushall", -1, WRITE | ALONE,        Keys::None, flushall, "Empties databases 0 to 15";
    "swapdb",    3, WRITE | FAST | ALONE, Keys::None, swapdb,   "Exchanges two databases";
};

/// The row cache is not among those that a key can be sent to.
pub fn database_at(index: i64) -> Outcome<usize> {
    let index = usize::try_from(index).ok().filter(|&it| it < DATABASES);
    index.ok_or(Stop::error("ERR DB index is out of range"))
}

fn keys(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (scan, mark, mut len) = (Scan::whole(args[1])?, reply.mark(), 0);
    db.scan(scan.cursor, scan.count, |entry| {
        if scan.matches(entry.key()) {
            reply.bulk(entry.key());
            len += 1;
        }
    });
    reply.insert_at(mark, |reply| reply.array(len));
    Ok(())
}

fn scan(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let scan = Scan::of_keys(args)?;
    scan.answer(reply, |page| {
        db.scan(scan.cursor, scan.count, |entry| {
            if scan.kind.is_none_or(|kind| kind == entry.kind()) {
                page.offer(Item::Bytes(entry.key()));
            }
        })
    });
    Ok(())
}

fn randomkey(db: &mut Db, _: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_or_null(db.random_key());
    Ok(())
}

fn dbsize(db: &mut Db, _: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.size(db.index).keys);
    Ok(())
}

fn flushdb(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    check_flush_mode(&args[1..])?;
    db.flush(db.index);
    reply.ok();
    Ok(())
}

fn flushall(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    check_flush_mode(&args[1..])?;
    (0..DATABASES).for_each(|database| db.flush(database));
    reply.ok();
    Ok(())
}

/// SYNC and ASYNC are alike: the keys go at once, and another thread frees them.
pub fn check_flush_mode(options: Args) -> Outcome {
    match options {
        [] => Ok(()),
        [mode] if mode.is("sync") || mode.is("async") => Ok(()),
        _ => Err(Stop::SYNTAX),
    }
}

fn swapdb(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let index = |word: &[u8], error| {
        word.integer().ok().filter(|&it| i32::try_from(it).is_ok()).ok_or(Stop::error(error))
    };
    let first = index(args[1], "ERR invalid first DB index")?;
    let second = index(args[2], "ERR invalid second DB index")?;
    db.swap(database_at(first)?, database_at(second)?);
    reply.ok();
    Ok(())
}
