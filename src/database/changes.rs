//! What the change log said, and which keys of a resource that touches.

use std::collections::HashMap;

use crate::schema::{Key, Resource, Table};

/// With more rows than this in one read, dropping a table's entries is quicker than finding each.
pub const MAX_ROWS_PER_READ: i64 = 10_000;

/// The logged columns of one version of a row, as text; `None` is SQL's null.
pub type LoggedRow = HashMap<String, Option<String>>;

/// A row before and after a change. An insert lacks the one, and a delete the other.
pub type LoggedChange = [Option<LoggedRow>; 2];

#[derive(Debug, PartialEq, Eq)]
pub enum Changes {
    /// For each relation that changed, its changes, or `None` for any or all of its rows.
    Known(HashMap<String, Option<Vec<LoggedChange>>>),
    /// Anything may have changed, or nothing.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Touched {
    /// The keys of the rows before and after, and how many of the changes were deletes.
    Keys { keys: Vec<Key>, deletes: usize },
    /// A few rows, whose entries cannot be found: their keys have many spellings, or no log.
    Unplaced,
    /// The whole table, as by an import or a truncation.
    All,
    /// A logged key is not of the type that Levee believes the column to have.
    Unreadable,
    /// No change is known, and some may have been missed.
    Doubt,
}

impl Changes {
    pub fn none() -> Self {
        Self::Known(HashMap::new())
    }

    /// Whether just one row of the table changed, and only once.
    pub fn is_single(&self, table: &Table) -> bool {
        let Self::Known(relations) = self else {
            return false;
        };
        let mut own = table.relations.iter().filter_map(|relation| relations.get(relation));
        matches!((own.next(), own.next()), (Some(Some(changes)), None) if changes.len() == 1)
    }

    pub fn touched(&self, resource: &Resource) -> Option<Touched> {
        let Self::Known(relations) = self else {
            return Some(Touched::Doubt);
        };
        let (mut keys, mut deletes) = (Vec::new(), 0);
        let own = resource.table.relations.iter();
        for changes in own.filter_map(|relation| relations.get(relation)) {
            let Some(changes) = changes.as_ref().filter(|_| !resource.key.is_empty()) else {
                return Some(Touched::All);
            };
            deletes += changes.iter().filter(|[_, after]| after.is_none()).count();
            for row in changes.iter().flatten().flatten() {
                let values = resource.key.iter().map(|column| row.get(&column.name));
                let Some(values) = values.collect::<Option<Vec<_>>>() else {
                    return Some(Touched::All);
                };
                // A row with a null in its key has no address, and so no entry.
                if values.iter().all(|value| value.is_some()) {
                    match resource.parse_stored_key(values.into_iter().flatten()) {
                        Ok(key) => keys.push(key),
                        Err(_) => return Some(Touched::Unreadable),
                    }
                }
            }
        }
        keys.dedup();
        match (keys.is_empty(), resource.has_canonical_keys()) {
            (true, _) => None,
            (false, true) => Some(Touched::Keys { keys, deletes }),
            (false, false) => Some(Touched::Unplaced),
        }
    }
}
