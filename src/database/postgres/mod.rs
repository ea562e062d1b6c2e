//! Postgres 13 or later, reached as a plain table owner or reader.

mod catalog;
mod install;
mod list;
mod log;
mod rows;
mod volatility;

use std::time::Duration;

use async_trait::async_trait;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgDatabaseError, PgSeverity};
use sqlx::{AssertSqlSafe, ConnectOptions as _, Connection as _, Executor as _};

use super::connection::{Connection, Fingerprint, Role, ServerId};
use super::lexer::{Syntax, Token};
use super::list::Statements;
use super::scan::Stored;
use super::sql::{identifier, join};
use super::{Changes, Error, Listed, Migration, Scan};
use crate::query::{List, Page};
use crate::schema::{Definition, Key, Resource, Step, Table};

const OLDEST_VERSION: u32 = 130_000;
const TOO_MANY_CONNECTIONS: &str = "53300";

pub struct Postgres {
    wire: PgConnection,
    server: ServerId,
    cursor: log::Cursor,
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
    Ok(Postgres { wire, server, cursor: log::Cursor::default() })
}

pub fn translate(error: &PgDatabaseError) -> Error {
    let message = error.message().to_owned();
    match error.severity() {
        _ if error.code() == TOO_MANY_CONNECTIONS => Error::NoSlot(message),
        PgSeverity::Fatal | PgSeverity::Panic => Error::Unreachable(message),
        _ => Error::Refused { sqlstate: error.code().to_owned(), message },
    }
}

#[async_trait]
impl Connection for Postgres {
    fn server(&self) -> &ServerId {
        &self.server
    }

    fn syntax(&self) -> Syntax {
        Syntax::Postgres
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
        list::read(&mut self.wire, Statements::new(resource, list)).await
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

    async fn roll_back(&mut self, step: Option<&Step<'_>>, error: Error) -> Result<Error, Error> {
        self.execute("rollback").await?;
        let culprit = match step {
            Some(step) if error.is_data_error() => {
                rows::find_bad_value(&mut self.wire, step).await?
            }
            _ => None,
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
        let found = catalog::find(&mut self.wire, wanted).await?;
        Ok(found.into_iter().map(|(_, fingerprint)| fingerprint).collect())
    }

    async fn inspect(&mut self, wanted: &Definition) -> Result<Option<Table>, Error> {
        self.execute("begin isolation level repeatable read read only").await?;
        let inspection = catalog::inspect(&mut self.wire, wanted).await;
        self.execute("rollback").await?;
        inspection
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
