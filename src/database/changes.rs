//! What the change log said, and which keys and values of a resource that touches.

use std::collections::HashMap;

use crate::schema::{Key, KeyError, Resource, Table};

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

/// What some changes do to one resource.
#[derive(Debug)]
pub struct Effect {
    pub rows: Touched,
    /// By each of its other unique columns.
    pub alternates: Vec<Touched>,
    /// What the rows had or have in the exposed columns that are logged, as positions and canonical
    /// values, if that is known.
    pub values: Option<Vec<(usize, String)>>,
}

impl Effect {
    /// Of a change that is known to be no smaller.
    pub fn of(rows: Touched, resource: &Resource) -> Self {
        let others = if matches!(rows, Touched::Keys { .. }) { &Touched::Unplaced } else { &rows };
        Self { alternates: vec![others.clone(); resource.alternates.len()], rows, values: None }
    }

    pub fn is_unreadable(&self) -> bool {
        self.rows == Touched::Unreadable || self.alternates.contains(&Touched::Unreadable)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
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

    /// How many times a row of the table changed, if that is known.
    pub fn count(&self, table: &Table) -> Option<usize> {
        let Self::Known(relations) = self else {
            return None;
        };
        let own = table.relations.iter().filter_map(|relation| relations.get(relation));
        own.map(|changes| changes.as_ref().map(Vec::len)).sum()
    }

    pub fn effect(&self, resource: &Resource) -> Option<Effect> {
        let Self::Known(relations) = self else {
            return Some(Effect::of(Touched::Doubt, resource));
        };
        let mut changes = Vec::new();
        for own in resource.table.relations.iter().filter_map(|it| relations.get(it)) {
            match own {
                Some(own) => changes.extend(own),
                None => return Some(Effect::of(Touched::All, resource)),
            }
        }
        let by_alternate =
            |keyed: &Resource| match keyed.watched().map(|()| touched(&changes, keyed)) {
                Ok(Ok(touched)) => touched,
                // Unlike a key, a unique column may well hold what is too long to ask for.
                Ok(Err(KeyError::TooLong)) | Err(_) => Touched::Unplaced,
                Ok(Err(_)) => Touched::Unreadable,
            };
        (!changes.is_empty()).then(|| Effect {
            rows: touched(&changes, resource).unwrap_or(Touched::Unreadable),
            alternates: resource.alternates.iter().map(|it| by_alternate(it)).collect(),
            values: values(&changes, resource),
        })
    }
}

fn touched(changes: &[&LoggedChange], resource: &Resource) -> Result<Touched, KeyError> {
    let mut keys = Vec::new();
    for row in changes.iter().copied().flatten().flatten() {
        let values = resource.key.iter().map(|column| row.get(&column.name));
        let Some(values) = values.collect::<Option<Vec<_>>>() else {
            return Ok(Touched::All);
        };
        // A row with a null in its key has no address, and so no entry.
        if !values.is_empty() && values.iter().all(|value| value.is_some()) {
            keys.push(resource.parse_stored_key(values.into_iter().flatten())?);
        }
    }
    keys.dedup();
    let deletes = changes.iter().filter(|[_, after]| after.is_none()).count();
    Ok(match keys.is_empty() || resource.has_canonical_keys() {
        true => Touched::Keys { keys, deletes },
        false => Touched::Unplaced,
    })
}

/// There are none if a column is missing, or holds what is not of its type.
fn values(changes: &[&LoggedChange], resource: &Resource) -> Option<Vec<(usize, String)>> {
    let mut values = Vec::new();
    for (at, column) in resource.columns.iter().enumerate().filter(|(_, it)| resource.is_logged(it))
    {
        for row in changes.iter().copied().flatten().flatten() {
            // A null equals nothing.
            if let Some(value) = row.get(&column.name)? {
                values.push((at, column.key_type.canonical(value)?.into_owned()));
            }
        }
    }
    values.sort_unstable();
    values.dedup();
    Some(values)
}
