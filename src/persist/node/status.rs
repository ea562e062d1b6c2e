//! How persistence stands, for INFO and the metrics.

use std::time::{Duration, UNIX_EPOCH};

use super::Persistence;
use crate::persist::health::Cause;
use crate::persist::schedule::{History, Job, Schedule};
use crate::telemetry::Metric;

const ENABLED: Metric = Metric("levee_engine_aof_enabled", "Whether appendonly is on.");
const LOG_SIZE: Metric = Metric("levee_engine_aof_bytes", "The size of the append-only file.");
const DELAYS: Metric = Metric(
    "levee_engine_aof_delayed_syncs_total",
    "Times that writes have waited for a slow disk.",
);
const REFUSING: Metric =
    Metric("levee_engine_writes_refused", "Whether writes are refused for a fault of this file.");
const UNSAVED: Metric = Metric("levee_engine_unsaved_changes", "Changes since the last snapshot.");
const SAVED_AT: Metric = Metric(
    "levee_engine_last_save_timestamp_seconds",
    "When the last snapshot was saved, or the node started.",
);
const JOBS: Metric =
    Metric("levee_engine_disk_jobs_total", "Snapshots and rewrites that have ended.");
const RUNNING: Metric = Metric("levee_engine_disk_job_running", "Whether this job is under way.");
const TOOK: Metric = Metric("levee_engine_disk_job_seconds", "How long this job took last time.");

pub struct Status {
    pub is_append_only: bool,
    pub unsaved_changes: u64,
    /// In Unix time. Before the first snapshot, it is when the node started.
    pub saved_at_seconds: u64,
    pub loaded_keys: u64,
    pub expired_keys: u64,
    pub save: JobStatus,
    pub rewrite: JobStatus,
    pub log_bytes: u64,
    pub base_bytes: u64,
    pub unwritten_bytes: u64,
    pub delayed_syncs: u64,
    pub has_log_fault: bool,
    pub has_snapshot_fault: bool,
}

pub struct JobStatus {
    /// If it is under way.
    pub elapsed: Option<Duration>,
    /// It waits for the other job, or for an earlier run.
    pub is_scheduled: bool,
    pub history: History,
}

impl JobStatus {
    fn of(job: Job, schedule: &Schedule) -> Self {
        let is_under_way = schedule.under_way() == Some(job);
        let elapsed = schedule.running.map_or(Duration::ZERO, |(_, since)| since.elapsed());
        Self {
            elapsed: is_under_way.then_some(elapsed),
            is_scheduled: schedule.is_asked(job) && (!is_under_way || schedule.is_running(job)),
            history: schedule.history(job).clone(),
        }
    }
}

impl Persistence {
    pub fn status(&self) -> Status {
        let (schedule, log) = (self.schedule.lock(), &self.log);
        let saved_at = schedule.saved_at.1.duration_since(UNIX_EPOCH).unwrap_or_default();
        Status {
            is_append_only: schedule.options.append_only,
            unsaved_changes: schedule.unsaved_changes(),
            saved_at_seconds: saved_at.as_secs(),
            loaded_keys: self.recovered.keys,
            expired_keys: self.recovered.expired_keys,
            save: JobStatus::of(Job::Save, &schedule),
            rewrite: JobStatus::of(Job::Rewrite, &schedule),
            log_bytes: log.bytes(),
            base_bytes: schedule.base_bytes,
            unwritten_bytes: log.unwritten_bytes(),
            delayed_syncs: log.delayed_syncs(),
            has_log_fault: log.health.fault(Cause::Log).is_some(),
            has_snapshot_fault: log.health.fault(Cause::Snapshot).is_some(),
        }
    }

    pub fn report_metrics(&self) {
        let status = self.status();
        ENABLED.set(&[], u8::from(status.is_append_only));
        LOG_SIZE.set(&[], status.log_bytes as f64);
        DELAYS.counter(&[]).absolute(status.delayed_syncs);
        REFUSING.set(&[("file", "aof")], u8::from(status.has_log_fault));
        REFUSING.set(&[("file", "rdb")], u8::from(status.has_snapshot_fault));
        UNSAVED.set(&[], status.unsaved_changes as f64);
        SAVED_AT.set(&[], status.saved_at_seconds as f64);
        for (name, job) in [("save", status.save), ("rewrite", status.rewrite)] {
            let (label, history) = (("kind", name), job.history);
            JOBS.counter(&[label, ("result", "ok")]).absolute(history.successes);
            JOBS.counter(&[label, ("result", "failed")]).absolute(history.failures);
            RUNNING.set(&[label], u8::from(job.elapsed.is_some()));
            TOOK.set(&[label], history.last_duration.unwrap_or_default().as_secs_f64());
        }
    }
}
