//! PostgREST's dialect: parsed, held against a resource, and rendered as SQL. All of it is pure.
//!
//! [`Parameters`] is a query string and [`Wishes`] the headers that go with it. A read makes a
//! [`List`] of the two, and a write a [`Mutation`].
//! A plan names a column by its position among the exposed ones, so no hidden
//! column can be in it. It is canonical: requests that differ only in spelling have equal plans.

mod cells;
mod error;
mod filter;
mod list;
mod mutation;
mod operand;
mod page;
mod parameters;
mod pattern;
mod projection;
mod reader;
mod sql;
#[cfg(test)]
mod tests;
mod wishes;

pub use cells::{Cell, Cells};
pub use error::Error;
pub use filter::{Comparison, Filter, Test};
pub use list::{List, Lookup, Order, Window};
pub use mutation::{Change, Conflict, Expectation, Mutation, Verb};
pub use operand::{INSTANT_COLLATION, compare_instants};
pub use page::{MAX_PAGE_BYTES, Page, TooLarge};
pub use parameters::{Parameters, RESERVED, pairs};
pub use projection::Projection;
pub use sql::{Bindings, Value, identifier, join};
pub use wishes::{Resolution, Return, Wishes};

/// How deeply `and` and `or` may nest.
pub const MAX_DEPTH: usize = 16;
/// In a filter. Also the most terms in `order`.
pub const MAX_CONDITIONS: usize = 200;
/// In all of a filter's `in` lists together.
pub const MAX_VALUES: usize = 1000;
pub const MAX_PATTERN_CHARS: usize = 1000;
/// These two bound how much larger `select` can make a row.
pub const MAX_NAMES_PER_COLUMN: usize = 8;
pub const MAX_ALIAS_BYTES: usize = 255;
/// In one body.
pub const MAX_WRITTEN_ROWS: usize = 250_000;
/// Its rows times their columns.
pub const MAX_WRITTEN_VALUES: usize = 4_000_000;
