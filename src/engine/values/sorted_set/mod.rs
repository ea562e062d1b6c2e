//! A sorted set: distinct members, each with a score, in `order`.
//!
//! It is `small`, and packed in its entry, until it outgrows the limits; from then on it is a
//! `tree`. Ranks count from the lowest element, and ranges by score or by member are found as ranks.

mod branches;
mod index;
mod leaf;
mod order;
mod small;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;

use ref_cast::RefCast;

pub use order::{Cut, Direction, Element};
use tree::Tree;

use super::{Item, Packer, Packing, Value, packed};
use crate::engine::{Cursor, Entry, Kind, Millis};

#[derive(RefCast)]
#[repr(transparent)]
pub struct SortedSet(Entry);

impl Value for SortedSet {
    const KIND: Kind = Kind::SortedSet;

    fn empty(key: &[u8]) -> Self {
        Self(packed::empty(Self::KIND, key))
    }

    fn into_entry(self) -> Entry {
        self.0
    }

    fn is_spent(&self) -> bool {
        self.is_empty()
    }

    fn encoding(&self) -> &'static str {
        if self.is_packed() { "listpack" } else { "skiplist" }
    }
}

impl SortedSet {
    /// A set of elements whose members are distinct. It sorts them, which is quick if they are in
    /// order already.
    pub fn of_elements(key: &[u8], elements: &mut [Element], packing: Packing) -> Self {
        elements.sort_unstable_by(Element::order);
        let mut set = Self::empty(key);
        if can_pack(elements.len(), elements.iter().map(Element::member_len), packing) {
            set.0.set_bytes(&small::value_of(elements));
        } else {
            set.0.set_object(Tree::of_ordered(elements.iter().copied()));
        }
        set
    }

    /// A set of members and their scores, of which none is NaN. None if a member is there twice.
    /// A negative zero keeps it from being packed, since that would lose the sign.
    pub fn of_packed(
        key: &[u8],
        members: &Packer,
        scores: &[f64],
        packing: Packing,
        deadline: Option<Millis>,
    ) -> Option<Self> {
        if !members.are_distinct(1) {
            return None;
        }
        let mut elements = small::Unpacked::new();
        elements.reserve_exact(scores.len());
        elements
            .extend(members.iter().zip(scores).map(|(member, &score)| Element { member, score }));
        // A snapshot has them from the highest down, which is the worst order for a short sort.
        if scores.first() > scores.last() {
            elements.reverse();
        }
        elements.sort_unstable_by(Element::order);
        let is_small = can_pack(scores.len(), [], packing)
            && members.is_within(packing)
            && scores.iter().all(|score| score.to_bits() != (-0.0_f64).to_bits());
        Some(Self(match is_small {
            true => Entry::new(Self::KIND, key, &small::value_of(&elements), deadline),
            false => {
                let tree = Tree::of_ordered(elements.iter().copied());
                Entry::of_object(Self::KIND, key, tree).until(deadline)
            }
        }))
    }

    pub fn len(&self) -> usize {
        self.tree().map_or_else(|| small::len(&self.0), Tree::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_packed(&self) -> bool {
        self.tree().is_none()
    }

    pub fn score(&self, member: &[u8]) -> Option<f64> {
        match self.tree() {
            Some(tree) => tree.find(member).map(|spot| tree.score(spot)),
            None => small::find(&self.0, member).map(|found| found.score),
        }
    }

    pub fn rank_and_score(&self, member: &[u8]) -> Option<(usize, f64)> {
        match self.tree() {
            Some(tree) => tree.find(member).map(|spot| (tree.rank(spot), tree.score(spot))),
            None => small::find(&self.0, member).map(|found| (found.rank, found.score)),
        }
    }

    /// The ranks of the elements between two cuts, for a reader who goes in `direction`. Once
    /// the reader has `enough`, the rest may be left out.
    pub fn ranks(&self, min: Cut, max: Cut, direction: Direction, enough: usize) -> Range<usize> {
        let Some(tree) = self.tree() else {
            return small::ranks(&self.0, min, max, direction, enough);
        };
        let [start, end] = [min, max].map(|cut| tree.rank(tree.at_cut(cut)));
        start..end.max(start)
    }

    /// All the elements, from the lowest up.
    pub fn iter(&self) -> Elements<'_> {
        self.iter_from_rank(0)
    }

    pub fn iter_from_rank(&self, rank: usize) -> Elements<'_> {
        Elements(match self.tree() {
            Some(tree) => Layout::Tree(tree.elements_from(tree.at_rank(rank))),
            None => Layout::Small(small::Elements::from_rank(&self.0, rank)),
        })
    }

    pub fn iter_from_score(&self, score: f64) -> Elements<'_> {
        let cut = Cut::BelowScore(score);
        Elements(match self.tree() {
            Some(tree) => Layout::Tree(tree.elements_from(tree.at_cut(cut))),
            None => Layout::Small(small::Elements::from_cut(&self.0, cut)),
        })
    }

    /// Shows `look` the elements of `ranks`, which must all be there.
    #[inline]
    pub fn visit<'a>(
        &'a self,
        ranks: Range<usize>,
        direction: Direction,
        look: impl FnMut(Element<'a>),
    ) {
        match self.tree() {
            Some(tree) => tree.visit(ranks, direction, look),
            None => _ = small::visit(&self.0, ranks, direction, look),
        }
    }

    /// Shows `look` about `count` elements, or all of a small set, and returns where to go on. A
    /// whole scan meets every member that is there throughout.
    pub fn scan<'a>(&'a self, from: Cursor, count: usize, look: impl FnMut(Element<'a>)) -> Cursor {
        match self.tree() {
            Some(tree) => tree.scan(from, count, look),
            None => {
                self.iter().for_each(look);
                0
            }
        }
    }

    /// Stops being packed if these members, by themselves, could not be.
    pub fn prepare_for<'m>(
        &mut self,
        members: impl ExactSizeIterator<Item = &'m [u8]>,
        packing: Packing,
    ) {
        if self.is_packed() && !can_pack(members.len(), members.map(<[u8]>::len), packing) {
            self.0.set_object(Tree::of_ordered(self.iter()));
        }
    }

    /// Shows `decide` the member's score, if it has one, and gives it the score that comes back,
    /// if any does.
    pub fn update(
        &mut self,
        member: &[u8],
        packing: Packing,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) {
        if let Some(tree) = self.0.object_mut::<Tree>() {
            let spot = tree.find(member);
            return match (decide(spot.map(|spot| tree.score(spot))), spot) {
                (Some(score), Some(spot)) => tree.rescore(spot, member, score),
                (Some(score), None) => tree.insert(member, score),
                (None, _) => {}
            };
        }
        let found = small::find(&self.0, member);
        let Some(score) = decide(found.as_ref().map(|found| found.score)) else { return };
        match found {
            Some(found) => small::remove(&mut self.0, found),
            None if can_pack(self.len() + 1, [member.len()], packing) => {}
            None => {
                let mut tree = Tree::of_ordered(self.iter());
                tree.insert(member, score);
                return self.0.set_object(tree);
            }
        }
        small::insert(&mut self.0, member, score);
    }

    /// Removes a member, and tells whether it was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match self.0.object_mut::<Tree>() {
            Some(tree) => tree.find(member).map(|spot| tree.remove(spot, 1)).is_some(),
            None => small::find(&self.0, member).map(|it| small::remove(&mut self.0, it)).is_some(),
        }
    }

    /// Removes the elements of `ranks`, which must all be there, and tells how many they were.
    pub fn remove_ranks(&mut self, ranks: Range<usize>) -> usize {
        self.drain(ranks, Direction::Ascending, |_| ())
    }

    /// As [`SortedSet::visit`], and then [`SortedSet::remove_ranks`].
    #[inline]
    pub fn drain(
        &mut self,
        ranks: Range<usize>,
        direction: Direction,
        look: impl FnMut(Element),
    ) -> usize {
        let count = ranks.len();
        match self.0.object_mut::<Tree>() {
            Some(tree) => {
                tree.visit(ranks.clone(), direction, look);
                tree.remove_ranks(ranks);
            }
            None => small::drain(&mut self.0, ranks, direction, look),
        }
        count
    }

    fn tree(&self) -> Option<&Tree> {
        self.0.object()
    }
}

fn can_pack(count: usize, member_lens: impl IntoIterator<Item = usize>, packing: Packing) -> bool {
    count <= packing.max_entries.min(packed::MAX_ITEMS / 2)
        && member_lens.into_iter().all(|len| len <= packing.max_value_bytes)
}

/// Elements in ascending order.
#[derive(Clone)]
pub struct Elements<'a>(Layout<'a>);

#[derive(Clone)]
enum Layout<'a> {
    Small(small::Elements<'a>),
    Tree(tree::Elements<'a>),
}

impl<'a> Elements<'a> {
    pub fn members(self) -> impl Iterator<Item = Item<'a>> {
        self.map(|element| element.member)
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    #[inline]
    fn next(&mut self) -> Option<Element<'a>> {
        match &mut self.0 {
            Layout::Small(elements) => elements.next(),
            Layout::Tree(elements) => elements.next(),
        }
    }
}
