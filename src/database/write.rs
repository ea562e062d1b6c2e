//! A write as one transaction, whether it is to one row by key, to many, or by a named query.
//!
//! Whatever the outcome, [`Written::changes`] covers all that the write may have changed on
//! watched tables. It is read before COMMIT, since COMMIT's answer can be lost.

use std::time::Duration;

use super::connection::within;
use super::mutation::{Affected, Call, Stage};
use super::pool::{Lease, Pool};
use super::{Changes, Error, Permit};
use crate::clock::Moment;
use crate::query::{Cells, Mutation};
use crate::schema::{Action, Key, Resource, Row, Step, Write, WriteError};

const UNIQUE_VIOLATION: &str = "23505";
/// No such schema, table or function, or no right to it.
const MISSING_OBJECT: [&str; 4] = ["3F000", "42P01", "42883", "42501"];

#[derive(Debug)]
pub enum Work {
    Row(Write),
    Rows(Mutation),
    Call(Call),
}

/// The values that a failed write had sent.
pub enum Tried<'a> {
    Nothing,
    Step(Step<'a>),
    Cells(&'a Cells),
}

#[derive(Debug)]
pub enum Outcome {
    /// With the new row's key, if it has one.
    Created(Row, Option<Key>),
    Updated(Row),
    Deleted,
    /// Of any work but [`Work::Row`].
    Affected(Affected),
}

#[derive(Debug)]
pub struct Written {
    pub outcome: Result<Outcome, Error>,
    /// `None` if nothing can have changed.
    pub changes: Option<Changes>,
}

pub struct Transaction<'a> {
    pub resource: &'a Resource,
    pub work: &'a Work,
    pub read_log: bool,
}

impl<'a> Transaction<'a> {
    /// An error means that nothing was committed.
    pub async fn run(mut self, pool: &Pool, permit: &Permit) -> Result<Written, Error> {
        let mut may_have_lost_race =
            matches!(self.work, Work::Row(Write { action: Action::Put { .. }, .. }));
        loop {
            let mut lease = pool.lease(permit).await?;
            let limit = lease.time_limit();
            let begun = within(limit, lease.connection.begin_write()).await;
            if lease.went_stale(&begun) {
                continue;
            } else if let Err(error) = begun {
                pool.release(lease, Some(&error));
                return Err(error);
            }

            let mut tried = Tried::Nothing;
            let error = match self.stage(&mut lease, pool.options.query_timeout, &mut tried).await {
                Ok((outcome, changes)) => {
                    return Ok(Written {
                        outcome: commit(pool, lease).await.map(|()| outcome),
                        changes,
                    });
                }
                Err(error) => roll_back(pool, lease, &tried, error).await,
            };
            // The log may have been taken away since the last poll, which must not fail a write.
            let is_missing = error.sqlstate().is_some_and(|it| MISSING_OBJECT.contains(&it));
            if is_missing && std::mem::take(&mut self.read_log) {
                continue;
            }
            // Two PUTs both find no row, both insert, and one fails. That one now finds the row.
            let collided = matches!(tried, Tried::Step(Step::Insert(_)))
                && (error.sqlstate() == Some(UNIQUE_VIOLATION) || error == Error::AmbiguousKey);
            if !(collided && std::mem::take(&mut may_have_lost_race)) {
                return Err(error);
            }
        }
    }

    /// All that comes between BEGIN and COMMIT.
    async fn stage(
        &self,
        lease: &mut Lease,
        query_timeout: Duration,
        tried: &mut Tried<'a>,
    ) -> Result<(Outcome, Option<Changes>), Error> {
        let stage = Stage {
            limit: lease.time_limit(),
            deadline: Moment::now() + query_timeout,
            connection: &mut *lease.connection,
            resource: self.resource,
            read_log: self.read_log,
        };
        let (affected, changes) = match self.work {
            Work::Row(write) => return self.write_row(stage, write, tried).await,
            Work::Rows(mutation) => {
                *tried = mutation.cells().map_or(Tried::Nothing, Tried::Cells);
                stage.mutate(mutation).await?
            }
            Work::Call(call) => stage.call(call).await?,
        };
        Ok((Outcome::Affected(affected), changes))
    }

    /// Lock the row, plan, apply, read back.
    async fn write_row(
        &self,
        mut stage: Stage<'_>,
        write: &'a Write,
        tried: &mut Tried<'a>,
    ) -> Result<(Outcome, Option<Changes>), Error> {
        let (resource, limit) = (self.resource, stage.limit);
        let current = within(limit, stage.connection.lock_row(resource, write.key())).await?;
        let step = write.plan(resource, current.as_deref())?;
        if let Some(json) =
            current.filter(|_| matches!(&step, Step::Update(_, it) if it.is_empty()))
        {
            return Ok((Outcome::Updated(Row::new(json)), None));
        }
        let step = scopeguard::guard(step, |step| *tried = Tried::Step(step));
        if !resource.has_primary_key() && step.sets_any(&resource.key) {
            within(limit, stage.connection.take_turn(resource)).await?;
        }
        let returned = within(limit, stage.connection.apply(resource, &step)).await?;
        let returned = returned.ok_or(WriteError::Skipped)?;
        let changes = stage.own_changes().await?;
        if matches!(*step, Step::Delete(_)) {
            return Ok((Outcome::Deleted, Some(changes)));
        }

        // RETURNING comes before the AFTER triggers, which may change the row again, and does not
        // show whether another row has the key. Where neither can be, the locks are spared a trip.
        let is_final = changes.count(&resource.table) == Some(1) && resource.has_primary_key();
        let key = write.written_key(resource, &returned)?;
        resource.check_unique_values(&returned, |columns| step.sets_any(columns))?;
        let reread = match key.as_ref().filter(|_| !is_final) {
            Some(key) => match within(limit, stage.connection.lock_row(resource, key)).await? {
                None if resource.condition.is_some() => return Err(WriteError::Outside.into()),
                reread => reread,
            },
            None => None,
        };
        let row = Row::new(reread.unwrap_or(returned));
        let outcome = match *step {
            Step::Insert(_) => Outcome::Created(row, key),
            _ => Outcome::Updated(row),
        };
        Ok((outcome, Some(changes)))
    }
}

async fn commit(pool: &Pool, mut lease: Lease) -> Result<(), Error> {
    match within(lease.time_limit(), lease.connection.execute("commit")).await {
        Ok(()) => {
            pool.release(lease, None);
            Ok(())
        }
        Err(error) if error.is_outage() => Err(Error::OutcomeUnknown),
        // A deferred constraint has failed, and SQLite keeps the transaction open then.
        Err(error) => Err(roll_back(pool, lease, &Tried::Nothing, error).await),
    }
}

/// Dropping a connection rolls back too, so that is what happens whenever ROLLBACK cannot.
async fn roll_back(pool: &Pool, mut lease: Lease, tried: &Tried<'_>, error: Error) -> Error {
    if error.is_outage() {
        return error;
    }
    let limit = lease.time_limit();
    match within(limit, lease.connection.roll_back(tried, error.clone())).await {
        Ok(explained) => {
            pool.release(lease, None);
            explained
        }
        Err(_) => error,
    }
}
