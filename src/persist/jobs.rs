//! A snapshot and a rewrite, step by step, on a thread that may wait for the disk.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::directory::Directory;
use super::disk;
use super::error::{Error, cannot};
use super::log::{Log, State};
use super::manifest::Part;
use super::options::Options;
use super::snapshot::{self, Source};
use crate::engine::Db;

pub struct Run<'a> {
    pub source: &'a dyn Source,
    pub directory: &'a mut Directory,
    pub log: &'a Log,
    pub options: &'a Options,
    pub cancel: &'a AtomicBool,
}

impl Run<'_> {
    /// Replaces the snapshot. If the log is no longer written to, it is older, and is retired.
    pub fn save(&mut self, at_cut: impl FnOnce(&mut Db)) -> Result<(), Error> {
        self.close_unwanted_log()?;
        self.directory.claim()?;
        self.directory.own_snapshot()?;
        let draft = self.directory.paths.snapshot_draft();
        self.write(&draft, false, at_cut)?;
        self.directory.install_snapshot().inspect_err(|_| _ = disk::remove(&draft))?;
        if !self.log.has_file() && self.directory.has_log() {
            self.directory.retire_log()?;
            tracing::info!("the snapshot has taken over from the append-only file");
        }
        self.directory.tidy();
        Ok(())
    }

    /// For the last snapshot of a run, when a backup is in its place: it is written elsewhere.
    pub fn save_aside(&mut self) -> Result<(), Error> {
        let keep = self.directory.create_keep()?;
        let path = keep.join(&self.options.paths.snapshot_name);
        self.write(&path, false, |_| ())?;
        disk::sync_directory(&keep)?;
        tracing::warn!("the data has been saved to {} instead", path.display());
        Ok(())
    }

    /// Replaces the log by a new base and, if `appendonly` is on, a file that goes on from it.
    pub fn rewrite(&mut self) -> Result<(), Error> {
        self.close_unwanted_log()?;
        let switched = self.switch().inspect_err(|error| {
            if self.options.append_only {
                self.log.abandon_successor(error);
            }
        });
        let outcome = switched.and_then(|base_bytes| {
            let synced = self.directory.sync_log_directory();
            if self.options.append_only {
                self.log.promote_successor(base_bytes, synced.as_ref().err());
            }
            synced
        });
        self.directory.tidy();
        outcome
    }

    /// Returns the size of the new base. After an error the live files are as they were.
    fn switch(&mut self) -> Result<u64, Error> {
        let (log, paths, goes_on) = (self.log, &self.options.paths, self.options.append_only);
        self.directory.claim()?;
        let [base, increment] = self.directory.plan_log()?;
        let path_of = |part: &Part| paths.in_log_directory(&part.name);
        if goes_on {
            log.prepare_successor(&path_of(&increment))?;
        }
        self.write(&path_of(&base), true, |db| {
            if goes_on {
                log.cut_at(db.set_journaling(true));
            }
        })?;
        let base_bytes = disk::len(&path_of(&base))?;
        self.directory.sync_log_directory()?;
        if goes_on {
            log.bind_successor()?;
        }
        self.directory.switch_log(Some(base), goes_on.then_some(increment))?;
        self.directory.provenance.stands_in &= !goes_on;
        Ok(base_bytes)
    }

    /// The log is turned off here, and on by a rewrite, so that neither happens under a job.
    fn close_unwanted_log(&mut self) -> Result<(), Error> {
        if !self.options.append_only && self.log.state() != State::Off {
            let mut is_off = false;
            while !is_off {
                self.go_on()?;
                self.source.visit(true, &mut |db| {
                    db.set_journaling(false);
                    is_off = true;
                });
            }
            self.log.close();
        }
        Ok(())
    }

    fn write(&self, path: &Path, is_base: bool, at_cut: impl FnOnce(&mut Db)) -> Result<(), Error> {
        write_snapshot(self.source, path, self.options, is_base, at_cut, self.cancel)
    }

    fn go_on(&self) -> Result<(), Error> {
        if self.cancel.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// Writes and syncs one file. After an error there is none.
pub fn write_snapshot(
    source: &dyn Source,
    path: &Path,
    options: &Options,
    is_base: bool,
    at_cut: impl FnOnce(&mut Db),
    cancel: &AtomicBool,
) -> Result<(), Error> {
    let (time, name) = (chrono::Utc::now().timestamp(), hex::encode(rand::random::<[u8; 16]>()));
    let time = time.to_string();
    let aux = [
        ("levee-ver", env!("CARGO_PKG_VERSION").as_bytes()),
        // No two snapshots are alike, so that a backup is never mistaken for the one in use.
        ("levee-id", name.as_bytes()),
        ("ctime", time.as_bytes()),
        ("aof-base", if is_base { b"1" } else { b"0" }),
    ];
    let written = snapshot::write(source, path, options.format, &aux, at_cut, cancel);
    // It is also how a moment is disowned that should not have been captured.
    if cancel.load(Relaxed) {
        return disk::remove(path).and(Err(Error::Cancelled));
    }
    written.map_err(cannot("write", path))
}
