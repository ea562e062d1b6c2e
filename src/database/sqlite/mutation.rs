//! The statements of writes to many rows.

use futures_util::TryStreamExt as _;
use sqlx::sqlite::{SqliteArguments, SqliteConnection, SqliteRow};
use sqlx::{Arguments as _, AssertSqlSafe, Executor as _};

use super::rows::{bind_all, or_abort, render_columns, require_inside, stored};
use crate::database::Error;
use crate::database::mutation::{Part, Returned, on_conflict};
use crate::database::scan::Stored;
use crate::database::sql::{identifier, is_inside, join};
use crate::query::{Bindings, Cell, Change};
use crate::schema::{Argument, Column, Resource, Statement, WriteError};

pub async fn mutate(wire: &mut SqliteConnection, part: &Part<'_>) -> Result<Returned, Error> {
    let (resource, mut arguments) = (part.resource, SqliteArguments::default());
    let (table, inside) = (&resource.table.sql_name, is_inside(resource));
    let matches = |filter, arguments: &mut SqliteArguments| {
        let mut bindings = Bindings::new(resource, table, arguments.len());
        let condition = bindings.condition(filter);
        bind_all(&bindings.values, arguments);
        format!("{condition} and {inside}")
    };
    let statement = match part.change {
        Change::Insert(cells, conflict) => {
            let rows = part.rows.iter().map(|row| values(&cells.columns, row, &mut arguments));
            format!(
                "insert {} into {table} ({}) values ({}) {}",
                or_abort(resource),
                join(&cells.columns, ", ", |it| identifier(&it.name)),
                join(rows.collect::<Result<Vec<_>, _>>()?, "), (", |row| row.join(", ")),
                on_conflict(resource, cells, conflict.as_ref(), inside),
            )
        }
        Change::Update(filter, cells) => {
            let set =
                cells.columns.iter().zip(values(&cells.columns, part.rows[0], &mut arguments)?);
            let set = join(set, ", ", |(it, value)| format!("{} = {value}", identifier(&it.name)));
            let matches = matches(filter, &mut arguments);
            format!("update {} {table} set {set} where {matches}", or_abort(resource))
        }
        Change::Delete(filter) => {
            format!("delete from {table} where {}", matches(filter, &mut arguments))
        }
    };
    if part.is_first_of_many {
        // A row may refer to one in a later statement. This ends with the transaction.
        wire.execute("pragma defer_foreign_keys = on").await?;
    }
    if part.returning.is_empty() {
        return count(wire, statement, arguments).await;
    }
    let columns = Bindings::new(resource, table, 0).columns(part.returning.iter().copied());
    let sql = format!("{statement} returning {columns}, {inside} is true");
    let names = || part.returning.iter().map(|it| it.name.as_str());
    let render = |row: &SqliteRow| require_inside(row).and_then(|()| render_columns(names(), row));
    fetch(wire, sql, arguments, render).await
}

pub async fn call(
    wire: &mut SqliteConnection,
    resource: &Resource,
    statement: &Statement,
    values: &[Argument],
) -> Result<Returned, Error> {
    let (sql, arguments) = (statement.sql.clone(), bound(resource, values));
    if statement.returns.is_empty() {
        return count(wire, sql, arguments).await;
    }
    let names = || statement.returns.iter().map(String::as_str);
    fetch(wire, sql, arguments, |row| render_columns(names(), row)).await
}

/// A named query's arguments, which come before any other.
pub fn bound(resource: &Resource, values: &[Argument]) -> SqliteArguments {
    let mut arguments = SqliteArguments::default();
    for (parameter, value) in resource.query.iter().flat_map(|it| &it.parameters).zip(values) {
        let stored = match value {
            Argument::Null => Stored::Null,
            Argument::Number(text) => Stored::number(text).unwrap_or(Stored::Null),
            Argument::Text(text) => Stored::string(&parameter.column, text.clone()),
        };
        stored.bind(&mut arguments);
    }
    arguments
}

async fn fetch(
    wire: &mut SqliteConnection,
    sql: String,
    arguments: SqliteArguments,
    render: impl Fn(&SqliteRow) -> Result<String, Error>,
) -> Result<Returned, Error> {
    let mut rows = sqlx::query_with(AssertSqlSafe(sql), arguments).fetch(wire);
    let mut returned = Returned::default();
    while let Some(row) = rows.try_next().await? {
        returned.push(render(&row)?)?;
    }
    Ok(returned)
}

async fn count(
    wire: &mut SqliteConnection,
    sql: String,
    arguments: SqliteArguments,
) -> Result<Returned, Error> {
    let done = wire.execute(sqlx::query_with(AssertSqlSafe(sql), arguments)).await?;
    Ok(Returned::counted(done.rows_affected()))
}

fn values(
    columns: &[Column],
    row: &[Cell],
    arguments: &mut SqliteArguments,
) -> Result<Vec<String>, WriteError> {
    let value = |(column, cell): (&Column, &Cell)| match cell {
        Some(json) => Ok(stored(column, json)?.bind(arguments)),
        None => Ok(column.sql_default.clone()),
    };
    columns.iter().zip(row).map(value).collect()
}
