//! Takes an RDB file into the keyspace. Nothing is evicted, announced or journaled for it.

use std::io::BufRead;

use crate::engine::{Db, Entry, Hint, LOOKAHEAD};
use crate::rdb::{Error, Key, Problem, Reader};

/// What becomes of a key that is past its deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expired {
    Skip,
    /// For the base of an append-only file, whose later records may have found the key alive.
    Keep,
}

#[derive(Debug)]
pub struct Loaded {
    pub skipped_keys: u64,
    /// How long the RDB is. A source that was lent has been read exactly so far.
    pub bytes: u64,
}

/// The view must be alone. After an error it has some of the keys, and is not to be used.
pub fn load(source: impl BufRead, db: &mut Db, expired: Expired) -> Result<Loaded, Error> {
    let mut reader = Reader::new(source, db.limits())?;
    let (mut batch, mut skipped_keys) = (Vec::with_capacity(LOOKAHEAD), 0);
    while let Some(key) = reader.next().transpose()? {
        if expired == Expired::Skip && key.entry.is_expired(db.now) {
            skipped_keys += 1;
            continue;
        }
        batch.push((reader.record_offset(), key));
        if batch.len() == LOOKAHEAD {
            store(db, &mut batch)?;
        }
    }
    store(db, &mut batch)?;
    Ok(Loaded { skipped_keys, bytes: reader.offset() })
}

/// Each key is with its offset. Several at once, so that their tables' cache misses overlap.
fn store(db: &mut Db, batch: &mut Vec<(u64, Key)>) -> Result<(), Error> {
    for (_, key) in batch.iter() {
        db.prefetch_place(Hint::new(key.database, key.entry.key()));
    }
    batch.drain(..).try_for_each(|(offset, Key { database, entry, usage })| {
        let reinstate = |db: &mut Db| {
            let (policy, now) = (db.options.policy, db.now);
            let entry = db.reinstate(entry)?;
            if let Some(usage) = usage {
                usage.apply(entry, policy, now);
            }
            Ok(())
        };
        db.within(database, reinstate).map_err(|entry: Entry| Error {
            offset,
            key: Some((database as u64, entry.key().into())),
            problem: Problem::REPEATED_KEY,
        })
    })
}
