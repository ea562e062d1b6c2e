//! How the log passes from one file to the next, for the one thread that runs rewrites.
//!
//! From a rewrite's cut on, each change goes both to the current file and to its successor. So the
//! manifest can pass from the old base and file to the new pair in one step, and either pair is
//! whole. No file that a manifest names ever follows one with an unsynced end, and a rewrite that
//! fails leaves nothing behind.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::appender::Appender;
use super::{Files, Log, State};
use crate::persist::error::Error;

pub struct Successor {
    file: Appender,
    /// The manifest may name it at any moment, so no write is committed until it is in it too.
    is_bound: bool,
    failure: Option<Error>,
}

impl Files {
    pub(super) fn bound_successor(&self) -> Option<&Appender> {
        self.successor.as_ref().filter(|it| it.is_bound && it.failure.is_none()).map(|it| &it.file)
    }

    pub(super) fn spoil_bound_successor(&mut self, error: Error) {
        if let Some(successor) = self.successor.as_mut().filter(|it| it.is_bound) {
            successor.failure.get_or_insert(error);
        }
    }

    fn successor(&mut self) -> &mut Successor {
        self.successor.as_mut().expect("a rewrite is under way")
    }
}

impl Log {
    /// At start-up: goes on with the last file, which follows so many bytes in others.
    pub fn resume(&self, path: &Path, earlier_bytes: u64) -> Result<(), Error> {
        let file = Appender::open(path)?;
        let mut files = self.files.lock();
        (files.current, files.earlier_bytes) = (Some(file), earlier_bytes);
        self.state.store(State::Sound);
        drop(files);
        self.mend();
        Ok(())
    }

    /// Whether the files that the manifest names are being kept up to date, or have been until a fault.
    pub fn has_file(&self) -> bool {
        self.files.lock().current.is_some()
    }

    pub fn prepare_successor(&self, path: &Path) -> Result<(), Error> {
        let file = Appender::open(path)?;
        let mut files = self.files.lock();
        files.successor = Some(Successor { file, is_bound: false, failure: None });
        _ = self.state.compare_exchange(State::Off, State::Starting);
        Ok(())
    }

    /// For one who is alone in the keyspace, so that nothing after `position` is published yet.
    pub fn cut_at(&self, position: u64) {
        self.cut.store(position, Ordering::Release);
    }

    /// Gives the successor its part of the backlog from `start` on.
    pub(super) fn copy_to_successor(&self, files: &mut Files, start: usize) {
        let Some(successor) = files.successor.as_mut().filter(|it| it.failure.is_none()) else {
            return;
        };
        let since_cut = files.taken.saturating_sub(self.cut.load(Ordering::Acquire));
        let start = start.max(files.backlog.len().saturating_sub(since_cut as usize));
        if let Err(error) = successor.file.append(&files.backlog[start..]) {
            if successor.is_bound {
                self.break_down(files, &error);
            }
            files.successor().failure = Some(error);
        }
    }

    /// Makes the successor as durable as the current file, and keeps it so.
    pub fn bind_successor(&self) -> Result<(), Error> {
        // Nobody waits for these, and they leave little for the sync that commits may wait for.
        let handle = self.files.lock().successor().file.handle();
        handle.sync().and_then(|()| handle.sync())?;
        let _turn = self.syncing.lock();
        self.files.lock().successor().is_bound = true;
        self.sync();
        let mut files = self.files.lock();
        let successor = files.successor();
        successor.is_bound = successor.failure.is_none();
        match successor.is_bound {
            true => Ok(()),
            false => Err(files.successor.take().and_then(|it| it.failure).expect("it has failed")),
        }
    }

    /// For when the manifest names the successor, and a base of this size. A `doubt` is a reason
    /// to think that a power cut could bring back the old manifest.
    pub fn promote_successor(&self, base_bytes: u64, doubt: Option<&Error>) {
        let _turn = self.syncing.lock();
        let mut files = self.files.lock();
        let successor = files.successor.take().expect("a rewrite is under way");
        let old = files.current.replace(successor.file);
        self.cut.store(u64::MAX, Ordering::Release);
        files.earlier_bytes = base_bytes;
        files.backlog.clear();
        match successor.failure.as_ref().or(doubt) {
            Some(error) => self.break_down(&mut files, error),
            None => self.state.store(State::Sound),
        }
        if self.write_backlog(&mut files) {
            self.accept();
        }
        drop(files);
        self.sync();
        drop(old);
    }

    /// If there was no file before, there is none now, and so writes are refused.
    pub fn abandon_successor(&self, error: &Error) {
        let mut files = self.files.lock();
        files.successor = None;
        self.cut.store(u64::MAX, Ordering::Release);
        if files.current.is_none() && !matches!(error, Error::Cancelled) {
            self.break_down(&mut files, error);
        }
    }

    /// For when the journal has been turned off. The files stay as they are.
    pub fn close(&self) {
        let _turn = self.syncing.lock();
        self.sync();
        let mut files = self.files.lock();
        self.state.store(State::Off);
        (files.current, files.earlier_bytes, files.unsynced_since) = (None, 0, None);
        self.write_backlog(&mut files);
        self.synced.send_replace(files.written);
        self.accept();
    }
}
