//! Servers that keep an append-only file, and servers that start on a copy of one.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::{Client, Command, Config, Levee, Reference};

const LOG_DIRECTORY: &str = "appendonlydir";

/// No rewrite takes the records away from under a test.
pub fn journaling() -> Config {
    Config::new().set("engine.appendonly", true).set("engine.auto_aof_rewrite_percentage", 0)
}

pub fn data_directory(levee: &Levee) -> PathBuf {
    levee.directory.path().join("levee-data")
}

/// A data directory with only this one's append-only file, as a kill would leave it.
pub fn copy_of(directory: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    let target = copy.path().join(LOG_DIRECTORY);
    fs::create_dir(&target).unwrap();
    for file in fs::read_dir(directory.join(LOG_DIRECTORY)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), target.join(file.file_name())).unwrap();
    }
    copy
}

/// The last of a data directory's incremental files.
pub fn newest_file(directory: &Path) -> PathBuf {
    let directory = directory.join(LOG_DIRECTORY);
    let manifest = fs::read_to_string(directory.join("appendonly.aof.manifest")).unwrap();
    let line = manifest.lines().rfind(|line| line.contains("type i")).unwrap();
    directory.join(line.split(' ').nth(1).unwrap())
}

pub fn levee_in(directory: &Path) -> Levee {
    journaling().set("engine.dir", directory.to_str().unwrap()).serve()
}

/// A real server only logs a command that fails in its replay, so this looks for that.
pub fn reference_in(directory: &Path) -> Reference {
    let directory = directory.to_str().unwrap();
    let options = ["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0", "--dir", directory];
    let mut reference = Reference::start_with(&options);
    reference.log().never_says("CRITICAL").never_says("truncat");
    reference
}

/// A client, and the commands that its server journals.
pub struct Tail {
    pub client: Client,
    file: PathBuf,
    seen: usize,
}

impl Tail {
    pub fn of(levee: &Levee) -> Self {
        Self { client: levee.connect(), file: newest_file(&data_directory(levee)), seen: 0 }
    }

    /// Runs commands, and returns what is new in the file. Both are separated by semicolons.
    pub fn run(&mut self, commands: &str) -> String {
        self.client.pipeline(commands.split(';').map(Command::from));
        self.news()
    }

    pub fn news(&mut self) -> String {
        let bytes = fs::read(&self.file).unwrap();
        let text =
            String::from_utf8_lossy(&bytes[std::mem::replace(&mut self.seen, bytes.len())..]);
        let lines = text.lines().filter(|line| !line.starts_with(['#', '$']));
        let words = lines.map(|line| if line.starts_with('*') { ";" } else { line });
        words.skip(1).collect::<Vec<_>>().join(" ").replace(" ;", ";")
    }
}
