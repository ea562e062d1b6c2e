//! A SQLite file that other programs may write to, migrate or replace at any time.

mod catalog;
mod describe;
mod indexes;
mod install;
mod list;
mod log;
mod mutation;
mod parameter_types;
mod probe;
mod rows;
mod volatility;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::error::DatabaseError;
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection};
use sqlx::{AssertSqlSafe, ConnectOptions as _, Connection as _, Executor as _};

use super::connection::{Connection, Fingerprint, ServerId};
use super::lexer::Token;
use super::list::Statements;
use super::mutation::{Part, Returned};
use super::named_query::Description;
use super::scan::Stored;
use super::script::Script;
use super::{Changes, Error, Listed, Migration, Scan};
use crate::clock::{AtomicMoment, Moment};
use crate::query::{INSTANT_COLLATION, List, Page, compare_instants};
use crate::schema::{Argument, Definition, Dialect, Key, Resource, Statement, Step, Table};

/// SQLite looks at the deadline after this many of its instructions.
const INSTRUCTIONS_PER_CHECK: i32 = 10_000;
/// For schema work, which may scan or index whole tables.
const LONG_LIMIT: Duration = Duration::from_secs(110);

pub struct Sqlite {
    wire: SqliteConnection,
    path: PathBuf,
    file: ServerId,
    query_timeout: Duration,
    /// When the running statement is interrupted.
    deadline: Arc<AtomicMoment>,
    cursor: Option<log::Cursor>,
    /// The newest id in the log when this connection's write began.
    write_began_after: Option<i64>,
    probes: probe::Probes,
}

pub async fn connect(
    path: &Path,
    query_timeout: Duration,
    expected: Option<&ServerId>,
) -> Result<Sqlite, Error> {
    let file = identify(path).map_err(|error| Error::Unreachable(error.to_string()))?;
    if expected.is_some_and(|expected| *expected != file) {
        return Err(Error::Replaced);
    }
    let options = SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(query_timeout.min(Duration::from_millis(i32::MAX as u64)))
        // The kernel caches the file. The default would take 2 MB more for each connection.
        .pragma("cache_size", "-256")
        .collation(INSTANT_COLLATION, compare_instants)
        .disable_statement_logging();
    let mut wire = options.connect().await?;
    // sqlx hands over a value's bytes as they are stored.
    let is_utf8 =
        sqlx::query_scalar("select length(cast('a' as blob)) = 1 from pragma_schema_version");
    if !is_utf8.fetch_one(&mut wire).await? {
        let reason = "its text is UTF-16, and Levee needs UTF-8, as `.dump` into a new file gives";
        return Err(Error::Unreachable(reason.into()));
    }
    let deadline = Arc::new(AtomicMoment::new(Moment::now() + query_timeout));
    let watched = Arc::clone(&deadline);
    let in_time = move || Moment::now() < watched.get();
    wire.lock_handle().await?.set_progress_handler(INSTRUCTIONS_PER_CHECK, in_time);
    Ok(Sqlite {
        wire,
        path: path.to_owned(),
        file,
        query_timeout,
        deadline,
        cursor: None,
        write_began_after: None,
        probes: probe::Probes::default(),
    })
}

/// Makes an empty database, unless the file exists.
pub async fn create(path: &Path) -> Result<(), Error> {
    let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
    Ok(options.connect().await?.close().await?)
}

fn identify(path: &Path) -> std::io::Result<ServerId> {
    let file = path.metadata()?;
    Ok(format!("{}:{}", file.dev(), file.ino()))
}

/// Gives SQLite's result codes the SQLSTATE that Postgres has for the same fault.
pub fn translate(error: &dyn DatabaseError) -> Error {
    let message = error.message();
    let code: i32 = error.code().and_then(|code| code.parse().ok()).unwrap_or_default();
    let sqlstate = match (code & 0xff, code >> 8) {
        // SQLITE_CONSTRAINT, by its extended codes. ON DELETE RESTRICT reports as a trigger does.
        (19, 6 | 8 | 10) => "23505",
        (19, _) if message.starts_with("FOREIGN KEY") => "23503",
        (19, 5) => "23502",
        (19, 1) => "23514",
        (19, 7) => "P0001",
        (19, 12) | (20, _) => "22P02",
        (19, _) => "23000",
        // BUSY and LOCKED; READONLY; INTERRUPT; FULL; TOOBIG.
        (5 | 6, _) => "55P03",
        (8, _) => "25006",
        (9, _) => "57014",
        (13, _) => "53100",
        (18, _) => "54000",
        _ if message.starts_with("no such table") => "42P01",
        _ if message.starts_with("no such column") => "42703",
        _ if message.starts_with("malformed JSON") => "22032",
        _ if message.starts_with("ON CONFLICT clause does not match") => "42P10",
        _ if message == "integer overflow" => "22003",
        _ => "XX000",
    };
    Error::Refused { sqlstate: sqlstate.to_owned(), message: message.to_owned() }
}

impl Sqlite {
    /// The connection, for work that is interrupted after `limit`.
    fn within(&mut self, limit: Duration) -> &mut SqliteConnection {
        self.deadline.set(Moment::now() + limit);
        &mut self.wire
    }

    fn timed(&mut self) -> &mut SqliteConnection {
        self.within(self.query_timeout)
    }

    /// One for the whole file: any change to the schema is a change to every table.
    async fn fingerprint(&mut self) -> Result<Fingerprint, Error> {
        let sql =
            "select schema_version || journal_mode from pragma_schema_version, pragma_journal_mode";
        let schema: String = sqlx::query_scalar(sql).fetch_one(self.timed()).await?;
        Ok(format!("{} {schema}", self.file))
    }

    /// An open file stays readable after another has been moved to its path.
    fn check_file(&self) -> Result<(), Error> {
        let same = identify(&self.path).is_ok_and(|file| file == self.file);
        same.then_some(()).ok_or(Error::Replaced)
    }
}

#[async_trait]
impl Connection for Sqlite {
    fn server(&self) -> &ServerId {
        &self.file
    }

    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn execute(&mut self, script: &str) -> Result<(), Error> {
        self.within(LONG_LIMIT).execute(AssertSqlSafe(script)).await?;
        Ok(())
    }

    async fn close(mut self: Box<Self>) {
        if self.check_file().is_err() {
            // The old file's WAL is still at the path, where its pages would corrupt the new file.
            _ = self.execute("pragma wal_checkpoint(truncate)").await;
        }
        _ = self.wire.close().await;
    }

    async fn load(
        &mut self,
        resource: &Resource,
        keys: &[Key],
    ) -> Result<Vec<Option<String>>, Error> {
        self.check_file()?;
        rows::load(self.timed(), resource, keys).await
    }

    async fn list(&mut self, resource: &Resource, list: &List) -> Result<Page, Error> {
        self.check_file()?;
        list::read(self.timed(), Statements::new(resource, list)).await
    }

    async fn scan(&mut self, resource: &Resource, scan: &Scan) -> Result<Vec<Stored>, Error> {
        self.check_file()?;
        rows::scan(self.timed(), resource, scan).await
    }

    /// SQLite keeps no count, but it makes one from an index's pages without reading their rows.
    async fn estimate_rows(&mut self, table: &Table) -> Result<Option<u64>, Error> {
        let count = format!("select count(*) from {}", table.sql_name);
        Ok(sqlx::query_scalar(AssertSqlSafe(count)).fetch_one(self.timed()).await.ok())
    }

    async fn begin_write(&mut self) -> Result<(), Error> {
        self.check_file()?;
        self.execute("begin immediate").await?;
        self.write_began_after = log::newest_id(self.timed()).await.ok();
        Ok(())
    }

    async fn lock_row(&mut self, resource: &Resource, key: &Key) -> Result<Option<String>, Error> {
        let rows = rows::load(self.timed(), resource, std::slice::from_ref(key)).await?;
        Ok(rows.into_iter().flatten().next())
    }

    async fn apply(
        &mut self,
        resource: &Resource,
        step: &Step<'_>,
    ) -> Result<Option<String>, Error> {
        rows::apply(self.timed(), resource, step).await
    }

    async fn mutate(&mut self, part: &Part<'_>) -> Result<Returned, Error> {
        mutation::mutate(self.timed(), part).await
    }

    async fn call(
        &mut self,
        resource: &Resource,
        statement: &Statement,
        arguments: &[Argument],
    ) -> Result<Returned, Error> {
        mutation::call(self.timed(), resource, statement, arguments).await
    }

    async fn own_changes(&mut self) -> Result<Changes, Error> {
        match self.write_began_after {
            Some(id) => Ok(log::changes_after(self.timed(), id).await?.0),
            None => Ok(Changes::Unknown),
        }
    }

    async fn new_changes(&mut self) -> Result<Changes, Error> {
        self.check_file()?;
        let cursor = self.cursor.take();
        let (changes, cursor) = log::changes_since(self.timed(), cursor).await?;
        self.cursor = Some(cursor);
        Ok(changes)
    }

    async fn fingerprints(&mut self, wanted: &[&Definition]) -> Result<Vec<Fingerprint>, Error> {
        self.check_file()?;
        let schema = self.fingerprint().await?;
        self.probes.repeat(&mut self.wire).await?;
        let fingerprint = |wanted| match self.probes.has_failed(wanted) {
            true => format!("{schema}, with keys of a new type"),
            false => schema.clone(),
        };
        Ok(wanted.iter().copied().map(fingerprint).collect())
    }

    async fn inspect(&mut self, wanted: &Definition) -> Result<Option<Table>, Error> {
        self.execute("begin").await?;
        let inspection = async {
            let fingerprint = self.fingerprint().await?;
            let mut table = catalog::inspect(self.within(LONG_LIMIT), wanted, fingerprint).await?;
            self.probes.fit_key_types(&mut self.wire, wanted, table.as_mut()).await?;
            Ok(table)
        };
        let inspection = inspection.await;
        self.execute("rollback").await?;
        inspection
    }

    async fn describe(
        &mut self,
        _: &Definition,
        script: &Script<'_>,
    ) -> Result<Description, Error> {
        self.execute("begin").await?;
        let description = async {
            let fingerprint = self.fingerprint().await?;
            Ok(Description { fingerprint, ..describe::describe(self.timed(), script).await? })
        };
        let description = description.await;
        self.execute("rollback").await?;
        description
    }

    async fn volatility(&mut self, tokens: &[Token]) -> Result<Option<String>, Error> {
        volatility::cause(self.timed(), tokens).await
    }

    async fn try_condition(&mut self, table: &Table, condition: &str) -> Result<(), Error> {
        let rows = format!("{} as \"levee row\"", table.sql_name);
        self.execute(&format!("select 1 from {rows} where {condition} limit 0")).await
    }

    async fn list_tables(&mut self) -> Result<Vec<Listed>, Error> {
        catalog::list_tables(self.timed()).await
    }

    async fn log_migrations(&mut self) -> Result<Vec<Migration>, Error> {
        install::log_migrations(self.timed()).await
    }

    async fn watch_sql(&mut self, table: &Table, columns: &[String]) -> Result<String, Error> {
        install::watch_sql(self.timed(), table, columns).await
    }

    async fn removal(&mut self) -> Result<Vec<Migration>, Error> {
        install::removal(self.timed()).await
    }
}
