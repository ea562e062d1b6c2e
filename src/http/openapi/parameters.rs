//! What a request can say in its path, its query string and its headers.

use serde_json::{Value, json};

use super::{WRITE_PREFERENCES, plain, schemas};
use crate::query::{RESERVED, join};
use crate::schema::{Column, NamedQuery, Resource, ValueKind};

pub fn key(resource: &Resource) -> Vec<Value> {
    let part = |(at, column): (usize, &Column)| {
        let schema = schemas::ruled(schemas::spelled(column), resource.rule(at));
        json!({"name": plain(&column.name), "in": "path", "required": true, "schema": schema})
    };
    resource.key.iter().enumerate().map(part).collect()
}

pub fn arguments(query: &NamedQuery) -> Vec<Value> {
    let arguments = query.parameters.iter().map(|it| {
        let schema = schemas::ruled(schemas::spelled(&it.column), it.rule.as_ref());
        json!({"name": it.column.name, "in": "query", "required": it.default.is_none(), "schema": schema})
    });
    arguments.collect()
}

pub fn filters(resource: &Resource) -> Vec<Value> {
    let filter = |column: &Column| {
        let (value, more) = match column.kind {
            ValueKind::Integer => ("-?[0-9]+", ""),
            ValueKind::Number => (r"-?[0-9]+(\.[0-9]+)?", ""),
            ValueKind::Boolean => ("(true|false)", r"|is\.(true|false)"),
            ValueKind::Text => (".*", r"|i?like\..*"),
            _ => (".*", ""),
        };
        let test =
            format!(r"(eq|neq|gte?|lte?)\.{value}|in\.\({value}(,{value})*\)|is\.null{more}");
        in_query(
            &column.name,
            "A filter, such as eq.7 or not.in.(1,2)",
            &format!(r"(not\.)?({test})"),
        )
    };
    let columns = resource.columns.iter().filter(|it| !RESERVED.contains(&it.name.as_str()));
    let groups =
        ["and", "or"].map(|it| in_query(it, "Filters, such as (a.eq.1,b.lt.2)", r"\(.+\)"));
    columns.map(filter).chain(groups).collect()
}

pub fn select(resource: &Resource) -> Value {
    let columns = list_of(&format!(r"(\*|{})", any_column(resource)));
    in_query("select", "The columns to show. alias:column renames one", &columns)
}

pub fn read_options(resource: &Resource) -> Vec<Value> {
    let term = format!(r"{}(\.asc|\.desc)?(\.nullsfirst|\.nullslast)?", any_column(resource));
    let count = |name| json!({"name": name, "in": "query", "schema": {"type": "integer", "format": "int64", "minimum": 0}});
    vec![
        select(resource),
        in_query("order", "Such as price.desc,id", &list_of(&term)),
        count("limit"),
        count("offset"),
        header("Range", Some("[0-9]+-[0-9]*")),
        prefer(&["count=exact"]),
    ]
}

pub fn insert_options(resource: &Resource) -> Vec<Value> {
    let columns = list_of(&any_column(resource));
    let own = ["resolution=merge-duplicates", "resolution=ignore-duplicates", "missing=default"];
    vec![
        select(resource),
        in_query("columns", "The members of each row to read", &columns),
        in_query(
            "on_conflict",
            "With a resolution: the unique columns by which a row exists",
            &columns,
        ),
        prefer(&[&WRITE_PREFERENCES[..], &own].concat()),
    ]
}

pub fn prefer(preferences: &[&str]) -> Value {
    header("Prefer", Some(&list_of(&format!("({})", preferences.join("|")))))
}

pub fn header(name: &str, pattern: Option<&str>) -> Value {
    let schema = pattern.map_or(json!({"type": "string"}), matching);
    json!({"name": name, "in": "header", "schema": schema})
}

fn in_query(name: &str, description: &str, pattern: &str) -> Value {
    json!({"name": name, "in": "query", "description": description, "schema": matching(pattern)})
}

fn matching(pattern: &str) -> Value {
    json!({"type": "string", "pattern": format!("^{pattern}$")})
}

fn list_of(item: &str) -> String {
    format!("{item}(,{item})*")
}

fn any_column(resource: &Resource) -> String {
    let name = |column: &Column| match column.name == plain(&column.name) {
        true => column.name.clone(),
        // JavaScript's expressions refuse an escape that is not needed.
        false => {
            let escape = |it: char| {
                if r"^$\.*+?()[]{}|".contains(it) { format!(r"\{it}") } else { it.to_string() }
            };
            String::from_iter(json!(column.name).to_string().chars().map(escape))
        }
    };
    format!("({})", join(&resource.columns, "|", name))
}
