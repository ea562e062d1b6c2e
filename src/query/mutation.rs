//! The plan of a write in the dialect: rows to insert, or a change to those that a filter finds.

use std::collections::HashSet;

use super::cells::{Cells, Shape};
use super::{Error, Filter, Parameters, Projection, Resolution, Return, Wishes};
use crate::schema::{Column, Resource, WriteError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Insert,
    Update,
    Delete,
}

#[derive(Debug)]
pub struct Mutation {
    pub change: Change,
    pub expectation: Expectation,
}

#[derive(Debug)]
pub enum Change {
    Insert(Cells, Option<Conflict>),
    /// With one row of cells.
    Update(Filter, Cells),
    Delete(Filter),
}

/// What becomes of a new row that has the same values in some columns as an old one.
#[derive(Debug)]
pub struct Conflict {
    pub columns: Vec<Column>,
    pub resolution: Resolution,
}

/// What the client wants of the rows that are written. A write that cannot give it is rolled back.
#[derive(Clone, Debug)]
pub struct Expectation {
    /// `None` if it wants no rows back.
    pub projection: Option<Projection>,
    pub single: bool,
    max_affected: Option<u64>,
}

impl Expectation {
    pub fn new(select: Option<Projection>, wishes: &Wishes, shows_rows: bool) -> Self {
        let mut projection = select.unwrap_or_default();
        projection.strips_nulls = wishes.strips_nulls;
        let projection = shows_rows.then_some(projection);
        Self { projection, single: wishes.single, max_affected: wishes.max_affected }
    }

    pub fn check(&self, rows: u64) -> Result<(), WriteError> {
        match self.max_affected {
            _ if self.single && rows != 1 => Err(WriteError::NotSingle(rows)),
            Some(limit) if rows > limit => Err(WriteError::TooManyAffected(rows)),
            _ => Ok(()),
        }
    }
}

impl Mutation {
    /// A delete's body is not read.
    pub fn new<E: From<Error> + From<WriteError>>(
        resource: &Resource,
        verb: Verb,
        parameters: Parameters,
        wishes: &Wishes,
        body: &[u8],
    ) -> Result<Self, E> {
        parameters.allow_only(match verb {
            Verb::Insert => &["select", "columns", "on_conflict"],
            Verb::Update => &["select", "columns"],
            Verb::Delete => &["select"],
        })?;
        let Parameters { filter, select, columns, on_conflict, .. } = parameters;
        let shape =
            Shape { columns: columns.as_deref(), missing_is_default: wishes.missing_is_default };
        let change = match (verb, filter.is_empty()) {
            (Verb::Insert, true) => {
                let conflict = Conflict::new(resource, on_conflict, wishes.resolution)?;
                let cells = Cells::parse(resource, body, shape)?.with_a_column(resource);
                conflict.iter().try_for_each(|it| it.check_distinct(&cells))?;
                Change::Insert(cells, conflict)
            }
            (Verb::Insert, false) => Err(Error::Unsupported {
                what: "a filter on an insert".to_owned(),
                hint: "to change the rows that it finds, use PATCH",
            })?,
            (_, true) => Err(WriteError::NoFilter)?,
            (Verb::Update, false) => match Cells::parse(resource, body, shape)? {
                cells if cells.row_count == 1 => Change::Update(filter, cells),
                cells => Err(WriteError::Malformed(format!("it has {} rows", cells.row_count)))?,
            },
            (Verb::Delete, false) => Change::Delete(filter),
        };
        let shows_rows = wishes.returning == Some(Return::Representation);
        Ok(Self { change, expectation: Expectation::new(select, wishes, shows_rows) })
    }

    pub fn cells(&self) -> Option<&Cells> {
        match &self.change {
            Change::Insert(cells, _) | Change::Update(_, cells) => Some(cells),
            Change::Delete(_) => None,
        }
    }

    /// Whether it gives any of these columns a value, if only the default.
    pub fn sets_any(&self, columns: &[Column]) -> bool {
        match &self.change {
            Change::Insert(..) => !columns.is_empty(),
            Change::Update(_, cells) => cells.columns.iter().any(|it| columns.contains(it)),
            Change::Delete(_) => false,
        }
    }
}

impl Conflict {
    fn new(
        resource: &Resource,
        on_conflict: Option<Vec<usize>>,
        resolution: Option<Resolution>,
    ) -> Result<Option<Self>, Error> {
        let unsupported =
            |what: &str, hint| Err(Error::Unsupported { what: what.to_owned(), hint });
        let columns = match (on_conflict, resolution) {
            (Some(_), None) => {
                let hint = "send Prefer: resolution=merge-duplicates, or ignore-duplicates";
                return unsupported("`on_conflict` without a resolution", hint);
            }
            (None, Some(Resolution::Merge)) if resource.key.is_empty() => {
                return unsupported(
                    "merging rows that have no key",
                    "name unique columns in `on_conflict`",
                );
            }
            (Some(positions), _) => {
                positions.into_iter().map(|at| resource.columns[at].clone()).collect()
            }
            (None, _) => resource.key.clone(),
        };
        Ok(resolution.map(|resolution| Self { columns, resolution }))
    }

    /// Postgres refuses to merge into one row twice, but only within a statement, and SQLite never.
    fn check_distinct(&self, cells: &Cells) -> Result<(), WriteError> {
        let positions =
            self.columns.iter().map(|it| cells.columns.iter().position(|other| other == it));
        let positions: Option<Vec<usize>> = positions.collect();
        let Some(positions) = positions.filter(|_| self.resolution == Resolution::Merge) else {
            return Ok(());
        };
        let mut seen = HashSet::new();
        for (at, row) in cells.rows().enumerate() {
            let value = |&at: &usize| Some(row[at].as_ref()?.get()).filter(|it| *it != "null");
            if let Some::<Vec<&str>>(values) = positions.iter().map(value).collect()
                && !seen.insert(values)
            {
                return Err(WriteError::InRow(at, Box::new(WriteError::MergedTwice)));
            }
        }
        Ok(())
    }
}
