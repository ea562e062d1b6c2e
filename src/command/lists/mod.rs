//! Lists. `ends` pushes and pops, `moves` takes from one list for another, and `middle` goes by
//! index or by value.

mod ends;
mod middle;
mod moves;

use super::{Argument, Command, Keys, Outcome, Stop, commands};
use crate::engine::values::End::{self, Left, Right};
use crate::engine::{Class, Event};
use ends::{LEFT, RIGHT, blmpop, bpop, lmpop, pop, push, pushx};
use middle::{lindex, linsert, llen, lpos, lrange, lrem, lset, ltrim};
use moves::{blmove, brpoplpush, lmove, rpoplpush};

const ALL_BUT_LAST: Keys = Keys::Range(1, -2, 1);

pub const COMMANDS: &[Command] = commands! {
    "lpush",      -3, WRITE | GROWS | FAST,     Keys::FIRST,      push::<LEFT>,   "Adds at the left";
    "rpush",      -3, WRITE | GROWS | FAST,     Keys::FIRST,      push::<RIGHT>,  "Adds at the right";
    "lpushx",     -3, WRITE | GROWS | FAST,     Keys::FIRST,      pushx::<LEFT>,  "Adds at the left, if the list exists";
    "rpushx",     -3, WRITE | GROWS | FAST,     Keys::FIRST,      pushx::<RIGHT>, "Adds at the right, if the list exists";
    "lpop",       -2, WRITE | FAST,             Keys::FIRST,      pop::<LEFT>,    "Takes from the left";
    "rpop",       -2, WRITE | FAST,             Keys::FIRST,      pop::<RIGHT>,   "Takes from the right";
    "lmpop",      -4, WRITE,                    Keys::Counted(1), lmpop,          "Takes from the first list that exists";
    "blpop",      -3, WRITE | BLOCKING,         ALL_BUT_LAST,     bpop::<LEFT>,   "Takes from the left, or waits to";
    "brpop",      -3, WRITE | BLOCKING,         ALL_BUT_LAST,     bpop::<RIGHT>,  "Takes from the right, or waits to";
    "blmpop",     -5, WRITE | BLOCKING,         Keys::Counted(2), blmpop,         "Does LMPOP, or waits to";
    "lmove",       5, WRITE | GROWS,            Keys::FIRST_TWO,  lmove,          "Moves an element between lists' ends";
    "rpoplpush",   3, WRITE | GROWS,            Keys::FIRST_TWO,  rpoplpush,      "Does LMOVE from right to left";
    "blmove",      6, WRITE | GROWS | BLOCKING, Keys::FIRST_TWO,  blmove,         "Does LMOVE, or waits to";
    "brpoplpush",  4, WRITE | GROWS | BLOCKING, Keys::FIRST_TWO,  brpoplpush,     "Does RPOPLPUSH, or waits to";
    "llen",        2, READ | FAST,              Keys::FIRST,      llen,           "Counts a list's elements";
    "lindex",      3, READ,                     Keys::FIRST,      lindex,         "Returns the element at an index";
    "lrange",      4, READ,                     Keys::FIRST,      lrange,         "Returns a range of elements";
    "lpos",       -3, READ,                     Keys::FIRST,      lpos,           "Finds the indexes of a value";
    "lset",        4, WRITE | GROWS,            Keys::FIRST,      lset,           "Replaces the element at an index";
    "linsert",     5, WRITE | GROWS,            Keys::FIRST,      linsert,        "Adds an element beside another";
    "lrem",        4, WRITE,                    Keys::FIRST,      lrem,           "Removes elements by value";
    "ltrim",       4, WRITE,                    Keys::FIRST,      ltrim,          "Keeps only a range of elements";
};

fn parse_end(word: &[u8]) -> Outcome<End> {
    match &*word.keyword() {
        b"left" => Ok(Left),
        b"right" => Ok(Right),
        _ => Err(Stop::SYNTAX),
    }
}

fn pushed(end: End) -> Event {
    Event(Class::LIST, end.pick("lpush", "rpush"))
}

fn popped(end: End) -> Event {
    Event(Class::LIST, end.pick("lpop", "rpop"))
}
