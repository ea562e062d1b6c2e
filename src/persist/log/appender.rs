//! One incremental file, open for appending. It ends with a whole batch unless it says otherwise.
//!
//! It has the filesystem set some room aside beyond its end. So a full disk is usually met when
//! more is asked for, while there is still room for the writes that are under way.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::process::{Resource, getrlimit};

use crate::persist::disk;
use crate::persist::error::{Error, cannot};
use crate::persist::records::frame;

/// The room that there must be is that of two of the largest batch so far, within these bounds.
const LEAST_MARGIN_BYTES: u64 = 64 << 10;
const MOST_MARGIN_BYTES: u64 = 8 << 20;
/// Beyond the margin, an eighth of the file's length is asked for, up to this.
const MOST_STEP_BYTES: u64 = 16 << 20;

pub struct Appender {
    /// Shared, so that it can be synced while it is written.
    handle: Arc<Handle>,
    len: u64,
    reserved_to: u64,
    margin_bytes: u64,
    /// The most that the process may write to one file, when that was last asked.
    size_limit: u64,
    /// A write has failed part of the way, and what it left could not be cut off.
    is_torn: bool,
}

pub struct Handle {
    file: File,
    path: PathBuf,
}

impl Handle {
    pub fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().map_err(cannot("sync", &self.path))
    }
}

impl Appender {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = disk::private().append(true).create(true).open(path);
        let file = file.map_err(cannot("open", path))?;
        let len = file.metadata().map_err(cannot("open", path))?.len();
        Ok(Self {
            handle: Arc::new(Handle { file, path: path.to_owned() }),
            len,
            reserved_to: len,
            margin_bytes: LEAST_MARGIN_BYTES,
            size_limit: u64::MAX,
            is_torn: false,
        })
    }

    pub fn handle(&self) -> Arc<Handle> {
        Arc::clone(&self.handle)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// After an error none of the batch is in the file, or will be before the next is.
    pub fn append(&mut self, batch: &[u8]) -> Result<(), Error> {
        if batch.is_empty() {
            return Ok(());
        }
        self.margin_bytes = (2 * batch.len() as u64).clamp(self.margin_bytes, MOST_MARGIN_BYTES);
        let written = self.cut_tear().and_then(|()| self.write(batch));
        if written.is_err() {
            self.is_torn = true;
            _ = self.cut_tear();
        }
        written.map_err(cannot("write", &self.handle.path))
    }

    /// Fails unless there is room for the next batches.
    pub fn reserve(&mut self) -> Result<(), Error> {
        let needed = self.len + self.margin_bytes;
        let reserved = if needed > self.size_limit {
            Err(rustix::io::Errno::FBIG.into())
        } else if needed > self.reserved_to {
            let step = (self.len / 8).clamp(LEAST_MARGIN_BYTES, MOST_STEP_BYTES);
            self.reserve_to(needed + step).or_else(|_| self.reserve_to(needed))
        } else {
            Ok(())
        };
        reserved.map_err(cannot("extend", &self.handle.path))
    }

    /// The limit can be changed from outside at any time, and setting room aside does not heed it.
    pub fn refresh_size_limit(&mut self) {
        self.size_limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    }

    fn write(&mut self, batch: &[u8]) -> io::Result<()> {
        let annotation = frame(batch);
        let mut pieces = &mut [IoSlice::new(&annotation), IoSlice::new(batch)][..];
        while !pieces.is_empty() {
            match (&self.handle.file).write_vectored(pieces) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut pieces, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.len += (annotation.len() + batch.len()) as u64;
        Ok(())
    }

    fn cut_tear(&mut self) -> io::Result<()> {
        if self.is_torn {
            self.handle.file.set_len(self.len)?;
            (self.is_torn, self.reserved_to) = (false, self.len);
        }
        Ok(())
    }

    fn reserve_to(&mut self, end: u64) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags, fallocate};
            use rustix::io::Errno;
            let outcome =
                fallocate(&self.handle.file, FallocateFlags::KEEP_SIZE, self.len, end - self.len);
            // Any other error says only that this filesystem sets no room aside.
            if let Err(full @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) = outcome {
                return Err(full.into());
            }
        }
        self.reserved_to = end;
        Ok(())
    }
}
