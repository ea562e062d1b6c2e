//! Why a file or a payload cannot be taken in.

use std::{fmt, io};

/// A key may be of any length, and a message should not.
const MAX_SHOWN_BYTES: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the data ends too soon")]
    Truncated,
    #[error("the checksum is wrong, so some byte before it has changed")]
    Checksum,
    #[error("{0}")]
    Damaged(&'static str),
    /// The data may well be sound.
    #[error("Levee cannot hold {0}")]
    Unsupported(String),
}

impl Problem {
    /// For those who keep the keys to find.
    pub const REPEATED_KEY: Self = Self::Damaged("the key is in the file twice");

    #[cold]
    pub(super) fn unsupported(what: impl Into<String>) -> Self {
        Self::Unsupported(what.into())
    }
}

#[inline]
pub(super) fn require(holds: bool, damage: &'static str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::Damaged(damage)) }
}

#[derive(Debug, thiserror::Error)]
pub struct Error {
    /// Where the record that has the problem starts.
    pub offset: u64,
    /// The record's database and key, if it was read that far.
    pub key: Option<(u64, Box<[u8]>)>,
    pub problem: Problem,
}

impl Error {
    /// All but the offset.
    pub fn cause(&self) -> String {
        match &self.key {
            Some((database, key)) => {
                format!("key {} of database {database}: {}", quoted(key), self.problem)
            }
            None => self.problem.to_string(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.key.is_some() { ',' } else { ':' };
        write!(formatter, "at offset {}{separator} {}", self.offset, self.cause())
    }
}

pub(super) fn quoted(name: &[u8]) -> String {
    let (shown, rest) = name.split_at(name.len().min(MAX_SHOWN_BYTES));
    format!("\"{}{}\"", shown.escape_ascii(), if rest.is_empty() { "" } else { "..." })
}
