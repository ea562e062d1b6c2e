//! Reads lengths and strings, and keeps the offset and the checksum of what has been read.
//!
//! It looks at the source's bytes through a window, and consumes them only once they are needed, so
//! it can leave the source exactly at the end. The window grows only by bytes that have arrived.

use std::io::{self, BufRead};

use crc_fast::Digest;

use super::Problem;
use super::format::{checksum, prefix};
use super::lzf;
use crate::engine::values::Item;

/// How much the window takes from the source at once: little enough to stay in the cache.
const STEP_BYTES: usize = 64 << 10;
/// How much room is kept after a large string.
const KEPT_BYTES: usize = 16 << 20;
/// Collections keep their elements' lengths in 32 bits, and no setting allows a longer string.
const MAX_STRING_BYTES: u64 = 2 << 30;

pub struct Input<R> {
    source: R,
    window: Vec<u8>,
    /// How much of the window has been read.
    at: usize,
    /// How many bytes at the window's end the source has not been told are consumed.
    borrowed: usize,
    /// The count and the checksum of the bytes before the window.
    passed: u64,
    digest: Digest,
    /// Room for a string that was compressed.
    expanded: Vec<u8>,
}

impl<R: BufRead> Input<R> {
    pub fn new(source: R) -> Self {
        let (window, expanded) = Default::default();
        Self { source, window, at: 0, borrowed: 0, passed: 0, digest: checksum(), expanded }
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// Of all that has been read.
    pub fn checksum(&mut self) -> u64 {
        self.slide();
        self.digest.finalize()
    }

    /// Leaves the source at the first byte that has not been read.
    pub fn release(&mut self) {
        self.source.consume(self.borrowed - (self.window.len() - self.at));
        self.window.truncate(self.at);
        self.borrowed = 0;
    }

    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Result<&[u8], Problem> {
        let start = self.advance(len)?;
        Ok(&self.window[start..self.at])
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Problem> {
        self.take(N).map(|bytes| bytes.try_into().expect("that many were taken"))
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8, Problem> {
        self.array().map(|[byte]| byte)
    }

    /// Milliseconds of Unix time.
    pub fn time(&mut self) -> Result<i64, Problem> {
        self.array().map(i64::from_le_bytes)
    }

    /// A length, a count or any other number. Nothing may be reserved on its word.
    #[inline]
    pub fn number(&mut self) -> Result<u64, Problem> {
        let first = self.byte()?;
        self.number_from(first)
    }

    /// A string, which may have been written as an integer.
    #[inline(always)]
    pub fn item(&mut self) -> Result<Item<'_>, Problem> {
        match self.byte()? {
            len @ ..prefix::LENGTH_14 => self.take(len.into()).map(Item::Bytes),
            first => self.item_from(first),
        }
    }

    /// Shows `look` a string.
    #[inline(always)]
    pub fn text<T>(&mut self, look: impl FnOnce(&[u8]) -> T) -> Result<T, Problem> {
        Ok(look(self.item()?.text(&mut itoa::Buffer::new())))
    }

    /// A string that holds a structure.
    #[inline]
    pub fn blob(&mut self) -> Result<&[u8], Problem> {
        match self.item()? {
            Item::Bytes(bytes) => Ok(bytes),
            Item::Integer(_) => Err(Problem::Damaged("an integer stands for a structure")),
        }
    }

    fn item_from(&mut self, first: u8) -> Result<Item<'_>, Problem> {
        Ok(match first {
            prefix::INTEGER_8 => Item::Integer(i8::from_le_bytes(self.array()?).into()),
            prefix::INTEGER_16 => Item::Integer(i16::from_le_bytes(self.array()?).into()),
            prefix::INTEGER_32 => Item::Integer(i32::from_le_bytes(self.array()?).into()),
            prefix::LZF => {
                let (compressed_len, len) = (self.number()?, self.number()?);
                let (start, len) = (self.advance(string_len(compressed_len)?)?, string_len(len)?);
                let expanded = lzf::expand(&self.window[start..self.at], len, &mut self.expanded);
                Item::Bytes(expanded.ok_or(Problem::Damaged("a compressed string is malformed"))?)
            }
            _ => {
                let len = string_len(self.number_from(first)?)?;
                Item::Bytes(self.take(len)?)
            }
        })
    }

    #[inline]
    fn number_from(&mut self, first: u8) -> Result<u64, Problem> {
        Ok(match first {
            ..prefix::LENGTH_14 => first.into(),
            prefix::LENGTH_14..prefix::LENGTH_32 => {
                u16::from_be_bytes([first - prefix::LENGTH_14, self.byte()?]).into()
            }
            prefix::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            prefix::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(Problem::Damaged("a length is malformed")),
        })
    }

    /// Passes `len` bytes, and returns where in the window they start.
    #[inline(always)]
    fn advance(&mut self, len: usize) -> Result<usize, Problem> {
        if self.window.len() - self.at < len {
            self.fill(len)?;
        }
        self.at += len;
        Ok(self.at - len)
    }

    #[cold]
    fn fill(&mut self, len: usize) -> Result<(), Problem> {
        self.slide();
        self.window.shrink_to(len.max(KEPT_BYTES));
        if self.expanded.len() > KEPT_BYTES {
            self.expanded = Vec::new();
        }
        while self.window.len() < len {
            self.source.consume(std::mem::take(&mut self.borrowed));
            let arrived = match self.source.fill_buf() {
                Ok([]) => return Err(Problem::Truncated),
                Ok(arrived) => &arrived[..arrived.len().min(STEP_BYTES)],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error.into()),
            };
            self.window.extend_from_slice(arrived);
            self.borrowed = arrived.len();
        }
        Ok(())
    }

    /// Drops what has been read from the window.
    fn slide(&mut self) {
        self.digest.update(&self.window[..self.at]);
        self.passed += self.at as u64;
        self.window.drain(..std::mem::take(&mut self.at));
    }
}

#[inline]
fn string_len(len: u64) -> Result<usize, Problem> {
    match len {
        ..=MAX_STRING_BYTES => Ok(len as usize),
        _ => Err(Problem::Damaged("a string claims to be longer than 2 GB")),
    }
}
