//! What a write asks for, and which statement that comes to once the row is locked.
//!
//! A value that equals what the row already shows is left as it is stored. So a row that was read
//! can always be written back, even where JSON cannot tell two stored values apart.

use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    Column, ETag, Generation, Key, KeyType, Resource, TagList, ValueKind, parse_bytes, scalar_text,
};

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
    #[error("there is no row with this key")]
    NoRow,
    #[error("the row is not in the state that the request's condition names")]
    ConditionFailed,
    #[error("a trigger or a row policy kept the write from happening")]
    Skipped,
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
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let mut json = serde_json::Deserializer::from_slice(body);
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

#[derive(Clone, Copy, Debug)]
pub enum Assignment<'a> {
    /// A value from the body, of a kind that the column takes.
    Json(&'a RawValue),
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
            let given = fields.get(column);
            let unchanged = given
                .zip(stored.get(&column.name))
                .is_some_and(|(given, stored)| is_same(given, stored));
            let key_part =
                path.zip(key_position).and_then(|((key, spelled), at)| match column.key_type {
                    KeyType::CaselessAscii => spelled.get(at).map(String::as_str),
                    _ => key.parts().nth(at),
                });
            let assignment = match (key_part, given, column.generation) {
                (Some(part), Some(given), _) if !unchanged && !spells(column, given, part) => {
                    return Err(WriteError::KeyMismatch(column.name.clone()));
                }
                (_, _, Generation::Computed) => None,
                (Some(part), ..) => current.is_none().then_some(Assignment::KeyPart(part)),
                (.., Generation::IdentityAlways) if unchanged || key_position.is_none() => None,
                (None, Some(_), _) if unchanged => Some(Assignment::Unchanged),
                (None, Some(given), _) => Some(Assignment::Json(checked(column, given)?)),
                // An omitted column is reset, unless that would give the row a new identity.
                (None, None, Generation::None) if path.is_some() && current.is_some() => {
                    let identifies = resource.table.primary_key.contains(&column.name);
                    (!identifies).then_some(Assignment::Default)
                }
                (None, None, _) => None,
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
        let written = parts.and_then(|parts| resource.parse_key(parts).ok());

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

/// The members of a row that the database rendered.
fn members(json: &str) -> HashMap<String, &RawValue> {
    serde_json::from_str(json).unwrap_or_default()
}

/// Clients escape strings in their own ways; all else must match to the letter.
fn is_same(given: &RawValue, stored: &RawValue) -> bool {
    let string = |value: &RawValue| serde_json::from_str::<String>(value.get()).ok();
    given.get() == stored.get() || string(given).is_some_and(|text| Some(text) == string(stored))
}

fn spells(column: &Column, given: &RawValue, key_part: &str) -> bool {
    let canonical = |text| column.key_type.canonical(text);
    let given = scalar_text(given);
    given.as_deref().and_then(canonical) == canonical(key_part)
}

/// Numbers may come as strings, for clients whose own numbers would lose digits.
fn checked<'a>(column: &Column, value: &'a RawValue) -> Result<&'a RawValue, WriteError> {
    if value.get() == "null" || column.kind == ValueKind::Any {
        return Ok(value);
    }
    let text = scalar_text(value);
    let holds = |test: fn(&str) -> bool| text.as_deref().is_some_and(test);
    let (fits, expected) = match column.kind {
        ValueKind::Integer => (holds(|it| it.parse::<i64>().is_ok()), "an integer"),
        ValueKind::Number => (holds(|it| it.parse::<f64>().is_ok()), "a number"),
        ValueKind::Boolean => {
            (matches!(value.get(), "true" | "false" | "1" | "0"), "true or false")
        }
        ValueKind::Text => (text.is_some() && value.get().starts_with('"'), "a string"),
        ValueKind::Bytes => {
            (holds(|it| parse_bytes(it).is_some()), "bytes in hexadecimal, such as \"\\\\x01ff\"")
        }
        ValueKind::Scalar | ValueKind::Any => (text.is_some(), "a string or a number"),
    };
    fits.then_some(value)
        .ok_or_else(|| WriteError::WrongType { column: column.name.clone(), expected })
}
