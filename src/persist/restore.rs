//! Takes a backup into the data directory of a node that is not running.
//!
//! What it replaces moves to a directory inside that one, from which a node can start. Until the
//! log has moved there, start-up finds the old data; afterwards, the backup's.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read};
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
use super::recovery::{Chain, count_keys, load_snapshot};
use crate::engine::Db;

pub struct Restored {
    pub keys: u64,
    /// Where the data that was there has gone, if there was any.
    pub kept: Option<PathBuf>,
}

/// The backup is a snapshot, or an append-only file, its manifest or its directory. It is verified
/// by being loaded into `scratch`, which must be empty, and is left as it is.
pub fn restore(backup: &Path, options: &Options, scratch: &mut Db) -> Result<Restored, Error> {
    let (paths, mut directory) = (&options.paths, Directory::new(&options.paths));
    if paths.directory.exists() {
        directory.claim()?;
    }
    let chain = chain_at(backup, paths)?;
    match &chain {
        None => _ = load_snapshot(backup, scratch)?,
        Some(chain) => _ = chain.replay(false, scratch)?,
    }
    let keys = count_keys(scratch);

    directory.claim()?;
    directory.read_provenance()?;
    // It may be the only copy, so it stays foreign, and safe from a save, until the log has gone.
    let is_in_place = is_same_file(backup, &paths.snapshot());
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

/// `None` for a snapshot.
fn chain_at(backup: &Path, paths: &Paths) -> Result<Option<Chain>, Error> {
    let path = match backup.is_dir() {
        true => backup.join(paths.manifest().file_name().expect("it has a name")),
        false => backup.to_owned(),
    };
    let mut first = [0];
    File::open(&path).and_then(|mut it| it.read(&mut first)).map_err(cannot("read", &path))?;
    Ok(match path.extension().and_then(|it| it.to_str()) {
        Some("manifest") => Manifest::read(&path)?.map(|it| Chain::of(&path, &it)),
        Some("aof") => Some(Chain::single(&path)),
        _ => matches!(&first, b"*" | b"#").then(|| Chain::single(&path)),
    })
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
