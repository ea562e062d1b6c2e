//! Redis's RDB format: a snapshot's file, and the payload of DUMP and RESTORE.
//!
//! It writes version 10, which Redis 7.0 and later and Valkey all open, and reads what any of them
//! writes. What it reads is not trusted: memory is taken only for bytes that have arrived, and a
//! value is either whole and valid or an error. Content that the engine cannot hold is an error too.

mod decode;
mod encode;
mod error;
mod format;
mod input;
mod legacy;
mod listpack;
mod lzf;
mod output;
pub mod payload;
mod reader;
mod usage;
mod writer;

pub use encode::Encoder;
pub use error::{Error, Problem};
pub use format::{Dialect, Version};
pub use reader::{Key, Reader};
pub use usage::Usage;
pub use writer::Writer;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// `rdbcompression`.
    pub compression: bool,
    /// `rdbchecksum`.
    pub checksum: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { compression: true, checksum: true }
    }
}
