//! A hash table that grows and shrinks a small piece at a time (extendible hashing).
//!
//! A directory maps the leading bits of a hash to a segment, which is an ordinary table of bounded
//! size. A full segment splits in two by the next bit, and two nearly empty halves join again, so no
//! change moves more than one segment's slots. Each segment covers one range of hashes, and the
//! ranges never change their order, which is what makes a scan's cursor stable.

mod scan;
mod slots;
#[cfg(test)]
mod tests;

use rand::{Rng, RngExt};

pub use scan::Position;
pub use slots::Slots;

use super::hash_of;
use super::piece::Piece;
use super::values::allocation_size;

/// 12 kB of pointers, a size that fills the allocator's pages. Segments fill and split in step, so a
/// slot costs from 11 to 21 bytes as a table doubles; with this size a million keys cost 13 each.
const SEGMENT_BUCKETS: usize = 1536;
const SEGMENT_CAPACITY: usize = slots::capacity_of(SEGMENT_BUCKETS);
/// A segment that is full only for having had slots removed is rebuilt instead,
/// unless it holds this many slots.
const SPLIT_LEN: usize = SEGMENT_CAPACITY * 7 / 8;
const JOIN_LEN: usize = SEGMENT_CAPACITY / 4;
/// Bits 16 to 35 of a hash are its position. A segment's own table uses the lowest and the highest.
const POSITION_BITS: u32 = 20;

/// What a segment keeps beside its slots, which may be the very data that they point to.
/// A clone of it has the same footprint.
pub trait Backing: Default {
    type Slot;

    fn key<'a>(&'a self, slot: &'a Self::Slot) -> &'a [u8];

    /// Starts fetching a key that lies outside the segment.
    fn prefetch(_slot: &Self::Slot) {}

    /// Takes over a slot from a segment that is being dissolved.
    fn adopt(&mut self, slot: Self::Slot, from: &mut Self) -> Self::Slot;

    /// Called after slots have been changed or removed, to reclaim the room that they had.
    fn tidy(&mut self, _slots: &mut Slots<Self::Slot>) {}

    /// The memory that it holds. Asked around every change, so it is O(1).
    fn footprint(&self) -> usize;
}

/// Where a slot is, until the next insertion or removal.
#[derive(Clone, Copy)]
pub struct Place {
    segment: u32,
    bucket: u32,
}

struct Segment<B: Backing> {
    slots: Slots<B::Slot>,
    backing: B,
    /// The first position of its range, and how many leading bits the range's positions share.
    start: u32,
    depth: u8,
    /// Changes whenever slots move to other buckets.
    generation: u32,
}

impl<B: Backing> Default for Segment<B> {
    fn default() -> Self {
        Self::new(0, 0, 0, 0)
    }
}

impl<B: Backing<Slot: Clone> + Clone> Clone for Segment<B> {
    fn clone(&self) -> Self {
        Self { slots: self.slots.clone(), backing: self.backing.clone(), ..*self }
    }
}

impl<B: Backing> Segment<B> {
    fn new(start: u32, depth: u8, generation: u32, capacity: usize) -> Self {
        let slots = Slots::with_capacity(capacity);
        Self { slots, backing: B::default(), start, depth, generation }
    }

    fn width(&self) -> u32 {
        1 << (POSITION_BITS - u32::from(self.depth))
    }

    fn footprint(&self) -> usize {
        allocation_size(self.slots.allocated_bytes()) + self.backing.footprint()
    }

    #[inline]
    fn must_make_room(&self) -> bool {
        let can_split = u32::from(self.depth) < POSITION_BITS;
        self.slots.is_full() && self.slots.buckets() >= SEGMENT_BUCKETS && can_split
    }

    #[inline]
    fn add(&mut self, hash: u64, slot: B::Slot) -> usize {
        if self.slots.is_full() {
            self.rebuild(self.slots.len() * 8 / 7 + 1);
        }
        self.slots.insert(hash, slot)
    }

    /// Gives memory back, and keeps sampling quick, once most slots have gone.
    fn shrink_if_sparse(&mut self) {
        if self.slots.len() * 8 < self.slots.buckets() {
            self.rebuild(self.slots.len() * 2);
        }
    }

    #[cold]
    fn rebuild(&mut self, capacity: usize) {
        let hashes = self.hashes();
        let old = std::mem::replace(&mut self.slots, Slots::with_capacity(capacity));
        old.into_slots().zip(hashes).for_each(|(slot, hash)| _ = self.slots.insert(hash, slot));
        self.generation += 1;
    }

    fn hashes(&self) -> Vec<u64> {
        let mut hashes = Vec::with_capacity(self.slots.len());
        self.slots.iter().for_each(|slot| B::prefetch(slot));
        self.slots.iter().for_each(|slot| hashes.push(hash_of(self.backing.key(slot))));
        hashes
    }
}

pub struct Table<B: Backing> {
    /// Indexes into `segments`, one for each value of the leading `depth` bits of a position.
    directory: Vec<u32>,
    depth: u8,
    segments: Vec<Piece<Segment<B>>>,
    len: usize,
    footprint: usize,
}

impl<B: Backing> Default for Table<B> {
    fn default() -> Self {
        // At random, so that a cursor into a table that this one replaces is not taken for its own.
        let segment = Piece::Own(Segment::new(0, 0, rand::random::<u16>().into(), 0));
        Self { directory: vec![0], depth: 0, segments: vec![segment], len: 0, footprint: 0 }
    }
}

impl<B: Backing<Slot: Clone> + Clone> Clone for Table<B> {
    fn clone(&self) -> Self {
        Self { directory: self.directory.clone(), segments: self.segments.clone(), ..*self }
    }
}

impl<B: Backing<Slot: Clone> + Clone> Table<B> {
    /// As [`super::Object::share`].
    pub fn share(&mut self) -> Self {
        let segments = self.segments.iter_mut().map(|it| it.share(Segment::clone)).collect();
        Self { directory: self.directory.clone(), segments, ..*self }
    }
}

impl<B: Backing> Table<B> {
    /// An empty table that has the segments which `len` slots will need.
    pub fn with_capacity(len: usize) -> Self {
        let count = len.div_ceil(SEGMENT_CAPACITY).next_power_of_two().min(1 << POSITION_BITS);
        let (depth, generation) = (count.ilog2(), rand::random::<u16>().into());
        let capacity = len.min(SEGMENT_CAPACITY);
        let segment =
            |at| Segment::new(at << (POSITION_BITS - depth), depth as u8, generation, capacity);
        let directory: Vec<u32> = (0..count as u32).collect();
        let segments: Vec<_> = directory.iter().map(|&at| Piece::Own(segment(at))).collect();
        let footprint = segments.iter().map(|segment| segment.footprint()).sum();
        Self { directory, depth: depth as u8, segments, len: 0, footprint }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The memory of the segments' buckets and backings.
    pub fn footprint(&self) -> usize {
        self.footprint
    }

    /// The memory that leads to the segments, some of which even an empty table has.
    pub fn directory_footprint(&self) -> usize {
        allocation_size(self.directory.capacity() * size_of::<u32>())
            + allocation_size(self.segments.capacity() * size_of::<Piece<Segment<B>>>())
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, key: &[u8]) -> Option<Place> {
        self.find_by(hash, |backing, slot| backing.key(slot) == key)
    }

    /// For a table in which several slots may have one key.
    #[inline(always)]
    pub fn find_by(&self, hash: u64, mut is_it: impl FnMut(&B, &B::Slot) -> bool) -> Option<Place> {
        let index = self.segment_of(position_of(hash));
        let Segment { slots, backing, .. } = &*self.segments[index];
        let (bucket, _) = slots.find(hash, |slot| is_it(backing, slot))?;
        Some(Place { segment: index as u32, bucket: bucket as u32 })
    }

    /// Starts fetching what [`Table::guess`] reads.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.segments[self.segment_of(position_of(hash))].slots.prefetch(hash);
    }

    /// The slot that is most likely the hash's, found without looking at any key.
    #[inline]
    pub fn guess(&self, hash: u64) -> Option<(&B, &B::Slot)> {
        let Segment { slots, backing, .. } = &*self.segments[self.segment_of(position_of(hash))];
        Some((backing, slots.find(hash, |_| true)?.1))
    }

    #[inline(always)]
    pub fn at(&self, place: Place) -> (&B, &B::Slot) {
        let Segment { slots, backing, .. } = &*self.segments[place.segment as usize];
        (backing, slots.get(place.bucket as usize).expect("a place is in use"))
    }

    /// Changes a slot, but not its key.
    #[inline]
    pub fn edit<T>(&mut self, place: Place, edit: impl FnOnce(&mut B, &mut B::Slot) -> T) -> T {
        self.change(place.segment as usize, |Segment { slots, backing, .. }| {
            let slot = slots.get_mut(place.bucket as usize).expect("a place is in use");
            let outcome = edit(backing, slot);
            backing.tidy(slots);
            outcome
        })
    }

    /// Adds the slot that `make` returns, whose key must be absent.
    pub fn insert(&mut self, hash: u64, make: impl FnOnce(&mut B) -> B::Slot) -> Place {
        let mut index = self.segment_of(position_of(hash));
        // More than once, if the keys came from a scan of another table and share one half.
        while self.segments[index].must_make_room() {
            self.make_room(index);
            index = self.segment_of(position_of(hash));
        }
        let bucket = self.change(index, |segment| {
            let slot = make(&mut segment.backing);
            segment.add(hash, slot)
        });
        Place { segment: index as u32, bucket: bucket as u32 }
    }

    pub fn remove<T>(&mut self, place: Place, release: impl FnOnce(&mut B, B::Slot) -> T) -> T {
        self.thin_out(place.segment as usize, |backing, slots| {
            release(backing, slots.remove(place.bucket as usize).expect("a place is in use"))
        })
    }

    /// Lets `edit` change or remove any slots of one segment, but add none.
    pub fn thin_out<T>(
        &mut self,
        segment: usize,
        edit: impl FnOnce(&mut B, &mut Slots<B::Slot>) -> T,
    ) -> T {
        let outcome = self.change(segment, |segment| {
            let outcome = edit(&mut segment.backing, &mut segment.slots);
            segment.shrink_if_sparse();
            segment.backing.tidy(&mut segment.slots);
            outcome
        });
        self.join_if_sparse(segment);
        outcome
    }

    /// Each segment once, with its number, starting at `first` and wrapping round.
    pub fn segments_from(
        &self,
        first: usize,
    ) -> impl Iterator<Item = (usize, &B, &Slots<B::Slot>)> {
        rotated(self.segments.len(), first)
            .map(|index| (index, &self.segments[index].backing, &self.segments[index].slots))
    }

    /// Any slot, each as likely as another.
    pub fn random(&self, rng: &mut impl Rng) -> Option<Place> {
        let buckets = match &self.segments[..] {
            _ if self.len == 0 => return None,
            [only] => only.slots.buckets(),
            _ => SEGMENT_BUCKETS,
        };
        loop {
            let segment = rng.random_range(0..self.segments.len() as u32);
            let bucket = rng.random_range(0..buckets as u32);
            if self.segments[segment as usize].slots.get(bucket as usize).is_some() {
                return Some(Place { segment, bucket });
            }
        }
    }

    /// Every slot of the segments that are `wanted` for their backing and length, from a random
    /// `start` on. Neighbours in a hash table are unrelated, so the first few are a fair sample.
    pub fn sample(
        &self,
        start: u64,
        wanted: impl Fn(&B, usize) -> bool,
    ) -> impl Iterator<Item = &B::Slot> {
        let segments = self.segments_from(self.segment_of(position_of(start)));
        segments.filter(move |(_, backing, slots)| wanted(backing, slots.len())).flat_map(
            move |(_, _, slots)| {
                rotated(slots.buckets(), start as usize).filter_map(|at| slots.get(at))
            },
        )
    }

    #[inline]
    fn segment_of(&self, position: u32) -> usize {
        self.directory[(position >> (POSITION_BITS - u32::from(self.depth))) as usize] as usize
    }

    /// Splits or rebuilds a full segment.
    #[cold]
    fn make_room(&mut self, index: usize) {
        let Segment { start, depth, generation, ref slots, .. } = *self.segments[index];
        let split = slots.len() >= SPLIT_LEN;
        let depth = depth + u8::from(split);
        let fresh = |start| Segment::new(start, depth, generation + 1, SEGMENT_CAPACITY);
        let old = self.change(index, |segment| std::mem::replace(segment, fresh(start)));
        if split {
            if depth > self.depth {
                self.directory = self.directory.iter().flat_map(|&at| [at, at]).collect();
                self.depth = depth;
            }
            let upper_half = fresh(start + old.width() / 2);
            self.footprint += upper_half.footprint();
            self.segments.push(Piece::Own(upper_half));
            self.enter_in_directory(self.segments.len() - 1);
        }
        self.dissolve(old);
    }

    fn join_if_sparse(&mut self, index: usize) {
        let one = &self.segments[index];
        if one.depth == 0 || one.slots.len() > JOIN_LEN {
            return;
        }
        let other_index = self.segment_of(one.start ^ one.width());
        let other = &self.segments[other_index];
        let len = one.slots.len() + other.slots.len();
        if other.depth != one.depth || len > JOIN_LEN {
            return;
        }
        let generation = one.generation.max(other.generation) + 1;
        let joined = Segment::new(one.start.min(other.start), one.depth - 1, generation, len);
        let (kept, dropped) = (index.min(other_index), index.max(other_index));
        let halves = [
            self.change(kept, |segment| std::mem::replace(segment, joined)),
            self.change(dropped, std::mem::take),
        ];
        self.segments.swap_remove(dropped);
        self.enter_in_directory(kept);
        if dropped < self.segments.len() {
            self.enter_in_directory(dropped);
        } else if self.segments.len() == 1 {
            (self.directory, self.depth) = (vec![0], 0);
        }
        if self.segments.len() * 4 <= self.segments.capacity() {
            self.segments.shrink_to_fit();
        }
        halves.into_iter().for_each(|half| self.dissolve(half));
        self.join_if_sparse(kept);
    }

    fn enter_in_directory(&mut self, index: usize) {
        let (segment, shift) = (&self.segments[index], POSITION_BITS - u32::from(self.depth));
        let (first, len) = (segment.start >> shift, segment.width() >> shift);
        self.directory[first as usize..][..len as usize].fill(index as u32);
    }

    /// Moves the slots of a segment that has left the table to those that took its place.
    fn dissolve(&mut self, mut old: Segment<B>) {
        let hashes = old.hashes();
        for (slot, hash) in old.slots.into_slots().zip(hashes) {
            self.change(self.segment_of(position_of(hash)), |segment| {
                let slot = segment.backing.adopt(slot, &mut old.backing);
                segment.add(hash, slot);
            });
        }
    }

    /// Changes a segment, and keeps the table's totals.
    #[inline]
    fn change<T>(&mut self, index: usize, mutate: impl FnOnce(&mut Segment<B>) -> T) -> T {
        let segment = &mut *self.segments[index];
        let (len, footprint) = (segment.slots.len(), segment.footprint());
        let outcome = mutate(segment);
        self.len = self.len - len + segment.slots.len();
        self.footprint = self.footprint - footprint + segment.footprint();
        outcome
    }
}

fn position_of(hash: u64) -> u32 {
    (hash >> 16) as u32 % (1 << POSITION_BITS)
}

/// `0..len`, starting at `first` and wrapping round.
fn rotated(len: usize, first: usize) -> impl Iterator<Item = usize> {
    let first = first.checked_rem(len).unwrap_or(0);
    (first..len).chain(0..first)
}
