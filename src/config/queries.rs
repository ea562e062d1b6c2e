//! The [queries.NAME] sections.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Value;

use super::defences::{Consistency, Expiry, RateLimit, Rule, Schedule};
use super::settings::Resource;
use super::values::{Fraction, Interval, Span, Ttl, value_kind};
use crate::schema::QueryDefinition;

value_kind!(Sql(String), |it| {
    let statements = it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice);
    let statements: Option<Vec<_>> = statements.iter().map(Value::as_str).collect();
    // A statement may end in a comment.
    statements.map(|it| it.join("\n;\n")).ok_or("expected SQL in quotes, or a list of statements")
});
value_kind!(Json(String), |it| Ok::<_, String>(json(it).to_string()));
value_kind!(Calls(Vec<String>), |it| match it {
    Value::Boolean(false) => Ok(Vec::new()),
    Value::Boolean(true) => Ok(vec!["{}".to_owned()]),
    Value::String(word) if word == "all" => Ok(vec!["{}".to_owned()]),
    Value::Table(_) => Ok(vec![json(it).to_string()]),
    Value::Array(calls) if calls.iter().all(Value::is_table) => {
        Ok(calls.iter().map(|it| json(it).to_string()).collect())
    }
    _ => Err("expected true, or the arguments of each call, as in [{ category = 1 }]"),
});

fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Datetime(time) => time.to_string().into(),
        Value::Array(items) => items.iter().map(json).collect(),
        Value::Table(members) => {
            members.iter().map(|(name, it)| (name.clone(), json(it))).collect()
        }
        scalar => serde_json::json!(scalar),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, such as [queries.top_sellers]")]
struct Written {
    sql: Sql,
    #[serde(default)]
    write: bool,
    depends_on: Option<Vec<String>>,
    #[serde(default)]
    validate: BTreeMap<String, Rule>,
    #[serde(default)]
    defaults: BTreeMap<String, Json>,
    #[serde(default)]
    optional: Vec<String>,
    rate_limit: Option<RateLimit>,
    warm: Option<Calls>,
    refresh: Option<Schedule>,
    // The rest override [cache].
    enabled: Option<bool>,
    ttl: Option<Ttl>,
    ttl_jitter: Option<Fraction>,
    expiry: Option<Expiry>,
    consistency: Option<Consistency>,
    max_staleness: Option<Interval>,
    stale_if_error: Option<Span>,
}

/// A query is served as a resource.
#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub struct Query(pub Resource);

impl TryFrom<Written> for Query {
    type Error = &'static str;

    fn try_from(query: Written) -> Result<Self, Self::Error> {
        if query.write && (query.warm.is_some() || query.refresh.is_some()) {
            return Err(
                "a query with `write = true` is never cached, so it takes no `warm` or `refresh`",
            );
        }
        let nulls = query.optional.into_iter().map(|name| (name, "null".to_owned()));
        let definition = QueryDefinition {
            sql: query.sql.0,
            depends_on: query.depends_on.unwrap_or_default(),
            rules: query.validate.into_iter().map(|(name, rule)| (name, rule.0)).collect(),
            defaults: nulls
                .chain(query.defaults.into_iter().map(|(name, it)| (name, it.0)))
                .collect(),
            warm: query.warm.map(|it| it.0).unwrap_or_default(),
        };
        Ok(Self(Resource {
            query: Some(definition),
            writable: query.write,
            rate_limit: query.rate_limit,
            refresh: query.refresh,
            enabled: query.enabled,
            ttl: query.ttl,
            ttl_jitter: query.ttl_jitter,
            expiry: query.expiry,
            consistency: query.consistency,
            max_staleness: query.max_staleness,
            stale_if_error: query.stale_if_error,
            ..Resource::default()
        }))
    }
}
