//! An answer as it is kept and sent.
//!
//! ```text
//! rows (8 bytes) | total, or all ones (8) | length of the JSON (8) | JSON array | the same in gzip
//! ```

use std::io::Write as _;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::query::Page;
use crate::schema::{ETag, Row};

const HEADER_BYTES: usize = 24;
/// Less than this fits one packet anyway.
const LEAST_COMPRESSED_BYTES: usize = 1024;
/// More than this takes long enough to hold up a thread's hits.
const MOST_COMPRESSED_IN_PLACE: usize = 32 * 1024;
/// Within a tenth of the default's size on rows, in well under half its time.
const LEVEL: u32 = 2;

#[derive(Clone, Debug)]
pub struct Answer(pub(super) Row);

/// An answer, wherever it lies.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub rows: u64,
    pub total: Option<u64>,
    /// Of the items and the total. For one row and no total, it is that row's own.
    pub etag: ETag,
    /// What is between the array's brackets.
    pub items: &'a [u8],
    /// The whole array, if it was worth compressing.
    pub gzip: Option<&'a [u8]>,
}

impl Answer {
    pub fn new(page: Page) -> Self {
        let (rows, total, json) = (page.rows(), page.total.unwrap_or(u64::MAX), page.into_json());
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&json[1..json.len() - 1], !total);
        let header = [rows, total, json.len() as u64].map(u64::to_ne_bytes);
        let bytes = [header.as_flattened(), &json].concat();
        Self(Row { etag: ETag(hash.to_be_bytes()), json: bytes.into() })
    }

    /// The same with its gzip form, if it is large and has none.
    pub async fn compressed(self) -> Self {
        let Parts { items, gzip, .. } = self.parts();
        if gzip.is_some() || items.len() < LEAST_COMPRESSED_BYTES {
            self
        } else if items.len() <= MOST_COMPRESSED_IN_PLACE {
            self.with_gzip()
        } else {
            let plain = self.clone();
            tokio::task::spawn_blocking(move || plain.with_gzip()).await.unwrap_or(self)
        }
    }

    pub fn parts(&self) -> Parts<'_> {
        Parts::of(self.0.etag, &self.0.json)
    }

    /// The JSON array.
    pub fn array(&self) -> Bytes {
        self.0.json.slice(HEADER_BYTES..HEADER_BYTES + self.parts().items.len() + 2)
    }

    /// One of its [`Parts`], without a copy.
    pub fn share(&self, part: &[u8]) -> Bytes {
        self.0.json.slice_ref(part)
    }

    fn with_gzip(&self) -> Self {
        let mut encoder = GzEncoder::new(self.0.json.to_vec(), Compression::new(LEVEL));
        let bytes = encoder.write_all(&self.array()).and_then(|()| encoder.finish());
        Self(Row { etag: self.0.etag, json: bytes.expect("a vector takes every write").into() })
    }
}

impl<'a> Parts<'a> {
    pub fn of_row(etag: ETag, json: &'a [u8]) -> Self {
        Self { rows: 1, total: None, etag, items: json, gzip: None }
    }

    pub fn empty() -> Self {
        Self { rows: 0, ..Self::of_row(ETag::of(""), &[]) }
    }

    pub(super) fn of(etag: ETag, bytes: &'a [u8]) -> Self {
        let (header, rest) = bytes.split_at(HEADER_BYTES);
        let [rows, total, len] = [0, 1, 2].map(|at| u64::from_ne_bytes(header.as_chunks().0[at]));
        let (json, gzip) = rest.split_at(len as usize);
        Self {
            rows,
            total: (total != u64::MAX).then_some(total),
            etag,
            items: &json[1..json.len() - 1],
            gzip: (!gzip.is_empty()).then_some(gzip),
        }
    }
}
