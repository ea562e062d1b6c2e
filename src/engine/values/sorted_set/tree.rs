//! A large sorted set: a B+ tree that counts its elements, and an index from members to leaves.
//!
//! The leaves hold the only copy of each member, and are chained in order. None is empty, unless
//! it is the only one. Whatever moves an element to another leaf tells the index.

use std::ops::Range;
use std::sync::Arc;

use super::branches::{Branches, Id, take_numbered};
use super::index::{Fingerprint, Index};
use super::leaf::Leaf;
use super::{Cut, Direction, Element};
use crate::engine::prefetch::prefetch;
use crate::engine::values::{Item, allocation_size};
use crate::engine::{Cursor, Object};

const POPS_AHEAD: usize = 16;
/// The two counts of an `Arc`, which come before its value.
const ARC_BYTES: usize = size_of::<[usize; 2]>();

pub struct Tree {
    /// Each is copied on a write only while a snapshot still holds it.
    leaves: Vec<Arc<Leaf>>,
    branches: Branches,
    index: Index,
    /// The sum of the leaves' footprints.
    leaf_bytes: usize,
}

/// Where an element is, or would go, until the next change.
#[derive(Clone, Copy)]
pub struct Spot {
    leaf: Id,
    at: usize,
}

impl Default for Tree {
    fn default() -> Self {
        let leaf = Arc::<Leaf>::default();
        let branches = Branches::new(leaf.link(0));
        Self { leaves: vec![leaf], branches, index: Index::default(), leaf_bytes: 0 }
    }
}

impl Object for Tree {
    fn footprint(&self) -> usize {
        allocation_size(self.leaves.capacity() * size_of::<Arc<Leaf>>())
            + self.leaves.len() * allocation_size(ARC_BYTES + size_of::<Leaf>())
            + self.leaf_bytes
            + self.branches.footprint()
            + self.index.footprint()
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(Self::of_ordered(self.elements_from(self.at_rank(0))))
    }

    fn share(&mut self) -> Box<dyn Object> {
        let mut leaves = Vec::with_capacity(self.leaves.len());
        // The cache misses of atomic increments would not overlap.
        for some in self.leaves.chunks(32) {
            some.iter()
                .for_each(|leaf| prefetch(Arc::as_ptr(leaf).wrapping_byte_sub(ARC_BYTES), 1));
            leaves.extend_from_slice(some);
        }
        Box::new(Self {
            leaves,
            branches: self.branches.clone(),
            index: self.index.share(),
            ..*self
        })
    }

    fn prefetch(&self, member: &[u8]) {
        if let Some(id) = self.index.guess(Fingerprint::of(member)) {
            self.leaf(id).prefetch();
        }
    }
}

impl Tree {
    pub fn of_ordered<'a>(elements: impl Iterator<Item = Element<'a>>) -> Self {
        let index = Index::with_capacity(elements.size_hint().0);
        let (mut tree, mut digits) = (Self { index, ..Self::default() }, itoa::Buffer::new());
        let mut draft = Leaf::default();
        for Element { member, score } in elements {
            let member = member.text(&mut digits);
            if !draft.has_room_for(member) {
                tree.append(draft.take_snug());
            }
            draft.push(member, score);
        }
        tree.append(draft.take_snug());
        tree
    }

    pub fn len(&self) -> usize {
        self.branches.count()
    }

    pub fn find(&self, member: &[u8]) -> Option<Spot> {
        let fingerprint = Fingerprint::of(member);
        self.index.find(fingerprint, |id| {
            let leaf = self.leaf(id);
            leaf.prefetch();
            let at = leaf.positions_of(fingerprint).find(|&at| leaf.member(at) == member)?;
            Some(Spot { leaf: id, at })
        })
    }

    pub fn at_rank(&self, rank: usize) -> Spot {
        let (leaf, at) = self.branches.locate(rank);
        Spot { leaf, at }
    }

    #[inline]
    pub fn at_cut(&self, cut: Cut) -> Spot {
        let leaf = self.branches.search(|link| {
            cut.is_above(link.first_score, || Item::Bytes(self.leaf(link.first_leaf).member(0)))
        });
        Spot { leaf, at: self.leaf(leaf).count_below(cut) }
    }

    pub fn score(&self, spot: Spot) -> f64 {
        self.leaf(spot.leaf).score(spot.at)
    }

    pub fn rank(&self, spot: Spot) -> usize {
        self.branches.rank(spot.leaf) + spot.at
    }

    pub fn elements_from(&self, spot: Spot) -> Elements<'_> {
        Elements { tree: self, leaf: self.leaf(spot.leaf), at: spot.at }
    }

    #[inline]
    pub fn visit<'a>(
        &'a self,
        ranks: Range<usize>,
        direction: Direction,
        look: impl FnMut(Element<'a>),
    ) {
        let from = |rank| self.elements_from(self.at_rank(rank));
        match direction {
            Direction::Ascending => from(ranks.start).take(ranks.len()).for_each(look),
            Direction::Descending => {
                let mut elements = from(ranks.end);
                std::iter::from_fn(|| elements.step_back()).take(ranks.len()).for_each(look);
            }
        }
    }

    /// Shows `look` at least `count` elements if there are that many, and returns where to go on.
    pub fn scan<'a>(
        &'a self,
        cursor: Cursor,
        count: usize,
        mut look: impl FnMut(Element<'a>),
    ) -> Cursor {
        self.index.scan(cursor, count, |fingerprint, id| {
            let leaf = self.leaf(id);
            leaf.positions_of(fingerprint).for_each(|at| look(leaf.element(at)));
        })
    }

    /// Adds a member that is absent.
    pub fn insert(&mut self, member: &[u8], score: f64) {
        self.insert_at(self.at_cut(Cut::BelowElement(score, member)), member, score);
    }

    /// Gives the member that is at `spot` another score.
    pub fn rescore(&mut self, spot: Spot, member: &[u8], score: f64) {
        let here = self.elements_from(spot);
        let (below, above) = (here.clone().step_back(), here.clone().nth(1));
        if below.is_none_or(|it| it.score < score) && above.is_none_or(|it| score < it.score) {
            return self.change(spot.leaf, |leaf| leaf.set_score(spot.at, score));
        }
        self.remove(spot, 1);
        self.insert(member, score);
    }

    /// Removes up to `count` elements, but none beyond the spot's leaf, and tells how many.
    pub fn remove(&mut self, Spot { leaf: id, at }: Spot, count: usize) -> usize {
        let leaf = &self.leaves[id as usize];
        let range = at..leaf.len().min(at + count);
        // A queue takes one element after another from an end, so those that follow are fetched too.
        let soon = match (leaf.len() % POPS_AHEAD, range.len()) {
            (0, 1) if at == 0 => 0..POPS_AHEAD,
            (0, 1) if range.end == leaf.len() => range.end - POPS_AHEAD..range.end,
            (_, 1) => 0..0,
            _ => range.clone(),
        };
        self.index.prefetch(leaf.fingerprints(soon));
        leaf.fingerprints(range.clone()).for_each(|it| self.index.remove(it, id));
        self.change(id, |leaf| leaf.remove(range.clone()));
        self.tidy(id);
        range.len()
    }

    pub fn remove_ranks(&mut self, mut ranks: Range<usize>) {
        while !ranks.is_empty() {
            ranks.end -= self.remove(self.at_rank(ranks.start), ranks.len());
        }
    }

    fn leaf(&self, id: Id) -> &Leaf {
        &self.leaves[id as usize]
    }

    /// The gateway to a leaf's elements, which keeps the totals and the branches true.
    fn change(&mut self, id: Id, change: impl FnOnce(&mut Leaf)) {
        let leaf = Arc::make_mut(&mut self.leaves[id as usize]);
        self.leaf_bytes -= leaf.footprint();
        change(leaf);
        self.leaf_bytes += leaf.footprint();
        self.branches.update(leaf.link(id));
    }

    /// Adds a leaf at the end of a tree that has only ever grown this way.
    fn append(&mut self, new: Leaf) {
        let id = if self.len() == 0 { 0 } else { self.leaves.len() as Id };
        let fingerprints = new.fingerprints(0..new.len());
        self.index.prefetch(fingerprints.clone());
        fingerprints.for_each(|fingerprint| self.index.insert(fingerprint, id));
        if id == 0 {
            return self.change(id, |leaf| *leaf = new);
        }
        self.branches.insert(id - 1, new.link(id));
        self.leaf_bytes += new.footprint();
        self.leaves.push(Arc::new(new));
        self.chain(Some(id - 1), Some(id));
    }

    fn insert_at(&mut self, mut spot: Spot, member: &[u8], score: f64) {
        while !self.leaf(spot.leaf).has_room_for(member) {
            spot = self.split(spot, member);
        }
        let fingerprint = Fingerprint::of(member);
        self.change(spot.leaf, |leaf| leaf.insert(spot.at, member, fingerprint, score));
        self.index.insert(fingerprint, spot.leaf);
    }

    /// Splits a leaf that has no room for `member` at `spot`, and returns where that now is.
    #[cold]
    fn split(&mut self, spot @ Spot { leaf: id, at }: Spot, member: &[u8]) -> Spot {
        let leaf = self.leaf(id);
        let (len, next) = (leaf.len(), leaf.next);
        // A set that grows at one end leaves full leaves behind it.
        let is_at_an_end = at == 0 && leaf.previous.is_none() || at == len && next.is_none();
        let kept = if !is_at_an_end && leaf.is_worth_halving_for(member) { len / 2 } else { at };

        let (new_id, mut new) = (self.leaves.len() as Id, Leaf::default());
        self.change(id, |leaf| new.take_from(leaf, kept));
        self.index.redirect(new.fingerprints(0..new.len()), id, new_id);
        self.branches.insert(id, new.link(new_id));
        self.leaf_bytes += new.footprint();
        self.leaves.push(Arc::new(new));
        self.chain(Some(id), Some(new_id));
        self.chain(Some(new_id), next);
        if at > kept || kept == len { Spot { leaf: new_id, at: at - kept } } else { spot }
    }

    /// Drops a leaf that is empty, or merges one that is sparse. Those at the ends are left to
    /// empty, as a queue's will.
    fn tidy(&mut self, id: Id) {
        let leaf = self.leaf(id);
        if leaf.len() == 0 && self.leaves.len() > 1 {
            self.drop_leaf(id);
        } else if let (true, Some(previous), Some(next)) =
            (leaf.is_sparse(), leaf.previous, leaf.next)
        {
            if self.leaf(previous).can_absorb(leaf) {
                self.merge(previous, id);
            } else if leaf.can_absorb(self.leaf(next)) {
                self.merge(id, next);
            }
        }
    }

    fn merge(&mut self, lower: Id, upper: Id) {
        let moved = &self.leaves[upper as usize];
        self.index.redirect(moved.fingerprints(0..moved.len()), upper, lower);
        let mut carried = Leaf::default();
        self.change(upper, |leaf| carried.take_from(leaf, 0));
        self.change(lower, |leaf| leaf.take_from(&mut carried, 0));
        self.drop_leaf(upper);
    }

    /// Drops a leaf that is empty. Another may have its number afterwards.
    fn drop_leaf(&mut self, id: Id) {
        self.chain(self.leaf(id).previous, self.leaf(id).next);
        self.branches.remove(id);
        let (leaf, renumbered) = take_numbered(&mut self.leaves, id);
        self.leaf_bytes -= leaf.footprint();
        if let Some(old_id) = renumbered {
            let heir = &self.leaves[id as usize];
            let (previous, next) = (heir.previous, heir.next);
            self.index.redirect(heir.fingerprints(0..heir.len()), old_id, id);
            self.chain(previous, Some(id));
            self.chain(Some(id), next);
        }
    }

    fn chain(&mut self, lower: Option<Id>, upper: Option<Id>) {
        if let Some(lower) = lower {
            Arc::make_mut(&mut self.leaves[lower as usize]).next = upper;
        }
        if let Some(upper) = upper {
            Arc::make_mut(&mut self.leaves[upper as usize]).previous = lower;
        }
    }
}

/// Stands between two elements, and can walk either way.
#[derive(Clone)]
pub struct Elements<'a> {
    tree: &'a Tree,
    leaf: &'a Leaf,
    at: usize,
}

impl<'a> Elements<'a> {
    #[inline]
    fn step_back(&mut self) -> Option<Element<'a>> {
        if self.at == 0 {
            self.leaf = self.tree.leaf(self.leaf.previous?);
            self.at = self.leaf.len();
        }
        self.at -= 1;
        Some(self.leaf.element(self.at))
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    #[inline]
    fn next(&mut self) -> Option<Element<'a>> {
        if self.at >= self.leaf.len() {
            (self.leaf, self.at) = (self.tree.leaf(self.leaf.next?), 0);
        }
        self.at += 1;
        Some(self.leaf.element(self.at - 1))
    }
}
