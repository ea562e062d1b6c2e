//! Queries that no client waits for. Refreshes, reloads, warm-ups and filter builds all come here.
//!
//! They have a quarter of the connections, and wait for their turn rather than be refused.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::CachedResource;
use super::load::{Claim, Landed};
use crate::clock::Moment;
use crate::database::{Error, Permit, Purpose, Scan};
use crate::schema::Key;

pub const PAUSE_WHEN_OVERLOADED: Duration = Duration::from_millis(100);

const FIRST_STRIDE: usize = 16;
pub const LONGEST_STRIDE: usize = 1000;
const MAX_BYTES_PER_QUERY: usize = 1 << 20;
const MAX_TIME_PER_QUERY: Duration = Duration::from_secs(1);

/// How many keys go into one query: as many as keep it small and quick, whatever the rows are like.
pub struct Stride(AtomicUsize);

impl Default for Stride {
    fn default() -> Self {
        Self(FIRST_STRIDE.into())
    }
}

impl Stride {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn adapt(&self, keys: usize, bytes: usize, took: Duration) {
        let cost = (bytes as f64 / MAX_BYTES_PER_QUERY as f64)
            .max(took.div_duration_f64(MAX_TIME_PER_QUERY));
        // A query for a few keys is mostly its round trip, and says little of a full one.
        if cost > 1.0 || keys >= self.get() {
            let fitting = (keys as f64 / cost).min(keys as f64 * 4.0) as usize;
            self.0.store(fitting.clamp(1, LONGEST_STRIDE), Relaxed);
        }
    }
}

impl CachedResource {
    /// Loads keys in order, as flights, and returns those that it did not get to. It stops when
    /// there is no more room, or when `goes_on` says so, which is told of each query's keys.
    pub(super) async fn load_all<'a>(
        &self,
        keys: &'a [Key],
        claim: Claim,
        goes_on: impl Fn(usize, &Landed) -> bool,
    ) -> Result<&'a [Key], Error> {
        let (left, stopped) = (Mutex::new(keys), AtomicBool::new(false));
        let next_batch = || {
            let mut left = left.lock();
            let len = if stopped.load(Relaxed) { 0 } else { left.len().min(self.stride.get()) };
            left.split_off(..len).filter(|batch| !batch.is_empty())
        };
        let lane = || async {
            while let Some(batch) = next_batch() {
                let landed = self.load_batch(batch, claim).await;
                let more = landed.as_ref().is_ok_and(|it| goes_on(batch.len(), it) && !it.full);
                stopped.fetch_or(!more, Relaxed);
                landed?;
            }
            Ok(())
        };
        // Two, so that the database works on one batch while the other is being stored.
        let (one, other) = tokio::join!(lane(), lane());
        one.and(other).map(|()| left.into_inner())
    }

    async fn load_batch(&self, batch: &[Key], claim: Claim) -> Result<Landed, Error> {
        let permit = self.background_permit().await?;
        let (sent_at, batch) = {
            let mut flights = self.flights.lock();
            let now = Moment::now();
            (now, Vec::from_iter(batch.iter().map(|key| flights.start(key.clone(), now))))
        };
        let mut landed = Landed::default();
        let outcome = self.load(Purpose::Background, Ok(permit), &batch, claim, &mut landed).await;
        self.stride.adapt(batch.len(), landed.bytes, Moment::now() - sent_at);
        outcome.map(|()| landed)
    }

    pub(super) async fn next_page(&self, scan: &mut Scan) -> Result<Vec<Key>, Error> {
        self.shared.source.scan(self.background_permit().await?, &self.resource, scan).await
    }

    /// Fails with [`Error::Interrupted`] once the resource is retired.
    pub(super) async fn background_permit(&self) -> Result<Permit, Error> {
        let admit = async {
            loop {
                match self.admit(Purpose::Background, Moment::now()).await {
                    Err(Error::Overloaded) => tokio::time::sleep(PAUSE_WHEN_OVERLOADED).await,
                    permit => return permit,
                }
            }
        };
        self.retired.run_until_cancelled(admit).await.unwrap_or(Err(Error::Interrupted))
    }
}
