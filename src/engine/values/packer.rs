//! Elements gathered for a collection that is built at once, as one from a snapshot is.

use std::collections::HashSet;

use smallvec::SmallVec;

use super::Packing;
use super::packed::{COUNT_BYTES, Item, Items};
use crate::engine::{Entry, HASHER, Kind, Millis, hash_of};

/// Up to this many hashes are compared each with each more quickly than they are sorted.
const MAX_UNSORTED: usize = 48;

/// Its items are canonical, and laid out as a packed entry's, so that a small one is one copy away.
pub struct Packer {
    bytes: Vec<u8>,
    len: usize,
    /// Of the items that are not integers.
    longest: usize,
}

impl Default for Packer {
    fn default() -> Self {
        Self { bytes: vec![0; COUNT_BYTES], len: 0, longest: 0 }
    }
}

impl Packer {
    /// Keeps its memory for the next collection, unless that is a great deal.
    pub fn clear(&mut self) {
        self.bytes.truncate(COUNT_BYTES);
        self.bytes.shrink_to(1 << 20);
        (self.len, self.longest) = (0, 0);
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn push(&mut self, item: Item) {
        let item = item.canonical();
        if let Item::Bytes(bytes) = item {
            self.longest = self.longest.max(bytes.len());
        }
        item.append_to(&mut self.bytes);
        self.len += 1;
        self.bytes[..COUNT_BYTES].copy_from_slice(&(self.len as u16).to_le_bytes());
    }

    pub fn iter(&self) -> Items<'_> {
        Items::new(&self.bytes, COUNT_BYTES)
    }

    pub(super) fn packed_len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether all are short enough.
    pub(super) fn is_within(&self, packing: Packing) -> bool {
        self.longest <= packing.max_value_bytes
            && (packing.admits(Item::Integer(i64::MIN)) || self.iter().all(|it| packing.admits(it)))
    }

    /// Whether the first items of all groups of `stride` are.
    pub(super) fn are_distinct(&self, stride: usize) -> bool {
        let mut hashes = SmallVec::<[u64; 128]>::with_capacity(self.len / stride);
        hashes.extend(self.packed_items(stride).map(hash_of));
        let has_equal_hashes = if hashes.len() <= MAX_UNSORTED {
            let mut each = hashes.iter().enumerate();
            each.any(|(at, hash)| hashes[..at].iter().fold(false, |any, it| any | (it == hash)))
        } else {
            hashes.sort_unstable();
            !hashes.is_sorted_by(|one, next| one != next)
        };
        !has_equal_hashes || {
            let mut seen = HashSet::with_hasher(HASHER.clone());
            self.packed_items(stride).all(|item| seen.insert(item))
        }
    }

    /// There must be no more items than an entry can hold.
    pub(super) fn to_entry(&self, kind: Kind, key: &[u8], deadline: Option<Millis>) -> Entry {
        Entry::new(kind, key, &self.bytes, deadline)
    }

    #[inline]
    fn packed_items(&self, stride: usize) -> impl Iterator<Item = &[u8]> {
        let mut items = self.iter();
        (0..self.len / stride).map(move |_| {
            let rest = &self.bytes[items.offset()..];
            items.pass(stride);
            &rest[..Item::len_at(rest)]
        })
    }
}
