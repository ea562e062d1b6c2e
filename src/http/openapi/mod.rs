//! /openapi.json: the resources and queries as they stand, in OpenAPI 3.1.
//!
//! It is made from what each exposes and from nothing else, so it names no hidden column, no table
//! and no SQL.

mod parameters;
mod schemas;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Map, Value, json};

use super::address::row_path;
use super::reply::OBJECT;
use super::{JSON, Service};
use crate::schema::{NamedQuery, Resource};
use parameters::{filters, header, prefer, read_options, select};

pub async fn show(State(service): State<Arc<Service>>) -> Json<Value> {
    let mut paths = Map::new();
    let mut components = Map::from_iter([("Error".to_owned(), schemas::error())]);
    for served in service.cache.names().flat_map(|name| service.served(name.as_bytes())) {
        let resource = served.resource();
        let path = row_path(&resource.name, []);
        components.extend(schemas::of(resource));
        if let Some(query) = &resource.query {
            paths.insert(path, calls(resource, query));
            continue;
        }
        if !resource.key.is_empty() {
            let key = resource.key.iter().map(|it| format!("/{{{}}}", plain(&it.name)));
            paths.insert(format!("{path}{}", String::from_iter(key)), row(resource));
        }
        paths.insert(path, rows(resource));
    }
    Json(json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Levee",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Rows by key, and lists, writes and named queries in PostgREST's dialect.",
        },
        "paths": paths,
        "components": {"schemas": components},
    }))
}

/// A name in the few characters that OpenAPI allows everywhere. No two names get the same.
fn plain(name: &str) -> String {
    let spell = |character: char| match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => character.to_string(),
        _ => format!("-{:x}-", u32::from(character)),
    };
    match name.strip_prefix(crate::schema::QUERY_PREFIX) {
        Some(query) => format!("rpc.{}", plain(query)),
        None => name.chars().map(spell).collect(),
    }
}

fn row(resource: &Resource) -> Value {
    let row = || json!({JSON: {"schema": schemas::link(resource, "row")}});
    let conditions = || vec![header("If-Match", None), header("If-None-Match", None)];
    let operation = |verb| Operation::new(resource, verb, conditions());
    let body = || schemas::link(resource, "changes");
    let mut item = json!({
        "parameters": parameters::key(resource),
        "get": operation("get").answers(200, "The row", row()).or_unmodified().0,
    });
    if resource.writable {
        let put = operation("put").takes(body()).answers(200, "The row, replaced", row());
        item["put"] = put.answers(201, "The row, created", row()).0;
        item["patch"] = operation("patch").takes(body()).answers(200, "The row", row()).0;
        item["delete"] = operation("delete").answers(204, "Deleted", Value::Null).0;
    }
    item
}

fn rows(resource: &Resource) -> Value {
    let list = [filters(resource), read_options(resource)].concat();
    let mut item = json!({"get": Operation::new(resource, "list", list).lists(resource).0});
    if resource.writable {
        let by_filter =
            || [filters(resource), vec![select(resource), prefer(&WRITE_PREFERENCES)]].concat();
        let new = schemas::link(resource, "new");
        let insert = Operation::new(resource, "insert", parameters::insert_options(resource));
        let insert = insert.takes(json!({"anyOf": [new, {"type": "array", "items": new}]}));
        // OpenAPI cannot say that a body may be absent.
        let inserted = "Inserted. With return=representation, the body has the rows as a list does";
        item["post"] = insert.answers(201, inserted, Value::Null).0;
        let update = Operation::new(resource, "update", by_filter());
        item["patch"] = update.takes(schemas::link(resource, "changes")).writes(resource).0;
        item["delete"] = Operation::new(resource, "remove", by_filter()).writes(resource).0;
    }
    item
}

const WRITE_PREFERENCES: [&str; 4] =
    ["return=representation", "return=minimal", "count=exact", "max-affected=[0-9]{1,9}"];

fn calls(resource: &Resource, query: &NamedQuery) -> Value {
    let post = |parameters| {
        let mut post =
            Operation::new(resource, "post", parameters).takes(schemas::arguments(query));
        post.0["requestBody"]["required"] =
            query.parameters.iter().any(|it| it.default.is_none()).into();
        post
    };
    if resource.writable {
        let select = resource.columns.first().map(|_| select(resource));
        let options = select.into_iter().chain([prefer(&WRITE_PREFERENCES)]).collect();
        return json!({"post": post(options).writes(resource).0});
    }
    let options = [filters(resource), read_options(resource)].concat();
    let mut in_query = parameters::arguments(query);
    let is_free =
        |option: &&Value| query.parameters.iter().all(|it| option["name"] != it.column.name);
    in_query.extend(options.iter().filter(is_free).cloned());
    json!({
        "get": Operation::new(resource, "get", in_query).lists(resource).0,
        "post": post(options).lists(resource).0,
    })
}

/// Rows in an array, or one by itself.
fn content(resource: &Resource) -> Value {
    let row = schemas::link(resource, "selected");
    json!({JSON: {"schema": {"type": "array", "items": row}}, OBJECT: {"schema": row}})
}

struct Operation(Value);

impl Operation {
    fn new(resource: &Resource, verb: &str, parameters: Vec<Value>) -> Self {
        let error = || json!({JSON: {"schema": {"$ref": "#/components/schemas/Error"}}});
        let id = format!("{verb}.{}", plain(&resource.name));
        Self(json!({"operationId": id, "tags": [resource.name], "parameters": parameters}))
            .answers("4XX", "Refused, with nothing changed", error())
            .answers(
                "5XX",
                "Failed. After a 503 nothing was changed; after a 504 that is unknown",
                error(),
            )
    }

    fn takes(mut self, schema: Value) -> Self {
        self.0["requestBody"] = json!({"required": true, "content": {JSON: {"schema": schema}}});
        self
    }

    fn answers(mut self, status: impl ToString, description: &str, content: Value) -> Self {
        let response = &mut self.0["responses"][status.to_string()];
        response["description"] = description.into();
        if !content.is_null() {
            response["content"] = content;
        }
        self
    }

    fn or_unmodified(self) -> Self {
        self.answers(304, "It has the tag in If-None-Match", Value::Null)
    }

    fn lists(self, resource: &Resource) -> Self {
        self.answers(200, "The rows. Content-Range says which", content(resource))
            .answers(206, "Some of the rows that were counted", content(resource))
            .or_unmodified()
    }

    fn writes(self, resource: &Resource) -> Self {
        self.answers(200, "The rows that were written", content(resource)).answers(
            204,
            "Written",
            Value::Null,
        )
    }
}
