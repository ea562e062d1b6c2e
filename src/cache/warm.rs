//! Warm-up: loading rows before anyone asks, at start-up, on request or on a schedule.
//!
//! A job scans keys page by page and loads them as flights, cached or not. When the next row could
//! only displace a hot one or one of the job's own, it stops loading and counts the rest as skipped.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::jobs::{Job, JobState, TooManyJobs};
use super::load::{Claim, Landed};
use super::reload::{Reload, Scope};
use super::rows::NewRow;
use super::{Cache, CachedResource, StoredRow};
use crate::clock::Moment;
use crate::database::{Error, Scan};
use crate::schema::{Key, Selection};

const UNSAVED: &str =
    "the pins are in force, but could not be saved for a restart; check `engine.dir`";
const LONGEST_WAIT_FOR_FILTER: Duration = Duration::from_secs(600);

#[derive(Debug, PartialEq)]
pub struct WarmUp {
    pub resource: usize,
    pub rows: Wanted,
    /// Pins the rows, or ends their pins. With neither, pins stay as they are.
    pub pin: Option<bool>,
    /// Also puts right whatever else is cached of the resource, as a scheduled refresh does.
    pub repair: bool,
}

#[derive(Debug, PartialEq)]
pub enum Wanted {
    Keys(Vec<Key>),
    Selection(Selection),
}

impl Cache {
    /// Starts a warm-up, or joins an identical one that is running.
    pub fn warm(self: &Arc<Self>, warm_up: WarmUp) -> Result<Arc<Job>, TooManyJobs> {
        self.warm_since(Arc::new(warm_up), Moment::now())
    }

    /// The job takes all that was loaded after `since` for its own.
    pub(super) fn warm_since(
        self: &Arc<Self>,
        warm_up: Arc<WarmUp>,
        since: Moment,
    ) -> Result<Arc<Job>, TooManyJobs> {
        let cache = Arc::clone(self);
        let name = &self.slots[warm_up.resource].name;
        self.jobs.join_or_add(name, Arc::clone(&warm_up), |job| {
            self.shared.background.spawn(async move {
                let job = scopeguard::guard(job, |job| job.cancel());
                let outcome = cache.run(&warm_up, &job, since).await;
                let saved = warm_up.pin.is_none() || cache.save_keys().await;
                match outcome {
                    Ok(()) if !saved => job.end(JobState::Failed, Some(UNSAVED.to_owned())),
                    Ok(()) => job.end(JobState::Done, None),
                    Err(error) => job.end(JobState::Failed, Some(error)),
                }
            });
        })
    }

    async fn run(
        self: &Arc<Self>,
        warm_up: &WarmUp,
        job: &Job,
        since: Moment,
    ) -> Result<(), String> {
        let served = loop {
            let served = self.numbered(warm_up.resource).map_err(|misfit| misfit.to_string())?;
            if warm_up.repair {
                served.filter.renew();
            }
            let outcome = match &served.resource.query {
                Some(query) => self.warm_query(&served, query, job).await,
                None => served.warm(warm_up, job, since).await,
            };
            if self.shared.stopping.is_cancelled() {
                job.cancel();
            }
            // If the table changed its shape, all that was loaded is void: start over.
            if !served.retired.is_cancelled() || !job.is_running() {
                break outcome.map(|()| served).map_err(|error| error.to_string())?;
            }
            tokio::task::yield_now().await;
        };
        if warm_up.repair && job.is_running() {
            // What the scan did not meet: rows that are gone or not selected, and absent keys.
            let rest = Reload { scope: Scope::Hot, up_to: since };
            self.reload(BTreeMap::from([(served.number, rest)]), since).await;
            served.outlast_older_filters(since, job).await;
            served.flush_older(since);
        }
        Ok(())
    }
}

/// One pass of a job over its keys.
struct Pass<'a> {
    served: &'a CachedResource,
    job: &'a Job,
    claim: Claim,
    unpins: bool,
    full: bool,
}

impl Pass<'_> {
    async fn load(&mut self, mut keys: &[Key]) -> Result<(), Error> {
        if self.unpins {
            keys.iter().for_each(|key| self.served.unpin(key));
        }
        if !self.full && self.job.is_running() {
            let count = |asked: usize, landed: &Landed| {
                self.job.count(landed.stored, asked as u64 - landed.stored);
                self.job.is_running()
            };
            keys = self.served.load_all(keys, self.claim, count).await?;
            self.full = !keys.is_empty();
        }
        self.job.count(0, keys.len() as u64);
        Ok(())
    }
}

impl CachedResource {
    async fn warm(&self, warm_up: &WarmUp, job: &Job, since: Moment) -> Result<(), Error> {
        let claim = if warm_up.pin == Some(true) { Claim::Pin } else { Claim::WarmUp { since } };
        let unpins = warm_up.pin == Some(false);
        let mut pass = Pass { served: self, job, claim, unpins, full: false };
        let selection = match &warm_up.rows {
            _ if !self.is_cached() => return Ok(()),
            Wanted::Selection(selection) => selection,
            Wanted::Keys(keys) => {
                // The table may have changed since they were read.
                let valid: Vec<Key> =
                    keys.iter().flat_map(|it| self.resource.parse_key(it.parts())).collect();
                job.begin(Some(keys.len() as u64));
                job.count(0, (keys.len() - valid.len()) as u64);
                return pass.load(&valid).await;
            }
        };
        if unpins && *selection == Selection::default() {
            self.unpin_all().await;
            return Ok(());
        }
        let permit = self.background_permit().await?;
        let estimate = self.shared.source.estimate_rows(permit, &self.resource).await?;
        let estimate = estimate.filter(|_| selection.filter.is_none());
        job.begin(estimate.into_iter().chain(selection.limit).min());
        let mut scan = Scan::new(&self.resource, selection).map_err(|error| Error::Refused {
            sqlstate: error.code().to_owned(),
            message: error.to_string(),
        })?;
        while !scan.is_done() && job.is_running() {
            pass.load(&self.next_page(&mut scan).await?).await?;
        }
        Ok(())
    }

    /// Waits for the filter that a refresh has asked for, so that there is no time without one.
    async fn outlast_older_filters(&self, since: Moment, job: &Job) {
        let deadline = Moment::now() + LONGEST_WAIT_FOR_FILTER;
        while self.filter.has_one_from(since) && job.is_running() && Moment::now() < deadline {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn unpin_all(&self) {
        let pick =
            |row: StoredRow| (row.resource() == self.number && row.is_pinned()).then(|| row.key());
        for keys in self.shared.rows.walk(pick) {
            keys.iter().for_each(|key| self.unpin(key));
            tokio::task::yield_now().await;
        }
    }

    fn unpin(&self, key: &Key) {
        let rows = &self.shared.rows;
        let _flights = self.flights.lock();
        let copy = |old: StoredRow| {
            let term = self.term(old.loaded_at(), false);
            old.is_pinned().then(|| NewRow::new(self.number, key, &old.to_row(), term))
        };
        if let Some(unpinned) =
            rows.peek(self.number, key, copy).flatten().filter(|_| !self.is_superseded())
        {
            rows.store(unpinned, false);
        }
    }
}
