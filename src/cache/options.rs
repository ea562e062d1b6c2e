//! What the configuration can say of the cache.

use std::path::PathBuf;
use std::time::Duration;

use super::rows::Term;
use super::{Schedule, Status};
use crate::clock::Moment;
use crate::schema::Definition;

#[derive(Clone, Debug)]
pub struct Options {
    /// For rows, answers, Bloom filters and absent keys together.
    pub memory_bytes: usize,
    /// Where the cached keys are kept across restarts.
    pub directory: PathBuf,
    /// As for a client's call, so that a warmed query is the answer that it asks for.
    pub max_rows: u64,
    /// A resource's place here is its number.
    pub resources: Vec<(Definition, Policy)>,
}

impl Options {
    pub fn definitions(&self) -> Vec<Definition> {
        self.resources.iter().map(|(it, _)| it.clone()).collect()
    }

    /// How often the catalog must be looked at for the change log to keep vouching, with room
    /// for a few slow polls.
    pub fn survey_interval(&self) -> Duration {
        (self.least_staleness() / 4).min(Duration::from_millis(250))
    }

    /// The tightest `max_staleness` of any resource.
    pub fn least_staleness(&self) -> Duration {
        let bounds = self.resources.iter().map(|(_, policy)| policy.max_staleness);
        bounds.min().unwrap_or(Duration::MAX)
    }
}

/// How one resource is cached.
#[derive(Clone, Debug)]
pub struct Policy {
    pub enabled: bool,
    pub ttl: Option<Duration>,
    pub ttl_jitter: f64,
    pub expiry: Expiry,
    pub on_change: OnChange,
    pub null_ttl: Duration,
    /// The Bloom filter's rate of false positives, if there is to be one.
    pub bloom: Option<f64>,
    pub consistency: Consistency,
    pub max_staleness: Duration,
    pub stale_if_error: Duration,
    pub refresh: Option<Schedule>,
}

impl Policy {
    /// What was loaded together does not expire together.
    pub(super) fn jittered(&self, ttl: Duration) -> Duration {
        ttl.mul_f64(1.0 + self.ttl_jitter * rand::random::<f64>())
    }

    /// The times of an entry that was loaded at a moment.
    pub(super) fn term(&self, loaded_at: Moment, watched: bool) -> Term {
        let due_at = self.ttl.map(|ttl| loaded_at + self.jittered(ttl));
        let last_served_at = match self.expiry {
            _ if !watched => Some(loaded_at + self.max_staleness),
            Expiry::Mutex => due_at,
            Expiry::Logical => None,
        };
        Term {
            loaded_at,
            due_at: due_at.unwrap_or(Moment::END_OF_TIME),
            dropped_at: last_served_at.map(|it| it + self.stale_if_error),
        }
    }

    /// How an entry that is still true is served, if its `ttl` lets it be.
    pub(super) fn status(&self, due_at: Moment, now: Moment) -> Option<Status> {
        match self.expiry {
            _ if now < due_at => Some(Status::Hit),
            Expiry::Logical => Some(Status::Refreshing),
            Expiry::Mutex => None,
        }
    }

    /// The same after a failed load, for an entry that was last known to be true at a date.
    pub(super) fn stale_status(&self, date: Moment) -> Option<Status> {
        let age = Moment::now() - date;
        (age < self.stale_if_error).then_some(Status::Stale(age))
    }
}

/// What the reader of an entry that is past its `ttl` gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// The entry, while one refresh runs.
    Logical,
    /// The result of one load, for which all its readers wait.
    Mutex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnChange {
    Drop,
    Reload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consistency {
    /// No more outdated than `max_staleness`.
    Bounded,
    /// With every change that was committed before the read arrived.
    Strong,
}

impl Consistency {
    /// How long before a reader's arrival an answer may be dated.
    pub(super) fn slack(self, max_staleness: Duration) -> Duration {
        match self {
            Self::Bounded => max_staleness,
            Self::Strong => Duration::ZERO,
        }
    }
}
