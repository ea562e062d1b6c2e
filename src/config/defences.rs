//! The values that the defences' settings take. Each refusal says what to write instead.

use std::cmp::Ordering;

use serde::Deserialize;
use toml::Value;

use super::values::{Interval, number, word};
use crate::{cache, pace, schema};

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Expiry(pub cache::Expiry);

impl TryFrom<Value> for Expiry {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        word(&value, [("logical", cache::Expiry::Logical), ("mutex", cache::Expiry::Mutex)])
            .map(Self)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct OnChange(pub cache::OnChange);

impl TryFrom<Value> for OnChange {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        word(&value, [("drop", cache::OnChange::Drop), ("reload", cache::OnChange::Reload)])
            .map(Self)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Consistency(pub cache::Consistency);

impl TryFrom<Value> for Consistency {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        use cache::Consistency::{Bounded, Strong};
        word(&value, [("bounded", Bounded), ("strong", Strong)]).map(Self)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct FalsePositives(pub f64);

impl TryFrom<Value> for FalsePositives {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        number(&value, 1e-9..=0.5).map(Self).ok_or("expected a number from 0.000000001 to 0.5")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct PerSecond(pub f64);

impl TryFrom<Value> for PerSecond {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let rate = number(&value, 0.001..=1e9).map(Self);
        rate.ok_or(
            "expected a number from 0.001 to 1000000000; for no limit, leave the setting out",
        )
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Burst(u32);

impl TryFrom<Value> for Burst {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let count = value.as_integer().filter(|it| (1..=1_000_000_000).contains(it));
        count.map(|count| Self(count as u32)).ok_or("expected a whole number from 1 to 1000000000")
    }
}

#[derive(Clone, Copy, Deserialize)]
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
#[serde(try_from = "Value")]
pub struct Schedule(pub cache::Schedule);

impl TryFrom<Value> for Schedule {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let cron = value.as_str().and_then(cache::Schedule::cron);
        let schedule =
            cron.or_else(|| Interval::try_from(value).ok().map(|it| cache::Schedule::Every(it.0)));
        schedule.map(Self).ok_or("expected an interval, such as \"1h\", or a cron schedule that comes round, such as \"0 1 * * *\"")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Warm(pub schema::Selection);

impl TryFrom<Value> for Warm {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct First {
            order: Option<String>,
            limit: Option<u64>,
        }
        if word(&value, [("all", ())]).is_ok() {
            return Ok(Self(schema::Selection::default()));
        }
        let first = Some(value).filter(Value::is_table).and_then(|it| it.try_into::<First>().ok());
        let first = first.ok_or(
            "expected \"all\", or the first rows, as in { order = \"sold.desc\", limit = 1000 }",
        )?;
        schema::Selection::new(first.order.as_deref(), first.limit).map(Self)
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

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Bound(schema::Number);

impl TryFrom<Value> for Bound {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Integer(integer) => Ok(Self(schema::Number::Integer(integer))),
            Value::Float(real) if !real.is_nan() => Ok(Self(schema::Number::Real(real))),
            _ => Err("expected a number"),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(schema::Pattern);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        schema::Pattern::new(&text).map(Self).map_err(|error| {
            // The lines above the last one draw the expression.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("it is not a regular expression: {cause}")
        })
    }
}
