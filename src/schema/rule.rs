//! What the configuration knows of a key beyond its type, so that more keys need no lookup.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};

use super::KeyType;

#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub min: Option<Number>,
    pub max: Option<Number>,
    pub pattern: Option<Pattern>,
    pub max_length: Option<usize>,
}

impl Rule {
    /// The rule for a column of this type, or `None` if it bounds what is not a number.
    pub(super) fn fitted(&self, key_type: &KeyType) -> Option<Self> {
        use KeyType::*;
        let is_number = matches!(key_type, Integer { .. } | Decimal | Float { .. } | NumberOrText);
        let mut rule = self.clone();
        // These keys reach the rule in lower case, however they are stored or asked for.
        if matches!(key_type, CaselessAscii | Uuid | Bytes) {
            rule.pattern = rule.pattern.map(Pattern::caseless);
        }
        (is_number || self.min.or(self.max).is_none()).then_some(rule)
    }

    /// What a key's canonical text fails to be, to finish the sentence "it takes ...".
    pub(super) fn unmet(&self, text: &str) -> Option<String> {
        let holds = |bound, test: fn(Ordering) -> bool| {
            text.parse().ok().and_then(|it: Number| it.compare(bound)).is_some_and(test)
        };
        if let Some(min) = self.min.filter(|&min| !holds(min, Ordering::is_ge)) {
            Some(format!("a number of at least {min}"))
        } else if let Some(max) = self.max.filter(|&max| !holds(max, Ordering::is_le)) {
            Some(format!("a number of at most {max}"))
        } else if let Some(max) = self.max_length.filter(|&max| text.chars().count() > max) {
            Some(format!("at most {max} characters"))
        } else {
            let unmatched = self.pattern.as_ref().filter(|it| !it.0.is_match(text));
            unmatched.map(|pattern| format!("text that matches {}", pattern.0))
        }
    }
}

/// Integers are compared exactly, which floats could not do beyond 2^53.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i64),
    Real(f64),
}

impl Number {
    pub fn compare(self, other: Self) -> Option<Ordering> {
        let real = |number| match number {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) => real,
        };
        match (self, other) {
            (Self::Integer(one), Self::Integer(other)) => Some(one.cmp(&other)),
            _ => real(self).partial_cmp(&real(other)),
        }
    }
}

impl FromStr for Number {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self::Integer).or_else(|_| text.parse().map(Self::Real))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(formatter),
            Self::Real(real) => real.fmt(formatter),
        }
    }
}

/// A regular expression. Matching takes time in proportion to the key, whatever the expression.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    /// It must match the whole key, unless it says by ^ or $ where it is anchored.
    pub fn new(text: &str) -> Result<Self, regex::Error> {
        let as_written = Regex::new(text)?;
        match text.starts_with('^') || (text.ends_with('$') && !text.ends_with("\\$")) {
            true => Ok(Self(as_written)),
            false => Regex::new(&format!("^(?:{text})$")).map(Self),
        }
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    fn caseless(self) -> Self {
        RegexBuilder::new(self.0.as_str()).case_insensitive(true).build().map_or(self, Self)
    }
}
