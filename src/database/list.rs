//! A list's statements, as far as they are the same on both databases.

use super::Error;
use super::sql::rows_of;
use crate::query::{Bindings, List, Page, Projection, Value};
use crate::schema::{Column, Resource};

/// A page and its total go in one statement, so that both are of one moment.
pub struct Statements<'a> {
    pub resource: &'a Resource,
    pub list: &'a List,
    /// Whether the columns, as the database renders them, are the projection already.
    is_projected: bool,
    pub columns: Vec<&'a Column>,
    /// The same, for a select list.
    pub selected: String,
    /// All that follows the select list in the page's query.
    pub from: String,
    /// The total as an expression, which is null unless it was asked for.
    pub total: String,
    /// They follow the list's arguments.
    pub values: Vec<Value>,
    /// How many of the values, from the first, are the total's.
    filter_values: usize,
}

impl<'a> Statements<'a> {
    pub fn new(resource: &'a Resource, list: &'a List) -> Self {
        let mut bindings = Bindings::new(resource, "t", list.arguments.len());
        let rows =
            format!("from {} t where {}", rows_of(resource), bindings.condition(&list.filter));
        let (columns, filter_values) = (list.projection.columns(resource), bindings.values.len());
        Self {
            resource,
            list,
            is_projected: list.projection.only_picks(resource),
            selected: bindings.columns(columns.iter().copied()),
            from: format!("{rows} {}", bindings.page(list)),
            total: match list.count {
                true => format!("(select count(*) {rows})"),
                false => "cast(null as bigint)".to_owned(),
            },
            columns,
            values: bindings.values,
            filter_values,
        }
    }

    pub fn add_row(&self, page: &mut Page, json: &[u8], total: Option<i64>) -> Result<(), Error> {
        let whole = Projection::default();
        let projection = if self.is_projected { &whole } else { &self.list.projection };
        page.total = total.map(i64::cast_unsigned);
        Ok(page.push_projected(self.resource, projection, json)?)
    }

    /// The query for the total and its values, if the page had no row to bring it and it is not zero
    /// for that very reason.
    pub fn lone_total(&self, page: &mut Page) -> Option<(String, &[Value])> {
        let List { count, window, .. } = self.list;
        if !count || page.rows() > 0 {
            return None;
        }
        page.total = Some(0);
        let sql = format!("select {}", self.total);
        (window.offset > 0 || window.limit == 0).then(|| (sql, &self.values[..self.filter_values]))
    }
}
