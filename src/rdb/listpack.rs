//! Redis's packed sequence of strings and integers.
//!
//! ```text
//! length (4 bytes) | count (2) | element... | 0xff
//! element:  head and body | their length, in seven bits to a byte, to be read backwards
//! ```

use super::Problem;
use super::error::require;
use crate::engine::values::Item;
use crate::engine::values::packed::read_integer;

const HEADER_BYTES: usize = 6;
const UNKNOWN_COUNT: u16 = u16::MAX;
const END: u8 = 0xff;

/// Heads. One below these is an integer by itself.
const STRING_6: u8 = 0x80;
const INTEGER_13: u8 = 0xc0;
const STRING_12: u8 = 0xe0;
const STRING_32: u8 = 0xf0;
/// Followed by the heads for the other `INTEGER_WIDTHS`.
const INTEGER_16: u8 = 0xf1;
const INTEGER_64: u8 = 0xf4;
const INTEGER_WIDTHS: [usize; 4] = [2, 3, 4, 8];

const MALFORMED: &str = "a listpack is malformed";

pub struct Elements<'a> {
    rest: &'a [u8],
    declared: u16,
    count: usize,
}

impl<'a> Elements<'a> {
    #[inline]
    pub fn of(listpack: &'a [u8]) -> Result<Self, Problem> {
        match *listpack {
            [a, b, c, d, low, high, ref rest @ .., END]
                if u32::from_le_bytes([a, b, c, d]) as usize == listpack.len() =>
            {
                Ok(Self { rest, declared: u16::from_le_bytes([low, high]), count: 0 })
            }
            _ => Err(Problem::Damaged(MALFORMED)),
        }
    }

    pub fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    /// None once all have been taken, if they were as many as the header said.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Item<'a>>, Problem> {
        if self.rest.is_empty() {
            let is_counted =
                self.declared == UNKNOWN_COUNT || self.count == usize::from(self.declared);
            return require(is_counted, MALFORMED).map(|()| None);
        }
        let Some((item, rest)) = split_element(self.rest) else {
            return Err(Problem::Damaged(MALFORMED));
        };
        (self.rest, self.count) = (rest, self.count + 1);
        Ok(Some(item))
    }
}

#[inline(always)]
fn split_element(bytes: &[u8]) -> Option<(Item<'_>, &[u8])> {
    let string =
        |start: usize, len| Some((Item::Bytes(bytes.get(start..start + len)?), start + len));
    let low_bits = |head: u8| Some(u16::from_be_bytes([head, *bytes.get(1)?]));
    let (item, len) = match bytes[0] {
        head @ ..STRING_6 => (Item::Integer(head.into()), 1),
        head @ STRING_6..INTEGER_13 => string(1, usize::from(head - STRING_6))?,
        head @ INTEGER_13..STRING_12 => {
            (Item::Integer(((low_bits(head)? << 3).cast_signed() >> 3).into()), 2)
        }
        head @ STRING_12..STRING_32 => string(2, low_bits(head - STRING_12)?.into())?,
        STRING_32 => string(5, u32::from_le_bytes(*bytes[1..].first_chunk()?) as usize)?,
        head @ INTEGER_16..=INTEGER_64 => {
            let len = 1 + INTEGER_WIDTHS[usize::from(head - INTEGER_16)];
            (Item::Integer(read_integer(bytes.get(1..len)?)), len)
        }
        _ => return None,
    };
    let rest = match &bytes[len..] {
        [back, rest @ ..] if len < 0x80 => (usize::from(*back) == len).then_some(rest)?,
        rest => strip_long_length(rest, len)?,
    };
    Some((item, rest))
}

/// Whether servers disagree on how a string of this length is followed. Redis 7.0 spends one byte
/// more than Valkey 9.1 and Redis 8.8 on a long length that is all ones. Both ways are read here,
/// and the later one is written.
pub fn is_disputed(text_len: usize) -> bool {
    let len = 5 + text_len;
    text_len >= 0x1000 && length_width(len) != length_width(len + 1)
}

fn strip_long_length(bytes: &[u8], len: usize) -> Option<&[u8]> {
    [length_width(len), length_width(len + 1)].into_iter().find_map(|width| {
        let (own, rest) = bytes.split_at_checked(width)?;
        own.iter().copied().eq(length_bytes(len, width)).then_some(rest)
    })
}

fn length_width(len: usize) -> usize {
    len.ilog2() as usize / 7 + 1
}

fn length_bytes(len: usize, width: usize) -> impl Iterator<Item = u8> {
    (0..width).map(move |at| (len >> (7 * (width - 1 - at))) as u8 & 0x7f | u8::from(at > 0) << 7)
}

/// Makes one listpack after another in the same memory. Each must stay below 4 GB.
#[derive(Default)]
pub struct Builder {
    bytes: Vec<u8>,
    count: usize,
}

impl Builder {
    pub fn start(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(1 << 20);
        self.bytes.extend([0; HEADER_BYTES]);
        self.count = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, item: Item) {
        self.count += 1;
        match item {
            Item::Integer(integer @ 0..0x80) => self.bytes.extend_from_slice(&[integer as u8, 1]),
            Item::Integer(integer) => self.push_integer(integer),
            Item::Bytes(text) if text.len() < 0x40 => {
                self.bytes.push(STRING_6 | text.len() as u8);
                self.bytes.extend_from_slice(text);
                self.bytes.push(1 + text.len() as u8);
            }
            Item::Bytes(text) => self.push_long(text),
        }
    }

    #[inline(always)]
    pub fn push_count(&mut self, count: usize) {
        self.push(Item::Integer(count as i64));
    }

    pub fn finish(&mut self) -> &[u8] {
        self.bytes.push(END);
        let (len, count) = (self.bytes.len() as u32, self.count.min(UNKNOWN_COUNT.into()) as u16);
        self.bytes[..4].copy_from_slice(&len.to_le_bytes());
        self.bytes[4..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        &self.bytes
    }

    #[inline]
    fn push_integer(&mut self, integer: i64) {
        let [a, b, c, d, e, f, g, h] = integer.to_le_bytes();
        match integer {
            -0x1000..0x1000 => self.bytes.extend_from_slice(&[INTEGER_13 | b & 0x1f, a, 2]),
            -0x8000..0x8000 => self.bytes.extend_from_slice(&[INTEGER_16, a, b, 3]),
            -0x80_0000..0x80_0000 => self.bytes.extend_from_slice(&[INTEGER_16 + 1, a, b, c, 4]),
            -0x8000_0000..0x8000_0000 => {
                self.bytes.extend_from_slice(&[INTEGER_16 + 2, a, b, c, d, 5]);
            }
            _ => self.bytes.extend_from_slice(&[INTEGER_64, a, b, c, d, e, f, g, h, 9]),
        }
    }

    fn push_long(&mut self, text: &[u8]) {
        let start = self.bytes.len();
        if text.len() < 0x1000 {
            self.bytes.extend([STRING_12 | (text.len() >> 8) as u8, text.len() as u8]);
        } else {
            self.bytes.push(STRING_32);
            self.bytes.extend((text.len() as u32).to_le_bytes());
        }
        self.bytes.extend_from_slice(text);
        let len = self.bytes.len() - start;
        self.bytes.extend(length_bytes(len, length_width(len)));
    }
}
