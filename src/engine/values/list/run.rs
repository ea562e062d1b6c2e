//! Some kilobytes of linked elements, and the two places where they are kept: a small list's entry,
//! and a [`Buffer`], of which a large list has many.

use std::iter;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::End;
use super::links::{self, Link, Walk};
use super::size::Size;
use crate::engine::Entry;
use crate::engine::values::{Item, allocation_size};

pub const MAX_IN_ENTRY: usize = 8192;

/// The lengths at which a buffer is full: the first if it has many elements, which take time to
/// walk, and else the second. Both are blocks that fill the allocator's pages, where those of 4
/// and 8 kB leave a fifteenth of them unused.
pub const FULL_LENGTHS: (usize, usize) = (7 << 10, 16 << 10);
const MANY_ELEMENTS: usize = 256;

pub trait Run {
    fn size(&self) -> Size;

    fn set_size(&mut self, size: Size);

    fn links(&self) -> &[u8];

    /// How long the links may grow.
    fn max_bytes(&self) -> usize;

    /// Puts `len` bytes in the place of a range of the links, and returns them to be filled in.
    fn make_room(&mut self, range: Range<usize>, len: usize) -> &mut [u8];

    #[inline]
    fn walk(&self, range: Range<usize>, from: End) -> Walk<'_> {
        let link = Link::at(self.links(), from.pick(range.start, range.end), self.size().count);
        Walk::new(link, from, range.len())
    }

    /// Puts `items` in the place of a range of the elements, and returns the size of those. If the
    /// items do not fit, it changes nothing.
    #[inline]
    fn replace<'a>(
        &mut self,
        range: Range<usize>,
        items: impl Iterator<Item = Item<'a>> + Clone,
    ) -> Option<Size> {
        let (old, links) = (self.size(), self.links());
        let start = Link::at(links, range.start, old.count);
        let mut end = start;
        let removed = range.map(|_| Size::of(end.pass(End::Left))).sum();
        let (added, len) = measure(items.clone());
        let (bytes, heads) = (start.offset..end.offset + 1, (start.before, end.after()));
        let total = links.len() - bytes.len() + len;
        if total > self.max_bytes() || !items.clone().all(links::can_hold) {
            return None;
        }
        links::write(self.make_room(bytes, len), heads, items);
        self.set_size(old - removed + added);
        Some(removed)
    }

    #[inline]
    fn remove(&mut self, range: Range<usize>) {
        self.replace(range, iter::empty());
    }

    /// Removes the first `limit` elements that equal `item`, at least 1, and tells how many there
    /// were. `note` is told how far each was from the end.
    fn remove_equal(
        &mut self,
        item: Item,
        from: End,
        limit: usize,
        mut note: impl FnMut(usize),
    ) -> usize {
        let count = self.size().count;
        let matches = self.walk(0..count, from).enumerate().filter(|it| it.1 == item);
        let mut distances = matches.map(|it| it.0).take(limit).inspect(|&distance| note(distance));
        let Some(first) = distances.next() else {
            return 0;
        };
        let (last, found) = distances.fold((first, 1), |(_, found), last| (last, found + 1));
        let span = from.pick(first..last + 1, count - 1 - last..count - first);
        if span.len() == found {
            self.remove(span);
        } else {
            let kept = Buffer::of(self.walk(span.clone(), End::Left).filter(|it| *it != item));
            self.replace(span, kept.all());
        }
        found
    }

    fn all(&self) -> Walk<'_> {
        self.walk(0..self.size().count, End::Left)
    }
}

/// The size of some items, and the bytes that they take with the links around them.
#[inline]
fn measure<'a>(items: impl Iterator<Item = Item<'a>>) -> (Size, usize) {
    let empty = (Size::default(), links::EMPTY.len());
    items.fold(empty, |(size, len), item| (size + Size::of(item), len + links::width(item)))
}

/// A run's [`Size`], which is bounded by its length.
#[derive(Clone, Copy, Default)]
struct ShortSize([u8; 4]);

impl From<Size> for ShortSize {
    #[inline]
    fn from(size: Size) -> Self {
        Self((size.count as u32 | (size.listpack_bytes as u32) << 16).to_le_bytes())
    }
}

impl From<ShortSize> for Size {
    #[inline]
    fn from(size: ShortSize) -> Self {
        let both = u32::from_le_bytes(size.0) as usize;
        Self { count: both & 0xffff, listpack_bytes: both >> 16 }
    }
}

const SIZE_BYTES: usize = size_of::<ShortSize>();
pub const EMPTY_VALUE: [u8; SIZE_BYTES + links::EMPTY.len()] = [0; _];

/// The value of an entry that has `items`, unless they are too much for one or for `limit`.
pub fn entry_value(items: &[Item], limit: Size) -> Option<SmallVec<[u8; 512]>> {
    let (size, len) = measure(items.iter().copied());
    (size.is_within(limit) && len <= MAX_IN_ENTRY).then(|| {
        let mut value = smallvec![0; SIZE_BYTES + len];
        value[..SIZE_BYTES].copy_from_slice(&ShortSize::from(size).0);
        links::write(&mut value[SIZE_BYTES..], (0, 0), items.iter().copied());
        value
    })
}

/// The entry's value is the size, and then the links.
impl Run for Entry {
    #[inline]
    fn size(&self) -> Size {
        ShortSize(self.bytes().first_chunk().copied().unwrap_or_default()).into()
    }

    #[inline]
    fn set_size(&mut self, size: Size) {
        self.bytes_mut()[..SIZE_BYTES].copy_from_slice(&ShortSize::from(size).0);
    }

    #[inline]
    fn links(&self) -> &[u8] {
        &self.bytes()[SIZE_BYTES..]
    }

    #[inline]
    fn max_bytes(&self) -> usize {
        MAX_IN_ENTRY
    }

    #[inline]
    fn make_room(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        self.splice(SIZE_BYTES + range.start..SIZE_BYTES + range.end, len)
    }
}

/// A run whose spare room is on the side that last grew, so that a push or a pop seldom moves it.
#[derive(Clone)]
pub struct Buffer {
    /// As long as the allocator's block.
    bytes: Box<[u8]>,
    used: Range<u16>,
    size: ShortSize,
}

impl Buffer {
    /// The items must be few enough for a run, as those from part of another are.
    pub fn of<'a>(items: impl Iterator<Item = Item<'a>> + Clone) -> Self {
        let (size, len) = measure(items.clone());
        let mut bytes = vec![0; allocation_size(len)].into_boxed_slice();
        links::write(&mut bytes, (0, 0), items);
        Self { bytes, used: 0..len as u16, size: size.into() }
    }

    /// Adds the first `items` at the right end, until it is full, and tells how many it took.
    pub fn append(&mut self, items: &[Item]) -> usize {
        let (old, mut size, mut len) = (self.size(), self.size(), self.used.len());
        for &item in items {
            let grown = len + links::width(item);
            if grown > full_length(len, size.count) || !links::can_hold(item) {
                break;
            }
            (size, len) = (size + Size::of(item), grown);
        }
        let (taken, last) = (&items[..size.count - old.count], self.used.len() - 1);
        let before = self.links()[last];
        links::write(
            self.make_room(last..last + 1, len - last),
            (before, 0),
            taken.iter().copied(),
        );
        self.set_size(size);
        taken.len()
    }

    pub fn footprint(&self) -> usize {
        self.bytes.len()
    }
}

/// How long a buffer may grow that has `count` elements in `len` bytes.
#[inline]
fn full_length(len: usize, count: usize) -> usize {
    let (short, long) = FULL_LENGTHS;
    if len <= short && count >= MANY_ELEMENTS { short } else { long }
}

impl Run for Buffer {
    #[inline]
    fn size(&self) -> Size {
        self.size.into()
    }

    #[inline]
    fn set_size(&mut self, size: Size) {
        self.size = size.into();
    }

    #[inline]
    fn links(&self) -> &[u8] {
        &self.bytes[self.used.start.into()..self.used.end.into()]
    }

    #[inline]
    fn max_bytes(&self) -> usize {
        full_length(self.used.len(), self.size().count)
    }

    #[inline]
    fn make_room(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let (start, end) = (usize::from(self.used.start), usize::from(self.used.end));
        let (left, right) = (start..start + range.start, start + range.end..end);
        let (total, capacity) = (left.len() + len + right.len(), self.bytes.len());
        let moves_left = left.len() < right.len();
        let fits = if moves_left { total <= end } else { start + total <= capacity };
        let new_start;
        if !fits || allocation_size(total) < capacity - capacity / 4 {
            let capacity = allocation_size(total);
            new_start = if moves_left { capacity - total } else { 0 };
            let mut bytes = Vec::with_capacity(capacity);
            bytes.resize(new_start, 0);
            bytes.extend_from_slice(&self.bytes[left]);
            bytes.resize(bytes.len() + len, 0);
            bytes.extend_from_slice(&self.bytes[right]);
            bytes.resize(capacity, 0);
            self.bytes = bytes.into();
        } else if moves_left {
            new_start = end - total;
            self.bytes.copy_within(left, new_start);
        } else {
            new_start = start;
            self.bytes.copy_within(right, left.end + len);
        }
        self.used = new_start as u16..(new_start + total) as u16;
        &mut self.bytes[new_start + range.start..][..len]
    }
}
