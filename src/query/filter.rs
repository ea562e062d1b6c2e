//! Filters: their grammar, and their one canonical form.

use std::borrow::Cow;

use super::error::OPERATORS;
use super::operand::Relation;
use super::reader::Reader;
use super::{Error, MAX_CONDITIONS, MAX_DEPTH, MAX_VALUES, operand, pattern};
use crate::schema::Resource;

/// The operators that PostgREST has, and Levee does not.
const OTHER_OPERATORS: [&str; 15] = [
    "match",
    "imatch",
    "isdistinct",
    "fts",
    "plfts",
    "phfts",
    "wfts",
    "cs",
    "cd",
    "ov",
    "sl",
    "sr",
    "nxr",
    "nxl",
    "adj",
];

/// A group's members are sorted and distinct, and none is a group of the same kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Filter {
    /// A test of the exposed column at a position.
    Column(usize, Test),
    Not(Box<Filter>),
    And(Vec<Filter>),
    Or(Vec<Filter>),
}

/// Values are in their type's canonical spelling, wherever Levee knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Test {
    /// `eq` and `in`. The values are sorted and distinct.
    OneOf(Vec<String>),
    Compare(Comparison, String),
    /// The pattern is as Postgres reads it.
    Like {
        pattern: String,
        caseless: bool,
    },
    IsNull,
    Is(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Comparison {
    Less,
    AtMost,
    AtLeast,
    Greater,
}

/// Every row.
impl Default for Filter {
    fn default() -> Self {
        Self::And(Vec::new())
    }
}

impl Filter {
    /// Whether the request had no filter.
    pub fn is_empty(&self) -> bool {
        self.terms().is_empty()
    }

    /// The filters that a row has to pass, each one.
    pub fn terms(&self) -> &[Filter] {
        match self {
            Self::And(terms) => terms,
            one => std::slice::from_ref(one),
        }
    }

    /// Columns in which every row that passes has one of some values, as the change log spells them.
    pub fn equalities<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = (usize, &'a [String])> {
        self.terms().iter().filter_map(|term| match term {
            Self::Column(at, Test::OneOf(values))
                if values.iter().all(|it| operand::is_exact(resource, *at, it)) =>
            {
                Some((*at, &values[..]))
            }
            _ => None,
        })
    }

    /// Whether it has a value such as `now`, so that its rows can change without a write.
    pub fn reads_clock(&self, resource: &Resource) -> bool {
        let names_time =
            |at: &usize, value: &String| operand::reads_clock(&resource.columns[*at], value);
        match self {
            Self::Column(at, Test::OneOf(values)) => values.iter().any(|it| names_time(at, it)),
            Self::Column(at, Test::Compare(_, value)) => names_time(at, value),
            Self::Column(..) => false,
            Self::Not(filter) => filter.reads_clock(resource),
            Self::And(members) | Self::Or(members) => {
                members.iter().any(|it| it.reads_clock(resource))
            }
        }
    }

    pub(super) fn group(is_and: bool, given: Vec<Filter>) -> Self {
        let mut members = Vec::with_capacity(given.len());
        for member in given {
            match (member, is_and) {
                (Self::And(inner), true) | (Self::Or(inner), false) => members.extend(inner),
                (member, _) => members.push(member),
            }
        }
        members.sort_unstable();
        members.dedup();
        match (members.len(), is_and) {
            (1, _) => members.remove(0),
            (_, true) => Self::And(members),
            (_, false) => Self::Or(members),
        }
    }

    fn negated_if(self, is_negated: bool) -> Self {
        match self {
            _ if !is_negated => self,
            Self::Not(filter) => *filter,
            _ => Self::Not(Box::new(self)),
        }
    }
}

/// Reads the filters of one request, and holds them all to the limits.
pub struct Parser<'a> {
    resource: &'a Resource,
    conditions: usize,
    values: usize,
}

impl<'a> Parser<'a> {
    pub fn new(resource: &'a Resource) -> Self {
        Self { resource, conditions: 0, values: 0 }
    }

    /// `price=lt.100`, or `or=(price.lt.100,stock.eq.0)`.
    pub fn parameter(&mut self, name: &str, value: &str) -> Result<Filter, Error> {
        let mut reader = Reader::new(name, value);
        let filter = match name.strip_prefix("not.").unwrap_or(name) {
            word @ ("and" | "or") => {
                self.group(&mut reader, word == "and", 1)?.negated_if(word != name)
            }
            _ => self.condition(&mut reader, self.named_column(name, value)?, false)?,
        };
        reader.end("the end").map(|()| filter)
    }

    fn named_column(&self, parameter: &str, value: &str) -> Result<usize, Error> {
        if let Some(at) = self.resource.position(parameter) {
            return Ok(at);
        }
        let mut reader = Reader::new(parameter, parameter);
        let name = reader.name()?;
        match reader.column(self.resource, &name) {
            _ if reader.rest.starts_with('.') => Err(Error::embedding(&name)),
            Err(Error::UnknownColumn(name)) if !value.contains('.') => {
                Err(Error::UnknownParameter(name))
            }
            found => found.and_then(|at| reader.end("the end of a column's name").map(|()| at)),
        }
    }

    /// `(member,member)`.
    fn group(&mut self, reader: &mut Reader, is_and: bool, depth: usize) -> Result<Filter, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooMany { limit: MAX_DEPTH, what: "levels of `and` and `or`" });
        }
        reader.skip_spaces();
        reader.expect("(", "an opening parenthesis")?;
        let mut members = Vec::new();
        loop {
            members.push(self.member(reader, depth)?);
            reader.skip_spaces();
            if !reader.takes(",") {
                reader.expect(")", "a comma or a closing parenthesis")?;
                return Ok(Filter::group(is_and, members));
            }
        }
    }

    /// `price.lt.100`, or `not.and(member,member)`.
    fn member(&mut self, reader: &mut Reader, depth: usize) -> Result<Filter, Error> {
        reader.skip_spaces();
        let mut ahead = *reader;
        let is_negated = ahead.takes("not.");
        let word = ahead.until(|it| !it.is_ascii_lowercase());
        if matches!(word, "and" | "or") && ahead.rest.trim_start().starts_with('(') {
            *reader = ahead;
            return Ok(self.group(reader, word == "and", depth + 1)?.negated_if(is_negated));
        }
        let name = reader.name()?;
        let at = reader.column(self.resource, &name)?;
        reader.expect(".", "a dot and an operator")?;
        self.condition(reader, at, true)
    }

    /// `not.lt.100`. Outside a group, a value is all that is left, whatever is in it.
    fn condition(
        &mut self,
        reader: &mut Reader,
        at: usize,
        in_group: bool,
    ) -> Result<Filter, Error> {
        self.conditions += 1;
        if self.conditions > MAX_CONDITIONS {
            return Err(Error::TooMany { limit: MAX_CONDITIONS, what: "conditions" });
        }
        let (resource, is_negated) = (self.resource, reader.takes("not."));
        let operator = self.operator(reader, at)?;
        if operator == "in" {
            return Ok(Filter::Column(at, self.values(reader, at)?).negated_if(is_negated));
        }
        let before_value = *reader;
        let value = if in_group { reader.element() } else { Cow::from(reader.until(|_| false)) };
        let checked = |relation| operand::checked(resource, at, relation, &value);
        let compare = |comparison| checked(Relation::Order).map(|it| Test::Compare(comparison, it));
        let only_if = |applies: bool, test| {
            let column = resource.columns[at].name.clone();
            applies
                .then_some(test)
                .ok_or(Error::WrongOperator { column, operator: operator.into() })
        };
        let truth = |test| only_if(operand::is_boolean(resource, at), test);
        let (test, is_opposite) = match operator {
            "eq" | "neq" => (Test::OneOf(vec![checked(Relation::Equality)?]), operator == "neq"),
            "lt" => (compare(Comparison::Less)?, false),
            "lte" => (compare(Comparison::AtMost)?, false),
            "gte" => (compare(Comparison::AtLeast)?, false),
            "gt" => (compare(Comparison::Greater)?, false),
            "is" => match value.to_ascii_lowercase().as_str() {
                "null" => (Test::IsNull, false),
                "not_null" => (Test::IsNull, true),
                "unknown" => (truth(Test::IsNull)?, false),
                "true" => (truth(Test::Is(true))?, false),
                "false" => (truth(Test::Is(false))?, false),
                _ => return Err(before_value.error("null, not_null, true, false or unknown")),
            },
            _ => {
                let pattern = pattern::checked(&value, &before_value)?;
                let like = Test::Like { pattern, caseless: operator == "ilike" };
                (only_if(operand::is_text(resource, at), like)?, false)
            }
        };
        Ok(Filter::Column(at, test).negated_if(is_negated != is_opposite))
    }

    /// One of the subset's operators, and the dot after it.
    fn operator<'b>(&self, reader: &mut Reader<'b>, at: usize) -> Result<&'b str, Error> {
        let operator = reader.until(|it| ".,()".contains(it));
        let unsupported = |what| Err(Error::Unsupported { what, hint: OPERATORS });
        match operator {
            _ if OTHER_OPERATORS.contains(&operator) => {
                unsupported(format!("the operator \"{operator}\""))
            }
            "eq" | "neq" | "gt" | "gte" | "lt" | "lte" | "like" | "ilike" | "is" | "in" => {
                match ["(any)", "(all)"].into_iter().find(|it| reader.rest.starts_with(it)) {
                    Some(modifier) => unsupported(format!("the operator \"{operator}{modifier}\"")),
                    None => reader.expect(".", "a dot and a value").map(|()| operator),
                }
            }
            _ => Err(Error::UnknownOperator {
                column: self.resource.columns[at].name.clone(),
                operator: operator.to_owned(),
            }),
        }
    }

    /// `(1,2,3)`, or `()`.
    fn values(&mut self, reader: &mut Reader, at: usize) -> Result<Test, Error> {
        reader.skip_spaces();
        reader.expect("(", "a list in parentheses")?;
        reader.skip_spaces();
        let mut values = Vec::new();
        while !reader.takes(")") {
            if !values.is_empty() {
                reader.expect(",", "a comma or a closing parenthesis")?;
            }
            self.values += 1;
            if self.values > MAX_VALUES {
                return Err(Error::TooMany { limit: MAX_VALUES, what: "values in its lists" });
            }
            values.push(operand::checked(
                self.resource,
                at,
                Relation::Equality,
                &reader.element(),
            )?);
        }
        values.sort_unstable();
        values.dedup();
        Ok(Test::OneOf(values))
    }
}
