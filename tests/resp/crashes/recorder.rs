//! A library that is preloaded into Levee, takes the place of `fsync` and `fdatasync`, and records
//! what each call has made durable. `disk.rs` builds it, and reads the record.
//!
//! In the directory that `SYNC_RECORD` names, the file `log` gets a line for each call that ends:
//!
//! ```text
//! when it began | inode | a file's length, or a directory's entries as inode:name
//! ```
//!
//! Each file that is named there also gets a hard link, called by its inode, which keeps its bytes
//! when it is removed or replaced.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// What is written meanwhile is not made durable.
const SYNC_TIME: Duration = Duration::from_millis(2);

#[unsafe(no_mangle)]
extern "C" fn fsync(descriptor: c_int) -> c_int {
    let record = std::env::var_os("SYNC_RECORD").expect("SYNC_RECORD is set");
    sync(Path::new(&format!("/proc/self/fd/{descriptor}")), Path::new(&record)).unwrap();
    0
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(descriptor: c_int) -> c_int {
    fsync(descriptor)
}

fn sync(path: &Path, record: &Path) -> io::Result<()> {
    static LOOKING: Mutex<()> = Mutex::new(());
    let looking = LOOKING.lock();
    let began_at = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let metadata = fs::metadata(path)?;
    let state = if metadata.is_dir() { entries(path, record)? } else { metadata.len().to_string() };
    drop(looking);
    std::thread::sleep(SYNC_TIME);
    let mut log = OpenOptions::new().append(true).open(record.join("log"))?;
    log.write_all(format!("{began_at} {} {state}\n", metadata.ino()).as_bytes())
}

fn entries(directory: &Path, record: &Path) -> io::Result<String> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let (entry, link) = (entry?, record.join("link"));
        let mut inode = entry.metadata()?.ino();
        if entry.file_type()?.is_file() {
            // By way of another name, since the entry may be replaced at any moment.
            _ = fs::remove_file(&link);
            fs::hard_link(entry.path(), &link)?;
            inode = fs::metadata(&link)?.ino();
            fs::rename(&link, record.join(inode.to_string()))?;
        }
        Ok(format!("{inode}:{}", entry.file_name().display()))
    };
    loop {
        match fs::read_dir(directory)?.map(describe).collect::<io::Result<Vec<_>>>() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            entries => return Ok(entries?.join(" ")),
        }
    }
}
