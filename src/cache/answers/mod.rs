//! The cache of answers: lists, and whatever else is rows that follow from some tables.
//!
//! A change cannot name the answers that it outdates, as it names a row, so no invalidation visits
//! one. It moves a date instead, or takes away a mark, and each reader holds the entry against the
//! dates of its own [`Question`]. That check is also a flight's ticket: what was sent before a change
//! is joined by no later reader, and is void if it is stored.
//!
//! - `question` is what is asked and what that depends on, and `bar` says which answers will do.
//! - `read` is the read path, `entry` an answer as it is kept, and `store` the memory.

mod bar;
mod entry;
mod question;
mod read;
mod store;

pub use bar::Dates;
pub use entry::{Answer, Parts};
pub use question::{Loader, Question};
pub use store::Answers;
