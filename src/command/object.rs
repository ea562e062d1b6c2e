//! Questions about how a value is kept. None of them counts as a use of the key.

use super::{Argument, Command, Keys, Outcome, Stop, Words, commands};
use crate::engine::values::{Hash, List, Set, SortedSet, Stream, Text, Value};
use crate::engine::{Db, Entry, Kind};
use crate::resp::{Args, Reply};

pub const GENERIC: &[Command] = commands! {
    "object|encoding", 3, READ, Keys::SECOND, encoding, "Returns Redis's name for a value's layout";
    "object|freq",     3, READ, Keys::SECOND, freq,     "Returns the logarithm of a key's uses";
    "object|idletime", 3, READ, Keys::SECOND, idletime, "Returns the seconds since a key was used";
    "object|refcount", 3, READ, Keys::SECOND, refcount, "Returns 1, since keys share no values";
};

pub const SERVER: &[Command] = commands! {
    "memory|usage", -3, READ, Keys::SECOND, usage, "Returns the bytes that a key and its value take";
};

fn encoding(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    fn of<V: Value>(entry: &Entry) -> &'static str {
        V::ref_cast(entry).encoding()
    }
    reply.bulk_or_null(db.peek_entry(args[2]).map(|entry| match entry.kind() {
        Kind::String => of::<Text>(entry),
        Kind::List => of::<List>(entry),
        Kind::Set => of::<Set>(entry),
        Kind::SortedSet => of::<SortedSet>(entry),
        Kind::Hash => of::<Hash>(entry),
        Kind::Stream => of::<Stream>(entry),
    }));
    Ok(())
}

fn freq(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (options, now) = (db.options, db.now);
    measure(db, args[2], reply, |entry| match options.policy.counts_uses() {
        true => Ok(entry.heat().frequency(now, options.frequency).into()),
        false => Err(untracked("is not selected, access frequency")),
    })
}

fn idletime(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (policy, now) = (db.options.policy, db.now);
    measure(db, args[2], reply, |entry| match policy.counts_uses() {
        true => Err(untracked("is selected, idle time")),
        false => Ok(entry.heat().usage(now).idle_seconds as usize),
    })
}

fn refcount(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    measure(db, args[2], reply, |_| Ok(1))
}

/// SAMPLES is only checked, since every value knows its whole size.
fn usage(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let mut words = Words(&args[3..]);
    while words.accept("samples") {
        if words.value()?.integer()? < 0 {
            return Err(Stop::SYNTAX);
        }
    }
    words.end()?;
    measure(db, args[2], reply, |entry| Ok(entry.footprint() + size_of::<Entry>()))
}

fn measure(
    db: &mut Db,
    key: &[u8],
    reply: &mut Reply,
    measure: impl FnOnce(&Entry) -> Outcome<usize>,
) -> Outcome {
    match db.peek_entry(key) {
        Some(entry) => reply.count(measure(entry)?),
        None => reply.null(),
    }
    Ok(())
}

fn untracked(what: &str) -> Stop {
    Stop::from(format!(
        "ERR An LFU maxmemory policy {what} not tracked. Please note that when switching between \
         policies at runtime LRU and LFU data will take some time to adjust."
    ))
}
