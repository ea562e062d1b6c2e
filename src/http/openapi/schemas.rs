//! JSON Schemas of rows and arguments.

use serde_json::{Map, Value, json};

use super::plain;
use crate::schema::{
    Column, Dialect, Generation, KeyType, NamedQuery, Number, Parameter, Presence, Resource, Rule,
    ValueKind,
};

/// A number in a string, which loses no digit on its way through a client.
const NUMERAL: &str = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$";

pub fn error() -> Value {
    let (text, perhaps) = (json!({"type": "string"}), json!({"type": ["string", "null"]}));
    json!({
        "type": "object",
        "required": ["code", "message", "details", "hint"],
        "properties": {"code": text, "message": text, "details": perhaps, "hint": perhaps},
    })
}

pub fn link(resource: &Resource, form: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{}.{form}", plain(&resource.name))})
}

/// A row as it is shown whole and after `select`, and as a body that makes or changes one.
pub fn of(resource: &Resource) -> Vec<(String, Value)> {
    let properties = |schema: &dyn Fn(&Column) -> Value| -> Map<_, _> {
        let property =
            |it: &Column| (it.name.clone(), or_null(schema(it), it.presence == Presence::Nullable));
        resource.columns.iter().map(property).collect()
    };
    let names = |test: fn(&&Column) -> bool| {
        Vec::from_iter(resource.columns.iter().filter(test).map(|it| &it.name))
    };
    let shown = properties(&|it| shown(it, resource.table.dialect));
    let mut forms = vec![("selected", json!({"type": "object", "properties": shown}))];
    if !resource.key.is_empty() {
        forms.push(("row", closed(shown, names(|_| true))));
    }
    if resource.writable && resource.query.is_none() {
        let taken = properties(&|it| match it.generation {
            Generation::Computed => json!({"readOnly": true}),
            _ => taken(it),
        });
        forms.push(("new", closed(taken.clone(), names(|it| it.presence == Presence::Required))));
        forms.push(("changes", closed(taken, Vec::new())));
    }
    forms.into_iter().map(|(form, it)| (format!("{}.{form}", plain(&resource.name)), it)).collect()
}

pub fn arguments(query: &NamedQuery) -> Value {
    let property = |it: &Parameter| {
        let schema = if it.is_untyped() { json!({}) } else { taken(&it.column) };
        let mut schema = or_null(ruled(schema, it.rule.as_ref()), it.takes_null());
        if let Some(default) = it.default.as_deref().and_then(|it| serde_json::from_str(it).ok()) {
            schema["default"] = default;
        }
        (it.column.name.clone(), schema)
    };
    let required = query.parameters.iter().filter(|it| it.default.is_none());
    closed(
        query.parameters.iter().map(property).collect(),
        required.map(|it| &it.column.name).collect(),
    )
}

/// A value in a path or a query string.
pub fn spelled(column: &Column) -> Value {
    match (&column.kind, &column.key_type) {
        (_, &KeyType::Integer { bits }) => {
            let most = i64::MAX >> (64 - bits);
            json!({"type": "integer", "minimum": -most - 1, "maximum": most})
        }
        (ValueKind::Number, _) => json!({"type": "number"}),
        (ValueKind::Boolean, KeyType::Boolean) => json!({"type": "boolean"}),
        (_, KeyType::Uuid) => json!({"type": "string", "format": "uuid"}),
        (_, KeyType::Date) => json!({"type": "string", "format": "date"}),
        (_, KeyType::Timestamp { zoned: true }) => json!({"type": "string", "format": "date-time"}),
        (_, KeyType::Bytes) => json!({"type": "string", "pattern": r"^\\x([0-9a-fA-F]{2})*$"}),
        (_, KeyType::Enum(labels)) => json!({"type": "string", "enum": labels}),
        (
            _,
            KeyType::Text { max_chars: Some(most) } | KeyType::PaddedText { max_chars: Some(most) },
        ) => {
            json!({"type": "string", "maxLength": most})
        }
        _ => json!({"type": "string"}),
    }
}

pub fn ruled(mut schema: Value, rule: Option<&Rule>) -> Value {
    let Some(Rule { min, max, pattern, max_length }) = rule else { return schema };
    let number = |number: Number| match number {
        Number::Integer(integer) => Some(json!(integer)),
        Number::Real(real) => real.is_finite().then(|| json!(real)),
    };
    let keywords = [
        ("minimum", min.and_then(number)),
        ("maximum", max.and_then(number)),
        ("pattern", pattern.as_ref().map(|it| it.as_str().into())),
        ("maxLength", max_length.map(Into::into)),
    ];
    for (keyword, value) in keywords {
        value.into_iter().for_each(|value| schema[keyword] = value);
    }
    schema
}

/// A value in a body.
fn taken(column: &Column) -> Value {
    let mut schema = spelled(column);
    match column.kind {
        ValueKind::Integer | ValueKind::Number => {
            let number = if column.kind == ValueKind::Integer { "integer" } else { "number" };
            (schema["type"], schema["pattern"]) = (json!([number, "string"]), NUMERAL.into());
            schema
        }
        ValueKind::Text | ValueKind::Bytes => schema,
        ValueKind::Boolean => json!({"enum": [true, false, 1, 0]}),
        ValueKind::Scalar => json!({"type": ["string", "number", "boolean"]}),
        ValueKind::Record(_) | ValueKind::Pairs => json!({"type": "object"}),
        ValueKind::Any => json!({}),
    }
}

/// A value in a response. A time has no format here, since it may be infinite or before Christ.
fn shown(column: &Column, dialect: Dialect) -> Value {
    match (&column.kind, dialect) {
        (ValueKind::Integer, _) | (ValueKind::Boolean, Dialect::Sqlite) => {
            json!({"type": "integer"})
        }
        (ValueKind::Number, Dialect::Sqlite) => json!({"type": "number"}),
        (ValueKind::Number, _) => {
            json!({"type": ["number", "string"], "pattern": "^(NaN|-?Infinity)$"})
        }
        (ValueKind::Boolean, _) => json!({"type": "boolean"}),
        (ValueKind::Text | ValueKind::Bytes, _) => json!({"type": "string"}),
        (ValueKind::Record(_) | ValueKind::Pairs, _) => json!({"type": "object"}),
        (ValueKind::Scalar, _) | (ValueKind::Any, Dialect::Sqlite) => {
            json!({"type": ["string", "number"]})
        }
        (ValueKind::Any, Dialect::Postgres) => json!({}),
    }
}

fn or_null(mut schema: Value, is_nullable: bool) -> Value {
    for (keyword, choice) in [("type", json!("null")), ("enum", Value::Null)] {
        match schema.get_mut(keyword).filter(|_| is_nullable) {
            Some(Value::Array(choices)) => choices.push(choice),
            Some(one) => *one = json!([one, choice]),
            None => {}
        }
    }
    schema
}

fn closed(properties: Map<String, Value>, required: Vec<&String>) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
