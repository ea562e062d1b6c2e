//! Start-up: finds the newest data in the directory, and loads it. Nothing is changed until all of
//! it has been loaded, so a start-up that fails leaves the directory as it was.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::directory::Directory;
use super::disk;
use super::error::{Error, cannot};
use super::load::{Expired, load};
use super::manifest::{Manifest, Part};
use super::options::Paths;
use super::provenance::{Fingerprint, Provenance};
use super::records::{self, Ending};
use crate::engine::{DATABASES, Db};

const READ_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
pub struct Recovered {
    pub keys: u64,
    pub expired_keys: u64,
}

/// The files of a log, in the order of their replay.
pub struct Chain {
    /// What `levee check-aof` is to be given.
    log: PathBuf,
    files: Vec<PathBuf>,
    has_base: bool,
}

/// The start of a write that never finished, from `offset` to the end of a file.
pub struct Tear {
    pub path: PathBuf,
    pub offset: u64,
}

/// Loads a directory into an empty keyspace, and leaves it ready to be written to.
pub fn recover(directory: &mut Directory, cuts: bool, db: &mut Db) -> Result<Recovered, Error> {
    let (paths, began_at) = (directory.paths.clone(), Instant::now());
    directory.read_provenance()?;
    directory.manifest = Manifest::read(&paths.manifest())?.unwrap_or_default();
    let snapshot = Fingerprint::of(&paths.snapshot())?;
    let is_own = snapshot.as_ref().map(|it| directory.provenance.own.contains(it));
    let mut expired_keys = 0;
    let source = match find_log(directory)? {
        Some(_) if is_own == Some(false) => return Err(foreign(paths.snapshot(), &paths)),
        Some(chain) => {
            chain.replay(cuts, db)?.map(Tear::cut).transpose()?;
            adopt_single_log(directory)?;
            Some(paths.log_directory())
        }
        None if snapshot.is_some() => {
            expired_keys = load_snapshot(&paths.snapshot(), db)?;
            Some(paths.snapshot())
        }
        None => None,
    };
    let stands_in = directory.provenance.stands_in && is_own == Some(true);
    directory.provenance = Provenance::new(Vec::from_iter(snapshot), stands_in);
    directory.provenance.manifest = directory.has_log().then(|| paths.relative_manifest());
    // It is needed only by the time that there is a new log or snapshot, and each tries again.
    _ = directory.note_provenance();
    directory.tidy();
    let keys = count_keys(db);
    if let Some(source) = source {
        tracing::info!(keys, took = ?began_at.elapsed(), "loaded {}", source.display());
    }
    Ok(Recovered { keys, expired_keys })
}

pub fn count_keys(db: &Db) -> u64 {
    (0..DATABASES).map(|database| db.size(database).keys as u64).sum()
}

/// Returns how many keys had expired.
pub fn load_snapshot(path: &Path, db: &mut Db) -> Result<u64, Error> {
    let file = File::open(path).map_err(cannot("read", path))?;
    let mut file = BufReader::with_capacity(READ_BYTES, file);
    let loaded = load(&mut file, db, Expired::Skip);
    let loaded = loaded.map_err(|error| Error::Snapshot(path.to_owned(), error.into()))?;
    match starts_with_command(file).map_err(cannot("read", path))? {
        true => Err(Error::NotOnlySnapshot(path.to_owned())),
        false => Ok(loaded.skipped_keys),
    }
}

pub fn starts_with_command(mut source: impl BufRead) -> io::Result<bool> {
    Ok(matches!(source.fill_buf()?, [b'*' | b'#', ..]))
}

fn foreign(found: PathBuf, paths: &Paths) -> Error {
    Error::Foreign { found, log: paths.log_directory() }
}

fn find_log(directory: &Directory) -> Result<Option<Chain>, Error> {
    let (paths, single) = (&directory.paths, directory.paths.single_log());
    if !single.exists() {
        refuse_orphans(directory)?;
        return Ok(directory.has_log().then(|| Chain::of(&paths.manifest(), &directory.manifest)));
    }
    let is_half_moved = directory.manifest == manifest_of_single_log(paths)
        && !paths.in_log_directory(&paths.log_name).exists();
    match directory.has_log() && !is_half_moved {
        true => Err(foreign(single, paths)),
        false => refuse_orphans(directory).map(|()| Some(Chain::single(&single))),
    }
}

/// Without this, a log that has lost its manifest, or that the settings no longer name, would give
/// way to an older snapshot, or to nothing.
fn refuse_orphans(Directory { paths, provenance, .. }: &Directory) -> Result<(), Error> {
    if paths.manifest().exists() {
        return Ok(());
    }
    let last_used = provenance.manifest.as_ref().map(|it| paths.directory.join(it));
    if let Some(last_used) = last_used.filter(|it| it.exists()) {
        return Err(Error::MissingManifest(paths.manifest(), last_used));
    }
    let directory = paths.log_directory();
    let entries = disk::if_there(fs::read_dir(&directory)).map_err(cannot("read", &directory))?;
    let is_of_a_log = |name: &str| {
        let endings = [".manifest", ".base.rdb", ".base.aof", ".incr.aof"];
        name == paths.log_name || endings.iter().any(|ending| name.ends_with(ending))
    };
    let mut entries = entries.into_iter().flatten().flatten();
    match entries.find(|it| is_of_a_log(&it.file_name().to_string_lossy())) {
        Some(orphan) => Err(Error::MissingManifest(paths.manifest(), orphan.path())),
        None => Ok(()),
    }
}

fn manifest_of_single_log(paths: &Paths) -> Manifest {
    Manifest {
        base: Some(Part { name: paths.log_name.clone(), sequence: 1 }),
        ..Manifest::default()
    }
}

/// Makes the one file of Redis 6 the base of a manifest, in the same two steps as Redis 7 does.
fn adopt_single_log(directory: &mut Directory) -> Result<(), Error> {
    let (paths, single) = (directory.paths.clone(), directory.paths.single_log());
    if !single.exists() {
        return Ok(());
    }
    directory.clear_history()?;
    disk::create_directory(&paths.log_directory())?;
    directory.replace_manifest(manifest_of_single_log(&paths))?;
    directory.sync_log_directory()?;
    disk::rename(&single, &paths.in_log_directory(&paths.log_name))
}

impl Chain {
    pub fn of(path: &Path, manifest: &Manifest) -> Self {
        let files = manifest.live().map(|it| path.with_file_name(&it.name)).collect();
        Self { log: path.to_owned(), files, has_base: manifest.base.is_some() }
    }

    pub fn single(path: &Path) -> Self {
        Self { log: path.to_owned(), files: vec![path.to_owned()], has_base: true }
    }

    /// Only the last thing that was written can be torn. That may be in an earlier file than the
    /// last, if Redis had just begun a rewrite; but never in a base that anything was to follow.
    pub fn replay(&self, allows_tear: bool, db: &mut Db) -> Result<Option<Tear>, Error> {
        if let Some(missing) = self.files.iter().find(|it| !it.exists()) {
            return Err(Error::MissingPart(missing.clone(), self.log.clone()));
        }
        let lens = self.files.iter().map(|it| disk::len(it)).collect::<Result<Vec<_>, _>>()?;
        for (at, path) in self.files.iter().enumerate() {
            let replayed = File::open(path).and_then(|file| records::replay(file, db));
            let replayed = replayed.map_err(cannot("read", path))?;
            let (path, log, sound) = (path.clone(), self.log.clone(), replayed.sound_bytes);
            let is_followed_base = at == 0 && self.has_base && self.files.len() > 1;
            let is_tail = !is_followed_base && lens[at + 1..].iter().all(|&len| len == 0);
            let lacks_snapshot = replayed.lacks_snapshot(&path);
            let (offset, cause) = match replayed.ending {
                Ending::Whole | Ending::Torn if lacks_snapshot => {
                    (0, "it holds no snapshot".into())
                }
                Ending::Whole => continue,
                Ending::Torn if is_tail && allows_tear => {
                    return Ok(Some(Tear { path, offset: sound }));
                }
                Ending::Torn if is_tail => {
                    (sound, "its last record is torn, and `aof-load-truncated` is off".into())
                }
                Ending::Torn => (sound, "it ends too soon, and another file follows it".into()),
                Ending::Damaged { offset, cause } => (offset, cause),
                Ending::Refused { offset, cause } => {
                    return Err(Error::Refused { path, offset, cause, log });
                }
            };
            return Err(match lacks_snapshot {
                true => Error::Refused { path, offset, cause, log },
                false => Error::Damaged { path, offset, cause, log },
            });
        }
        Ok(None)
    }
}

impl Tear {
    fn cut(self) -> Result<(), Error> {
        let Self { path, offset } = self;
        let bytes = disk::len(&path)? - offset;
        disk::cut(&path, offset)?;
        tracing::warn!(offset, bytes, "cut a torn last record from {}", path.display());
        Ok(())
    }
}
