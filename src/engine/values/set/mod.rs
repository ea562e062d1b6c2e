//! A set: sorted `integers`, or members packed in the order of their arrival, or a [`Dict`].
//!
//! The entry is marked from the moment that Redis would have made it a table. It may stay packed
//! for longer than that, since a few members do not repay a table, however long they are.
//!
//! A member that spells an integer may come in, and go out, as either kind of [`Item`].

mod integers;

use rand::{Rng, RngExt};
use ref_cast::RefCast;

use self::integers::Integers;
use super::packed::{self, MAX_ITEMS};
use super::{Dict, Item, Limits, Packer, Packing, Value, dict};
use crate::engine::{Cursor, Entry, Kind, Millis};

type Members = Dict<false>;

#[derive(RefCast)]
#[repr(transparent)]
pub struct Set(Entry);

enum Layout<'a> {
    Integers(Integers<'a>),
    Packed,
    Table(&'a Members),
}

impl Value for Set {
    const KIND: Kind = Kind::Set;

    fn empty(key: &[u8]) -> Self {
        Self(Entry::new(Self::KIND, key, &integers::EMPTY, None))
    }

    fn into_entry(self) -> Entry {
        self.0
    }

    fn is_spent(&self) -> bool {
        self.is_empty()
    }

    fn encoding(&self) -> &'static str {
        match self.layout() {
            _ if self.is_table() => "hashtable",
            Layout::Integers(_) => "intset",
            _ => "listpack",
        }
    }
}

impl Set {
    /// An empty set that keeps no order, and so is the quickest to fill.
    pub fn table(key: &[u8]) -> Self {
        let mut entry = Entry::of_object(Self::KIND, key, Members::default());
        entry.set_marked(true);
        Self(entry)
    }

    /// A set of members that are distinct, in the smallest encoding that can hold them.
    pub fn of_distinct(key: &[u8], members: &[Item], limits: &Limits) -> Self {
        if members.len() <= limits.intset_max_entries
            && let Some(mut sorted) =
                members.iter().map(|it| it.integer()).collect::<Option<Vec<_>>>()
        {
            sorted.sort_unstable();
            return Self(Entry::new(Self::KIND, key, &integers::encode(&sorted, 1), None));
        }
        let mut set = Self(packed::empty(Self::KIND, key));
        members.iter().for_each(|&member| set.insert_absent(member, limits));
        set
    }

    /// A set that is no intset, whatever its members. None if one is there twice.
    pub fn of_packed(
        key: &[u8],
        members: &Packer,
        packing: Packing,
        deadline: Option<Millis>,
    ) -> Option<Self> {
        let len = members.len();
        let is_table = len > packing.max_entries.min(MAX_ITEMS) || !members.is_within(packing);
        let mut entry = if is_table && dict::is_worthwhile(len, members.packed_len()) {
            let table = Members::of_distinct(len, members.iter().map(|it| (it, Item::Bytes(&[]))))?;
            Entry::of_object(Self::KIND, key, table).until(deadline)
        } else {
            members.are_distinct(1).then(|| members.to_entry(Self::KIND, key, deadline))?
        };
        entry.set_marked(is_table);
        Some(Self(entry))
    }

    /// A set of integers. None unless each is above the one before it.
    pub fn of_integers(
        key: &[u8],
        integers: &[i64],
        limits: &Limits,
        deadline: Option<Millis>,
    ) -> Option<Self> {
        integers.is_sorted_by(|one, next| one < next).then(|| {
            let mut set =
                Self(Entry::new(Self::KIND, key, &integers::encode(integers, 1), deadline));
            if integers.len() > limits.intset_max_entries {
                set.spread();
            }
            set
        })
    }

    pub fn len(&self) -> usize {
        match self.layout() {
            Layout::Integers(integers) => integers.len(),
            Layout::Packed => packed::count(&self.0),
            Layout::Table(members) => members.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_intset(&self) -> bool {
        matches!(self.layout(), Layout::Integers(_))
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.layout(), Layout::Packed)
    }

    /// Whether Redis would keep it in a table.
    pub fn is_table(&self) -> bool {
        self.0.is_marked()
    }

    pub fn contains(&self, member: Item) -> bool {
        match self.layout() {
            Layout::Integers(integers) => {
                member.integer().is_some_and(|it| integers.search(it).is_ok())
            }
            Layout::Packed => packed::find(&self.0, member.canonical(), 1).is_some(),
            Layout::Table(members) => members.contains(member.text(&mut itoa::Buffer::new())),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Item<'_>> {
        let (integers, packed, table) = match self.layout() {
            Layout::Integers(integers) => (Some(integers.iter()), None, None),
            Layout::Packed => (None, Some(packed::items(&self.0)), None),
            Layout::Table(members) => (None, None, Some(members.iter())),
        };
        let integers = integers.into_iter().flatten().map(Item::Integer);
        let table = table.into_iter().flatten().map(|(member, _)| Item::Bytes(member));
        integers.chain(packed.into_iter().flatten()).chain(table)
    }

    /// As [`Dict::scan`]. A small set is scanned in one step.
    pub fn scan(&self, cursor: Cursor, count: usize, mut look: impl FnMut(Item)) -> Cursor {
        let Layout::Table(members) = self.layout() else {
            self.iter().for_each(look);
            return 0;
        };
        members.scan(cursor, count, |member, _| look(Item::Bytes(member)))
    }

    /// Any member, each as likely as another.
    pub fn random(&self, rng: &mut impl Rng) -> Option<Item<'_>> {
        match self.layout() {
            Layout::Table(members) => members.random(rng).map(|(member, _)| Item::Bytes(member)),
            Layout::Integers(integers) => Some(Item::Integer(integers.get(self.any_index(rng)?))),
            Layout::Packed => self.packed_from(self.any_index(rng)?).next(),
        }
    }

    /// Gets ready for `count` members at once. Redis takes them all to be distinct, and to be
    /// integers if the `first` that a set ever has is one.
    pub fn expect(&mut self, count: usize, first: Item, limits: &Limits) {
        let too_many_integers = count > limits.intset_max_entries;
        if self.is_intset() && self.is_empty() && (too_many_integers || first.integer().is_none()) {
            self.pack_integers();
        }
        match self.layout() {
            Layout::Integers(_) if too_many_integers => self.spread(),
            Layout::Packed if count > limits.set.max_entries => self.spread(),
            _ => {}
        }
    }

    /// Adds a member, and tells whether it is new.
    pub fn insert(&mut self, member: Item, limits: &Limits) -> bool {
        if let Some(members) = self.0.object_mut::<Members>() {
            return members.insert(member.text(&mut itoa::Buffer::new()), Item::Bytes(&[]));
        }
        let member = member.canonical();
        if let (Layout::Integers(integers), Item::Integer(integer)) = (self.layout(), member) {
            let (Err(index), len) = (integers.search(integer), integers.len()) else {
                return false;
            };
            integers::insert(&mut self.0, index, integer);
            if len >= limits.intset_max_entries {
                self.spread();
            }
            return true;
        }
        if self.is_intset() {
            let fits = self.len() < limits.set.max_entries.min(MAX_ITEMS)
                && self.iter().all(|it| limits.set.admits(it));
            if fits { self.pack_integers() } else { self.spread() }
        } else if packed::find(&self.0, member, 1).is_some() {
            return false;
        }
        self.insert_absent(member, limits);
        true
    }

    /// Removes a member, and tells whether it was there.
    pub fn remove(&mut self, member: Item) -> bool {
        if let Some(members) = self.0.object_mut::<Members>() {
            return members.remove(member.text(&mut itoa::Buffer::new()));
        }
        if let Layout::Integers(integers) = self.layout() {
            let index = member.integer().and_then(|it| integers.search(it).ok());
            return index.map(|index| integers::remove(&mut self.0, index)).is_some();
        }
        let found = packed::find(&self.0, member.canonical(), 1);
        found.map(|bytes| packed::splice(&mut self.0, bytes, 1, &[])).is_some()
    }

    /// Removes a member that is chosen as by [`Set::random`], once `look` has seen it.
    pub fn remove_random(&mut self, rng: &mut impl Rng, look: impl FnOnce(Item)) {
        if let Some(members) = self.0.object_mut::<Members>() {
            return members.remove_random(rng, |member| look(Item::Bytes(member)));
        }
        let Some(index) = self.any_index(rng) else { return };
        if let Layout::Integers(integers) = self.layout() {
            look(Item::Integer(integers.get(index)));
            return integers::remove(&mut self.0, index);
        }
        let start = self.packed_from(index).offset();
        let (member, len) = Item::read(&self.0.bytes()[start..]);
        look(member);
        packed::splice(&mut self.0, start..start + len, 1, &[]);
    }

    /// Builds the set anew from the members to `keep`. So a table of which few are kept is packed.
    pub fn retain(&mut self, limits: &Limits, mut keep: impl FnMut(Item) -> bool) {
        if let Layout::Integers(integers) = self.layout() {
            let kept: Vec<_> = integers.iter().filter(|&it| keep(Item::Integer(it))).collect();
            return self.0.set_bytes(&integers::encode(&kept, 1));
        }
        let mut kept = Self(packed::empty(Self::KIND, &[]));
        self.iter().filter(|&it| keep(it)).for_each(|member| kept.insert_absent(member, limits));
        match kept.0.object_mut::<Members>() {
            Some(members) => self.0.set_object(std::mem::take(members)),
            None => self.0.set_bytes(kept.0.bytes()),
        }
        self.0.set_marked(kept.is_table());
    }

    #[inline]
    fn layout(&self) -> Layout<'_> {
        match self.0.object() {
            Some(members) => Layout::Table(members),
            None => Integers::of(&self.0).map_or(Layout::Packed, Layout::Integers),
        }
    }

    fn any_index(&self, rng: &mut impl Rng) -> Option<usize> {
        Some(self.len()).filter(|&len| len > 0).map(|len| rng.random_range(0..len))
    }

    fn packed_from(&self, index: usize) -> packed::Items<'_> {
        let mut items = packed::items(&self.0);
        items.pass(index);
        items
    }

    /// Adds a member that is not there to a set that is no intset.
    fn insert_absent(&mut self, member: Item, limits: &Limits) {
        if self.is_packed() {
            let (member, len, end) = (member.canonical(), self.len() + 1, self.0.bytes().len());
            if len > limits.set.max_entries.min(MAX_ITEMS) || !limits.set.admits(member) {
                self.0.set_marked(true);
            }
            if !(self.is_table() && dict::is_worthwhile(len, end + member.packed_len())) {
                return packed::splice(&mut self.0, end..end, 0, &[member]);
            }
            self.spread();
        }
        self.insert(member, limits);
    }

    fn pack_integers(&mut self) {
        let integers = Integers::of(&self.0).into_iter().flat_map(Integers::iter);
        let members: Vec<_> = integers.map(Item::Integer).collect();
        self.0.set_bytes(&[0; packed::COUNT_BYTES]);
        packed::splice(&mut self.0, packed::COUNT_BYTES..packed::COUNT_BYTES, 0, &members);
    }

    fn spread(&mut self) {
        let members: Members = self.iter().map(|member| (member, Item::Bytes(&[]))).collect();
        self.0.set_object(members);
        self.0.set_marked(true);
    }
}
