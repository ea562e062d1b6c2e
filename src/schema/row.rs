//! A row as it is served: its JSON, and the entity tag that follows from it.

use bytes::Bytes;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub json: Bytes,
    pub etag: ETag,
}

impl Row {
    pub fn new(json: String) -> Self {
        Self { etag: ETag::of(&json), json: json.into() }
    }
}

/// A hash of the row's JSON, so it is the same on every node and after every restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ETag(pub [u8; 8]);

impl ETag {
    pub fn of(json: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(json.as_bytes()).to_be_bytes())
    }

    /// As a header shows it: 16 hexadecimal digits in quotes.
    pub fn quoted(self) -> [u8; 18] {
        let mut quoted = [b'"'; 18];
        hex::encode_to_slice(self.0, &mut quoted[1..17]).expect("two digits for each byte");
        quoted
    }
}

/// The value of an `If-Match` or `If-None-Match` header (RFC 9110, section 13.1).
#[derive(Clone, Copy, Debug)]
pub struct TagList<'a>(pub &'a [u8]);

impl TagList<'_> {
    /// The comparison of `If-Match`, under which a weak tag matches nothing.
    pub fn matches_strongly(self, etag: ETag) -> bool {
        self.tags().any(|tag| tag == b"*" || tag == etag.quoted())
    }

    /// The comparison of `If-None-Match`.
    pub fn matches_weakly(self, etag: ETag) -> bool {
        let opaque = self.tags().map(|tag| tag.strip_prefix(b"W/").unwrap_or(tag));
        opaque.map(TagList).any(|tag| tag.matches_strongly(etag))
    }

    fn tags(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b',').map(<[u8]>::trim_ascii)
    }
}
