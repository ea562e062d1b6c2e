//! The JSON values that clients write: whether a column takes one, and whether it is a change.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::{RawValue, to_raw_value};

use super::{Column, ValueKind, WriteError, parse_bytes};

/// Values that are nested deeper than this are the same only if they are to the letter.
const MAX_COMPARED_DEPTH: usize = 32;

pub fn without_byte_order_mark(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

/// A string's contents, or a number or boolean as it is written.
pub fn scalar_text(value: &RawValue) -> Option<String> {
    match value.get().as_bytes()[0] {
        b'"' => serde_json::from_str(value.get()).ok(),
        b'n' | b'[' | b'{' => None,
        _ => Some(value.get().to_owned()),
    }
}

/// The members of an object. Any other value has none.
pub fn members(json: &str) -> BTreeMap<String, &RawValue> {
    serde_json::from_str(json).unwrap_or_default()
}

/// The members of an object in their order, repeats included.
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Whether the two could be one value, parsed and written again by some client: spaces, escapes,
/// the order of members and the spelling of numbers may all differ.
pub fn is_same(one: &RawValue, other: &RawValue) -> bool {
    is_same_within(MAX_COMPARED_DEPTH, one.get(), other.get())
}

fn is_same_within(depth: usize, one: &str, other: &str) -> bool {
    fn both<'a, T: serde::Deserialize<'a>>(one: &'a str, other: &'a str) -> Option<(T, T)> {
        serde_json::from_str(one).ok().zip(serde_json::from_str(other).ok())
    }
    let same = |one: &RawValue, other: &RawValue| is_same_within(depth - 1, one.get(), other.get());
    match one.as_bytes()[0] {
        _ if one == other => true,
        _ if depth == 0 => false,
        b'"' => both::<String>(one, other).is_some_and(|(one, other)| one == other),
        b'[' => both::<Vec<&RawValue>>(one, other).is_some_and(|(one, other)| {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| same(one, other))
        }),
        b'{' => both::<BTreeMap<String, &RawValue>>(one, other).is_some_and(|(one, other)| {
            one.keys().eq(other.keys())
                && one.values().zip(other.values()).all(|it| same(it.0, it.1))
        }),
        _ => Exact::parse(one).is_some_and(|one| Some(one) == Exact::parse(other)),
    }
}

impl Column {
    pub fn checked<'a>(&self, value: &'a RawValue) -> Result<Cow<'a, RawValue>, WriteError> {
        checked(self, value).map_err(|expected| self.wrong_type(expected))
    }

    pub fn wrong_type(&self, expected: &'static str) -> WriteError {
        WriteError::WrongType { column: self.name.clone(), expected }
    }
}

/// The value as the database is to get it, or else what the column takes. Numbers may come as
/// strings, for clients whose own numbers would lose digits.
pub fn checked<'a>(
    column: &Column,
    value: &'a RawValue,
) -> Result<Cow<'a, RawValue>, &'static str> {
    let text = scalar_text(value);
    let holds = |test: fn(&str) -> bool| text.as_deref().is_some_and(test);
    let as_given = |fits: bool| fits.then_some(Cow::Borrowed(value));
    let (checked, expected) = match &column.kind {
        _ if value.get() == "null" => return Ok(Cow::Borrowed(value)),
        ValueKind::Any => return Ok(Cow::Borrowed(value)),
        ValueKind::Integer => {
            let integer = text.as_deref().and_then(Exact::parse).and_then(Exact::integer);
            (integer.and_then(rewritten), "an integer")
        }
        ValueKind::Number => (as_given(holds(|it| it.parse::<f64>().is_ok())), "a number"),
        ValueKind::Boolean => {
            (as_given(matches!(value.get(), "true" | "false" | "1" | "0")), "true or false")
        }
        ValueKind::Text => (as_given(text.is_some() && value.get().starts_with('"')), "a string"),
        ValueKind::Bytes => (
            as_given(holds(|it| parse_bytes(it).is_some())),
            "bytes in hexadecimal, such as \"\\\\x01ff\"",
        ),
        ValueKind::Scalar => (as_given(text.is_some()), "a string or a number"),
        ValueKind::Record(fields) => (
            as_given(members(value.get()).keys().all(|name| fields.contains(name))),
            "an object with no members but its type's fields",
        ),
        ValueKind::Pairs => (hstore(value).and_then(rewritten), "an object of strings and nulls"),
    };
    checked.ok_or(expected)
}

fn rewritten<'a>(value: impl serde::Serialize) -> Option<Cow<'a, RawValue>> {
    to_raw_value(&value).ok().map(Cow::Owned)
}

/// An element of an array or an hstore, as Postgres reads one.
pub fn double_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Postgres shows an hstore as an object, but reads only its own syntax.
fn hstore(object: &RawValue) -> Option<String> {
    let pairs: BTreeMap<String, Option<String>> = serde_json::from_str(object.get()).ok()?;
    let pair = |(key, value): (&String, &Option<String>)| {
        format!(
            "{}=>{}",
            double_quoted(key),
            value.as_deref().map_or("NULL".to_owned(), double_quoted)
        )
    };
    Some(pairs.iter().map(pair).collect::<Vec<_>>().join(","))
}

/// A number, as digits with no zero at either end, times a power of ten. Zero is the default.
#[derive(Default, PartialEq)]
struct Exact {
    negative: bool,
    digits: String,
    exponent: i64,
}

impl Exact {
    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let (digits, exponent) = (format!("{whole}{fraction}"), exponent.parse::<i32>().ok()?);
        if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let zeros = digits.len() - digits.trim_end_matches('0').len();
        Some(match digits.trim_matches('0') {
            "" => Self::default(),
            digits => Self {
                negative: text.starts_with('-'),
                digits: digits.to_owned(),
                exponent: i64::from(exponent) + zeros as i64 - fraction.len() as i64,
            },
        })
    }

    fn integer(self) -> Option<i64> {
        let scale = 10_i128.checked_pow(self.exponent.try_into().ok()?)?;
        let size = format!("0{}", self.digits).parse::<i128>().ok()?.checked_mul(scale)?;
        (if self.negative { -size } else { size }).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_spelling_may_differ_between_values_that_are_the_same() {
        let same = |one, other| is_same_within(MAX_COMPARED_DEPTH, one, other);
        assert!(same(r#"{"a": [1.50, "é"], "b": null}"#, r#"{"b":null,"a":[15e-1,"\u00e9"]}"#));
        assert!(same("-0.0", "0") && same("1000", "1E+3"));
        for (one, other) in [
            ("0.10000000000000000001", "0.1"),
            ("1", "\"1\""),
            ("1", "-1"),
            ("true", "false"),
            ("[1]", "[1,1]"),
            ("{}", "null"),
            ("[]", "{}"),
            (r#"{"a":1}"#, r#"{"b":1}"#),
        ] {
            assert!(!same(one, other) && !same(other, one), "{one} and {other}");
        }
    }

    #[test]
    fn a_whole_number_is_an_integer_however_it_is_written() {
        let integer = |text| Exact::parse(text).and_then(Exact::integer);
        assert_eq!(["7.0", "0.7e1", "700e-2", "+007"].map(integer), [Some(7); 4]);
        assert_eq!(integer("-9223372036854775808"), Some(i64::MIN));
        assert_eq!(
            ["7.5", "9223372036854775808", "1e99", "", "e1", "true"].map(integer),
            [None; 6]
        );
    }
}
