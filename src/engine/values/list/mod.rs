//! A list. A small one is a `run` in its entry's own bytes, and a `large` one a `deque` of runs.
//!
//! It is called a quicklist from when it would outgrow Redis's listpack until it is down to half
//! of one. Such a list is always large; so is one that the settings allow to outgrow its entry.

mod bulk;
mod deque;
mod large;
mod links;
mod nodes;
mod run;
mod size;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;

use ref_cast::RefCast;

use super::{Item, Limits, Value};
use crate::engine::{Entry, Garbage, Kind};
use deque::Deque;
use large::Large;
use links::Walk;
use nodes::Nodes;
use run::{Buffer, MAX_IN_ENTRY, Run};
use size::Size;

/// The left end has index zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Left,
    Right,
}

impl End {
    #[inline]
    pub fn pick<T>(self, left: T, right: T) -> T {
        match self {
            Self::Left => left,
            Self::Right => right,
        }
    }

    /// The indexes of the `count` elements at this end of a list of `len`, or of all of them.
    #[inline]
    pub fn span(self, count: usize, len: usize) -> Range<usize> {
        self.pick(0..count.min(len), len.saturating_sub(count)..len)
    }
}

/// Indexes and ranges that its methods are given must lie within it.
#[derive(RefCast)]
#[repr(transparent)]
pub struct List(Entry);

impl Value for List {
    const KIND: Kind = Kind::List;

    fn empty(key: &[u8]) -> Self {
        Self(Entry::new(Self::KIND, key, &run::EMPTY_VALUE, None))
    }

    fn into_entry(self) -> Entry {
        self.0
    }

    fn is_spent(&self) -> bool {
        self.is_empty()
    }

    fn encoding(&self) -> &'static str {
        if self.as_large().is_some_and(|it| it.nodes.is_some()) { "quicklist" } else { "listpack" }
    }
}

impl List {
    /// An empty list that is expected to grow large. See [`List::pack_if_small`].
    pub fn large(key: &[u8]) -> Self {
        let large = Large { deque: Deque::default(), nodes: Some(Nodes::default()) };
        Self(Entry::of_object(Self::KIND, key, large))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.size().count
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Item<'_> {
        self.walk(index..index + 1, End::Left).next().expect("the index is within the list")
    }

    /// The element at one end of a list that is not empty.
    #[inline]
    pub fn outermost(&self, end: End) -> Item<'_> {
        self.get(end.pick(0, self.len() - 1))
    }

    pub fn iter(&self) -> impl Iterator<Item = Item<'_>> {
        self.items(0..self.len(), End::Left)
    }

    /// A range of the elements, starting from one of its ends.
    #[inline]
    pub fn items(&self, range: Range<usize>, from: End) -> impl Iterator<Item = Item<'_>> {
        join(range, from, move |rest| self.walk(rest, from))
    }

    /// Becomes a quicklist if Redis would on being offered `texts`, which it does before it knows
    /// whether it will take them. The methods that add elements call this themselves.
    #[inline]
    pub fn prepare_for(&mut self, texts: &[&[u8]], limits: &Limits) {
        let (size, listpack_bytes) = (self.size(), texts.iter().map(|text| text.len()).sum());
        if !(size + Size { count: texts.len(), listpack_bytes }).is_within(Size::limit(limits)) {
            self.enlarged().nodes.get_or_insert_with(|| Nodes::of_listpack(size));
        }
    }

    /// Adds each text in turn.
    #[inline]
    pub fn push(&mut self, end: End, texts: &[&[u8]], limits: &Limits) {
        if let Some(large) = self.0.object_mut::<Large>().filter(|it| it.nodes.is_some()) {
            return texts.iter().for_each(|text| large.push(end, text, Size::limit(limits)));
        }
        self.prepare_for(texts, limits);
        for text in texts {
            let index = end.pick(0, self.len());
            if !self.try_in_entry(index..index, text) {
                self.enlarged().push(end, text, Size::limit(limits));
            }
        }
    }

    /// Adds an element on one side of that at `index`.
    pub fn insert(&mut self, index: usize, side: End, text: &[u8], limits: &Limits) {
        self.prepare_for(&[text], limits);
        let place = side.pick(index, index + 1);
        if !self.try_in_entry(place..place, text) {
            self.enlarged().insert(index, side, text, Size::limit(limits));
        }
    }

    pub fn set(&mut self, index: usize, text: &[u8], limits: &Limits) {
        self.prepare_for(&[text], limits);
        if !self.try_in_entry(index..index + 1, text) {
            self.enlarged().set(index, text, Size::limit(limits));
            self.settle(limits);
        }
    }

    /// Removes `count` elements at one end, and returns what would take long to free.
    #[inline]
    #[must_use]
    pub fn discard(&mut self, end: End, count: usize, limits: &Limits) -> Option<Garbage> {
        let garbage = self.remove_at(end, count);
        self.settle(limits);
        garbage
    }

    /// Keeps only a range, and returns what would take long to free.
    #[must_use]
    pub fn trim(&mut self, kept: Range<usize>, limits: &Limits) -> [Option<Garbage>; 2] {
        let right = self.remove_at(End::Right, self.len() - kept.end);
        [self.discard(End::Left, kept.start, limits), right]
    }

    /// Moves the element at one end, whose text the caller has copied, to an end.
    pub fn rotate(&mut self, from: End, to: End, text: &[u8], limits: &Limits) {
        self.remove_at(from, 1);
        self.push(to, &[text], limits);
        self.settle(limits);
    }

    /// Removes the first `limit` elements that are `text`, at least 1, and tells how many it found.
    pub fn remove_equal(&mut self, text: &[u8], from: End, limit: usize, limits: &Limits) -> usize {
        let found = match self.0.object_mut::<Large>() {
            Some(large) => large.remove_equal(Item::of(text), from, limit),
            None => self.0.remove_equal(Item::of(text), from, limit, |_| {}),
        };
        if found > 0 {
            self.settle(limits);
        }
        found
    }

    /// Takes the small form if the limits allow it at all.
    pub fn pack_if_small(&mut self, limits: &Limits) {
        self.pack_within(limits, 1);
    }

    #[inline]
    fn as_large(&self) -> Option<&Large> {
        self.0.object()
    }

    #[inline]
    fn enlarged(&mut self) -> &mut Large {
        if self.as_large().is_none() {
            self.0.set_object(Large { deque: Deque::of(&self.0), nodes: None });
        }
        self.0.object_mut().expect("it has been made large")
    }

    #[inline]
    fn size(&self) -> Size {
        self.as_large().map_or_else(|| self.0.size(), |large| large.deque.size())
    }

    #[inline]
    fn walk(&self, range: Range<usize>, from: End) -> Walk<'_> {
        match self.as_large() {
            Some(large) => large.deque.walk(range, from),
            None => self.0.walk(range, from),
        }
    }

    #[inline]
    fn try_in_entry(&mut self, range: Range<usize>, text: &[u8]) -> bool {
        self.as_large().is_none() && self.0.replace(range, iter::once(Item::of(text))).is_some()
    }

    #[inline]
    fn remove_at(&mut self, end: End, count: usize) -> Option<Garbage> {
        if let Some(large) = self.0.object_mut::<Large>() {
            return large.discard(end, count);
        }
        self.0.remove(end.span(count, self.len()));
        None
    }

    /// Takes the small form again, once so much has gone that it would not soon be outgrown.
    #[inline]
    fn settle(&mut self, limits: &Limits) {
        self.pack_within(limits, 2);
    }

    #[inline]
    fn pack_within(&mut self, limits: &Limits, divisor: usize) {
        let Some(Large { deque, nodes }) = self.0.object_mut() else {
            return;
        };
        let (size, limit) = (deque.size(), Size::limit(limits));
        nodes.take_if(|it| it.is_one_listpack(limit) && size.is_within_part(limit, divisor));
        if nodes.is_none() && size.listpack_bytes < MAX_IN_ENTRY / divisor {
            self.move_into_entry();
        }
    }

    #[cold]
    fn move_into_entry(&mut self) {
        let items: Vec<Item> = self.iter().collect();
        let run = Buffer::of(items.into_iter());
        self.0.set_bytes(&run::EMPTY_VALUE);
        self.0.replace(0..0, run.all()).expect("an entry has room for a listpack's elements");
    }
}

/// The elements of a range, given a `walk` over the first stretch of whatever is left of it.
#[inline]
fn join<'a>(
    mut range: Range<usize>,
    from: End,
    walk: impl Fn(Range<usize>) -> Walk<'a>,
) -> impl Iterator<Item = Item<'a>> {
    let next_walk = move || {
        let walk = (!range.is_empty()).then(|| walk(range.clone()))?;
        match from {
            End::Left => range.start += walk.len(),
            End::Right => range.end -= walk.len(),
        }
        Some(walk)
    };
    iter::from_fn(next_walk).flatten()
}

/// Grows a ring by an eighth, where it would have doubled.
fn reserve_one<T>(ring: &mut VecDeque<T>) {
    if ring.len() == ring.capacity() {
        ring.reserve_exact(ring.len() / 8 + 1);
    }
}

#[inline]
fn release<T>(ring: &mut VecDeque<T>) {
    if ring.len() + 2 < ring.capacity() / 2 {
        ring.shrink_to_fit();
    }
}
