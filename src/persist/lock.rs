//! The lock that keeps a second process out of a data directory.
//!
//! The system lets go of it when its holder ends, in whatever way, so it is never stale. It is on
//! a file, since a network filesystem tells no other machine of a lock on a directory.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::disk;
use super::error::{Error, cannot};
use super::options::Paths;

/// Held until it is dropped, which leaves the directory as it was found.
pub struct Lock {
    _file: File,
    created: Option<PathBuf>,
}

impl Lock {
    /// Locks `engine.dir`, which must exist, or fails at once.
    pub fn acquire(directory: &Path) -> Result<Self, Error> {
        let path = directory.join(Paths::LOCK);
        loop {
            let is_new = !path.exists();
            let file = disk::private().append(true).create(true).open(&path);
            let file = file.map_err(cannot("create", &path))?;
            file.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => Error::InUse(directory.to_owned()),
                TryLockError::Error(error) => cannot("lock", &path)(error),
            })?;
            // The last holder may have removed the file between its opening and its locking.
            let locked = file.metadata().map_err(cannot("lock", &path))?;
            let named = disk::if_there(fs::metadata(&path)).map_err(cannot("lock", &path))?;
            if named.is_some_and(|it| it.ino() == locked.ino()) {
                return Ok(Self { _file: file, created: is_new.then_some(path) });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.created.iter().for_each(|path| _ = fs::remove_file(path));
    }
}
