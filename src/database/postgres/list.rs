//! Reading a list.

use futures_util::TryStreamExt as _;
use sqlx::postgres::{PgArguments, PgConnection};
use sqlx::{AssertSqlSafe, Row as _};

use super::mutation::bound;
use super::rows::bind_all;
use crate::database::Error;
use crate::database::list::Statements;
use crate::query::{Page, Value};

pub async fn read(wire: &mut PgConnection, statements: Statements<'_>) -> Result<Page, Error> {
    let Statements { selected, from, total, values, .. } = &statements;
    // Outside the page's own query, so that no JSON is made of the rows that it skips.
    let sql = format!("select row_to_json(r.*)::text, {total} from (select {selected} {from}) r");
    let mut page = Page::default();
    let mut named = statements.resource.query.iter().flat_map(|query| &query.statements);
    let is_kept = named.all(|statement| !statement.is_dated);
    let mut rows = sqlx::query_with(AssertSqlSafe(sql), arguments(&statements, values))
        .persistent(is_kept)
        .fetch(&mut *wire);
    let mut added = Ok(());
    // To its end in any case, since the connection is at work until then.
    while let Some(row) = rows.try_next().await? {
        let (json, total): (&str, _) = (row.try_get(0)?, row.try_get(1)?);
        added = added.and_then(|()| statements.add_row(&mut page, json.as_bytes(), total));
    }
    drop(rows);
    if let Some((sql, values)) = statements.lone_total(&mut page) {
        let count = sqlx::query_scalar_with(AssertSqlSafe(sql), arguments(&statements, values));
        page.total = Some(i64::cast_unsigned(count.persistent(is_kept).fetch_one(wire).await?));
    }
    added.map(|()| page)
}

fn arguments(statements: &Statements, values: &[Value]) -> PgArguments {
    let mut arguments = bound(&statements.list.arguments);
    bind_all(values, &mut arguments);
    arguments
}
