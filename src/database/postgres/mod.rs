//! Postgres 13 or later, reached as a plain table owner or reader.

mod catalog;
mod describe;
mod install;
mod list;
mod log;
mod mentions;
mod mutation;
mod rows;
mod volatility;

use std::time::Duration;

use async_trait::async_trait;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgDatabaseError, PgSeverity};
use sqlx::{AssertSqlSafe, ConnectOptions as _, Connection as _, Executor as _};

use super::connection::{Connection, Fingerprint, Role, ServerId};
use super::lexer::Token;
use super::list::Statements;
use super::mutation::{Part, Returned};
use super::named_query::Description;
use super::scan::Stored;
use super::script::Script;
use super::sql::{identifier, join};
use super::write::Tried;
use super::{Changes, Error, Listed, Migration, Scan};
use crate::query::{List, Page};
use crate::schema::{Argument, Definition, Dialect, Key, Resource, Statement, Step, Table};

const OLDEST_VERSION: u32 = 130_000;
const TOO_MANY_CONNECTIONS: &str = "53300";
const SYNTAX_ERROR: &str = "42601";
const INVALID_TEXT: &str = "22P02";
const BEGIN_INSPECTION: &str = "begin isolation level repeatable read read only";

pub struct Postgres {
    wire: PgConnection,
    server: ServerId,
    cursor: log::Cursor,
    mentions: mentions::Mentions,
}

pub async fn connect(
    url: &PgConnectOptions,
    query_timeout: Duration,
    role: Role,
) -> Result<Postgres, Error> {
    let millis = |duration: Duration| duration.as_millis().clamp(1, i32::MAX as u128).to_string();
    let mut options = url.clone().disable_statement_logging().options([
        // A query goes on after its client has left, so only the server can end it in time.
        ("statement_timeout", millis(query_timeout).as_str()),
        // A Levee that is frozen in the middle of a write must not keep the row locked.
        ("idle_in_transaction_session_timeout", &millis(query_timeout + Duration::from_secs(5))),
        ("default_transaction_isolation", "read committed"),
        ("bytea_output", "hex"),
        ("jit", "off"),
    ]);
    if role == Role::Follower {
        // The plans are made while the log is tiny, and must still be good when it is not.
        let plans = [("enable_seqscan", "off"), ("plan_cache_mode", "force_generic_plan")];
        options = options.options(plans);
    }
    if url.get_application_name().is_none() {
        let is_follower = role == Role::Follower;
        options = options.application_name(if is_follower { "levee change log" } else { "levee" });
    }

    let mut wire = options.connect().await?;
    if wire.server_version_num().is_some_and(|version| version < OLDEST_VERSION) {
        return Err(Error::Unreachable("Levee needs Postgres 13 or later".into()));
    }
    let identify =
        "select pg_is_in_recovery(), extract(epoch from pg_postmaster_start_time())::text";
    let (standby, server) = sqlx::query_as(identify).fetch_one(&mut wire).await?;
    if standby {
        let reason = "it is a standby, whose rows can be outdated, and Levee needs the primary";
        return Err(Error::Unreachable(reason.into()));
    }
    Ok(Postgres { wire, server, cursor: log::Cursor::default(), mentions: Default::default() })
}

pub fn translate(error: &PgDatabaseError) -> Error {
    let message = error.message().to_owned();
    match error.severity() {
        _ if error.code() == TOO_MANY_CONNECTIONS => Error::NoSlot(message),
        PgSeverity::Fatal | PgSeverity::Panic => Error::Unreachable(message),
        // So ltree, tsvector and hstore refuse a value. A fault in SQL has a place, or a function.
        _ if error.code() == SYNTAX_ERROR
            && error.position().is_none()
            && error.r#where().is_none() =>
        {
            Error::Refused { sqlstate: INVALID_TEXT.to_owned(), message }
        }
        _ => Error::Refused { sqlstate: error.code().to_owned(), message },
    }
}

#[async_trait]
impl Connection for Postgres {
    fn server(&self) -> &ServerId {
        &self.server
    }

    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn execute(&mut self, script: &str) -> Result<(), Error> {
        self.wire.execute(AssertSqlSafe(script)).await?;
        Ok(())
    }

    async fn close(self: Box<Self>) {
        _ = self.wire.close().await;
    }

    async fn load(
        &mut self,
        resource: &Resource,
        keys: &[Key],
    ) -> Result<Vec<Option<String>>, Error> {
        rows::load(&mut self.wire, resource, keys).await
    }

    async fn list(&mut self, resource: &Resource, list: &List) -> Result<Page, Error> {
        let statements = Statements::new(resource, list);
        if resource.query.is_none() {
            return list::read(&mut self.wire, statements).await;
        }
        // A function that it calls could write.
        self.execute("begin read only").await?;
        let page = list::read(&mut self.wire, statements).await;
        self.execute("rollback").await?;
        page
    }

    async fn scan(&mut self, resource: &Resource, scan: &Scan) -> Result<Vec<Stored>, Error> {
        rows::scan(&mut self.wire, resource, scan).await
    }

    async fn estimate_rows(&mut self, table: &Table) -> Result<Option<u64>, Error> {
        catalog::estimate_rows(&mut self.wire, table).await
    }

    async fn begin_write(&mut self) -> Result<(), Error> {
        self.execute("begin").await
    }

    async fn lock_row(&mut self, resource: &Resource, key: &Key) -> Result<Option<String>, Error> {
        rows::lock(&mut self.wire, resource, key).await
    }

    async fn apply(
        &mut self,
        resource: &Resource,
        step: &Step<'_>,
    ) -> Result<Option<String>, Error> {
        rows::apply(&mut self.wire, resource, step).await
    }

    /// Each then finds the other's row when it reads its own back.
    async fn take_turn(&mut self, resource: &Resource) -> Result<(), Error> {
        let lock = sqlx::query("select pg_advisory_xact_lock(hashtextextended('levee ' || $1, 0))");
        lock.bind(&resource.table.sql_name).execute(&mut self.wire).await?;
        Ok(())
    }

    async fn mutate(&mut self, part: &Part<'_>) -> Result<Returned, Error> {
        mutation::mutate(&mut self.wire, part).await
    }

    async fn call(
        &mut self,
        _: &Resource,
        statement: &Statement,
        arguments: &[Argument],
    ) -> Result<Returned, Error> {
        mutation::call(&mut self.wire, statement, arguments).await
    }

    async fn roll_back(&mut self, tried: &Tried<'_>, error: Error) -> Result<Error, Error> {
        self.execute("rollback").await?;
        let culprit = match tried {
            _ if !error.is_data_error() => None,
            Tried::Step(step) => rows::find_bad_value(&mut self.wire, step).await?,
            Tried::Cells(cells) => mutation::find_bad_column(&mut self.wire, cells).await?,
            Tried::Nothing => None,
        };
        Ok(culprit.unwrap_or(error))
    }

    async fn own_changes(&mut self) -> Result<Changes, Error> {
        log::own_changes(&mut self.wire).await
    }

    async fn new_changes(&mut self) -> Result<Changes, Error> {
        log::changes_since(&mut self.wire, &mut self.cursor).await
    }

    async fn fingerprints(&mut self, wanted: &[&Definition]) -> Result<Vec<Fingerprint>, Error> {
        self.mentions.fingerprints(&mut self.wire, wanted).await
    }

    async fn inspect(&mut self, wanted: &Definition) -> Result<Option<Table>, Error> {
        self.execute(BEGIN_INSPECTION).await?;
        let inspection = async {
            let mut table = catalog::inspect(&mut self.wire, wanted).await?;
            if let Some(table) = table.as_mut().filter(|_| wanted.condition.is_some()) {
                table.fingerprint = self.fingerprints(&[wanted]).await?.concat();
            }
            Ok(table)
        };
        let inspection = inspection.await;
        self.execute("rollback").await?;
        inspection
    }

    async fn describe(
        &mut self,
        wanted: &Definition,
        script: &Script<'_>,
    ) -> Result<Description, Error> {
        // The change log is not read meanwhile.
        self.execute(&format!("{BEGIN_INSPECTION}; set local lock_timeout = '10ms'")).await?;
        let description = async {
            let (description, names) = describe::describe(&mut self.wire, script).await?;
            self.mentions.set(wanted, names);
            Ok(Description {
                fingerprint: self.fingerprints(&[wanted]).await?.concat(),
                ..description
            })
        };
        let description = description.await;
        self.execute("rollback").await?;
        description
    }

    async fn volatility(&mut self, tokens: &[Token]) -> Result<Option<String>, Error> {
        volatility::cause(&mut self.wire, tokens).await
    }

    async fn try_condition(&mut self, table: &Table, condition: &str) -> Result<(), Error> {
        let columns =
            join(&table.columns, ", ", |it| format!("{} {}", identifier(&it.name), it.sql_type));
        let no_rows = format!("json_to_recordset('[]') as \"levee row\"({columns})");
        self.execute(&format!("select from {no_rows} where {condition}")).await
    }

    async fn list_tables(&mut self) -> Result<Vec<Listed>, Error> {
        catalog::list_tables(&mut self.wire).await
    }

    async fn log_migrations(&mut self) -> Result<Vec<Migration>, Error> {
        install::log_migrations(&mut self.wire).await
    }

    async fn watch_sql(&mut self, table: &Table, columns: &[String]) -> Result<String, Error> {
        install::watch_sql(&mut self.wire, table, columns).await
    }

    async fn removal(&mut self) -> Result<Vec<Migration>, Error> {
        install::removal(&mut self.wire).await
    }
}
