//! Writes a file: a header, keys in any order of their databases, and a checksum of it all.

use std::io::{self, BufWriter, IntoInnerError, Write};

use crc_fast::Digest;

use super::format::{Version, checksum, opcode};
use super::output::Output;
use super::{Encoder, Options, Usage};
use crate::engine::Entry;

const BUFFER_BYTES: usize = 256 << 10;

/// It has a buffer of its own. After an error, what it has written is of no use.
pub struct Writer<W: Write> {
    sink: BufWriter<Summed<W>>,
    encoder: Encoder,
    database: Option<usize>,
}

impl<W: Write> Writer<W> {
    /// `aux` are the names and values of fields that describe the file.
    pub fn new(sink: W, options: Options, aux: &[(&str, &[u8])]) -> io::Result<Self> {
        let summed = Summed { sink, digest: options.checksum.then(checksum) };
        let mut sink = BufWriter::with_capacity(BUFFER_BYTES, summed);
        write!(sink, "REDIS{:04}", Version::WRITTEN.0)?;
        aux.iter().try_for_each(|(name, value)| write_aux(&mut sink, name, value))?;
        Ok(Self { sink, encoder: Encoder::new(options), database: None })
    }

    /// Says how many keys a database has, and how many of them have deadlines, which lets Redis
    /// size its tables once. It is optional, and comes before the database's keys.
    pub fn expect(&mut self, database: usize, keys: usize, deadlines: usize) -> io::Result<()> {
        self.select(database)?;
        let mut output = Output::plain(&mut self.sink);
        output.raw(&[opcode::RESIZE])?;
        output.length(keys)?;
        output.length(deadlines)
    }

    /// Writes a key. A large value goes to the sink in pieces.
    #[inline]
    pub fn entry(&mut self, database: usize, entry: &Entry) -> io::Result<()> {
        self.select(database)?;
        self.encoder.write_entry(&mut self.sink, entry)
    }

    /// Says how the next key has been used.
    pub fn usage(&mut self, database: usize, usage: Usage) -> io::Result<()> {
        self.select(database)?;
        let mut output = Output::plain(&mut self.sink);
        match usage {
            Usage::IdleSeconds(seconds) => {
                output.raw(&[opcode::IDLE]).and_then(|()| output.number(seconds))
            }
            Usage::Frequency(frequency) => output.raw(&[opcode::FREQUENCY, frequency]),
        }
    }

    /// Ends the file, and returns the sink, which has been given all of it.
    pub fn finish(mut self) -> io::Result<W> {
        self.sink.write_all(&[opcode::END])?;
        let Summed { mut sink, digest } =
            self.sink.into_inner().map_err(IntoInnerError::into_error)?;
        sink.write_all(&digest.map_or(0, |digest| digest.finalize()).to_le_bytes())?;
        Ok(sink)
    }

    #[inline]
    fn select(&mut self, database: usize) -> io::Result<()> {
        if self.database.replace(database) == Some(database) {
            return Ok(());
        }
        let mut output = Output::plain(&mut self.sink);
        output.raw(&[opcode::SELECT])?;
        output.length(database)
    }
}

pub(super) fn write_aux(sink: &mut impl Write, name: &str, value: &[u8]) -> io::Result<()> {
    let mut output = Output::plain(sink);
    output.raw(&[opcode::AUX])?;
    output.bytes(name.as_bytes())?;
    output.text(value)
}

struct Summed<W> {
    sink: W,
    digest: Option<Digest>,
}

impl<W: Write> Write for Summed<W> {
    /// No more than a buffer's worth at once, so that the sink can sync or give up between pieces.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.sink.write(&bytes[..bytes.len().min(BUFFER_BYTES)])?;
        if let Some(digest) = &mut self.digest {
            digest.update(&bytes[..written]);
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
