//! The values in a filter: which a column takes, and what each is to the database.
//!
//! SQLite compares anything with anything. Its columns are held to their declared types here, so
//! that a filter is refused, or means, what it would on Postgres.

use std::borrow::Cow;
use std::cmp::Ordering;

use smallvec::SmallVec;

use super::{Error, Value};
use crate::schema::{
    Column, Dialect, KeyType, Resource, ValueKind, has_a_moving_time, parse_bytes, sqlite_number,
};

/// The name under which SQLite connections know [`compare_instants`].
pub const INSTANT_COLLATION: &str = "levee_instant";

const INSTANT: KeyType = KeyType::Timestamp { zoned: true };

/// What a value is compared for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Equality,
    Order,
}

/// Orders times that are kept as text by what they name, in whichever ISO 8601 form.
pub fn compare_instants(one: &str, other: &str) -> Ordering {
    let spelled = |text| instant(text).map_or(Cow::Borrowed(text), Cow::Owned);
    spelled(one).cmp(&spelled(other))
}

/// To the microsecond, as on Postgres. Programs in Go and Rust store nanoseconds.
fn instant(text: &str) -> Option<String> {
    let fraction = text.find('.').map_or(text.len(), |dot| dot + 1);
    let zone = text[fraction..].trim_start_matches(|it: char| it.is_ascii_digit());
    let kept = (text.len() - zone.len()).min(fraction + 6);
    INSTANT.canonical(&[&text[..kept], zone].concat()).map(Cow::into_owned)
}

/// The value in its canonical spelling, or as it is if only the database can read it.
pub fn checked(
    resource: &Resource,
    at: usize,
    relation: Relation,
    text: &str,
) -> Result<String, Error> {
    use KeyType::*;
    let column = &resource.columns[at];
    let is_sqlite = resource.table.dialect == Dialect::Sqlite;
    let word = text.trim_matches(' ');
    let canonical = |key_type: &KeyType| key_type.canonical(word).map(Cow::into_owned);
    let (value, expected) = match (&column.key_type, stored_time(resource, at, relation)) {
        (_, Some(time)) => {
            let day = || Date.canonical(word.split(['T', ' ']).next()?).map(Cow::into_owned);
            let value = if time == Date { day() } else { instant(word) };
            (value.or_else(|| sqlite_number(word)), time)
        }
        _ if is_sqlite && is_boolean(resource, at) && !is_untyped(column) => {
            match canonical(&Boolean) {
                Some(truth) => return Ok(u8::from(truth == "true").to_string()),
                None if column.kind == ValueKind::Boolean => (None, Boolean),
                None => (canonical(&column.key_type), column.key_type.clone()),
            }
        }
        (NumberOrText, _) if column.kind == ValueKind::Number && !resource.is_unique(column) => {
            (sqlite_number(word), Decimal)
        }
        (Float { .. }, _) if is_sqlite && word.eq_ignore_ascii_case("nan") => (None, Decimal),
        // Postgres reads more spellings of these than Levee does, and refuses the rest itself.
        (Date | Timestamp { .. }, _) => (canonical(&column.key_type).or(Some(text.into())), Date),
        (Decimal, _) => {
            (canonical(&Decimal).or(sqlite_number(word).and(Some(word.into()))), Decimal)
        }
        (key_type @ (Integer { .. } | Float { .. } | Boolean | Uuid | Bytes), _) => {
            (canonical(key_type), key_type.clone())
        }
        (key_type @ Enum(_), _) => {
            (key_type.canonical(text).map(Cow::into_owned), Enum(Vec::new()))
        }
        // Text that is too long for its column is still greater or less than what is there.
        (key_type, _) => return Ok(key_type.canonical(text).unwrap_or(text.into()).into_owned()),
    };
    value.ok_or_else(|| Error::WrongType {
        column: column.name.clone(),
        expected: expected.expectation(),
        value: text.chars().take(100).collect(),
    })
}

/// Whether all that equals a checked value has the same canonical spelling as it.
pub fn is_exact(resource: &Resource, at: usize, value: &str) -> bool {
    let key_type = &resource.columns[at].key_type;
    *key_type != KeyType::Loose
        && !is_instant(resource, at, Relation::Equality)
        && as_number(resource, at, value).is_none_or(|it| it == value)
        && key_type.canonical(value).is_some_and(|it| it == value)
}

pub fn reads_clock(column: &Column, value: &str) -> bool {
    // A range, an array or a record may have a time inside.
    let may_be_time = match column.key_type {
        KeyType::Date | KeyType::Timestamp { .. } => true,
        KeyType::Loose => column.kind != ValueKind::Text,
        _ => false,
    };
    may_be_time && has_a_moving_time(value)
}

/// A STRICT table in SQLite has only INTEGER to keep a boolean in, and a view's expression no type.
pub fn is_boolean(resource: &Resource, at: usize) -> bool {
    let column = &resource.columns[at];
    column.kind == ValueKind::Boolean
        || (resource.table.dialect == Dialect::Sqlite
            && (column.kind == ValueKind::Integer || is_untyped(column))
            && !resource.is_unique(column))
}

pub fn is_text(resource: &Resource, at: usize) -> bool {
    use KeyType::*;
    let Column { kind, key_type, .. } = &resource.columns[at];
    match resource.table.dialect {
        Dialect::Postgres => {
            *kind == ValueKind::Text && matches!(key_type, Text { .. } | PaddedText { .. } | Loose)
        }
        Dialect::Sqlite => matches!(kind, ValueKind::Text | ValueKind::Scalar | ValueKind::Any),
    }
}

/// Whether the column is compared under [`INSTANT_COLLATION`].
pub fn is_instant(resource: &Resource, at: usize, relation: Relation) -> bool {
    stored_time(resource, at, relation) == Some(INSTANT)
}

/// The kind of time that a SQLite column is declared to hold. A key equals only its own spelling.
fn stored_time(resource: &Resource, at: usize, relation: Relation) -> Option<KeyType> {
    let column = &resource.columns[at];
    if resource.table.dialect != Dialect::Sqlite
        || column.kind != ValueKind::Scalar
        || (relation == Relation::Equality && resource.is_unique(column))
    {
        return None;
    }
    match column.sql_type.to_ascii_uppercase().as_str() {
        "DATE" => Some(KeyType::Date),
        declared if declared.starts_with("TIMESTAMP") || declared.starts_with("DATETIME") => {
            Some(INSTANT)
        }
        _ => None,
    }
}

pub fn is_untyped(column: &Column) -> bool {
    column.kind != ValueKind::Text && matches!(column.key_type, KeyType::Text { .. })
}

/// The number that a value may also mean in a column with no type. A key has but one spelling.
fn as_number(resource: &Resource, at: usize, value: &str) -> Option<String> {
    let column = &resource.columns[at];
    let truth = || ["false", "true"].iter().position(|it| it.eq_ignore_ascii_case(value));
    let number = || sqlite_number(value).or_else(|| truth().map(|it| it.to_string()));
    is_untyped(column).then(number)?.filter(|it| it == value || !resource.is_unique(column))
}

/// What SQLite may have stored for a value that a row shows so. A column with no type can hold
/// both 7 and '7'.
pub fn stored_forms(resource: &Resource, at: usize, value: &str) -> SmallVec<[Value; 2]> {
    let (column, text) = (&resource.columns[at], || Value::Text(value.to_owned()));
    let bytes = parse_bytes(value).filter(|bytes| value.ends_with(&hex::encode(bytes)));
    match (bytes, as_number(resource, at, value)) {
        (Some(bytes), _) => [text(), Value::Blob(bytes)].into(),
        (_, Some(number)) => [text(), stored_form(column, &number)].into(),
        _ if is_untyped(column) => SmallVec::from_iter([text()]),
        _ => SmallVec::from_iter([stored_form(column, value)]),
    }
}

/// The value as its column's type has it, and as a number where it could be either.
pub fn stored_form(column: &Column, value: &str) -> Value {
    let real = || value.parse().ok().map(Value::Real);
    let typed = match column.kind {
        ValueKind::Text => None,
        ValueKind::Bytes if value.starts_with('\\') => parse_bytes(value).map(Value::Blob),
        _ if matches!(column.key_type, KeyType::Float { .. }) => real(),
        _ => {
            sqlite_number(value).and_then(|_| value.parse().ok().map(Value::Integer).or_else(real))
        }
    };
    typed.unwrap_or_else(|| Value::Text(value.to_owned()))
}
