//! The values that the defences' settings take. Each refusal says what to write instead.

use std::cmp::Ordering;

use serde::Deserialize;
use toml::Value;

use super::values::{interval, number, value_kind, word};
use crate::{cache, pace, schema};

value_kind!(Expiry(cache::Expiry), |it| {
    word(it, [("logical", cache::Expiry::Logical), ("mutex", cache::Expiry::Mutex)])
});
value_kind!(OnChange(cache::OnChange), |it| {
    word(it, [("drop", cache::OnChange::Drop), ("reload", cache::OnChange::Reload)])
});
value_kind!(Consistency(cache::Consistency), |it| {
    word(it, [("bounded", cache::Consistency::Bounded), ("strong", cache::Consistency::Strong)])
});
value_kind!(FalsePositives(f64), |it| {
    number(it, 1e-9..=0.5).ok_or("expected a number from 0.000000001 to 0.5")
});
value_kind!(PerSecond(f64), |it| {
    let rate = number(it, 0.001..=1e9);
    rate.ok_or("expected a number from 0.001 to 1000000000; for no limit, leave the setting out")
});
value_kind!(Burst(u32), |it| {
    let count = it.as_integer().filter(|count| (1..=1_000_000_000).contains(count));
    count.map(|count| count as u32).ok_or("expected a whole number from 1 to 1000000000")
});
value_kind!(MaxRows(u64), |it| {
    let count = it.as_integer().filter(|count| *count > 0);
    count.map(i64::cast_unsigned).ok_or("expected a whole number of at least 1")
});
value_kind!(Bound(schema::Number), |it| match *it {
    Value::Integer(integer) => Ok(schema::Number::Integer(integer)),
    Value::Float(real) if !real.is_nan() => Ok(schema::Number::Real(real)),
    _ => Err("expected a number"),
});
value_kind!(Schedule(cache::Schedule), schedule);
value_kind!(Warm(schema::Selection), warm);
value_kind!(Pattern(schema::Pattern), pattern);

fn schedule(value: &Value) -> Result<cache::Schedule, &'static str> {
    let cron = value.as_str().and_then(cache::Schedule::cron);
    cron.or_else(|| interval(value).ok().map(cache::Schedule::Every)).ok_or(
        "expected an interval, such as \"1h\", or a cron schedule that comes round, such as \
         \"0 1 * * *\"",
    )
}

fn warm(value: &Value) -> Result<schema::Selection, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Rows {
        filter: Option<String>,
        order: Option<String>,
        limit: Option<u64>,
    }
    if word(value, [("all", ())]).is_ok() {
        return Ok(schema::Selection::default());
    }
    let rows: Rows = value.as_table().and_then(|it| it.clone().try_into().ok()).ok_or(
        "expected \"all\", or some rows, as in { order = \"sold.desc\", limit = 1000 } or \
         { filter = \"stock=gt.0\" }",
    )?;
    schema::Selection::new(rows.filter, rows.order.as_deref(), rows.limit)
}

fn pattern(value: &Value) -> Result<schema::Pattern, String> {
    let text = value.as_str().ok_or("expected a regular expression, in quotes")?;
    schema::Pattern::new(text).map_err(|error| {
        // The lines above the last one draw the expression.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("it is not a regular expression: {cause}")
    })
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rate, such as { per_second = 100, burst = 200 }")]
pub struct RateLimit {
    per_second: PerSecond,
    burst: Option<Burst>,
}

impl From<RateLimit> for pace::Rate {
    fn from(RateLimit { per_second: PerSecond(per_second), burst }: RateLimit) -> Self {
        Self { per_second, burst: burst.map_or(per_second.ceil() as u32, |burst| burst.0) }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "WrittenRule")]
pub struct Rule(pub schema::Rule);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rule, such as { min = 1 } or { pattern = \"[a-z]+\" }")]
struct WrittenRule {
    min: Option<Bound>,
    max: Option<Bound>,
    pattern: Option<Pattern>,
    max_length: Option<usize>,
}

impl TryFrom<WrittenRule> for Rule {
    type Error = &'static str;

    fn try_from(rule: WrittenRule) -> Result<Self, Self::Error> {
        let (min, max) = (rule.min.map(|it| it.0), rule.max.map(|it| it.0));
        if min.zip(max).is_some_and(|(min, max)| min.compare(max) == Some(Ordering::Greater)) {
            return Err("`min` is above `max`, so no key would be valid");
        }
        Ok(Self(schema::Rule {
            min,
            max,
            pattern: rule.pattern.map(|it| it.0),
            max_length: rule.max_length,
        }))
    }
}
