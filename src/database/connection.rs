//! What Levee needs of one connection, whichever database is behind it.

use std::time::Duration;

use async_trait::async_trait;

use super::error::LOCK_NOT_AVAILABLE;
use super::lexer::Token;
use super::mutation::{Part, Returned};
use super::named_query::{self, Description};
use super::scan::Stored;
use super::script::Script;
use super::write::Tried;
use super::{
    Changes, Error, Listed, Location, Migration, Options, Scan, condition, postgres, sqlite,
};
use crate::query::{List, Page};
use crate::schema::{Argument, Definition, Dialect, Key, Misfit, Resource, Statement, Step, Table};

/// The database enforces `query_timeout` itself. Levee waits this much longer before it takes the
/// link for dead, so that it does not open a new connection while the old one is still at work.
const GRACE: Duration = Duration::from_secs(1);

/// Tells a running Postgres server, or a SQLite file, from any other.
pub type ServerId = String;

/// What [`Table::fingerprint`] would be, or else a mark of the table's absence.
pub type Fingerprint = String;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Pool,
    Follower,
    Admin,
}

#[async_trait]
pub trait Connection: Send {
    fn server(&self) -> &ServerId;

    fn dialect(&self) -> Dialect;

    /// Runs statements that have no parameters.
    async fn execute(&mut self, script: &str) -> Result<(), Error>;

    async fn close(self: Box<Self>);

    /// The JSON of each key's row.
    async fn load(
        &mut self,
        resource: &Resource,
        keys: &[Key],
    ) -> Result<Vec<Option<String>>, Error>;

    async fn list(&mut self, resource: &Resource, list: &List) -> Result<Page, Error>;

    /// The values of the keys in a scan's next page, row after row.
    async fn scan(&mut self, resource: &Resource, scan: &Scan) -> Result<Vec<Stored>, Error>;

    async fn estimate_rows(&mut self, table: &Table) -> Result<Option<u64>, Error>;

    async fn begin_write(&mut self) -> Result<(), Error>;

    /// The row's JSON, which then cannot change until the transaction ends.
    async fn lock_row(&mut self, resource: &Resource, key: &Key) -> Result<Option<String>, Error>;

    /// Runs a step, and returns the JSON of the row that it touched. It fails if that row is left
    /// outside the resource's `where`.
    async fn apply(
        &mut self,
        resource: &Resource,
        step: &Step<'_>,
    ) -> Result<Option<String>, Error>;

    /// Waits for other writes that could give two rows one key, where no index would stop them.
    async fn take_turn(&mut self, _resource: &Resource) -> Result<(), Error> {
        Ok(())
    }

    /// It fails if a row that it returns is outside the resource's `where`.
    async fn mutate(&mut self, part: &Part<'_>) -> Result<Returned, Error>;

    /// Runs one statement of a named query that writes.
    async fn call(
        &mut self,
        resource: &Resource,
        statement: &Statement,
        arguments: &[Argument],
    ) -> Result<Returned, Error>;

    /// Ends a failed write, and adds to its error what can be found out only afterwards.
    async fn roll_back(&mut self, _tried: &Tried<'_>, error: Error) -> Result<Error, Error> {
        self.execute("rollback").await.map(|()| error)
    }

    /// What this write's transaction has added to the change log.
    async fn own_changes(&mut self) -> Result<Changes, Error>;

    /// What others have committed since the last call on this connection. The first has no cursor
    /// to go by, and says [`Changes::Unknown`].
    async fn new_changes(&mut self) -> Result<Changes, Error>;

    async fn fingerprints(&mut self, wanted: &[&Definition]) -> Result<Vec<Fingerprint>, Error>;

    /// The definition's table, wholly as of one moment.
    async fn inspect(&mut self, wanted: &Definition) -> Result<Option<Table>, Error>;

    /// It waits only briefly for a lock.
    async fn describe(
        &mut self,
        wanted: &Definition,
        script: &Script<'_>,
    ) -> Result<Description, Error>;

    /// Why some SQL could give another result with no row changed, to finish the sentence "it ...".
    async fn volatility(&mut self, tokens: &[Token]) -> Result<Option<String>, Error>;

    /// Fails unless a condition is valid for the table's rows. It waits for no lock on the table.
    async fn try_condition(&mut self, table: &Table, condition: &str) -> Result<(), Error>;

    /// The user's own tables, without views.
    async fn list_tables(&mut self) -> Result<Vec<Listed>, Error>;

    /// What is missing of the log itself.
    async fn log_migrations(&mut self) -> Result<Vec<Migration>, Error>;

    /// SQL that replaces a table's triggers with ones that log `columns`.
    async fn watch_sql(&mut self, table: &Table, columns: &[String]) -> Result<String, Error>;

    /// What takes every trace of the change log away.
    async fn removal(&mut self) -> Result<Vec<Migration>, Error>;
}

/// Connects. A SQLite file is not even opened unless it is the `expected` one.
pub async fn open(
    options: &Options,
    role: Role,
    expected: Option<&ServerId>,
) -> Result<Box<dyn Connection>, Error> {
    let timeout = options.query_timeout;
    let connect = async {
        Ok::<Box<dyn Connection>, Error>(match &options.location {
            Location::Postgres(url) => Box::new(postgres::connect(url, timeout, role).await?),
            Location::Sqlite(path) => Box::new(sqlite::connect(path, timeout, expected).await?),
        })
    };
    within(time_limit(options), connect).await.map_err(|error| {
        let location = &options.location;
        let advice = match location {
            Location::Postgres(_) => "check that the server is running and `database.url` is right",
            Location::Sqlite(_) => "check the path in `database.url`",
        };
        match error {
            Error::Replaced => error,
            Error::NoSlot(_) if role == Role::Pool => error,
            _ => Error::Unreachable(format!("cannot connect to {location}: {error}; {advice}")),
        }
    })
}

/// Holds a definition against its table. One table's fault is no reason to give up on the others.
pub async fn resolve(
    connection: &mut dyn Connection,
    wanted: &Definition,
) -> Result<Result<Resource, Misfit>, Error> {
    if let Some(query) = &wanted.query {
        return match named_query::resolve(connection, wanted, query).await {
            Err(error) if error.sqlstate() == Some(LOCK_NOT_AVAILABLE) => Ok(Err(Misfit::Locked)),
            outcome => or_misfit(outcome, Misfit::Query).map(Result::flatten),
        };
    }
    let unreadable = |cause| Misfit::Unreadable { table: wanted.table.clone(), cause };
    let table = or_misfit(connection.inspect(wanted).await, unreadable)?;
    let resource = table.and_then(|table| Resource::new(wanted, table));
    let resource = resource.and_then(|resource| {
        let scan = resource.warm.iter().try_for_each(|it| Scan::new(&resource, it).map(drop));
        scan.map(|()| resource).map_err(|error| Misfit::WarmFilter(error.to_string()))
    });
    Ok(match (resource, &wanted.condition) {
        (Ok(resource), Some(text)) => {
            let prepared = condition::prepare(connection, &resource.table, text).await;
            or_misfit(prepared, Misfit::Condition)?.map(|it| resource.restricted(it))
        }
        (resource, _) => resource,
    })
}

/// A refusal that will not pass by itself is the definition's fault.
fn or_misfit<T>(
    outcome: Result<T, Error>,
    misfit: impl FnOnce(String) -> Misfit,
) -> Result<Result<T, Misfit>, Error> {
    match outcome {
        Err(error) if error.is_transient() => Err(error),
        outcome => Ok(outcome.map_err(|error| misfit(error.to_string()))),
    }
}

/// How long Levee waits for any one answer.
pub fn time_limit(options: &Options) -> Duration {
    options.query_timeout + GRACE
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or(Err(Error::TimedOut))
}
