//! The large map of bytes to bytes, under hashes and sets.
//!
//! It is a [`Table`] whose slots are addresses in their segment's `arena`. So an element costs its
//! bytes and about ten more, and no change moves more than one segment's elements. A value is any
//! [`Item`], and comes back as the same variant.

mod arena;
#[cfg(test)]
mod tests;

use rand::Rng;

use self::arena::Arena;
use super::Item;
use crate::engine::prefetch::prefetch;
use crate::engine::table::{Place, Table};
use crate::engine::{Cursor, Object, hash_of, scan_in_steps};

/// Without `VALUES` it is a set: values take no room, and all read as empty.
#[derive(Clone, Default)]
pub struct Dict<const VALUES: bool = true>(Table<Arena<VALUES>>);

/// A field that has been looked up, and may be absent.
pub struct Lookup<'a, const VALUES: bool = true> {
    table: &'a mut Table<Arena<VALUES>>,
    field: &'a [u8],
    hash: u64,
    place: Option<Place>,
}

impl<const VALUES: bool> Dict<VALUES> {
    /// None if a field is twice among the `len` pairs.
    pub fn of_distinct<'a>(
        len: usize,
        mut pairs: impl Iterator<Item = (Item<'a>, Item<'a>)>,
    ) -> Option<Self> {
        const BATCH: usize = 16;
        let (mut table, mut digits) =
            (Table::<Arena<VALUES>>::with_capacity(len), itoa::Buffer::new());
        let mut batch = Vec::with_capacity(BATCH);
        for _ in 0..len.div_ceil(BATCH) {
            // So that the cache misses overlap.
            for (field, value) in pairs.by_ref().take(BATCH) {
                let hash = hash_of(field.text(&mut digits));
                table.prefetch(hash);
                batch.push((hash, field, value));
            }
            for (hash, field, value) in batch.drain(..) {
                let field = field.text(&mut digits);
                table.find(hash, field).is_none().then_some(())?;
                table.insert(hash, |arena| arena.add(field, value));
            }
        }
        Some(Self(table))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn contains(&self, field: &[u8]) -> bool {
        self.0.find(hash_of(field), field).is_some()
    }

    pub fn get(&self, field: &[u8]) -> Option<Item<'_>> {
        self.0.find(hash_of(field), field).map(|place| record_at(&self.0, place).1)
    }

    /// For reading a field and then changing it, with one search.
    pub fn lookup<'a>(&'a mut self, field: &'a [u8]) -> Lookup<'a, VALUES> {
        let hash = hash_of(field);
        Lookup { place: self.0.find(hash, field), table: &mut self.0, field, hash }
    }

    /// Sets a field, and tells whether it is new.
    pub fn insert(&mut self, field: &[u8], value: Item) -> bool {
        self.lookup(field).set(value)
    }

    /// Removes a field, and tells whether it was there.
    pub fn remove(&mut self, field: &[u8]) -> bool {
        self.lookup(field).remove()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Item<'_>)> {
        let segments = self.0.segments_from(0);
        segments.flat_map(|(_, arena, slots)| slots.iter().map(|&address| arena.record(address)))
    }

    /// Shows `look` about `count` fields, and returns where to go on. A whole scan meets every
    /// field that is there throughout.
    pub fn scan<'a>(
        &'a self,
        cursor: Cursor,
        count: usize,
        mut look: impl FnMut(&'a [u8], Item<'a>),
    ) -> Cursor {
        scan_in_steps(cursor, count, |cursor, count| {
            self.0.scan_counting(cursor, count, |arena, &address| {
                let (field, value) = arena.record(address);
                look(field, value);
            })
        })
    }

    /// Any field, each as likely as another.
    pub fn random(&self, rng: &mut impl Rng) -> Option<(&[u8], Item<'_>)> {
        self.0.random(rng).map(|place| record_at(&self.0, place))
    }

    /// Removes a field that is chosen as by [`Dict::random`], once `look` has seen it.
    pub fn remove_random(&mut self, rng: &mut impl Rng, look: impl FnOnce(&[u8])) {
        if let Some(place) = self.0.random(rng) {
            look(record_at(&self.0, place).0);
            self.0.remove(place, Arena::release);
        }
    }
}

impl<const VALUES: bool> Lookup<'_, VALUES> {
    pub fn get(&self) -> Option<Item<'_>> {
        self.place.map(|place| record_at(self.table, place).1)
    }

    /// Tells whether the field is new.
    pub fn set(self, value: Item) -> bool {
        let Self { table, field, hash, place } = self;
        match place {
            Some(place) if VALUES => table.edit(place, |arena, at| arena.replace(at, field, value)),
            Some(_) => {}
            None => _ = table.insert(hash, |arena| arena.add(field, value)),
        }
        place.is_none()
    }

    /// Tells whether the field was there.
    pub fn remove(self) -> bool {
        self.place.map(|place| self.table.remove(place, Arena::release)).is_some()
    }
}

impl<'a, const VALUES: bool> FromIterator<(Item<'a>, Item<'a>)> for Dict<VALUES> {
    fn from_iter<I: IntoIterator<Item = (Item<'a>, Item<'a>)>>(pairs: I) -> Self {
        let mut dict = Self::default();
        for (field, value) in pairs {
            dict.insert(field.text(&mut itoa::Buffer::new()), value);
        }
        dict
    }
}

impl<const VALUES: bool> Object for Dict<VALUES> {
    fn footprint(&self) -> usize {
        self.0.footprint() + self.0.directory_footprint()
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn share(&mut self) -> Box<dyn Object> {
        Box::new(Self(self.0.share()))
    }

    fn prefetch(&self, field: &[u8]) {
        if let Some((arena, &address)) = self.0.guess(hash_of(field)) {
            prefetch(arena.bytes_from(address).as_ptr(), 32);
        }
    }
}

/// Whether `len` elements, which take `packed_bytes`, repay the few hundred bytes that any
/// [`Dict`] costs. Fewer are as quickly searched and changed while they are packed.
pub fn is_worthwhile(len: usize, packed_bytes: usize) -> bool {
    len > 32 || packed_bytes > 8 * 1024
}

#[inline]
fn record_at<const VALUES: bool>(table: &Table<Arena<VALUES>>, place: Place) -> (&[u8], Item<'_>) {
    let (arena, &address) = table.at(place);
    arena.record(address)
}
