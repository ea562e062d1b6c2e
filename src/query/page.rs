//! The rows of an answer, as one JSON array.

use super::Projection;
use crate::schema::Resource;

/// An answer is built in memory, once for each connection that may be at work.
pub const MAX_PAGE_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub struct Page {
    /// Without its closing bracket.
    json: Vec<u8>,
    rows: u64,
    /// How many rows match in all, if that was asked.
    pub total: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
#[error("the answer is larger than {MAX_PAGE_BYTES} bytes; ask for fewer rows or columns")]
pub struct TooLarge;

impl Default for Page {
    fn default() -> Self {
        Self { json: vec![b'['], rows: 0, total: None }
    }
}

impl Page {
    /// Adds a JSON object.
    pub fn push(&mut self, row: &[u8]) -> Result<(), TooLarge> {
        self.push_with(|json| json.extend_from_slice(row))
    }

    pub fn push_projected(
        &mut self,
        resource: &Resource,
        projection: &Projection,
        row: &[u8],
    ) -> Result<(), TooLarge> {
        self.push_with(|json| projection.write(resource, row, json))
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn into_json(mut self) -> Vec<u8> {
        self.json.push(b']');
        self.json
    }

    fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<(), TooLarge> {
        self.json.extend((self.rows > 0).then_some(b','));
        write(&mut self.json);
        self.rows += 1;
        (self.json.len() < MAX_PAGE_BYTES).then_some(()).ok_or(TooLarge)
    }
}
