//! Streams and their consumer groups.

mod claim;
mod entries;
mod groups;
mod ids;
mod info;
mod pending;
mod read;
mod replies;

use super::{Command, Keys, Outcome, Stop, commands};
use crate::engine::values::Stream;
use crate::engine::values::stream::{Group, Log, Name};
use crate::engine::{Class, Db, Edit, Effect, Event, Millis};

const STREAMS: Keys = Keys::Found(read::keys);

pub const COMMANDS: &[Command] = commands! {
    "xadd",       -5, WRITE | GROWS | FAST, Keys::FIRST, entries::xadd,       "Adds an entry to a stream";
    "xlen",        2, READ | FAST,          Keys::FIRST, entries::xlen,       "Counts a stream's entries";
    "xrange",     -4, READ,                 Keys::FIRST, entries::xrange,     "Returns the entries between two ids";
    "xrevrange",  -4, READ,                 Keys::FIRST, entries::xrevrange,  "Returns the entries between two ids, newest first";
    "xdel",       -3, WRITE | FAST,         Keys::FIRST, entries::xdel,       "Removes entries by their ids";
    "xtrim",      -4, WRITE,                Keys::FIRST, entries::xtrim,      "Removes a stream's oldest entries";
    "xsetid",     -3, WRITE | GROWS | FAST, Keys::FIRST, entries::xsetid,     "Sets a stream's last id and its counters";
    "xread",      -4, READ | BLOCKING,      STREAMS,     read::xread,         "Returns the entries after an id, or waits for some";
    "xreadgroup", -7, WRITE | BLOCKING,     STREAMS,     read::xreadgroup,    "Gives a consumer its group's new entries, or its own pending ones";
    "xack",       -4, WRITE | FAST,         Keys::FIRST, pending::xack,       "Acknowledges pending entries";
    "xpending",   -3, READ,                 Keys::FIRST, pending::xpending,   "Sums up or lists a group's pending entries";
    "xclaim",     -6, WRITE | FAST,         Keys::FIRST, claim::xclaim,       "Hands pending entries to a consumer by their ids";
    "xautoclaim", -6, WRITE | FAST,         Keys::FIRST, claim::xautoclaim,   "Looks for idle pending entries, and hands them to a consumer";

    "xgroup|create",         -5, WRITE | GROWS, Keys::SECOND, groups::create,          "Creates a consumer group";
    "xgroup|setid",          -5, WRITE,         Keys::SECOND, groups::set_id,          "Sets how far a group has read";
    "xgroup|destroy",         4, WRITE,         Keys::SECOND, groups::destroy,         "Removes a group";
    "xgroup|createconsumer",  5, WRITE | GROWS, Keys::SECOND, groups::create_consumer, "Adds a consumer to a group";
    "xgroup|delconsumer",     5, WRITE,         Keys::SECOND, groups::delete_consumer, "Removes a consumer and its pending entries";
    "xinfo|stream",          -3, READ,          Keys::SECOND, info::stream,            "Describes a stream";
    "xinfo|groups",           3, READ,          Keys::SECOND, info::groups,            "Describes a stream's groups";
    "xinfo|consumers",        4, READ,          Keys::SECOND, info::consumers,         "Describes a group's consumers";
};

const fn event(name: &'static str) -> Event {
    Event(Class::STREAM, name)
}

fn find_group<'a>(db: &'a mut Db, key: &[u8], name: &[u8]) -> Outcome<&'a Group> {
    let group = db.get::<Stream>(key)?.and_then(|stream| stream.group(name));
    group.ok_or_else(|| no_key_or_group(key, name, ""))
}

/// Changes a group on behalf of a consumer, which is created if need be. Returns nothing if there is
/// no such group.
fn as_consumer<T: Effect>(
    stream: &mut Edit<Stream>,
    [group, consumer]: [&[u8]; 2],
    now: Millis,
    change: impl FnOnce(&mut Group, &Log, Name) -> T,
) -> Option<T> {
    let mut is_new = false;
    let (_, outcome) = stream.change_quietly(|stream| {
        let outcome = stream.edit_group(group, |group, log| {
            let name;
            (name, is_new) = group.meet(consumer, now);
            change(group, log, name)
        });
        (is_new || outcome.as_ref().is_some_and(T::happened), outcome)
    });
    if is_new {
        stream.announce(event("xgroup-createconsumer"));
    }
    outcome
}

fn no_key_or_group(key: &[u8], group: &[u8], place: &str) -> Stop {
    let place = place.as_bytes();
    Stop::joined(&[b"NOGROUP No such key '", key, b"' or consumer group '", group, b"'", place])
}

fn no_group(key: &[u8], group: &[u8]) -> Stop {
    Stop::joined(&[b"NOGROUP No such consumer group '", group, b"' for key name '", key, b"'"])
}
