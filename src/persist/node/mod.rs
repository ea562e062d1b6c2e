//! Persistence as a running node sees it: what commands ask of it.
//!
//! Nothing that is called from inside the keyspace waits for the disk; that is left to `threads`.

mod status;
mod stop;
mod threads;

use std::cell::RefCell;
use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;

use parking_lot::{Condvar, Mutex};

pub use status::{JobStatus, Status};

use super::directory::Directory;
use super::disk;
use super::error::{Error, cannot};
use super::health::{Cause, Fault, Refusal};
use super::jobs::Run;
use super::log::{Log, State};
use super::options::{Fsync, Options};
use super::recovery::{Recovered, recover};
use super::schedule::{Job, Phase, Schedule, Ticket};
use crate::engine::{Db, Journal};

pub struct Persistence {
    log: Arc<Log>,
    schedule: Mutex<Schedule>,
    recovered: Recovered,
    /// Rung when a job may be due.
    bell: Condvar,
    /// Of the job that is running. It is changed under `schedule`.
    cancel: AtomicBool,
    directory: Mutex<Directory>,
    tender: OnceLock<Thread>,
}

impl Persistence {
    /// Locks the directory, and loads it into an empty keyspace in which `db` is alone.
    pub fn open(options: &Options, journal: Arc<Journal>, db: &mut Db) -> Result<Self, Error> {
        if let Some(name) = options.paths.clash() {
            return Err(Error::Clash(name.to_owned()));
        }
        let mut directory = Directory::new(&options.paths);
        match directory.claim() {
            // A node that is to save nothing can run where nothing can be written.
            Err(Error::Io(..)) if !options.append_only && options.save_rules.is_empty() => {}
            claimed => claimed?,
        }
        let recovered = recover(&mut directory, options.cuts_torn_tail, db)?;
        let log = Arc::new(Log::new(journal, options.fsync));
        let mut schedule = Schedule::new(options.clone(), db.totals().changes);
        if options.append_only {
            match open_log(&mut directory, &log, options, db) {
                // Reads need no room. Writes are refused, and the schedule tries again.
                Err(error) if error.is_lack_of_room() && log.state() == State::Broken => {}
                opened => opened?,
            }
            directory.provenance.stands_in = false;
        }
        let base = directory.manifest.base.as_ref().filter(|_| options.append_only);
        let base = base.map(|it| disk::len(&options.paths.in_log_directory(&it.name)));
        schedule.base_bytes = base.transpose()?.unwrap_or(0);
        schedule.owes_handover = !options.append_only && directory.has_log();
        schedule.stands_in = directory.provenance.stands_in;
        Ok(Self {
            log,
            schedule: Mutex::new(schedule),
            recovered,
            bell: Condvar::new(),
            cancel: AtomicBool::new(false),
            directory: Mutex::new(directory),
            tender: OnceLock::new(),
        })
    }

    /// Writes all that the journal holds to the append-only file, and syncs it if that is the
    /// policy. No reply to a write may be sent before this. It is for any number of threads at
    /// once, none of them in the keyspace, and is two atomic loads if there is nothing to do.
    #[inline]
    pub fn commit(&self) -> Result<(), Fault> {
        self.log.commit()
    }

    #[inline]
    pub fn syncs_each_commit(&self) -> bool {
        self.log.policy.load() == Fsync::Always
    }

    /// Why a write may not run now.
    #[inline]
    pub fn refusal(&self) -> Option<Refusal> {
        self.log.health.refusal()
    }

    /// For each tick of upkeep, with the keyspace's count of changes.
    pub fn tick(&self, changes: u64) {
        self.log.watch_lag();
        self.revise(|schedule| schedule.changes = changes);
    }

    /// If `appendonly` has changed, returns the job after which the directory agrees with it.
    pub fn configure(&self, options: &Options) -> Option<Ticket> {
        self.revise(|schedule| {
            let was_on = std::mem::replace(&mut schedule.options, options.clone()).append_only;
            if was_on == options.append_only {
                return None;
            }
            schedule.owes_handover = was_on;
            if was_on && schedule.is_running(Job::Rewrite) {
                self.cancel.store(true, Relaxed);
            }
            Some(schedule.ask(if was_on { Job::Save } else { Job::Rewrite }))
        })
    }

    pub fn under_way(&self) -> Option<Job> {
        self.schedule.lock().under_way()
    }

    /// Whether a snapshot is under way that no client waits for.
    pub fn is_saving_in_background(&self) -> bool {
        let schedule = self.schedule.lock();
        schedule.under_way() == Some(Job::Save) && !schedule.is_awaited(Job::Save)
    }

    /// Has the job run as soon as no other does.
    pub fn ask(&self, job: Job) -> Ticket {
        self.revise(|schedule| schedule.ask(job))
    }

    /// For FLUSHALL: replaces the snapshot, if that could bring the data back. Returns the job
    /// unless waiting for it would be long and needless.
    pub fn save_flush(&self) -> Option<Ticket> {
        self.revise(|schedule| {
            let ticket = schedule.keeps_snapshot().then(|| schedule.ask(Job::Save))?;
            self.cancel.fetch_or(schedule.is_running(Job::Save), Relaxed);
            let is_in_log = self.log.state() == State::Sound && schedule.options.append_only;
            (!is_in_log || !schedule.is_running(Job::Rewrite)).then_some(ticket)
        })
    }

    /// Whether every write so far is in the append-only file, and synced.
    pub fn is_synced(&self) -> bool {
        self.log.is_synced()
    }

    /// Has every write so far synced, and tells whether that was done.
    pub fn when_synced(&self) -> impl Future<Output = bool> + use<> {
        let synced = self.log.when_synced();
        self.tender.get().inspect(|it| it.unpark());
        synced
    }

    /// Changes the schedule, and all that follows from it.
    fn revise<T>(&self, revise: impl FnOnce(&mut Schedule) -> T) -> T {
        let mut schedule = self.schedule.lock();
        let outcome = revise(&mut schedule);
        self.log.policy.store(schedule.policy());
        self.log.health.set(Cause::Snapshot, schedule.snapshot_fault());
        if schedule.phase == Phase::Ended || schedule.next(&self.log).is_some() {
            self.bell.notify_one();
        }
        outcome
    }
}

/// Goes on with the last incremental file, or writes a new log if there is none.
fn open_log(
    directory: &mut Directory,
    log: &Log,
    options: &Options,
    db: &mut Db,
) -> Result<(), Error> {
    if directory.manifest.increments.is_empty() {
        let (source, cancel) = (&RefCell::new(db), &AtomicBool::new(false));
        return Run { source, directory, log, options, cancel }.rewrite();
    }
    let (mut last, mut bytes) = (PathBuf::new(), 0);
    for part in directory.manifest.live() {
        last = options.paths.in_log_directory(&part.name);
        // The last run may have left it unsynced, and nothing may follow an end that can be lost.
        File::open(&last).and_then(|it| it.sync_data()).map_err(cannot("sync", &last))?;
        bytes += disk::len(&last)?;
    }
    directory.sync_log_directory()?;
    log.resume(&last, bytes - disk::len(&last)?)?;
    db.set_journaling(true);
    Ok(())
}
