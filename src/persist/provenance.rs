//! Which snapshot in the data directory is this node's own. Any other is somebody's backup.
//!
//! A file is known by its contents, so a copy of the whole directory is as good as the original,
//! while an older snapshot of the same node is as foreign as another's. Format 1 is JSON:
//!
//! ```text
//! {"levee_snapshot":1,"own":["9c1f…"],"stands_in":false,"manifest":"appendonlydir/…"}
//! ```

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::disk;
use super::error::{Error, cannot};
use super::options::Paths;

const FORMAT: u32 = 1;
/// A snapshot starts with its time and, if it is Levee's, a random name. It ends with its checksum.
const SAMPLE_BYTES: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    #[serde(rename = "levee_snapshot")]
    format: u32,
    /// Two while one is taking the other's place.
    pub own: Vec<Fingerprint>,
    /// The snapshot has taken over from an append-only file. Start-up will load it although nobody
    /// asked for snapshots, so it is kept up to date as if there were `save` rules.
    pub stands_in: bool,
    /// Of the log, within the directory, so that a change of the settings cannot hide it.
    pub manifest: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Default for Provenance {
    fn default() -> Self {
        Self::new(Vec::new(), false)
    }
}

impl Provenance {
    pub fn new(own: Vec<Fingerprint>, stands_in: bool) -> Self {
        Self { format: FORMAT, own, stands_in, manifest: None }
    }

    /// Without a note that can be understood, no snapshot is the node's own, which is the safe side.
    pub fn read(paths: &Paths) -> Result<Self, Error> {
        let path = paths.directory.join(Paths::PROVENANCE);
        let text = disk::if_there(fs::read(&path)).map_err(cannot("read", &path))?;
        let note = text.and_then(|it| serde_json::from_slice::<Self>(&it).ok());
        Ok(note.filter(|it| it.format == FORMAT).unwrap_or_default())
    }

    pub fn write(&self, paths: &Paths) -> Result<(), Error> {
        let text = serde_json::to_string(self).expect("it is plain data") + "\n";
        let [path, draft] =
            [Paths::PROVENANCE, Paths::NOTE_DRAFT].map(|it| paths.directory.join(it));
        disk::replace(&path, &draft, text.as_bytes())?;
        disk::sync_directory(&paths.directory)
    }
}

impl Fingerprint {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Result<Option<Self>, Error> {
        disk::if_there(Self::read(path)).map_err(cannot("read", path))
    }

    fn read(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        let (mut hash, mut sample) =
            (Xxh3::with_seed(len), vec![0; len.min(SAMPLE_BYTES) as usize]);
        for offset in [0, len.saturating_sub(SAMPLE_BYTES)] {
            file.read_exact_at(&mut sample, offset)?;
            hash.update(&sample);
        }
        Ok(Self(format!("{:032x}", hash.digest128())))
    }
}
