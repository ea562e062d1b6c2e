//! What a server that evicts knows of a key's use, which travels with the key.

use crate::engine::{Entry, Millis, Options, Policy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    IdleSeconds(u64),
    Frequency(u8),
}

impl Usage {
    /// None unless the policy evicts by it.
    #[inline]
    pub fn of(entry: &Entry, options: &Options, now: Millis) -> Option<Self> {
        match options.policy {
            Policy::AllKeysLru | Policy::VolatileLru => {
                Some(Self::IdleSeconds(entry.heat().usage(now).idle_seconds.into()))
            }
            Policy::AllKeysLfu | Policy::VolatileLfu => {
                Some(Self::Frequency(entry.heat().frequency(now, options.frequency)))
            }
            _ => None,
        }
    }

    /// Gives it to an entry, if it is of the kind that the policy keeps.
    pub fn apply(self, entry: &Entry, policy: Policy, now: Millis) {
        match (self, policy.counts_uses()) {
            (Self::IdleSeconds(seconds), false) => entry.heat().set_idle(seconds, now),
            (Self::Frequency(frequency), true) => entry.heat().set(frequency.into(), now),
            _ => {}
        }
    }
}
