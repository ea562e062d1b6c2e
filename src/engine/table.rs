//! A hash table that grows a small piece at a time (extendible hashing).
//!
//! A directory maps the leading bits of a hash to a segment, which is an ordinary table of bounded
//! size. A full segment splits in two by the next bit, so no insert moves more than one segment's
//! entries. Each segment covers one range of hashes, and splitting never reorders the ranges.

use hashbrown::HashTable;
use rand::{Rng, RngExt};

use super::{Entry, Millis};

/// What fits in 1,024 buckets.
const SEGMENT_CAPACITY: usize = 896;
/// A segment that is full of tombstones is rebuilt instead, unless it holds this many entries.
const SPLIT_LEN: usize = SEGMENT_CAPACITY * 7 / 8;

struct Segment {
    entries: HashTable<Entry>,
    /// How many leading bits the hashes of its entries have in common.
    depth: u32,
    /// No entry in it has an earlier deadline.
    earliest_deadline: Millis,
}

impl Segment {
    fn new(depth: u32, capacity: usize) -> Self {
        Self { entries: HashTable::with_capacity(capacity), depth, earliest_deadline: Millis::MAX }
    }

    fn add(&mut self, hash: u64, entry: Entry, hasher: &ahash::RandomState) {
        self.earliest_deadline = self.earliest_deadline.min(deadline_of(&entry));
        self.entries.insert_unique(hash, entry, rehash(hasher));
    }

    /// Gives memory back, and keeps sampling quick, once most entries have gone.
    fn shrink_if_sparse(&mut self, hasher: &ahash::RandomState) {
        let len = self.entries.len();
        if len * 8 < self.entries.num_buckets() {
            self.entries.shrink_to(len * 2, rehash(hasher));
        }
    }
}

pub struct Table {
    /// Indexes into `segments`, one for each value of the leading `depth` bits.
    directory: Vec<u32>,
    depth: u32,
    segments: Vec<Segment>,
    hasher: ahash::RandomState,
    len: usize,
    bucket_bytes: usize,
    /// The segment where the search for expired entries goes on.
    sweep_from: usize,
}

impl Table {
    pub fn new(hasher: ahash::RandomState) -> Self {
        Self {
            directory: vec![0],
            depth: 0,
            segments: vec![Segment::new(0, 0)],
            hasher,
            len: 0,
            bucket_bytes: 0,
            sweep_from: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bucket_bytes(&self) -> usize {
        self.bucket_bytes
    }

    pub fn hash(&self, key: &[u8]) -> u64 {
        self.hasher.hash_one(key)
    }

    pub fn get(&self, hash: u64, key: &[u8]) -> Option<&Entry> {
        let segment = &self.segments[self.segment_of(hash)];
        segment.entries.find(hash, |entry| entry.key() == key)
    }

    /// Stores an entry, and returns the one that it replaces.
    pub fn insert(&mut self, hash: u64, entry: Entry) -> Option<Entry> {
        let index = self.segment_of(hash);
        let segment = &mut self.segments[index];
        if let Some(old) = segment.entries.find_mut(hash, |old| old.key() == entry.key()) {
            segment.earliest_deadline = segment.earliest_deadline.min(deadline_of(&entry));
            return Some(std::mem::replace(old, entry));
        }
        let entries = &segment.entries;
        if entries.len() == entries.capacity() && entries.num_buckets() > SEGMENT_CAPACITY {
            self.make_room(hash);
        }
        self.change(self.segment_of(hash), |segment, hasher| {
            segment.add(hash, entry, hasher);
        });
        None
    }

    pub fn remove(&mut self, hash: u64, key: &[u8]) -> Option<Entry> {
        self.change(self.segment_of(hash), |segment, hasher| {
            let found = segment.entries.find_entry(hash, |entry| entry.key() == key);
            let (entry, _) = found.ok()?.remove();
            segment.shrink_if_sparse(hasher);
            Some(entry)
        })
    }

    /// Entries from a random place on. Neighbours in a hash table are unrelated, so the first few
    /// are a fair sample.
    pub fn sample(&self, rng: &mut impl Rng) -> impl Iterator<Item = &Entry> {
        let start: u64 = rng.random();
        rotated(self.segments.len(), self.segment_of(start)).flat_map(move |index| {
            let entries = &self.segments[index].entries;
            let buckets = entries.num_buckets();
            rotated(buckets, start as usize % buckets).filter_map(|at| entries.get_bucket(at))
        })
    }

    /// The entries of the segment whose range of hashes holds `position`, and where the next
    /// range starts: at 2^32 after the last. No split makes a walk skip or repeat an entry.
    pub fn segment_at(&self, position: u32) -> (impl Iterator<Item = &Entry>, u64) {
        let segment = &self.segments[self.segment_of(u64::from(position) << 16)];
        let rest_of_range = u32::MAX.unbounded_shr(segment.depth);
        (segment.entries.iter(), u64::from(position | rest_of_range) + 1)
    }

    /// The next segment, in turn, that may hold an expired entry.
    pub fn due_segment(&self, now: Millis) -> Option<usize> {
        rotated(self.segments.len(), self.sweep_from)
            .find(|&index| self.segments[index].earliest_deadline < now)
    }

    /// Takes the expired entries out of the next due segment.
    pub fn take_expired(&mut self, now: Millis) -> Vec<Entry> {
        let Some(index) = self.due_segment(now) else {
            return Vec::new();
        };
        self.sweep_from = index + 1;
        self.change(index, |segment, hasher| {
            let expired = segment.entries.extract_if(|entry| entry.is_expired(now));
            let expired = expired.collect();
            let deadlines = segment.entries.iter().map(deadline_of);
            segment.earliest_deadline = deadlines.min().unwrap_or(Millis::MAX);
            segment.shrink_if_sparse(hasher);
            expired
        })
    }

    fn segment_of(&self, hash: u64) -> usize {
        self.directory[prefix(hash, self.depth)] as usize
    }

    /// Splits or rebuilds the full segment where `hash` belongs.
    fn make_room(&mut self, hash: u64) {
        let index = self.segment_of(hash);
        let split = self.segments[index].entries.len() >= SPLIT_LEN;
        let depth = self.segments[index].depth + u32::from(split);
        let fresh = || Segment::new(depth, SEGMENT_CAPACITY);
        let old = self.change(index, |segment, _| std::mem::replace(segment, fresh()));
        if split {
            if depth > self.depth {
                self.directory = self.directory.iter().flat_map(|&at| [at, at]).collect();
                self.depth = depth;
            }
            let slots = 1 << (self.depth - depth);
            let upper_half = (prefix(hash, depth) | 1) * slots;
            self.directory[upper_half..][..slots].fill(self.segments.len() as u32);
            let sibling = fresh();
            self.bucket_bytes += sibling.entries.allocation_size();
            self.segments.push(sibling);
        }
        for entry in old.entries {
            let hash = self.hash(entry.key());
            self.change(self.segment_of(hash), |segment, hasher| {
                segment.add(hash, entry, hasher);
            });
        }
    }

    /// Changes a segment, and keeps the table's totals.
    fn change<T>(
        &mut self,
        index: usize,
        mutate: impl FnOnce(&mut Segment, &ahash::RandomState) -> T,
    ) -> T {
        let segment = &mut self.segments[index];
        self.len -= segment.entries.len();
        self.bucket_bytes -= segment.entries.allocation_size();
        let outcome = mutate(segment, &self.hasher);
        self.len += segment.entries.len();
        self.bucket_bytes += segment.entries.allocation_size();
        outcome
    }
}

/// The first `depth` of bits 47 down to 16. A segment's own table uses the lowest and the highest.
fn prefix(hash: u64, depth: u32) -> usize {
    ((hash >> 16) as u32).unbounded_shr(32 - depth) as usize
}

/// `0..len`, starting at `first` and wrapping round.
fn rotated(len: usize, first: usize) -> impl Iterator<Item = usize> {
    (first..len).chain(0..first)
}

fn deadline_of(entry: &Entry) -> Millis {
    entry.deadline().unwrap_or(Millis::MAX)
}

fn rehash(hasher: &ahash::RandomState) -> impl Fn(&Entry) -> u64 {
    |entry| hasher.hash_one(entry.key())
}
