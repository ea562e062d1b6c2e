//! Strings as arrays of bits. Bit zero is the highest of the first byte, and beyond a string's end
//! all bits are zeros.

mod bits;
mod fields;

use std::ops::Range;

use super::strings::string_range;
use super::{Argument, Command, Keys, Outcome, Stop, commands};
use crate::engine::values::{Text, Value};
use crate::engine::{Class, Db, Event};
use crate::number::parse_integer;
use crate::resp::{Args, Reply};
use bits::Operator;

const FROM_SECOND: Keys = Keys::Range(2, -1, 1);

pub const COMMANDS: &[Command] = commands! {
    "getbit",       3, READ | FAST,   Keys::FIRST, getbit,              "Returns one bit of a string";
    "setbit",       4, WRITE | GROWS, Keys::FIRST, setbit,              "Sets or clears one bit of a string";
    "bitcount",    -2, READ,          Keys::FIRST, bitcount,            "Counts the bits that are set";
    "bitpos",      -3, READ,          Keys::FIRST, bitpos,              "Finds the first set or clear bit";
    "bitop",       -4, WRITE | GROWS, FROM_SECOND, bitop,               "Combines strings bit by bit, and stores the result";
    "bitfield",    -2, WRITE | GROWS, Keys::FIRST, fields::bitfield,    "Reads and writes integers of any width in a string";
    "bitfield_ro", -2, READ | FAST,   Keys::FIRST, fields::bitfield_ro, "Reads integers of any width in a string";
};

const SETBIT: Event = Event(Class::STRING, "setbit");

fn getbit(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let offset = bit_offset(args[2], 1, db)?;
    reply.flag(db.get::<Text>(args[1])?.is_some_and(|text| bits::get(text.bytes(), offset)));
    Ok(())
}

fn setbit(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let offset = bit_offset(args[2], 1, db)?;
    let bit = match args[3] {
        b"0" => false,
        b"1" => true,
        _ => return Err(Stop::error("ERR bit is not an integer or out of range")),
    };
    let mut text = db.edit_or_create::<Text>(args[1])?;
    let (old, grows) = (bits::get(text.bytes(), offset), offset / 8 >= text.bytes().len());
    text.change(SETBIT, |text| {
        bits::set(text.grown_to(offset / 8 + 1), offset, bit);
        grows || old != bit
    });
    reply.flag(old);
    Ok(())
}

fn bitcount(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let span = Span::read(&args[2..])?;
    let bytes = db.get(args[1])?.map_or(&[][..], Text::bytes);
    let is_backward = span.end.is_some_and(|end| end < span.start && span.start < 0);
    reply.count(if is_backward { 0 } else { bits::count(bytes, span.bits_of(bytes)) });
    Ok(())
}

fn bitpos(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let bit = match args[2].integer()? {
        0 => false,
        1 => true,
        _ => return Err(Stop::error("ERR The bit argument must be 1 or 0.")),
    };
    let span = Span::read(&args[3..])?;
    let found = match db.get(args[1])?.map(Text::bytes) {
        None => (!bit).then_some(0),
        Some(bytes) => {
            let range = span.bits_of(bytes);
            let reaches_padding = !bit && span.end.is_none() && !range.is_empty();
            bits::find(bytes, range.clone(), bit).or(reaches_padding.then_some(range.end))
        }
    };
    reply.integer(found.map_or(-1, |offset| offset as i64));
    Ok(())
}

fn bitop(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (destination, keys) = (args[2], &args[3..]);
    let operator = match &*args[1].keyword() {
        b"and" => Operator::And,
        b"or" => Operator::Or,
        b"xor" => Operator::Xor,
        b"not" if keys.len() == 1 => Operator::Not,
        b"not" => {
            return Err(Stop::error("ERR BITOP NOT must be called with a single source key."));
        }
        _ => return Err(Stop::SYNTAX),
    };
    let sources = db.entries(keys).into_iter().map(|entry| match entry {
        Some(entry) => Text::of(entry).map(Text::bytes),
        None => Ok(&[][..]),
    });
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
    if len == 0 {
        db.remove(destination);
    } else {
        let mut result = Text::empty(destination);
        operator.combine(&sources, result.grown_to(len));
        db.insert(destination, result.into_entry(), Event::SET);
    }
    reply.count(len);
    Ok(())
}

/// An offset in units of `width` bits, which must lie within the longest string there can be.
fn bit_offset(word: &[u8], width: usize, db: &Db) -> Outcome<usize> {
    let offset = parse_integer(word).and_then(|it| usize::try_from(it).ok()?.checked_mul(width));
    let offset = offset.filter(|it| it / 8 < db.limits().longest_string());
    offset.ok_or(Stop::error("ERR bit offset is not an integer or out of range"))
}

/// The part of a string that BITCOUNT or BITPOS looks at: `[start [end [BYTE | BIT]]]`.
struct Span {
    start: i64,
    end: Option<i64>,
    unit_bits: usize,
}

impl Span {
    fn read(words: Args) -> Outcome<Self> {
        if words.len() > 3 {
            return Err(Stop::SYNTAX);
        }
        let integer = |at: usize| words.get(at).map(|word| word.integer()).transpose();
        let start = integer(0)?.unwrap_or(0);
        let unit_bits = match words.get(2) {
            Some(unit) if unit.is("bit") => 1,
            Some(unit) if !unit.is("byte") => return Err(Stop::SYNTAX),
            _ => 8,
        };
        Ok(Self { start, end: integer(1)?, unit_bits })
    }

    fn bits_of(&self, bytes: &[u8]) -> Range<usize> {
        let len = if self.unit_bits == 1 { bytes.len() * 8 } else { bytes.len() };
        let units = string_range(self.start, self.end.unwrap_or(-1), len);
        units.start * self.unit_bits..units.end * self.unit_bits
    }
}
