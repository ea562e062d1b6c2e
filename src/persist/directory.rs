//! The data directory, and the steps by which it changes. After a power cut between any two:
//!
//! - If the manifest names live files, they hold the newest data, whatever `appendonly` says.
//!   Otherwise the snapshot does. The manifest's replacement is what decides between the two.
//! - A file of the log is named in the manifest, as history, before it is created and until it has
//!   been removed. So what is left over is known by name, and no other file is ever removed.
//! - A snapshot is noted as the node's own before it takes its place.

use std::fs;
use std::path::PathBuf;

use super::disk;
use super::error::{Error, cannot};
use super::lock::Lock;
use super::manifest::{Manifest, Part};
use super::options::Paths;
use super::provenance::{Fingerprint, Provenance};

pub struct Directory {
    pub paths: Paths,
    /// As it is on the disk.
    pub manifest: Manifest,
    pub provenance: Provenance,
    /// As it is on the disk, if that is known.
    noted: Option<Provenance>,
    lock: Option<Lock>,
}

impl Directory {
    /// Reads and changes nothing.
    pub fn new(paths: &Paths) -> Self {
        Self {
            paths: paths.clone(),
            manifest: Manifest::default(),
            provenance: Provenance::default(),
            noted: None,
            lock: None,
        }
    }

    /// Creates and locks it, unless that has been done. It comes before any change.
    pub fn claim(&mut self) -> Result<(), Error> {
        if self.lock.is_none() {
            disk::create_directory(&self.paths.directory)?;
            self.lock = Some(Lock::acquire(&self.paths.directory)?);
        }
        Ok(())
    }

    pub fn release(&mut self) {
        self.lock = None;
    }

    pub fn read_provenance(&mut self) -> Result<(), Error> {
        self.provenance = Provenance::read(&self.paths)?;
        self.noted = Some(self.provenance.clone());
        Ok(())
    }

    /// Writes the provenance, if it has changed.
    pub fn note_provenance(&mut self) -> Result<(), Error> {
        if self.noted.take().as_ref() != Some(&self.provenance) {
            self.provenance.write(&self.paths)?;
        }
        self.noted = Some(self.provenance.clone());
        Ok(())
    }

    pub fn has_log(&self) -> bool {
        self.manifest.live().next().is_some()
    }

    /// The snapshot that is there, unless it is somebody else's.
    pub fn own_snapshot(&self) -> Result<Option<Fingerprint>, Error> {
        match Fingerprint::of(&self.paths.snapshot())? {
            Some(found) if !self.provenance.own.contains(&found) => {
                Err(Error::InTheWay(self.paths.snapshot()))
            }
            found => Ok(found),
        }
    }

    /// Puts the draft, which has been synced, in the place of the node's own snapshot.
    pub fn install_snapshot(&mut self) -> Result<(), Error> {
        let (draft, path) = (self.paths.snapshot_draft(), self.paths.snapshot());
        let new = Fingerprint::of(&draft)?;
        self.provenance.own = self.own_snapshot()?.into_iter().chain(new.clone()).collect();
        self.note_provenance()?;
        // That took a sync, which is time enough for somebody to have put a backup there.
        self.own_snapshot()?;
        fs::rename(draft, &path).map_err(cannot("replace", &path))?;
        disk::sync_directory(&self.paths.directory)?;
        self.provenance.own = Vec::from_iter(new);
        self.note_provenance()
    }

    /// Creates a directory inside this one for data that has to make way.
    pub fn create_keep(&self) -> Result<PathBuf, Error> {
        let name = chrono::Utc::now().format("replaced-%Y%m%dT%H%M%SZ").to_string();
        let names = std::iter::once(name.clone()).chain((2..).map(|it| format!("{name}-{it}")));
        let mut paths = names.map(|it| self.paths.directory.join(it));
        let path = paths.find(|it| !it.exists()).expect("there is no end of names");
        disk::create_directory(&path).map(|()| path)
    }

    /// Names the base and the incremental file of a rewrite, and has the manifest own them.
    pub fn plan_log(&mut self) -> Result<[Part; 2], Error> {
        self.clear_history()?;
        self.provenance.manifest = Some(self.paths.relative_manifest());
        self.note_provenance()?;
        disk::create_directory(&self.paths.log_directory())?;
        let mut manifest = self.manifest.clone();
        let parts = [
            self.part_after(manifest.base.as_ref(), "base.rdb"),
            self.part_after(manifest.increments.last(), "incr.aof"),
        ];
        manifest.history.extend(parts.clone());
        self.replace_manifest(manifest)?;
        self.sync_log_directory().map(|()| parts)
    }

    /// Makes these the live files, and all others history. After an error nothing has changed. It
    /// is durable after [`Directory::sync_log_directory`].
    pub fn switch_log(&mut self, base: Option<Part>, increment: Option<Part>) -> Result<(), Error> {
        let mut manifest =
            Manifest { base, increments: Vec::from_iter(increment), history: vec![] };
        let all = self.manifest.live().chain(&self.manifest.history);
        let history = all.filter(|old| manifest.live().all(|it| it != *old)).cloned().collect();
        manifest.history = history;
        self.replace_manifest(manifest)
    }

    /// For when the snapshot is newer than the log.
    pub fn retire_log(&mut self) -> Result<(), Error> {
        self.provenance.stands_in = true;
        self.note_provenance()?;
        self.switch_log(None, None)?;
        self.sync_log_directory()
    }

    pub fn sync_log_directory(&self) -> Result<(), Error> {
        disk::sync_directory(&self.paths.log_directory())
    }

    /// Removes the files that are history, and the manifest too if they were all that it named.
    pub fn clear_history(&mut self) -> Result<(), Error> {
        if self.manifest.history.is_empty() {
            return Ok(());
        }
        // A manifest in which they are live must not come back, nor they once it forgets them.
        self.sync_log_directory()?;
        let mut history = self.manifest.history.iter();
        history.try_for_each(|it| disk::remove(&self.paths.in_log_directory(&it.name)))?;
        self.sync_log_directory()?;
        if self.has_log() {
            return self.replace_manifest(Manifest { history: vec![], ..self.manifest.clone() });
        }
        disk::remove(&self.paths.manifest())?;
        self.manifest = Manifest::default();
        // It stays if it holds anything else.
        _ = fs::remove_dir(self.paths.log_directory());
        Ok(())
    }

    /// Removes what an interrupted step has left. What cannot be removed does no harm.
    pub fn tidy(&mut self) {
        if self.lock.is_none() {
            return;
        }
        let drafts = [
            self.paths.snapshot_draft(),
            self.paths.directory.join(Paths::NOTE_DRAFT),
            self.paths.in_log_directory(Paths::NOTE_DRAFT),
        ];
        let removed = drafts.iter().try_for_each(|it| disk::remove(it));
        if let Err(error) = removed.and(self.clear_history()) {
            tracing::warn!("{error}");
        }
    }

    pub fn replace_manifest(&mut self, manifest: Manifest) -> Result<(), Error> {
        let draft = self.paths.in_log_directory(Paths::NOTE_DRAFT);
        disk::replace(&self.paths.manifest(), &draft, manifest.to_string().as_bytes())?;
        self.manifest = manifest;
        Ok(())
    }

    /// It passes over the name of any file that is there.
    fn part_after(&self, last: Option<&Part>, ending: &str) -> Part {
        let mut parts = (last.map_or(0, |it| it.sequence) + 1..).map(|sequence| Part {
            name: format!("{}.{sequence}.{ending}", self.paths.log_name),
            sequence,
        });
        let is_free = |it: &Part| self.paths.in_log_directory(&it.name).symlink_metadata().is_err();
        parts.find(is_free).expect("there is no end of names")
    }
}
