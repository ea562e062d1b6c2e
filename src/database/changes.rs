//! What the change log said, and which keys of a resource that touches.

use std::collections::HashMap;

use crate::schema::{Key, Resource};

/// With more rows than this in one read, dropping a table's entries is quicker than finding each.
pub const MAX_ROWS_PER_READ: i64 = 10_000;

/// The logged columns of one version of a row, as text; `None` is SQL's null.
pub type LoggedRow = HashMap<String, Option<String>>;

#[derive(Debug, PartialEq, Eq)]
pub enum Changes {
    /// For each relation that changed, its rows before and after, or `None` for any or all of them.
    Known(HashMap<String, Option<Vec<LoggedRow>>>),
    /// Anything may have changed.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Touched {
    Keys(Vec<Key>),
    All,
    /// A logged key is not of the type that Levee believes the column to have.
    Unreadable,
}

impl Changes {
    pub fn none() -> Self {
        Self::Known(HashMap::new())
    }

    pub fn touched(&self, resource: &Resource) -> Option<Touched> {
        let Self::Known(relations) = self else {
            return Some(Touched::All);
        };
        let mut keys = Vec::new();
        let own = resource.table.relations.iter();
        for rows in own.filter_map(|relation| relations.get(relation)) {
            let Some(rows) = rows.as_ref().filter(|_| !resource.key.is_empty()) else {
                return Some(Touched::All);
            };
            for row in rows {
                let values = resource.key.iter().map(|column| row.get(&column.name));
                let Some(values) = values.collect::<Option<Vec<_>>>() else {
                    return Some(Touched::All);
                };
                // A row with a null in its key has no address, and so no entry.
                if values.iter().all(|value| value.is_some()) {
                    match resource.parse_key(values.into_iter().flatten()) {
                        Ok(key) => keys.push(key),
                        Err(_) => return Some(Touched::Unreadable),
                    }
                }
            }
        }
        keys.dedup();
        match (keys.is_empty(), resource.has_canonical_keys()) {
            (true, _) => None,
            (false, true) => Some(Touched::Keys(keys)),
            (false, false) => Some(Touched::All),
        }
    }
}
