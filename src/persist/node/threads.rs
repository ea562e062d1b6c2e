//! The two threads that wait for the disk. One tends the log. The other runs the jobs that the
//! schedule says are due, and is the only one to change the directory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::MutexGuard;

use super::Persistence;
use crate::persist::error::Error;
use crate::persist::jobs::Run;
use crate::persist::log::State;
use crate::persist::options::Options;
use crate::persist::schedule::{Job, Phase};
use crate::persist::snapshot::Source;

const TEND_INTERVAL: Duration = Duration::from_millis(100);

impl Persistence {
    /// Starts its threads, which last until [`Persistence::end`].
    pub fn start(self: &Arc<Self>, source: Arc<dyn Source + Send + Sync>) -> Result<(), Error> {
        let spawn = |name: &str, work: Box<dyn FnOnce(&Self) + Send>| {
            let (this, thread) = (Arc::clone(self), thread::Builder::new().name(name.into()));
            thread.spawn(move || work(&this)).map_err(Error::Thread)
        };
        _ = self.tender.set(spawn("append-only", Box::new(Self::tend))?.thread().clone());
        spawn("snapshot", Box::new(move |this| this.work(&*source))).map(drop)
    }

    fn tend(&self) {
        while self.schedule.lock().phase != Phase::Ended {
            thread::park_timeout(TEND_INTERVAL);
            self.log.tend();
        }
    }

    fn work(&self, source: &dyn Source) {
        let mut schedule = self.schedule.lock();
        while schedule.phase != Phase::Ended {
            let Some(job) = schedule.next(&self.log) else {
                self.bell.wait(&mut schedule);
                continue;
            };
            schedule.begin(job);
            self.cancel.store(false, Relaxed);
            self.log.policy.store(schedule.policy());
            let (options, is_last) = (schedule.options.clone(), schedule.phase == Phase::Stopping);
            MutexGuard::unlocked(&mut schedule, || self.run(job, source, &options, is_last));
        }
    }

    fn run(&self, job: Job, source: &dyn Source, options: &Options, is_last: bool) {
        let (mut directory, mut changes, began_at) = (self.directory.lock(), None, Instant::now());
        let (log, cancel) = (&*self.log, &self.cancel);
        let mut run = Run { source, directory: &mut directory, log, options, cancel };
        let outcome = match job {
            Job::Rewrite => run.rewrite(),
            Job::Save => run.save(|db| {
                changes = Some(db.totals().changes);
                self.schedule.lock().note_cut(job);
            }),
        };
        let outcome = match outcome {
            // Whoever put a backup there is about to restore it, and nothing need be lost by that.
            Err(error @ Error::InTheWay(_)) if is_last => {
                tracing::warn!("{error}");
                if log.state() == State::Sound { Ok(()) } else { run.save_aside() }
            }
            outcome => outcome.inspect(|()| report_success(job, began_at)),
        };
        let outcome = outcome.map_err(Arc::new);
        self.revise(|schedule| {
            match (outcome.as_ref().map_err(Arc::as_ref), job) {
                (Ok(()), Job::Rewrite) => schedule.base_bytes = log.bytes(),
                (Ok(()), Job::Save) => {
                    schedule.saved_changes = changes.unwrap_or(schedule.saved_changes);
                    schedule.saved_at = (Instant::now(), SystemTime::now());
                    schedule.owes_handover &= log.state() != State::Off;
                }
                (Err(Error::Cancelled), _) => {}
                (Err(error), Job::Save) => tracing::error!("no snapshot was saved: {error}"),
                (Err(error), Job::Rewrite) => tracing::error!("a rewrite has failed: {error}"),
            }
            schedule.stands_in = directory.provenance.stands_in;
            schedule.finish(&outcome);
        });
        // Only now, or a write that follows a SAVE could be judged by the save before it.
        self.schedule.lock().announce(job, outcome);
    }
}

fn report_success(job: Job, began_at: Instant) {
    let took = began_at.elapsed();
    match job {
        Job::Save => tracing::info!(?took, "saved a snapshot"),
        Job::Rewrite => tracing::info!(?took, "rewrote the append-only file"),
    }
}
