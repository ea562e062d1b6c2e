//! Reading and writing rows by key. Values are shown as they are stored, whatever the column's
//! declared type.

use std::fmt::Write as _;

use serde_json::value::RawValue;
use sqlx::sqlite::{SqliteArguments, SqliteConnection, SqliteRow};
use sqlx::{Arguments as _, AssertSqlSafe, Row as _, TypeInfo as _, ValueRef as _};

use crate::database::scan::Stored;
use crate::database::sql::{identifier, is_inside, join, rows_of};
use crate::database::{Error, Scan};
use crate::query::Value;
use crate::schema::{
    Assignment, Column, Key, Resource, Step, ValueKind, WriteError, parse_bytes, scalar_text,
    sqlite_number,
};

pub async fn load(
    wire: &mut SqliteConnection,
    resource: &Resource,
    keys: &[Key],
) -> Result<Vec<Option<String>>, Error> {
    // CROSS JOIN keeps the keys as the outer loop. A name that is not qualified and matches no
    // column would be read as a string.
    let sql = format!(
        "select {}, k.key from json_each(?1) k cross join {} t on {}",
        column_list(resource, "t"),
        rows_of(resource),
        key_matches(resource, "t", "k.value"),
    );
    let wanted = format!("[{}]", join(keys, ",", |key| candidates(resource, key)));
    let mut found = vec![None; keys.len()];
    for row in sqlx::query(AssertSqlSafe(sql)).bind(wanted).fetch_all(wire).await? {
        let position: u32 = row.try_get(resource.columns.len())?;
        if found[position as usize].replace(render(resource, &row)?).is_some() {
            return Err(Error::AmbiguousKey);
        }
    }
    Ok(found)
}

pub async fn scan(
    wire: &mut SqliteConnection,
    resource: &Resource,
    scan: &Scan,
) -> Result<Vec<Stored>, Error> {
    let mut arguments = SqliteArguments::default();
    let last = join(scan.after.iter().zip(&resource.key), ", ", |(part, column)| {
        part.clone().bind(&mut arguments) + &column.key_suffix
    });
    let after = |key: &[String]| format!("({}) > ({last})", key.join(", "));
    let (sql, values) =
        scan.sql(resource, |key| key.join(", "), after, |column| &column.key_suffix);
    bind_all(&values, &mut arguments);
    let rows = sqlx::query_with(AssertSqlSafe(sql), arguments).fetch_all(wire).await?;
    let parts = 0..resource.key.len();
    rows.iter().flat_map(|row| parts.clone().map(|at| Stored::read(row, at))).collect()
}

pub async fn apply(
    wire: &mut SqliteConnection,
    resource: &Resource,
    step: &Step<'_>,
) -> Result<Option<String>, Error> {
    let table = &resource.table.sql_name;
    let mut arguments = SqliteArguments::default();
    let mut assigned = Vec::new();
    for (column, assignment) in step.assignments() {
        let name = identifier(&column.name);
        let value = match assignment {
            Assignment::Json(json) => stored(column, json)?.bind(&mut arguments),
            Assignment::KeyPart(text) => stored_key(column, text).bind(&mut arguments),
            Assignment::Default => column.sql_default.clone(),
            Assignment::Unchanged => format!("{table}.{name}"),
        };
        assigned.push((name, value));
    }
    let key = step.key().map(|key| Stored::Text(candidates(resource, key)).bind(&mut arguments));
    let matches = key.map(|key| key_matches(resource, table, &key)).unwrap_or_default();
    let inside = is_inside(resource);
    let or_abort = or_abort(resource);
    let statement = match step {
        Step::Delete(_) => format!("delete from {table} where {matches} and {inside}"),
        Step::Insert(_) if assigned.is_empty() => {
            format!("insert {or_abort} into {table} default values")
        }
        Step::Insert(_) => format!(
            "insert {or_abort} into {table} ({}) values ({})",
            join(&assigned, ", ", |(name, _)| name.clone()),
            join(&assigned, ", ", |(_, value)| value.clone()),
        ),
        Step::Update(..) => format!(
            "update {or_abort} {table} set {} where {matches} and {inside}",
            join(&assigned, ", ", |(name, value)| format!("{name} = {value}")),
        ),
    };
    let sql = format!("{statement} returning {}, {inside} is true", column_list(resource, table));
    let rows = sqlx::query_with(AssertSqlSafe(sql), arguments).fetch_all(wire).await?;
    Error::at_most_one(rows)?
        .map(|row| require_inside(&row).and_then(|()| render(resource, &row)))
        .transpose()
}

/// For a written row, whose last value says whether it is within the resource's `where`.
pub fn require_inside(row: &SqliteRow) -> Result<(), Error> {
    let is_inside: bool = row.try_get_unchecked(row.len() - 1)?;
    is_inside.then_some(()).ok_or(WriteError::Outside.into())
}

/// Not said unless needed, since it also overrides the OR IGNORE in the user's own triggers.
pub fn or_abort(resource: &Resource) -> &'static str {
    if resource.table.resolves_conflicts { "or abort" } else { "" }
}

fn column_list(resource: &Resource, table: &str) -> String {
    join(&resource.columns, ", ", |column| format!("{table}.{}", identifier(&column.name)))
}

/// A column may hold a key as text, as a number or as bytes, and a path cannot say which. This is
/// a JSON array with the three for each part of the key, or null where the part is not the one
/// spelling of such a value.
fn candidates(resource: &Resource, key: &Key) -> String {
    let parts = join(resource.key.iter().zip(key.parts()), ",", |(column, text)| {
        let number = if is_number(column, text) { text } else { "null" };
        let bytes = parse_bytes(text).map(hex::encode).filter(|hex| text.ends_with(hex));
        format!("{},{number},{}", serde_json::json!(text), serde_json::json!(bytes))
    });
    format!("[{parts}]")
}

fn key_matches(resource: &Resource, table: &str, candidates: &str) -> String {
    join(resource.key.iter().zip((0..).step_by(3)), " and ", |(column, at)| {
        let [text, number, hex] = [at, at + 1, at + 2].map(|at| format!("{candidates} ->> {at}"));
        let name = identifier(&column.name);
        format!("{table}.{name}{} in ({text}, {number}, unhex({hex}))", column.key_suffix)
    })
}

fn is_number(column: &Column, key_part: &str) -> bool {
    column.kind != ValueKind::Text && sqlite_number(key_part).is_some_and(|it| it == key_part)
}

impl Stored {
    fn read(row: &SqliteRow, at: usize) -> Result<Self, Error> {
        let raw = row.try_get_raw(at)?;
        Ok(match raw.type_info().name() {
            _ if raw.is_null() => Self::Null,
            "INTEGER" => Self::Integer(row.try_get_unchecked(at)?),
            "REAL" => Self::Real(row.try_get_unchecked(at)?),
            "BLOB" => Self::Blob(row.try_get_unchecked(at)?),
            _ => String::from_utf8(row.try_get_unchecked(at)?)
                .map_or_else(|error| Self::Garbled(error.into_bytes()), Self::Text),
        })
    }

    pub(super) fn number(text: &str) -> Option<Self> {
        let real = || text.parse().ok().filter(|it: &f64| !it.is_nan()).map(Self::Real);
        text.parse().ok().map(Self::Integer).or_else(real)
    }

    pub(super) fn string(column: &Column, text: String) -> Self {
        let bytes = (column.kind == ValueKind::Bytes).then(|| parse_bytes(&text));
        bytes.flatten().map_or(Self::Text(text), Self::Blob)
    }

    /// Adds the value to a statement's arguments, and returns its placeholder.
    pub(super) fn bind(self, arguments: &mut SqliteArguments) -> String {
        let is_garbled = matches!(self, Self::Garbled(_));
        let added = match self {
            Self::Null => arguments.add(None::<i64>),
            Self::Integer(value) => arguments.add(value),
            Self::Real(value) => arguments.add(value),
            Self::Text(value) => arguments.add(value),
            Self::Blob(value) | Self::Garbled(value) => arguments.add(value),
        };
        added.expect("SQLite's own types always encode");
        match is_garbled {
            // The plus takes the cast's affinity away.
            true => format!("+cast(?{} as text)", arguments.len()),
            false => format!("?{}", arguments.len()),
        }
    }
}

/// Adds the values of a filter's [`Bindings`](crate::query::Bindings) to a statement's arguments.
pub fn bind_all(values: &[Value], arguments: &mut SqliteArguments) {
    for value in values.iter().cloned() {
        let stored = match value {
            Value::Text(text) => Stored::Text(text),
            Value::Integer(integer) => Stored::Integer(integer),
            Value::Real(real) => Stored::Real(real),
            Value::Blob(bytes) => Stored::Blob(bytes),
            Value::Texts(texts) => Stored::Text(serde_json::json!(texts).to_string()),
        };
        stored.bind(arguments);
    }
}

pub fn stored(column: &Column, json: &RawValue) -> Result<Stored, WriteError> {
    let is_numeric = matches!(column.kind, ValueKind::Integer | ValueKind::Number);
    let value = match json.get().as_bytes()[0] {
        b'n' => Some(Stored::Null),
        b't' => Some(Stored::Integer(1)),
        b'f' => Some(Stored::Integer(0)),
        b'[' | b'{' => Some(Stored::Text(json.get().to_owned())),
        b'"' if !is_numeric => scalar_text(json).map(|text| Stored::string(column, text)),
        _ => scalar_text(json).filter(|it| !overflows(it)).and_then(|text| Stored::number(&text)),
    };
    value.ok_or_else(|| {
        column.wrong_type(if is_numeric {
            "a number that fits a 64-bit float"
        } else {
            "valid Unicode"
        })
    })
}

/// Whether a finite number would be stored as infinity, which a row spells 9e999.
fn overflows(number: &str) -> bool {
    number.parse().is_ok_and(f64::is_infinite)
        && number.contains(|it: char| it.is_ascii_digit())
        && number.trim_start_matches('-') != "9e999"
}

fn stored_key(column: &Column, text: &str) -> Stored {
    let number = Stored::number(text).filter(|_| is_number(column, text));
    number.unwrap_or_else(|| Stored::string(column, text.to_owned()))
}

fn render(resource: &Resource, row: &SqliteRow) -> Result<String, Error> {
    render_columns(resource.columns.iter().map(|column| column.name.as_str()), row)
}

/// A row's first values as a JSON object, under these names.
pub fn render_columns<'a>(
    names: impl Iterator<Item = &'a str>,
    row: &SqliteRow,
) -> Result<String, Error> {
    let mut json = String::with_capacity(512);
    for (at, name) in names.enumerate() {
        let value = match Stored::read(row, at)? {
            Stored::Null => "null".to_owned(),
            Stored::Integer(integer) => integer.to_string(),
            Stored::Real(real) if real.is_finite() => serde_json::json!(real).to_string(),
            // JSON has no infinity. This is SQLite's own way to write it.
            Stored::Real(real) => if real > 0.0 { "9e999" } else { "-9e999" }.to_owned(),
            Stored::Text(text) => quoted(&text),
            Stored::Garbled(bytes) => quoted(&String::from_utf8_lossy(&bytes)),
            Stored::Blob(bytes) => format!("\"\\\\x{}\"", hex::encode(bytes)),
        };
        let opener = if at == 0 { '{' } else { ',' };
        _ = write!(json, "{opener}{}:{value}", quoted(name));
    }
    json.push('}');
    Ok(json)
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("a string serializes")
}
