//! HyperLogLogs, which estimate how many distinct elements they have been given.

use super::{Command, Keys, Outcome, Stop, commands};
use crate::engine::values::Limits;
use crate::engine::values::hyperloglog::{HyperLogLog, Invalid, Union};
use crate::engine::{Class, Db, Event};
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "pfadd",   -2, WRITE | GROWS | FAST, Keys::FIRST, pfadd,   "Adds elements to a HyperLogLog";
    "pfcount", -2, READ,                 Keys::ALL,   pfcount, "Estimates how many distinct elements HyperLogLogs have had";
    "pfmerge", -2, WRITE | GROWS,        Keys::ALL,   pfmerge, "Merges HyperLogLogs into the first";
};

const PFADD: Event = Event(Class::STRING, "pfadd");
/// Caching a count changes the string, as WATCH sees, but is of no class that can be subscribed to.
const PFCOUNT: Event = Event(Class::empty(), "pfcount");

impl From<Invalid> for Stop {
    fn from(invalid: Invalid) -> Self {
        Self::error(match invalid {
            Invalid::Header => "WRONGTYPE Key is not a valid HyperLogLog string value.",
            Invalid::Registers => "INVALIDOBJ Corrupted HLL object detected",
        })
    }
}

fn pfadd(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.flag(raise(db, args[1], |sketch, max_sparse_bytes| {
        sketch.add(&args[2..], max_sparse_bytes)
    })?);
    Ok(())
}

/// Tells whether the key is new, or `change` says that it has changed.
fn raise(
    db: &mut Db,
    key: &[u8],
    change: impl FnOnce(&mut HyperLogLog, usize) -> Result<bool, Invalid>,
) -> Outcome<bool> {
    let max_sparse_bytes = db.limits().hyperloglog_sparse_max_bytes;
    let mut sketch = db.edit_or_create::<HyperLogLog>(key)?;
    let (is_new, was_dense) = (sketch.is_new(), sketch.is_dense());
    let changed = sketch.change(PFADD, |it| change(it, max_sparse_bytes).map(|it| it || is_new));
    // Some elements may have got in before a failure. Redis tells no client, but a replay must know.
    let is_partial = changed == Err(Invalid::Registers) && sketch.change_quietly(|_| true);
    // The setting decides what bytes the string has, and a replay assumes its default.
    let is_tuned = max_sparse_bytes != Limits::default().hyperloglog_sparse_max_bytes;
    if is_partial || (changed.is_ok() && is_tuned && !was_dense) {
        sketch.journal_as(|it, draft| draft.add(&[b"SET", key, it.bytes(), b"KEEPTTL"]));
    }
    Ok(changed?)
}

fn pfcount(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let count = match args[1..] {
        [key] => count_of(db, key)?,
        _ => {
            let mut union = Union::default();
            gather(db, &args[1..], &mut union)?;
            union.count()
        }
    };
    reply.integer(count);
    Ok(())
}

fn count_of(db: &mut Db, key: &[u8]) -> Outcome<i64> {
    let Some(sketch) = db.get::<HyperLogLog>(key)? else {
        return Ok(0);
    };
    if let Some(count) = sketch.cached_count()? {
        return Ok(count);
    }
    let count = sketch.count()?;
    db.edit_or_create::<HyperLogLog>(key)?.change(PFCOUNT, |sketch| sketch.cache(count));
    Ok(count)
}

fn pfmerge(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let mut union = Union::default();
    gather(db, &args[1..], &mut union)?;
    raise(db, args[1], |sketch, max_sparse_bytes| {
        sketch.raise_to(&union, max_sparse_bytes).map(|()| true)
    })?;
    reply.ok();
    Ok(())
}

fn gather(db: &mut Db, keys: Args, union: &mut Union) -> Outcome {
    for key in keys {
        if let Some(sketch) = db.get(key)? {
            union.include(sketch)?;
        }
    }
    Ok(())
}
