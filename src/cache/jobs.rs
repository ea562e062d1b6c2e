//! The register of warm-ups: those that run, and the latest that have ended.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::WarmUp;
use crate::telemetry::Metric;

const MAX_RUNNING: usize = 64;
const MAX_REMEMBERED: usize = 1000;

const RUNNING: Metric = Metric("levee_jobs_running", "Warm-ups that are running.");
const ENDED: Metric = Metric("levee_jobs_total", "Warm-ups that have ended.");
const ROWS: Metric = Metric("levee_job_rows_total", "Rows that warm-ups have loaded or skipped.");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running,
    Done,
    Failed,
    Cancelled,
}

/// A job as clients see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub id: u64,
    pub resource: String,
    pub state: JobState,
    pub loaded: u64,
    /// Rows for which there was no room, and keys that have no row.
    pub skipped: u64,
    /// An estimate while it runs, if there is one.
    pub total: Option<u64>,
    pub error: Option<String>,
}

pub struct Job(watch::Sender<Progress>);

impl Job {
    pub fn progress(&self) -> Progress {
        self.0.borrow().clone()
    }

    /// It stops after the query that is under way. What it has loaded stays.
    pub fn cancel(&self) {
        self.end(JobState::Cancelled, None);
    }

    pub(super) fn is_running(&self) -> bool {
        self.0.borrow().state == JobState::Running
    }

    pub(super) async fn ended(&self) {
        _ = self.0.subscribe().wait_for(|it| it.state != JobState::Running).await;
    }

    pub(super) fn begin(&self, total: Option<u64>) {
        self.update(|it| (it.loaded, it.skipped, it.total) = (0, 0, total));
    }

    pub(super) fn count(&self, loaded: u64, skipped: u64) {
        self.update(|it| {
            (it.loaded, it.skipped) = (it.loaded + loaded, it.skipped + skipped);
            it.total = it.total.map(|total| total.max(it.loaded + it.skipped));
            ROWS.counter(&[("result", "loaded")]).increment(loaded);
            ROWS.counter(&[("result", "skipped")]).increment(skipped);
        });
    }

    /// The first ending stands.
    pub(super) fn end(&self, state: JobState, error: Option<String>) {
        self.update(|it| {
            (it.state, it.error) = (state, error);
            let Progress { id, resource, loaded, skipped, error, .. } = &*it;
            let state_name = state.name();
            match error {
                Some(cause) => tracing::warn!(id, ?resource, loaded, ?cause, "a warm-up failed"),
                None => tracing::info!(id, ?resource, loaded, skipped, "a warm-up is {state_name}"),
            }
            ENDED.counter(&[("state", state_name)]).increment(1);
            if state == JobState::Done {
                it.total = Some(it.loaded + it.skipped);
            }
        });
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        self.0.send_if_modified(|it| (it.state == JobState::Running).then(|| change(it)).is_some());
    }
}

impl JobState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{MAX_RUNNING} warm-ups are running already")]
pub struct TooManyJobs;

#[derive(Default)]
pub struct Jobs(Mutex<Register>);

#[derive(Default)]
struct Register {
    last_id: u64,
    /// With what each was asked to do.
    running: Vec<(Arc<WarmUp>, Arc<Job>)>,
    /// Oldest first.
    all: VecDeque<Arc<Job>>,
}

impl Register {
    fn add(&mut self, resource: &str) -> Arc<Job> {
        self.last_id += 1;
        let job = Arc::new(Job(watch::Sender::new(Progress {
            id: self.last_id,
            resource: resource.to_owned(),
            state: JobState::Running,
            loaded: 0,
            skipped: 0,
            total: None,
            error: None,
        })));
        if self.all.len() >= MAX_REMEMBERED
            && let Some(oldest) = self.all.iter().position(|job| !job.is_running())
        {
            self.all.remove(oldest);
        }
        self.all.push_back(Arc::clone(&job));
        job
    }
}

impl Jobs {
    pub fn get(&self, id: u64) -> Option<Arc<Job>> {
        self.0.lock().all.iter().rev().find(|job| job.0.borrow().id == id).cloned()
    }

    /// Newest first.
    pub fn list(&self) -> Vec<Progress> {
        self.0.lock().all.iter().rev().map(|job| job.progress()).collect()
    }

    /// The running job that was asked the same, or else a new one, for which `start` is called.
    pub(super) fn join_or_add(
        &self,
        resource: &str,
        warm_up: Arc<WarmUp>,
        start: impl FnOnce(Arc<Job>),
    ) -> Result<Arc<Job>, TooManyJobs> {
        let mut register = self.0.lock();
        register.running.retain(|(_, job)| job.is_running());
        if let Some((_, job)) = register.running.iter().find(|(other, _)| *other == warm_up) {
            return Ok(Arc::clone(job));
        } else if register.running.len() >= MAX_RUNNING {
            return Err(TooManyJobs);
        }
        let job = register.add(resource);
        register.running.push((warm_up, Arc::clone(&job)));
        start(Arc::clone(&job));
        Ok(job)
    }

    pub(super) fn report(&self) {
        let mut register = self.0.lock();
        register.running.retain(|(_, job)| job.is_running());
        RUNNING.set(&[], register.running.len() as f64);
        for state in [JobState::Done, JobState::Failed, JobState::Cancelled] {
            _ = ENDED.counter(&[("state", state.name())]);
        }
        for result in ["loaded", "skipped"] {
            _ = ROWS.counter(&[("result", result)]);
        }
    }
}
