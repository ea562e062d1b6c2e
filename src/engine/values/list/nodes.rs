//! The sizes of the nodes that Redis's quicklist would have.
//!
//! Redis makes a list a listpack again only when one node is left, so OBJECT ENCODING depends on
//! where its nodes were cut. They hold no elements here: chunks cut in the same places would not
//! fill the allocator's blocks, and would take up to an eighth more memory.

use std::collections::VecDeque;
use std::ops::Range;

use super::End;
use super::size::Size;
use crate::engine::values::{Item, allocation_size};

/// What Redis allows for an element's framing when it asks whether a node has room.
const ESTIMATED_FRAME: usize = 8;
/// The framing of the longest element that is not given a plain node of its own.
const LONGEST_FRAME: usize = 7;

#[derive(Clone, Copy)]
struct Node {
    count: u32,
    listpack_bytes: u32,
}

impl From<Size> for Node {
    #[inline]
    fn from(size: Size) -> Self {
        Self { count: size.count as u32, listpack_bytes: size.listpack_bytes as u32 }
    }
}

/// An element on its way in.
#[derive(Clone, Copy)]
pub struct Arrival {
    size: Size,
    text_len: usize,
    /// Of a node.
    limit: Size,
}

impl Arrival {
    #[inline]
    pub fn new(item: Item, text_len: usize, limit: Size) -> Self {
        Self { size: Size::of(item), text_len, limit }
    }

    fn is_plain(self) -> bool {
        self.text_len > self.limit.listpack_bytes
    }
}

/// An element that is there, by its index in a list of `len`.
#[derive(Clone, Copy)]
pub struct Position {
    pub index: usize,
    pub len: usize,
}

#[derive(Clone, Default)]
pub struct Nodes(VecDeque<Node>);

impl Nodes {
    pub fn of_listpack(size: Size) -> Self {
        Self((size.count > 0).then(|| size.into()).into_iter().collect())
    }

    pub fn footprint(&self) -> usize {
        allocation_size(self.0.capacity() * size_of::<Node>())
    }

    /// How many elements each has.
    pub fn counts(&self) -> impl ExactSizeIterator<Item = usize> {
        self.0.iter().map(|node| node.count as usize)
    }

    pub fn push_node(&mut self, size: Size) {
        self.insert_node(self.0.len(), size);
    }

    /// Whether there is one node, and it is not a plain one.
    #[inline]
    pub fn is_one_listpack(&self, limit: Size) -> bool {
        self.0.len() == 1 && !self.is_plain(0, limit)
    }

    #[inline]
    pub fn push(&mut self, end: End, new: Arrival) {
        if !self.try_add(end.pick(0, self.0.len().wrapping_sub(1)), new) {
            self.insert_node(end.pick(0, self.0.len()), new.size);
        }
    }

    /// Adds an element on one side of another. `measure` knows the list as it was before.
    pub fn insert(
        &mut self,
        pivot: Position,
        side: End,
        new: Arrival,
        measure: impl Fn(Range<usize>) -> Size,
    ) {
        let (at, held) = self.locate(pivot);
        let beyond = side.pick(held.start..pivot.index, pivot.index + 1..held.end);
        let next = side.pick(at, at + 1);
        if self.try_add(at, new) {
            return;
        }
        if beyond.is_empty() {
            return self.add_beside(at, side, new);
        }
        let beyond = measure(beyond);
        self.set(at, self.get(at) - beyond);
        if new.is_plain() {
            self.insert_node(next, beyond);
            self.insert_node(at + 1, new.size);
        } else {
            self.insert_node(next, beyond + new.size);
            self.merge_around(side.pick(at + 1, at), new.limit);
        }
    }

    /// As [`Nodes::insert`], in the place of an element of size `old`.
    pub fn replace(
        &mut self,
        place: Position,
        old: Size,
        new: Arrival,
        measure: impl Fn(Range<usize>) -> Size,
    ) {
        let (at, held) = self.locate(place);
        if self.is_plain(at, new.limit) {
            self.add_beside(at, End::Right, new);
            self.0.remove(at);
        } else if !new.is_plain() || held.len() == 1 {
            self.set(at, self.get(at) - old + new.size);
        } else {
            let beyond = measure(place.index + 1..held.end);
            let before = self.get(at) - old - beyond;
            self.set(at, new.size);
            if beyond.count > 0 {
                self.insert_node(at + 1, beyond);
            }
            if before.count > 0 {
                self.insert_node(at, before);
                self.merge_around(at + 1, new.limit);
            }
        }
    }

    #[inline]
    pub fn discard(&mut self, end: End, mut gone: Size) {
        while gone.count > 0 {
            let at = end.pick(0, self.0.len() - 1);
            let node = self.get(at);
            if node.count > gone.count {
                self.set(at, node - gone);
                break;
            }
            self.0.remove(at);
            gone = gone - node;
        }
        super::release(&mut self.0);
    }

    /// Removes elements of one size, by their distances from one end, which must be rising.
    pub fn remove(&mut self, from: End, mut distances: &[usize], each: Size) {
        let (mut passed, mut reach, mut emptied) = (0, 0, false);
        while !distances.is_empty() {
            let at = from.pick(passed, self.0.len() - 1 - passed);
            (passed, reach) = (passed + 1, reach + self.get(at).count);
            while distances.first().is_some_and(|&distance| distance < reach) {
                self.set(at, self.get(at) - each);
                distances = &distances[1..];
            }
            emptied |= self.0[at].count == 0;
        }
        if emptied {
            let visited: Vec<Node> = self.0.drain(from.span(passed, self.0.len())).collect();
            let kept = visited.into_iter().filter(|node| node.count > 0);
            match from {
                End::Left => kept.rev().for_each(|node| self.0.push_front(node)),
                End::Right => self.0.extend(kept),
            }
            super::release(&mut self.0);
        }
    }

    /// The node of an element, and the indexes of all in it.
    fn locate(&self, Position { index, len }: Position) -> (usize, Range<usize>) {
        let from = if index < len / 2 { End::Left } else { End::Right };
        let (distance, mut reach) = (from.pick(index, len - 1 - index), 0);
        let has_it = |node: &Node| {
            reach += node.count as usize;
            reach > distance
        };
        let at = match from {
            End::Left => self.0.iter().position(has_it),
            End::Right => self.0.iter().rposition(has_it),
        };
        let at = at.expect("the nodes hold the whole list");
        let near = reach - self.get(at).count;
        (at, from.pick(near..reach, len - reach..len - near))
    }

    #[inline]
    fn get(&self, at: usize) -> Size {
        let Node { count, listpack_bytes } = self.0[at];
        Size { count: count as usize, listpack_bytes: listpack_bytes as usize }
    }

    #[inline]
    fn set(&mut self, at: usize, size: Size) {
        self.0[at] = size.into();
    }

    fn is_plain(&self, at: usize, limit: Size) -> bool {
        let node = self.get(at);
        node.count == 1 && node.listpack_bytes > limit.listpack_bytes + LONGEST_FRAME
    }

    #[inline]
    fn try_add(&mut self, at: usize, new: Arrival) -> bool {
        let estimate = Size { count: 1, listpack_bytes: new.text_len + ESTIMATED_FRAME };
        let fits = at < self.0.len() && (self.get(at) + estimate).is_within(new.limit);
        if fits {
            self.set(at, self.get(at) + new.size);
        }
        fits
    }

    /// Adds to a node's neighbour, or else between the two.
    fn add_beside(&mut self, at: usize, side: End, new: Arrival) {
        if !self.try_add(side.pick(at.wrapping_sub(1), at + 1), new) {
            self.insert_node(side.pick(at, at + 1), new.size);
        }
    }

    fn insert_node(&mut self, at: usize, size: Size) {
        super::reserve_one(&mut self.0);
        self.0.insert(at, size.into());
    }

    /// The pair before it and the pair after it first, and then it with each neighbour.
    fn merge_around(&mut self, mut at: usize, limit: Size) {
        at -= usize::from(at >= 2 && self.merge_with_next(at - 2, limit));
        self.merge_with_next(at + 1, limit);
        at -= usize::from(at >= 1 && self.merge_with_next(at - 1, limit));
        self.merge_with_next(at, limit);
    }

    fn merge_with_next(&mut self, at: usize, limit: Size) -> bool {
        let fits = at + 1 < self.0.len() && (self.get(at) + self.get(at + 1)).is_within(limit);
        if fits {
            self.set(at, self.get(at) + self.get(at + 1));
            self.0.remove(at + 1);
        }
        fits
    }
}
