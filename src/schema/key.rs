//! A row's key, in the one spelling under which it is cached, logged and queried.

use smallvec::SmallVec;

/// Longer than any index entry that Postgres accepts uncompressed, and than most proxies' URLs.
pub const MAX_KEY_BYTES: usize = 8 * 1024;

/// The canonical text of each key column. No part holds a NUL, so a NUL ends each.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(SmallVec<[u8; 48]>);

/// The derived one would copy byte by byte.
impl Clone for Key {
    fn clone(&self) -> Self {
        Self::from_bytes(&self.0)
    }
}

impl Key {
    /// The inverse of [`Key::as_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }

    pub(super) fn push(&mut self, part: &str) {
        self.0.extend_from_slice(part.as_bytes());
        self.0.push(0);
    }

    /// What a key would be if it had one column, spelled like this. It is only fit to be hashed.
    pub fn guess(text: &[u8]) -> Self {
        let mut key = Self::from_bytes(text);
        key.0.push(0);
        key
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn parts(&self) -> impl Iterator<Item = &str> + Clone {
        let text = str::from_utf8(&self.0).expect("a key is made of strings");
        text.split_terminator('\0')
    }
}

/// Why no row can have a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("this resource has no key, so its rows have no address")]
    Keyless,
    #[error("the key needs one part for each of: {}", .0.join(", "))]
    WrongLength(Vec<String>),
    #[error("key column \"{column}\" takes {expected}")]
    Invalid { column: String, expected: String },
    #[error("a key is at most {MAX_KEY_BYTES} bytes long")]
    TooLong,
}
