//! Fetching what commands will need before they run.
//!
//! In a large keyspace a lookup is a chain of cache misses, and takes longer than all else that a
//! command does. The chains of a few dozen lookups, followed in one tight loop, overlap.

use smallvec::SmallVec;

use super::Db;
use crate::engine::entries::Entries;
use crate::engine::{Entry, hash_of, shard_of};

/// How many keys are fetched together.
pub const LOOKAHEAD: usize = 32;
/// A keyspace that is smaller than this is in the processor's cache already.
const CACHED_BYTES: u64 = 512 * 1024;

/// A key that a command will look up.
#[derive(Clone, Copy, Default)]
pub struct Hint {
    database: usize,
    hash: u64,
}

impl Hint {
    #[inline]
    pub fn new(database: usize, key: &[u8]) -> Self {
        Self { database, hash: hash_of(key) }
    }
}

impl Db<'_> {
    pub fn is_worth_prefetching(&self) -> bool {
        self.used_bytes() >= CACHED_BYTES
    }

    /// For between commands. It changes which shards are held, and waits for none.
    #[inline]
    pub fn prefetch(&mut self, hints: &[Hint]) {
        // All at once, since taking a lock would wait for the loads before it.
        let shards = hints.iter().fold(0, |shards, hint| shards | 1 << shard_of(hint.hash));
        self.publish();
        self.shards.hold_those_free(shards);
        self.prefetch_held(hints);
    }

    /// Fetches only where a key would go, if its shard is held: all that a new key needs.
    #[inline]
    pub fn prefetch_place(&self, hint: Hint) {
        self.held_table(hint).into_iter().for_each(|table| table.prefetch(hint.hash));
    }

    /// After [`Db::prefetch`] of its key, fetches a field or a member of the value.
    #[inline]
    pub fn prefetch_element(&self, hint: Hint, element: &[u8]) {
        self.guess(hint).into_iter().for_each(|entry| entry.prefetch_element(element));
    }

    /// Calls `each` with each group of a command's words, of which the first is a key.
    #[inline]
    pub fn for_each_key<'k, const N: usize>(
        &mut self,
        groups: &[[&'k [u8]; N]],
        mut each: impl FnMut(&mut Self, [&'k [u8]; N]),
    ) {
        for batch in groups.chunks(LOOKAHEAD) {
            if batch.len() > 1 && self.is_worth_prefetching() {
                let hints = batch.iter().map(|group| Hint::new(self.index, group[0]));
                self.prefetch_held(&hints.collect::<SmallVec<[_; LOOKAHEAD]>>());
            }
            batch.iter().for_each(|&group| each(self, group));
        }
    }

    #[inline]
    fn prefetch_held(&self, hints: &[Hint]) {
        hints.iter().for_each(|&hint| self.prefetch_place(hint));
        hints.iter().filter_map(|&hint| self.guess(hint)).for_each(Entry::prefetch);
    }

    #[inline(always)]
    fn guess(&self, hint: Hint) -> Option<&Entry> {
        self.held_table(hint)?.guess(hint.hash)
    }

    #[inline(always)]
    fn held_table(&self, Hint { database, hash }: Hint) -> Option<&Entries> {
        let shard = Some(shard_of(hash)).filter(|shard| self.shards.mask() >> shard & 1 == 1)?;
        self.shards.get(shard).databases.get(database)
    }
}
