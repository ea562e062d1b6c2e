//! A list that is not in its entry: the elements, and Redis's nodes while it is a quicklist.

use std::ops::Range;

use smallvec::SmallVec;

use super::End;
use super::deque::Deque;
use super::nodes::{Arrival, Nodes, Position};
use super::size::Size;
use crate::engine::values::Item;
use crate::engine::{Garbage, Object};

#[derive(Clone)]
pub struct Large {
    pub deque: Deque,
    pub nodes: Option<Nodes>,
}

impl Object for Large {
    fn footprint(&self) -> usize {
        self.deque.footprint() + self.nodes.as_ref().map_or(0, Nodes::footprint)
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn share(&mut self) -> Box<dyn Object> {
        Box::new(Self { deque: self.deque.share(), nodes: self.nodes.clone() })
    }
}

impl Large {
    #[inline]
    pub fn push(&mut self, end: End, text: &[u8], limit: Size) {
        let item = Item::of(text);
        if let Some(nodes) = &mut self.nodes {
            nodes.push(end, Arrival::new(item, text.len(), limit));
        }
        self.deque.insert(end.pick(0, self.deque.size().count), item);
    }

    pub fn insert(&mut self, index: usize, side: End, text: &[u8], limit: Size) {
        let (item, Self { deque, nodes }) = (Item::of(text), self);
        if let Some(nodes) = nodes {
            let pivot = Position { index, len: deque.size().count };
            nodes.insert(pivot, side, Arrival::new(item, text.len(), limit), |it| {
                measure(deque, it)
            });
        }
        deque.insert(side.pick(index, index + 1), item);
    }

    pub fn set(&mut self, index: usize, text: &[u8], limit: Size) {
        let (item, Self { deque, nodes }) = (Item::of(text), self);
        let old = deque.set(index, item);
        if let Some(nodes) = nodes.as_mut().filter(|_| old != Size::of(item)) {
            let place = Position { index, len: deque.size().count };
            nodes.replace(place, old, Arrival::new(item, text.len(), limit), |it| {
                measure(deque, it)
            });
        }
    }

    #[inline]
    pub fn discard(&mut self, end: End, count: usize) -> Option<Garbage> {
        let before = self.deque.size();
        let garbage = self.deque.discard(end, count);
        if let Some(nodes) = &mut self.nodes {
            nodes.discard(end, before - self.deque.size());
        }
        garbage
    }

    pub fn remove_equal(&mut self, item: Item, from: End, limit: usize) -> usize {
        let mut distances = SmallVec::<[usize; 8]>::new();
        self.deque.remove_equal(item, from, limit, |distance| distances.push(distance));
        if let Some(nodes) = &mut self.nodes {
            nodes.remove(from, &distances, Size::of(item));
        }
        distances.len()
    }
}

fn measure(deque: &Deque, range: Range<usize>) -> Size {
    super::join(range, End::Left, |rest| deque.walk(rest, End::Left)).map(Size::of).sum()
}
