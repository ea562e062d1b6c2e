//! A disk whose syncs do as a test says, by way of `interposer.rs`. A file is meant by how its name ends.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::text;
use crate::support::{Config, build_library, wait_until};

pub struct Disk {
    orders: TempDir,
    library: PathBuf,
}

impl Disk {
    pub fn new() -> Self {
        let orders = TempDir::new().unwrap();
        let library = build_library("tests/resp/persistence/interposer.rs", orders.path());
        Self { orders, library }
    }

    pub fn attach(&self, config: Config) -> Config {
        config.env("LD_PRELOAD", text(&self.library)).env("DISK_ORDERS", text(self.orders.path()))
    }

    pub fn fail(&self, ending: &str) {
        self.order("fail", ending);
    }

    pub fn hang(&self, ending: &str) {
        self.order("hang", ending);
    }

    /// Kills the process as it begins a sync, after so many more.
    pub fn kill_after(&self, syncs: u32) {
        self.order("kill", &syncs.to_string());
    }

    #[track_caller]
    pub fn wait_until_hanging(&self) {
        wait_until("a sync hangs", || self.orders.path().join("hanging").exists());
    }

    pub fn mend(&self) {
        for name in ["fail", "hang", "kill", "hanging"] {
            _ = fs::remove_file(self.orders.path().join(name));
        }
    }

    /// Calls `round` with each number of syncs in turn, until it says that no kill came.
    pub fn at_each_step(&self, mut round: impl FnMut(u32) -> bool) {
        let steps = (0..).inspect(|_| self.mend()).take_while(|&syncs| round(syncs)).count();
        assert!(steps > 3, "there were only {steps} steps");
    }

    fn order(&self, name: &str, contents: &str) {
        fs::write(self.orders.path().join(name), contents).unwrap();
    }
}
