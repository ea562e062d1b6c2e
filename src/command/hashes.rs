//! Hashes.

use std::cell::OnceCell;

use rand::Rng;

use super::pick::{Pool, pick};
use super::{Argument, Command, Keys, Outcome, ReplyExt, Stop, commands, scan_collection};
use crate::engine::values::{Hash, Item};
use crate::engine::{Class, Db, Event};
use crate::number::Extended;
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "hset",         -4, WRITE | GROWS | FAST, Keys::FIRST, hset,         "Sets fields, and counts the new ones";
    "hmset",        -4, WRITE | GROWS | FAST, Keys::FIRST, hmset,        "Sets fields";
    "hsetnx",        4, WRITE | GROWS | FAST, Keys::FIRST, hsetnx,       "Sets a field unless it is there";
    "hincrby",       4, WRITE | GROWS | FAST, Keys::FIRST, hincrby,      "Adds an integer to a field's value";
    "hincrbyfloat",  4, WRITE | GROWS | FAST, Keys::FIRST, hincrbyfloat, "Adds a decimal number to a field's value";
    "hdel",         -3, WRITE | FAST,         Keys::FIRST, hdel,         "Removes fields";
    "hget",          3, READ | FAST,          Keys::FIRST, hget,         "Returns a field's value";
    "hmget",        -3, READ | FAST,          Keys::FIRST, hmget,        "Returns the values of several fields";
    "hexists",       3, READ | FAST,          Keys::FIRST, hexists,      "Tells whether a field is there";
    "hlen",          2, READ | FAST,          Keys::FIRST, hlen,         "Counts a hash's fields";
    "hstrlen",       3, READ | FAST,          Keys::FIRST, hstrlen,      "Returns the length of a field's value";
    "hkeys",         2, READ,                 Keys::FIRST, hkeys,        "Returns all fields";
    "hvals",         2, READ,                 Keys::FIRST, hvals,        "Returns all values";
    "hgetall",       2, READ,                 Keys::FIRST, hgetall,      "Returns all fields with their values";
    "hrandfield",   -2, READ,                 Keys::FIRST, pick::<Hash>, "Returns fields at random";
    "hscan",        -3, READ,                 Keys::FIRST, hscan,        "Walks through a hash, a few fields at a time";
};

const HSET: Event = Event(Class::HASH, "hset");

fn hset(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(set_fields(db, args, "hset")?);
    Ok(())
}

fn hmset(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    set_fields(db, args, "hmset")?;
    reply.ok();
    Ok(())
}

/// Returns how many are new.
fn set_fields(db: &mut Db, args: Args, command: &str) -> Outcome<usize> {
    let (pairs, []) = args[2..].as_chunks() else {
        return Err(Stop::arity(command));
    };
    let packing = db.limits().hash;
    let ((), added) = db.edit_or_create::<Hash>(args[1])?.change(HSET, |hash| {
        hash.expect(pairs.len(), packing);
        ((), pairs.iter().filter(|[field, value]| hash.insert(field, value, packing)).count())
    });
    Ok(added)
}

fn hsetnx(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let packing = db.limits().hash;
    let if_absent = |old: Option<Item>| old.is_none().then(|| Item::of(args[3])).ok_or(());
    let mut hash = db.edit_or_create::<Hash>(args[1])?;
    reply.flag(hash.change(HSET, |hash| hash.update(args[2], packing, if_absent)).is_ok());
    Ok(())
}

fn hincrby(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (step, packing) = (args[3].integer()?, db.limits().hash);
    let add = |old: Option<Item>| -> Outcome<Item> {
        let old = old.map_or(Some(0), Item::integer);
        let old = old.ok_or(Stop::error("ERR hash value is not an integer"))?;
        let sum = old.checked_add(step).ok_or(Stop::OVERFLOW)?;
        reply.integer(sum);
        Ok(Item::Integer(sum))
    };
    let mut hash = db.edit_or_create::<Hash>(args[1])?;
    hash.change(Event(Class::HASH, "hincrby"), |hash| hash.update(args[2], packing, add).map(drop))
}

fn hincrbyfloat(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let step = Extended::parse(args[3]).ok_or(Stop::NOT_FLOAT)?;
    if !step.is_finite() {
        return Err(Stop::error("ERR value is NaN or Infinity"));
    }
    let (text, packing) = (OnceCell::new(), db.limits().hash);
    let add = |old: Option<Item>| -> Outcome<Item> {
        let parse = |old: Item| Extended::parse(old.text(&mut itoa::Buffer::new()));
        let old = old.map_or(Some(Extended::ZERO), parse);
        let old = old.ok_or(Stop::error("ERR hash value is not a float"))?;
        let sum = old.sum_text(step).ok_or(Stop::NOT_FINITE)?;
        reply.bulk(&sum);
        Ok(Item::of(text.get_or_init(|| sum)))
    };
    let event = Event(Class::HASH, "hincrbyfloat");
    let mut hash = db.edit_or_create::<Hash>(args[1])?;
    hash.change(event, |hash| hash.update(args[2], packing, add).map(drop))?;
    if let Some(sum) = text.get() {
        hash.journal_as(|_, draft| draft.add(&[b"HSET", args[1], args[2], sum]));
    }
    Ok(())
}

fn hdel(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let remove = |hash: &mut Hash| args[2..].iter().filter(|field| hash.remove(field)).count();
    let hash = db.edit::<Hash>(args[1])?;
    reply.count(hash.map_or(0, |mut hash| hash.change(Event(Class::HASH, "hdel"), remove)));
    Ok(())
}

fn hget(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.item_or_null(value_of(db, args)?);
    Ok(())
}

fn hexists(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.flag(value_of(db, args)?.is_some());
    Ok(())
}

fn hstrlen(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(value_of(db, args)?.map_or(0, |value| value.text(&mut itoa::Buffer::new()).len()));
    Ok(())
}

/// The value that a request of the form `key field` names.
#[inline]
fn value_of<'d>(db: &'d mut Db, args: Args) -> Outcome<Option<Item<'d>>> {
    Ok(db.get::<Hash>(args[1])?.and_then(|hash| hash.get(args[2])))
}

fn hmget(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (hash, fields) = (db.get::<Hash>(args[1])?, &args[2..]);
    reply.array(fields.len());
    fields.iter().for_each(|field| reply.item_or_null(hash.and_then(|hash| hash.get(field))));
    Ok(())
}

fn hlen(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.get(args[1])?.map_or(0, Hash::len));
    Ok(())
}

fn hkeys(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    write_all(db.get(args[1])?, reply, Reply::array, |reply, field, _| reply.item(field));
    Ok(())
}

fn hvals(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    write_all(db.get(args[1])?, reply, Reply::array, |reply, _, value| reply.item(value));
    Ok(())
}

fn hgetall(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    write_all(db.get(args[1])?, reply, Reply::map, |reply, field, value| {
        reply.item(field);
        reply.item(value);
    });
    Ok(())
}

fn write_all(
    hash: Option<&Hash>,
    reply: &mut Reply,
    header: fn(&mut Reply, usize),
    write: impl Fn(&mut Reply, Item, Item),
) {
    header(reply, hash.map_or(0, Hash::len));
    hash.into_iter().flat_map(Hash::iter).for_each(|(field, value)| write(reply, field, value));
}

fn hscan(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    scan_collection(db, args, reply, |hash: &Hash, page| {
        hash.scan(page.scan.cursor, page.scan.count, |field, value| {
            if page.offer(field) {
                page.add(value);
            }
        })
    })
}

impl Pool for Hash {
    type Detail<'a> = Item<'a>;

    const WITH_DETAILS: Option<&'static str> = Some("withvalues");

    fn size(&self) -> usize {
        self.len()
    }

    fn is_sequential(&self) -> bool {
        self.is_packed()
    }

    fn elements(&self) -> impl Iterator<Item = (Item<'_>, Item<'_>)> {
        self.iter()
    }

    fn draw(&self, rng: &mut impl Rng) -> Option<(Item<'_>, Item<'_>)> {
        self.random(rng)
    }

    fn write_detail(value: Item, reply: &mut Reply) {
        reply.item(value);
    }
}
