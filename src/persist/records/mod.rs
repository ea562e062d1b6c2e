//! What is inside an append-only file: Redis 7's commands, and before each batch of them a `frame`,
//! in an annotation line that Redis skips. A file may begin with an RDB, and Redis may have written
//! any part of it, without frames.
//!
//! A file is read twice, through a `window` of bounded size. The `survey` finds how much of it is
//! sound, and `play` applies that much. So nothing is applied unverified, however long its batch,
//! and no transaction in part.

mod dialects;
mod frame;
mod play;
mod survey;
mod window;

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

pub use frame::frame;
pub use survey::count_commands;

use super::load::{Expired, load};
use crate::engine::Db;
use crate::rdb::{self, Problem};

#[derive(Debug, PartialEq, Eq)]
pub struct Replayed {
    pub ending: Ending,
    /// How much of the file is whole units and intact. It is where a repair would cut.
    pub sound_bytes: u64,
    /// How many commands were replayed, with each SELECT, MULTI and EXEC.
    pub commands: u64,
    /// The file begins with an RDB, or is one.
    has_preamble: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Whole,
    /// What follows the sound bytes is the start of a write that never finished.
    Torn,
    /// The record at `offset` is not what was written.
    Damaged {
        offset: u64,
        cause: String,
    },
    /// The record at `offset` may be intact, but cannot be honoured. The replay stopped there.
    Refused {
        offset: u64,
        cause: String,
    },
}

impl Replayed {
    /// Whether the file at `path` should begin with an RDB, and has no whole one. No cut mends that.
    pub fn lacks_snapshot(&self, path: &Path) -> bool {
        self.sound_bytes == 0
            && (self.has_preamble || path.extension().is_some_and(|it| it == "rdb"))
    }
}

/// Applies a file to a view that is alone and keeps no journal. Nothing expires meanwhile.
pub fn replay(file: impl Read + Seek, db: &mut Db) -> io::Result<Replayed> {
    read(file, db, true)
}

/// As [`replay`], for a file without those that came before it. Its commands are known, but not run.
pub fn inspect(file: impl Read + Seek, scratch: &mut Db) -> io::Result<Replayed> {
    read(file, scratch, false)
}

fn read(mut file: impl Read + Seek, db: &mut Db, runs: bool) -> io::Result<Replayed> {
    assert!(db.is_alone() && !db.is_journaling());
    let mut db = scopeguard::guard(db, |db| db.is_replaying = false);
    db.is_replaying = true;
    file.rewind()?;
    let mut source = BufReader::with_capacity(window::STEP_BYTES, &mut file);
    let first = source.fill_buf()?;
    let has_preamble = first.starts_with(b"REDIS") || first.starts_with(b"VALKEY");
    let start = match has_preamble.then(|| load(source, &mut db, Expired::Keep)) {
        None => 0,
        Some(Ok(loaded)) => loaded.bytes,
        Some(Err(error)) => {
            return Ok(Replayed {
                ending: ending_at(error)?,
                sound_bytes: 0,
                commands: 0,
                has_preamble,
            });
        }
    };
    let (sound_bytes, ending) = survey::survey(&mut file, start)?;
    let (commands, refusal) = play::play(&mut file, start..sound_bytes, &mut db, runs)?;
    Ok(Replayed { ending: refusal.unwrap_or(ending), sound_bytes, commands, has_preamble })
}

/// An RDB is written whole before it is used, so one that ends too soon is not merely torn.
fn ending_at(error: rdb::Error) -> io::Result<Ending> {
    let (offset, cause) = (error.offset, error.cause());
    match error.problem {
        Problem::Io(error) => Err(error),
        Problem::Unsupported(_) => Ok(Ending::Refused { offset, cause }),
        _ => Ok(Ending::Damaged { offset, cause }),
    }
}

#[cfg(test)]
mod tests;
