//! One lock's worth of keys: a table, with expiry, use counts, eviction and the memory it holds.

use rand::Rng;

use super::table::Table;
use super::{Entry, Millis};

const EVICTION_SAMPLES: usize = 8;

pub struct Shard {
    table: Table,
    entry_bytes: usize,
    pinned_bytes: usize,
}

impl Shard {
    pub fn new(hasher: ahash::RandomState) -> Self {
        Self { table: Table::new(hasher), entry_bytes: 0, pinned_bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn used_bytes(&self) -> usize {
        self.entry_bytes + self.table.bucket_bytes()
    }

    pub fn pinned_bytes(&self) -> usize {
        self.pinned_bytes
    }

    /// An expired entry is hidden at once, and freed by the next write, sweep or eviction that
    /// meets it. So a read never needs the write lock.
    pub fn get(&self, hash: u64, key: &[u8], now: Millis) -> Option<&Entry> {
        self.table.get(hash, key).filter(|entry| !entry.is_expired(now))
    }

    pub fn segment_at(&self, position: u32) -> (impl Iterator<Item = &Entry>, u64) {
        self.table.segment_at(position)
    }

    pub fn insert(&mut self, hash: u64, entry: Entry, now: Millis) -> Option<Entry> {
        let replaced = self.table.get(hash, entry.key());
        entry.heat().start(replaced.map(Entry::heat), now);
        self.entry_bytes += entry.footprint();
        self.pinned_bytes += pinned_footprint(&entry);
        let replaced = self.table.insert(hash, entry);
        replaced.inspect(|entry| self.release(entry))
    }

    pub fn remove(&mut self, hash: u64, key: &[u8]) -> Option<Entry> {
        let removed = self.table.remove(hash, key);
        removed.inspect(|entry| self.release(entry))
    }

    /// Removes the least valuable of a few entries that `may_go`: an expired one, or else the
    /// coldest. It gives up after looking at `patience` entries that may not.
    pub fn evict(
        &mut self,
        now: Millis,
        rng: &mut impl Rng,
        patience: usize,
        may_go: impl Fn(&Entry) -> bool,
    ) -> Option<Entry> {
        let may_go = |entry: &&Entry| !entry.is_pinned() && may_go(entry);
        let from_first = self.table.sample(rng).take(patience).skip_while(|it| !may_go(it));
        let sample = from_first.take(EVICTION_SAMPLES).filter(may_go);
        let victim = sample.min_by_key(|it| (!it.is_expired(now), it.usage(now).rank()))?;
        let key = smallvec::SmallVec::<[u8; 64]>::from_slice(victim.key());
        self.remove(self.table.hash(&key), &key)
    }

    pub fn may_hold_expired(&self, now: Millis) -> bool {
        self.table.due_segment(now).is_some()
    }

    pub fn expire(&mut self, now: Millis) -> Vec<Entry> {
        let expired = self.table.take_expired(now);
        for entry in &expired {
            self.release(entry);
        }
        expired
    }

    /// Every entry that leaves the shard, for whatever reason, passes through here.
    fn release(&mut self, entry: &Entry) {
        self.entry_bytes -= entry.footprint();
        self.pinned_bytes -= pinned_footprint(entry);
    }
}

fn pinned_footprint(entry: &Entry) -> usize {
    if entry.is_pinned() { entry.footprint() } else { 0 }
}
