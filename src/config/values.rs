//! The kinds of value that settings take. Each refusal says what to write instead.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use toml::Value;

use crate::server;

/// Ten years. Anything longer is a mistake, and could overflow a clock.
const LONGEST: Duration = Duration::from_secs(10 * 366 * 24 * 60 * 60);

/// Declares a kind of value: a wrapper, and the function that reads it or says what is expected.
macro_rules! value_kind {
    ($name:ident($inner:ty), $read:expr) => {
        #[derive(Clone, serde::Deserialize)]
        #[serde(try_from = "toml::Value")]
        pub struct $name(pub $inner);

        impl TryFrom<toml::Value> for $name {
            type Error = String;

            fn try_from(value: toml::Value) -> Result<Self, String> {
                let read: fn(&toml::Value) -> Result<$inner, _> = $read;
                read(&value).map(Self).map_err(String::from)
            }
        }
    };
}
pub(super) use value_kind;

value_kind!(Interval(Duration), interval);
value_kind!(Span(Duration), span);
value_kind!(Ttl(Option<Duration>), ttl);
value_kind!(Size(usize), size);
value_kind!(Listen(SocketAddr), listen);
value_kind!(Address(SocketAddr), address);
value_kind!(Password(server::Password), |it| {
    let text = it.as_str().filter(|text| !text.is_empty());
    text.map(|it| server::Password(it.into())).ok_or("expected a password, in quotes")
});
value_kind!(Fraction(f64), |it| number(it, 0.0..=1.0).ok_or("expected a number from 0 to 1"));
value_kind!(Connections(usize), |it| {
    let count = it.as_integer().filter(|count| (2..=10_000).contains(count));
    let count = count.map(|count| count as usize);
    count.ok_or("expected a number from 2 to 10000; one connection is for the change log")
});

pub fn interval(value: &Value) -> Result<Duration, &'static str> {
    duration(value, Duration::from_millis(1)).ok_or(
        "expected a time of at least 1 ms, with its unit, such as \"5ms\", \"30s\" or \"10m\"",
    )
}

/// How long something lasts, if at all.
fn span(value: &Value) -> Result<Duration, &'static str> {
    let zero = (value.as_integer() == Some(0)).then_some(Duration::ZERO);
    let span = zero.or_else(|| duration(value, Duration::ZERO));
    span.ok_or("expected a time with its unit, such as \"30s\" or \"5m\"; \"0s\" turns it off")
}

fn ttl(value: &Value) -> Result<Option<Duration>, String> {
    let ttl = word(value, [("never", None)]).or_else(|_| interval(value).map(Some));
    ttl.map_err(|problem| format!("{problem}, or \"never\""))
}

/// In bytes. As in Redis, kb, mb and gb are powers of 1,024.
pub fn size(value: &Value) -> Result<usize, &'static str> {
    let bytes = match value {
        Value::Integer(bytes) => usize::try_from(*bytes).ok(),
        Value::String(text) => parse_size(&text.to_ascii_lowercase()),
        _ => None,
    };
    bytes.filter(|&it| it > 0).ok_or("expected a size, such as \"512kb\", \"256mb\" or \"2gb\"")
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

fn address(value: &Value) -> Result<SocketAddr, &'static str> {
    let text = value.as_str().unwrap_or_default().trim().to_ascii_lowercase();
    let address = text.replacen("localhost:", "127.0.0.1:", 1).parse();
    address.or(Err("expected an address and a port, such as \"127.0.0.1:8080\""))
}

fn listen(value: &Value) -> Result<SocketAddr, &'static str> {
    Some(address(value)?).filter(|it| it.ip().to_canonical().is_loopback()).ok_or(
        "clients need no credentials, so the address must be a loopback one, such as \
         \"127.0.0.1:8080\"; to serve a network, put an authenticating proxy in front",
    )
}

pub fn duration(value: &Value, shortest: Duration) -> Option<Duration> {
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
