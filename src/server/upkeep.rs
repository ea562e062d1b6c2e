//! Work that no command asks for: expiry, eviction, idle clients, and what closed sessions left.
//!
//! It is done in slices of well under a millisecond, between which the thread serves its clients.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Server, Settings};
use crate::engine::{Db, SHARDS, Watch};

const CLIENT_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const SLICE: Duration = Duration::from_micros(250);
/// How much of a tick expiry may take. It is worth more while many of the keys seen have expired.
const EXPIRY_BUDGET: f64 = 0.03;
const RICH_EXPIRY_BUDGET: f64 = 0.5;
const RICH_SHARE: usize = 10;
/// How often the backlog of a snapshot is looked at, while there is none and while there is one.
const CALM_PACING_INTERVAL: Duration = Duration::from_millis(100);
const PACING_INTERVAL: Duration = Duration::from_millis(5);

/// What sessions have given up without entering the keyspace, which a script might have kept them from.
#[derive(Default)]
pub struct Leftovers {
    pub watches: Vec<Watch>,
    pub waits: Vec<u64>,
}

impl Server {
    pub(super) async fn keep_up(self: Arc<Self>) {
        let (mut next_shard, mut checked_at) = (0, Instant::now());
        loop {
            let tick = Duration::from_secs(1) / self.settings.load().ticks_per_second;
            tokio::time::sleep(tick).await;
            let sample = |db: &mut Db| {
                self.sample(db);
                self.persistence.tick(db.totals().changes);
                false
            };
            self.in_slices(false, sample).await;
            self.expire(&mut next_shard, tick).await;
            let is_paused = || self.admin.suspension.is_on();
            self.in_slices(false, |db| db.is_over_memory() && !is_paused() && db.evict()).await;
            self.tidy().await;
            self.tracking.trim(&self.settings.load());
            if checked_at.elapsed() >= CLIENT_CHECK_INTERVAL {
                checked_at = Instant::now();
                self.check_clients();
            }
        }
    }

    /// Keeps the memory of a snapshot bounded when clients write faster than the disk does.
    pub(super) async fn pace_writes(self: Arc<Self>) {
        loop {
            let (mut backlog_bytes, mut is_behind) = (0, false);
            let look = |db: &mut Db| {
                (backlog_bytes, is_behind) = (db.snapshot_backlog_bytes(), db.is_snapshot_behind());
                false
            };
            self.in_slices(false, look).await;
            if is_behind {
                self.admin.suspension.brake(2 * PACING_INTERVAL);
            }
            let interval = if backlog_bytes == 0 { CALM_PACING_INTERVAL } else { PACING_INTERVAL };
            tokio::time::sleep(interval).await;
        }
    }

    async fn expire(&self, next_shard: &mut usize, tick: Duration) {
        let (began_at, mut seen, mut expired, mut idle_shards) = (Instant::now(), 0, 0, 0);
        let step = |db: &mut Db| {
            if self.admin.suspension.is_on() {
                return false;
            }
            *next_shard = (*next_shard + 1) % SHARDS;
            let found = db.expire(*next_shard);
            (seen, expired) = (seen + found.0, expired + found.1);
            idle_shards = if found.0 == 0 { idle_shards + 1 } else { 0 };
            let budget =
                if expired * RICH_SHARE > seen { RICH_EXPIRY_BUDGET } else { EXPIRY_BUDGET };
            idle_shards < SHARDS && began_at.elapsed() < tick.mul_f64(budget)
        };
        self.in_slices(false, step).await;
    }

    async fn tidy(&self) {
        let Leftovers { mut watches, mut waits } = std::mem::take(&mut *self.leftovers.lock());
        // Expiry and eviction make keys ready without being alone to wake their waiters.
        let mut is_any_ready = false;
        let unwatch = |db: &mut Db| {
            is_any_ready = db.is_any_ready();
            watches.pop().map(|watch| db.drop_watch(watch)).is_some()
        };
        self.in_slices(false, unwatch).await;
        if is_any_ready || !waits.is_empty() {
            let release = |db: &mut Db| {
                self.wake_waiters(db, &self.settings.load());
                waits.pop().map(|wait| self.waiters.lock().remove(db, wait)).is_some()
            };
            self.in_slices(true, release).await;
        }
    }

    fn check_clients(&self) {
        let (timeout, now) = (self.settings.load().idle_timeout, self.nanos());
        for client in self.clients.all() {
            let status = client.status.lock();
            let idle = Duration::from_nanos(now.saturating_sub(status.active_at));
            let listens = status.is_waiting || status.is_subscribed || status.manner.is_monitor;
            if !timeout.is_zero() && idle > timeout && !listens {
                client.kill();
            } else if status.output_bytes > 0 || status.holds_room {
                client.nudge();
            }
        }
    }

    /// Calls `step` for as long as it says that there is more to do.
    async fn in_slices(&self, alone: bool, mut step: impl FnMut(&mut Db) -> bool) {
        loop {
            let settings: Arc<Settings> = self.settings.load_full();
            let slice = |db: &mut Db, _| {
                self.record_changes_if_wanted(db, &settings);
                let ends_at = Instant::now() + SLICE;
                loop {
                    let has_more = step(db);
                    self.spread_changes(db, &settings, 0);
                    if !has_more || Instant::now() > ends_at {
                        return has_more;
                    }
                }
            };
            match self.gate.visit(0, alone, settings.keyspace, (&self.clock, self.nanos()), slice) {
                Ok(false) => return,
                Ok(true) => tokio::task::yield_now().await,
                Err(closed) => self.gate.reopened(closed).await,
            }
        }
    }
}
