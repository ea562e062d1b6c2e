//! The settings of persistence, and the paths that follow from them.

use std::path::PathBuf;
use std::time::Duration;

use crate::rdb;

#[derive(Clone, Debug)]
pub struct Options {
    pub paths: Paths,
    pub append_only: bool,
    pub fsync: Fsync,
    /// Nothing is synced while a snapshot or a rewrite is under way.
    pub spares_busy_disk: bool,
    pub cuts_torn_tail: bool,
    /// By how much the append-only file grows before it is rewritten. Zero is never.
    pub rewrite_percentage: u64,
    pub rewrite_min_bytes: u64,
    pub save_rules: Vec<SaveRule>,
    pub stops_writes_on_save_error: bool,
    pub format: rdb::Options,
}

/// They stay as they are for as long as the node runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Paths {
    pub directory: PathBuf,
    pub snapshot_name: String,
    pub log_name: String,
    pub log_directory_name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fsync {
    Always,
    EverySecond,
    Never,
}

/// A snapshot is due when the last is this old, and there have been this many changes since.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SaveRule {
    pub age: Duration,
    pub changes: u64,
}

impl Default for Options {
    fn default() -> Self {
        let rule = |(seconds, changes)| SaveRule { age: Duration::from_secs(seconds), changes };
        Self {
            paths: Paths {
                directory: PathBuf::new(),
                snapshot_name: "dump.rdb".into(),
                log_name: "appendonly.aof".into(),
                log_directory_name: "appendonlydir".into(),
            },
            append_only: true,
            fsync: Fsync::EverySecond,
            spares_busy_disk: false,
            cuts_torn_tail: true,
            rewrite_percentage: 100,
            rewrite_min_bytes: 64 << 20,
            save_rules: [(3600, 1), (300, 100), (60, 10_000)].map(rule).into(),
            stops_writes_on_save_error: true,
            format: rdb::Options::default(),
        }
    }
}

impl Paths {
    pub const SNAPSHOT_DRAFT: &str = "levee-snapshot.draft";
    pub const PROVENANCE: &str = "levee-snapshot.json";
    /// Of a manifest or of the provenance, each in its own directory.
    pub const NOTE_DRAFT: &str = "levee-note.draft";
    pub const LOCK: &str = "levee.lock";

    pub fn snapshot(&self) -> PathBuf {
        self.directory.join(&self.snapshot_name)
    }

    pub fn snapshot_draft(&self) -> PathBuf {
        self.directory.join(Self::SNAPSHOT_DRAFT)
    }

    pub fn log_directory(&self) -> PathBuf {
        self.directory.join(&self.log_directory_name)
    }

    pub fn in_log_directory(&self, name: &str) -> PathBuf {
        self.log_directory().join(name)
    }

    pub fn manifest(&self) -> PathBuf {
        self.directory.join(self.relative_manifest())
    }

    pub fn relative_manifest(&self) -> PathBuf {
        format!("{}/{}.manifest", self.log_directory_name, self.log_name).into()
    }

    /// Where Redis 6 and earlier keep the whole append-only file.
    pub fn single_log(&self) -> PathBuf {
        self.directory.join(&self.log_name)
    }

    /// A name that the settings would give to two different things.
    pub fn clash(&self) -> Option<&str> {
        let own = [Self::SNAPSHOT_DRAFT, Self::PROVENANCE, Self::NOTE_DRAFT, Self::LOCK];
        let names = [&self.snapshot_name, &self.log_name, &self.log_directory_name];
        let is_shared = |name: &&String| names.iter().filter(|it| *it == name).count() > 1;
        names
            .into_iter()
            .find(|name| own.contains(&name.as_str()) || is_shared(name))
            .map(|it| &**it)
    }
}
