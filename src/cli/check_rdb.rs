//! `levee check-rdb`: would a node load this snapshot, and what is in it.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::ConfigFile;
use crate::engine::values::Limits;
use crate::engine::{DATABASES, Kind};
use crate::rdb::{Error, Key, Problem, Reader};

#[derive(clap::Args)]
pub struct Arguments {
    /// The snapshot [default: the configuration's]
    file: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFile,
}

/// Of one database's keys.
#[derive(Clone, Copy, Default)]
struct Census {
    by_kind: [u64; Kind::ALL.len()],
    with_deadline: u64,
}

pub fn run(Arguments { file, config }: Arguments) -> anyhow::Result<()> {
    let path = match file {
        Some(path) => path,
        None => config.load()?.server.settings.persistence.paths.snapshot(),
    };
    let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
    let len = file.metadata()?.len();
    let source = BufReader::with_capacity(64 << 10, file);
    let mut reader = Reader::new(source, Limits::default()).map_err(|it| explain(&path, it))?;
    let databases = count(&mut reader).map_err(|it| explain(&path, it))?;

    say!("{} is valid: {}, {} bytes", path.display(), reader.version(), reader.offset());
    databases.iter().enumerate().for_each(|(index, census)| report(index, census));
    if len > reader.offset() {
        say!("{} more bytes follow its end, and are no part of it", len - reader.offset());
    }
    Ok(())
}

/// Only one value is in memory at a time, and of each key a hash.
fn count(reader: &mut Reader<BufReader<File>>) -> Result<[Census; DATABASES], Error> {
    let (mut databases, mut seen) = ([Census::default(); DATABASES], HashSet::new());
    while let Some(Key { database, entry, .. }) = reader.next().transpose()? {
        if !seen.insert(xxh3_128_with_seed(entry.key(), database as u64)) {
            return Err(reader.error(Problem::REPEATED_KEY));
        }
        databases[database].by_kind[entry.kind() as usize] += 1;
        databases[database].with_deadline += u64::from(entry.deadline().is_some());
    }
    Ok(databases)
}

fn report(index: usize, Census { by_kind, with_deadline }: &Census) {
    let kinds = Kind::ALL.iter().zip(by_kind).filter(|(_, count)| **count > 0);
    let kinds: Vec<_> = kinds.map(|(kind, count)| format!("{count} {}", kind.name())).collect();
    let keys = match by_kind.iter().sum::<u64>() {
        0 => return,
        1 => "1 key".into(),
        count => format!("{count} keys"),
    };
    say!("database {index}: {keys} ({}), {with_deadline} with a TTL", kinds.join(", "));
}

fn explain(path: &Path, error: Error) -> anyhow::Error {
    let verdict = match error.problem {
        Problem::Io(_) => "cannot be read:",
        Problem::Unsupported(_) => "cannot be loaded:",
        _ => "is damaged",
    };
    anyhow!("{} {verdict} {error}", path.display())
}
