//! Writes the keyspace, as it is at one moment, to an RDB file, while commands go on.
//!
//! Under a lock entries are only copied or shared. They are encoded and written outside it, and
//! those that commands have set aside go first, since they are the only ones that cost memory.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::disk;
use crate::engine::{Captured, Db, Snapshot};
use crate::rdb::{Options, Usage, Writer};

/// About this much is taken from the keyspace in one visit, in some tens of microseconds.
const SLICE_BYTES: usize = 64 << 10;
/// The file is synced as it grows, or one long flush at its end would hold up the syncs of the
/// append-only file. Writing goes on meanwhile, until it is so many steps ahead.
const SYNC_STEP_BYTES: usize = 8 << 20;
const MAX_UNSYNCED_STEPS: usize = 8;

/// A way into the keyspace, for a thread that may block.
pub trait Source {
    /// Calls `work` once, with a view that holds no shards yet or is `alone`. While the keyspace
    /// is closed it may instead return after a short wait, and will be asked again.
    fn visit(&self, alone: bool, work: &mut dyn FnMut(&mut Db));
}

/// For one who is alone in the keyspace already, and stays there until the file is written.
impl Source for RefCell<&mut Db<'_>> {
    fn visit(&self, _: bool, work: &mut dyn FnMut(&mut Db)) {
        work(&mut self.borrow_mut());
    }
}

/// Writes and syncs a file at `path`, in the place of any that is there, but does not sync its
/// directory. After an error there is no such file.
///
/// `at_cut` is called alone in the keyspace, at the moment that the file shows, unless there is an
/// error before that. Setting `cancel` ends the work soon, with an error.
pub fn write(
    source: &(impl Source + ?Sized),
    path: &Path,
    options: Options,
    aux: &[(&str, &[u8])],
    at_cut: impl FnOnce(&mut Db),
    cancel: &AtomicBool,
) -> io::Result<()> {
    let file = disk::private().write(true).create(true).truncate(true).open(path)?;
    let fill = |sink: Sink| {
        let mut writer = Writer::new(sink, options, aux)?;
        let visitor = Visitor { source, cancel };
        visitor.copy(visitor.cut(at_cut)?, &mut writer)?;
        writer.finish().map(drop)
    };
    let outcome = std::thread::scope(|scope| {
        let (steps, due) = sync_channel(MAX_UNSYNCED_STEPS);
        let syncer = std::thread::Builder::new().name("snapshot-sync".into());
        let syncer = syncer.spawn_scoped(scope, || keep_syncing(&file, due))?;
        let filled = fill(Sink { file: &file, cancel, steps, bytes_in_step: 0 });
        // The system reports a failed sync only once, so this error must not be lost.
        syncer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        filled.and_then(|()| file.sync_all())
    });
    outcome.inspect_err(|_| _ = std::fs::remove_file(path))
}

struct Visitor<'a, S: ?Sized> {
    source: &'a S,
    cancel: &'a AtomicBool,
}

impl<S: Source + ?Sized> Visitor<'_, S> {
    fn cut(&self, at_cut: impl FnOnce(&mut Db)) -> io::Result<Snapshot> {
        while self.visit(false, |db| db.clear_abandoned_snapshot(SLICE_BYTES / 4))? {}
        let snapshot = self.visit(true, |db| db.cut().inspect(|_| at_cut(db)))?;
        snapshot.ok_or_else(|| io::Error::other("another snapshot is under way"))
    }

    fn copy(&self, mut snapshot: Snapshot, writer: &mut Writer<Sink>) -> io::Result<()> {
        let sizes = snapshot.sizes().iter().enumerate().filter(|(_, size)| size.keys > 0);
        for (database, size) in sizes {
            writer.expect(database, size.keys, size.volatile)?;
        }
        let (options, now) = self.visit(false, |db| (db.options, db.now))?;
        let mut batch = Vec::new();
        loop {
            let is_walked = snapshot.is_walked();
            let budget = snapshot.collect(&mut batch, SLICE_BYTES);
            if !is_walked && budget > 0 {
                self.visit(false, |db| snapshot.walk(db, &mut batch, budget))?;
            }
            for Captured { database, entry } in batch.drain(..) {
                if let Some(usage) = Usage::of(&entry, &options, now) {
                    writer.usage(database, usage)?;
                }
                writer.entry(database, &entry)?;
            }
            if is_walked && budget > 0 {
                return Ok(());
            }
        }
    }

    fn visit<T>(&self, alone: bool, work: impl FnOnce(&mut Db) -> T) -> io::Result<T> {
        let (mut work, mut outcome) = (Some(work), None);
        loop {
            go_on(self.cancel)?;
            self.source.visit(alone, &mut |db| outcome = work.take().map(|work| work(db)));
            if let Some(outcome) = outcome {
                return Ok(outcome);
            }
        }
    }
}

struct Sink<'a> {
    file: &'a File,
    cancel: &'a AtomicBool,
    steps: SyncSender<()>,
    bytes_in_step: usize,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        go_on(self.cancel)?;
        let written = self.file.write(bytes)?;
        self.bytes_in_step += written;
        if self.bytes_in_step >= SYNC_STEP_BYTES {
            self.bytes_in_step = 0;
            self.steps.send(()).map_err(|_| io::Error::other("a sync has failed"))?;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn keep_syncing(file: &File, steps: Receiver<()>) -> io::Result<()> {
    while steps.recv().is_ok() {
        steps.try_iter().for_each(drop);
        file.sync_data()?;
    }
    Ok(())
}

fn go_on(cancel: &AtomicBool) -> io::Result<()> {
    if cancel.load(Relaxed) { Err(io::Error::other("the snapshot was cancelled")) } else { Ok(()) }
}
