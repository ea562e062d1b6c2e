//! The data directory through starts, stops, settings and faults. To drop a node is to kill it.

mod commands;
mod disk;
mod faults;
mod moving;
mod pacing;
mod restore;
mod rewriting;
mod start_up;
mod stopping;
mod switching;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::common::Output;
use crate::support::{Client, Config, Levee};

const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";
const FIRST_INCREMENT: &str = "appendonlydir/appendonly.aof.1.incr.aof";

/// A place for `engine.dir`, which outlives the nodes that use it.
struct Data(TempDir);

impl Data {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// What a node with the default settings leaves when it is killed after these commands.
    #[track_caller]
    fn killed_after(commands: &[&str]) -> Self {
        let data = Self::new();
        run_all(&mut data.serve().connect(), commands);
        data
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("data")
    }

    fn file(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.file(name).parent().unwrap()).unwrap();
        fs::write(self.file(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.file(name)).unwrap()
    }

    /// Every file, by its name within the directory.
    fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let (mut files, mut pending) = (BTreeMap::new(), vec![self.path()]);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else {
                let name = text(path.strip_prefix(self.path()).unwrap()).to_owned();
                files.insert(name, fs::read(path).unwrap());
            }
        }
        files
    }

    /// The names in the log's directory.
    fn log_files(&self) -> Vec<String> {
        let entries = self.file("appendonlydir").read_dir().into_iter().flatten();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names);
        names.sort();
        names
    }

    fn copy(&self) -> Self {
        let copy = Self::new();
        self.files().iter().for_each(|(name, contents)| copy.write(name, contents));
        copy
    }

    fn config(&self) -> Config {
        Config::persisting_in(&self.path())
    }

    fn without_log(&self) -> Config {
        self.config().set("engine.appendonly", false)
    }

    #[track_caller]
    fn serve(&self) -> Levee {
        self.config().serve()
    }

    /// Starts a node on it, and checks the value of the key `k`.
    #[track_caller]
    fn starts_with(&self, value: &str) {
        self.serve().connect().run("GET k").is(format!("'{value}'"));
    }

    /// Checks that a node does not start, and changes nothing.
    #[track_caller]
    fn refusal(&self, config: Config) -> Output {
        let (before, output) = (self.files(), config.run(&["serve"]));
        output.failed();
        assert!(self.files() == before, "the directory has changed: {output}");
        output
    }

    #[track_caller]
    fn restore(&self, backup: &Path) -> Output {
        self.config().run(&["restore", text(backup)])
    }
}

/// A snapshot, by another node, in which `k` has this value.
fn snapshot_with(value: &str) -> Vec<u8> {
    Data::killed_after(&[&format!("SET k {value}"), "SAVE"]).read("dump.rdb")
}

#[track_caller]
fn run_all(client: &mut Client, commands: &[&str]) {
    for command in commands {
        let reply = client.run(*command).to_string();
        assert!(!reply.starts_with("-ERR") && !reply.starts_with("-MISCONF"), "{command}: {reply}");
    }
}

#[track_caller]
fn stop(mut levee: Levee) -> Output {
    levee.process.signal(Signal::TERM);
    levee.process.wait()
}

#[track_caller]
fn rewrite(client: &mut Client) {
    let before: u64 = client.info("aof_rewrites").parse().unwrap();
    run_all(client, &["BGREWRITEAOF"]);
    client.wait_for_info("aof_rewrites", before + 1);
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
