//! A part of a file, seen a piece at a time. The piece grows only to hold one large command.

use std::io::{self, Read, Seek, SeekFrom, Take};
use std::ops::Range;

use crate::resp::{Bounds, Parsed, Parser, ProtocolError};

/// Small enough to stay in the processor's cache from the read to the use.
pub const STEP_BYTES: usize = 128 * 1024;

/// What was once accepted is not held to today's `proto-max-bulk-len`.
pub const BOUNDS: Bounds = Bounds { max_bulk_bytes: 2 << 30, authenticated: true };

pub struct Window<R> {
    source: Take<R>,
    buffer: Vec<u8>,
    /// Where the bytes that have not been passed start, in the buffer and in the file.
    start: usize,
    offset: u64,
}

impl<R: Read + Seek> Window<R> {
    pub fn new(mut file: R, part: Range<u64>) -> io::Result<Self> {
        file.seek(SeekFrom::Start(part.start))?;
        let source = file.take(part.end.saturating_sub(part.start));
        Ok(Self { source, buffer: Vec::new(), start: 0, offset: part.start })
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    #[inline]
    pub fn pass(&mut self, len: usize) {
        self.start += len;
        self.offset += len as u64;
    }

    /// Tells whether there was any more.
    pub fn extend(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.reserve(STEP_BYTES.min(self.source.limit() as usize));
        Ok(self.source.by_ref().take(STEP_BYTES as u64).read_to_end(&mut self.buffer)? > 0)
    }

    /// The next bytes, of which there are fewer than `len` only at the end.
    #[inline]
    pub fn at_least(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.bytes().len() < len && self.extend()? {}
        Ok(self.bytes())
    }

    /// Extends it over the command that is next, and returns its length, unless the file ends first.
    pub fn command(&mut self) -> io::Result<Result<Option<usize>, ProtocolError>> {
        let mut parser = Parser::default();
        loop {
            match parser.parse(self.bytes(), BOUNDS, |_| ()) {
                Ok(Parsed::Whole(len) | Parsed::Quoted(len, _)) => return Ok(Ok(Some(len))),
                Ok(Parsed::Incomplete) if self.extend()? => {}
                Ok(Parsed::Incomplete) => return Ok(Ok(None)),
                Err(error) => return Ok(Err(error)),
            }
        }
    }
}
