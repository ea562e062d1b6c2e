//! The RDB format: snapshots and payloads from and to real servers, and bad ones.

mod bad_input;
mod check;
mod crafted;
mod fixtures;
mod observe;
mod peers;
mod restore;

use std::path::Path;

use crc_fast::CrcAlgorithm::Crc64Redis;
use tempfile::TempDir;

use crate::support::{Client, Command, Config, Levee, Value};

/// What the fixtures were made by: something of every type and encoding.
const COMMANDS: &str = include_str!("fixtures/commands.txt");

/// Runs lines of commands, none of which may fail.
#[track_caller]
fn fill(client: &mut Client, lines: &str) {
    for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let reply = client.run(line);
        assert!(!matches!(reply, Value::Error(_)), "{line}: {reply:?}");
    }
    client.run("SELECT 0").is_ok();
}

fn fixture(name: &str) -> Vec<u8> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/resp/rdb/fixtures");
    std::fs::read(directory.join(name)).unwrap()
}

/// A directory whose dump.rdb is `file`.
fn directory_with(file: &[u8]) -> TempDir {
    let directory = TempDir::new().unwrap();
    std::fs::write(directory.path().join("dump.rdb"), file).unwrap();
    directory
}

#[track_caller]
fn levee_in(directory: &TempDir) -> Levee {
    Config::new().set("engine.dir", directory.path().to_str().unwrap()).serve()
}

/// Has a server save, and returns its file.
fn saved_by(client: &mut Client, directory: &TempDir) -> Vec<u8> {
    client.run("SAVE").is_ok();
    std::fs::read(directory.path().join("dump.rdb")).unwrap()
}

/// The payload of a type and a value.
fn sealed(body: &[u8], version: u16) -> Vec<u8> {
    let summed = [body, &version.to_le_bytes()].concat();
    [&summed[..], &crc_fast::checksum(Crc64Redis, &summed).to_le_bytes()].concat()
}

fn restore(key: impl AsRef<[u8]>, payload: &[u8]) -> Command {
    Command::from("RESTORE").arg(key).arg("0").arg(payload)
}
