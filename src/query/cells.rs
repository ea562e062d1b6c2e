//! The body of a write in the dialect, as rows that all have the same columns.

use serde_json::value::RawValue;

use super::{MAX_WRITTEN_ROWS, MAX_WRITTEN_VALUES};
use crate::schema::{Column, Generation, Members, Resource, WriteError, without_byte_order_mark};

/// JSON of a kind that its column takes, or `None` for the column's default.
pub type Cell = Option<Box<RawValue>>;

#[derive(Debug)]
pub struct Cells {
    /// Without those whose values the database makes, so that a row that was read can be written.
    pub columns: Vec<Column>,
    /// Row after row.
    cells: Vec<Cell>,
    pub row_count: usize,
}

/// What a body's rows may leave out, or have besides.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    /// The parameter `columns`. Other members are passed over.
    pub columns: Option<&'a [usize]>,
    pub missing_is_default: bool,
}

impl Cells {
    /// From an object, or an array of them.
    pub fn parse(resource: &Resource, body: &[u8], shape: Shape) -> Result<Self, WriteError> {
        let (rows, is_array) = split(without_byte_order_mark(body))?;
        let in_row = |at: usize, error| match is_array {
            true => WriteError::InRow(at, Box::new(error)),
            false => error,
        };
        let reader = Reader::new(resource, shape);
        let mut is_given = vec![false; resource.columns.len()];
        shape.columns.into_iter().flatten().for_each(|&at| is_given[at] = true);
        // The first row stands for all, unless they may differ.
        let samples = if shape.missing_is_default { rows.len() } else { 1 };
        for (at, row) in rows.iter().enumerate().take(samples).filter(|_| shape.columns.is_none()) {
            let values = reader.values(row).map_err(|error| in_row(at, error))?;
            is_given.iter_mut().zip(values).for_each(|(given, value)| *given |= value.is_some());
        }

        let is_written = |&at: &usize| is_given[at] && is_settable(resource, &resource.columns[at]);
        let positions = Vec::from_iter((0..is_given.len()).filter(is_written));
        if rows.len() * positions.len() > MAX_WRITTEN_VALUES {
            return Err(WriteError::TooLarge(MAX_WRITTEN_VALUES, "values"));
        }
        let mut cells = Vec::with_capacity(rows.len() * positions.len());
        for (at, row) in rows.iter().enumerate() {
            reader
                .append(row, &is_given, &positions, &mut cells)
                .map_err(|error| in_row(at, error))?;
        }
        let columns = positions.iter().map(|&at| resource.columns[at].clone()).collect();
        Ok(Self { columns, cells, row_count: rows.len() })
    }

    /// SQL has no row of no values. Rows that are all defaults say so of one column.
    pub(super) fn with_a_column(mut self, resource: &Resource) -> Self {
        if self.columns.is_empty() {
            let mut columns = resource.columns.iter().chain(&resource.table.columns);
            self.columns.extend(columns.find(|it| it.generation != Generation::Computed).cloned());
            self.cells = vec![None; self.row_count];
        }
        self
    }

    pub fn has_defaults(&self) -> bool {
        self.cells.iter().any(Option::is_none)
    }

    /// There are none if there is no column.
    pub fn rows(&self) -> std::slice::Chunks<'_, Cell> {
        self.cells.chunks(self.columns.len().max(1))
    }
}

/// An identity that is always generated can be given only as a key.
fn is_settable(resource: &Resource, column: &Column) -> bool {
    match column.generation {
        Generation::Computed => false,
        Generation::IdentityAlways => resource.key.contains(column),
        Generation::None | Generation::IdentityByDefault => true,
    }
}

/// The rows of a body, and whether they are in an array.
fn split(body: &[u8]) -> Result<(Vec<&RawValue>, bool), WriteError> {
    let is_array = body.trim_ascii_start().starts_with(b"[");
    let rows = match is_array {
        true => serde_json::from_slice(body),
        false => serde_json::from_slice(body).map(|row| vec![row]),
    };
    match rows.map_err(|error| WriteError::Malformed(error.to_string()))? {
        rows if rows.len() > MAX_WRITTEN_ROWS => {
            Err(WriteError::TooLarge(MAX_WRITTEN_ROWS, "rows"))
        }
        rows => Ok((rows, is_array)),
    }
}

struct Reader<'a> {
    columns: &'a [Column],
    /// Of the columns that the rows may have.
    positions: ahash::HashMap<&'a str, usize>,
    shape: Shape<'a>,
}

impl<'a> Reader<'a> {
    fn new(resource: &'a Resource, shape: Shape<'a>) -> Self {
        let all = resource.columns.iter().map(|it| it.name.as_str()).zip(0..);
        let positions =
            all.filter(|(_, at)| shape.columns.is_none_or(|it| it.contains(at))).collect();
        Self { columns: &resource.columns, positions, shape }
    }

    /// A row's value for each of the resource's columns.
    fn values<'b>(&self, row: &'b RawValue) -> Result<Vec<Option<&'b RawValue>>, WriteError> {
        let Members(members) = serde_json::from_str(row.get())
            .map_err(|error| WriteError::Malformed(error.to_string()))?;
        let mut values = vec![None; self.columns.len()];
        for (name, value) in members {
            match self.positions.get(&*name) {
                Some(&at) if values[at].replace(value).is_some() => {
                    return Err(WriteError::RepeatedColumn(name));
                }
                None if self.shape.columns.is_none() => {
                    return Err(WriteError::UnknownColumn(name));
                }
                _ => {}
            }
        }
        Ok(values)
    }

    fn append(
        &self,
        row: &RawValue,
        is_given: &[bool],
        positions: &[usize],
        cells: &mut Vec<Cell>,
    ) -> Result<(), WriteError> {
        let (values, Shape { columns, missing_is_default }) = (self.values(row)?, self.shape);
        let odd = values.iter().zip(is_given).position(|(value, given)| value.is_some() != *given);
        if let Some(at) = odd.filter(|_| columns.is_none() && !missing_is_default) {
            return Err(WriteError::Ragged(self.columns[at].name.clone()));
        }
        for &at in positions {
            let value = values[at].or((!missing_is_default).then_some(RawValue::NULL));
            let value = value.map(|it| self.columns[at].checked(it)).transpose()?;
            cells.push(value.map(|it| it.into_owned()));
        }
        Ok(())
    }
}
