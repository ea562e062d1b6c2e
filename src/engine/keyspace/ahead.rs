//! Fetching what commands will need before they run.
//!
//! In a large keyspace a lookup is a chain of cache misses, and takes longer than all else that a
//! command does. The chains of a few dozen lookups, followed in one tight loop, overlap.

use super::Db;
use crate::engine::{Entry, hash_of, shard_of};

/// How many keys are fetched together.
pub const LOOKAHEAD: usize = 32;
/// A keyspace that is smaller than this is in the processor's cache already.
const CACHED_BYTES: u64 = 512 * 1024;

/// A key that a command will look up, and an element that it may then look up in the value.
pub type Wanted<'a> = (&'a [u8], Option<&'a [u8]>);

impl Db<'_> {
    /// For between commands. It changes which shards are held, and waits for none.
    #[inline]
    pub fn prefetch<'k>(&mut self, wanted: impl Iterator<Item = Wanted<'k>>) {
        if self.used_bytes() < CACHED_BYTES {
            return;
        }
        let (mut hashes, mut elements) = ([0; LOOKAHEAD], [None; LOOKAHEAD]);
        let (mut len, mut shards) = (0, 0);
        for (key, element) in wanted.take(LOOKAHEAD) {
            (hashes[len], elements[len]) = (hash_of(key), element);
            shards |= 1 << shard_of(hashes[len]);
            len += 1;
        }
        // All at once, since taking a lock would wait for the loads before it.
        self.shards.hold_those_free(shards);
        hashes[..len].iter().filter_map(|&hash| self.guess(hash)).for_each(Entry::prefetch);
        for (&hash, element) in hashes[..len].iter().zip(elements) {
            if let Some(element) = element
                && let Some(entry) = self.guess(hash)
            {
                entry.prefetch_element(element);
            }
        }
    }

    /// Calls `each` with each group of a command's words, of which the first is a key.
    #[inline]
    pub fn for_each_key<'k, const N: usize>(
        &mut self,
        groups: &[[&'k [u8]; N]],
        mut each: impl FnMut(&mut Self, [&'k [u8]; N]),
    ) {
        for batch in groups.chunks(LOOKAHEAD) {
            if batch.len() > 1 && self.used_bytes() >= CACHED_BYTES {
                batch.iter().filter_map(|it| self.guess(hash_of(it[0]))).for_each(Entry::prefetch);
            }
            batch.iter().for_each(|&group| each(self, group));
        }
    }

    #[inline]
    fn guess(&self, hash: u64) -> Option<&Entry> {
        let shard = Some(shard_of(hash)).filter(|shard| self.shards.mask() >> shard & 1 == 1)?;
        self.table(shard).guess(hash)
    }
}
