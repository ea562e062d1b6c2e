//! The file that carries the cached keys, their heat and their pins across a restart.
//!
//! It has no rows, which could miss changes while the node is down. Format 1 is lines of JSON:
//!
//! ```text
//! {"levee_hot_keys":1}
//! ["order_items",12,false,["7","1"]]      resource, uses, pinned, the key's parts
//! ```

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::rows::NewRow;
use super::{Cache, StoredRow};
use crate::clock::Moment;

const FILE_NAME: &str = "hot-keys.jsonl";
const HEADER: &str = r#"{"levee_hot_keys":1}"#;

pub struct SavedKeys {
    path: PathBuf,
    /// Held while saving. It tells whether the last save failed.
    failing: Mutex<bool>,
}

impl SavedKeys {
    pub fn new(directory: &Path) -> Self {
        Self { path: directory.join(FILE_NAME), failing: Mutex::new(false) }
    }
}

impl Cache {
    /// Puts a placeholder in the cache for each saved key, and returns how many. The file is a
    /// hint: what cannot be read of it costs some misses, and is no reason not to start.
    pub(super) fn restore_keys(&self) -> u64 {
        let (path, mut restored) = (&self.saved_keys.path, 0);
        match self.read_keys(&mut restored) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(?path, restored, %error, "cannot read all of the saved keys");
            }
            _ => {}
        }
        restored
    }

    /// Tells whether it succeeded.
    pub(super) fn write_keys(&self) -> bool {
        let SavedKeys { path, failing } = &self.saved_keys;
        let mut failing = failing.lock();
        let outcome = self.replace_file(path);
        if let Some(error) = outcome.as_ref().err().filter(|_| !*failing) {
            tracing::warn!(?path, %error, "cannot save the cached keys and pins; check `engine.dir`");
        }
        *failing = outcome.is_err();
        outcome.is_ok()
    }

    fn read_keys(&self, restored: &mut u64) -> io::Result<()> {
        let mut lines = BufReader::new(File::open(&self.saved_keys.path)?).split(b'\n');
        if lines.next().transpose()?.is_none_or(|line| line.trim_ascii() != HEADER.as_bytes()) {
            return Err(io::Error::other("it is not in a format that this version knows"));
        }
        let (rows, mut damaged) = (&self.shared.rows, 0);
        for line in lines {
            let Ok::<(String, u8, bool, Vec<String>), _>((name, uses, pinned, parts)) =
                serde_json::from_slice(&line?)
            else {
                damaged += 1;
                continue;
            };
            let placeholder = self.resource(name.as_bytes(), |standing| {
                let served =
                    standing.as_ref().ok().filter(|it| it.is_cached() && (it.watched || pinned))?;
                Some(NewRow::placeholder(
                    served.number,
                    &served.resource.parse_key(parts).ok()?,
                    uses,
                ))
            });
            if let Some(placeholder) = placeholder.flatten() {
                let pinned = pinned && rows.may_keep_pin(placeholder.footprint());
                rows.store(placeholder, pinned);
                rows.evict();
                *restored += 1;
            }
        }
        match damaged {
            0 => Ok(()),
            _ => Err(io::Error::other(format!("damaged lines: {damaged}"))),
        }
    }

    /// A crash leaves the old file or the new one. Keys can be personal, so both are private.
    fn replace_file(&self, path: &Path) -> io::Result<()> {
        if self.shared.rows.engine().entries() == 0 && !path.exists() {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(path.with_file_name(""))?;
        // Nodes may share a directory. The lock keeps them from writing into one draft together.
        let directory = File::open(path.with_file_name("."))?;
        directory.lock()?;
        let draft = path.with_extension("draft");
        let file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        let mut file = BufWriter::new(file);
        writeln!(file, "{HEADER}")?;
        let now = Moment::now();
        let pick = |row: StoredRow| {
            let name = &self.slots.get(usize::from(row.resource()))?.name;
            Some((name, row.usage(now).uses, row.is_pinned(), row.key()))
        };
        // A thread that serves hits may be waiting for this core.
        let pages = self.shared.rows.walk(pick).inspect(|_| std::thread::yield_now());
        for (name, uses, pinned, key) in pages.flatten() {
            serde_json::to_writer(&mut file, &(name, uses, pinned, Vec::from_iter(key.parts())))?;
            writeln!(file)?;
        }
        file.into_inner()?.sync_all()?;
        fs::rename(draft, path)?;
        directory.sync_all()
    }
}
