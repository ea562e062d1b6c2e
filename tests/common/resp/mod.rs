//! A RESP2 and RESP3 client that hides nothing: a test chooses the bytes, and when to send and to
//! read.
//!
//! ```text
//! client.run("SET greeting 'hello there'").is("+OK");
//! client.run(Command::from("RPUSH list").arg([0, 255])).is(1);
//! client.run("LRANGE list 0 -1").is(r"['\x00\xff']");
//! client.run("INCR list").is_error("WRONGTYPE");
//! ```

mod client;
mod command;
mod value;

pub use client::{Client, Protocol};
pub use command::Command;
pub use value::Value;
