//! A throwaway database of either kind, and connections that write to it as outside programs do.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection};
use tempfile::TempDir;

use crate::servers::{self, Server, postgres};
use crate::table::Table;

/// The `application_name` of the runner's own connections to Postgres.
pub const RUNNER: &str = "load";

#[derive(Clone, Copy)]
pub enum Kind {
    Postgres,
    Sqlite,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Postgres, Self::Sqlite];

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "Postgres",
            Self::Sqlite => "SQLite",
        }
    }
}

pub enum Database {
    Postgres(Box<Server>),
    Sqlite(TempDir),
}

impl Database {
    /// Makes a database that holds `tables`. A server is confined to `core` if there is one.
    pub async fn create(kind: Kind, tables: &[Table], core: Option<usize>) -> Result<Self> {
        let database = match kind {
            Kind::Postgres => Self::Postgres(Box::new(postgres::start(core, &[]).await?)),
            Kind::Sqlite => Self::Sqlite(servers::scratch_directory()?),
        };
        database.fill(tables).await
    }

    /// Makes a Postgres that holds `tables` and counts its statements.
    pub async fn counting(tables: &[Table], core: Option<usize>) -> Result<Self> {
        let server =
            postgres::start(core, &["shared_preload_libraries=pg_stat_statements"]).await?;
        let database = Self::Postgres(Box::new(server));
        database.connect().await?.execute("create extension pg_stat_statements").await?;
        database.fill(tables).await
    }

    async fn fill(self, tables: &[Table]) -> Result<Self> {
        let mut connection = self.connect().await?;
        for table in tables {
            eprintln!("Filling {} with {table}", self.kind().name());
            connection.execute(&table.create_sql()).await?;
        }
        connection.settle().await?;
        Ok(self)
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Postgres(_) => Kind::Postgres,
            Self::Sqlite(_) => Kind::Sqlite,
        }
    }

    /// SQLite has none.
    pub fn server(&self) -> Option<&Server> {
        match self {
            Self::Postgres(server) => Some(server),
            Self::Sqlite(_) => None,
        }
    }

    pub fn server_mut(&mut self) -> Option<&mut Server> {
        match self {
            Self::Postgres(server) => Some(server),
            Self::Sqlite(_) => None,
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Postgres(server) => postgres::url(server),
            Self::Sqlite(directory) => format!("sqlite://{}", sqlite_file(directory).display()),
        }
    }

    pub async fn connect(&self) -> Result<Connection> {
        Ok(match self {
            Self::Postgres(_) => Connection::Postgres(connect_to_postgres(&self.url()).await?),
            Self::Sqlite(directory) => {
                let connection = rusqlite::Connection::open(sqlite_file(directory))?;
                connection.pragma_update(None, "journal_mode", "wal")?;
                Connection::Sqlite(connection)
            }
        })
    }
}

pub async fn connect_to_postgres(url: &str) -> Result<PgConnection> {
    let options = url.parse::<PgConnectOptions>()?.application_name(RUNNER);
    Ok(PgConnection::connect_with(&options).await?)
}

fn sqlite_file(directory: &TempDir) -> PathBuf {
    directory.path().join("load.db")
}

/// SQLite is called directly: sqlx's hop to a worker thread would hide what a statement costs.
pub enum Connection {
    Postgres(PgConnection),
    Sqlite(rusqlite::Connection),
}

impl Connection {
    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        match self {
            Self::Postgres(connection) => {
                let statements = sqlx::raw_sql(AssertSqlSafe(sql));
                statements.execute(connection).await?;
            }
            Self::Sqlite(connection) => connection.execute_batch(sql)?,
        }
        Ok(())
    }

    /// Runs a prepared statement that changes the one row with `key`, and commits.
    pub async fn update_row(&mut self, sql: &str, key: i64) -> Result<()> {
        let changed = match self {
            Self::Postgres(connection) => {
                let statement = sqlx::query(AssertSqlSafe(sql)).bind(key);
                statement.execute(connection).await?.rows_affected()
            }
            Self::Sqlite(connection) => connection.prepare_cached(sql)?.execute([key])? as u64,
        };
        ensure!(changed == 1, "`{sql}` changed {changed} rows for key {key}");
        Ok(())
    }

    /// Does now the housekeeping that earlier writes would cause during a later measurement.
    pub async fn settle(&mut self) -> Result<()> {
        let statements: &[&str] = match self {
            Self::Postgres(_) => &["vacuum analyze", "checkpoint"],
            Self::Sqlite(_) => &["pragma wal_checkpoint(truncate)"],
        };
        for statement in statements {
            self.execute(statement).await?;
        }
        Ok(())
    }
}
