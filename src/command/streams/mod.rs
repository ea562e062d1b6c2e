//! Streams and their consumer groups.

mod claim;
mod consumer;
mod entries;
mod groups;
mod ids;
mod info;
mod pending;
mod read;
mod replies;

use super::{Command, Keys, Outcome, Stop, commands};
use crate::engine::values::Stream;
use crate::engine::values::stream::Group;
use crate::engine::{Class, Db, Event};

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

fn no_key_or_group(key: &[u8], group: &[u8], place: &str) -> Stop {
    let place = place.as_bytes();
    Stop::joined(&[b"NOGROUP No such key '", key, b"' or consumer group '", group, b"'", place])
}

fn no_group(key: &[u8], group: &[u8]) -> Stop {
    Stop::joined(&[b"NOGROUP No such consumer group '", group, b"' for key name '", key, b"'"])
}
