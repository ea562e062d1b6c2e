//! The change log's objects: whether they are in order, and the SQL that makes or removes them.
//!
//! A table is watched only while its triggers are, to the letter, those that would be made for it
//! now. So a lost trigger, a renamed column or a new unique index all end the watching. Triggers
//! run inside other programs' SQLite, and use nothing that an old version lacks.

use std::collections::BTreeMap;

use sqlx::sqlite::SqliteConnection;

use super::indexes::{UniqueIndex, unique_indexes};
use crate::database::sql::{identifier, join, literal};
use crate::database::{Error, Migration};
use crate::schema::{Generation, MAX_KEY_BYTES, Table, Unwatched};

const LOG: &str = "_levee_change_log";
const LOG_SQL: &str = include_str!("../../../migrations/sqlite/change_log.sql");
const LOG_OBJECTS: usize = 3;

/// Levee's objects that belong to a table, by name, with their SQL.
async fn objects(
    wire: &mut SqliteConnection,
    table: &str,
) -> Result<BTreeMap<String, String>, Error> {
    let query = "select name, sql from sqlite_schema \
                 where tbl_name = ? collate nocase and name glob '_levee_*' and type <> 'index'";
    let objects: Vec<_> = sqlx::query_as(query).bind(table).fetch_all(wire).await?;
    Ok(objects.into_iter().collect())
}

async fn log_state(wire: &mut SqliteConnection) -> Result<Result<(), Unwatched>, Error> {
    let objects = objects(wire, LOG).await?;
    let is_ours = |sql: &String| LOG_SQL.contains(sql);
    Ok(match objects.get(LOG) {
        None => Err(Unwatched::NO_LOG),
        Some(sql) if !is_ours(sql) => Err(Unwatched::OTHER_FORMAT),
        Some(_) if objects.len() == LOG_OBJECTS && objects.values().all(is_ours) => Ok(()),
        Some(_) => Err(Unwatched::DAMAGED_LOG),
    })
}

async fn is_wal(wire: &mut SqliteConnection) -> Result<bool, Error> {
    let mode: String = sqlx::query_scalar("pragma journal_mode").fetch_one(wire).await?;
    Ok(mode == "wal")
}

pub async fn logged_columns(
    wire: &mut SqliteConnection,
    table: &Table,
) -> Result<Result<Vec<String>, Unwatched>, Error> {
    if table.name == LOG {
        return Ok(Err(Unwatched::OWN_TABLE));
    }
    if let Err(unwatched) = log_state(wire).await? {
        return Ok(Err(unwatched));
    }
    if !is_wal(wire).await? {
        return Ok(Err(Unwatched::NotInstalled("the database is not in WAL mode")));
    }
    let installed = objects(wire, &table.name).await?;
    let is_logged = |name: &String| {
        let value = logged_value("old", name);
        installed.values().any(|sql| sql.contains(&value))
    };
    let mut columns: Vec<String> =
        table.columns.iter().map(|it| it.name.clone()).filter(is_logged).collect();
    columns.sort();
    if installed != triggers(wire, table, &columns).await? {
        return Ok(Err(Unwatched::NO_TRIGGERS));
    }
    Ok(match fires_first(wire, table).await? {
        true => Ok(columns),
        false => Err(Unwatched::NotInstalled("another of its triggers is newer than Levee's")),
    })
}

/// The newest trigger fires first. By RAISE(IGNORE), or under OR FAIL, one can keep the row's change
/// and yet stop the triggers after it.
async fn fires_first(wire: &mut SqliteConnection, table: &Table) -> Result<bool, Error> {
    let query = "select min(rowid) filter (where name glob '_levee_*') \
                     > coalesce(max(rowid) filter (where name not glob '_levee_*'), 0) \
                 from sqlite_schema where type = 'trigger' and tbl_name = ? collate nocase";
    Ok(sqlx::query_scalar(query).bind(&table.name).fetch_one(wire).await?)
}

pub async fn log_migrations(wire: &mut SqliteConnection) -> Result<Vec<Migration>, Error> {
    let mut migrations = Vec::new();
    if !is_wal(wire).await? {
        migrations.push(Migration {
            summary: "switch the database to WAL mode, in which Levee's reads block no writer"
                .into(),
            sql: "PRAGMA journal_mode = WAL;\n".into(),
        });
    }
    if log_state(wire).await?.is_err() {
        migrations.push(Migration {
            summary: format!("create the table {LOG}"),
            sql: transaction(&format!("DROP TABLE IF EXISTS {LOG};\n\n{LOG_SQL}")),
        });
    }
    Ok(migrations)
}

pub async fn watch_sql(
    wire: &mut SqliteConnection,
    table: &Table,
    columns: &[String],
) -> Result<String, Error> {
    let wanted = triggers(wire, table, columns).await?;
    // A table that was renamed took along the triggers that have the wanted names.
    let mut obsolete = objects(wire, &table.name).await?;
    obsolete.extend(wanted.clone());
    let creates = join(wanted.values(), "", |sql| format!("{sql};\n"));
    Ok(transaction(&(drop_triggers(obsolete.keys()) + &creates)))
}

pub async fn removal(wire: &mut SqliteConnection) -> Result<Vec<Migration>, Error> {
    let query = "select name from sqlite_schema where type = 'trigger' and name glob '_levee_*'";
    let triggers: Vec<String> = sqlx::query_scalar(query).fetch_all(&mut *wire).await?;
    let installed = !triggers.is_empty() || !objects(wire, LOG).await?.is_empty();
    let migration = installed.then(|| Migration {
        summary: format!("drop Levee's triggers, and the table {LOG}"),
        sql: transaction(&format!("{}DROP TABLE IF EXISTS {LOG};\n", drop_triggers(&triggers))),
    });
    Ok(migration.into_iter().collect())
}

fn transaction(statements: &str) -> String {
    format!("BEGIN IMMEDIATE;\n{statements}COMMIT;\n")
}

fn drop_triggers<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    join(names, "", |name| format!("DROP TRIGGER IF EXISTS {};\n", identifier(name)))
}

/// The triggers that log `columns` of a table, by name.
async fn triggers(
    wire: &mut SqliteConnection,
    table: &Table,
    columns: &[String],
) -> Result<BTreeMap<String, String>, Error> {
    let mut indexes = unique_indexes(wire, &table.name).await?;
    indexes.extend(rowid_as_index(wire, table).await?);
    // A row that is replaced under the same primary key needs no log row of its own.
    let logs_only_key = columns.iter().all(|column| table.primary_key.contains(column));
    indexes.retain(|index| !(index.is_primary_key && logs_only_key));
    let query =
        "select name from pragma_table_xinfo(?) where \"notnull\" and dflt_value is not null";
    let defaulted = sqlx::query_scalar(query).bind(&table.name).fetch_all(wire).await?;

    let writer = TriggerWriter { table, columns, defaulted };
    let (old, new) = (writer.values("old"), writer.values("new"));
    let collisions = |updating| join(&indexes, "", |index| writer.log_collision(index, updating));
    let bodies = [
        ("insert", "AFTER INSERT", writer.log("NULL", &new, "")),
        ("update", "AFTER UPDATE", writer.log(&old, &new, "")),
        ("delete", "AFTER DELETE", writer.log(&old, "NULL", "")),
        // REPLACE deletes the rows that are in its way, and fires no delete trigger for them.
        ("replace", "BEFORE INSERT", collisions(false)),
        ("displace", "BEFORE UPDATE", collisions(true)),
    ];
    let needed = bodies.into_iter().filter(|(.., body)| !body.is_empty());
    let trigger = |(purpose, event, body)| {
        let name = format!("_levee_{purpose}_{}", table.name);
        let head = format!("CREATE TRIGGER {} {event} ON {}", identifier(&name), table.sql_name);
        (name, format!("{head} BEGIN\n{body}END"))
    };
    Ok(needed.map(trigger).collect())
}

/// The rowid as the unique index that it in effect is, under a name that no column hides.
async fn rowid_as_index(
    wire: &mut SqliteConnection,
    table: &Table,
) -> Result<Option<UniqueIndex>, Error> {
    let query = "select wr from pragma_table_list(?) where schema = 'main'";
    let without_rowid: bool = sqlx::query_scalar(query).bind(&table.name).fetch_one(wire).await?;
    let alias = table.columns.iter().find(|it| it.generation == Generation::IdentityByDefault);
    let is_free = |name: &&str| !table.columns.iter().any(|it| it.name.eq_ignore_ascii_case(name));
    let name = match alias {
        Some(alias) => Some(alias.name.as_str()),
        None => ["rowid", "_rowid_", "oid"].into_iter().find(is_free),
    };
    Ok(name.filter(|_| !without_rowid).map(|name| UniqueIndex {
        is_primary_key: alias.is_some(),
        columns: Some(vec![(name.to_owned(), "BINARY".to_owned())]),
        condition: None,
    }))
}

/// SQLite indexes values of any size. What is too long to ask for is cut, to keep the log small.
fn logged_value(row: &str, column: &str) -> String {
    let (value, cut) = (format!("{row}.{}", identifier(column)), MAX_KEY_BYTES + 1);
    format!(
        "quote(CASE WHEN length({value}) > {cut} THEN substr({value}, 1, {cut}) ELSE {value} END)"
    )
}

struct TriggerWriter<'a> {
    table: &'a Table,
    columns: &'a [String],
    /// Columns in which REPLACE turns a null into the default, after BEFORE triggers have run.
    defaulted: Vec<String>,
}

impl TriggerWriter<'_> {
    fn log(&self, old: &str, new: &str, source: &str) -> String {
        let relation = literal(&self.table.name);
        format!(
            "  INSERT INTO {LOG} (relation, old, new) SELECT {relation}, {old}, {new}{source};\n"
        )
    }

    /// SQL for the text `'name',value,'name',value` of a row.
    fn values(&self, row: &str) -> String {
        if self.columns.is_empty() {
            return "NULL".to_owned();
        }
        join(self.columns, " || ',' || ", |name| {
            let label = literal(&format!("{},", literal(name)));
            format!("{label} || {}", logged_value(row, name))
        })
    }

    /// Logs the row that the new one collides with in an index, or the table if that is unknown.
    fn log_collision(&self, index: &UniqueIndex, updating: bool) -> String {
        let is_computed = |(name, _): &(String, String)| {
            self.table.column(name).is_some_and(|it| it.generation == Generation::Computed)
        };
        let Some(columns) = index.columns.as_ref().filter(|it| !it.iter().any(is_computed)) else {
            return self.log("NULL", "NULL", "");
        };
        let table = &self.table.sql_name;
        let mut conditions = join(columns, " AND ", |(name, collation)| {
            let (column, collation) = (identifier(name), identifier(collation));
            let new = match self.table.column(name).filter(|_| self.defaulted.contains(name)) {
                Some(it) => format!("ifnull(new.{column}, {})", it.sql_default),
                None => format!("new.{column}"),
            };
            format!("{table}.{column} = {new} COLLATE {collation}")
        });
        match &index.condition {
            // Without this, the search could not use the index.
            Some(condition) => conditions += &format!(" AND ({condition}\n    )"),
            // Otherwise each update would find, and log, its own row once more.
            None if updating => {
                let changed = join(columns, " OR ", |(name, _)| {
                    format!("new.{0} IS NOT old.{0} COLLATE BINARY", identifier(name))
                });
                conditions += &format!(" AND ({changed})");
            }
            None => {}
        }
        self.log(&self.values(table), "NULL", &format!("\n    FROM {table} WHERE {conditions}"))
    }
}
