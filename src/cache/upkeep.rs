//! The cache's own work, from start-up to shutdown. All of it runs on the background thread.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::reload::{Reload, Scope};
use super::{Cache, Schedule, Wanted, WarmUp};
use crate::clock::Moment;

/// The saved keys that are not loaded by then are loaded while the node serves.
const RESTORE_LIMIT: Duration = Duration::from_secs(30);
/// Long enough for small tables, whose filters then guard the first request.
const FILTER_LIMIT: Duration = Duration::from_secs(1);
/// Keys are saved as often as costs a two-hundredth of the time, within these bounds.
const SAVE_INTERVALS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(60));
const SAVE_REST_FACTOR: u32 = 200;

impl Cache {
    /// Starts the upkeep, after the first reports have been applied and before any client is
    /// served. The result resolves when the saved keys and the configured warm-ups are loaded.
    pub fn start(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let restored = self.restore_keys();
        self.spawn(async |cache| cache.keep_reloading().await);
        self.spawn(async |cache| cache.keep_sweeping().await);
        self.spawn(async |cache| cache.keep_saving().await);
        for (number, slot) in self.slots.iter().enumerate() {
            if let Some(schedule) = slot.policy.refresh.clone() {
                self.spawn(async move |cache| cache.keep_to(number, &schedule).await);
            }
        }
        let warming = self.spawn(async move |cache| cache.warm_at_start(restored).await);
        async { _ = warming.await }
    }

    /// Ends the background queries, each after the one that is under way.
    pub fn stop(&self) {
        self.shared.stopping.cancel();
    }

    /// Waits for the loads and writes of clients.
    pub async fn settle(&self) {
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }

    /// Tells whether it succeeded. The log says why not.
    pub async fn save_keys(self: &Arc<Self>) -> bool {
        let cache = Arc::clone(self);
        tokio::task::spawn_blocking(move || cache.write_keys()).await.unwrap_or(false)
    }

    fn spawn<F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F) -> tokio::task::JoinHandle<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.shared.background.spawn(work(Arc::clone(self)))
    }

    async fn warm_at_start(self: &Arc<Self>, restored: u64) {
        if restored > 0 {
            let since = Moment::now();
            let placeholders = Reload { scope: Scope::Placeholders, up_to: Moment::LONG_AGO };
            let watched = self.served().filter(|served| served.watched);
            let reloads = watched.map(|served| (served.number, placeholders)).collect();
            let reload = self.spawn(async move |cache| cache.reload(reloads, since).await);
            match timeout(RESTORE_LIMIT, reload).await {
                Ok(_) => tracing::info!(keys = restored, "reloaded the saved keys"),
                Err(_) => tracing::warn!(keys = restored, "still reloading the saved keys"),
            }
        }
        // They may displace the saved keys, but not each other's rows.
        let since = Moment::now();
        for served in self.served() {
            if let Some(selection) = served.resource.warm.clone() {
                let rows = Wanted::Selection(selection);
                self.warm_fully(
                    WarmUp { resource: served.number(), rows, pin: None, repair: false },
                    since,
                )
                .await;
            }
        }
        let filters = async {
            for served in self.served() {
                for keyed in served.alternates.iter().chain([&served]) {
                    keyed.filter_tried.wait().await;
                }
            }
        };
        _ = timeout(FILTER_LIMIT, filters).await;
    }

    async fn keep_to(self: &Arc<Self>, resource: usize, schedule: &Schedule) {
        while self.shared.stopping.run_until_cancelled(schedule.next()).await.is_some() {
            let selection = self.numbered(resource).ok().and_then(|it| it.resource.warm.clone());
            let rows = Wanted::Selection(selection.unwrap_or_default());
            self.warm_fully(WarmUp { resource, rows, pin: None, repair: true }, Moment::now())
                .await;
        }
    }

    async fn warm_fully(self: &Arc<Self>, warm_up: WarmUp, since: Moment) {
        let warm_up = Arc::new(warm_up);
        loop {
            match self.warm_since(Arc::clone(&warm_up), since) {
                Ok(job) => return job.ended().await,
                Err(_too_many) => sleep(Duration::from_secs(1)).await,
            }
        }
    }

    async fn keep_saving(self: &Arc<Self>) {
        let (shortest, longest) = SAVE_INTERVALS;
        let mut rest = shortest;
        loop {
            sleep(rest).await;
            let started = Moment::now();
            self.save_keys().await;
            let took = Moment::now() - started;
            rest = (took * SAVE_REST_FACTOR).clamp(shortest, longest).saturating_sub(took);
        }
    }

    async fn keep_sweeping(&self) {
        /// A step that frees fewer entries than this was not worth the entries it looked at.
        const WORTH_REPEATING: usize = 2000;
        loop {
            sleep(Duration::from_secs(1)).await;
            self.shared.nulls.sweep();
            for entries in [&self.shared.rows, self.shared.answers.entries()] {
                while entries.expire() > WORTH_REPEATING {
                    tokio::task::yield_now().await;
                }
            }
            self.shared.answers.trade(&self.shared.rows);
        }
    }
}
