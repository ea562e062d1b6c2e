//! How rows are laid out in the engine, and how the memory is shared out.
//!
//! ```text
//! key:    resource number (2 bytes) | canonical key
//! value:  loaded at (8 bytes) | due at (8) | entity tag (8) | JSON
//! ```
//!
//! A *placeholder* is an entry that was loaded long ago and has no JSON. It is never served. It
//! keeps a key's heat and pin while the row is waiting to be loaded again.

use bytes::Bytes;
use smallvec::SmallVec;

use crate::clock::Moment;
use crate::engine::{self, Cursor, Entry, Store, Usage};
use crate::schema::{ETag, Key, Row};

const JSON_OFFSET: usize = 24;
/// More would cost each store and invalidation more than they save readers.
const MAX_READ_STRIPES: usize = 32;
/// A row larger than this share of the memory is served but not kept: it would displace too much.
const MAX_ROW_SHARE: usize = 8;
/// Of the memory. New pins stop short of the limit, so that pinned rows have room to grow.
const MAX_PINNED_PERCENT: usize = 50;
const NEW_PINS_PERCENT: usize = 45;

pub struct Rows(Store);

/// The times of a row's life.
#[derive(Clone, Copy)]
pub struct Term {
    pub loaded_at: Moment,
    /// When its `ttl` is over.
    pub due_at: Moment,
    /// When it can be of no more use, even as a last resort.
    pub dropped_at: Option<Moment>,
}

/// An entry that is ready to be stored.
pub struct NewRow(Entry);

impl NewRow {
    pub fn new(resource: u16, key: &Key, row: &Row, term: Term) -> Self {
        let parts =
            [&term.loaded_at.to_bytes()[..], &term.due_at.to_bytes(), &row.etag.0, &row.json];
        Self(Entry::tight(&engine_key(resource, key), &parts, term.dropped_at.map(Moment::millis)))
    }

    pub fn placeholder(resource: u16, key: &Key, uses: u8) -> Self {
        let long_ago = Moment::LONG_AGO.to_bytes();
        let entry = Entry::tight(&engine_key(resource, key), &[&long_ago[..]; 3], None);
        entry.heat().set(uses.into(), 0);
        Self(entry)
    }

    pub fn footprint(&self) -> usize {
        self.0.footprint()
    }
}

/// A row in place, under its shard's lock.
#[derive(Clone, Copy)]
pub struct StoredRow<'a>(&'a Entry);

impl<'a> StoredRow<'a> {
    pub fn etag(self) -> ETag {
        ETag(self.word(16))
    }

    pub fn json(self) -> &'a [u8] {
        &self.0.bytes()[JSON_OFFSET..]
    }

    /// The JSON, if it is short enough to copy while the lock is held.
    pub fn short_json(self) -> Option<&'a [u8]> {
        self.0.is_inline().then(|| self.json())
    }

    pub fn to_row(self) -> Row {
        let json = match self.0.shared_bytes() {
            Some(value) => value.slice(JSON_OFFSET..),
            None => Bytes::copy_from_slice(self.json()),
        };
        Row { json, etag: self.etag() }
    }

    pub(super) fn resource(self) -> u16 {
        u16::from_be_bytes([self.0.key()[0], self.0.key()[1]])
    }

    pub(super) fn key(self) -> Key {
        Key::from_bytes(&self.0.key()[2..])
    }

    pub(super) fn loaded_at(self) -> Moment {
        Moment::from_bytes(self.word(0))
    }

    pub(super) fn due_at(self) -> Moment {
        Moment::from_bytes(self.word(8))
    }

    pub(super) fn is_placeholder(self) -> bool {
        self.loaded_at() == Moment::LONG_AGO
    }

    pub(super) fn is_pinned(self) -> bool {
        self.0.is_pinned()
    }

    pub(super) fn footprint(self) -> usize {
        self.0.footprint()
    }

    pub(super) fn usage(self, now: Moment) -> Usage {
        self.0.heat().usage(now.millis())
    }

    fn word(self, offset: usize) -> [u8; 8] {
        let word = self.0.bytes()[offset..].first_chunk();
        *word.expect("every value starts with three words")
    }
}

impl Rows {
    pub fn new(memory_bytes: usize, readers: usize) -> Self {
        Self(Store::new(memory_bytes, readers.min(MAX_READ_STRIPES)))
    }

    /// For its totals, and to reserve memory.
    pub fn engine(&self) -> &Store {
        &self.0
    }

    /// Looks on a client's behalf, which counts as a use.
    pub fn read<T>(
        &self,
        resource: u16,
        key: &Key,
        now: Moment,
        look: impl FnOnce(StoredRow) -> T,
    ) -> Option<T> {
        self.0.read(&engine_key(resource, key), now.millis(), |entry| look(StoredRow(entry)))
    }

    /// As [`super::Cache::prefetch`].
    pub fn prefetch<'k>(&self, keys: impl Iterator<Item = (usize, &'k [u8])>) {
        self.0
            .prefetch(keys.map(|(resource, text)| engine_key(resource as u16, &Key::guess(text))));
    }

    pub fn peek<T>(
        &self,
        resource: u16,
        key: &Key,
        look: impl FnOnce(StoredRow) -> T,
    ) -> Option<T> {
        self.0.peek(&engine_key(resource, key), now(), |entry| look(StoredRow(entry)))
    }

    /// What `pick` makes of every resource's rows, a few hundred at a time, with no lock held in
    /// between.
    pub fn walk<T>(&self, pick: impl Fn(StoredRow) -> Option<T>) -> impl Iterator<Item = Vec<T>> {
        let mut cursor = Some(Cursor::default());
        std::iter::from_fn(move || {
            let mut picked = Vec::new();
            cursor = self.0.walk(cursor?, now(), |entry| picked.extend(pick(StoredRow(entry))));
            Some(picked)
        })
    }

    pub fn scan(&self, from: Cursor, count: usize, mut look: impl FnMut(StoredRow)) -> Cursor {
        self.0.scan(from, count, now(), |entry| look(StoredRow(entry)))
    }

    pub fn is_too_large(&self, row: &Row) -> bool {
        row.json.len() > self.0.memory_bytes() / MAX_ROW_SHARE
    }

    pub fn may_add_pin(&self, bytes: usize) -> bool {
        self.0.pinned_bytes() + bytes <= self.0.memory_bytes() / 100 * NEW_PINS_PERCENT
    }

    pub fn may_keep_pin(&self, more_bytes: usize) -> bool {
        self.0.pinned_bytes() + more_bytes <= self.0.memory_bytes() / 100 * MAX_PINNED_PERCENT
    }

    /// Call [`Rows::evict`] afterwards, once other locks are released, or make room first.
    pub fn store(&self, row: NewRow, pinned: bool) {
        self.0.insert(row.0.pinned(pinned), now());
    }

    pub fn remove(&self, resource: u16, key: &Key) {
        self.0.remove(&engine_key(resource, key), now());
    }

    pub fn evict(&self) {
        self.0.evict(now());
    }

    /// Frees `bytes` at the cost of rows that are not hot, and were loaded before `since`.
    pub fn make_room(&self, bytes: usize, since: Moment) -> bool {
        let now = now();
        let may_go = |entry: &Entry| {
            StoredRow(entry).loaded_at() < since && !entry.heat().usage(now).is_hot()
        };
        self.0.make_room(bytes, now, may_go)
    }

    /// Frees up to `bytes` at the cost of entries that have no uses left to their name, and are idle.
    pub fn free_unused(&self, bytes: usize, idle_seconds: u32) {
        let now = now();
        self.0.make_room(bytes, now, |entry| {
            let usage = entry.heat().usage(now);
            usage.uses == 0 && usage.idle_seconds >= idle_seconds
        });
    }

    pub fn expire(&self) -> usize {
        self.0.expire(now())
    }
}

fn now() -> engine::Millis {
    Moment::now().millis()
}

fn engine_key(resource: u16, key: &Key) -> SmallVec<[u8; 64]> {
    let mut bytes = SmallVec::from_slice(&resource.to_be_bytes());
    bytes.extend_from_slice(key.as_bytes());
    bytes
}
