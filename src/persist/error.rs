//! What can go wrong with the files. Each error names its file, and what to do where that is known.

use std::io;
use std::path::{Path, PathBuf};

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
}

/// For `map_err`: the error of an attempt to do this to a file.
pub fn cannot(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Io(verb, path.to_owned(), error)
}
