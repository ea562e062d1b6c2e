//! What can go wrong with the files. Each error names its file, and what to do where that is known.

use std::io;
use std::path::{Path, PathBuf};

use crate::rdb;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was tried, as a verb, and on what.
    #[error("cannot {0} {1}: {2}")]
    Io(&'static str, PathBuf, io::Error),
    #[error("another process is using {0}; stop it, or give each node its own `engine.dir`")]
    InUse(PathBuf),
    #[error(
        "{path} is damaged at offset {offset} (line {line}): {problem}; mend that line, or take in \
         a backup with `levee restore FILE`"
    )]
    Manifest { path: PathBuf, offset: usize, line: usize, problem: &'static str },
    #[error(
        "{path} is damaged at offset {offset}: it leaves out {name}, which is beside it. Nothing \
         was changed. Mend its line, move that file away, or take in a backup with `levee restore \
         FILE`"
    )]
    LeftOut { path: PathBuf, offset: usize, name: String },
    #[error(
        "{path} is damaged at offset {offset}: {cause}. Nothing was changed. `levee check-aof \
         --fix {log}` keeps a copy and cuts it there; `levee restore FILE` takes in a backup"
    )]
    Damaged { path: PathBuf, offset: u64, cause: String, log: PathBuf },
    #[error(
        "{path} cannot be loaded at offset {offset}: {cause}. Nothing was changed. `levee \
         check-aof {log}` examines it; `levee restore FILE` takes in a backup"
    )]
    Refused { path: PathBuf, offset: u64, cause: String, log: PathBuf },
    #[error(
        "{0} cannot be loaded {1}. Nothing was changed. `levee check-rdb {0}` examines it; `levee \
         restore FILE` takes in a backup"
    )]
    Snapshot(PathBuf, Box<rdb::Error>),
    #[error(
        "{0} is an append-only file, since commands follow its snapshot; give it a name that ends \
         in .aof, and run `levee restore` on that"
    )]
    NotOnlySnapshot(PathBuf),
    #[error(
        "{0} is missing, though {1} names it. Nothing was changed. Put it back, or take in a \
         backup with `levee restore FILE`"
    )]
    MissingPart(PathBuf, PathBuf),
    #[error(
        "{0} is missing, though {1} is there. Nothing was changed. Put it back, check \
         `appenddirname` and `appendfilename`, or take in a backup with `levee restore FILE`"
    )]
    MissingManifest(PathBuf, PathBuf),
    #[error(
        "{found} was not written by this node, and is beside the append-only file in {log}. \
         Nothing was changed. To serve its data, run `levee restore {found}`, which keeps what it \
         replaces; to serve the append-only file's, move {found} away"
    )]
    Foreign { found: PathBuf, log: PathBuf },
    #[error(
        "{0} was not written by this node, and is not overwritten; move it away, or stop the node \
         and run `levee restore {0}`"
    )]
    InTheWay(PathBuf),
    #[error(
        "\"{0}\" is the name of something else in `engine.dir`; see `dbfilename`, `appendfilename` \
         and `appenddirname`"
    )]
    Clash(String),
    #[error("too much has gone unwritten to be kept, so the file needs a rewrite")]
    Backlog,
    #[error("the append-only file could not be synced")]
    Unsynced,
    #[error("a script that has written is still running, and no snapshot may hold half its work")]
    Script,
    #[error("it was cancelled")]
    Cancelled,
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

impl Error {
    pub fn is_lack_of_room(&self) -> bool {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        matches!(self, Self::Io(_, _, it) if matches!(it.kind(), StorageFull | QuotaExceeded | FileTooLarge))
    }
}

/// For `map_err`: the error of an attempt to do this to a file.
pub fn cannot(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Io(verb, path.to_owned(), error)
}
