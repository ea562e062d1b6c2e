//! Which of a resource's rows a warm-up loads, if it is not given their keys.

use std::str::FromStr;

use super::Column;

/// Rows in an order of their own are selected by one query, and so are bounded.
pub const MAX_SORTED_ROWS: u64 = 1_000_000;

/// The default is every row, in the order of the key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// As a list's query string has it.
    pub filter: Option<String>,
    pub order: Vec<Sort>,
    pub limit: Option<u64>,
}

impl Selection {
    /// `order` is as in `sold.desc,name`. An error says what to write instead.
    pub fn new(
        filter: Option<String>,
        order: Option<&str>,
        limit: Option<u64>,
    ) -> Result<Self, String> {
        if order.is_some() && limit.is_none_or(|limit| limit > MAX_SORTED_ROWS) {
            return Err(format!("`order` needs a `limit` of at most {MAX_SORTED_ROWS}"));
        }
        let order = order.into_iter().flat_map(|order| order.split(',')).map(str::parse);
        Ok(Self { filter, order: order.collect::<Result<_, _>>()?, limit })
    }

    /// The first column in the order that is not among these.
    pub fn unknown_column(&self, columns: &[Column]) -> Option<&str> {
        let mut names = self.order.iter().map(|sort| sort.column.as_str());
        names.find(|name| columns.iter().all(|column| column.name != *name))
    }
}

/// Nulls come last in either direction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sort {
    pub column: String,
    pub descending: bool,
}

impl FromStr for Sort {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (column, descending) = match text.trim().rsplit_once('.') {
            Some((column, word)) if word.eq_ignore_ascii_case("desc") => (column, true),
            Some((column, word)) if word.eq_ignore_ascii_case("asc") => (column, false),
            _ => (text.trim(), false),
        };
        let sort = (!column.is_empty()).then(|| Self { column: column.to_owned(), descending });
        sort.ok_or("`order` takes columns, each perhaps with .asc or .desc, as in \"sold.desc,id\"")
    }
}
