//! Reading and writing rows by key. Postgres renders and parses the JSON itself, so every column
//! type works and numbers keep their digits. The table is always called `t`.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};
use sqlx::postgres::{PgArguments, PgConnection};
use sqlx::{Arguments as _, AssertSqlSafe, Executor as _};

use crate::database::scan::Stored;
use crate::database::sql::{identifier, is_inside, join, rows_of};
use crate::database::{Error, Scan};
use crate::query::Value;
use crate::schema::{Assignment, Column, Key, Resource, Step, WriteError};

const CARDINALITY_VIOLATION: &str = "21000";

pub async fn load(
    wire: &mut PgConnection,
    resource: &Resource,
    keys: &[Key],
) -> Result<Vec<Option<String>>, Error> {
    let positions = || 1..=resource.key.len();
    // A subquery for each key is an index lookup whatever the statistics say. The arrays are
    // hidden in subqueries too: seeing their length, Postgres would plan every execution afresh.
    let sql = format!(
        "select (select {json} from {table} t where {matches}) \
         from unnest({arrays}) with ordinality as k({parts}, position) order by position",
        json = row_json(resource),
        table = rows_of(resource),
        matches = key_matches(resource, |at| format!("k.part{at}")),
        arrays = join(positions(), ", ", |at| format!("(select ${at}::text[])")),
        parts = join(positions(), ", ", |at| format!("part{at}")),
    );
    let mut query = sqlx::query_scalar(AssertSqlSafe(sql));
    for at in 0..resource.key.len() {
        let parts: Vec<_> = keys.iter().map(|key| key.parts().nth(at)).collect();
        query = query.bind(parts);
    }
    query.fetch_all(wire).await.map_err(|error| match Error::from(error) {
        error if error.sqlstate() == Some(CARDINALITY_VIOLATION) => Error::AmbiguousKey,
        error => error,
    })
}

pub async fn scan(
    wire: &mut PgConnection,
    resource: &Resource,
    scan: &Scan,
) -> Result<Vec<Stored>, Error> {
    let after = |key: &[String]| {
        let last =
            join(resource.key.iter().zip(1..), ", ", |(it, at)| format!("${at}{}", it.key_suffix));
        let is_after = match &resource.key[..] {
            [column] => column.operator(">"),
            _ => ">".to_owned(),
        };
        format!("({}) {is_after} ({last})", key.join(", "))
    };
    let select = |key: &[String]| format!("array[{}]", join(key, ", ", |it| format!("{it}::text")));
    let (page, values) = scan.sql(resource, select, after, |_| "");
    // As one value, since the driver's work on a row is most of what a key would cost.
    let sql = format!("select array(select unnest(parts) from ({page}) as page(parts))");
    let last = scan.after.iter().filter_map(|part| Some(Value::Text(part.spelling()?.into())));
    let mut arguments = PgArguments::default();
    bind_all(&Vec::from_iter(last.chain(values)), &mut arguments);
    let query = sqlx::query_scalar_with(AssertSqlSafe(sql), arguments);
    let parts: Vec<String> = query.fetch_one(wire).await?;
    Ok(parts.into_iter().map(Stored::Text).collect())
}

pub async fn lock(
    wire: &mut PgConnection,
    resource: &Resource,
    key: &Key,
) -> Result<Option<String>, Error> {
    let sql = format!(
        "select {} from {} t where {} limit 2 for no key update of t",
        row_json(resource),
        rows_of(resource),
        key_matches(resource, |at| format!("${at}")),
    );
    Ok(fetch_row(wire, sql, key.parts()).await?.flatten())
}

pub async fn apply(
    wire: &mut PgConnection,
    resource: &Resource,
    step: &Step<'_>,
) -> Result<Option<String>, Error> {
    let table = &resource.table.sql_name;
    let body = Body::of(step.assignments());
    let key = step.key().into_iter().flat_map(Key::parts);
    let inside = is_inside(resource);
    let matches = format!("{} and {inside}", key_matches(resource, |at| format!("${at}")));
    let source = body.as_ref().map(|body| body.source(key.clone().count() + 1));
    let statement = match (step, source) {
        (Step::Delete(_), _) => format!("delete from {table} t where {matches}"),
        (Step::Insert(_), None) => format!("insert into {table} as t default values"),
        (Step::Insert(assignments), Some(source)) => format!(
            "insert into {table} as t ({}) overriding system value select * from {source}",
            join(assignments, ", ", |(column, _)| identifier(&column.name)),
        ),
        (Step::Update(_, assignments), source) => {
            format!("update {table} t set {} where {matches}", set(assignments, source))
        }
    };
    let sql = format!("{statement} returning case when {inside} then {} end", row_json(resource));
    let row = fetch_row(wire, sql, key.chain(body.as_ref().map(|body| body.json.as_str()))).await?;
    Ok(row.map(|json| json.ok_or(WriteError::Outside)).transpose()?)
}

/// Postgres does not say which column a bad value was for, so this tries them one by one.
pub async fn find_bad_value(
    wire: &mut PgConnection,
    step: &Step<'_>,
) -> Result<Option<Error>, Error> {
    for assignment in step.assignments().chunks(1) {
        let Some(body) = Body::of(assignment) else {
            continue;
        };
        let sql = format!("select from {}", body.source(1));
        let probe = sqlx::query(AssertSqlSafe(sql)).bind(&body.json).persistent(false);
        match wire.execute(probe).await.map_err(Error::from) {
            Ok(_) => {}
            Err(error) => return error.blamed_on(assignment[0].0).map(Some),
        }
    }
    Ok(None)
}

/// The values that a step assigns, as one JSON parameter.
struct Body {
    json: String,
    columns: String,
}

impl Body {
    fn of(assignments: &[(&Column, Assignment<'_>)]) -> Option<Self> {
        let values: Vec<(&Column, Box<RawValue>)> = assignments
            .iter()
            .filter_map(|(column, assignment)| match assignment {
                Assignment::Json(value) => Some((*column, value.clone().into_owned())),
                Assignment::KeyPart(text) => Some((*column, to_raw_value(text).ok()?)),
                Assignment::Default | Assignment::Unchanged => None,
            })
            .collect();
        let members: BTreeMap<_, _> = values.iter().map(|(it, value)| (&it.name, value)).collect();
        let json = serde_json::to_string(&members).expect("names and JSON serialize");
        let columns = join(&values, ", ", |(column, _)| {
            format!("{} {}", identifier(&column.name), column.sql_type)
        });
        (!values.is_empty()).then_some(Self { json, columns })
    }

    fn source(&self, parameter: usize) -> String {
        format!("json_to_record(${parameter}::json) as body({})", self.columns)
    }
}

/// The body is read in a subquery. In FROM, its columns would be in the way of a `where`'s.
pub fn set(assignments: &[(&Column, Assignment<'_>)], source: Option<String>) -> String {
    let (mut given, mut clauses) = (Vec::new(), Vec::new());
    for (column, assignment) in assignments {
        let name = identifier(&column.name);
        match assignment {
            Assignment::Json(_) | Assignment::KeyPart(_) => given.push(name),
            Assignment::Default => clauses.push(format!("{name} = {}", column.sql_default)),
            Assignment::Unchanged => clauses.push(format!("{name} = t.{name}")),
        }
    }
    clauses.extend(source.map(|it| format!("({}) = (select * from {it})", given.join(", "))));
    clauses.join(", ")
}

/// Adds the values of a filter's [`Bindings`](crate::query::Bindings) to a statement's arguments.
pub fn bind_all(values: &[Value], arguments: &mut PgArguments) {
    for value in values {
        let added = match value {
            Value::Text(text) => arguments.add(text),
            Value::Integer(integer) => arguments.add(integer),
            Value::Real(real) => arguments.add(real),
            Value::Blob(bytes) => arguments.add(bytes),
            Value::Texts(texts) => arguments.add(texts),
        };
        added.expect("a request is far smaller than a message may be");
    }
}

fn row_json(resource: &Resource) -> String {
    json_of(&resource.columns)
}

pub fn json_of<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    let columns = join(columns, ", ", |it| format!("t.{}", identifier(&it.name)));
    format!("(select row_to_json(r.*)::text from (select {columns}) r)")
}

/// `part` gives the SQL for the text of each part of the key, counting from 1.
fn key_matches(resource: &Resource, part: impl Fn(usize) -> String) -> String {
    join(resource.key.iter().zip(1..), " and ", |(column, at)| {
        let (name, equals) = (identifier(&column.name), column.operator("="));
        format!("t.{name} {equals} {}{}", part(at), column.key_suffix)
    })
}

async fn fetch_row(
    wire: &mut PgConnection,
    sql: String,
    parameters: impl Iterator<Item = &str>,
) -> Result<Option<Option<String>>, Error> {
    let query = parameters.fold(sqlx::query_scalar(AssertSqlSafe(sql)), |query, it| query.bind(it));
    Error::at_most_one(query.fetch_all(wire).await?)
}
