//! Reading a resource's keys, a page at a time.
//!
//! Each page is a query of its own that starts after the last key of the one before, so a scan
//! holds neither a connection nor a snapshot, and meets every row that is there throughout.

use std::borrow::Cow;

use super::sql::{identifier, join, rows_of};
use crate::query::{self, Bindings, Filter, Value};
use crate::schema::{Column, Key, Resource, Selection, Sort, spell_real};

const KEYS_PER_PAGE: u64 = 5000;

/// A value as SQLite stores it. Postgres's all come as text.
#[derive(Clone, Debug)]
pub enum Stored {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    /// Text that is not UTF-8, and so is no part of any key that a client can name.
    Garbled(Vec<u8>),
    Blob(Vec<u8>),
}

impl Stored {
    /// As a path spells it.
    pub fn spelling(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Null | Self::Garbled(_) => return None,
            Self::Integer(integer) => integer.to_string().into(),
            Self::Real(real) if real.is_infinite() => format!("{}e999", 9.0 * real.signum()).into(),
            Self::Real(real) => spell_real(real)?.into(),
            Self::Text(text) => text.into(),
            Self::Blob(bytes) => format!("\\x{}", hex::encode(bytes)).into(),
        })
    }
}

/// A scan, at the page that comes next.
pub struct Scan {
    filter: Filter,
    order: Vec<Sort>,
    /// How many more rows are wanted.
    left: u64,
    /// The last key of the page before, exactly as it is stored. Empty at first.
    pub(super) after: Vec<Stored>,
}

impl Scan {
    pub fn of_all() -> Self {
        Self { filter: Filter::default(), order: Vec::new(), left: u64::MAX, after: Vec::new() }
    }

    pub fn new(resource: &Resource, selection: &Selection) -> Result<Self, query::Error> {
        let filter = Filter::parse(resource, selection.filter.as_deref().unwrap_or_default())?;
        let left = selection.limit.unwrap_or(u64::MAX);
        Ok(Self { filter, order: selection.order.clone(), left, after: Vec::new() })
    }

    pub fn is_done(&self) -> bool {
        self.left == 0
    }

    /// The page's query, and the values that follow those of `after`.
    /// Given the key's columns as a list, `select` is what to select, and `after`
    /// a condition that leaves out earlier pages. `collation` follows a column where it is sorted.
    pub(super) fn sql(
        &self,
        resource: &Resource,
        select: impl FnOnce(&[String]) -> String,
        after: impl FnOnce(&[String]) -> String,
        collation: impl Fn(&Column) -> &str,
    ) -> (String, Vec<Value>) {
        let mut bindings = Bindings::new(resource, "t", self.after.len());
        let name = |name: &str| format!("t.{}", identifier(name));
        let key: Vec<String> = resource.key.iter().map(|column| name(&column.name)).collect();
        let direction = |sort: &Sort| if sort.descending { "desc" } else { "asc" };
        let sql = format!(
            "select {} from {} t where {} and {} and {} order by {}{} limit {}",
            select(&key),
            rows_of(resource),
            join(&key, " and ", |column| format!("{column} is not null")),
            if self.after.is_empty() { "true".to_owned() } else { after(&key) },
            bindings.condition(&self.filter),
            join(&self.order, "", |it| format!(
                "{} {} nulls last, ",
                name(&it.column),
                direction(it)
            )),
            join(&resource.key, ", ", |it| name(&it.name) + collation(it)),
            self.page_len(),
        );
        (sql, bindings.values)
    }

    /// Moves past a page, given as the values of its keys in a row, and returns those of its keys
    /// that a client could ask for.
    pub(super) fn advance(&mut self, resource: &Resource, values: &[Stored]) -> Vec<Key> {
        let rows = values.chunks(resource.key.len());
        let len = rows.len() as u64;
        self.left = if len < self.page_len() { 0 } else { self.left - len };
        self.after = rows.clone().next_back().unwrap_or_default().to_vec();
        let key = |row: &[Stored]| {
            resource.parse_key(row.iter().map_while(Stored::spelling).map(Spelling))
        };
        rows.flat_map(key).collect()
    }

    /// Only the key's order can be taken up again where a page ended.
    fn page_len(&self) -> u64 {
        if self.order.is_empty() { self.left.min(KEYS_PER_PAGE) } else { self.left }
    }
}

struct Spelling<'a>(Cow<'a, str>);

impl AsRef<[u8]> for Spelling<'_> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}
