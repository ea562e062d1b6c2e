//! The kinds of value that settings take. Each refusal says what to write instead.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::Deserialize;
use toml::Value;

/// Ten years. Anything longer is a mistake, and could overflow a clock.
const LONGEST: Duration = Duration::from_secs(10 * 366 * 24 * 60 * 60);

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Interval(pub Duration);

impl TryFrom<Value> for Interval {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        duration(&value, Duration::from_millis(1)).map(Self).ok_or(
            "expected a time of at least 1 ms, with its unit, such as \"5ms\", \"30s\" or \"10m\"",
        )
    }
}

/// How long something lasts, if at all.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Span(pub Duration);

impl TryFrom<Value> for Span {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let zero = (value.as_integer() == Some(0)).then_some(Duration::ZERO);
        let span = zero.or_else(|| duration(&value, Duration::ZERO)).map(Self);
        span.ok_or("expected a time with its unit, such as \"30s\" or \"5m\"; \"0s\" turns it off")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Ttl(pub Option<Duration>);

impl TryFrom<Value> for Ttl {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        if word(&value, [("never", ())]).is_ok() {
            return Ok(Self(None));
        }
        let interval =
            Interval::try_from(value).map_err(|problem| format!("{problem}, or \"never\""))?;
        Ok(Self(Some(interval.0)))
    }
}

/// In bytes. As in Redis, kb, mb and gb are powers of 1,024.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Size(pub usize);

impl TryFrom<Value> for Size {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let bytes = match value {
            Value::Integer(bytes) => usize::try_from(bytes).ok(),
            Value::String(text) => parse_size(&text.to_ascii_lowercase()),
            _ => None,
        };
        let size = bytes.filter(|&bytes| bytes > 0).map(Self);
        size.ok_or("expected a size, such as \"512kb\", \"256mb\" or \"2gb\"")
    }
}

fn parse_size(text: &str) -> Option<usize> {
    let number = text.trim_end_matches(|it: char| it.is_alphabetic() || it == ' ');
    let power = match text[number.len()..].trim() {
        "" | "b" => 0,
        "kb" | "kib" => 1,
        "mb" | "mib" => 2,
        "gb" | "gib" => 3,
        "tb" | "tib" => 4,
        _ => return None,
    };
    Some((number.trim().parse::<f64>().ok()? * 1024_f64.powi(power)) as usize)
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Fraction(pub f64);

impl TryFrom<Value> for Fraction {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        number(&value, 0.0..=1.0).map(Self).ok_or("expected a number from 0 to 1")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Connections(pub usize);

impl TryFrom<Value> for Connections {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let count = value.as_integer().filter(|it| (2..=10_000).contains(it));
        let count = count.map(|count| Self(count as usize));
        count.ok_or("expected a number from 2 to 10000; one connection is for the change log")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Listen(pub SocketAddr);

impl TryFrom<Value> for Listen {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = value.as_str().unwrap_or_default().trim().to_ascii_lowercase();
        match text.replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>() {
            Ok(address) if address.ip().to_canonical().is_loopback() => Ok(Self(address)),
            Ok(_) => {
                Err("clients need no credentials, so the address must be a loopback one, such \
                 as \"127.0.0.1:8080\"; to serve a network, put an authenticating proxy in front")
            }
            Err(_) => Err("expected an address and a port, such as \"127.0.0.1:8080\""),
        }
    }
}

fn duration(value: &Value, shortest: Duration) -> Option<Duration> {
    // "10M" is ten months, and would be read as minutes once it is in lower case.
    let text = value.as_str().filter(|text| !text.trim_end().ends_with('M'))?;
    let duration = humantime::parse_duration(&text.to_lowercase()).ok();
    duration.filter(|it| (shortest..=LONGEST).contains(it))
}

pub fn number(value: &Value, range: RangeInclusive<f64>) -> Option<f64> {
    let number = value.as_float().or(value.as_integer().map(|it| it as f64));
    number.filter(|it| range.contains(it))
}

/// The meaning of one of some words, in any letter case.
pub fn word<T: Copy, const N: usize>(value: &Value, words: [(&str, T); N]) -> Result<T, String> {
    let text = value.as_str().unwrap_or_default().trim();
    let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    found
        .map(|it| it.1)
        .ok_or_else(|| format!("expected \"{}\"", words.map(|it| it.0).join("\" or \"")))
}
