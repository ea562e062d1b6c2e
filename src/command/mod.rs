//! The commands on data: a file for each of Redis's types, each with a table and its handlers.
//!
//! A handler is called with the shards of its declared keys held, and with as many arguments as its
//! arity asks for. It writes one reply, or returns a [`Stop`], for which anything that it wrote is
//! taken back. It checks all that can go wrong before it changes anything.
//!
//! A command that changes something is journaled as it came. If the same words on the same data
//! might do something else, at another time or in another server, its handler ends with
//! [`Db::journal_as`]. Deadlines need no such care.

mod arguments;
mod deadline;
mod effects;
mod outcome;
mod pick;
mod pop;
mod record;
mod replies;
mod scan;

mod bitmaps;
mod databases;
mod dump;
mod expiry;
mod geo;
mod hashes;
mod hyperloglog;
mod keys;
mod lists;
mod object;
mod sets;
mod sort;
mod sorted_sets;
mod streams;
mod strings;

pub use arguments::{Argument, Keyword, Words, index_range};
pub use databases::{check_flush_mode, database_at};
pub use deadline::Expiry;
pub use outcome::{Outcome, Stop, Wait};
pub use pop::MultiPop;
pub(crate) use record::commands;
pub use record::{Command, Flags, Group, Keys, Positions};
pub use replies::{MAX_REPLY_BYTES, REPLY_TOO_LARGE, ReplyExt};
pub use scan::{Page, Scan, scan_collection};

use crate::engine::Db;
use crate::resp::{Args, Reply};

pub type Handler = fn(&mut Db, Args, &mut Reply) -> Outcome;

pub const TABLES: &[(Group, &[Command])] = &[
    (Group::String, strings::COMMANDS),
    (Group::Bitmap, bitmaps::COMMANDS),
    (Group::HyperLogLog, hyperloglog::COMMANDS),
    (Group::List, lists::COMMANDS),
    (Group::Set, sets::COMMANDS),
    (Group::Hash, hashes::COMMANDS),
    (Group::Stream, streams::COMMANDS),
    (Group::SortedSet, sorted_sets::COMMANDS),
    (Group::Geo, geo::COMMANDS),
    (Group::Generic, keys::COMMANDS),
    (Group::Generic, dump::COMMANDS),
    (Group::Generic, expiry::COMMANDS),
    (Group::Generic, object::GENERIC),
    (Group::Generic, sort::COMMANDS),
    (Group::Generic, databases::GENERIC),
    (Group::Server, databases::SERVER),
    (Group::Server, object::SERVER),
];
