//! All between BEGIN and COMMIT of a write to many rows: by the dialect, or by a named query.

use std::time::Duration;

use tokio::task::coop::consume_budget;

use super::connection::{Connection, within};
use super::sql::{identifier, is_inside, join};
use super::{Changes, Error};
use crate::clock::Moment;
use crate::query::{
    Cell, Cells, Change, Conflict, Expectation, MAX_PAGE_BYTES, Mutation, Page, Resolution,
    TooLarge,
};
use crate::schema::{
    Arguments, Column, Dialect, Generation, Key, KeyType, Presence, Resource, WriteError,
};

/// In one VALUES list. The time that SQLite takes to bind them grows with their square.
const VALUES_PER_STATEMENT: usize = 512;
const KEYS_PER_LOAD: usize = 1000;

#[derive(Debug, Default)]
pub struct Affected {
    pub count: u64,
    /// The rows as the client asked for them. It is made before COMMIT, since it can be too large.
    pub shown: Page,
    /// Of a single new row.
    pub key: Option<Key>,
}

/// What some statements did.
#[derive(Default)]
pub struct Returned {
    count: u64,
    /// The JSON of each row, if any of their columns were asked for.
    rows: Vec<String>,
    bytes: usize,
}

impl Returned {
    pub fn counted(count: u64) -> Self {
        Self { count, ..Self::default() }
    }

    pub fn push(&mut self, row: String) -> Result<(), Error> {
        self.add(1, [row])
    }

    fn add(&mut self, count: u64, rows: impl IntoIterator<Item = String>) -> Result<(), Error> {
        self.count += count;
        self.rows.extend(rows.into_iter().inspect(|row| self.bytes += row.len()));
        (self.bytes < MAX_PAGE_BYTES).then_some(()).ok_or(TooLarge.into())
    }
}

/// A call of a named query that writes.
#[derive(Debug)]
pub struct Call {
    pub arguments: Arguments,
    pub expectation: Expectation,
}

/// One statement's share of a mutation.
pub struct Part<'a> {
    pub resource: &'a Resource,
    pub change: &'a Change,
    pub rows: &'a [&'a [Cell]],
    pub is_first_of_many: bool,
    /// With none, the statement only counts its rows.
    pub returning: &'a [&'a Column],
}

/// A transaction that has begun.
pub struct Stage<'a> {
    pub connection: &'a mut dyn Connection,
    pub resource: &'a Resource,
    pub read_log: bool,
    /// For each answer.
    pub limit: Duration,
    /// No statement starts after this, so that many take no longer than one may.
    pub deadline: Moment,
}

impl Stage<'_> {
    pub async fn mutate(
        mut self,
        mutation: &Mutation,
    ) -> Result<(Affected, Option<Changes>), Error> {
        let (resource, change) = (self.resource, &mutation.change);
        let returning = returning(resource, mutation);
        let mut returned = Returned::default();
        if mutation.sets_any(&resource.key) && !has_unique_key(resource) {
            within(self.limit, self.connection.take_turn(resource)).await?;
        }
        let rows = mutation.cells().map_or(vec![&[][..]], |cells| cells.rows().collect());
        let part_len = mutation.cells().map_or(1, |cells| part_len(resource, cells));
        for (at, part) in rows.chunks(part_len).enumerate() {
            let is_first_of_many = at == 0 && part.len() < rows.len();
            let part =
                Part { resource, change, rows: part, is_first_of_many, returning: &returning };
            let done = within(self.time_left()?, self.connection.mutate(&part)).await?;
            returned.add(done.count, done.rows)?;
        }
        if let Change::Insert(cells, Some(Conflict { resolution: Resolution::Merge, .. })) = change
            && resource.condition.is_some()
            && returned.count < cells.row_count as u64
        {
            let message = "a row conflicts with one that cannot be merged into".to_owned();
            return Err(Error::Refused { sqlstate: "23505".to_owned(), message });
        }
        mutation.expectation.check(returned.count)?;

        let changes = self.own_changes().await?;
        let mut affected = Affected { count: returned.count, ..Affected::default() };
        let is_final = changes.count(&resource.table) == Some(returned.rows.len());
        for batch in returned.rows.chunks_mut(KEYS_PER_LOAD) {
            // A row that is read back is whole, and is let go with its batch.
            let mut rows = Vec::from_iter(batch.iter_mut().map(std::mem::take));
            if !matches!(change, Change::Delete(_)) {
                let key = self.read_back(mutation, is_final, &mut rows).await?;
                affected.key = key.filter(|_| returned.count == 1);
            }
            self.show(&mutation.expectation, &rows, &mut affected.shown).await?;
        }
        let is_idle = affected.count == 0 && changes == Changes::none();
        Ok((affected, Some(changes).filter(|_| !is_idle)))
    }

    pub async fn call(mut self, call: &Call) -> Result<(Affected, Option<Changes>), Error> {
        let statements = self.resource.query.iter().flat_map(|query| &query.statements);
        let mut last = Returned::default();
        for (statement, number) in statements.zip(1..) {
            let limit = self.time_left()?;
            let run = self.connection.call(self.resource, statement, &call.arguments);
            let done = within(limit, run).await?;
            if done.count == 0 {
                return Err(WriteError::NoEffect(number).into());
            } else if !done.rows.is_empty() || last.rows.is_empty() {
                last = done;
            }
        }
        call.expectation.check(last.count)?;
        let mut affected = Affected { count: last.count, ..Affected::default() };
        self.show(&call.expectation, &last.rows, &mut affected.shown).await?;
        Ok((affected, Some(self.own_changes().await?)))
    }

    async fn show(
        &mut self,
        expectation: &Expectation,
        rows: &[String],
        page: &mut Page,
    ) -> Result<(), Error> {
        let Some(projection) = &expectation.projection else { return Ok(()) };
        for row in rows {
            page.push_projected(self.resource, projection, row.as_bytes())?;
            // This thread serves reads as well.
            consume_budget().await;
        }
        Ok(())
    }

    /// Holds the rows' keys to their rules. Then, as after a write by key, it looks for what
    /// RETURNING does not show: the work of AFTER triggers, and other rows with the same keys.
    /// It returns the last row's key.
    async fn read_back(
        &mut self,
        mutation: &Mutation,
        is_final: bool,
        rows: &mut [String],
    ) -> Result<Option<Key>, Error> {
        let resource = self.resource;
        let (sets_key, is_unique) = (mutation.sets_any(&resource.key), has_unique_key(resource));
        let cares = resource.condition.is_some() || mutation.expectation.projection.is_some();
        let rereads = if is_unique { cares && !is_final } else { sets_key };

        let (mut keyed, mut keys) = (Vec::new(), Vec::new());
        for row in rows {
            resource.check_unique_values(row, |columns| mutation.sets_any(columns))?;
            match resource.key_of(row) {
                Ok(Some(key)) => {
                    keyed.push(row);
                    keys.push(key);
                }
                Err(error) if sets_key => return Err(error.into()),
                _ => {}
            }
            consume_budget().await;
        }
        if rereads && !keys.is_empty() {
            let stored = within(self.limit, self.connection.load(resource, &keys)).await?;
            for (row, stored) in keyed.into_iter().zip(stored) {
                match stored {
                    Some(stored) => *row = stored,
                    None if resource.condition.is_some() => return Err(WriteError::Outside.into()),
                    None => {}
                }
            }
        }
        Ok(keys.pop())
    }

    pub async fn own_changes(&mut self) -> Result<Changes, Error> {
        match self.read_log {
            true => within(self.limit, self.connection.own_changes()).await,
            false => Ok(Changes::Unknown),
        }
    }

    fn time_left(&self) -> Result<Duration, Error> {
        let message = "the write took longer than `query_timeout`, and was rolled back".to_owned();
        let too_slow = Error::Refused { sqlstate: "57014".to_owned(), message };
        (Moment::now() < self.deadline).then_some(self.limit).ok_or(too_slow)
    }
}

fn has_unique_key(resource: &Resource) -> bool {
    resource.has_primary_key()
        || resource.key.iter().any(|it| resource.table.unique.contains(&it.name))
}

/// Whether the table's own constraints let in only valid keys, which spares a bulk insert its rows.
fn keys_need_no_check(resource: &Resource) -> bool {
    let is_valid = |it: &Column| {
        matches!(it.key_type, KeyType::Integer { .. }) && it.presence != Presence::Nullable
    };
    resource.has_primary_key()
        && resource.key.iter().all(is_valid)
        && !resource.has_rules()
        && !resource.alternates.iter().any(|it| it.has_rules())
}

/// The columns that the client is shown, and those that the written rows are checked by.
fn returning<'a>(resource: &'a Resource, mutation: &Mutation) -> Vec<&'a Column> {
    let shown = mutation.expectation.projection.as_ref().map(|it| it.columns(resource));
    let checked =
        Vec::from_iter(resource.columns.iter().filter(|it| resource.is_unique(it)).cloned());
    let is_restricted = resource.condition.is_some() && mutation.cells().is_some();
    // A single new row has a Location.
    let is_single = matches!(&mutation.change, Change::Insert(cells, _) if cells.row_count == 1);
    let is_checked = mutation.sets_any(&checked) && (is_single || !keys_need_no_check(resource));
    if shown.is_none() && !is_restricted && !is_checked {
        return Vec::new();
    }
    let is_shown = |column| shown.as_ref().is_some_and(|shown| shown.contains(&column));
    let columns = resource.columns.iter().filter(|it| is_shown(it) || checked.contains(it));
    Some(Vec::from_iter(columns)).filter(|it| !it.is_empty()).unwrap_or(vec![&resource.columns[0]])
}

/// Postgres takes any number of rows as one JSON value, but can say DEFAULT only in VALUES.
fn part_len(resource: &Resource, cells: &Cells) -> usize {
    match resource.table.dialect {
        Dialect::Postgres if !cells.has_defaults() => usize::MAX,
        _ => VALUES_PER_STATEMENT.div_ceil(cells.columns.len().max(1)),
    }
}

/// An insert's ON CONFLICT clause. `old_is_inside` is SQL that is true if the row that is already
/// there is the resource's.
pub fn on_conflict(
    resource: &Resource,
    cells: &Cells,
    conflict: Option<&Conflict>,
    old_is_inside: &str,
) -> String {
    let Some(Conflict { columns, resolution }) = conflict else {
        return String::new();
    };
    // With the condition, a unique index on just the resource's rows will do.
    let target = match join(columns, ", ", |it| identifier(&it.name)) {
        names if names.is_empty() => names,
        names => format!("({names}) where {}", is_inside(resource)),
    };
    let merged = cells.columns.iter().filter(|it| it.generation != Generation::IdentityAlways);
    match join(merged, ", ", |it| format!("{0} = excluded.{0}", identifier(&it.name))) {
        set if set.is_empty() || *resolution == Resolution::Ignore => {
            format!("on conflict {target} do nothing")
        }
        set => format!("on conflict {target} do update set {set} where {old_is_inside}"),
    }
}
