//! What a write asks for, and which statement that comes to once the row is locked.
//!
//! A value that equals what the row already shows is left as it is stored. So a row that was read
//! can always be written back, even where JSON cannot tell two stored values apart.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::value::RawValue;

use super::value::{Members, is_same, members, without_byte_order_mark};
use super::{Column, ETag, Generation, Key, KeyError, KeyType, Resource, TagList, scalar_text};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error("the body is not the JSON that this request takes: {0}")]
    Malformed(String),
    #[error("the resource has no column \"{0}\"")]
    UnknownColumn(String),
    #[error("the body gives column \"{0}\" twice")]
    RepeatedColumn(String),
    #[error("column \"{column}\" takes {expected}")]
    WrongType { column: String, expected: &'static str },
    #[error("key column \"{0}\" would not have the value that the path gives it")]
    KeyMismatch(String),
    #[error("key column \"{0}\" needs a value")]
    NullKey(String),
    #[error("the row could not be read back: {0}")]
    Unaddressable(KeyError),
    #[error("there is no row with this key")]
    NoRow,
    #[error("the row is not in the state that the request's condition names")]
    ConditionFailed,
    #[error("a trigger or a row policy kept the write from happening")]
    Skipped,
    #[error("the write would leave a row outside the resource")]
    Outside,
    /// With the row's place in the body's array.
    #[error("{1}")]
    InRow(usize, Box<WriteError>),
    #[error("all rows must have the same members, and \"{0}\" is in only some")]
    Ragged(String),
    #[error("two rows of the body would be merged into the same one")]
    MergedTwice,
    #[error("the body has more than {0} {1}")]
    TooLarge(usize, &'static str),
    #[error("a PATCH or DELETE needs a filter")]
    NoFilter,
    #[error("the write would affect {0} rows, and not one")]
    NotSingle(u64),
    #[error("the write would affect {0} rows, which is more than max-affected")]
    TooManyAffected(u64),
    #[error("statement {0} of the query found no row, so nothing was changed")]
    NoEffect(usize),
}

#[derive(Debug)]
pub struct Write {
    pub action: Action,
    pub conditions: Conditions,
}

#[derive(Debug)]
pub enum Action {
    /// Makes the row as given, whether or not it exists.
    Put {
        key: Key,
        /// The key's parts as the path has them, in the letter case that a new row gets.
        spelled: Vec<String>,
        fields: Fields,
    },
    Patch(Key, Fields),
    Delete(Key),
}

/// The values of `If-Match` and `If-None-Match`.
#[derive(Debug, Default)]
pub struct Conditions {
    pub if_match: Option<Vec<u8>>,
    pub if_none_match: Option<Vec<u8>>,
}

impl Conditions {
    pub fn if_match_holds(&self, etag: Option<ETag>) -> bool {
        let matches = |tags| etag.is_some_and(|etag| TagList(tags).matches_strongly(etag));
        self.if_match.as_deref().is_none_or(matches)
    }

    pub fn if_none_match_holds(&self, etag: Option<ETag>) -> bool {
        let differs = |tags| etag.is_none_or(|etag| !TagList(tags).matches_weakly(etag));
        self.if_none_match.as_deref().is_none_or(differs)
    }
}

/// The members of a body, each an exposed column, with their JSON untouched.
#[derive(Debug)]
pub struct Fields(HashMap<String, Box<RawValue>>);

impl Fields {
    pub fn parse(resource: &Resource, body: &[u8]) -> Result<Self, WriteError> {
        let Members(members) = serde_json::from_slice(without_byte_order_mark(body))
            .map_err(|error| WriteError::Malformed(error.to_string()))?;
        let mut fields = HashMap::new();
        for (name, value) in members {
            if resource.position(&name).is_none() {
                return Err(WriteError::UnknownColumn(name));
            } else if fields.insert(name.clone(), value.to_owned()).is_some() {
                return Err(WriteError::RepeatedColumn(name));
            }
        }
        Ok(Self(fields))
    }

    fn get(&self, column: &Column) -> Option<&RawValue> {
        self.0.get(&column.name).map(AsRef::as_ref)
    }
}

/// The statement that a write comes to.
#[derive(Debug)]
pub enum Step<'a> {
    Insert(Vec<(&'a Column, Assignment<'a>)>),
    Update(&'a Key, Vec<(&'a Column, Assignment<'a>)>),
    Delete(&'a Key),
}

impl<'a> Step<'a> {
    pub fn key(&self) -> Option<&'a Key> {
        match self {
            Self::Insert(_) => None,
            Self::Update(key, _) | Self::Delete(key) => Some(key),
        }
    }

    /// Whether it gives any of these columns a new value.
    pub fn sets_any(&self, columns: &[Column]) -> bool {
        let mut changed =
            self.assignments().iter().filter(|it| !matches!(it.1, Assignment::Unchanged));
        changed.any(|(column, _)| columns.contains(column))
    }

    pub fn assignments(&self) -> &[(&'a Column, Assignment<'a>)] {
        match self {
            Self::Insert(assignments) | Self::Update(_, assignments) => assignments,
            Self::Delete(_) => &[],
        }
    }
}

#[derive(Debug)]
pub enum Assignment<'a> {
    /// A value from the body, of a kind that the column takes.
    Json(Cow<'a, RawValue>),
    /// A part of the key in the path.
    KeyPart(&'a str),
    Default,
    /// Set to itself, so that triggers fire as they would for any update.
    Unchanged,
}

impl Write {
    /// The row to lock before [`Write::plan`].
    pub fn key(&self) -> &Key {
        let (Action::Put { key, .. } | Action::Patch(key, _) | Action::Delete(key)) = &self.action;
        key
    }

    /// Decides what to run, given the JSON of the locked row if there is one.
    pub fn plan<'a>(
        &'a self,
        resource: &'a Resource,
        current: Option<&str>,
    ) -> Result<Step<'a>, WriteError> {
        let etag = current.map(ETag::of);
        if !self.conditions.if_match_holds(etag) || !self.conditions.if_none_match_holds(etag) {
            return Err(WriteError::ConditionFailed);
        }
        let stored = current.map(members).unwrap_or_default();
        let (fields, path) = match (&self.action, current) {
            (Action::Patch(..) | Action::Delete(_), None) => return Err(WriteError::NoRow),
            (Action::Delete(key), Some(_)) => return Ok(Step::Delete(key)),
            (Action::Patch(_, fields), _) => (fields, None),
            (Action::Put { key, spelled, fields }, _) => (fields, Some((key, spelled))),
        };

        let mut assignments = Vec::new();
        for column in &resource.columns {
            let key_position = resource.key.iter().position(|it| it.name == column.name);
            let cell = Cell {
                column,
                given: fields.get(column),
                stored: stored.get(&column.name).copied(),
            };
            let assignment = match path.zip(key_position) {
                Some(((key, spelled), at)) => cell.by_path(match column.key_type {
                    KeyType::CaselessAscii => &spelled[at],
                    _ => key.parts().nth(at).expect("a part for each key column"),
                })?,
                None => {
                    // An omitted column is reset, unless that would give the row a new identity.
                    let resets =
                        path.is_some() && !resource.table.primary_key.contains(&column.name);
                    cell.by_body(key_position.is_some(), resets)?
                }
            };
            assignments.extend(assignment.map(|assignment| (column, assignment)));
        }
        Ok(match current {
            Some(_) => Step::Update(self.key(), assignments),
            None => Step::Insert(assignments),
        })
    }

    /// The key of the row that was written, which must be one that the row can be read by.
    pub fn written_key(&self, resource: &Resource, json: &str) -> Result<Option<Key>, WriteError> {
        let written = resource.key_of(json)?;
        // The column may have rounded the path's key, or a trigger replaced it.
        if let (Action::Put { key, .. }, Some(written)) = (&self.action, &written) {
            let mut parts = resource.key.iter().zip(key.parts().zip(written.parts()));
            let moved = parts.find(|(column, (asked, written))| {
                column.key_type != KeyType::Loose && asked != written
            });
            if let Some((column, _)) = moved {
                return Err(WriteError::KeyMismatch(column.name.clone()));
            }
        }
        Ok(written)
    }
}

impl Resource {
    /// The key of a written row, which must be valid. An array or a record has a key that its JSON
    /// does not spell.
    pub fn key_of(&self, json: &str) -> Result<Option<Key>, WriteError> {
        let (row, mut parts) = (members(json), Vec::new());
        for column in &self.key {
            match row.get(&column.name).filter(|value| value.get() != "null") {
                Some(value) => parts.push(scalar_text(value)),
                None => return Err(WriteError::NullKey(column.name.clone())),
            }
        }
        let parts: Option<Vec<String>> = parts.into_iter().collect();
        let key = parts.filter(|it| !it.is_empty()).map(|parts| self.parse_key(parts));
        key.transpose().map_err(WriteError::Unaddressable)
    }

    /// Holds what a write has put into unique columns to their rules, by which it will be looked up.
    pub fn check_unique_values(
        &self,
        json: &str,
        was_set: impl Fn(&[Column]) -> bool,
    ) -> Result<(), WriteError> {
        let mut ruled = self.alternates.iter().filter(|it| it.has_rules() && was_set(&it.key));
        ruled.try_for_each(|alternate| match alternate.key_of(json) {
            Ok(_) | Err(WriteError::NullKey(_)) => Ok(()),
            Err(error) => Err(error),
        })
    }
}

/// One column of a write: what the body gives it, and what the row has, if there is one.
struct Cell<'a, 'row> {
    column: &'a Column,
    given: Option<&'a RawValue>,
    stored: Option<&'row RawValue>,
}

impl<'a> Cell<'a, '_> {
    fn is_unchanged(&self) -> bool {
        self.given.zip(self.stored).is_some_and(|(given, stored)| is_same(given, stored))
    }

    /// For a key column of a PUT, whose body may repeat the path but not contradict it.
    fn by_path(&self, part: &'a str) -> Result<Option<Assignment<'a>>, WriteError> {
        let key_type = &self.column.key_type;
        let agrees = |given| {
            scalar_text(given).is_some_and(|it| key_type.canonical(&it) == key_type.canonical(part))
        };
        if !self.is_unchanged() && !self.given.is_none_or(agrees) {
            return Err(WriteError::KeyMismatch(self.column.name.clone()));
        }
        let is_set = self.stored.is_none() && self.column.generation != Generation::Computed;
        Ok(is_set.then_some(Assignment::KeyPart(part)))
    }

    fn by_body(&self, is_key: bool, resets: bool) -> Result<Option<Assignment<'a>>, WriteError> {
        Ok(match (self.column.generation, self.given) {
            (Generation::Computed, _) => None,
            (Generation::IdentityAlways, _) if !is_key || self.is_unchanged() => None,
            (_, Some(_)) if self.is_unchanged() => Some(Assignment::Unchanged),
            (_, Some(given)) => Some(Assignment::Json(self.column.checked(given)?)),
            (Generation::None, None) if resets && self.stored.is_some() => {
                Some(Assignment::Default)
            }
            (_, None) => None,
        })
    }
}
