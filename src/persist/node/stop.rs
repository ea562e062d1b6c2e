//! The end of a run: writes are refused, the data is secured, and the directory is let go of.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Persistence;
use crate::persist::error::Error;
use crate::persist::health::{Cause, Fault};
use crate::persist::log::State;
use crate::persist::schedule::{Job, Outcome, Phase};

impl Persistence {
    /// Puts all the data on the disk, as a stop does. `saves` overrules the settings on whether
    /// that takes a snapshot. The keyspace has had so many `changes`, if that is known.
    pub async fn secure(&self, saves: Option<bool>, changes: Option<u64>) -> Outcome {
        let log = Arc::clone(&self.log);
        _ = tokio::task::spawn_blocking(move || log.flush()).await;
        let (rewrite, save) = self.revise(|schedule| {
            let is_saved = schedule.history(Job::Save).successes > 0
                && changes == Some(schedule.saved_changes)
                && !schedule.owes_handover
                && schedule.options.paths.snapshot().exists();
            let must_rewrite = schedule.options.append_only && self.log.state() != State::Sound;
            let must_save = saves.unwrap_or(schedule.keeps_snapshot()) && !is_saved;
            self.cancel
                .fetch_or(schedule.running.is_some() && (must_rewrite || must_save), Relaxed);
            let mut ask = |job, is_needed: bool| is_needed.then(|| schedule.ask(job));
            (ask(Job::Rewrite, must_rewrite), ask(Job::Save, must_save))
        });
        let mut outcome = Ok(());
        for ticket in [rewrite, save].into_iter().flatten() {
            outcome = outcome.and(ticket.ended().await);
        }
        outcome
    }

    /// Refuses writes from now on, and starts only the jobs that are asked for.
    pub fn begin_stop(&self) {
        self.log.health.set(Cause::Stopping, Some(Fault::stopping()));
        self.revise(|schedule| {
            if schedule.phase == Phase::Serving {
                schedule.phase = Phase::Stopping;
            }
        });
    }

    /// Writes what has been published, and lets nothing that happens later reach the disk.
    pub fn end(&self) {
        self.begin_stop();
        self.revise(|schedule| {
            schedule.end();
            self.cancel.store(true, Relaxed);
        });
        self.log.seal();
    }

    /// In the place of [`Persistence::secure`], when a script will not let go of the keyspace.
    pub fn do_without_keyspace(&self, saves: Option<bool>) -> Outcome {
        let schedule = self.schedule.lock();
        if saves.unwrap_or(schedule.keeps_snapshot()) {
            if self.log.state() != State::Sound {
                return Err(Arc::new(Error::Script));
            }
            tracing::warn!("{}; the append-only file has the data", Error::Script);
        }
        Ok(())
    }

    /// Syncs the log, waits for the last job to clear up, and lets go of the directory.
    pub fn close(&self) -> Result<(), Error> {
        self.end();
        self.log.flush();
        self.directory.lock().release();
        let lacks_log =
            self.schedule.lock().options.append_only && self.log.state() != State::Sound;
        if lacks_log { Err(Error::Unsynced) } else { Ok(()) }
    }
}
