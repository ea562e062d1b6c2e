//! Plans as SQL. Names come from the catalog and are quoted; a client's values are all bound.

use chrono::{NaiveDate, TimeDelta};

use super::operand::{self, INSTANT_COLLATION, Relation};
use super::{Comparison, Filter, List, Order, Test, pattern};
use crate::schema::{Column, Dialect, KeyType, Presence, Resource, ValueKind};

/// Postgres may cast a filter's values anew for each row: always if they are times or labels, and
/// whatever they are in a plan that it keeps. A subquery is run once, but hides them from the
/// planner, so it is for lists longer than this.
const MOST_CAST_IN_PLACE: usize = 16;

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    render: impl FnMut(T) -> String,
) -> String {
    let rendered: Vec<String> = items.into_iter().map(render).collect();
    rendered.join(separator)
}

/// What is bound to a placeholder. Postgres gets a filter's values as text, and casts them.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Integer(i64),
    Real(f64),
    Blob(Vec<u8>),
    /// For Postgres only.
    Texts(Vec<String>),
}

/// Renders the parts of one statement on a resource's table, and gathers their values.
pub struct Bindings<'a> {
    resource: &'a Resource,
    /// What the statement calls the table.
    table: &'a str,
    /// How many placeholders come before these.
    taken: usize,
    pub values: Vec<Value>,
}

impl<'a> Bindings<'a> {
    /// The placeholders are numbered from `taken + 1`, so they can stand anywhere in a statement.
    pub fn new(resource: &'a Resource, table: &'a str, taken: usize) -> Self {
        Self { resource, table, taken, values: Vec::new() }
    }

    /// Returns the value's placeholder.
    pub fn bind(&mut self, value: Value) -> String {
        self.values.push(value);
        let sign = if self.is_sqlite() { '?' } else { '$' };
        format!("{sign}{}", self.taken + self.values.len())
    }

    /// The filter as a condition, safe beside any operator. It leaves out the resource's `where`.
    pub fn condition(&mut self, filter: &Filter) -> String {
        let sql = match filter {
            Filter::Column(at, test) if self.is_sqlite() => self.sqlite_test(*at, test),
            Filter::Column(at, test) => self.postgres_test(&self.resource.columns[*at], test),
            Filter::Not(filter) => format!("not {}", self.condition(filter)),
            Filter::And(members) if members.is_empty() => "1 = 1".to_owned(),
            Filter::And(members) => join(members, " and ", |it| self.condition(it)),
            Filter::Or(members) => join(members, " or ", |it| self.condition(it)),
        };
        format!("({sql})")
    }

    /// Columns as a list, for SELECT or RETURNING.
    pub fn columns<'c>(&self, columns: impl IntoIterator<Item = &'c Column>) -> String {
        join(columns, ", ", |column| self.column(column))
    }

    /// A list's ORDER BY, LIMIT and OFFSET. No two rows tie, so no page repeats or skips one.
    pub fn page(&mut self, list: &List) -> String {
        let Resource { columns, key, .. } = self.resource;
        let tie_breakers = match key.is_empty() {
            // A view may have an order of its own, and a large table no index to give it one.
            true if list.order.is_empty() => &[],
            true => &columns[..],
            false => &key[..],
        };
        let is_new = |it: &&Column| list.order.iter().all(|order| columns[order.column] != **it);
        let tie_breakers = tie_breakers.iter().filter(is_new).map(|it| match it.key_type {
            // Not every type can be sorted, but its text can.
            KeyType::Loose if key.is_empty() => format!("cast({} as text)", self.column(it)),
            _ => self.collated(it),
        });
        let terms = Vec::from_iter(list.order.iter().map(|it| self.order(it)).chain(tie_breakers));
        let order_by = if terms.is_empty() { "" } else { "order by" };
        let [limit, offset] = [list.window.limit, list.window.offset]
            .map(|it| self.bind(Value::Integer(it.try_into().unwrap_or(i64::MAX))));
        format!("{order_by} {} limit {limit} offset {offset}", terms.join(", "))
    }

    fn is_sqlite(&self) -> bool {
        self.resource.table.dialect == Dialect::Sqlite
    }

    fn column(&self, column: &Column) -> String {
        format!("{}.{}", self.table, identifier(&column.name))
    }

    fn collated(&self, column: &Column) -> String {
        self.column(column) + if self.is_sqlite() { &column.key_suffix } else { "" }
    }

    fn order(&self, order: &Order) -> String {
        let column = &self.resource.columns[order.column];
        let nulls = match order.nulls_first {
            // Saying where nulls go could cost the index, even of a column that has none.
            _ if column.presence != Presence::Nullable => "",
            true => " nulls first",
            false => " nulls last",
        };
        format!(
            "{} {}{nulls}",
            self.collated(column),
            if order.descending { "desc" } else { "asc" }
        )
    }

    fn postgres_test(&mut self, column: &Column, test: &Test) -> String {
        let cast = &column.key_suffix;
        // A domain over an enum has no operators, not even its enum's.
        let name =
            self.column(column) + if let KeyType::Enum(_) = column.key_type { cast } else { "" };
        let is_long = matches!(test, Test::OneOf(values) if values.len() > MOST_CAST_IN_PLACE);
        let typed = |value: String, cast: &str| match is_long {
            true => format!("(select {value}{cast}){cast}"),
            false => value + cast,
        };
        let mut compare = |symbol, value: &String| {
            let value = typed(self.bind(Value::Text(value.clone())), cast);
            format!("{name} {} {value}", column.operator(symbol))
        };
        match test {
            Test::Compare(comparison, value) => compare(comparison.symbol(), value),
            // There are no arrays of arrays.
            Test::OneOf(values) if values.len() == 1 || column.kind == ValueKind::Any => {
                let any = join(values, " or ", |value| compare("=", value));
                if any.is_empty() { "false".to_owned() } else { any }
            }
            Test::OneOf(values) => {
                let values = typed(self.bind(Value::Texts(values.clone())), &format!("{cast}[]"));
                format!("{name} {} any ({values})", column.operator("="))
            }
            Test::Like { pattern, caseless } => {
                let operator = if *caseless { "ilike" } else { "like" };
                format!("{name} {operator} {}", self.bind(Value::Text(pattern.clone())))
            }
            Test::IsNull => format!("{name} is null"),
            Test::Is(truth) => format!("{name} is {truth}"),
        }
    }

    fn sqlite_test(&mut self, at: usize, test: &Test) -> String {
        let (resource, column) = (self.resource, &self.resource.columns[at]);
        let relation =
            if let Test::Compare(..) = test { Relation::Order } else { Relation::Equality };
        let (name, is_instant) = (self.column(column), operand::is_instant(resource, at, relation));
        let collated = match is_instant {
            true => format!("{name} collate {INSTANT_COLLATION}"),
            false => self.collated(column),
        };
        let sql = match test {
            Test::OneOf(values) => {
                let forms = values.iter().flat_map(|it| operand::stored_forms(resource, at, it));
                format!("{collated} in ({})", join(forms, ", ", |it| self.bind(it)))
            }
            Test::Compare(comparison, value) => {
                let mut compare =
                    |it| format!("{collated} {} {}", comparison.symbol(), self.bind(it));
                match operand::stored_form(column, value) {
                    // Every number is less than any text, so each kind is compared with its own.
                    number @ (Value::Integer(_) | Value::Real(_))
                        if operand::is_untyped(column) =>
                    {
                        let [number, text] = [number, Value::Text(value.clone())].map(compare);
                        format!("{name} < '' and {number} or {name} >= '' and {text}")
                    }
                    stored => compare(stored),
                }
            }
            Test::Like { pattern, caseless } => {
                format!(
                    "{name} glob {}",
                    self.bind(Value::Text(pattern::to_glob(pattern, *caseless)))
                )
            }
            Test::IsNull => format!("{name} is null"),
            // The words `true` and `false` would name a column, were there one called so.
            Test::Is(truth) => format!("{name} is {}", u8::from(*truth)),
        };
        match is_instant {
            true => sql + &self.days_around(&name, test).unwrap_or_default(),
            false => sql,
        }
    }

    /// No index is in the order of instants. This bounds a test of one in plain text as well, widely
    /// enough for any time zone.
    fn days_around(&mut self, name: &str, test: &Test) -> Option<String> {
        let (first, last) = match test {
            Test::Compare(Comparison::Less | Comparison::AtMost, value) => (None, Some(value)),
            Test::Compare(_, value) => (Some(value), None),
            Test::OneOf(values) if values.len() == 1 => (values.first(), values.first()),
            _ => return None,
        };
        let bounds = [(first, ">=", -1), (last, "<", 2)].map(|(instant, symbol, days)| {
            let day: NaiveDate = instant?.get(..10).filter(|it| *it < "9999")?.parse().ok()?;
            let day = day.checked_add_signed(TimeDelta::days(days))?.to_string();
            Some(format!(" and {name} {symbol} {}", self.bind(Value::Text(day))))
        });
        Some(bounds.into_iter().flatten().collect())
    }
}

impl Comparison {
    fn symbol(self) -> &'static str {
        match self {
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::AtLeast => ">=",
            Self::Greater => ">",
        }
    }
}
