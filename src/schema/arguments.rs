//! The values of a named query's parameters, from a JSON body or a query string.

use serde_json::value::RawValue;

use super::temporal::has_a_moving_time;
use super::value::{Members, checked};
use super::{
    KeyType, NamedQuery, Parameter, ValueKind, parse_bytes, scalar_text, without_byte_order_mark,
};

/// An array in Postgres has at most so many.
const MAX_DIMENSIONS: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArgumentError {
    #[error("the body is not a JSON object of arguments: {0}")]
    Malformed(String),
    #[error("the query has no parameter \"{0}\"")]
    Unknown(String),
    #[error("parameter \"{0}\" needs a value")]
    Missing(String),
    #[error("parameter \"{name}\" takes {expected}")]
    Invalid { name: String, expected: String },
}

/// A value as the database is to read it. Only SQLite tells numbers from text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Null,
    Number(String),
    Text(String),
}

impl Argument {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Null => None,
            Self::Number(text) | Self::Text(text) => Some(text),
        }
    }
}

/// One for each parameter, in their order.
pub type Arguments = Vec<Argument>;

impl NamedQuery {
    /// An empty body gives no argument.
    pub fn arguments_in_body(&self, body: &[u8]) -> Result<Arguments, ArgumentError> {
        let body = Some(without_byte_order_mark(body).trim_ascii()).filter(|it| !it.is_empty());
        let Members(members) = serde_json::from_slice(body.unwrap_or(b"{}"))
            .map_err(|error| ArgumentError::Malformed(error.to_string()))?;
        let mut given = vec![None; self.parameters.len()];
        for (name, value) in members {
            let at = self.parameters.iter().position(|it| it.column.name == name);
            let at = at.ok_or_else(|| ArgumentError::Unknown(name.to_string()))?;
            if given[at].replace(value).is_some() {
                return Err(ArgumentError::Malformed(format!("it gives \"{name}\" twice")));
            }
        }
        let read = |(parameter, value): (&Parameter, Option<&RawValue>)| match value {
            Some(value) => parameter.read_json(value),
            None => parameter.omitted(),
        };
        self.parameters.iter().zip(given).map(read).collect()
    }

    /// Takes the first pair of each parameter's name out of a query string. A later one is a filter.
    pub fn take_arguments<T: AsRef<str>>(
        &self,
        pairs: &mut Vec<(T, T)>,
    ) -> Result<Arguments, ArgumentError> {
        let take = |parameter: &Parameter| match pairs
            .iter()
            .position(|(name, _)| name.as_ref() == parameter.column.name)
        {
            Some(at) => parameter.read_text(pairs.remove(at).1.as_ref()),
            None => parameter.omitted(),
        };
        // All are taken, even if one is at fault.
        Vec::from_iter(self.parameters.iter().map(take)).into_iter().collect()
    }
}

impl Parameter {
    pub fn is_untyped(&self) -> bool {
        self.column.sql_type.is_empty()
    }

    /// A rule is not to be passed by giving no value, unless it is optional.
    pub fn takes_null(&self) -> bool {
        self.rule.is_none() || self.default.as_deref() == Some("null")
    }

    pub(super) fn omitted(&self) -> Result<Argument, ArgumentError> {
        let default = self.default.as_deref().and_then(|json| serde_json::from_str(json).ok());
        self.read_json(default.ok_or_else(|| ArgumentError::Missing(self.column.name.clone()))?)
    }

    fn read_json(&self, value: &RawValue) -> Result<Argument, ArgumentError> {
        let (json, is_array) = (value.get(), self.column.sql_type.ends_with("[]"));
        match json.as_bytes()[0] {
            b'n' if self.takes_null() => return Ok(Argument::Null),
            b'n' => return Err(ArgumentError::Missing(self.column.name.clone())),
            b'[' if is_array => {
                let literal = array_literal(value, MAX_DIMENSIONS);
                return self.read_text(&literal.ok_or_else(|| self.invalid("an array of values"))?);
            }
            // As JSON, for json_each().
            b'[' | b'{' if self.is_untyped() => return self.read_text(json),
            _ if self.column.kind == ValueKind::Any && !is_array => return self.read_text(json),
            b'-' | b'0'..=b'9' if self.column.kind == ValueKind::Text => {
                return self.read_text(json);
            }
            _ => {}
        }
        let value = checked(&self.column, value).map_err(|expected| self.invalid(expected))?;
        let text = scalar_text(&value).ok_or_else(|| self.invalid("a string"))?;
        match self.is_untyped() && json.starts_with('"') {
            true => self.validated(text, Argument::Text),
            false => self.read_text(&text),
        }
    }

    fn read_text(&self, text: &str) -> Result<Argument, ArgumentError> {
        let (kind, key_type) = (&self.column.kind, &self.column.key_type);
        let canonical = |key_type: &KeyType| {
            key_type
                .canonical(text)
                .map(String::from)
                .ok_or_else(|| self.invalid(key_type.expectation()))
        };
        let truth = || canonical(&KeyType::Boolean).map(|it| u8::from(it == "true").to_string());
        let is_number = text.parse::<serde_json::Number>().is_ok();
        match kind {
            ValueKind::Integer => self.validated(canonical(key_type)?, Argument::Number),
            ValueKind::Boolean => self.validated(truth()?, Argument::Number),
            ValueKind::Number if text.parse::<f64>().is_ok_and(|it| !it.is_nan()) => {
                self.validated(text.into(), Argument::Number)
            }
            ValueKind::Number => Err(self.invalid("a number")),
            ValueKind::Bytes if parse_bytes(text).is_none() => {
                Err(self.invalid(key_type.expectation()))
            }
            _ if *key_type == KeyType::Uuid => self.validated(canonical(key_type)?, Argument::Text),
            _ if self.is_untyped() && is_number => self.validated(text.into(), Argument::Number),
            _ if self.is_untyped() && matches!(text, "true" | "false") => {
                self.validated(truth()?, Argument::Number)
            }
            _ => self.validated(text.into(), Argument::Text),
        }
    }

    fn validated(
        &self,
        text: String,
        wrap: fn(String) -> Argument,
    ) -> Result<Argument, ArgumentError> {
        if text.contains('\0') {
            return Err(self.invalid("text without NUL characters"));
        } else if self.is_time && has_a_moving_time(&text) {
            return Err(self.invalid("a fixed time, such as 2024-01-31T09:30:00Z"));
        }
        match self.rule.as_ref().and_then(|rule| rule.unmet(&text)) {
            Some(expected) => Err(self.invalid(expected)),
            None => Ok(wrap(text)),
        }
    }

    fn invalid(&self, expected: impl Into<String>) -> ArgumentError {
        ArgumentError::Invalid { name: self.column.name.clone(), expected: expected.into() }
    }
}

/// A JSON array as Postgres spells one.
fn array_literal(value: &RawValue, dimensions: usize) -> Option<String> {
    let text = match value.get().as_bytes()[0] {
        b'[' => {
            let (items, inner) =
                (serde_json::from_str::<Vec<_>>(value.get()), dimensions.checked_sub(1)?);
            let items: Option<Vec<_>> =
                items.ok()?.into_iter().map(|it| array_literal(it, inner)).collect();
            return Some(format!("{{{}}}", items?.join(",")));
        }
        b'n' => return Some("NULL".to_owned()),
        b'{' => value.get().to_owned(),
        _ => scalar_text(value)?,
    };
    Some(super::value::double_quoted(&text))
}
