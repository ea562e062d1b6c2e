//! What a write asks for, and which statement that comes to once the row is locked.
//!
//! A value that equals what the row already shows is left as it is stored. So a row that was read
//! can always be written back, even where JSON cannot tell two stored values apart.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::value::{checked, is_same, members, without_byte_order_mark};
use super::{Column, ETag, Generation, Key, KeyError, KeyType, Resource, TagList, scalar_text};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error("the body is not a JSON object: {0}")]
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
}

#[derive(Debug)]
pub struct Write {
    pub action: Action,
    pub conditions: Conditions,
}

#[derive(Debug)]
pub enum Action {
    Insert(Fields),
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
        let mut json = serde_json::Deserializer::from_slice(without_byte_order_mark(body));
        let fields = json.deserialize_map(FieldsOf(resource));
        fields
            .and_then(|fields| json.end().map(|()| fields))
            .map_err(|error| WriteError::Malformed(error.to_string()))?
    }

    fn get(&self, column: &Column) -> Option<&RawValue> {
        self.0.get(&column.name).map(AsRef::as_ref)
    }
}

struct FieldsOf<'a>(&'a Resource);

impl<'de> Visitor<'de> for FieldsOf<'_> {
    type Value = Result<Fields, WriteError>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("one row, as an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut fields = HashMap::new();
        let mut fault = None;
        while let Some((name, value)) = members.next_entry::<String, &RawValue>()? {
            if fault.is_some() {
                continue;
            } else if !self.0.columns.iter().any(|column| column.name == name) {
                fault = Some(WriteError::UnknownColumn(name));
            } else if fields.insert(name.clone(), value.to_owned()).is_some() {
                fault = Some(WriteError::RepeatedColumn(name));
            }
        }
        Ok(fault.map_or(Ok(Fields(fields)), Err))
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
    pub fn key(&self) -> Option<&Key> {
        match &self.action {
            Action::Insert(_) => None,
            Action::Put { key, .. } | Action::Patch(key, _) | Action::Delete(key) => Some(key),
        }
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
            (Action::Insert(fields) | Action::Patch(_, fields), _) => (fields, None),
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
        Ok(match self.key().filter(|_| current.is_some()) {
            Some(key) => Step::Update(key, assignments),
            None => Step::Insert(assignments),
        })
    }

    /// The key of the row that was written, which must be one that the row can be read by.
    pub fn written_key(&self, resource: &Resource, json: &str) -> Result<Option<Key>, WriteError> {
        let row = members(json);
        let mut parts = Vec::new();
        for column in &resource.key {
            match row.get(&column.name).filter(|value| value.get() != "null") {
                Some(value) => parts.push(scalar_text(value)),
                None => return Err(WriteError::NullKey(column.name.clone())),
            }
        }
        // An array or a record has a key that its JSON does not spell.
        let parts: Option<Vec<String>> = parts.into_iter().collect();
        let written = parts.map(|parts| resource.parse_key(parts)).transpose();
        let written = written.map_err(WriteError::Unaddressable)?;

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
            (_, Some(given)) => Some(Assignment::Json(checked(self.column, given)?)),
            (Generation::None, None) if resets && self.stored.is_some() => {
                Some(Assignment::Default)
            }
            (_, None) => None,
        })
    }
}
