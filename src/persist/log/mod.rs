//! The append-only file of a running node: from the journal to the disk, and through its faults.
//!
//! Whoever commits writes all that the journal holds, and whoever syncs syncs all that is written,
//! so concurrent writers share both. A failed write is tried again until it succeeds. A failed sync
//! never is, since the system may have dropped the pages and would then report success: it breaks
//! the file, and only a rewrite mends that.
//!
//! `syncing` is taken before `files`. Neither is taken by one who is in the keyspace.

mod appender;
mod switch;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossbeam_utils::atomic::AtomicCell;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::error::Error;
use super::health::{Cause, Fault, Health};
use super::options::Fsync;
use crate::engine::Journal;
use appender::Appender;
use switch::Successor;

/// Under `everysec`, the age of the oldest unsynced write at which a sync is due, and at which
/// further writes wait for one. Each is noticed a tick later at most.
const SYNC_AGE: Duration = Duration::from_millis(900);
const LAG_AGE: Duration = Duration::from_millis(1800);
/// With more than this unwritten it is all dropped, and a rewrite has to make up for it.
const MAX_BACKLOG_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Off,
    /// Its first rewrite is under way, so nothing is safe in it yet.
    Starting,
    Sound,
    /// It lacks changes, or may. Nothing more is written to it.
    Broken,
}

/// Its positions are the journal's.
pub struct Log {
    pub policy: AtomicCell<Fsync>,
    pub health: Health,
    journal: Arc<Journal>,
    /// Replies to the writes up to here may be sent.
    committed: AtomicU64,
    synced: watch::Sender<u64>,
    /// Somebody waits for a sync up to here, whatever the policy.
    awaited: AtomicU64,
    /// Where the successor starts, or `u64::MAX`.
    cut: AtomicU64,
    /// These two are changed under `files`.
    state: AtomicCell<State>,
    bytes: AtomicU64,
    delayed_syncs: AtomicU64,
    syncing: Mutex<()>,
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    /// The last file that the manifest names, and the size of those before it.
    current: Option<Appender>,
    earlier_bytes: u64,
    successor: Option<Successor>,
    /// What has been taken from the journal and not written. It is empty unless a write has failed.
    backlog: Vec<u8>,
    taken: u64,
    written: u64,
    /// When the oldest write was made that no sync has begun on, and the oldest that one has.
    unsynced_since: Option<Instant>,
    syncing_since: Option<Instant>,
    /// Nothing more is taken from the journal, ever.
    is_sealed: bool,
}

impl Log {
    pub fn new(journal: Arc<Journal>, policy: Fsync) -> Self {
        Self {
            policy: AtomicCell::new(policy),
            health: Health::default(),
            journal,
            committed: AtomicU64::new(0),
            synced: watch::Sender::new(0),
            awaited: AtomicU64::new(0),
            cut: AtomicU64::new(u64::MAX),
            state: AtomicCell::new(State::Off),
            bytes: AtomicU64::new(0),
            delayed_syncs: AtomicU64::new(0),
            syncing: Mutex::default(),
            files: Mutex::default(),
        }
    }

    pub fn state(&self) -> State {
        self.state.load()
    }

    /// Of all its files.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    pub fn unwritten_bytes(&self) -> u64 {
        self.journal.end().saturating_sub(self.committed.load(Ordering::Relaxed))
    }

    pub fn delayed_syncs(&self) -> u64 {
        self.delayed_syncs.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn commit(&self) -> Result<(), Fault> {
        let end = self.journal.end();
        if self.committed.load(Ordering::Acquire) >= end { Ok(()) } else { self.commit_to(end) }
    }

    fn commit_to(&self, end: u64) -> Result<(), Fault> {
        let mut files = self.files.lock();
        if files.written < end {
            self.write(&mut files);
        }
        // A write that is the first to find the disk behind was not held back, and so waits here.
        let must_sync = self.policy.load() == Fsync::Always || self.note_lag(&files);
        let mut reached = files.written;
        drop(files);
        if must_sync && reached >= end {
            reached = self.sync_to(end);
        }
        self.committed.fetch_max(reached, Ordering::Release);
        if reached >= end { Ok(()) } else { Err(self.fault()) }
    }

    /// Writes what it can of all that has been published, and syncs that or breaks.
    pub fn flush(&self) {
        self.sync_to(self.journal.end());
    }

    /// Whether all that has been published is on the disk.
    pub fn is_synced(&self) -> bool {
        self.state() == State::Sound && *self.synced.borrow() >= self.journal.end()
    }

    /// Asks [`Log::tend`] for a sync. Tells, once all that has been published so far is on the
    /// disk, that it is; or that the file has been turned off.
    pub fn when_synced(self: &Arc<Self>) -> impl Future<Output = bool> + use<> {
        let (log, end) = (Arc::clone(self), self.journal.end());
        self.awaited.fetch_max(end, Ordering::Relaxed);
        async move {
            let mut news = log.synced.subscribe();
            loop {
                let synced = *news.borrow_and_update();
                match log.state() {
                    State::Sound if synced >= end => return true,
                    State::Off => return false,
                    _ => _ = news.changed().await,
                }
            }
        }
    }

    /// For a thread of its own, several times a second: writes what no client has (expiry), syncs
    /// when that is due, and finds out whether the disk has recovered.
    pub fn tend(&self) {
        self.mend();
        _ = self.commit();
        let files = self.files.lock();
        let is_old = files.unsynced_since.is_some_and(|it| it.elapsed() >= SYNC_AGE);
        let written = files.written;
        drop(files);
        let is_awaited = self.awaited.load(Ordering::Relaxed) > *self.synced.borrow();
        if is_awaited || (is_old && self.policy.load() != Fsync::Never) {
            self.sync_to(written);
        }
    }

    /// Holds writes back if the disk is behind. It is for another thread than the one that syncs.
    pub fn watch_lag(&self) {
        if let Some(files) = self.files.try_lock() {
            self.note_lag(&files);
        }
    }

    /// Writes what has been published, and nothing after it.
    pub fn seal(&self) {
        let mut files = self.files.lock();
        self.write(&mut files);
        files.is_sealed = true;
    }

    fn write(&self, files: &mut Files) {
        // A disk that has refused a write is asked again at the next tick, and not by each commit.
        let is_stalled = !files.backlog.is_empty();
        self.take(files);
        if !is_stalled {
            self.write_backlog(files);
        }
    }

    fn take(&self, files: &mut Files) {
        let old_len = files.backlog.len();
        if !files.is_sealed {
            files.taken = self.journal.take(&mut files.backlog);
            self.copy_to_successor(files, old_len);
        }
        if old_len > 0 && files.backlog.len() > MAX_BACKLOG_BYTES {
            self.break_down(files, &Error::Backlog);
        }
    }

    /// Tells whether the file has taken it all, and has room for more.
    fn write_backlog(&self, files: &mut Files) -> bool {
        let Files { current, backlog, .. } = files;
        let mut current = current.as_mut();
        if self.state() == State::Broken {
            Journal::recycle(backlog);
            return false;
        }
        let written = current.as_mut().map_or(Ok(()), |it| it.append(backlog));
        if written.is_ok() {
            if !backlog.is_empty() {
                files.unsynced_since.get_or_insert_with(Instant::now);
            }
            Journal::recycle(backlog);
            files.written = files.taken;
        }
        let len = current.as_ref().map_or(0, |it| it.len());
        self.bytes.store(files.earlier_bytes + len, Ordering::Relaxed);
        let outcome = written.and_then(|()| current.map_or(Ok(()), Appender::reserve));
        outcome.inspect_err(|error| self.refuse(error)).is_ok()
    }

    fn mend(&self) {
        let mut files = self.files.lock();
        files.current.iter_mut().for_each(Appender::refresh_size_limit);
        self.take(&mut files);
        if self.write_backlog(&mut files) {
            self.accept();
        }
    }

    /// Returns the position up to which all is synced, which is less than `end` after a fault.
    fn sync_to(&self, end: u64) -> u64 {
        let _turn = self.syncing.lock();
        let synced = *self.synced.borrow();
        if synced >= end { synced } else { self.sync() }
    }

    /// For one who holds `syncing`. Of two syncs at once, only one would be told of an error.
    fn sync(&self) -> u64 {
        let mut files = self.files.lock();
        self.write(&mut files);
        if self.state() == State::Broken && files.bound_successor().is_none() {
            return *self.synced.borrow();
        }
        let current = files.current.as_ref().filter(|_| self.state() == State::Sound);
        let handles = [current, files.bound_successor()].map(|it| it.map(Appender::handle));
        let written = files.written;
        files.syncing_since = files.unsynced_since.take();
        drop(files);

        let outcome = handles.iter().flatten().try_for_each(|it| it.sync());

        let mut files = self.files.lock();
        files.syncing_since = None;
        match outcome {
            Ok(()) if self.state() == State::Broken => {}
            Ok(()) => _ = self.synced.send_replace(written),
            Err(error) => {
                self.break_down(&mut files, &error);
                files.spoil_bound_successor(error);
            }
        }
        self.note_lag(&files);
        *self.synced.borrow()
    }

    /// Tells whether the disk has only now been found to be behind.
    fn note_lag(&self, files: &Files) -> bool {
        let oldest = files.syncing_since.or(files.unsynced_since);
        let is_behind = self.policy.load() == Fsync::EverySecond
            && oldest.is_some_and(|it| it.elapsed() > LAG_AGE);
        let begins = !self.health.set_lag(is_behind) && is_behind;
        if begins {
            self.delayed_syncs.fetch_add(1, Ordering::Relaxed);
            tracing::warn!("the disk is slow to sync the append-only file; writes wait for it");
        }
        begins
    }

    fn break_down(&self, files: &mut Files, error: &Error) {
        self.refuse(error);
        self.state.store(State::Broken);
        (files.backlog, files.unsynced_since) = (Vec::new(), None);
    }

    fn refuse(&self, error: &Error) {
        if !self.health.set(Cause::Log, Some(Fault::of_log(error))) {
            tracing::error!("{error}; writes are refused until the append-only file takes them");
        }
    }

    fn accept(&self) {
        if self.health.set(Cause::Log, None) {
            tracing::info!("writes are accepted again");
        }
    }

    #[cold]
    fn fault(&self) -> Fault {
        let fault = self.health.fault(Cause::Stopping).or_else(|| self.health.fault(Cause::Log));
        fault.unwrap_or_else(|| Fault::of_log("the disk has failed, and has just recovered"))
    }
}
