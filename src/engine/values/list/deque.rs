//! A large list's elements: chunks in a ring, none of them empty.
//!
//! Each chunk knows the position of its first element, so an index is found by binary search.
//! Positions start anywhere. When a chunk's count changes, those on its shorter side are shifted,
//! which at the ends of the list is at most its own.

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;

use smallvec::SmallVec;

use super::End;
use super::links::{self, Walk};
use super::run::{Buffer, FULL_LENGTHS, Run};
use super::size::Size;
use crate::engine::piece::Piece;
use crate::engine::values::{Item, allocation_size};
use crate::engine::{Garbage, LARGEST_FREED_IN_PLACE};

#[derive(Clone)]
enum Chunk {
    Run(Buffer),
    /// An element that is too long for a run. It is bare, since lengths are often those of the
    /// allocator's blocks, and one byte more would cost up to a quarter more.
    Lone(Box<[u8]>),
}

impl Default for Chunk {
    fn default() -> Self {
        Self::Lone(Box::default())
    }
}

impl Chunk {
    fn of(item: Item) -> Self {
        match item {
            Item::Bytes(bytes) if !links::can_hold(item) => Self::Lone(bytes.into()),
            _ => Self::Run(Buffer::of(iter::once(item))),
        }
    }

    #[inline]
    fn size(&self) -> Size {
        match self {
            Self::Run(run) => run.size(),
            Self::Lone(bytes) => Size::of(Item::Bytes(bytes)),
        }
    }

    fn footprint(&self) -> usize {
        match self {
            Self::Run(run) => run.footprint(),
            Self::Lone(bytes) => allocation_size(bytes.len()),
        }
    }
}

#[derive(Clone)]
struct Slot {
    position: i64,
    chunk: Piece<Chunk>,
}

const _: () = assert!(size_of::<Slot>() <= 40);

#[derive(Clone, Default)]
pub struct Deque {
    slots: VecDeque<Slot>,
    size: Size,
    /// The sum of the chunks' footprints.
    chunk_bytes: usize,
}

impl Deque {
    pub fn of(run: &impl Run) -> Self {
        let mut deque = Self::default();
        if run.size().count > 0 {
            deque.add(0, Chunk::Run(Buffer::of(run.all())));
        }
        deque
    }

    /// As [`crate::engine::Object::share`].
    pub fn share(&mut self) -> Self {
        let share = |it: &mut Slot| Slot { chunk: it.chunk.share(Chunk::clone), ..*it };
        Self { slots: self.slots.iter_mut().map(share).collect(), ..*self }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn footprint(&self) -> usize {
        self.chunk_bytes + allocation_size(self.slots.capacity() * size_of::<Slot>())
    }

    pub fn lone_texts(&self) -> impl Iterator<Item = &[u8]> {
        self.slots.iter().filter_map(|slot| match &*slot.chunk {
            Chunk::Lone(bytes) => Some(&**bytes),
            Chunk::Run(_) => None,
        })
    }

    /// As much of a range that is not empty as lies in the first chunk that the walk meets.
    #[inline]
    pub fn walk(&self, range: Range<usize>, from: End) -> Walk<'_> {
        let (at, offset) = self.locate(from.pick(range.start, range.end - 1));
        match &*self.slots[at].chunk {
            Chunk::Run(run) => {
                let ahead = offset..run.size().count.min(offset + range.len());
                let behind = (offset + 1).saturating_sub(range.len())..offset + 1;
                run.walk(from.pick(ahead, behind), from)
            }
            Chunk::Lone(bytes) => Walk::lone(Item::Bytes(bytes)),
        }
    }

    /// Makes `item` the element at `index`, ahead of the one that was there.
    #[inline]
    pub fn insert(&mut self, index: usize, item: Item) {
        let (at, offset) = self.locate(index);
        if self.try_put(at, offset, item) {
            return;
        }
        if offset == 0 {
            self.insert_between(at, item);
        } else if offset == self.count_at(at) {
            self.add(at + 1, Chunk::of(item));
        } else {
            self.split(at, offset);
            self.insert_between(at + 1, item);
            (at.max(1)..=at + 3).rev().for_each(|at| self.merge_into_previous(at));
        }
    }

    /// Adds elements at the right end, a chunk's worth at a time.
    pub fn extend(&mut self, mut items: &[Item]) {
        while let Some(&first) = items.first() {
            let append = |run: &mut Buffer| run.append(items);
            let taken = self.edit(self.slots.len().wrapping_sub(1), append).unwrap_or(0);
            if taken == 0 {
                self.add(self.slots.len(), Chunk::of(first));
            }
            items = &items[taken.max(1)..];
        }
    }

    /// Returns the size of the element that was there.
    pub fn set(&mut self, index: usize, item: Item) -> Size {
        let (at, offset) = self.locate(index);
        let range = offset..offset + 1;
        if let Some(Some(old)) = self.edit(at, |run| run.replace(range.clone(), iter::once(item))) {
            return old;
        }
        let before = self.size;
        match self.count_at(at) {
            1 => drop(self.take(at)),
            _ => _ = self.edit(at, |run| run.remove(range)),
        }
        let old = before - self.size;
        self.insert(index, item);
        old
    }

    /// Removes elements at one end, and returns what would take long to free.
    #[inline]
    pub fn discard(&mut self, end: End, mut count: usize) -> Option<Garbage> {
        let (mut garbage, bytes_before) = (Vec::new(), self.chunk_bytes);
        while count > 0 {
            let at = end.pick(0, self.slots.len() - 1);
            let held = self.count_at(at);
            if held > count {
                self.edit(at, |run| run.remove(end.pick(0..count, held - count..held)));
                break;
            }
            let chunk = self.take(at);
            if bytes_before - self.chunk_bytes > LARGEST_FREED_IN_PLACE {
                garbage.push(chunk);
            }
            count -= held;
        }
        super::release(&mut self.slots);
        (!garbage.is_empty()).then(|| Box::new(garbage) as Garbage)
    }

    /// As [`Run::remove_equal`].
    pub fn remove_equal(
        &mut self,
        item: Item,
        from: End,
        limit: usize,
        mut note: impl FnMut(usize),
    ) {
        // Chunks are taken off the end and put back, since in the middle each change would shift
        // the positions of half of them.
        let (mut passed, mut found, len) = (SmallVec::<[Chunk; 4]>::new(), 0, self.size.count);
        while found < limit && !self.slots.is_empty() {
            let reach = len - self.size.count;
            let mut chunk = self.take(from.pick(0, self.slots.len() - 1)).into_inner();
            match &mut chunk {
                Chunk::Run(run) => {
                    found += run.remove_equal(item, from, limit - found, |it| note(reach + it));
                }
                Chunk::Lone(bytes) if Item::Bytes(bytes) == item => {
                    note(reach);
                    found += 1;
                    continue;
                }
                Chunk::Lone(_) => {}
            }
            passed.push(chunk);
        }
        for chunk in passed.into_iter().rev().filter(|chunk| chunk.size().count > 0) {
            self.add(from.pick(0, self.slots.len()), chunk);
        }
        super::release(&mut self.slots);
    }

    /// The chunk of an index, and the index within that. The list's end is in its last chunk.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let (Some(first), Some(last)) = (self.slots.front(), self.slots.back()) else {
            return (0, 0);
        };
        let position = first.position + index as i64;
        let at = match index {
            _ if position >= last.position => self.slots.len() - 1,
            _ if position < self.slots[1].position => 0,
            _ => self.slots.partition_point(|slot| slot.position <= position) - 1,
        };
        (at, (position - self.slots[at].position) as usize)
    }

    #[inline]
    fn count_at(&self, at: usize) -> usize {
        self.slots[at].chunk.size().count
    }

    #[inline]
    fn try_put(&mut self, at: usize, offset: usize, item: Item) -> bool {
        self.edit(at, |run| run.replace(offset..offset, iter::once(item))).flatten().is_some()
    }

    /// Puts an item between a chunk and the one before it.
    fn insert_between(&mut self, at: usize, item: Item) {
        let fits_before = at > 0 && self.try_put(at - 1, self.count_at(at - 1), item);
        if !fits_before && !self.try_put(at, 0, item) {
            self.add(at, Chunk::of(item));
        }
    }

    fn split(&mut self, at: usize, offset: usize) {
        let moved = offset..self.count_at(at);
        let rest = self.edit(at, |run| {
            let rest = Buffer::of(run.walk(moved.clone(), End::Left));
            run.remove(moved);
            rest
        });
        self.add(at + 1, Chunk::Run(rest.expect("only a run has a middle")));
    }

    fn merge_into_previous(&mut self, at: usize) {
        let chunk = |at: usize| self.slots.get(at).map(|slot| &*slot.chunk);
        if let (Some(Chunk::Run(previous)), Some(Chunk::Run(run))) = (chunk(at - 1), chunk(at))
            && previous.links().len() + run.links().len() <= FULL_LENGTHS.0
        {
            let merged = Buffer::of(previous.all().chain(run.all()));
            self.take(at);
            self.edit(at - 1, |previous| *previous = merged);
        }
    }

    /// Changes a chunk, if there is one and it is a run. It must not be emptied.
    #[inline]
    fn edit<T>(&mut self, at: usize, edit: impl FnOnce(&mut Buffer) -> T) -> Option<T> {
        let Chunk::Run(run) = &mut *self.slots.get_mut(at)?.chunk else {
            return None;
        };
        let (old_size, old_bytes) = (run.size(), run.footprint());
        let outcome = edit(run);
        let size = run.size();
        self.chunk_bytes = self.chunk_bytes - old_bytes + run.footprint();
        self.size = self.size - old_size + size;
        self.shift(at + 1, size.count as i64 - old_size.count as i64);
        Some(outcome)
    }

    fn add(&mut self, at: usize, chunk: Chunk) {
        super::reserve_one(&mut self.slots);
        let end = self.slots.front().map_or(0, |first| first.position + self.size.count as i64);
        let (position, size) = (self.slots.get(at).map_or(end, |it| it.position), chunk.size());
        self.chunk_bytes += chunk.footprint();
        self.size = self.size + size;
        self.slots.insert(at, Slot { position, chunk: Piece::Own(chunk) });
        self.shift(at + 1, size.count as i64);
    }

    fn take(&mut self, at: usize) -> Piece<Chunk> {
        let Slot { chunk, .. } = self.slots.remove(at).expect("callers know the chunks");
        self.chunk_bytes -= chunk.footprint();
        self.size = self.size - chunk.size();
        self.shift(at, -(chunk.size().count as i64));
        chunk
    }

    /// Moves the chunks from `at` on further from those before them.
    #[inline]
    fn shift(&mut self, at: usize, distance: i64) {
        match distance {
            0 => {}
            _ if at <= self.slots.len() / 2 => {
                (0..at).for_each(|at| self.slots[at].position -= distance);
            }
            _ => (at..self.slots.len()).for_each(|at| self.slots[at].position += distance),
        }
    }
}
