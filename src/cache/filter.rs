//! The Bloom filter of one resource's keys, and the one that is being built to replace it.
//!
//! Invariant: a filter has every key that existed at any time since it was begun, as far as the
//! change log has been applied. A key that existed throughout the scan is met by the scan. Any
//! other was logged after the filter was begun, and [`Filter::add`] reaches both filters. So a
//! filter is an answer like any other, dated when it was begun, and vouched for by the log.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bloomfilter::Bloom;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use super::Shared;
use super::freshness::Standard;
use crate::clock::{AtomicMoment, Moment};
use crate::schema::Key;

/// Of `cache.memory`, for all filters together.
const MEMORY_SHARE: usize = 4;
/// A filter has room for a quarter more keys than it is built with, and this many besides.
const SPARE_KEYS: u64 = 256;
/// The change log waits while a scan's keys go in, so they go in a few at a time.
const KEYS_PER_LOCK: usize = 500;

pub struct Filter {
    /// Locked before `live`, and held while either changes.
    building: Mutex<Option<Bits>>,
    live: RwLock<Option<Bits>>,
    /// A filter that was begun before this is to be replaced.
    wanted_since: AtomicMoment,
    wanted: Notify,
}

pub struct Bits {
    bloom: Bloom<[u8]>,
    begun_at: Moment,
    capacity: u64,
    keys: u64,
    /// A deleted key cannot be taken out, and stays a false positive.
    deletes: u64,
    _memory: Reservation,
}

impl Bits {
    /// An empty filter for about so many keys, if the memory for filters has room for it.
    pub fn new(shared: &Arc<Shared>, keys: u64, false_positives: f64) -> Option<Self> {
        let capacity = capacity_for(keys);
        let bytes = bytes_for(keys, false_positives);
        let memory = Reservation::new(shared, bytes)?;
        let bloom = Bloom::new_with_seed(bytes, capacity as usize, &rand::random()).ok()?;
        Some(Self {
            bloom,
            begun_at: Moment::now(),
            capacity,
            keys: 0,
            deletes: 0,
            _memory: memory,
        })
    }

    /// Whether a filter for so many keys would fit, were it the only one.
    pub fn could_fit(shared: &Shared, keys: u64, false_positives: f64) -> bool {
        bytes_for(keys, false_positives) <= shared.rows.engine().memory_bytes() / MEMORY_SHARE
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    fn add(&mut self, keys: &[Key]) {
        for key in keys {
            self.keys += u64::from(!self.bloom.check_and_set(key.as_bytes()));
        }
    }

    fn is_spoilt(&self) -> bool {
        self.keys > self.capacity || self.deletes > (self.keys / 4).max(SPARE_KEYS / 4)
    }
}

fn capacity_for(keys: u64) -> u64 {
    keys + keys / 4 + SPARE_KEYS
}

fn bytes_for(keys: u64, false_positives: f64) -> usize {
    Bloom::<[u8]>::compute_bitmap_size(capacity_for(keys) as usize, false_positives)
}

impl Filter {
    pub fn new() -> Self {
        Self {
            building: Mutex::default(),
            live: RwLock::default(),
            wanted_since: AtomicMoment::new(Moment::LONG_AGO),
            wanted: Notify::new(),
        }
    }

    /// Whether the key is certainly absent.
    pub fn denies(&self, key: &Key, standard: &Standard) -> bool {
        let denies =
            |bits: &Bits| standard.accepts(bits.begun_at) && !bits.bloom.check(key.as_bytes());
        self.live.read().as_ref().is_some_and(denies)
    }

    /// Takes in the keys of changed rows.
    pub fn add(&self, keys: &[Key], deletes: usize) {
        let (mut building, mut live) = (self.building.lock(), self.live.write());
        for bits in building.iter_mut().chain(live.iter_mut()) {
            bits.add(keys);
            bits.deletes += deletes as u64;
        }
        if live.as_ref().is_some_and(Bits::is_spoilt) {
            self.wanted.notify_one();
        }
    }

    /// Asks for a new filter, and keeps this one until then.
    pub fn renew(&self) {
        self.wanted_since.advance_to(Moment::now());
        self.wanted.notify_one();
    }

    /// Frees the filters that were begun up to a moment, and asks for a new one in their place.
    pub fn discard(&self, up_to: Moment) {
        let (mut building, mut live) = (self.building.lock(), self.live.write());
        building.take_if(|bits| bits.begun_at <= up_to);
        live.take_if(|bits| bits.begun_at <= up_to);
        self.wanted_since.advance_to(up_to);
        self.wanted.notify_one();
    }

    /// Whether a filter that was begun up to a moment is in use, or being built.
    pub fn has_one_from(&self, up_to: Moment) -> bool {
        let (building, live) = (self.building.lock(), self.live.read());
        building.iter().chain(live.iter()).any(|bits| bits.begun_at <= up_to)
    }

    /// Resolves when there is no filter, or none that is good enough.
    pub async fn until_wanted(&self) {
        let is_good = |bits: &Bits| !bits.is_spoilt() && bits.begun_at > self.wanted_since.get();
        while self.live.read().as_ref().is_some_and(is_good) {
            self.wanted.notified().await;
        }
    }

    /// Starts a build, whose scan must start after this. `None` gives one up.
    pub fn begin(&self, bits: Option<Bits>) {
        *self.building.lock() = bits;
    }

    /// Takes in a page of the scan, and tells whether the build is still wanted.
    pub fn fill(&self, keys: &[Key]) -> bool {
        keys.chunks(KEYS_PER_LOCK)
            .all(|keys| self.building.lock().as_mut().map(|it| it.add(keys)).is_some())
    }

    /// Puts the filter whose scan is complete into use, unless it has been discarded.
    pub fn finish(&self) -> bool {
        let mut building = self.building.lock();
        building.take().map(|bits| *self.live.write() = Some(bits)).is_some()
    }

    /// The share of its capacity that the filter in use has taken up.
    pub fn fill_ratio(&self) -> Option<f64> {
        self.live.read().as_ref().map(|bits| bits.keys as f64 / bits.capacity as f64)
    }
}

/// The memory that all filters hold.
#[derive(Default)]
pub struct FilterMemory(AtomicUsize);

impl FilterMemory {
    pub fn bytes(&self) -> usize {
        self.0.load(Relaxed)
    }
}

/// A filter's memory, which the rows do without until it is dropped.
struct Reservation(Arc<Shared>, usize);

impl Reservation {
    fn new(shared: &Arc<Shared>, bytes: usize) -> Option<Self> {
        let engine = shared.rows.engine();
        let grown = |held: usize| {
            Some(held + bytes).filter(|&it| it <= engine.memory_bytes() / MEMORY_SHARE)
        };
        shared.filter_memory.0.try_update(Relaxed, Relaxed, grown).ok()?;
        engine.reserve(bytes);
        shared.rows.evict();
        Some(Self(Arc::clone(shared), bytes))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let Self(shared, bytes) = self;
        shared.filter_memory.0.fetch_sub(*bytes, Relaxed);
        shared.rows.engine().unreserve(*bytes);
    }
}
