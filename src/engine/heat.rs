//! How often and how lately an entry was used, in one word that readers seldom write.
//!
//! The word is the second of the last use, above 8 bits that are kept in one of three ways:
//!
//! - [`Heat::touch`], for rows. The first few uses each count; after them, one per second does. So
//!   the hottest key's cache line is written once a second, however many cores read it. The count
//!   halves while the entry idles.
//! - [`Heat::stamp`], for Redis's LRU policies: the fraction of that second.
//! - [`Heat::count`], for its LFU policies: the logarithm of the uses, as OBJECT FREQ shows it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Millis;

const EAGER_USES: u32 = 4;
const MAX_USES: u32 = 0xff;
const HALF_LIFE_SECONDS: u32 = 15;
/// Seconds are kept in 24 bits, which wrap after 194 days.
const SECONDS_MASK: u32 = 0xff_ffff;
/// A new key's frequency, which gives it time to earn more before it is evicted.
const FIRST_FREQUENCY: u8 = 5;

/// Redis's `lfu-log-factor` and `lfu-decay-time`.
#[derive(Clone, Copy, Debug)]
pub struct Frequency {
    pub log_factor: u32,
    pub decay_minutes: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Stamp(u32);

impl Stamp {
    pub fn at(now: Millis) -> Self {
        Self(seconds(now) << 8 | fraction(now))
    }
}

/// Racing updates may lose a use, harmlessly.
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
    /// Starts a new key's life, with the uses that it was [`Heat::set`] to.
    pub(super) fn start(&self, now: Millis) {
        self.set(self.0.load(Relaxed) & MAX_USES, now);
    }

    pub(super) fn copy(&self, other: &Heat) {
        self.0.store(other.0.load(Relaxed), Relaxed);
    }

    pub(super) fn stamp(&self, Stamp(word): Stamp) {
        if self.0.load(Relaxed) != word {
            self.0.store(word, Relaxed);
        }
    }

    /// The time since the last [`Heat::stamp`], in 256ths of a second.
    pub(super) fn idleness(&self, now: Millis) -> u64 {
        let whole = u64::from(self.usage(now).idle_seconds) << 8 | u64::from(fraction(now));
        whole.saturating_sub((self.0.load(Relaxed) & MAX_USES).into())
    }

    pub(super) fn start_counting(&self, now: Millis) {
        self.set(FIRST_FREQUENCY.into(), now);
    }

    /// The higher the frequency, the less likely a use is to raise it.
    pub(super) fn count(&self, now: Millis, rules: Frequency) {
        let frequency = self.frequency(now, rules);
        let earned = f64::from(frequency.saturating_sub(FIRST_FREQUENCY));
        let rises = rand::random_bool(1.0 / (earned * f64::from(rules.log_factor) + 1.0));
        self.set(frequency.saturating_add(rises.into()).into(), now);
    }

    /// What [`Heat::count`] has counted, less one for each period of decay since.
    pub fn frequency(&self, now: Millis, rules: Frequency) -> u8 {
        let word = self.0.load(Relaxed);
        // Minutes of the clock, so that a key that is used now and then still decays.
        let minutes = ((word >> 8) % 60 + self.usage(now).idle_seconds) / 60;
        let decay = minutes.checked_div(rules.decay_minutes).unwrap_or(0);
        (word & MAX_USES).saturating_sub(decay) as u8
    }

    pub(super) fn touch(&self, now: Millis) {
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

    /// At most half the time in which seconds wrap, so that the entry goes on seeming old.
    pub fn set_idle(&self, seconds: u64, now: Millis) {
        let seconds = seconds.min((SECONDS_MASK / 2).into());
        self.stamp(Stamp::at(now.saturating_sub(seconds * 1000)));
    }

    pub fn set(&self, uses: u32, now: Millis) {
        self.0.store(seconds(now) << 8 | uses, Relaxed);
    }
}

fn seconds(now: Millis) -> u32 {
    (now / 1000) as u32 & SECONDS_MASK
}

fn fraction(now: Millis) -> u32 {
    (now % 1000 * 256 / 1000) as u32
}
