//! What SQLite makes of a named query, learnt from the program that it compiles for it.

use std::collections::HashMap;

use sqlx::sqlite::SqliteConnection;
use sqlx::{
    AssertSqlSafe, Column as _, Executor as _, Row as _, SqlSafeStr as _, Statement as _,
    TypeInfo as _,
};

use super::catalog::loose_column;
use super::{parameter_types, volatility};
use crate::database::Error;
use crate::database::lexer::{self, Token};
use crate::database::named_query::Description;
use crate::database::script::Script;
use crate::database::sql::{identifier, join};
use crate::schema::{Column, Dialect, Parameter, Statement};

/// Call it inside a transaction.
pub async fn describe(
    wire: &mut SqliteConnection,
    script: &Script<'_>,
) -> Result<Description, Error> {
    let mut found = Description::default();
    let Mentioned { tokens, tables, unseen } = mentioned(wire, script).await?;
    for statement in script.statements() {
        let sql = script.render(statement, |_, position| format!("?{}", position + 1));
        let columns = result_columns(wire, &sql).await?;
        let returns = Vec::from_iter(columns.iter().map(|it| it.name.clone()));
        if !columns.is_empty() {
            found.columns = columns;
        }
        if script.writes {
            found.statements.push(Statement { sql, returns, is_dated: false });
        } else {
            let read = opened_tables(wire, &sql).await?.into_iter().chain(unseen.clone());
            found.reads = read.map(|name| (name.clone(), name)).collect();
            found.volatility = volatility::cause(wire, &tokens).await?;
            found.statements.push(Statement {
                sql: named_as(&sql, &returns),
                returns,
                is_dated: false,
            });
        }
    }

    let types = parameter_types::infer(script, &declared_types(wire, &tables).await?);
    let in_time_calls = Vec::from_iter(volatility::time_calls(&script.tokens).flat_map(|it| it.1));
    for (at, (name, sql_type)) in script.parameters.iter().zip(types).enumerate() {
        let is_time =
            !script.writes && in_time_calls.iter().any(|it| script.position(it) == Some(at));
        found.parameters.push(Parameter::new(loose_column(name, &sql_type), is_time));
    }
    Ok(found)
}

/// For FROM. Left to itself, a subquery names some of its columns otherwise than its statement does.
fn named_as(sql: &str, names: &[String]) -> String {
    let names = join(names, ", ", |it| identifier(it));
    format!("(with \"levee rows\"({names}) as ({sql}) select * from \"levee rows\")")
}

struct Mentioned {
    /// The script's, and those of the views that it names, at any depth.
    tokens: Vec<Token>,
    /// The tables and views that those name.
    tables: Vec<String>,
    /// The virtual tables among them, which a program opens by address and not by name.
    unseen: Vec<String>,
}

async fn mentioned(wire: &mut SqliteConnection, script: &Script<'_>) -> Result<Mentioned, Error> {
    let objects = "select lower(name), name, type = 'view', rootpage = 0, sql from sqlite_schema \
                   where type in ('table', 'view')";
    let objects: Vec<(String, String, bool, bool, String)> =
        sqlx::query_as(objects).fetch_all(wire).await?;
    let mut objects: HashMap<_, _> = objects.into_iter().map(|it| (it.0.clone(), it)).collect();
    let mut found =
        Mentioned { tokens: script.tokens.clone(), tables: Vec::new(), unseen: Vec::new() };
    let mut at = 0;
    while let Some(token) = found.tokens.get(at) {
        at += 1;
        let word = token.name().unwrap_or_default().to_ascii_lowercase();
        if let Some((_, name, is_view, has_no_pages, sql)) = objects.remove(&word) {
            if is_view {
                found.tokens.extend(lexer::tokens(&sql, Dialect::Sqlite).map_err(Error::unusable)?);
            } else if has_no_pages {
                found.unseen.push(name.clone());
            }
            found.tables.push(name);
        } else if word.starts_with("pragma_") || word == "dbstat" {
            found.unseen.push(word);
        }
    }
    Ok(found)
}

async fn result_columns(wire: &mut SqliteConnection, sql: &str) -> Result<Vec<Column>, Error> {
    // The driver would answer for a text that it has seen before from its memory.
    let sql = format!("/* {:x} */ {sql}", rand::random::<u64>());
    let prepared = wire.prepare(AssertSqlSafe(sql).into_sql_str()).await?;
    let column = |column: &sqlx::sqlite::SqliteColumn| {
        let declared = Some(column.type_info()).filter(|it| !it.is_null());
        loose_column(column.name(), declared.map_or("", |it| it.name()))
    };
    Ok(prepared.columns().iter().map(column).collect())
}

/// The tables whose pages, or whose indexes' pages, a statement's program opens.
async fn opened_tables(wire: &mut SqliteConnection, sql: &str) -> Result<Vec<String>, Error> {
    let program = sqlx::query(AssertSqlSafe(format!("explain {sql}"))).persistent(false);
    let mut pages = Vec::<i64>::new();
    for instruction in program.fetch_all(&mut *wire).await? {
        if matches!(instruction.try_get("opcode")?, "OpenRead" | "ReopenIdx") {
            pages.push(instruction.try_get("p2")?);
        }
    }
    let tables = "select distinct coalesce(tbl_name, 'sqlite_schema') \
                  from json_each(?) page left join sqlite_schema on rootpage = page.value order by 1";
    Ok(sqlx::query_scalar(tables)
        .bind(serde_json::json!(pages).to_string())
        .fetch_all(wire)
        .await?)
}

/// By column name in lower case, where the tables that have such a column agree on its type.
async fn declared_types(
    wire: &mut SqliteConnection,
    tables: &[String],
) -> Result<HashMap<String, String>, Error> {
    let types = "select lower(info.name), min(info.type) \
                 from json_each(?) each, pragma_table_xinfo(each.value) info \
                 where info.type <> '' group by 1 having count(distinct upper(info.type)) = 1";
    let types = sqlx::query_as(types).bind(serde_json::json!(tables).to_string());
    Ok(types.fetch_all(wire).await?.into_iter().collect())
}
