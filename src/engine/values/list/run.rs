//! Up to 8 kB of linked elements, and the two places where they are kept: a small list's entry,
//! and a [`Buffer`], of which a large list has many.

use std::iter;
use std::ops::Range;

use super::End;
use super::links::{self, Link, MAX_BYTES, Walk};
use super::size::Size;
use crate::engine::Entry;
use crate::engine::values::{Item, allocation_size};

pub trait Run {
    fn size(&self) -> Size;

    fn set_size(&mut self, size: Size);

    fn links(&self) -> &[u8];

    /// Puts `len` bytes in the place of a range of the links, and returns them to be filled in.
    fn make_room(&mut self, range: Range<usize>, len: usize) -> &mut [u8];

    #[inline]
    fn walk(&self, range: Range<usize>, from: End) -> Walk<'_> {
        let link = Link::at(self.links(), from.pick(range.start, range.end), self.size().count);
        Walk::new(link, from, range.len())
    }

    /// Puts `items` in the place of a range of the elements, unless the run would then be too long
    /// or have grown beyond `max_count`.
    #[inline]
    fn replace<'a>(
        &mut self,
        range: Range<usize>,
        items: impl Iterator<Item = Item<'a>> + Clone,
        max_count: usize,
    ) -> bool {
        let (old, links) = (self.size(), self.links());
        let start = Link::at(links, range.start, old.count);
        let mut end = start;
        let kept = range.fold(old, |size, _| size - Size::of(end.pass(End::Left)));
        let (size, len) = items
            .clone()
            .fold((kept, 1), |(size, len), item| (size + Size::of(item), len + links::width(item)));
        let (bytes, heads) = (start.offset..end.offset + 1, (start.before, end.after()));
        if links.len() - bytes.len() + len > MAX_BYTES || size.count > max_count.max(old.count) {
            return false;
        }
        links::write(self.make_room(bytes, len), heads, items);
        self.set_size(size);
        true
    }

    #[inline]
    fn remove(&mut self, range: Range<usize>) {
        self.replace(range, iter::empty(), usize::MAX);
    }

    /// Removes the first `limit` elements that equal `item`, and tells how many there were.
    fn remove_equal(&mut self, item: Item, from: End, limit: usize) -> usize {
        let count = self.size().count;
        let mut matches = self.walk(0..count, from).enumerate().filter(|it| it.1 == item);
        let Some((first, _)) = matches.next() else {
            return 0;
        };
        let (last, found) = matches.take(limit - 1).fold((first, 1), |sum, it| (it.0, sum.1 + 1));
        let span = from.pick(first..last + 1, count - 1 - last..count - first);
        if span.len() == found {
            self.remove(span);
        } else {
            let kept = Buffer::of(self.walk(span.clone(), End::Left).filter(|it| *it != item));
            self.replace(span, kept.all(), usize::MAX);
        }
        found
    }

    fn all(&self) -> Walk<'_> {
        self.walk(0..self.size().count, End::Left)
    }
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
    fn make_room(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        self.splice(SIZE_BYTES + range.start..SIZE_BYTES + range.end, len)
    }
}

/// A run whose spare room is on the side that last grew, so that a push or a pop seldom moves it.
#[derive(Clone)]
pub struct Buffer {
    /// As long as the allocator's block, and so no longer than [`MAX_BYTES`].
    bytes: Box<[u8]>,
    used: Range<u16>,
    size: ShortSize,
}

impl Buffer {
    /// The items must be few enough for a run, as those from part of another are.
    pub fn of<'a>(items: impl Iterator<Item = Item<'a>> + Clone) -> Self {
        let len = items.clone().map(links::width).sum::<usize>() + 1;
        let size = items.clone().map(Size::of).fold(Size::default(), |sum, size| sum + size);
        let mut bytes = block_for(len);
        links::write(&mut bytes, (0, 0), items);
        Self { bytes, used: 0..len as u16, size: size.into() }
    }

    pub fn footprint(&self) -> usize {
        self.bytes.len()
    }
}

fn block_for(len: usize) -> Box<[u8]> {
    vec![0; allocation_size(len)].into()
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
    fn make_room(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let (start, end) = (usize::from(self.used.start), usize::from(self.used.end));
        let (left, right) = (start..start + range.start, start + range.end..end);
        let (total, capacity) = (left.len() + len + right.len(), self.bytes.len());
        let moves_left = left.len() < right.len();
        let fits = if moves_left { total <= end } else { start + total <= capacity };
        let new_start;
        if !fits || allocation_size(total) < capacity - capacity / 4 {
            let mut bytes = block_for(total);
            new_start = if moves_left { bytes.len() - total } else { 0 };
            bytes[new_start..][..left.len()].copy_from_slice(&self.bytes[left]);
            bytes[new_start + range.start + len..][..right.len()]
                .copy_from_slice(&self.bytes[right]);
            self.bytes = bytes;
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
