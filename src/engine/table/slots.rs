//! One segment's slots: open addressing over groups of seven, each with a byte of its key's hash.
//!
//! A group of pointers is one cache line, and its address follows from the hash alone. So a lookup
//! misses the cache once here, where hashbrown's misses twice, and can be prefetched.

use crate::engine::prefetch::prefetch;

const LANES: usize = 7;
/// A bucket's number is its group's times this, plus its lane.
const STRIDE: usize = 8;
const LOAD_PER_GROUP: usize = 6;

/// A slot should have a niche, or its `Option` will be larger than it is.
#[derive(Clone)]
#[repr(C)]
struct Group<S> {
    /// A tag for each lane, which is zero if that is free. The last byte has a [`mark`] for each
    /// slot that found the group full and went on to the next; a search goes on only if its own is there.
    tags: [u8; STRIDE],
    slots: [Option<S>; LANES],
}

impl<S> Group<S> {
    /// Every lane that has this tag, and rarely one after such a lane that does not.
    #[inline]
    fn lanes_with(&self, tag: u8) -> impl Iterator<Item = usize> + use<S> {
        const ONES: u64 = u64::from_le_bytes([1, 1, 1, 1, 1, 1, 1, 0]);
        let differences = u64::from_le_bytes(self.tags) ^ (ONES * u64::from(tag));
        let mut found = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        std::iter::from_fn(move || {
            let lane = (found != 0).then(|| found.trailing_zeros() as usize / 8);
            found &= found.wrapping_sub(1);
            lane
        })
    }
}

#[derive(Clone)]
pub struct Slots<S> {
    /// Up to two of them, or three times a power of two.
    groups: Box<[Group<S>]>,
    len: u32,
    /// How many more can be added before it must be rebuilt. Marks are never taken back, so
    /// removing a slot that may have caused one makes no room.
    room: u32,
}

/// How many slots a table of so many buckets takes.
pub const fn capacity_of(buckets: usize) -> usize {
    buckets / STRIDE * LOAD_PER_GROUP
}

impl<S> Slots<S> {
    pub fn with_capacity(capacity: usize) -> Self {
        let count = match capacity.div_ceil(LOAD_PER_GROUP) {
            few @ ..3 => few,
            many => 3 * many.div_ceil(3).next_power_of_two(),
        };
        let group = |_| Group { tags: [0; STRIDE], slots: [const { None }; LANES] };
        Self {
            groups: (0..count).map(group).collect(),
            len: 0,
            room: (count * LOAD_PER_GROUP) as u32,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.room == 0
    }

    /// The bound on buckets' numbers.
    #[inline]
    pub fn buckets(&self) -> usize {
        self.groups.len() * STRIDE
    }

    #[inline]
    pub fn allocated_bytes(&self) -> usize {
        size_of_val(&*self.groups)
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.groups.as_ptr().wrapping_add(self.home(hash)), 1);
    }

    /// The first slot that `is_it`, among those that may have the hash, and its bucket.
    #[inline(always)]
    pub fn find(&self, hash: u64, mut is_it: impl FnMut(&S) -> bool) -> Option<(usize, &S)> {
        let (tag, mut index) = (tag_of(hash), self.home(hash));
        for _ in 0..self.groups.len() {
            let group = &self.groups[index];
            for lane in group.lanes_with(tag) {
                if let Some(slot) = group.slots.get(lane)?.as_ref().filter(|slot| is_it(slot)) {
                    return Some((index * STRIDE + lane, slot));
                }
            }
            if group.tags[LANES] & mark(tag) == 0 {
                break;
            }
            index = self.after(index);
        }
        None
    }

    #[inline]
    pub fn get(&self, bucket: usize) -> Option<&S> {
        self.groups.get(bucket / STRIDE)?.slots.get(bucket % STRIDE)?.as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, bucket: usize) -> Option<&mut S> {
        self.groups.get_mut(bucket / STRIDE)?.slots.get_mut(bucket % STRIDE)?.as_mut()
    }

    /// Adds a slot to a table that is not full, and returns its bucket. No other slot moves.
    #[inline]
    pub fn insert(&mut self, hash: u64, slot: S) -> usize {
        self.room = self.room.checked_sub(1).expect("the table is not full");
        self.len += 1;
        let (tag, mut index) = (tag_of(hash), self.home(hash));
        loop {
            let group = &mut self.groups[index];
            if let Some(lane) = group.lanes_with(0).next() {
                (group.tags[lane], group.slots[lane]) = (tag, Some(slot));
                return index * STRIDE + lane;
            }
            group.tags[LANES] |= mark(tag);
            index = self.after(index);
        }
    }

    #[inline]
    pub fn remove(&mut self, bucket: usize) -> Option<S> {
        let (group, lane) = (self.groups.get_mut(bucket / STRIDE)?, bucket % STRIDE);
        let slot = group.slots.get_mut(lane)?.take()?;
        let tag = std::mem::take(&mut group.tags[lane]);
        self.room += u32::from(group.tags[LANES] & mark(tag) == 0);
        self.len -= 1;
        Some(slot)
    }

    pub fn remove_if(&mut self, mut goes: impl FnMut(&S) -> bool) -> Vec<S> {
        let buckets = self.buckets();
        let remove =
            |bucket| self.get(bucket).is_some_and(&mut goes).then(|| self.remove(bucket))?;
        (0..buckets).filter_map(remove).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &S> {
        self.groups.iter().flat_map(|group| group.slots.iter().flatten())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut S> {
        self.groups.iter_mut().flat_map(|group| group.slots.iter_mut().flatten())
    }

    /// In the order of [`Slots::iter`].
    pub fn into_slots(self) -> impl Iterator<Item = S> {
        self.groups.into_iter().flat_map(|group| group.slots.into_iter().flatten())
    }

    /// The group where a search starts: the hash's lowest 16 bits, as a fraction of the way through.
    #[inline]
    fn home(&self, hash: u64) -> usize {
        (usize::from(hash as u16) * self.groups.len()) >> u16::BITS
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        if index + 1 == self.groups.len() { 0 } else { index + 1 }
    }
}

#[inline]
fn tag_of(hash: u64) -> u8 {
    ((hash >> 56) as u8).max(1)
}

#[inline]
fn mark(tag: u8) -> u8 {
    1 << (tag % 8)
}
