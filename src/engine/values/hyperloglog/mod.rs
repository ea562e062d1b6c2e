//! A HyperLogLog: a string that holds 16,384 registers, byte for byte as Redis would have it.
//!
//! ```text
//! "HYLL" | layout (1 byte) | unused (3) | cached count (8, little-endian) | registers
//! ```
//!
//! The registers are `sparse` at first, and `dense` once that is too long. A client can store any
//! string under the key, so nothing here trusts its bytes.

mod dense;
mod estimate;
mod sparse;

use ref_cast::RefCast;

use super::{Text, Value};
use crate::engine::{Entry, Kind};
use estimate::{Histogram, observe};

const REGISTERS: usize = 1 << 14;

const HEADER_LEN: usize = 16;
const LAYOUT_AT: usize = 4;
const COUNT_AT: usize = 8;
/// The highest bit of the cached count, which says that it is out of date.
const STALE: u8 = 0x80;

/// A byte for each register.
type Registers = [u8; REGISTERS];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invalid {
    /// The string is no HyperLogLog.
    Header,
    /// It is a sparse one whose runs do not add up.
    Registers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    Dense = 0,
    Sparse = 1,
}

#[derive(RefCast)]
#[repr(transparent)]
pub struct HyperLogLog(Entry);

impl Value for HyperLogLog {
    const KIND: Kind = Kind::String;

    fn empty(key: &[u8]) -> Self {
        // Sparse, with a stale count, and one run of zeros.
        const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";
        let mut entry = Entry::new(Self::KIND, key, EMPTY, None);
        entry.set_marked(true);
        Self(entry)
    }

    fn into_entry(self) -> Entry {
        self.0
    }

    fn is_spent(&self) -> bool {
        false
    }

    fn encoding(&self) -> &'static str {
        Text::ref_cast(&self.0).encoding()
    }
}

impl HyperLogLog {
    /// Tells whether any register rose. Damaged runs may come to light only at a later element, and
    /// then those before it stay, as in Redis.
    pub fn add(&mut self, elements: &[&[u8]], max_sparse_bytes: usize) -> Result<bool, Invalid> {
        self.layout()?;
        let mut raised = false;
        for element in elements {
            let (index, rank) = observe(element);
            raised |= self.raise(index, rank, max_sparse_bytes)?;
        }
        if raised {
            self.forget_count();
        }
        Ok(raised)
    }

    /// Takes on the registers of a union that includes this one.
    pub fn raise_to(&mut self, union: &Union, max_sparse_bytes: usize) -> Result<(), Invalid> {
        self.layout()?;
        if union.has_dense {
            self.set_dense(&union.registers);
        } else {
            for (index, &rank) in union.registers.iter().enumerate().filter(|it| *it.1 > 0) {
                self.raise(index, rank, max_sparse_bytes)?;
            }
        }
        self.forget_count();
        Ok(())
    }

    pub fn is_dense(&self) -> bool {
        self.layout() == Ok(Layout::Dense)
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    pub fn cached_count(&self) -> Result<Option<i64>, Invalid> {
        self.layout()?;
        let count = self.0.bytes()[COUNT_AT..].first_chunk().map(|it| i64::from_le_bytes(*it));
        Ok(count.filter(|count| !count.is_negative()))
    }

    pub fn count(&self) -> Result<i64, Invalid> {
        let histogram = match self.layout()? {
            Layout::Dense => dense::histogram(self.body()),
            Layout::Sparse => sparse::histogram(self.body())?,
        };
        Ok(histogram.estimate())
    }

    /// Keeps what [`HyperLogLog::count`] has returned, until a register rises.
    pub fn cache(&mut self, count: i64) {
        self.0.bytes_mut()[COUNT_AT..HEADER_LEN].copy_from_slice(&count.to_le_bytes());
    }

    /// Checks the header, which the other private methods rely on.
    fn layout(&self) -> Result<Layout, Invalid> {
        match self.0.bytes().split_first_chunk::<HEADER_LEN>() {
            Some(([b'H', b'Y', b'L', b'L', 0, ..], body)) if body.len() == dense::LEN => {
                Ok(Layout::Dense)
            }
            Some(([b'H', b'Y', b'L', b'L', 1, ..], _)) => Ok(Layout::Sparse),
            _ => Err(Invalid::Header),
        }
    }

    fn body(&self) -> &[u8] {
        &self.0.bytes()[HEADER_LEN..]
    }

    fn forget_count(&mut self) {
        self.0.bytes_mut()[HEADER_LEN - 1] |= STALE;
    }

    fn raise(&mut self, index: usize, rank: u8, max_sparse_bytes: usize) -> Result<bool, Invalid> {
        if self.0.bytes()[LAYOUT_AT] == Layout::Sparse as u8 {
            if let Some(raised) = sparse::raise(&mut self.0, index, rank, max_sparse_bytes)? {
                return Ok(raised);
            }
            self.make_dense()?;
        }
        Ok(dense::raise(&mut self.0.bytes_mut()[HEADER_LEN..], index, rank))
    }

    #[cold]
    fn make_dense(&mut self) -> Result<(), Invalid> {
        let mut registers = [0; REGISTERS];
        sparse::merge_into(self.body(), &mut registers)?;
        self.set_dense(&registers);
        Ok(())
    }

    fn set_dense(&mut self, registers: &Registers) {
        self.0.bytes_mut()[LAYOUT_AT] = Layout::Dense as u8;
        dense::pack(registers, self.0.splice(HEADER_LEN..self.0.bytes().len(), dense::LEN));
    }
}

/// The greatest of each register among some HyperLogLogs.
pub struct Union {
    registers: Registers,
    has_dense: bool,
}

impl Default for Union {
    fn default() -> Self {
        Self { registers: [0; REGISTERS], has_dense: false }
    }
}

impl Union {
    pub fn include(&mut self, sketch: &HyperLogLog) -> Result<(), Invalid> {
        match sketch.layout()? {
            Layout::Sparse => sparse::merge_into(sketch.body(), &mut self.registers)?,
            Layout::Dense => {
                dense::merge_into(sketch.body(), &mut self.registers);
                self.has_dense = true;
            }
        }
        Ok(())
    }

    pub fn count(&self) -> i64 {
        Histogram::of(&self.registers).estimate()
    }
}

#[cfg(test)]
mod tests;
