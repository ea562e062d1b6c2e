//! A table of entries that knows the memory they hold, and where to look for expired ones.
//!
//! Entries are changed, added and removed only here, which is why none escapes a `capture`.

mod capture;
mod tray;

use rand::{Rng, RngExt};

use capture::Capture;
pub use tray::{Captured, Tray};

use super::table::{Backing, Place, Table};
use super::{Cursor, Entry, Millis};

/// Those of one segment.
struct Deadlines {
    count: u32,
    /// None of them lies outside these.
    earliest: Millis,
    latest: Millis,
}

impl Default for Deadlines {
    fn default() -> Self {
        Self { count: 0, earliest: Millis::MAX, latest: 0 }
    }
}

impl Deadlines {
    fn count_in(&mut self, entry: &Entry) {
        if let Some(deadline) = entry.deadline() {
            self.count += 1;
            self.earliest = self.earliest.min(deadline);
            self.latest = self.latest.max(deadline);
        }
    }

    fn count_out(&mut self, entry: &Entry) {
        if entry.deadline().is_some() {
            self.count -= 1;
            if self.count == 0 {
                *self = Self::default();
            }
        }
    }
}

impl Backing for Deadlines {
    type Slot = Entry;

    fn key<'a>(&'a self, entry: &'a Entry) -> &'a [u8] {
        entry.key()
    }

    fn prefetch(entry: &Entry) {
        entry.prefetch_start();
    }

    fn adopt(&mut self, entry: Entry, _: &mut Self) -> Entry {
        self.count_in(&entry);
        entry
    }

    fn footprint(&self) -> usize {
        0
    }
}

/// Sums over the entries, each of which is counted in on its way into the table and out on leaving.
#[derive(Default)]
struct Sums {
    bytes: usize,
    pinned_bytes: usize,
    volatile: usize,
    deadlines: u128,
}

impl Sums {
    fn count_in(&mut self, entry: &Entry) {
        let bytes = entry.footprint();
        self.bytes += bytes;
        self.pinned_bytes += bytes * usize::from(entry.is_pinned());
        if let Some(deadline) = entry.deadline() {
            self.volatile += 1;
            self.deadlines += u128::from(deadline);
        }
    }

    fn count_out(&mut self, entry: &Entry) {
        let bytes = entry.footprint();
        self.bytes -= bytes;
        self.pinned_bytes -= bytes * usize::from(entry.is_pinned());
        if let Some(deadline) = entry.deadline() {
            self.volatile -= 1;
            self.deadlines -= u128::from(deadline);
        }
    }
}

/// Expired entries are among these until they are removed.
#[derive(Default)]
pub struct Entries {
    table: Table<Deadlines>,
    capture: Option<Box<Capture>>,
    sums: Sums,
    /// The segment where the search for expired entries goes on.
    sweep_from: usize,
}

impl Entries {
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// How many entries have a deadline, and the sum of those.
    pub fn deadlines(&self) -> (usize, u128) {
        (self.sums.volatile, self.sums.deadlines)
    }

    pub fn used_bytes(&self) -> usize {
        self.sums.bytes + self.table.footprint()
    }

    pub fn pinned_bytes(&self) -> usize {
        self.sums.pinned_bytes
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, key: &[u8]) -> Option<Place> {
        self.table.find(hash, key)
    }

    pub fn get(&self, hash: u64, key: &[u8]) -> Option<&Entry> {
        self.find(hash, key).map(|place| self.at(place))
    }

    #[inline(always)]
    pub fn at(&self, place: Place) -> &Entry {
        self.table.at(place).1
    }

    /// As [`Table::prefetch`].
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.table.prefetch(hash);
    }

    /// As [`Table::guess`].
    #[inline]
    pub fn guess(&self, hash: u64) -> Option<&Entry> {
        self.table.guess(hash).map(|(_, entry)| entry)
    }

    /// Changes or replaces an entry, but not its key.
    pub fn edit<T>(&mut self, place: Place, edit: impl FnOnce(&mut Entry) -> T) -> T {
        self.table.edit(place, |deadlines, entry| {
            self.sums.count_out(entry);
            deadlines.count_out(entry);
            let is_ahead = self.capture.as_ref().is_some_and(|it| it.before_change(entry));
            let outcome = edit(entry);
            if is_ahead {
                entry.set_captured(true);
            }
            self.sums.count_in(entry);
            deadlines.count_in(entry);
            outcome
        })
    }

    /// Adds an entry whose key is absent.
    pub fn insert(&mut self, hash: u64, mut entry: Entry) -> Place {
        if self.capture.as_ref().is_some_and(|it| it.is_ahead(hash)) {
            entry.set_captured(true);
        }
        self.sums.count_in(&entry);
        self.table.insert(hash, |deadlines| {
            deadlines.count_in(&entry);
            entry
        })
    }

    pub fn remove(&mut self, place: Place) -> Entry {
        let mut entry = self.table.remove(place, |deadlines, entry| {
            deadlines.count_out(&entry);
            entry
        });
        self.sums.count_out(&entry);
        if let Some(capture) = &self.capture {
            capture.before_change(&mut entry);
        }
        entry
    }

    pub fn random(&self, rng: &mut impl Rng) -> Option<&Entry> {
        self.table.random(rng).map(|place| self.at(place))
    }

    /// All entries from a random place on, or only those that have a deadline.
    pub fn sample(&self, rng: &mut impl Rng, volatile: bool) -> impl Iterator<Item = &Entry> {
        let entries =
            self.table.sample(rng.random(), move |deadlines, _| !volatile || deadlines.count > 0);
        entries.filter(move |entry| !volatile || entry.deadline().is_some())
    }

    /// All entries from a random place on, but for segments that are known to have wholly expired.
    pub fn sample_hopeful(&self, now: Millis) -> impl Iterator<Item = &Entry> {
        self.table
            .sample(rand::random(), move |it, len| it.latest >= now || len > it.count as usize)
    }

    /// As [`Table::scan_counting`]. Expired entries are counted, but not shown.
    pub fn scan<'a>(
        &'a self,
        from: Cursor,
        count: usize,
        now: Millis,
        mut look: impl FnMut(&'a Entry),
    ) -> (Cursor, usize) {
        self.table.scan_counting(from, count, |_, entry| {
            if !entry.is_expired(now) {
                look(entry);
            }
        })
    }

    /// The next segment, in turn, that may hold an expired entry.
    pub fn due_segment(&self, now: Millis) -> Option<usize> {
        let mut segments = self.table.segments_from(self.sweep_from);
        segments.find(|(_, deadlines, _)| deadlines.earliest < now).map(|(index, ..)| index)
    }

    /// Takes the expired entries out of the next due segment. Also tells how many it looked at.
    pub fn take_expired(&mut self, now: Millis) -> (Vec<Entry>, usize) {
        let Some(segment) = self.due_segment(now) else {
            return (Vec::new(), 0);
        };
        self.sweep_from = segment + 1;
        self.table.thin_out(segment, |deadlines, entries| {
            let seen = entries.len();
            entries.iter().for_each(Entry::prefetch_start);
            let mut expired = entries.remove_if(|entry| entry.is_expired(now));
            expired.iter().for_each(|entry| self.sums.count_out(entry));
            if let Some(capture) = &self.capture {
                expired.iter_mut().for_each(|entry| _ = capture.before_change(entry));
            }
            *deadlines = Deadlines::default();
            entries.iter().for_each(|entry| deadlines.count_in(entry));
            (expired, seen)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Kind, hash_of};

    #[test]
    fn a_segment_whose_deadlines_have_gone_is_no_longer_searched() {
        let mut entries = Entries::default();
        let keys: Vec<_> = (0..5000_u32).map(u32::to_le_bytes).collect();
        for key in &keys {
            entries.insert(hash_of(key), Entry::new(Kind::String, key, b"", Some(1)));
        }

        for (nth, key) in keys.iter().enumerate() {
            assert!(entries.due_segment(2).is_some());
            let place = entries.find(hash_of(key), key).unwrap();
            match nth % 2 {
                0 => drop(entries.remove(place)),
                _ => entries.edit(place, |entry| entry.set_deadline(None)),
            }
        }

        assert_eq!(entries.due_segment(2), None);
    }
}
