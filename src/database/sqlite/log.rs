//! Reading the change log by rowid. SQLite has one writer at a time, so ids are in commit order
//! and have no holes: a missing id is a row that was trimmed before it was read.

use std::collections::HashMap;

use sqlx::Executor as _;
use sqlx::sqlite::SqliteConnection;

use crate::database::changes::{LoggedRow, MAX_ROWS_PER_READ};
use crate::database::{Changes, Error};
use crate::schema::sqlite_number;

const NO_SUCH_TABLE: &str = "42P01";

#[derive(Clone, Copy)]
pub struct Cursor {
    /// Changes whenever another connection has committed anything.
    data_version: i64,
    /// Changes with the schema, and when a backup is restored over the file.
    schema_version: i64,
    id: i64,
}

pub async fn data_version(wire: &mut SqliteConnection) -> Result<i64, Error> {
    Ok(sqlx::query_scalar("pragma data_version").fetch_one(wire).await?)
}

pub async fn newest_id(wire: &mut SqliteConnection) -> Result<i64, Error> {
    let query = sqlx::query_scalar("select coalesce(max(id), 0) from _levee_change_log");
    Ok(query.fetch_one(wire).await?)
}

pub async fn changes_since(
    wire: &mut SqliteConnection,
    cursor: Option<Cursor>,
) -> Result<(Changes, Cursor), Error> {
    let data_version = data_version(wire).await?;
    if let Some(cursor) = cursor.filter(|cursor| cursor.data_version == data_version) {
        return Ok((Changes::none(), cursor));
    }
    wire.execute("begin").await?;
    let schema_version = sqlx::query_scalar("pragma schema_version").fetch_one(&mut *wire).await?;
    let (changes, id) = match cursor.filter(|cursor| cursor.schema_version == schema_version) {
        Some(cursor) => changes_after(wire, cursor.id).await?,
        None => match newest_id(wire).await {
            Err(error) if error.sqlstate() == Some(NO_SUCH_TABLE) => (Changes::Unknown, 0),
            newest => (Changes::Unknown, newest?),
        },
    };
    wire.execute("commit").await?;
    let cursor = Cursor { data_version, schema_version, id };
    Ok((changes, cursor))
}

/// The changes after an id, and the newest id. Call it inside a transaction.
pub async fn changes_after(wire: &mut SqliteConnection, id: i64) -> Result<(Changes, i64), Error> {
    let extent = "select count(*), (select coalesce(max(id), 0) from _levee_change_log) \
                  from _levee_change_log where id > ?";
    let (count, newest): (i64, i64) = sqlx::query_as(extent).bind(id).fetch_one(&mut *wire).await?;
    if count != newest - id {
        return Ok((Changes::Unknown, newest));
    }
    let select = match count {
        0 => return Ok((Changes::none(), newest)),
        ..=MAX_ROWS_PER_READ => "select relation, old, new from _levee_change_log where id > ?",
        _ => "select distinct relation, null, null from _levee_change_log where id > ?",
    };
    // As bytes, since SQLite does not check that text is UTF-8.
    type Literals = Option<Vec<u8>>;
    let rows: Vec<(String, Literals, Literals)> =
        sqlx::query_as(select).bind(id).fetch_all(wire).await?;

    let mut relations = HashMap::new();
    for (relation, old, new) in rows {
        let read = |it: Vec<u8>| logged_row(&String::from_utf8_lossy(&it)).ok_or(());
        let change = [old, new].map(|version| version.map(read).transpose());
        let known = relations.entry(relation).or_insert(Some(Vec::new()));
        match (known.as_mut(), change) {
            (Some(changes), [Ok(old), Ok(new)]) if old.is_some() || new.is_some() => {
                changes.push([old, new]);
            }
            _ => *known = None,
        }
    }
    Ok((Changes::Known(relations), newest))
}

/// Reads `'name',value,'name',value`, where each value is as `quote()` writes it.
fn logged_row(mut rest: &str) -> Option<LoggedRow> {
    let mut row = LoggedRow::new();
    while !rest.is_empty() {
        row.insert(take_literal(&mut rest)??, take_literal(&mut rest)?);
    }
    Some(row)
}

/// Takes one literal and its comma, and spells it as a key is spelled in a path.
fn take_literal(rest: &mut &str) -> Option<Option<String>> {
    let mut quoted = false;
    let end = rest.find(|character| {
        quoted ^= character == '\'';
        character == ',' && !quoted
    });
    let (literal, after) = rest.split_at(end.unwrap_or(rest.len()));
    *rest = after.strip_prefix(',').unwrap_or(after);

    let between = |opener| literal.strip_prefix(opener)?.strip_suffix('\'');
    Some(match (between("'"), between("X'")) {
        (Some(text), _) => Some(text.replace("''", "'")),
        (_, Some(hex)) => Some(format!("\\x{}", hex.to_ascii_lowercase())),
        _ if literal == "NULL" => None,
        _ => Some(sqlite_number(literal)?),
    })
}

#[cfg(test)]
mod tests {
    use super::logged_row;

    #[test]
    fn logged_values_are_spelled_as_keys() {
        let row = logged_row("'a,''b','it''s, ok','n',-7.0,'x',X'0AFF','e','','z',NULL").unwrap();
        let value = |name: &str| row[name].as_deref();
        assert_eq!(value("a,'b"), Some("it's, ok"));
        assert_eq!(value("n"), Some("-7"));
        assert_eq!(value("x"), Some("\\x0aff"));
        assert_eq!(value("e"), Some(""));
        assert_eq!(value("z"), None);
        assert_eq!(logged_row("'a','unclosed"), None);
    }
}
