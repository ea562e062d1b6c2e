//! A stream's entries in the order of their ids, and what it remembers of those that have gone.

use super::id_map::IdMap;
use super::node::Node;
use super::{Id, Record};
use crate::engine::values::Limits;

#[derive(Clone, Default)]
pub struct Log {
    /// No entry is above it, and the next one must be.
    pub last_id: Id,
    /// The highest that was deleted other than by trimming.
    pub max_deleted_id: Id,
    pub entries_added: i64,
    /// Each under the last id that was added to it.
    nodes: IdMap<Node>,
    len: usize,
    node_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub keep: Keep,
    /// Only whole nodes go, with at most this many entries in all.
    pub approximate: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Keep {
    Newest(usize),
    From(Id),
}

impl Log {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// How many parts the index of nodes has, with its root.
    pub fn index_size(&self) -> usize {
        self.nodes.run_count() + 1
    }

    pub(super) fn share(&mut self) -> Self {
        Self { nodes: self.nodes.share(), ..*self }
    }

    pub(super) fn footprint(&self) -> usize {
        self.nodes.footprint() + self.node_bytes
    }

    /// Zero, if there are no entries.
    pub fn first_id(&self) -> Id {
        self.up_from(Id::ZERO).next().map_or(Id::ZERO, |record| record.id)
    }

    pub fn get(&self, id: Id) -> Option<Record<'_>> {
        self.up_from(id).next().filter(|record| record.id == id)
    }

    /// The entries with this id or a higher one, in order.
    pub fn up_from(&self, id: Id) -> impl Iterator<Item = Record<'_>> {
        self.nodes.up_from(id).flat_map(move |(_, node)| {
            let mut records = node.records();
            records.pass_while(|it| it < id);
            records
        })
    }

    pub fn after(&self, id: Id) -> impl Iterator<Item = Record<'_>> {
        let entries = self.up_from(id.next().unwrap_or(id));
        entries.filter(move |record| record.id != id)
    }

    /// The entries with this id or a lower one, in reverse order.
    pub fn down_from(&self, id: Id) -> impl Iterator<Item = Record<'_>> {
        let top = self.nodes.up_from(id).next().map_or(Id::MAX, |(last, _)| *last);
        let records = self.nodes.down_from(top).flat_map(|(_, node)| node.records().rev());
        records.skip_while(move |record| record.id > id)
    }

    /// `id` is above the last one, and `fields` are at least one name and its value, in turn.
    pub fn add(&mut self, id: Id, fields: &[&[u8]], limits: &Limits) {
        debug_assert!(id > self.last_id && !fields.is_empty());
        self.lower_last_node_below(id);
        match self.nodes.last_mut() {
            Some((last, node)) if node.has_room_for(fields, limits) => {
                *last = id;
                resize(&mut self.node_bytes, node, |node| node.push(id, fields));
            }
            full => {
                if let Some((_, node)) = full {
                    resize(&mut self.node_bytes, node, Node::close);
                }
                let node = Node::new(id, fields);
                self.node_bytes += node.footprint();
                self.nodes.insert(id, node);
            }
        }
        self.len += 1;
        self.last_id = id;
        self.entries_added = self.entries_added.wrapping_add(1);
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.up_from(Id::ZERO).map(|(_, node)| node)
    }

    /// Adds a node whose entries are all above the log's, and end with `last`.
    pub fn push_node(&mut self, last: Id, mut node: Node) {
        node.close();
        self.node_bytes += node.footprint();
        self.len += node.len();
        self.nodes.insert(last, node);
        self.last_id = last;
    }

    /// Tells whether the entry was there.
    pub fn remove(&mut self, id: Id) -> bool {
        let Some((last, node)) = self.nodes.ceiling_mut(id) else { return false };
        if !resize(&mut self.node_bytes, node, |node| node.remove(id)) {
            return false;
        }
        if node.is_empty() {
            self.remove_node(last);
        }
        self.len -= 1;
        self.max_deleted_id = self.max_deleted_id.max(id);
        true
    }

    /// Removes the oldest entries, and counts them.
    pub fn trim(&mut self, Trim { keep, approximate }: Trim) -> usize {
        let before = self.len;
        while let Some((last, node)) = self.nodes.first() {
            let left = self.len - node.len();
            let goes = match keep {
                Keep::Newest(count) if self.len <= count => return before - self.len,
                Keep::Newest(count) => left >= count,
                Keep::From(id) => *last < id,
            };
            if !goes || approximate.is_some_and(|most| before - left > most) {
                break;
            }
            self.remove_node(*last);
            self.len = left;
        }
        if approximate.is_none()
            && let Some((_, node)) = self.nodes.ceiling_mut(Id::ZERO)
        {
            let goes = |id| {
                let goes = match keep {
                    Keep::Newest(count) => self.len > count,
                    Keep::From(first) => id < first,
                };
                self.len -= usize::from(goes);
                goes
            };
            resize(&mut self.node_bytes, node, |node| node.remove_while(goes));
        }
        before - self.len
    }

    /// Whether an entry with this id or a higher one was deleted, which spoils counting from there.
    pub(super) fn has_gap_from(&self, id: Id) -> bool {
        !self.is_empty() && self.max_deleted_id != Id::ZERO && id <= self.max_deleted_id
    }

    /// How many entries were ever added up to an id, where that can be told without counting.
    pub fn added_up_to(&self, id: Id, first_id: Id) -> Option<i64> {
        if self.entries_added == 0 || self.is_empty() && id <= self.last_id {
            return Some(self.entries_added);
        }
        if id != Id::ZERO && id < self.max_deleted_id || id > self.last_id {
            return None;
        }
        if id == self.last_id {
            return Some(self.entries_added);
        }
        let gone = self.entries_added.wrapping_sub(self.len as i64);
        (id <= first_id && !self.has_gap_from(first_id))
            .then(|| gone.wrapping_add((id == first_id).into()))
    }

    fn remove_node(&mut self, last: Id) {
        self.node_bytes -= self.nodes.remove(last).map_or(0, |node| node.footprint());
    }

    /// `last_id` can be set back, to below a deleted entry that the last node is filed under.
    fn lower_last_node_below(&mut self, id: Id) {
        if let Some(&(last, _)) = self.nodes.last().filter(|(last, _)| *last >= id)
            && let Some(node) = self.nodes.remove(last)
        {
            self.nodes.insert(self.last_id, node);
        }
    }
}

/// Changes a node, and keeps a total of memory in step.
fn resize<T>(total: &mut usize, node: &mut Node, change: impl FnOnce(&mut Node) -> T) -> T {
    *total -= node.footprint();
    let outcome = change(node);
    *total += node.footprint();
    outcome
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    type Fields = Vec<Vec<u8>>;

    fn random_fields(rng: &mut StdRng) -> Fields {
        let names = [&["a"][..], &["a"], &["a", "7"], &["", "b", "b"]][rng.random_range(0..4)];
        let fields = names.iter().flat_map(|name| {
            let value = match rng.random_bool(0.5) {
                true => (rng.random::<i64>() >> rng.random_range(0..64)).to_string(),
                false => "v".repeat(rng.random_range(0..150)),
            };
            [name.to_string().into_bytes(), value.into_bytes()]
        });
        fields.collect()
    }

    fn owned(record: Record) -> (Id, Fields) {
        assert_eq!(record.fields().count(), record.field_count);
        let fields = record.fields().flat_map(|(name, value)| [name.to_vec(), value.to_vec()]);
        (record.id, fields.collect())
    }

    #[test]
    fn it_agrees_with_a_plain_map_through_additions_deletions_and_trims() {
        let mut rng = StdRng::seed_from_u64(1);
        let limits =
            Limits { stream_node_max_entries: 4, stream_node_max_bytes: 400, ..Limits::default() };
        let (mut log, mut model) = (Log::default(), BTreeMap::<Id, Fields>::new());
        for _ in 0..6000 {
            let top = model.last_key_value().map_or(Id::ZERO, |(id, _)| *id);
            let some = Id::new(rng.random_range(log.first_id().millis..=top.millis), 1);
            match rng.random_range(0..1000) {
                0 => {
                    let trimmed = log.trim(Trim { keep: Keep::From(some), approximate: None });
                    assert_eq!(trimmed, model.extract_if(..some, |_, _| true).count());
                }
                1..20 => {
                    let keep = Keep::Newest(model.len().saturating_sub(6));
                    let approximate = rng.random_bool(0.5).then_some(5);
                    let trimmed = log.trim(Trim { keep, approximate });
                    assert!(trimmed <= approximate.unwrap_or(6));
                    (0..trimmed).for_each(|_| _ = model.pop_first());
                }
                20..150 => assert_eq!(log.remove(some), model.remove(&some).is_some()),
                150..250 => assert_eq!(log.remove(top), model.remove(&top).is_some()),
                250..300 => log.last_id = top,
                _ => {
                    let later = Id::new(log.last_id.millis + 1, rng.random_range(0..3));
                    let id = if rng.random() { later } else { log.last_id.next().unwrap() };
                    let fields = random_fields(&mut rng);
                    log.add(id, &fields.iter().map(Vec::as_slice).collect::<Vec<_>>(), &limits);
                    model.insert(id, fields);
                }
            }

            let pair = |(id, fields): (&Id, &Fields)| (*id, fields.clone());
            for id in [some, top] {
                assert!(log.up_from(id).map(owned).take(6).eq(model.range(id..).map(pair).take(6)));
                let down = model.range(..=id).rev().map(pair);
                assert!(log.down_from(id).map(owned).take(6).eq(down.take(6)));
            }
            assert_eq!(log.len(), model.len());
        }
        let nodes = log.nodes.up_from(Id::ZERO);
        assert_eq!(log.node_bytes, nodes.map(|(_, node)| node.footprint()).sum::<usize>());
    }
}
