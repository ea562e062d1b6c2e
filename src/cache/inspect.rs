//! Looking at what is cached, without loading a row or counting as a use of one.

use std::time::Duration;

use super::{Cache, CachedResource, Consistency, StoredRow};
use crate::clock::Moment;
use crate::engine::Cursor;
use crate::schema::{Key, Resource};

impl Cache {
    /// Shows `look` the keys among about `count` entries that could be served now, and returns where
    /// to go on. As with Redis's SCAN, zero is both the start and the end.
    pub fn scan(&self, from: Cursor, count: usize, mut look: impl FnMut(&Resource, Key)) -> Cursor {
        self.shared.rows.scan(from, count, |row| {
            if let Some(slot) = self.slots.get(usize::from(row.resource()))
                && let Ok(served) = &**slot.standing.load()
                && served.could_serve(row)
            {
                look(served.resource(), row.key());
            }
        })
    }

    /// The manual flush of every resource.
    pub fn forget_all(&self) {
        self.served().for_each(|served| served.forget(None));
    }
}

impl CachedResource {
    /// If the row is cached: what is left of its `ttl`, unless it is pinned or that is "never".
    pub fn time_to_live(&self, key: &Key) -> Option<Option<Duration>> {
        let left = |row: StoredRow| {
            Some(row.due_at()).filter(|&it| it != Moment::END_OF_TIME).map(|it| it - Moment::now())
        };
        self.shared.rows.peek(self.number, key, |row| self.could_serve(row).then(|| left(row)))?
    }

    fn could_serve(&self, row: StoredRow) -> bool {
        self.freshness.standard(Moment::now(), Consistency::Bounded).accepts(row.loaded_at())
    }
}
