//! Checking an append-only file without starting on it, and cutting it back to what is sound.
//!
//! A repair leaves the data as it was at one moment. So a cut in one of a manifest's files also
//! empties the later ones, whose effects were on data that is gone. Each file is copied first.

use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};

use super::disk;
use super::error::{Error, cannot};
use super::lock::Lock;
use super::manifest::Manifest;
use super::records::{self, Ending, Replayed};
use crate::engine::{Keyspace, Millis, Options};

/// The files that make up one append-only file.
pub struct Subject {
    /// In the order of their replay.
    pub files: Vec<PathBuf>,
    /// They are a manifest's, and so are known to be all there is.
    is_complete: bool,
    _lock: Option<Lock>,
}

/// What a repair has taken from one file.
pub struct Cut {
    pub path: PathBuf,
    pub offset: u64,
    pub bytes: u64,
    pub commands: u64,
    pub original: PathBuf,
}

impl Subject {
    /// `path` is a manifest, a directory with one, or a file. A file that a manifest names brings
    /// the others with it. With `locks`, no node can be using them, or start to.
    pub fn find(path: &Path, locks: bool) -> Result<Self, Error> {
        let manifest = manifest_of(path)?;
        let holder = disk::parent(manifest.as_deref().unwrap_or(path));
        let data_directory = match manifest {
            Some(_) => directory_above(holder)?,
            None => holder.to_owned(),
        };
        let lock = locks.then(|| Lock::acquire(&data_directory)).transpose()?;
        let files = manifest.as_deref().map_or(Ok(vec![path.to_owned()]), live_files)?;
        Ok(Self { files, is_complete: manifest.is_some(), _lock: lock })
    }

    /// Replays the files in memory, up to the first that does not end well.
    pub fn check(&self, now: Millis) -> Result<Vec<Replayed>, Error> {
        // All at once, since a node that is running may remove them at any time.
        let open = |path: &PathBuf| File::open(path).map_err(cannot("open", path));
        let files = self.files.iter().map(open).collect::<Result<Vec<_>, _>>()?;
        let mut keyspace = Keyspace::new(1, drop);
        let mut db = keyspace.alone(0, Options::default(), now);
        let read = if self.is_complete { records::replay } else { records::inspect };
        let mut findings = Vec::<Replayed>::new();
        for (file, path) in files.into_iter().zip(&self.files) {
            if findings.last().is_none_or(|it| it.ending == Ending::Whole) {
                findings.push(read(file, &mut db).map_err(cannot("read", path))?);
            }
        }
        Ok(findings)
    }

    /// Cuts one of the files at an offset, and empties those after it.
    pub fn cut(&self, index: usize, offset: u64) -> Result<Vec<Cut>, Error> {
        let offsets = std::iter::once(offset).chain(std::iter::repeat(0));
        let plans = self.files[index..].iter().zip(offsets).map(|(path, at)| prepare(path, at));
        let cuts: Vec<Cut> = plans.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        disk::sync_directory(disk::parent(&self.files[index]))?;
        // The last first, so that a repair that is interrupted is still found to be needed.
        cuts.iter().rev().try_for_each(|it| disk::cut(&it.path, it.offset))?;
        Ok(cuts)
    }
}

/// Copies a file that has anything to cut.
fn prepare(path: &Path, offset: u64) -> Result<Option<Cut>, Error> {
    let file = File::open(path).map_err(cannot("open", path))?;
    let len = file.metadata().map_err(cannot("read", path))?.len();
    if len <= offset {
        return Ok(None);
    }
    let original = keep_copy(&file, path)?;
    let commands = records::count_commands(&file, offset).map_err(cannot("read", path))?;
    Ok(Some(Cut { path: path.to_owned(), offset, bytes: len - offset, commands, original }))
}

fn keep_copy(mut file: &File, path: &Path) -> Result<PathBuf, Error> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("before-fix-{number}")));
    let name = names.find(|it| it.symlink_metadata().is_err()).expect("there is no end of names");
    let copy = disk::private().write(true).create_new(true).open(&name);
    let mut copy = copy.map_err(cannot("create", &name))?;
    let copied = io::copy(&mut file, &mut copy).and_then(|_| copy.sync_all());
    copied.inspect_err(|_| _ = fs::remove_file(&name)).map_err(cannot("write", &name))?;
    Ok(name)
}

pub(super) fn manifest_of(path: &Path) -> Result<Option<PathBuf>, Error> {
    if !fs::metadata(path).map_err(cannot("open", path))?.is_dir() {
        if is_manifest(path) {
            return Ok(Some(path.to_owned()));
        }
        for manifest in manifests_in(disk::parent(path))? {
            if live_files(&manifest)?.iter().any(|it| it.file_name() == path.file_name()) {
                return Ok(Some(manifest));
            }
        }
        return Ok(None);
    }
    let mut manifests = manifests_in(path)?;
    if manifests.is_empty() {
        manifests = manifests_in(&path.join("appendonlydir"))?;
    }
    let problem = match manifests.len() {
        1 => return Ok(manifests.pop()),
        0 => "it has no manifest",
        _ => "it has several manifests, so name one",
    };
    Err(cannot("check", path)(io::Error::other(problem)))
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "manifest")
}

fn manifests_in(directory: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = disk::if_there(fs::read_dir(directory)).map_err(cannot("list", directory))?;
    let paths = entries.into_iter().flatten().map(|entry| entry.map(|it| it.path()));
    let paths: Vec<_> = paths.collect::<io::Result<_>>().map_err(cannot("list", directory))?;
    Ok(paths.into_iter().filter(|it| is_manifest(it)).collect())
}

fn live_files(manifest: &Path) -> Result<Vec<PathBuf>, Error> {
    let gone = || cannot("open", manifest)(io::ErrorKind::NotFound.into());
    let parts = Manifest::read(manifest)?.ok_or_else(gone)?;
    Ok(parts.live().map(|part| manifest.with_file_name(&part.name)).collect())
}

/// By its name, since the directory may be a link to another disk.
fn directory_above(directory: &Path) -> Result<PathBuf, Error> {
    let directory = path::absolute(directory).map_err(cannot("find", directory))?;
    Ok(match directory.file_name() {
        Some(_) => disk::parent(&directory).to_owned(),
        None => directory.join(".."),
    })
}
