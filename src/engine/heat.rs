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

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub uses: u8,
    pub idle_seconds: u32,
}

impl Usage {
    /// Whether it is read often enough, lately, for its count to be one of seconds.
    pub fn is_hot(self) -> bool {
        u32::from(self.uses) >= EAGER_USES
    }

    /// Orders entries for eviction: the less used goes first, and of equals the longer idle.
    pub(super) fn rank(self) -> impl Ord {
        (self.uses, std::cmp::Reverse(self.idle_seconds))
    }
}

impl Heat {
    /// Starts an entry's life. Storing is no use of a key, so one that replaces another takes its
    /// heat as it is.
    pub fn start(&self, replaced: Option<&Heat>, now: Millis) {
        match replaced {
            Some(replaced) => self.0.store(replaced.0.load(Relaxed), Relaxed),
            None => self.set(self.0.load(Relaxed) & MAX_USES, now),
        }
    }

    pub fn touch(&self, now: Millis) {
        let usage = self.usage(now);
        if !usage.is_hot() || usage.idle_seconds > 0 {
            self.set(usage.uses.saturating_add(1).into(), now);
        }
    }

    pub fn usage(&self, now: Millis) -> Usage {
        let word = self.0.load(Relaxed);
        let idle_seconds = match seconds(now).wrapping_sub(word >> 8) & SECONDS_MASK {
            // Another thread read the clock after this one did, and has touched the entry since.
            idle if idle > SECONDS_MASK - 60 => 0,
            idle => idle,
        };
        Usage { uses: (word as u8).unbounded_shr(idle_seconds / HALF_LIFE_SECONDS), idle_seconds }
    }

    pub fn set(&self, uses: u32, now: Millis) {
        self.0.store(seconds(now) << 8 | uses, Relaxed);
    }
}

fn seconds(now: Millis) -> u32 {
    (now / 1000) as u32 & SECONDS_MASK
}
