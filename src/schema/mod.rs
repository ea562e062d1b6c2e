//! What the database holds and what is exposed of it: tables, resources, keys and writes.
//!
//! Everything here is pure. A [`Definition`] is what the configuration asks for, a [`Table`] is
//! what the catalog says, and a [`Resource`] is the two found to agree.

mod arguments;
mod key;
mod key_type;
mod named_query;
mod resource;
mod row;
mod rule;
mod selection;
mod table;
mod temporal;
mod value;
mod write;

pub use arguments::{Argument, ArgumentError, Arguments};
pub use key::{Key, KeyError, MAX_KEY_BYTES};
pub use key_type::{KeyType, parse_bytes, spell_real, sqlite_number};
pub use named_query::{NamedQuery, Parameter, QUERY_PREFIX, QueryDefinition, Statement};
pub use resource::{Definition, Misfit, Resource};
pub use row::{ETag, Row, TagList};
pub use rule::{Number, Pattern, Rule};
pub use selection::{Selection, Sort};
pub use table::{Column, Dialect, Generation, Presence, Table, TableKind, Unwatched, ValueKind};
pub use temporal::{has_a_moving_time, names_a_moving_time};
pub use value::{Members, scalar_text, without_byte_order_mark};
pub use write::{Action, Assignment, Conditions, Fields, Step, Write, WriteError};
