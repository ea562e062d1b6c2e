//! Takes a backup into the data directory of a node that is not running.
//!
//! What it replaces moves to a directory inside that one, from which a node can start. Until the
//! log has moved there, start-up finds the old data; afterwards, the backup's.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use super::directory::Directory;
use super::disk;
use super::error::{Error, cannot};
use super::jobs::write_snapshot;
use super::manifest::Manifest;
use super::options::{Options, Paths};
use super::provenance::{Fingerprint, Provenance};
use super::recovery::{Chain, Tear, count_keys, load_snapshot, starts_with_command};
use super::repair::manifest_of;
use crate::engine::Db;

pub struct Restored {
    pub keys: u64,
    /// Where the data that was there has gone, if there was any.
    pub kept: Option<PathBuf>,
}

/// The backup is a snapshot, an append-only file, its manifest or its directory, or a node's whole
/// directory. It is verified by being loaded into `scratch`, which must be empty, and is left as it is.
pub fn restore(backup: &Path, options: &Options, scratch: &mut Db) -> Result<Restored, Error> {
    let (paths, mut directory) = (&options.paths, Directory::new(&options.paths));
    if paths.directory.exists() {
        directory.claim()?;
    }
    let backup = &newest_in(backup, paths).unwrap_or_else(|| backup.to_owned());
    let chain = chain_at(backup)?;
    match &chain {
        None => _ = load_snapshot(backup, scratch)?,
        Some(chain) => {
            if let Some(Tear { path, offset }) = chain.replay(options.cuts_torn_tail, scratch)? {
                tracing::warn!(offset, "left out a torn last record of {}", path.display());
            }
        }
    }
    let keys = count_keys(scratch);

    directory.claim()?;
    directory.read_provenance()?;
    // It may be the only copy, so it stays foreign, and safe from a save, until the log has gone.
    let is_in_place = chain.is_none() && is_same_file(backup, &paths.snapshot());
    let draft = paths.snapshot_draft();
    if chain.is_some() {
        let source = RefCell::new(scratch);
        write_snapshot(&source, &draft, options, false, |_| (), &AtomicBool::new(false))?;
    } else if !is_in_place {
        copy(backup, &draft)?;
    }
    let kept = replace(&mut directory, is_in_place).inspect_err(|_| _ = disk::remove(&draft))?;
    Ok(Restored { keys, kept })
}

/// What a node with these names would load from a directory in which no manifest is found.
fn newest_in(directory: &Path, names: &Paths) -> Option<PathBuf> {
    manifest_of(directory).err()?;
    let paths = Paths { directory: directory.to_owned(), ..names.clone() };
    [paths.log_directory(), paths.single_log(), paths.snapshot()].into_iter().find(|it| it.exists())
}

/// `None` for a snapshot.
fn chain_at(backup: &Path) -> Result<Option<Chain>, Error> {
    let ends_in = |ending| backup.extension().is_some_and(|it| it == ending);
    if ends_in("rdb") {
        return Ok(None);
    }
    if let Some(path) = manifest_of(backup)? {
        return Ok(Manifest::read(&path)?.map(|manifest| Chain::of(&path, &manifest)));
    }
    let has_commands = File::open(backup).map(BufReader::new).and_then(starts_with_command);
    let has_commands = has_commands.map_err(cannot("read", backup))?;
    Ok((has_commands || ends_in("aof")).then(|| Chain::single(backup)))
}

fn replace(directory: &mut Directory, is_in_place: bool) -> Result<Option<PathBuf>, Error> {
    let paths = directory.paths.clone();
    let old = Fingerprint::of(&paths.snapshot())?.filter(|_| !is_in_place);
    let logs = [&paths.log_name, &paths.log_directory_name];
    let logs = Vec::from_iter(logs.into_iter().filter(|it| paths.directory.join(it).exists()));
    let keep = (old.is_some() || !logs.is_empty()).then(|| directory.create_keep()).transpose()?;

    if let Some((keep, old)) = keep.as_ref().zip(old) {
        let kept = Paths { directory: keep.clone(), ..paths.clone() };
        copy(&paths.snapshot(), &kept.snapshot())?;
        directory.provenance.write(&kept)?;
        // It is safe there, and so may be replaced here whoever wrote it.
        directory.provenance.own = vec![old];
    }
    if !is_in_place {
        directory.install_snapshot()?;
    }
    if let Some(keep) = &keep {
        logs.iter().try_for_each(|it| disk::rename(&paths.directory.join(it), &keep.join(it)))?;
    }
    let own = Vec::from_iter(Fingerprint::of(&paths.snapshot())?);
    directory.provenance = Provenance::new(own, false);
    directory.note_provenance().map(|()| keep)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(one).is_some_and(|it| Some(it) == identity(other))
}

fn copy(from: &Path, to: &Path) -> Result<(), Error> {
    let copy = || {
        let mut copy = disk::private().write(true).create(true).truncate(true).open(to)?;
        io::copy(&mut File::open(from)?, &mut copy)?;
        copy.sync_all()
    };
    copy().inspect_err(|_| _ = fs::remove_file(to)).map_err(cannot("write", to))
}
