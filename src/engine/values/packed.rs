//! Elements laid end to end, each behind a byte that says what it is.
//!
//! ```text
//! 0x00..=0x7f   that many bytes follow
//! 0x80..=0xef   an integer from 0 to 111
//! 0xf0..=0xf7   an integer, in the 1 to 8 bytes that follow
//! 0xf8          a length of 4 bytes follows, and then that many bytes
//! ```
//!
//! An entry that holds a packed collection starts with two bytes for the count of its items.

use std::ops::Range;

use crate::engine::{Entry, Kind};
use crate::number::parse_integer;

const SMALL_INTEGER: u8 = 0x80;
const INTEGER: u8 = 0xf0;
const LONG_BYTES: u8 = 0xf8;
pub const COUNT_BYTES: usize = 2;

/// The most items that an entry can hold, whatever the settings allow.
pub const MAX_ITEMS: usize = u16::MAX as usize;

/// What a listpack, which is Redis's packed form, takes besides its elements.
pub const LISTPACK_FRAME: usize = 7;

/// An element. Those that come from [`Item::of`] are equal just when their texts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item<'a> {
    Bytes(&'a [u8]),
    Integer(i64),
}

impl<'a> Item<'a> {
    /// Text that is the one spelling of an integer is kept as that integer.
    pub fn of(text: &'a [u8]) -> Self {
        parse_integer(text).map_or(Self::Bytes(text), Self::Integer)
    }

    /// As [`Item::of`] would have it.
    pub fn canonical(self) -> Self {
        self.integer().map_or(self, Self::Integer)
    }

    /// The integer that it is, or spells.
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Bytes(bytes) => parse_integer(bytes),
            Self::Integer(integer) => Some(integer),
        }
    }

    pub fn text<'b>(self, digits: &'b mut itoa::Buffer) -> &'b [u8]
    where
        'a: 'b,
    {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Integer(integer) => digits.format(integer).as_bytes(),
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        self.text(&mut itoa::Buffer::new()).to_vec()
    }

    pub fn packed_len(self) -> usize {
        match self {
            Self::Bytes(bytes) if bytes.len() < SMALL_INTEGER.into() => 1 + bytes.len(),
            Self::Bytes(bytes) => 5 + bytes.len(),
            Self::Integer(0..112) => 1,
            Self::Integer(integer) => 1 + integer_width(integer),
        }
    }

    /// What it would take in a listpack.
    #[inline]
    pub fn listpack_len(self) -> usize {
        let len = match self {
            Self::Integer(0..128) => 1,
            Self::Integer(-0x1000..0x1000) => 2,
            Self::Integer(-0x8000..0x8000) => 3,
            Self::Integer(-0x80_0000..0x80_0000) => 4,
            Self::Integer(-0x8000_0000..0x8000_0000) => 5,
            Self::Integer(_) => 9,
            Self::Bytes(bytes) if bytes.len() < 64 => 1 + bytes.len(),
            Self::Bytes(bytes) if bytes.len() < 4096 => 2 + bytes.len(),
            Self::Bytes(bytes) => 5 + bytes.len(),
        };
        // That length follows it, in seven bits to a byte.
        len + len.ilog2() as usize / 7 + 1
    }

    /// Writes the item at the start of `room`, and returns what is left of that.
    pub fn write(self, room: &mut [u8]) -> &mut [u8] {
        let (own, rest) = room.split_at_mut(self.packed_len());
        let (head, body) = own.split_first_mut().expect("an item has a first byte");
        match self {
            Self::Bytes(bytes) if bytes.len() == body.len() => {
                *head = bytes.len() as u8;
                body.copy_from_slice(bytes);
            }
            Self::Bytes(bytes) => {
                *head = LONG_BYTES;
                body[..4].copy_from_slice(&(bytes.len() as u32).to_le_bytes());
                body[4..].copy_from_slice(bytes);
            }
            Self::Integer(integer) if body.is_empty() => *head = SMALL_INTEGER + integer as u8,
            Self::Integer(integer) => {
                *head = INTEGER + (body.len() - 1) as u8;
                write_integer(body, integer);
            }
        }
        rest
    }

    #[inline]
    pub fn append_to(self, packed: &mut Vec<u8>) {
        match self {
            Self::Bytes(bytes) if bytes.len() < SMALL_INTEGER.into() => {
                packed.push(bytes.len() as u8);
                packed.extend_from_slice(bytes);
            }
            _ => {
                let start = packed.len();
                packed.resize(start + self.packed_len(), 0);
                self.write(&mut packed[start..]);
            }
        }
    }

    /// The item at the start of `packed`, and how many bytes it takes.
    #[inline]
    pub fn read(packed: &'a [u8]) -> (Self, usize) {
        let (head, len) = (packed[0], Self::len_at(packed));
        let item = match head {
            ..SMALL_INTEGER => Self::Bytes(&packed[1..len]),
            SMALL_INTEGER..INTEGER => Self::Integer((head - SMALL_INTEGER).into()),
            INTEGER..LONG_BYTES => Self::Integer(read_integer(&packed[1..len])),
            LONG_BYTES.. => Self::Bytes(&packed[5..len]),
        };
        (item, len)
    }

    /// How many bytes the item at the start of `packed` takes.
    #[inline]
    pub fn len_at(packed: &[u8]) -> usize {
        match packed[0] {
            head @ ..SMALL_INTEGER => 1 + usize::from(head),
            SMALL_INTEGER..INTEGER => 1,
            head @ INTEGER..LONG_BYTES => 2 + usize::from(head - INTEGER),
            LONG_BYTES.. => 5 + u32::from_le_bytes([1, 2, 3, 4].map(|at| packed[at])) as usize,
        }
    }
}

/// How many bytes an integer needs, with its sign.
pub fn integer_width(integer: i64) -> usize {
    (65 - (integer ^ (integer >> 63)).leading_zeros() as usize).div_ceil(8)
}

/// Fills `room`, which is at least as wide as the integer.
pub fn write_integer(room: &mut [u8], integer: i64) {
    room.iter_mut().zip(integer.to_le_bytes()).for_each(|(to, byte)| *to = byte);
}

#[inline]
pub fn read_integer(bytes: &[u8]) -> i64 {
    let (top, lower) = bytes.split_last().expect("an integer has a byte");
    lower.iter().rfold(top.cast_signed().into(), |sum, &byte| sum << 8 | i64::from(byte))
}

/// Reads items from the front, and knows where it is.
#[derive(Clone)]
pub struct Items<'a> {
    packed: &'a [u8],
    offset: usize,
}

impl<'a> Items<'a> {
    pub fn new(packed: &'a [u8], offset: usize) -> Self {
        Self { packed, offset }
    }

    /// Where the next item starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Passes over up to `count` items without decoding them.
    #[inline]
    pub fn pass(&mut self, count: usize) {
        for _ in 0..count {
            if self.offset == self.packed.len() {
                return;
            }
            self.offset += Item::len_at(&self.packed[self.offset..]);
        }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Item<'a>;

    #[inline]
    fn next(&mut self) -> Option<Item<'a>> {
        let rest = Some(&self.packed[self.offset..]).filter(|rest| !rest.is_empty())?;
        let (item, len) = Item::read(rest);
        self.offset += len;
        Some(item)
    }
}

pub fn empty(kind: Kind, key: &[u8]) -> Entry {
    Entry::new(kind, key, &[0; COUNT_BYTES], None)
}

pub fn count(entry: &Entry) -> usize {
    entry.bytes().first_chunk().map_or(0, |count| u16::from_le_bytes(*count).into())
}

/// Their offsets are those that [`splice`] takes.
pub fn items(entry: &Entry) -> Items<'_> {
    Items::new(entry.bytes(), COUNT_BYTES)
}

/// The bytes of `wanted`, if it is the first item of some group of `stride`.
#[inline]
pub fn find(entry: &Entry, wanted: Item, stride: usize) -> Option<Range<usize>> {
    let (mut items, len) = (items(entry), wanted.packed_len());
    // Names tend to share their start, so the last byte turns most of them down without a call.
    let last = match wanted {
        Item::Bytes(bytes) => bytes.last(),
        Item::Integer(_) => None,
    };
    while let rest @ [_, ..] = &items.packed[items.offset..] {
        let may_be = Item::len_at(rest) == len && last.is_none_or(|&it| rest[len - 1] == it);
        if may_be && Item::read(rest).0 == wanted {
            return Some(items.offset..items.offset + len);
        }
        items.pass(stride);
    }
    None
}

/// Puts `items` in the place of the `removed` items whose bytes are `range`.
pub fn splice(entry: &mut Entry, range: Range<usize>, removed: usize, items: &[Item]) {
    let count = u16::try_from(count(entry) - removed + items.len()).expect("at most MAX_ITEMS");
    let room = entry.splice(range, items.iter().map(|item| item.packed_len()).sum());
    items.iter().fold(room, |room, item| item.write(room));
    entry.bytes_mut()[..COUNT_BYTES].copy_from_slice(&count.to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_as_they_were_on_both_sides_of_each_width() {
        let edges =
            (0..63).flat_map(|bits| [(1 << bits) - 1, 1 << bits, -(1 << bits), -(1 << bits) - 1]);
        let numbers = edges.chain([111, 112, i64::MIN, i64::MAX]).map(|it: i64| it.to_string());
        let others = ["", "-0", "007", "+1", "1.0", "9223372036854775808"].map(String::from);
        let long = [127, 128, 70_000].map(|len| "x".repeat(len));
        let texts: Vec<String> = numbers.chain(others).chain(long).collect();

        let mut entry = empty(Kind::List, b"key");
        for text in &texts {
            let end = entry.bytes().len();
            splice(&mut entry, end..end, 0, &[Item::of(text.as_bytes())]);
        }

        assert_eq!(count(&entry), texts.len());
        assert!(items(&entry).map(Item::to_vec).eq(texts.into_iter().map(String::into_bytes)));
    }
}
