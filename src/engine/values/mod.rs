//! Redis's types. Each is an [`Entry`] seen through a wrapper that knows its layouts.
//!
//! A small collection is `packed` into the entry's own bytes, and a large one is an object. A
//! collection changes from one to the other where Redis's does, so that OBJECT ENCODING and the
//! order of its elements are the same.

pub mod dict;
pub mod geo;
mod hash;
pub mod hyperloglog;
mod list;
pub mod packed;
mod packer;
mod set;
pub mod sorted_set;
pub mod stream;
mod string;

use ref_cast::RefCast;

pub use dict::Dict;
pub use hash::Hash;
pub use list::{End, List};
pub use packed::Item;
pub use packer::Packer;
pub use set::Set;
pub use sorted_set::SortedSet;
pub use stream::Stream;
pub use string::Text;

use super::{Entry, Kind};

#[derive(Clone, Copy, Debug)]
pub struct WrongType;

pub trait Value: RefCast<From = Entry> + Sized {
    const KIND: Kind;

    fn empty(key: &[u8]) -> Self;

    fn into_entry(self) -> Entry;

    /// Whether the key should go, as that of an empty list does.
    fn is_spent(&self) -> bool;

    /// What Redis would call its layout.
    fn encoding(&self) -> &'static str;

    fn of(entry: &Entry) -> Result<&Self, WrongType> {
        if entry.kind() == Self::KIND { Ok(Self::ref_cast(entry)) } else { Err(WrongType) }
    }
}

/// How many elements a packed collection can have, and how long each can be.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub max_entries: usize,
    pub max_value_bytes: usize,
}

impl Packing {
    /// Whether an element is short enough.
    #[inline]
    pub fn admits(self, item: Item) -> bool {
        match item {
            Item::Integer(_) if self.max_value_bytes >= "-9223372036854775808".len() => true,
            _ => item.text(&mut itoa::Buffer::new()).len() <= self.max_value_bytes,
        }
    }
}

/// Redis's settings for the sizes of values.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub hash: Packing,
    pub set: Packing,
    pub sorted_set: Packing,
    pub intset_max_entries: usize,
    /// A count of elements, or from -1 to -5 for 4 to 64 kB.
    pub list_max_size: i64,
    pub hyperloglog_sparse_max_bytes: usize,
    pub stream_node_max_entries: usize,
    pub stream_node_max_bytes: usize,
    /// `proto-max-bulk-len`.
    pub string_max_bytes: usize,
}

impl Limits {
    /// No setting allows more than 2 GB, since collections keep their elements' lengths in 32 bits.
    #[inline]
    pub fn longest_string(&self) -> usize {
        self.string_max_bytes.min(2 << 30)
    }
}

impl Default for Limits {
    fn default() -> Self {
        let packing = |max_entries| Packing { max_entries, max_value_bytes: 64 };
        Self {
            hash: packing(512),
            set: packing(128),
            sorted_set: packing(128),
            intset_max_entries: 512,
            list_max_size: -2,
            hyperloglog_sparse_max_bytes: 3000,
            stream_node_max_entries: 100,
            stream_node_max_bytes: 4096,
            string_max_bytes: 512 << 20,
        }
    }
}

/// What the global allocator spends on a request: multiples of 16 bytes, and from 128 on, four
/// sizes for each doubling. Of a larger block only the pages in use are resident.
pub fn allocation_size(requested: usize) -> usize {
    let step = match requested {
        ..=128 => 16,
        129..=0x1_0000 => 1 << ((requested - 1).ilog2() - 2),
        _ => 4096,
    };
    (requested + step - 1) & !(step - 1)
}
