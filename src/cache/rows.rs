//! How rows are laid out in the engine.
//!
//! ```text
//! key:    resource number (2 bytes) | canonical key
//! value:  loaded at (8 bytes) | entity tag (8) | JSON
//! ```

use bytes::Bytes;
use smallvec::SmallVec;

use crate::clock::Moment;
use crate::engine::{self, Engine, Entry, Value};
use crate::schema::{ETag, Key, Row};

const JSON_OFFSET: usize = 16;
/// More would cost each store and invalidation more than they save readers.
const MAX_READ_STRIPES: usize = 32;
/// A row larger than this share of the memory is served but not kept: it would displace too much.
const MAX_ROW_SHARE: usize = 8;

pub struct Rows(Engine);

/// A row in place, under its shard's lock.
#[derive(Clone, Copy)]
pub struct StoredRow<'a>(Value<'a>);

impl<'a> StoredRow<'a> {
    pub fn etag(self) -> ETag {
        ETag(self.word(8))
    }

    /// The JSON, if it is short enough to copy while the lock is held.
    pub fn short_json(self) -> Option<&'a [u8]> {
        match self.0 {
            Value::Inline(value) => Some(&value[JSON_OFFSET..]),
            Value::Shared(_) => None,
        }
    }

    pub fn to_row(self) -> Row {
        let json = match self.0 {
            Value::Inline(value) => Bytes::copy_from_slice(&value[JSON_OFFSET..]),
            Value::Shared(value) => value.slice(JSON_OFFSET..),
        };
        let etag = self.etag();
        Row { json, etag }
    }

    pub(super) fn loaded_at(self) -> Moment {
        Moment::from_bytes(self.word(0))
    }

    fn word(self, offset: usize) -> [u8; 8] {
        let word = self.0.bytes()[offset..].first_chunk();
        *word.expect("every value starts with two words")
    }
}

impl Rows {
    pub fn new(memory_bytes: usize, readers: usize) -> Self {
        Self(Engine::new(engine::Options {
            memory_bytes,
            read_stripes: readers.min(MAX_READ_STRIPES),
        }))
    }

    pub fn read<T>(
        &self,
        resource: u16,
        key: &Key,
        now: Moment,
        look: impl FnOnce(StoredRow) -> T,
    ) -> Option<T> {
        let look = |entry: &Entry| look(StoredRow(entry.value()));
        self.0.read(&engine_key(resource, key), now.millis(), look)
    }

    /// Call [`Rows::evict`] afterwards, once other locks are released.
    pub fn store(
        &self,
        resource: u16,
        key: &Key,
        row: &Row,
        loaded_at: Moment,
        expires_at: Option<Moment>,
    ) {
        if row.json.len() > self.0.memory_bytes() / MAX_ROW_SHARE {
            return self.remove(resource, key, loaded_at);
        }
        let parts = [&loaded_at.to_bytes()[..], &row.etag.0, &row.json];
        let entry = Entry::new(&engine_key(resource, key), &parts, expires_at.map(Moment::millis));
        self.0.insert(entry, loaded_at.millis());
    }

    pub fn remove(&self, resource: u16, key: &Key, now: Moment) {
        self.0.remove(&engine_key(resource, key), now.millis());
    }

    pub fn evict(&self, now: Moment) {
        self.0.evict(now.millis());
    }

    pub fn expire(&self, now: Moment) -> usize {
        self.0.expire(now.millis())
    }
}

fn engine_key(resource: u16, key: &Key) -> SmallVec<[u8; 64]> {
    let mut bytes = SmallVec::from_slice(&resource.to_be_bytes());
    bytes.extend_from_slice(key.as_bytes());
    bytes
}
