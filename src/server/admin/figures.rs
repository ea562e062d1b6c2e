//! The server's figures, gathered from its threads, clients and keyspace.
//!
//! Counts only grow, as Prometheus wants. CONFIG RESETSTAT notes where they stand, and INFO shows
//! what has been added since.

use std::collections::VecDeque;

use crate::engine::{DATABASES, Db, Size, Totals};
use crate::persist::Status;
use crate::server::Server;
use crate::server::tally::Tally;

/// A rate is the mean over this many ticks of upkeep.
const SAMPLES: usize = 16;

/// What the figures need of the past.
#[derive(Default)]
pub struct History {
    at_reset: Option<(Tally, Totals)>,
    /// How many snapshots and rewrites there had been by then.
    pub jobs_at_reset: (u64, u64),
    pub last_scraped: Contents,
    peak_bytes: u64,
    /// The time, and the counts of commands, bytes read and bytes written.
    samples: VecDeque<(u64, [u64; 3])>,
}

/// The keyspace's part of the figures.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub used_bytes: u64,
    pub totals: Totals,
    pub databases: [Size; DATABASES],
}

impl Contents {
    /// For a `db` that is alone.
    pub fn of(db: &Db) -> Self {
        let databases = std::array::from_fn(|index| db.size(index));
        Self { used_bytes: db.used_bytes(), totals: db.totals(), databases }
    }

    pub fn keys(&self) -> usize {
        self.databases.iter().map(|it| it.keys).sum()
    }
}

/// With counts since the last reset.
pub struct Figures {
    pub tally: Tally,
    pub contents: Contents,
    pub peak_bytes: u64,
    pub commands_per_second: f64,
    pub input_bytes_per_second: f64,
    pub output_bytes_per_second: f64,
}

#[derive(Default)]
pub struct Census {
    pub connected: usize,
    pub blocked: usize,
    pub subscribed: usize,
    pub tracked: usize,
    pub input_bytes: usize,
    pub output_bytes: usize,
}

impl Server {
    pub(super) fn figures(&self, db: &Db) -> Figures {
        let (mut history, mut contents) = (self.admin.history.lock(), Contents::of(db));
        history.peak_bytes = history.peak_bytes.max(contents.used_bytes);
        if let Some((_, earlier)) = history.at_reset {
            contents.totals.hits -= earlier.hits;
            contents.totals.misses -= earlier.misses;
            contents.totals.expired -= earlier.expired;
            contents.totals.evicted -= earlier.evicted;
        }
        let rate = |at: usize| match (history.samples.front(), history.samples.back()) {
            (Some(first), Some(last)) if last.0 > first.0 => {
                last.1[at].saturating_sub(first.1[at]) as f64 * 1e9 / (last.0 - first.0) as f64
            }
            _ => 0.0,
        };
        Figures {
            tally: self.tally_since(history.at_reset.as_ref().map(|it| &it.0)),
            contents,
            peak_bytes: history.peak_bytes,
            commands_per_second: rate(0),
            input_bytes_per_second: rate(1),
            output_bytes_per_second: rate(2),
        }
    }

    pub(super) fn reset_figures(&self, db: &Db) {
        self.tallies.iter().for_each(|tally| tally.errors_by_code.lock().clear());
        let Status { save, rewrite, .. } = self.persistence.status();
        let mut history = self.admin.history.lock();
        history.jobs_at_reset = (save.history.successes, rewrite.history.successes);
        history.at_reset = Some((self.tally_since(None), db.totals()));
        history.peak_bytes = 0;
        history.samples.clear();
    }

    /// For each tick of upkeep.
    pub(in crate::server) fn sample(&self, db: &Db) {
        let sum = |count: fn(&Tally) -> u64| self.tallies.iter().map(|it| count(it)).sum();
        let counts =
            [sum(Tally::calls), sum(|it| it.input_bytes.get()), sum(|it| it.output_bytes.get())];
        let mut history = self.admin.history.lock();
        history.peak_bytes = history.peak_bytes.max(db.used_bytes());
        history.samples.push_back((self.nanos(), counts));
        if history.samples.len() > SAMPLES {
            history.samples.pop_front();
        }
    }

    pub(super) fn tally_since(&self, earlier: Option<&Tally>) -> Tally {
        Tally::sum(self.tallies.iter().map(|it| &**it), earlier)
    }

    pub(super) fn census(&self) -> Census {
        let mut census = Census::default();
        for client in self.clients.all().iter().filter(|client| !client.is_killed()) {
            census.connected += 1;
            census.blocked += usize::from(client.is_blocked());
            let status = client.status.lock();
            census.subscribed += usize::from(status.is_subscribed);
            census.tracked += usize::from(status.tracking_redirect.is_some());
            census.input_bytes += status.input_bytes;
            census.output_bytes += status.output_bytes;
        }
        census
    }
}
