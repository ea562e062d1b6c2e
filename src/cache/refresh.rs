//! Loading single rows again: those read past their `ttl`, and those that changed and must stay.
//!
//! Nobody waits for a refresh, so keys gather for a moment and go out together.

use std::collections::HashSet;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::load::Claim;
use super::reload::Scope;
use super::{CachedResource, StoredRow};
use crate::clock::Moment;
use crate::schema::Key;

const GATHERING_TIME: Duration = Duration::from_millis(50);
/// Larger batches save the database little more, and keep a core from hits for milliseconds.
const GATHERING_KEYS: usize = 100;
/// Beyond this, an expired row waits for its next reader, and a changed one for a reload.
const MAX_WAITING: usize = 20_000;

#[derive(Default)]
pub struct Refreshes {
    waiting: Mutex<HashSet<Key, ahash::RandomState>>,
    /// Told of the first key, and of the one that completes a gathering.
    grown: Notify,
}

impl CachedResource {
    pub(super) fn refresh(&self, key: &Key) {
        let mut waiting = self.refreshes.waiting.lock();
        if waiting.len() < MAX_WAITING
            && waiting.insert(key.clone())
            && matches!(waiting.len(), 1 | GATHERING_KEYS)
        {
            self.refreshes.grown.notify_one();
        }
    }

    /// Runs until the resource is retired.
    pub(super) async fn keep_refreshing(&self) {
        let Refreshes { waiting, grown } = &*self.refreshes;
        while self.retired.run_until_cancelled(grown.notified()).await.is_some() {
            if waiting.lock().len() < GATHERING_KEYS {
                _ = tokio::time::timeout(GATHERING_TIME, grown.notified()).await;
            }
            let gathered = std::mem::take(&mut *waiting.lock());
            let overflowed = gathered.len() >= MAX_WAITING;
            let keys: Vec<Key> =
                gathered.into_iter().filter(|key| self.needs_refresh(key)).collect();
            if self.load_all(&keys, Claim::Reader, |_, _| true).await.is_err() || overflowed {
                self.ask_for_reload(Scope::Placeholders, Moment::LONG_AGO);
            }
        }
    }

    /// A reader, or the last refresh, may have loaded it since it was queued.
    fn needs_refresh(&self, key: &Key) -> bool {
        let is_due = |row: StoredRow| row.due_at() <= Moment::now();
        self.shared.rows.peek(self.number, key, is_due).unwrap_or(false)
    }
}
