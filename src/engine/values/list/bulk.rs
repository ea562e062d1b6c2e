//! A list as a snapshot has it: in the nodes of Redis's quicklist.
//!
//! Items that come in are canonical, and a node has at least one.

use super::size::Size;
use super::{List, Value, run};
use crate::engine::values::{Item, Limits};
use crate::engine::{Entry, Millis};

impl List {
    /// A list in its entry, unless the items are too much for that.
    pub fn small(
        key: &[u8],
        items: &[Item],
        limits: &Limits,
        deadline: Option<Millis>,
    ) -> Option<Self> {
        let value = run::entry_value(items, Size::limit(limits))?;
        Some(Self(Entry::new(Self::KIND, key, &value, deadline)))
    }

    /// Adds a node at the right end of a list that [`List::large`] made.
    pub fn push_node(&mut self, items: &[Item]) {
        let large = self.enlarged();
        let before = large.deque.size();
        large.deque.extend(items);
        large.nodes.get_or_insert_default().push_node(large.deque.size() - before);
    }

    /// The elements of 8 kB or more, found without a look at the others.
    pub fn long_texts(&self) -> impl Iterator<Item = &[u8]> {
        self.as_large().into_iter().flat_map(|large| large.deque.lone_texts())
    }

    /// How many elements each node has. None if it is no quicklist.
    pub fn node_counts(&self) -> Option<impl ExactSizeIterator<Item = usize>> {
        Some(self.as_large()?.nodes.as_ref()?.counts())
    }
}
