//! A directory that can lose its power: it then keeps only what POSIX promises of it.
//!
//! A file keeps the bytes that it had when it was last synced, and a directory the entries that it
//! had. What was synced is known from `recorder.rs`, so Levee itself runs unchanged.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rand::RngExt;
use rand::rngs::StdRng;
use tempfile::TempDir;

use crate::support::{Config, build_library};

pub struct Disk {
    root: PathBuf,
    /// Holds the library, and its `record`.
    own: TempDir,
    library: PathBuf,
}

/// What outlives a cut beside all that was synced. Real disks write some of it of their own accord.
#[derive(Clone, Copy, Debug)]
struct Luck {
    entries: bool,
    /// Of each file's bytes that were not synced, the first.
    share_of_bytes: f64,
}

impl Disk {
    /// `root` must be empty.
    pub fn under(root: &Path) -> Self {
        let own = TempDir::new().unwrap();
        let library = build_library("tests/resp/crashes/recorder.rs", own.path());
        let disk = Self { root: root.to_owned(), own, library };
        disk.begin_record();
        disk
    }

    pub fn attach(&self, config: Config) -> Config {
        let config = config.env("LD_PRELOAD", text(&self.library));
        config.env("SYNC_RECORD", text(&self.record()))
    }

    /// For when no process is using it.
    pub fn cut_power(&self, rng: &mut StdRng) {
        let share_of_bytes = if rng.random_ratio(1, 3) { rng.random() } else { 0.0 };
        let luck = Luck { entries: rng.random_ratio(1, 3), share_of_bytes };
        let log = fs::read_to_string(self.record().join("log")).unwrap();
        let mut syncs: Vec<Vec<&str>> = log.lines().map(|it| it.splitn(3, ' ').collect()).collect();
        syncs.sort();
        let synced = syncs.iter().map(|it| (it[1].parse().unwrap(), it[2])).collect();

        let before = self.own.path().join("before");
        fs::rename(&self.root, &before).unwrap();
        self.rebuild(&before, &self.root, &synced, luck);
        [before, self.record()].iter().for_each(|it| fs::remove_dir_all(it).unwrap());
        self.begin_record();
    }

    fn rebuild(&self, old: &Path, new: &Path, synced: &HashMap<u64, &str>, luck: Luck) {
        fs::create_dir(new).unwrap();
        let durable = synced.get(&inode_of(old)).unwrap_or(&"").split_whitespace().map(|entry| {
            let (inode, name) = entry.split_once(':').unwrap();
            let link = Some(self.record().join(inode)).filter(|link| link.exists());
            (name.to_owned(), link.unwrap_or(old.join(name)))
        });
        for (name, path) in if luck.entries { entries_of(old) } else { durable.collect() } {
            if path.is_dir() {
                self.rebuild(&path, &new.join(name), synced, luck);
            } else {
                let bytes = fs::read(&path).unwrap();
                let safe = synced.get(&inode_of(&path)).map_or(0, |len| len.parse().unwrap());
                let lucky = bytes.len().saturating_sub(safe) as f64 * luck.share_of_bytes;
                fs::write(new.join(name), &bytes[..bytes.len().min(safe + lucky as usize)])
                    .unwrap();
            }
        }
    }

    /// All that is there now is durable.
    fn begin_record(&self) {
        fs::create_dir(self.record()).unwrap();
        let mut log = String::new();
        self.record_as_synced(&self.root, &mut log);
        fs::write(self.record().join("log"), log).unwrap();
    }

    fn record_as_synced(&self, path: &Path, log: &mut String) {
        let state = if path.is_dir() {
            let entries = entries_of(path).into_iter().map(|(name, path)| {
                self.record_as_synced(&path, log);
                format!("{}:{name}", inode_of(&path))
            });
            entries.collect::<Vec<_>>().join(" ")
        } else {
            fs::hard_link(path, self.record().join(inode_of(path).to_string())).unwrap();
            path.metadata().unwrap().len().to_string()
        };
        *log += &format!("0 {} {state}\n", inode_of(path));
    }

    fn record(&self) -> PathBuf {
        self.own.path().join("record")
    }
}

fn entries_of(directory: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.path())).collect()
}

fn inode_of(path: &Path) -> u64 {
    path.metadata().unwrap().ino()
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
