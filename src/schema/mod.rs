//! What the database holds and what is exposed of it: tables, resources, keys and writes.
//!
//! Everything here is pure. A [`Definition`] is what the configuration asks for, a [`Table`] is
//! what the catalog says, and a [`Resource`] is the two found to agree.

mod key;
mod key_type;
mod resource;
mod row;
mod table;
mod temporal;
mod write;

pub use key::{Key, KeyError};
pub use key_type::{KeyType, parse_bytes, sqlite_number};
pub use resource::{Definition, Misfit, Resource, scalar_text};
pub use row::{ETag, Row, TagList};
pub use table::{Column, Generation, Table, TableKind, Unwatched, ValueKind};
pub use write::{Action, Assignment, Conditions, Fields, Step, Write, WriteError};
