//! What the tests stand on: Levee with its RESP port open, and a real Redis to hold it against.
//!
//! ```text
//! let levee = Config::new().set("engine.maxmemory", "2mb").serve();
//! levee.connect().run("CONFIG GET maxmemory").is("['maxmemory', '2097152']");
//! ```

mod contents;
mod levee;
mod library;
mod reference;

pub use contents::{Contents, is_redis, read_whole};
pub use levee::{Config, Levee};
pub use library::build_library;
pub use reference::Reference;

pub use crate::common::resp::{Client, Command, Protocol, Value};
pub use crate::common::{PATIENCE, Program, Request, Response, inline, wait_until};
