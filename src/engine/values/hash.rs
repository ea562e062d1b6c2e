//! A hash: fields and their values, packed in turn in the order of their arrival, or in a [`Dict`].
//!
//! The entry is marked from the moment that Redis would have made it a table. It may stay packed
//! for longer than that, since a few fields do not repay a table, however long their values are.

use std::ops::Range;

use rand::{Rng, RngExt};
use ref_cast::RefCast;

use super::packed::{self, Items, MAX_ITEMS};
use super::{Dict, Item, Packer, Packing, Value, dict};
use crate::engine::{Cursor, Entry, Kind, Millis};

#[derive(RefCast)]
#[repr(transparent)]
pub struct Hash(Entry);

impl Value for Hash {
    const KIND: Kind = Kind::Hash;

    fn empty(key: &[u8]) -> Self {
        Self(packed::empty(Self::KIND, key))
    }

    fn into_entry(self) -> Entry {
        self.0
    }

    fn is_spent(&self) -> bool {
        self.is_empty()
    }

    fn encoding(&self) -> &'static str {
        if self.0.is_marked() { "hashtable" } else { "listpack" }
    }
}

impl Hash {
    /// A hash of fields and values in turn. None if a field is there twice.
    pub fn of_packed(
        key: &[u8],
        items: &Packer,
        packing: Packing,
        deadline: Option<Millis>,
    ) -> Option<Self> {
        let len = items.len() / 2;
        let is_table = len > packing.max_entries.min(MAX_ITEMS / 2) || !items.is_within(packing);
        let mut entry = if is_table && dict::is_worthwhile(len, items.packed_len()) {
            let dict: Dict = Dict::of_distinct(len, pairs(items.iter()))?;
            Entry::of_object(Self::KIND, key, dict).until(deadline)
        } else {
            items.are_distinct(2).then(|| items.to_entry(Self::KIND, key, deadline))?
        };
        entry.set_marked(is_table);
        Some(Self(entry))
    }

    pub fn len(&self) -> usize {
        self.dict().map_or_else(|| packed::count(&self.0) / 2, Dict::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_packed(&self) -> bool {
        self.dict().is_none()
    }

    pub fn get(&self, field: &[u8]) -> Option<Item<'_>> {
        match self.dict() {
            Some(dict) => dict.get(field),
            None => self.find(Item::of(field)).map(|(_, value, _)| value),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Item<'_>, Item<'_>)> {
        let packed = self.is_packed().then(|| pairs(packed::items(&self.0)));
        let spread = self.dict().into_iter().flat_map(Dict::iter);
        packed.into_iter().flatten().chain(spread.map(|(field, value)| (Item::Bytes(field), value)))
    }

    /// As [`Dict::scan`]. A packed hash is scanned in one step.
    pub fn scan(&self, cursor: Cursor, count: usize, mut look: impl FnMut(Item, Item)) -> Cursor {
        let Some(dict) = self.dict() else {
            self.iter().for_each(|(field, value)| look(field, value));
            return 0;
        };
        dict.scan(cursor, count, |field, value| look(Item::Bytes(field), value))
    }

    /// Any field, each as likely as another.
    pub fn random(&self, rng: &mut impl Rng) -> Option<(Item<'_>, Item<'_>)> {
        if let Some(dict) = self.dict() {
            return dict.random(rng).map(|(field, value)| (Item::Bytes(field), value));
        }
        let mut items = packed::items(&self.0);
        items.pass(2 * rng.random_range(0..self.len().max(1)));
        pairs(items).next()
    }

    /// Gets ready for `count` fields at once. Redis takes them all to be distinct.
    pub fn expect(&mut self, count: usize, packing: Packing) {
        if count > packing.max_entries {
            self.0.set_marked(true);
        }
    }

    /// Sets a field, and tells whether it is new.
    pub fn insert(&mut self, field: &[u8], value: &[u8], packing: Packing) -> bool {
        let Ok::<_, std::convert::Infallible>(is_new) =
            self.update(field, packing, |_| Ok(Item::of(value)));
        is_new
    }

    /// Sets a field to what `decide` makes of its value, and tells whether it is new. If that is
    /// an error, nothing changes.
    pub fn update<'v, E>(
        &mut self,
        field: &[u8],
        packing: Packing,
        decide: impl FnOnce(Option<Item>) -> Result<Item<'v>, E>,
    ) -> Result<bool, E> {
        if let Some(dict) = self.0.object_mut::<Dict>() {
            let lookup = dict.lookup(field);
            let value = decide(lookup.get())?;
            return Ok(lookup.set(value));
        }
        let name = Item::of(field);
        let found = self.find(name);
        let value = decide(found.as_ref().map(|(_, value, _)| *value))?;
        let old = found.map(|(.., bytes)| bytes);

        let (is_new, end) = (old.is_none(), self.0.bytes().len());
        let len = self.len() + usize::from(is_new);
        let fits = len <= packing.max_entries.min(MAX_ITEMS / 2);
        if !(fits && packing.admits(name) && packing.admits(value)) {
            self.0.set_marked(true);
        }
        let rest = old.as_ref().map_or(end + name.packed_len(), |old| end - old.len());
        if self.0.is_marked() && dict::is_worthwhile(len, rest + value.packed_len()) {
            let mut dict: Dict = self.iter().collect();
            dict.insert(field, value);
            self.0.set_object(dict);
        } else if let Some(old) = old {
            packed::splice(&mut self.0, old, 1, &[value]);
        } else {
            packed::splice(&mut self.0, end..end, 0, &[name, value]);
        }
        Ok(is_new)
    }

    /// Removes a field, and tells whether it was there.
    pub fn remove(&mut self, field: &[u8]) -> bool {
        if let Some(dict) = self.0.object_mut::<Dict>() {
            return dict.remove(field);
        }
        let pair = self.find(Item::of(field)).map(|(start, _, value)| start..value.end);
        pair.map(|pair| packed::splice(&mut self.0, pair, 2, &[])).is_some()
    }

    fn dict(&self) -> Option<&Dict> {
        self.0.object()
    }

    /// In a packed hash: where a field starts, its value, and where that is.
    fn find(&self, field: Item) -> Option<(usize, Item<'_>, Range<usize>)> {
        let Range { start, end } = packed::find(&self.0, field, 2)?;
        let (value, len) = Item::read(&self.0.bytes()[end..]);
        Some((start, value, end..end + len))
    }
}

fn pairs(mut items: Items<'_>) -> impl Iterator<Item = (Item<'_>, Item<'_>)> {
    std::iter::from_fn(move || Some((items.next()?, items.next()?)))
}
