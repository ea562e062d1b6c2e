//! The statements of writes to many rows. The table is always called `t`.

use futures_util::TryStreamExt as _;
use serde_json::value::RawValue;
use sqlx::postgres::{PgArguments, PgConnection};
use sqlx::{Arguments as _, AssertSqlSafe, Executor as _};

use super::rows::{bind_all, json_of, set};
use crate::database::Error;
use crate::database::mutation::{Part, Returned, on_conflict};
use crate::database::sql::{identifier, is_inside, join};
use crate::query::{Bindings, Cell, Cells, Change};
use crate::schema::{Argument, Assignment, Column, Statement, ValueKind, WriteError, scalar_text};

pub async fn mutate(wire: &mut PgConnection, part: &Part<'_>) -> Result<Returned, Error> {
    let (resource, mut arguments) = (part.resource, PgArguments::default());
    let (table, inside) = (&resource.table.sql_name, is_inside(resource));
    let matches = |filter, arguments: &mut PgArguments| {
        let mut bindings = Bindings::new(resource, "t", arguments.len());
        let condition = bindings.condition(filter);
        bind_all(&bindings.values, arguments);
        format!("{condition} and {inside}")
    };
    let statement = match part.change {
        Change::Insert(cells, conflict) => format!(
            "insert into {table} as t ({}) overriding system value {} {}",
            join(&cells.columns, ", ", |it| identifier(&it.name)),
            new_rows(&cells.columns, part.rows, &mut arguments)?,
            // There, a bare name could be the new row's column as well.
            on_conflict(
                resource,
                cells,
                conflict.as_ref(),
                &format!("(select {inside} from (select t.*) t)")
            ),
        ),
        Change::Update(filter, cells) => {
            let set = assignments(&cells.columns, part.rows[0], &mut arguments);
            format!("update {table} t set {set} where {}", matches(filter, &mut arguments))
        }
        Change::Delete(filter) => {
            format!("delete from {table} t where {}", matches(filter, &mut arguments))
        }
    };
    let returning = match part.returning {
        [] => String::new(),
        columns => {
            format!("returning case when {inside} then {} end", json_of(columns.iter().copied()))
        }
    };
    // A list of VALUES is seldom seen twice, and its plan is large.
    let is_kept = part.rows.len() == 1 || arguments.len() == 1;
    run(wire, format!("{statement} {returning}"), arguments, !part.returning.is_empty(), is_kept)
        .await
}

pub async fn call(
    wire: &mut PgConnection,
    statement: &Statement,
    values: &[Argument],
) -> Result<Returned, Error> {
    let (sql, has_rows) = (statement.sql.clone(), !statement.returns.is_empty());
    run(wire, sql, bound(values), has_rows, !statement.is_dated).await
}

/// A named query's arguments, which come before any other.
pub fn bound(values: &[Argument]) -> PgArguments {
    let mut arguments = PgArguments::default();
    values.iter().for_each(|value| _ = bind(value.text(), &mut arguments));
    arguments
}

async fn run(
    wire: &mut PgConnection,
    sql: String,
    arguments: PgArguments,
    has_rows: bool,
    is_kept: bool,
) -> Result<Returned, Error> {
    let sql = AssertSqlSafe(sql);
    if !has_rows {
        let done = wire.execute(sqlx::query_with(sql, arguments).persistent(is_kept)).await?;
        return Ok(Returned::counted(done.rows_affected()));
    }
    let mut rows = sqlx::query_scalar_with(sql, arguments).persistent(is_kept).fetch(wire);
    let (mut returned, mut added) = (Returned::default(), Ok(()));
    // To its end in any case, since the connection is at work until then.
    while let Some::<Option<String>>(row) = rows.try_next().await? {
        added = added.and_then(|()| returned.push(row.ok_or(WriteError::Outside)?));
    }
    added.map(|()| returned)
}

fn new_rows(
    columns: &[Column],
    rows: &[&[Cell]],
    arguments: &mut PgArguments,
) -> Result<String, WriteError> {
    if rows.iter().all(|row| row.iter().all(Option::is_some)) {
        let rows = rows.iter().map(|row| row.iter().flatten().map(AsRef::as_ref));
        return Ok(format!("select * from {}", record_set(columns, rows, arguments)));
    }
    let mut lists = Vec::new();
    for row in rows {
        let values = columns.iter().zip(*row).map(|(column, cell)| value(column, cell, arguments));
        lists.push(format!("({})", values.collect::<Result<Vec<_>, _>>()?.join(", ")));
    }
    Ok(format!("values {}", lists.join(", ")))
}

/// One value in VALUES. It is cast to its base type, so that a text that is too long is not cut.
fn value(column: &Column, cell: &Cell, arguments: &mut PgArguments) -> Result<String, WriteError> {
    Ok(match (cell.as_deref(), &column.kind) {
        (None, _) => column.sql_default.clone(),
        (Some(json), _) if json.get() == "null" => "null".to_owned(),
        (Some(json), ValueKind::Any | ValueKind::Record(_)) => {
            format!("(select * from {})", record_set([column], [[json]], arguments))
        }
        (Some(json), _) => {
            let text = scalar_text(json).ok_or_else(|| column.wrong_type("valid Unicode"))?;
            bind(Some(&text), arguments) + &column.key_suffix
        }
    })
}

fn assignments(columns: &[Column], row: &[Cell], arguments: &mut PgArguments) -> String {
    let given = || columns.iter().zip(row).filter_map(|(it, cell)| Some((it, cell.as_deref()?)));
    let source = given()
        .next()
        .map(|_| record_set(given().map(|it| it.0), [given().map(|it| it.1)], arguments));
    let assignment = |cell: &Cell| {
        cell.clone().map_or(Assignment::Default, |it| Assignment::Json(std::borrow::Cow::Owned(it)))
    };
    set(&Vec::from_iter(columns.iter().zip(row.iter().map(assignment))), source)
}

/// Rows as one parameter, for FROM. Members are named by their places, which is shorter.
fn record_set<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = &'a RawValue>>,
    arguments: &mut PgArguments,
) -> String {
    let member = |(value, at): (&RawValue, usize)| format!("\"{at}\":{value}");
    let rows =
        join(rows, ",", |row| format!("{{{}}}", join(row.into_iter().zip(0..), ",", member)));
    let types =
        join(columns.into_iter().zip(0..), ", ", |(it, at)| format!("\"{at}\" {}", it.sql_type));
    format!(
        "json_to_recordset({}::json) as body({types})",
        bind(Some(&format!("[{rows}]")), arguments)
    )
}

/// Postgres does not say which column a bad value was for, so this tries them one by one.
pub async fn find_bad_column(
    wire: &mut PgConnection,
    cells: &Cells,
) -> Result<Option<Error>, Error> {
    for (at, column) in cells.columns.iter().enumerate() {
        let mut arguments = PgArguments::default();
        let values = cells.rows().filter_map(|row| Some([row[at].as_deref()?]));
        let sql = format!("select count(*) from {}", record_set([column], values, &mut arguments));
        match run(wire, sql, arguments, false, false).await {
            Ok(_) => {}
            Err(error) => return error.blamed_on(column).map(Some),
        }
    }
    Ok(None)
}

fn bind(text: Option<&str>, arguments: &mut PgArguments) -> String {
    arguments.add(text).expect("a request is far smaller than a message may be");
    format!("${}", arguments.len())
}
