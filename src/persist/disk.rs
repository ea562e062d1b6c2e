//! Operations on files that hold users' data: private, and durable where they say so.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use super::error::{Error, cannot};

/// Options by which a file that is created is the user's alone.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Creates a directory and those above it, durably, unless it is there.
pub fn create_directory(path: &Path) -> Result<(), Error> {
    if path.is_dir() {
        return Ok(());
    }
    create_directory(parent(path))?;
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(cannot("create", path))?;
    sync_directory(parent(path))
}

/// Makes the creations, renamings and removals in a directory durable.
pub fn sync_directory(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|it| it.sync_all()).map_err(cannot("sync", path))
}

/// Replaces a small file by way of `draft`, so that a crash leaves the old or the new. After an
/// error it is the old. It is durable once its directory is synced.
pub fn replace(path: &Path, draft: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || {
        let mut file = private().write(true).create(true).truncate(true).open(draft)?;
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(draft, path)
    };
    write().inspect_err(|_| _ = fs::remove_file(draft)).map_err(cannot("write", path))
}

/// Moves a file or a directory, durably.
pub fn rename(from: &Path, to: &Path) -> Result<(), Error> {
    fs::rename(from, to).map_err(cannot("move", from))?;
    sync_directory(parent(to)).and_then(|()| sync_directory(parent(from)))
}

/// Cuts a file short, durably.
pub fn cut(path: &Path, len: u64) -> Result<(), Error> {
    let file = File::options().write(true).open(path);
    file.and_then(|it| it.set_len(len).and_then(|()| it.sync_all())).map_err(cannot("cut", path))
}

pub fn len(path: &Path) -> Result<u64, Error> {
    fs::metadata(path).map(|it| it.len()).map_err(cannot("read", path))
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<(), Error> {
    if_there(fs::remove_file(path)).map(drop).map_err(cannot("remove", path))
}

/// `None` in place of the error that there is no such file.
pub fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match outcome {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether it can only mean an entry of the directory that it is looked up in.
pub fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\\', '\0'])
}
