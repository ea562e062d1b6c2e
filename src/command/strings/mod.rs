//! Strings: whole, in parts, as counters, and compared.

mod counters;
mod parts;
mod subsequence;
mod whole;

pub(super) use parts::string_range;

use super::{Command, Keys, commands};

const PAIRS: Keys = Keys::Range(1, -1, 2);

pub const COMMANDS: &[Command] = commands! {
    "get",          2, READ | FAST,          Keys::FIRST,     whole::get,            "Returns a string";
    "set",         -3, WRITE | GROWS,        Keys::FIRST,     whole::set,            "Stores a string in the place of any value";
    "setnx",        3, WRITE | GROWS | FAST, Keys::FIRST,     whole::msetnx,         "Stores a string if its key is free";
    "setex",        4, WRITE | GROWS,        Keys::FIRST,     whole::setex,          "Stores a string for some seconds";
    "psetex",       4, WRITE | GROWS,        Keys::FIRST,     whole::psetex,         "Stores a string for some milliseconds";
    "getset",       3, WRITE | GROWS | FAST, Keys::FIRST,     whole::getset,         "Stores a string and returns the old one";
    "getdel",       2, WRITE | FAST,         Keys::FIRST,     whole::getdel,         "Returns a string and removes it";
    "getex",       -2, WRITE | FAST,         Keys::FIRST,     whole::getex,          "Returns a string and changes when it expires";
    "mget",        -2, READ | FAST,          Keys::ALL,       whole::mget,           "Returns several strings";
    "mset",        -3, WRITE | GROWS,        PAIRS,           whole::mset,           "Stores several strings at once";
    "msetnx",      -3, WRITE | GROWS,        PAIRS,           whole::msetnx,         "Stores several strings if all their keys are free";
    "strlen",       2, READ | FAST,          Keys::FIRST,     parts::strlen,         "Returns the length of a string";
    "append",       3, WRITE | GROWS | FAST, Keys::FIRST,     parts::append,         "Adds to the end of a string";
    "getrange",     4, READ,                 Keys::FIRST,     parts::getrange,       "Returns a part of a string";
    "substr",       4, READ,                 Keys::FIRST,     parts::getrange,       "The old name of GETRANGE";
    "setrange",     4, WRITE | GROWS,        Keys::FIRST,     parts::setrange,       "Overwrites a part of a string";
    "incr",         2, WRITE | GROWS | FAST, Keys::FIRST,     counters::incr,        "Adds one to an integer";
    "decr",         2, WRITE | GROWS | FAST, Keys::FIRST,     counters::decr,        "Subtracts one from an integer";
    "incrby",       3, WRITE | GROWS | FAST, Keys::FIRST,     counters::incrby,      "Adds to an integer";
    "decrby",       3, WRITE | GROWS | FAST, Keys::FIRST,     counters::decrby,      "Subtracts from an integer";
    "incrbyfloat",  3, WRITE | GROWS | FAST, Keys::FIRST,     counters::incrbyfloat, "Adds to a decimal number";
    "lcs",         -3, READ,                 Keys::FIRST_TWO, subsequence::lcs,      "Finds the longest subsequence of two strings";
};
