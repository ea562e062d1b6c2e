//! Writes keys and their values.
//!
//! Hashes, sets and sorted sets are written an element at a time, however small: the engine's packed
//! form is not Redis's, and every server packs a small one again as it loads it.

mod stream;

use std::io::{self, Write};

use ref_cast::RefCast;

use super::Options;
use super::format::{node, opcode, tag};
use super::listpack::{self, Builder};
use super::lzf::Compressor;
use super::output::Output;
use crate::engine::values::packed::integer_width;
use crate::engine::values::sorted_set::{Direction, Element};
use crate::engine::values::{Hash, Item, List, Set, SortedSet, Stream};
use crate::engine::{Entry, Kind};

/// No setting lets Redis keep a longer element of a list in a listpack.
const MAX_PACKED_ELEMENT: usize = 64 << 10;

/// It keeps its working memory from one key to the next.
pub struct Encoder {
    compressor: Option<Compressor>,
    listpack: Builder,
}

impl Encoder {
    pub fn new(options: Options) -> Self {
        let compressor = options.compression.then(Compressor::default);
        Self { compressor, listpack: Builder::default() }
    }

    /// Appends a key's record: its deadline, its type, itself and its value.
    #[inline]
    pub fn entry(&mut self, out: &mut Vec<u8>, entry: &Entry) {
        self.write_entry(out, entry).expect("a vector takes all that it is given");
    }

    /// As [`Encoder::entry`], in many small writes, so the sink should have a buffer.
    #[inline]
    pub fn write_entry(&mut self, sink: &mut impl Write, entry: &Entry) -> io::Result<()> {
        write_extras(sink, entry)?;
        let mut output = Output { sink, compressor: self.compressor.as_mut() };
        if let Some(deadline) = entry.deadline() {
            output.prefixed(opcode::DEADLINE, deadline.to_le_bytes())?;
        }
        output.raw(&[tag_of(entry)])?;
        output.text(entry.key())?;
        self.write_value(sink, entry)
    }

    #[inline]
    pub(super) fn write_value(&mut self, sink: &mut impl Write, entry: &Entry) -> io::Result<()> {
        let output = &mut Output { sink, compressor: self.compressor.as_mut() };
        match entry.kind() {
            Kind::String => output.text(entry.bytes()),
            Kind::List => write_list(output, &mut self.listpack, List::ref_cast(entry)),
            Kind::Set => write_set(output, Set::ref_cast(entry)),
            Kind::SortedSet => write_sorted_set(output, SortedSet::ref_cast(entry)),
            Kind::Hash => write_hash(output, Hash::ref_cast(entry)),
            Kind::Stream => stream::write(output, &mut self.listpack, Stream::ref_cast(entry)),
        }
    }
}

#[inline]
pub fn tag_of(entry: &Entry) -> u8 {
    match entry.kind() {
        Kind::String => tag::STRING,
        Kind::List if is_disputed(List::ref_cast(entry)) => tag::LIST,
        Kind::List => tag::LIST_NODES,
        Kind::Set if Set::ref_cast(entry).is_intset() => tag::SET_INTSET,
        Kind::Set => tag::SET,
        Kind::SortedSet => tag::SORTED_SET,
        Kind::Hash => tag::HASH,
        Kind::Stream => tag::STREAM_2,
    }
}

/// What a value has that the format has no place for.
#[inline]
pub fn write_extras(sink: &mut impl Write, entry: &Entry) -> io::Result<()> {
    match entry.kind() {
        Kind::Stream => stream::write_active_times(sink, Stream::ref_cast(entry)),
        _ => Ok(()),
    }
}

/// Whether some server would misread it in listpacks.
fn is_disputed(list: &List) -> bool {
    list.long_texts().any(|text| listpack::is_disputed(text.len()))
}

fn write_list(output: &mut Output<impl Write>, room: &mut Builder, list: &List) -> io::Result<()> {
    let mut items = list.iter();
    if is_disputed(list) {
        output.length(list.len())?;
        return items.try_for_each(|item| output.item(item));
    }
    let Some(mut counts) = list.node_counts() else {
        output.length(1)?;
        return write_list_node(output, room, items, list.len());
    };
    output.length(counts.len())?;
    counts.try_for_each(|count| write_list_node(output, room, items.by_ref().take(count), count))
}

fn write_list_node<'a>(
    output: &mut Output<impl Write>,
    listpack: &mut Builder,
    items: impl Iterator<Item = Item<'a>>,
    count: usize,
) -> io::Result<()> {
    listpack.start();
    for item in items {
        match item {
            Item::Bytes(text) if count == 1 && text.len() > MAX_PACKED_ELEMENT => {
                output.number(node::PLAIN)?;
                return output.bytes(text);
            }
            _ => listpack.push(item),
        }
    }
    output.number(node::LISTPACK)?;
    output.bytes(listpack.finish())
}

fn write_set(output: &mut Output<impl Write>, set: &Set) -> io::Result<()> {
    if !set.is_intset() {
        output.length(set.len())?;
        return set.iter().try_for_each(|member| output.item(member));
    }
    let integers = || set.iter().filter_map(Item::integer);
    let width = integers().map(integer_width).fold(2, usize::max).next_power_of_two();
    let mut intset = Vec::with_capacity(8 + set.len() * width + size_of::<i64>());
    intset.extend([width, set.len()].map(|it| (it as u32).to_le_bytes()).as_flattened());
    integers().for_each(|integer| {
        intset.extend(integer.to_le_bytes());
        intset.truncate(intset.len() - (size_of::<i64>() - width));
    });
    output.bytes(&intset)
}

/// From the highest down, so that Redis adds each at the head of its skiplist.
fn write_sorted_set(output: &mut Output<impl Write>, set: &SortedSet) -> io::Result<()> {
    let mut outcome = output.length(set.len());
    set.visit(0..set.len(), Direction::Descending, |Element { member, score }| {
        if outcome.is_ok() {
            outcome = output.item(member).and_then(|()| output.raw(&score.to_le_bytes()));
        }
    });
    outcome
}

fn write_hash(output: &mut Output<impl Write>, hash: &Hash) -> io::Result<()> {
    output.length(hash.len())?;
    hash.iter().try_for_each(|(field, value)| output.item(field).and_then(|()| output.item(value)))
}
