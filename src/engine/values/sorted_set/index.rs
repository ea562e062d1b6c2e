//! Tells which leaf holds a member, without holding the member a second time.
//!
//! There is a slot for each element, with its fingerprint and its leaf. Fingerprints can be equal,
//! so only the leaf can confirm a match; and slots that are equal in both can stand for each other.

use std::num::NonZeroU32;

use super::branches::Id;
use crate::engine::table::{Backing, Place, Table};
use crate::engine::{Cursor, hash_of, scan_in_steps};

/// Part of a member's keyed hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 4]);

impl Fingerprint {
    pub fn of(member: &[u8]) -> Self {
        Self((hash_of(member) as u32).to_le_bytes())
    }

    fn table_hash(self) -> u64 {
        hash_of(&self.0)
    }
}

#[derive(Clone)]
struct Slot {
    fingerprint: Fingerprint,
    /// The complement of its number, so that a free slot needs no flag.
    leaf: NonZeroU32,
}

impl Slot {
    fn new(fingerprint: Fingerprint, leaf: Id) -> Self {
        Self {
            fingerprint,
            leaf: NonZeroU32::new(!leaf).expect("there are fewer leaves than that"),
        }
    }

    fn leaf(&self) -> Id {
        !self.leaf.get()
    }
}

#[derive(Clone, Default)]
struct Unbacked;

impl Backing for Unbacked {
    type Slot = Slot;

    fn key<'a>(&'a self, slot: &'a Slot) -> &'a [u8] {
        &slot.fingerprint.0
    }

    fn adopt(&mut self, slot: Slot, _: &mut Self) -> Slot {
        slot
    }

    fn footprint(&self) -> usize {
        0
    }
}

#[derive(Default)]
pub struct Index(Table<Unbacked>);

impl Index {
    pub fn with_capacity(len: usize) -> Self {
        Self(Table::with_capacity(len))
    }

    /// As [`crate::engine::Object::share`].
    pub fn share(&mut self) -> Self {
        Self(self.0.share())
    }

    pub fn footprint(&self) -> usize {
        self.0.footprint() + self.0.directory_footprint()
    }

    /// Asks `look` about each leaf that has the fingerprint, until it finds what it wants.
    #[inline]
    pub fn find<T>(&self, fingerprint: Fingerprint, look: impl Fn(Id) -> Option<T>) -> Option<T> {
        let mut found = None;
        self.0.find_by(fingerprint.table_hash(), |_, slot| {
            found = (slot.fingerprint == fingerprint).then_some(slot.leaf()).and_then(&look);
            found.is_some()
        });
        found
    }

    /// The leaf that [`Index::find`] would most likely ask about.
    #[inline]
    pub fn guess(&self, fingerprint: Fingerprint) -> Option<Id> {
        self.0.guess(fingerprint.table_hash()).map(|(_, slot)| slot.leaf())
    }

    /// Starts fetching slots that are about to be changed.
    pub fn prefetch(&self, fingerprints: impl Iterator<Item = Fingerprint>) {
        fingerprints.for_each(|it| self.0.prefetch(it.table_hash()));
    }

    pub fn insert(&mut self, fingerprint: Fingerprint, leaf: Id) {
        self.0.insert(fingerprint.table_hash(), |_| Slot::new(fingerprint, leaf));
    }

    pub fn remove(&mut self, fingerprint: Fingerprint, leaf: Id) {
        self.0.remove(self.place(fingerprint, leaf), |_, _| ());
    }

    /// Notes that elements have gone from one leaf to another.
    pub fn redirect(&mut self, moved: impl Iterator<Item = Fingerprint> + Clone, from: Id, to: Id) {
        self.prefetch(moved.clone());
        for fingerprint in moved {
            self.0
                .edit(self.place(fingerprint, from), |_, slot| *slot = Slot::new(fingerprint, to));
        }
    }

    /// Shows `look` about `count` slots, and returns where to go on.
    /// A fingerprint never changes, so neither does its place in a scan.
    pub fn scan(
        &self,
        from: Cursor,
        count: usize,
        mut look: impl FnMut(Fingerprint, Id),
    ) -> Cursor {
        scan_in_steps(from, count, |from, count| {
            self.0.scan_counting(from, count, |_, slot| look(slot.fingerprint, slot.leaf()))
        })
    }

    fn place(&self, fingerprint: Fingerprint, leaf: Id) -> Place {
        let is_it = |_: &_, slot: &Slot| slot.fingerprint == fingerprint && slot.leaf() == leaf;
        self.0.find_by(fingerprint.table_hash(), is_it).expect("every element has a slot")
    }
}
