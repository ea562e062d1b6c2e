//! Writes lengths and strings, of which all else in the format is made.

use std::io::{self, Write};

use super::format::prefix;
use super::lzf::{Compressor, MAX_BLOCK};
use crate::engine::values::Item;

/// Redis compresses no string that is this short.
const MAX_UNCOMPRESSED: usize = 20;
/// What the lengths of a compressed string may add.
const LZF_FRAME: usize = 4;

pub struct Output<'a, W> {
    pub sink: &'a mut W,
    /// None if nothing is to be compressed.
    pub compressor: Option<&'a mut Compressor>,
}

impl<'a, W: Write> Output<'a, W> {
    pub fn plain(sink: &'a mut W) -> Self {
        Self { sink, compressor: None }
    }

    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.sink.write_all(bytes)
    }

    #[inline(always)]
    pub fn number(&mut self, number: u64) -> io::Result<()> {
        match number {
            ..0x40 => self.raw(&[number as u8]),
            0x40..0x4000 => self.raw(&[prefix::LENGTH_14 | (number >> 8) as u8, number as u8]),
            0x4000..=0xffff_ffff => self.prefixed(prefix::LENGTH_32, (number as u32).to_be_bytes()),
            _ => self.prefixed(prefix::LENGTH_64, number.to_be_bytes()),
        }
    }

    #[inline(always)]
    pub fn length(&mut self, length: usize) -> io::Result<()> {
        self.number(length as u64)
    }

    /// A string, as an integer if it spells one.
    #[inline]
    pub fn text(&mut self, text: &[u8]) -> io::Result<()> {
        self.item(Item::of(text))
    }

    #[inline]
    pub fn item(&mut self, item: Item) -> io::Result<()> {
        match item {
            Item::Bytes(bytes) => self.bytes(bytes),
            Item::Integer(it) if let Ok(it) = i8::try_from(it) => {
                self.prefixed(prefix::INTEGER_8, it.to_le_bytes())
            }
            Item::Integer(it) if let Ok(it) = i16::try_from(it) => {
                self.prefixed(prefix::INTEGER_16, it.to_le_bytes())
            }
            Item::Integer(it) if let Ok(it) = i32::try_from(it) => {
                self.prefixed(prefix::INTEGER_32, it.to_le_bytes())
            }
            Item::Integer(_) => self.verbatim(item.text(&mut itoa::Buffer::new())),
        }
    }

    /// A string, compressed if that makes it shorter.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > MAX_UNCOMPRESSED && self.try_compressed(bytes)? {
            return Ok(());
        }
        self.verbatim(bytes)
    }

    #[inline(always)]
    pub fn prefixed<const N: usize>(&mut self, prefix: u8, bytes: [u8; N]) -> io::Result<()> {
        self.raw(&[prefix])?;
        self.raw(&bytes)
    }

    #[inline(always)]
    fn verbatim(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length(bytes.len())?;
        self.raw(bytes)
    }

    /// The compressed length comes first. So that a huge string is never held twice, all but the
    /// first of its blocks are compressed once to be measured and again to be written.
    fn try_compressed(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let Some(compressor) = &mut self.compressor else { return Ok(false) };
        let (first, rest) = bytes.split_at(bytes.len().min(MAX_BLOCK));
        let rest_len: usize = rest.chunks(MAX_BLOCK).map(|it| compressor.compress(it).len()).sum();
        let first = compressor.compress(first);
        if first.len() + rest_len + LZF_FRAME > bytes.len() {
            return Ok(false);
        }
        let mut output = Output::plain(self.sink);
        output.raw(&[prefix::LZF])?;
        output.length(first.len() + rest_len)?;
        output.length(bytes.len())?;
        output.raw(first)?;
        rest.chunks(MAX_BLOCK).try_for_each(|block| output.raw(compressor.compress(block)))?;
        Ok(true)
    }
}
