//! Removing keys that no command asked to remove: the expired, and those that must make room.
//!
//! Both hold one shard at a time, and so are for between commands.

use rand::RngExt;
use smallvec::SmallVec;

use super::{DATABASES, Db, Event, Shards};
use crate::engine::{Entry, SHARDS};

/// Redis's `maxmemory-policy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    NoEviction,
    AllKeysLru,
    AllKeysLfu,
    AllKeysRandom,
    VolatileLru,
    VolatileLfu,
    VolatileRandom,
    VolatileTtl,
}

impl Policy {
    /// Whether entries keep how often they are used, and not only how lately.
    pub fn counts_uses(self) -> bool {
        matches!(self, Self::AllKeysLfu | Self::VolatileLfu)
    }

    fn spares_persistent_keys(self) -> bool {
        !matches!(self, Self::AllKeysLru | Self::AllKeysLfu | Self::AllKeysRandom)
    }
}

/// Redis carries good candidates over from one sample of five to the next, and so evicts from the
/// worst fifth. The worst of ten is as bad on average, and needs no state that threads share. Each
/// entry in a sample is a cache miss, and together they are most of an eviction's work.
const SAMPLE_FACTOR: usize = 2;

/// No key fits in less, with its table. Under a lower limit even an empty keyspace is full.
const FIRST_KEY_BYTES: u64 = 64;

struct Candidate {
    /// The highest goes first.
    rank: u64,
    shard: usize,
    database: usize,
    key: SmallVec<[u8; 64]>,
}

impl Db<'_> {
    /// Removes the expired keys of at most one segment of each database in a shard, whose number
    /// wraps round. Returns how many keys it looked at, and how many of them had expired.
    pub fn expire(&mut self, shard: usize) -> (usize, usize) {
        let shard = shard % SHARDS;
        self.hold(Shards(1 << shard));
        let mut sum = (0, 0);
        for index in 0..DATABASES {
            let (seen, expired) = self.within(index, |db| db.sweep(shard));
            sum = (sum.0 + seen, sum.1 + expired);
        }
        sum
    }

    pub(super) fn sweep(&mut self, shard: usize) -> (usize, usize) {
        let now = self.now;
        let (expired, seen) = self.mutate(shard, |table| table.take_expired(now));
        let count = expired.len();
        expired.into_iter().for_each(|entry| self.expired(entry));
        (seen, count)
    }

    pub fn is_over_memory(&self) -> bool {
        let limit = self.options.max_memory_bytes;
        limit != 0 && self.used_bytes().max(FIRST_KEY_BYTES) > limit
    }

    /// Evicts a key, unless the policy leaves none to evict. The key's shard stays held.
    pub fn evict(&mut self) -> bool {
        let Some(victim) = self.choose_victim() else {
            return false;
        };
        self.hold(Shards(1 << victim.shard));
        // Another thread may have changed the key while its shard was not held.
        let volatile_only = self.options.policy.spares_persistent_keys();
        self.within(victim.database, |db| {
            if (!volatile_only || db.peek_entry(&victim.key).and_then(Entry::deadline).is_some())
                && let Some(entry) = db.take(&victim.key, Event::EVICTED)
            {
                db.totals.evicted += 1;
                db.journal_change(&[b"DEL", &victim.key], None);
                db.dispose(entry);
            }
        });
        true
    }

    /// The best of a sample from at least two shards. With one, the shards' sizes would drift
    /// apart until some held nothing but hot keys, and lost those.
    fn choose_victim(&mut self) -> Option<Candidate> {
        let (policy, mut rng) = (self.options.policy, rand::rng());
        let wanted = match policy {
            Policy::NoEviction => return None,
            Policy::AllKeysRandom | Policy::VolatileRandom => 2,
            _ => self.options.eviction_samples * SAMPLE_FACTOR,
        };
        let volatile_only = policy.spares_persistent_keys();
        let (first, mut seen, mut best) = (rng.random_range(0..SHARDS), 0, None::<Candidate>);
        for shard in (first..SHARDS).chain(0..first) {
            self.hold(Shards(1 << shard));
            for (database, table) in self.shards.get(shard).databases.iter().enumerate() {
                let len = if volatile_only { table.deadlines().0 } else { table.len() };
                if len == 0 {
                    continue;
                }
                let mut sample = SmallVec::<[&Entry; 16]>::new();
                table.sample(&mut rng, volatile_only).take(len.min(wanted.div_ceil(2))).for_each(
                    |entry| {
                        entry.prefetch_start();
                        sample.push(entry);
                    },
                );
                seen += sample.len();
                let ranked = sample.into_iter().map(|it| (self.rank(it), it));
                if let Some((rank, entry)) = ranked.max_by_key(|it| it.0)
                    && best.as_ref().is_none_or(|best| rank > best.rank)
                {
                    best = Some(Candidate {
                        rank,
                        shard,
                        database,
                        key: SmallVec::from_slice(entry.key()),
                    });
                }
            }
            if seen >= wanted {
                break;
            }
        }
        best
    }

    fn rank(&self, entry: &Entry) -> u64 {
        let heat = entry.heat();
        match self.options.policy {
            _ if entry.is_expired(self.now) => u64::MAX,
            Policy::AllKeysLru | Policy::VolatileLru => heat.idleness(self.now),
            Policy::AllKeysLfu | Policy::VolatileLfu => {
                let rarity = u8::MAX - heat.frequency(self.now, self.options.frequency);
                let idleness = u64::from(heat.usage(self.now).idle_seconds);
                // Ties are common, and would otherwise always go against the lowest database.
                u64::from(rarity) << 48 | idleness << 16 | u64::from(rand::random::<u16>())
            }
            Policy::VolatileTtl => u64::MAX - entry.deadline().unwrap_or(u64::MAX),
            _ => rand::random::<u32>().into(),
        }
    }
}
