//! Consecutive entries of a stream, in one allocation.
//!
//! ```text
//! node     base id | count of names | their length | names | record...
//! record   frame | id, from the base | values                           | frame, reversed
//!          frame | id, from the base | count of names | names and values | frame, reversed
//! ```
//!
//! The base and the node's names are those of its first entry, and stay when that goes. A frame is
//! twice the length of what it encloses, plus one if the record has names of its own. Names and
//! values are `packed` items, and all else is a `varint`.

use smallvec::SmallVec;

use super::{Id, varint, weight};
use crate::engine::values::packed::Items;
use crate::engine::values::{Item, Limits};
use crate::engine::{Entry, Kind};

/// The most that the names and values of an entry may add up to, and the limit of a node that the
/// settings leave without one.
pub const MAX_ENTRY_BYTES: usize = 1 << 30;

/// The room that a growing node gains beyond its need.
const SPARE_BYTES: usize = 256;

pub struct Node {
    /// A string without a key, since that is one word and can be made tight. What lies beyond
    /// `used` is spare.
    buffer: Entry,
    used: u32,
    len: u32,
    /// How many entries it has ever had, and their `weight`: deleting makes no room for others.
    added: u32,
    weight: u32,
}

impl Clone for Node {
    fn clone(&self) -> Self {
        Self { buffer: self.buffer.duplicate(&[]), ..*self }
    }
}

impl Node {
    /// `fields` are names and values in turn.
    pub fn new(id: Id, fields: &[&[u8]]) -> Self {
        let names: SmallVec<[Item; 16]> = fields.iter().step_by(2).map(|it| Item::of(it)).collect();
        let mut node = Self::empty(id, &names);
        node.push(id, fields);
        node
    }

    /// `names` are those that entries have unless they have their own.
    pub fn empty(id: Id, names: &[Item]) -> Self {
        let weight = weight::of_header(names) as u32;
        let buffer = Entry::new(Kind::String, &[], &[], None);
        let mut node = Self { buffer, used: 0, len: 0, added: 0, weight };
        let numbers = [id.millis, id.sequence, names.len() as u64, packed_len(names) as u64];
        write(node.extend(written_len(&numbers, names)), &numbers, names);
        node
    }

    /// Makes room for entries that are about to come. Closing gives back what they do not use.
    pub fn reserve(&mut self, len: usize) {
        self.extend(len);
        self.used -= len as u32;
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn footprint(&self) -> usize {
        self.buffer.footprint()
    }

    pub fn has_room_for(&self, fields: &[&[u8]], limits: &Limits) -> bool {
        let max_bytes = match limits.stream_node_max_bytes {
            bytes @ 1..MAX_ENTRY_BYTES => bytes,
            _ => MAX_ENTRY_BYTES,
        };
        let (added, max_entries) = (self.added as usize, limits.stream_node_max_entries);
        let counts = weight::of_count(self.len()) + weight::of_count(added - self.len());
        let incoming: usize = fields.iter().map(|it| it.len()).sum();
        self.weight as usize + counts + incoming < max_bytes
            && (max_entries == 0 || added < max_entries)
    }

    pub fn push(&mut self, id: Id, fields: &[&[u8]]) {
        let Records { base, names, .. } = self.records();
        let given = fields.iter().step_by(2).map(|name| Item::of(name));
        let has_own_names = !Items::new(names, 0).eq(given);
        let (first, step) = if has_own_names { (0, 1) } else { (1, 2) };
        let items: SmallVec<[Item; 16]> =
            fields[first..].iter().step_by(step).map(|it| Item::of(it)).collect();
        self.push_items(base, id, &items, has_own_names);
    }

    /// `base` is the node's. `items` are canonical: an entry's values, each after its name if it
    /// `has_own_names`.
    #[inline]
    pub fn push_items(&mut self, base: Id, id: Id, items: &[Item], has_own_names: bool) {
        let millis = id.millis.wrapping_sub(base.millis);
        let sequence = id.sequence.wrapping_sub(sequence_origin(base, millis));
        let numbers = [millis, sequence, items.len() as u64 / 2];
        let numbers = &numbers[..2 + usize::from(has_own_names)];
        let len = written_len(numbers, items);
        let frame = (len as u64) << 1 | u64::from(has_own_names);
        let room = self.extend(len + 2 * varint::len(frame));
        let end = write(varint::write(room, frame), numbers, items);
        varint::write(end, frame);
        end.reverse();

        self.len += 1;
        self.count_items(base, id, items, has_own_names);
    }

    /// As [`Node::push_items`], for an entry that has since been deleted.
    #[inline]
    pub fn count_items(&mut self, base: Id, id: Id, items: &[Item], has_own_names: bool) {
        self.added += 1;
        self.weight += weight::of_entry(id, base, items, has_own_names) as u32;
    }

    /// Tells whether the entry was there.
    pub fn remove(&mut self, id: Id) -> bool {
        let mut records = self.records();
        records.pass_while(|it| it < id);
        let from = records.rest.len();
        let count = records.pass_while(|it| it == id);
        self.cut(from, records.rest.len(), count) > 0
    }

    /// Removes entries from the front for as long as `goes` says so, and counts them.
    pub fn remove_while(&mut self, goes: impl FnMut(Id) -> bool) -> usize {
        let mut records = self.records();
        let from = records.rest.len();
        let count = records.pass_while(goes);
        self.cut(from, records.rest.len(), count)
    }

    /// Gives back the spare room, and what the global allocator's size classes would waste, which
    /// on nodes of a few kB is more than packing saves. A lone large entry has neither to give.
    pub fn close(&mut self) {
        if self.buffer.is_inline() || self.added > 1 {
            self.buffer = Entry::tight(&[], &[self.bytes()], None);
        }
    }

    #[inline]
    pub fn records(&self) -> Records<'_> {
        let mut rest = self.bytes();
        let [millis, sequence, name_count, names_len] = [(); 4].map(|()| varint::take(&mut rest));
        let (names, rest) = rest.split_at(names_len as usize);
        Records { base: Id::new(millis, sequence), name_count: name_count as usize, names, rest }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.buffer.bytes()[..self.used as usize]
    }

    /// Adds `len` bytes to be filled in.
    fn extend(&mut self, len: usize) -> &mut [u8] {
        let (start, end) = (self.used as usize, self.used as usize + len);
        let capacity = self.buffer.bytes().len();
        if end > capacity {
            let spare = if self.added == 0 { 0 } else { SPARE_BYTES };
            self.buffer.splice(capacity..capacity, end + spare - capacity);
        }
        self.used = end as u32;
        &mut self.buffer.bytes_mut()[start..end]
    }

    /// Takes out the `count` records that lie between two distances from the end.
    fn cut(&mut self, from: usize, to: usize, count: usize) -> usize {
        if count > 0 {
            let used = self.used as usize;
            self.buffer.bytes_mut().copy_within(used - to..used, used - from);
            self.used -= (from - to) as u32;
            self.len -= count as u32;
        }
        count
    }
}

/// Sequences start anew in each millisecond, so only in the base's own are they near to its.
fn sequence_origin(base: Id, millis_after: u64) -> u64 {
    if millis_after == 0 { base.sequence } else { 0 }
}

fn packed_len(items: &[Item]) -> usize {
    items.iter().map(|item| item.packed_len()).sum()
}

fn written_len(numbers: &[u64], items: &[Item]) -> usize {
    numbers.iter().copied().map(varint::len).sum::<usize>() + packed_len(items)
}

fn write<'a>(room: &'a mut [u8], numbers: &[u64], items: &[Item]) -> &'a mut [u8] {
    let room = numbers.iter().copied().fold(room, varint::write);
    items.iter().fold(room, |room, item| item.write(room))
}

/// A stream's entry, as it lies in its node.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub id: Id,
    pub field_count: usize,
    /// The node's names, unless it has its own among its items.
    names: Option<&'a [u8]>,
    items: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn has_own_names(self) -> bool {
        self.names.is_none()
    }

    /// As [`Node::push_items`] takes them.
    pub fn items(self) -> Items<'a> {
        Items::new(self.items, 0)
    }

    /// Its names, each with its value.
    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (Item<'a>, Item<'a>)> {
        let mut names = self.names.map(|names| Items::new(names, 0));
        let mut items = Items::new(self.items, 0);
        std::iter::from_fn(move || {
            Some((names.as_mut().unwrap_or(&mut items).next()?, items.next()?))
        })
    }
}

#[derive(Clone, Copy)]
pub struct Records<'a> {
    base: Id,
    name_count: usize,
    names: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Records<'a> {
    /// The node's.
    pub fn names(&self) -> Items<'a> {
        Items::new(self.names, 0)
    }

    /// Returns how many it passed.
    #[inline]
    pub fn pass_while(&mut self, mut passes: impl FnMut(Id) -> bool) -> usize {
        let (mut ahead, mut count) = (*self, 0);
        while ahead.next().is_some_and(|record| passes(record.id)) {
            (self.rest, count) = (ahead.rest, count + 1);
        }
        count
    }

    #[inline]
    fn record(&self, frame: u64, mut items: &'a [u8]) -> Record<'a> {
        let millis = varint::take(&mut items);
        let sequence = varint::take(&mut items).wrapping_add(sequence_origin(self.base, millis));
        let id = Id::new(millis.wrapping_add(self.base.millis), sequence);
        let (field_count, names) = match frame & 1 {
            0 => (self.name_count, Some(self.names)),
            _ => (varint::take(&mut items) as usize, None),
        };
        Record { id, field_count, names, items }
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        let frame = (!self.rest.is_empty()).then(|| varint::take(&mut self.rest))?;
        let (enclosed, after) = self.rest.split_at(frame as usize >> 1);
        self.rest = &after[varint::len(frame)..];
        Some(self.record(frame, enclosed))
    }
}

impl DoubleEndedIterator for Records<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let frame = (!self.rest.is_empty()).then(|| varint::take_reversed(&mut self.rest))?;
        let (before, enclosed) = self.rest.split_at(self.rest.len() - (frame as usize >> 1));
        self.rest = &before[..before.len() - varint::len(frame)];
        Some(self.record(frame, enclosed))
    }
}
