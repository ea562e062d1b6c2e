//! How often and how lately an entry was used, in one word that readers seldom write.
//!
//! The first few uses each count; after them, one per second does. So the hottest key's cache line
//! is written once a second, however many cores read it. The count halves while the entry idles.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Millis;

const EAGER_USES: u32 = 4;
const MAX_USES: u32 = 0xff;
const HALF_LIFE_SECONDS: u32 = 15;
/// Seconds are kept in 24 bits, which wrap after 194 days.
const SECONDS_MASK: u32 = 0xff_ffff;

/// The second of the last use, above an 8-bit count. Racing updates may lose a use, harmlessly.
#[derive(Default)]
pub struct Heat(AtomicU32);

/// Orders entries for eviction: the less used goes first, and of equals the longer idle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    uses: u32,
    idle_seconds: std::cmp::Reverse<u32>,
}

impl Heat {
    /// Starts an entry's life, with the uses of the entry that it replaces.
    pub fn start(&self, replaced: Option<&Heat>, now: Millis) {
        self.set(replaced.map_or(0, |heat| heat.rank(now).uses), now);
    }

    pub fn touch(&self, now: Millis) {
        let Rank { uses, idle_seconds } = self.rank(now);
        if uses < EAGER_USES || idle_seconds.0 > 0 {
            self.set((uses + 1).min(MAX_USES), now);
        }
    }

    pub fn rank(&self, now: Millis) -> Rank {
        let word = self.0.load(Relaxed);
        let idle = match seconds(now).wrapping_sub(word >> 8) & SECONDS_MASK {
            // Another thread read the clock after this one did, and has touched the entry since.
            idle if idle > SECONDS_MASK - 60 => 0,
            idle => idle,
        };
        Rank {
            uses: (word & MAX_USES).unbounded_shr(idle / HALF_LIFE_SECONDS),
            idle_seconds: std::cmp::Reverse(idle),
        }
    }

    fn set(&self, uses: u32, now: Millis) {
        self.0.store(seconds(now) << 8 | uses, Relaxed);
    }
}

fn seconds(now: Millis) -> u32 {
    (now / 1000) as u32 & SECONDS_MASK
}
