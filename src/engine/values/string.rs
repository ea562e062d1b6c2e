//! A string, which may also be a number, a bitmap or a HyperLogLog.

use ref_cast::RefCast;

use super::Value;
use crate::engine::{Entry, Kind};
use crate::number::parse_integer;

/// Redis keeps a string of up to this length in one allocation, until it is changed in place.
const MAX_EMBEDDED: usize = 44;

/// The entry is marked once the string has been changed in place.
#[derive(RefCast)]
#[repr(transparent)]
pub struct Text(Entry);

impl Value for Text {
    const KIND: Kind = Kind::String;

    fn empty(key: &[u8]) -> Self {
        Self(Entry::new(Self::KIND, key, &[], None))
    }

    fn into_entry(self) -> Entry {
        self.0
    }

    fn is_spent(&self) -> bool {
        false
    }

    fn encoding(&self) -> &'static str {
        match self.bytes() {
            bytes if self.0.is_marked() || bytes.len() > MAX_EMBEDDED => "raw",
            bytes if parse_integer(bytes).is_some() => "int",
            _ => "embstr",
        }
    }
}

impl Text {
    pub fn entry(&self) -> &Entry {
        &self.0
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    pub fn set(&mut self, value: &[u8]) {
        self.0.set_bytes(value);
        self.0.set_marked(false);
    }

    /// The whole string, with zeros added if it is shorter than `len`.
    pub fn grown_to(&mut self, len: usize) -> &mut [u8] {
        let end = self.bytes().len();
        self.splice(end..end, len.saturating_sub(end));
        self.0.bytes_mut()
    }

    /// As [`Entry::splice`].
    pub fn splice(&mut self, range: std::ops::Range<usize>, len: usize) -> &mut [u8] {
        self.0.set_marked(true);
        self.0.splice(range, len)
    }
}
