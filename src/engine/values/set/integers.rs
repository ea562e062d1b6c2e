//! A set of integers, sorted, each in as many bytes as the widest needs.
//!
//! ```text
//! 0 | 0 | width | integers
//! ```
//!
//! It starts as an empty packed collection does, and so is told from any by what follows that.

use std::cmp::Ordering;

use crate::engine::Entry;
use crate::engine::values::packed::{integer_width, read_integer, write_integer};

pub const EMPTY: [u8; 3] = [0, 0, 1];
const HEADER_BYTES: usize = EMPTY.len();

#[derive(Clone, Copy)]
pub struct Integers<'a> {
    width: usize,
    bytes: &'a [u8],
}

impl<'a> Integers<'a> {
    #[inline]
    pub fn of(entry: &'a Entry) -> Option<Self> {
        match entry.bytes() {
            [0, 0, width, bytes @ ..] => Some(Self { width: (*width).into(), bytes }),
            _ => None,
        }
    }

    pub fn len(self) -> usize {
        self.bytes.len() / self.width
    }

    #[inline]
    pub fn get(self, index: usize) -> i64 {
        read_integer(&self.bytes[index * self.width..][..self.width])
    }

    pub fn iter(self) -> impl Iterator<Item = i64> {
        self.bytes.chunks_exact(self.width).map(read_integer)
    }

    /// The index of an integer, or else the one that it would have.
    pub fn search(self, integer: i64) -> Result<usize, usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.get(middle).cmp(&integer) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Ok(middle),
                Ordering::Greater => high = middle,
            }
        }
        Err(low)
    }
}

/// The bytes of a set of integers that are `sorted` and distinct, and at least `width` wide.
pub fn encode(sorted: &[i64], width: usize) -> Vec<u8> {
    let ends = sorted.first().into_iter().chain(sorted.last());
    let width = ends.map(|&it| integer_width(it)).fold(width, usize::max);
    let mut bytes = vec![0; HEADER_BYTES + sorted.len() * width];
    bytes[HEADER_BYTES - 1] = width as u8;
    let rooms = bytes[HEADER_BYTES..].chunks_exact_mut(width);
    rooms.zip(sorted).for_each(|(room, &integer)| write_integer(room, integer));
    bytes
}

/// Adds an integer where [`Integers::search`] said.
pub fn insert(entry: &mut Entry, index: usize, integer: i64) {
    let integers = in_entry(entry);
    let width = integers.width.max(integer_width(integer));
    if width > integers.width {
        entry.set_bytes(&encode(&integers.iter().collect::<Vec<_>>(), width));
    }
    let start = HEADER_BYTES + index * width;
    write_integer(entry.splice(start..start, width), integer);
}

pub fn remove(entry: &mut Entry, index: usize) {
    let width = in_entry(entry).width;
    let start = HEADER_BYTES + index * width;
    entry.splice(start..start + width, 0);
}

fn in_entry(entry: &Entry) -> Integers<'_> {
    Integers::of(entry).expect("the index came from this entry's integers")
}
