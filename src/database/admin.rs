//! What the command line does to a database: look at its tables, and manage the change log.
//!
//! This is the only way that DDL reaches a database. Work is planned as [`Migration`]s first, so
//! that it can be shown, printed as SQL, or declined.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::connection::{self, Connection, Role};
use super::error::LOCK_NOT_AVAILABLE;
use super::{Error, Location, Options, sqlite};
use crate::query::{List, Wishes};
use crate::schema::{Definition, Misfit, Resource, Table, Unwatched};

/// Between two tries at a lock, the writers that queued behind the first get through.
const LOCK_RETRY_PAUSE: Duration = Duration::from_millis(400);
const LOCK_RETRY_LIMIT: Duration = Duration::from_secs(30);

/// A table, and the reason to leave it out of "all tables", if there is one.
#[derive(Debug)]
pub struct Listed {
    pub name: String,
    pub skipped: Option<String>,
}

/// A script that takes effect whole or not at all.
#[derive(Debug)]
pub struct Migration {
    pub summary: String,
    pub sql: String,
}

pub struct Admin(Box<dyn Connection>);

impl Admin {
    pub async fn connect(options: &Options) -> Result<Self, Error> {
        connection::open(options, Role::Admin, None).await.map(Self)
    }

    /// Connects, having first made the sample shop if the location is a new or empty SQLite file.
    pub async fn connect_to_demo(options: &Options) -> Result<Self, Error> {
        let Location::Sqlite(path) = &options.location else {
            return Self::connect(options).await;
        };
        sqlite::create(path).await?;
        let mut admin = Self::connect(options).await?;
        if admin.tables().await?.is_empty() {
            admin.0.execute(include_str!("../../migrations/sqlite/demo.sql")).await?;
        }
        Ok(admin)
    }

    pub async fn close(self) {
        self.0.close().await;
    }

    pub async fn tables(&mut self) -> Result<Vec<Listed>, Error> {
        self.0.list_tables().await
    }

    pub async fn resource(
        &mut self,
        wanted: &Definition,
    ) -> Result<Result<Resource, Misfit>, Error> {
        connection::resolve(&mut *self.0, wanted).await
    }

    /// Runs the resource's query for no rows, which shows whether this role may.
    pub async fn try_access(&mut self, resource: &Resource) -> Result<(), Error> {
        // A query's privileges were tried when it was described.
        if resource.query.is_some() {
            return Ok(());
        }
        if !resource.key.is_empty() {
            return self.0.load(resource, &[]).await.map(drop);
        }
        let none = List::parse(resource, "limit=0", &Wishes::default(), 0);
        self.0.list(resource, &none.expect("every resource has this list")).await.map(drop)
    }

    /// What it takes to watch each of the resources that can be watched. Columns that are logged
    /// already stay so, since another node's configuration may need them.
    pub async fn plan_install(&mut self, resources: &[Resource]) -> Result<Vec<Migration>, Error> {
        let mut wanted: BTreeMap<&str, (&Table, BTreeSet<&String>)> = BTreeMap::new();
        let queries = resources.iter().filter_map(|resource| resource.query.as_ref());
        let tables = resources.iter().filter(|resource| resource.query.is_none());
        for resource in tables.chain(queries.flat_map(|query| &query.dependencies)) {
            let table = &resource.table;
            if matches!(table.logged, Ok(_) | Err(Unwatched::NotInstalled(_))) {
                let (_, columns) = wanted.entry(&table.sql_name).or_insert((table, [].into()));
                columns.extend(&table.primary_key);
                let wanted = resource.key.iter().chain(resource.worth_logging());
                columns.extend(wanted.map(|column| &column.name));
            }
        }
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let mut migrations = self.0.log_migrations().await?;
        for (table, mut columns) in wanted.into_values() {
            if let Ok(logged) = &table.logged {
                let exists = |name: &String| table.column(name).is_some();
                if columns.iter().all(|it| logged.contains(it)) && logged.iter().all(exists) {
                    continue;
                }
                columns.extend(logged.iter().filter(|name| exists(name)));
            }
            let columns: Vec<String> = columns.into_iter().cloned().collect();
            migrations.push(Migration {
                summary: format!(
                    "add triggers to {}, which log its changed keys and indexed values",
                    table.name
                ),
                sql: self.0.watch_sql(table, &columns).await?,
            });
        }
        Ok(migrations)
    }

    pub async fn plan_removal(&mut self) -> Result<Vec<Migration>, Error> {
        self.0.removal().await
    }

    /// Runs a migration. It gives way to other sessions' locks, and tries again for a while.
    pub async fn migrate(&mut self, migration: &Migration) -> Result<(), Error> {
        let started = Instant::now();
        loop {
            let Err(error) = self.0.execute(&migration.sql).await else {
                return Ok(());
            };
            // This fails, harmlessly, if the script had not begun its transaction.
            _ = self.0.execute("rollback").await;
            if error.sqlstate() != Some(LOCK_NOT_AVAILABLE) || started.elapsed() > LOCK_RETRY_LIMIT
            {
                return Err(error);
            }
            tokio::time::sleep(LOCK_RETRY_PAUSE).await;
        }
    }
}
