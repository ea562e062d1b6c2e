//! What one thread has counted. Only that thread adds to it, so counting needs no locked instruction.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::registry::REGISTRY;

/// A script can make up any number of error codes, of any length.
const MAX_ERROR_CODES: usize = 128;
const MAX_ERROR_CODE_BYTES: usize = 32;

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
    pub errors_by_code: Mutex<BTreeMap<String, u64>>,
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

    pub fn count_error(&self, message: &[u8]) {
        self.errors.add(1);
        let is_code = |word: &&str| {
            (1..=MAX_ERROR_CODE_BYTES).contains(&word.len())
                && word.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
        };
        let word = memchr::memchr(b' ', message).and_then(|at| str::from_utf8(&message[..at]).ok());
        let (code, mut by_code) =
            (word.filter(is_code).unwrap_or("ERR"), self.errors_by_code.lock());
        if let Some(count) = by_code.get_mut(code) {
            *count += 1;
        } else if by_code.len() < MAX_ERROR_CODES {
            by_code.insert(code.to_owned(), 1);
        }
    }

    /// The sum of some threads' tallies, less an earlier such sum.
    pub fn sum<'a>(tallies: impl Iterator<Item = &'a Self>, earlier: Option<&Self>) -> Self {
        let sum = Self::new();
        for tally in tallies {
            sum.counts().zip(tally.counts()).for_each(|(sum, count)| sum.add(count.get()));
            for (code, count) in &*tally.errors_by_code.lock() {
                *sum.errors_by_code.lock().entry(code.clone()).or_default() += count;
            }
        }
        for (sum, earlier) in sum.counts().zip(earlier.into_iter().flat_map(Self::counts)) {
            sum.0.store(sum.get().saturating_sub(earlier.get()), Relaxed);
        }
        sum
    }

    /// Of all commands.
    pub fn calls(&self) -> u64 {
        self.commands.iter().map(|it| it.calls.get()).sum()
    }

    fn counts(&self) -> impl Iterator<Item = &Count> {
        let own = [
            &self.errors,
            &self.connections,
            &self.rejected_connections,
            &self.input_bytes,
            &self.output_bytes,
            &self.input_limit_closures,
            &self.output_limit_closures,
        ];
        let commands = self.commands.iter();
        commands.flat_map(|it| [&it.calls, &it.nanos, &it.rejected, &it.failed]).chain(own)
    }
}
