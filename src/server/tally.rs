//! What one thread has counted. Only that thread adds to it, so counting needs no locked instruction.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::registry::REGISTRY;

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    #[inline]
    pub fn add(&self, more: u64) {
        self.0.store(self.get() + more, Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct CommandTally {
    pub calls: Count,
    pub nanos: Count,
    /// Refused before it ran.
    pub rejected: Count,
    pub failed: Count,
}

#[derive(Default)]
pub struct Tally {
    /// By each command's id.
    pub commands: Box<[CommandTally]>,
    pub errors: Count,
    pub connections: Count,
    pub rejected_connections: Count,
    pub input_bytes: Count,
    pub output_bytes: Count,
    pub input_limit_closures: Count,
    pub output_limit_closures: Count,
}

impl Tally {
    pub fn new() -> Self {
        Self {
            commands: REGISTRY.all.iter().map(|_| CommandTally::default()).collect(),
            ..Self::default()
        }
    }
}
