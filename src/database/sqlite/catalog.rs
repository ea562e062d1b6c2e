//! Describing a table from its declaration.

use sqlx::sqlite::SqliteConnection;

use super::indexes::{UniqueIndex, declared_collation, indexed_columns, unique_indexes};
use super::install;
use crate::database::connection::Fingerprint;
use crate::database::sql::{identifier, literal};
use crate::database::{Error, Listed};
use crate::schema::{
    Column, Definition, Dialect, Generation, KeyType, Presence, Table, TableKind, Unwatched,
    ValueKind,
};

/// A column's name, type, default, place in the primary key, and kind of hiddenness.
type Declared = (String, String, Option<String>, i64, i64);

pub async fn list_tables(wire: &mut SqliteConnection) -> Result<Vec<Listed>, Error> {
    let rows = sqlx::query_as(
        "select name, case type when 'virtual' then 'it is a virtual table' end \
         from pragma_table_list where schema = 'main' and type in ('table', 'virtual') \
             and name not glob 'sqlite_*' and name not glob '_levee_*' order by name",
    );
    let rows = rows.fetch_all(wire).await?;
    Ok(rows.into_iter().map(|(name, skipped)| Listed { name, skipped }).collect())
}

pub async fn inspect(
    wire: &mut SqliteConnection,
    wanted: &Definition,
    fingerprint: Fingerprint,
) -> Result<Option<Table>, Error> {
    let found: Option<(String, String, bool, String)> = sqlx::query_as(
        "select name, list.type, strict, sql from pragma_table_list list join sqlite_schema using (name) \
         where schema = 'main' and name = ? collate nocase and sqlite_schema.type in ('table', 'view')",
    )
    .bind(&wanted.table)
    .fetch_optional(&mut *wire)
    .await?;
    let Some((name, kind, strict, sql)) = found else {
        return Ok(None);
    };
    let declared = sqlx::query_as(
        "select name, type, dflt_value, pk, hidden from pragma_table_xinfo(?) \
         where hidden <> 1 order by cid",
    );
    let declared: Vec<Declared> = declared.bind(&name).fetch_all(&mut *wire).await?;
    let key = sqlx::query_scalar("select name from pragma_table_xinfo(?) where pk order by pk");
    let primary_key: Vec<String> = key.bind(&name).fetch_all(&mut *wire).await?;

    let not_null = sqlx::query_scalar("select name from pragma_table_xinfo(?) where \"notnull\"");
    let not_null: Vec<String> = not_null.bind(&name).fetch_all(&mut *wire).await?;

    let indexes = unique_indexes(wire, &name).await?;
    let key_index = index_on(&indexes, wanted.key.as_ref().unwrap_or(&primary_key));
    let key_is_rowid = kind == "table" && !indexes.iter().any(|index| index.is_primary_key);
    let (words, mut collations) = (sql.to_ascii_lowercase(), Vec::new());
    for (column, ..) in &declared {
        // A key is compared as its index compares it, so that one key is one row.
        collations.push(match key_index.iter().find(|(indexed, _)| indexed == column) {
            Some((_, collation)) => collation.as_str(),
            None if words.contains("collate") => declared_collation(wire, &name, column).await?,
            None => "binary",
        });
    }
    let unique = declared.iter().zip(&collations).filter(|((name, _, _, key_position, _), own)| {
        let index = index_on(&indexes, std::slice::from_ref(name));
        index.iter().any(|(_, collation)| collation.eq_ignore_ascii_case(own))
            || (key_is_rowid && *key_position == 1)
    });
    let unique = unique.map(|((name, ..), _)| name.clone()).collect();
    let column = |((name, sql_type, default, key_position, hidden), collation): (Declared, _)| {
        let (value_kind, key_type) = classify(&sql_type, strict);
        let is_rowid = key_is_rowid && key_position == 1;
        let has_default = is_rowid || default.is_some() || hidden != 0;
        Column {
            presence: Presence::new(is_rowid || not_null.contains(&name), has_default),
            name,
            sql_type,
            kind: value_kind,
            key_type: collated(key_type, collation),
            // A view's columns keep the collations, and so the indexes, of the tables behind it.
            key_suffix: match kind.as_str() {
                "table" => format!(" collate {}", identifier(collation)),
                _ => String::new(),
            },
            operator_schema: None,
            sql_default: default_expression(default.as_deref()),
            generation: match hidden {
                2 | 3 => Generation::Computed,
                _ if is_rowid => Generation::IdentityByDefault,
                _ => Generation::None,
            },
        }
    };
    let mut table = Table {
        short_name: name.clone(),
        sql_name: identifier(&name),
        fingerprint,
        dialect: Dialect::Sqlite,
        kind: if kind == "view" { TableKind::ReadOnlyView } else { TableKind::Table },
        columns: declared.into_iter().zip(collations).map(column).collect(),
        primary_key,
        indexed: indexed_columns(wire, &name).await?,
        unique,
        relations: vec![name.clone()],
        logged: Err(Unwatched::Unwatchable(match kind.as_str() {
            "view" => "it is a view",
            _ => "it belongs to a virtual table's module",
        })),
        resolves_conflicts: words
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .any(|it| it == "conflict"),
        name,
    };
    if kind == "table" {
        table.logged = install::logged_columns(wire, &table).await?;
    }
    Ok(Some(table))
}

/// A column that belongs to no table.
pub fn loose_column(name: &str, sql_type: &str) -> Column {
    let (kind, key_type) = classify(sql_type, false);
    Column {
        name: name.to_owned(),
        sql_type: sql_type.to_owned(),
        kind,
        key_type,
        key_suffix: String::new(),
        operator_schema: None,
        sql_default: default_expression(None),
        generation: Generation::None,
        presence: Presence::Nullable,
    }
}

/// The columns and collations of a whole unique index on just these columns, if there is one.
fn index_on<'a>(indexes: &'a [UniqueIndex], key: &[String]) -> &'a [(String, String)] {
    let whole = indexes.iter().filter(|index| index.condition.is_none());
    whole
        .filter_map(|index| index.columns.as_deref())
        .find(|it| it.len() == key.len() && it.iter().all(|(name, _)| key.contains(name)))
        .unwrap_or_default()
}

/// Follows SQLite's rules for a column's affinity, in their order.
fn classify(declared: &str, strict: bool) -> (ValueKind, KeyType) {
    let declared = declared.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    let text = KeyType::Text { max_chars: None };
    match () {
        // POINT and INTERVAL have integer affinity by accident.
        () if has(&["POINT", "INTERVAL"]) => (ValueKind::Scalar, KeyType::NumberOrText),
        () if has(&["INT"]) => (ValueKind::Integer, KeyType::Integer { bits: 64 }),
        () if has(&["CHAR", "CLOB", "TEXT"]) => (ValueKind::Text, text),
        () if has(&["BLOB"]) => (ValueKind::Bytes, KeyType::Bytes),
        () if declared.is_empty() || (strict && declared == "ANY") => (ValueKind::Scalar, text),
        () if has(&["REAL", "FLOA", "DOUB"]) => (ValueKind::Number, KeyType::Float { bits: 64 }),
        () if has(&["NUM", "DEC"]) && !has(&["ENUM"]) => (ValueKind::Number, KeyType::NumberOrText),
        () if has(&["BOOL"]) => (ValueKind::Boolean, KeyType::NumberOrText),
        () if has(&["JSON"]) => (ValueKind::Any, KeyType::NumberOrText),
        () => (ValueKind::Scalar, KeyType::NumberOrText),
    }
}

fn collated(key_type: KeyType, collation: &str) -> KeyType {
    match (&key_type, collation.to_ascii_lowercase().as_str()) {
        (_, "binary") => key_type,
        (KeyType::Text { .. }, "nocase") => KeyType::CaselessAscii,
        (KeyType::Text { .. }, "rtrim") => KeyType::PaddedText { max_chars: None },
        _ => KeyType::Loose,
    }
}

/// After DEFAULT, a lone name is a string. Anywhere else it would be a column.
fn default_expression(default: Option<&str>) -> String {
    const KEYWORDS: [&str; 6] =
        ["null", "true", "false", "current_time", "current_date", "current_timestamp"];
    let default = default.unwrap_or("null");
    let is_name = default.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && default.chars().all(|it| it.is_alphanumeric() || it == '_')
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(default));
    match default.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(quoted) => literal(&quoted.replace("\"\"", "\"")),
        None if is_name => literal(default),
        None => format!("({default}\n)"),
    }
}
