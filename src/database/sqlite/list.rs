//! Reading a list.

use futures_util::TryStreamExt as _;
use sqlx::sqlite::{SqliteArguments, SqliteConnection};
use sqlx::{AssertSqlSafe, Row as _};

use super::mutation::bound;
use super::rows::{bind_all, render_columns};
use crate::database::Error;
use crate::database::list::Statements;
use crate::query::{Page, Value};

pub async fn read(wire: &mut SqliteConnection, statements: Statements<'_>) -> Result<Page, Error> {
    let Statements { columns, selected, from, total, values, .. } = &statements;
    let sql = format!("select {selected}, {total} {from}");
    let mut page = Page::default();
    let mut rows =
        sqlx::query_with(AssertSqlSafe(sql), arguments(&statements, values)).fetch(&mut *wire);
    while let Some(row) = rows.try_next().await? {
        let json = render_columns(columns.iter().map(|column| column.name.as_str()), &row)?;
        statements.add_row(&mut page, json.as_bytes(), row.try_get_unchecked(columns.len())?)?;
    }
    drop(rows);
    if let Some((sql, values)) = statements.lone_total(&mut page) {
        let count = sqlx::query_scalar_with(AssertSqlSafe(sql), arguments(&statements, values));
        page.total = Some(count.fetch_one(wire).await?);
    }
    Ok(page)
}

fn arguments(statements: &Statements, values: &[Value]) -> SqliteArguments {
    let mut arguments = bound(statements.resource, &statements.list.arguments);
    bind_all(values, &mut arguments);
    arguments
}
