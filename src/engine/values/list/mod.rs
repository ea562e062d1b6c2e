//! A list. A small one is a `run` in its entry's own bytes, and a large one is a `deque` of runs.
//!
//! It is called a quicklist from when it would outgrow Redis's listpack until it is down to half
//! of one. Such a list is always a deque; so is one that the settings allow to exceed a run.

mod deque;
mod links;
mod run;
mod size;
#[cfg(test)]
mod tests;

use std::iter;
use std::ops::Range;

use ref_cast::RefCast;

use super::{Item, Limits, Value};
use crate::engine::{Entry, Garbage, Kind};
use deque::Deque;
use links::{MAX_BYTES, Walk};
use run::{Buffer, Run};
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
        if self.deque().is_some_and(|deque| deque.is_quicklist) { "quicklist" } else { "listpack" }
    }
}

impl List {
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
    pub fn items(&self, mut range: Range<usize>, from: End) -> impl Iterator<Item = Item<'_>> {
        let next_walk = move || {
            let walk = (!range.is_empty()).then(|| self.walk(range.clone(), from))?;
            match from {
                End::Left => range.start += walk.len(),
                End::Right => range.end -= walk.len(),
            }
            Some(walk)
        };
        iter::from_fn(next_walk).flatten()
    }

    /// Adds each text in turn.
    #[inline]
    pub fn push(&mut self, end: End, texts: &[&[u8]], limits: &Limits) {
        let limit = self.prepare_for(texts, limits);
        for text in texts {
            self.put(end.pick(0, self.len()), Item::of(text), limit);
        }
    }

    /// Makes `text` the element at `index`, which may be the list's length.
    pub fn insert(&mut self, index: usize, text: &[u8], limits: &Limits) {
        let limit = self.prepare_for(&[text], limits);
        self.put(index, Item::of(text), limit);
    }

    pub fn set(&mut self, index: usize, text: &[u8], limits: &Limits) {
        let (limit, item) = (self.prepare_for(&[text], limits), Item::of(text));
        if !self.try_in_place(index..index + 1, item) {
            self.as_deque().set(index, item, limit.count);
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

    /// Moves the element at one end, whose text the caller has copied, to an end.
    pub fn rotate(&mut self, from: End, to: End, text: &[u8], limits: &Limits) {
        self.remove_at(from, 1);
        self.push(to, &[text], limits);
        self.settle(limits);
    }

    /// Removes the first `limit` elements that are `text`, at least 1, and tells how many it found.
    pub fn remove_equal(&mut self, text: &[u8], from: End, limit: usize, limits: &Limits) -> usize {
        let found = match self.0.object_mut::<Deque>() {
            Some(deque) => deque.remove_equal(Item::of(text), from, limit),
            None => self.0.remove_equal(Item::of(text), from, limit),
        };
        if found > 0 {
            self.settle(limits);
        }
        found
    }

    #[inline]
    fn deque(&self) -> Option<&Deque> {
        self.0.object()
    }

    #[inline]
    fn as_deque(&mut self) -> &mut Deque {
        if self.deque().is_none() {
            self.0.set_object(Deque::of(&self.0));
        }
        self.0.object_mut().expect("it has been made a deque")
    }

    #[inline]
    fn size(&self) -> Size {
        self.deque().map_or_else(|| self.0.size(), Deque::size)
    }

    #[inline]
    fn walk(&self, range: Range<usize>, from: End) -> Walk<'_> {
        match self.deque() {
            Some(deque) => deque.walk(range, from),
            None => self.0.walk(range, from),
        }
    }

    #[inline]
    fn put(&mut self, index: usize, item: Item, limit: Size) {
        if !self.try_in_place(index..index, item) {
            self.as_deque().insert(index, item, limit.count);
        }
    }

    #[inline]
    fn try_in_place(&mut self, range: Range<usize>, item: Item) -> bool {
        self.deque().is_none() && self.0.replace(range, iter::once(item), usize::MAX)
    }

    #[inline]
    fn remove_at(&mut self, end: End, count: usize) -> Option<Garbage> {
        if let Some(deque) = self.0.object_mut::<Deque>() {
            return deque.discard(end, count);
        }
        self.0.remove(end.span(count, self.len()));
        None
    }

    /// Becomes a quicklist where Redis would on being given `texts`, and returns the limit for that.
    #[inline]
    fn prepare_for(&mut self, texts: &[&[u8]], limits: &Limits) -> Size {
        let (limit, listpack_bytes) = (Size::limit(limits), texts.iter().map(|it| it.len()).sum());
        if !(self.size() + Size { count: texts.len(), listpack_bytes }).is_within(limit) {
            self.as_deque().is_quicklist = true;
        }
        limit
    }

    /// Takes the small form again, once so much has gone that it would not soon be outgrown.
    #[inline]
    fn settle(&mut self, limits: &Limits) {
        let Some(deque) = self.0.object_mut::<Deque>() else {
            return;
        };
        let (size, limit) = (deque.size(), Size::limit(limits));
        deque.is_quicklist &= match limit.count {
            usize::MAX => {
                !size.is_within(Size { listpack_bytes: limit.listpack_bytes / 2, ..limit })
            }
            count => size.count > count / 2 || deque.chunk_count() > 1 || !size.is_within(limit),
        };
        if !deque.is_quicklist && size.listpack_bytes <= MAX_BYTES / 2 {
            self.flatten();
        }
    }

    #[cold]
    fn flatten(&mut self) {
        let items: Vec<Item> = self.iter().collect();
        let run = Buffer::of(items.into_iter());
        self.0.set_bytes(&run::EMPTY_VALUE);
        self.0.replace(0..0, run.all(), usize::MAX);
    }
}
