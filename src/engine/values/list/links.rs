//! Elements that can be walked from either end, for one byte each.
//!
//! An element is a head, which says what it is, and a body. Only the bodies are stored, between
//! links: a link is the heads on its two sides, XORed, and beyond the ends the head is zero. So
//! whoever knows the head that they have just passed learns the next, in either direction.
//!
//! ```text
//! a | body of a | a ^ b | body of b | b ^ c | body of c | c
//!
//! 0x00..=0x7f   a body of that many bytes
//! 0x80..=0x9f   the high bits of a longer length, whose low byte is at both ends of the body
//! 0xa0..=0xa7   an integer, in a body of 1 to 8 bytes
//! 0xa8..=0xff   an integer from 0 to 87, with no body
//! ```

use super::End;
use crate::engine::values::packed::{Item, integer_width, read_integer, write_integer};

const LONG: u8 = 0x80;
const INTEGER: u8 = 0xa0;
const SMALL_INTEGER: u8 = 0xa8;

/// The longest text that a head can describe.
const MAX_TEXT_LEN: usize = 0x1fff;

/// The link that is all there is when there are no elements.
pub const EMPTY: [u8; 1] = [0];

/// The bytes that an item adds: its body and a link.
#[inline]
pub fn width(item: Item) -> usize {
    1 + match item {
        Item::Bytes(bytes) if bytes.len() < LONG.into() => bytes.len(),
        Item::Bytes(bytes) => bytes.len() + 2,
        Item::Integer(0..88) => 0,
        Item::Integer(integer) => integer_width(integer),
    }
}

#[inline]
pub fn can_hold(item: Item) -> bool {
    !matches!(item, Item::Bytes(bytes) if bytes.len() > MAX_TEXT_LEN)
}

/// Fills `room` with `items` and the links around them, for a place between two `heads`.
#[inline]
pub fn write<'a>(mut room: &mut [u8], heads: (u8, u8), items: impl Iterator<Item = Item<'a>>) {
    let (mut before, after) = heads;
    for item in items {
        let (own, rest) = room.split_at_mut(width(item));
        let head = write_body(item, &mut own[1..]);
        own[0] = before ^ head;
        (before, room) = (head, rest);
    }
    room[0] = before ^ after;
}

/// Returns the item's head.
#[inline]
fn write_body(item: Item, body: &mut [u8]) -> u8 {
    match item {
        Item::Bytes(bytes) if bytes.len() == body.len() => {
            body.copy_from_slice(bytes);
            bytes.len() as u8
        }
        Item::Bytes(bytes) => {
            let [high, low] = (bytes.len() as u16).to_be_bytes();
            body[1..=bytes.len()].copy_from_slice(bytes);
            (body[0], body[bytes.len() + 1]) = (low, low);
            LONG + high
        }
        Item::Integer(integer) if body.is_empty() => SMALL_INTEGER + integer as u8,
        Item::Integer(integer) => {
            write_integer(body, integer);
            INTEGER + (body.len() - 1) as u8
        }
    }
}

#[inline]
fn read(head: u8, body: &[u8]) -> Item<'_> {
    match head {
        ..LONG => Item::Bytes(body),
        LONG..INTEGER => Item::Bytes(&body[1..body.len() - 1]),
        INTEGER..SMALL_INTEGER => Item::Integer(read_integer(body)),
        SMALL_INTEGER.. => Item::Integer((head - SMALL_INTEGER).into()),
    }
}

/// `edge` gives the byte at either end of the body.
#[inline]
fn body_len(head: u8, edge: impl FnOnce() -> u8) -> usize {
    match head {
        ..LONG => head.into(),
        LONG..INTEGER => usize::from(u16::from_be_bytes([head - LONG, edge()])) + 2,
        INTEGER..SMALL_INTEGER => usize::from(head - INTEGER) + 1,
        SMALL_INTEGER.. => 0,
    }
}

/// A place between two elements.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    bytes: &'a [u8],
    pub offset: usize,
    /// The head on its left.
    pub before: u8,
}

impl<'a> Link<'a> {
    /// The link that has `index` of the `count` elements on its left.
    #[inline]
    pub fn at(bytes: &'a [u8], index: usize, count: usize) -> Self {
        let mut link = Self { bytes, offset: 0, before: 0 };
        if index <= count / 2 {
            (0..index).for_each(|_| _ = link.step_right());
        } else {
            (link.offset, link.before) = (bytes.len() - 1, bytes[bytes.len() - 1]);
            (index..count).for_each(|_| _ = link.step_left());
        }
        link
    }

    /// The head on its right.
    #[inline]
    pub fn after(self) -> u8 {
        self.bytes[self.offset] ^ self.before
    }

    /// Passes over the next element on the way from one end to the other.
    #[inline]
    pub fn pass(&mut self, from: End) -> Item<'a> {
        let (head, body) = match from {
            End::Left => self.step_right(),
            End::Right => self.step_left(),
        };
        read(head, body)
    }

    #[inline]
    fn step_right(&mut self) -> (u8, &'a [u8]) {
        let (head, start) = (self.after(), self.offset + 1);
        self.offset = start + body_len(head, || self.bytes[start]);
        self.before = head;
        (head, &self.bytes[start..self.offset])
    }

    #[inline]
    fn step_left(&mut self) -> (u8, &'a [u8]) {
        let (head, end) = (self.before, self.offset);
        self.offset = end - body_len(head, || self.bytes[end - 1]) - 1;
        self.before = self.bytes[self.offset] ^ head;
        (head, &self.bytes[self.offset + 1..end])
    }
}

/// Elements in a row, in the order of a walk from one end.
#[derive(Clone)]
pub struct Walk<'a> {
    link: Link<'a>,
    from: End,
    remaining: usize,
    /// An element that is too long to have links.
    lone: Option<Item<'a>>,
}

impl<'a> Walk<'a> {
    #[inline]
    pub fn new(link: Link<'a>, from: End, count: usize) -> Self {
        Self { link, from, remaining: count, lone: None }
    }

    pub fn lone(item: Item<'a>) -> Self {
        Self { lone: Some(item), ..Self::new(Link::at(&EMPTY, 0, 0), End::Left, 0) }
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = Item<'a>;

    #[inline]
    fn next(&mut self) -> Option<Item<'a>> {
        if self.remaining == 0 {
            return self.lone.take();
        }
        self.remaining -= 1;
        Some(self.link.pass(self.from))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.remaining + usize::from(self.lone.is_some());
        (len, Some(len))
    }
}

impl ExactSizeIterator for Walk<'_> {}
