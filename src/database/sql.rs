//! Putting names into SQL. Values never come this way: they are bound.

pub use crate::query::{identifier, join};
use crate::schema::Resource;

/// The resource's rows, for FROM: its table, less what its `where` leaves out. Both databases merge
/// the subquery into the statement, which can use the table's indexes as ever.
pub fn rows_of(resource: &Resource) -> String {
    let table = &resource.table.sql_name;
    match &resource.condition {
        Some(condition) => format!("(select * from {table} where {condition})"),
        None => table.clone(),
    }
}

/// Whether a row is the resource's, for a statement that has no other table's columns in scope.
pub fn is_inside(resource: &Resource) -> &str {
    resource.condition.as_deref().unwrap_or("(1 = 1)")
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
