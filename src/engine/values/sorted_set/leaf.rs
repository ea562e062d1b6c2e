//! A run of neighbouring elements, in two allocations that are no larger than they need to be.
//!
//! A leaf is bounded in elements and in bytes, so a change to it moves little. A member that is
//! over the bound by itself has a leaf of its own.

use std::ops::Range;

use super::branches::{Id, Link};
use super::index::Fingerprint;
use super::{Cut, Element};
use crate::engine::piece::clone_with_room;
use crate::engine::prefetch::prefetch;
use crate::engine::values::{Item, allocation_size};

const MAX_ELEMENTS: usize = 64;
const MAX_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy)]
struct Head {
    score: f64,
    fingerprint: Fingerprint,
    /// Where its member starts. It ends where the next one starts.
    start: u32,
}

#[derive(Default)]
pub struct Leaf {
    heads: Vec<Head>,
    members: Vec<u8>,
    pub previous: Option<Id>,
    pub next: Option<Id>,
}

impl Clone for Leaf {
    /// With the same footprint, so that it can take the place of its original.
    fn clone(&self) -> Self {
        let (heads, members) = (clone_with_room(&self.heads), clone_with_room(&self.members));
        Self { heads, members, ..*self }
    }
}

impl Leaf {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn footprint(&self) -> usize {
        allocation_size(self.heads.capacity() * size_of::<Head>())
            + allocation_size(self.members.capacity())
    }

    /// What the branch above it should know.
    pub fn link(&self, id: Id) -> Link {
        let first_score = self.heads.first().map_or(0.0, |head| head.score);
        Link { node: id, count: self.len(), first_score, first_leaf: id }
    }

    pub fn score(&self, at: usize) -> f64 {
        self.heads[at].score
    }

    #[inline]
    pub fn member(&self, at: usize) -> &[u8] {
        &self.members[self.start(at)..self.start(at + 1)]
    }

    #[inline]
    pub fn element(&self, at: usize) -> Element<'_> {
        Element { member: Item::Bytes(self.member(at)), score: self.score(at) }
    }

    /// Fetches what a search reads, all at once rather than a line after another.
    #[inline]
    pub fn prefetch(&self) {
        prefetch(self.heads.as_ptr(), size_of_val(&self.heads[..]));
        prefetch(self.members.as_ptr(), self.members.len().min(1024));
    }

    pub fn fingerprints(&self, range: Range<usize>) -> impl Iterator<Item = Fingerprint> + Clone {
        self.heads[range].iter().map(|head| head.fingerprint)
    }

    #[inline]
    pub fn positions_of(&self, fingerprint: Fingerprint) -> impl Iterator<Item = usize> {
        let heads = self.heads.iter().enumerate();
        heads.filter(move |(_, head)| head.fingerprint == fingerprint).map(|(at, _)| at)
    }

    #[inline]
    pub fn count_below(&self, cut: Cut) -> usize {
        self.heads.partition_point(|head| {
            let at = || self.heads.element_offset(head).expect("the head is one of these");
            cut.is_above(head.score, || Item::Bytes(self.member(at())))
        })
    }

    pub fn has_room_for(&self, member: &[u8]) -> bool {
        self.heads.is_empty()
            || self.len() < MAX_ELEMENTS && self.members.len() + member.len() <= MAX_BYTES
    }

    /// Whether the half of a full leaf is likely to have room for the member.
    pub fn is_worth_halving_for(&self, member: &[u8]) -> bool {
        self.len() > 1 && member.len() <= MAX_BYTES / 2
    }

    pub fn is_sparse(&self) -> bool {
        self.len() < MAX_ELEMENTS / 4 && self.members.len() < MAX_BYTES / 4
    }

    /// Whether both fit in one leaf, with enough room left that it will not soon be split again.
    pub fn can_absorb(&self, other: &Self) -> bool {
        self.len() + other.len() <= MAX_ELEMENTS * 3 / 4
            && self.members.len() + other.members.len() <= MAX_BYTES * 3 / 4
    }

    /// The new score must leave the element where it is in the order.
    pub fn set_score(&mut self, at: usize, score: f64) {
        self.heads[at].score = score;
    }

    pub fn insert(&mut self, at: usize, member: &[u8], fingerprint: Fingerprint, score: f64) {
        let (start, end) = (self.start(at), self.members.len());
        grow(&mut self.members, member.len());
        self.members.extend_from_slice(member);
        if start < end {
            self.members.copy_within(start..end, start + member.len());
            self.members[start..][..member.len()].copy_from_slice(member);
        }
        self.heads[at..].iter_mut().for_each(|head| head.start += member.len() as u32);
        grow(&mut self.heads, 1);
        self.heads.insert(at, Head { score, fingerprint, start: start as u32 });
    }

    /// Adds an element at the end of a draft, which takes more room than it needs.
    #[inline]
    pub fn push(&mut self, member: &[u8], score: f64) {
        let (fingerprint, start) = (Fingerprint::of(member), self.members.len() as u32);
        self.heads.push(Head { score, fingerprint, start });
        self.members.extend_from_slice(member);
    }

    /// Empties a draft into a leaf.
    pub fn take_snug(&mut self) -> Self {
        let leaf = Self { heads: snug(&self.heads), members: snug(&self.members), ..*self };
        self.heads.clear();
        self.members.clear();
        leaf
    }

    pub fn remove(&mut self, range: Range<usize>) {
        let bytes = self.start(range.start)..self.start(range.end);
        self.heads[range.end..].iter_mut().for_each(|head| head.start -= bytes.len() as u32);
        self.heads.drain(range);
        self.members.drain(bytes);
        shrink(&mut self.heads);
        shrink(&mut self.members);
    }

    /// Moves the elements of `other`, from `first` on, to the end of this leaf.
    pub fn take_from(&mut self, other: &mut Self, first: usize) {
        let (from, to) = (other.start(first), self.members.len() as u32);
        let rebase = |head: &Head| Head { start: head.start - from as u32 + to, ..*head };
        grow(&mut self.heads, other.len() - first);
        self.heads.extend(other.heads[first..].iter().map(rebase));
        if from == 0 && to == 0 {
            // It may be one huge member, which is not worth copying.
            std::mem::swap(&mut self.members, &mut other.members);
        } else {
            grow(&mut self.members, other.members.len() - from);
            self.members.extend_from_slice(&other.members[from..]);
            other.members.truncate(from);
        }
        other.heads.truncate(first);
        shrink(&mut other.heads);
        shrink(&mut other.members);
    }

    #[inline]
    fn start(&self, at: usize) -> usize {
        self.heads.get(at).map_or(self.members.len(), |head| head.start as usize)
    }
}

/// How many elements fill the smallest allocation that holds `len`.
fn snug_capacity<T>(len: usize) -> usize {
    allocation_size(len * size_of::<T>()) / size_of::<T>()
}

fn grow<T>(vector: &mut Vec<T>, more: usize) {
    if vector.len() + more > vector.capacity() {
        vector.reserve_exact(snug_capacity::<T>(vector.len() + more) - vector.len());
    }
}

/// By copying, since the allocator keeps a block that is asked to shrink by less than half.
fn shrink<T: Copy>(vector: &mut Vec<T>) {
    let unused = vector.capacity() - vector.len();
    if unused > vector.capacity() / 3 && unused * size_of::<T>() > 128 {
        *vector = snug(vector);
    }
}

fn snug<T: Copy>(elements: &[T]) -> Vec<T> {
    let mut vector = Vec::with_capacity(snug_capacity::<T>(elements.len()));
    vector.extend_from_slice(elements);
    vector
}
