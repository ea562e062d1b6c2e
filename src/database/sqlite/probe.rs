//! Whether a table's keys all have their columns' declared types, which SQLite does not enforce.
//!
//! Keys are validated by the declared type only while that is so. On a watched table, the log
//! shows the first key of another type. Other tables are probed again after outside commits.

use std::collections::HashMap;

use sqlx::AssertSqlSafe;
use sqlx::sqlite::SqliteConnection;

use super::log;
use crate::clock::Moment;
use crate::database::Error;
use crate::database::sql::identifier;
use crate::schema::{Definition, Generation, KeyType, Table};

/// A probe may scan its table, so probes rest this many times as long as they ran.
const REST_FACTOR: u32 = 20;

pub struct Probes {
    /// By resource, for unwatched tables: the probes that have found nothing yet, or `None` once
    /// one has.
    repeated: HashMap<String, Option<Vec<String>>>,
    data_version: Option<i64>,
    rest_until: Moment,
}

impl Default for Probes {
    fn default() -> Self {
        Self { repeated: HashMap::new(), data_version: None, rest_until: Moment::LONG_AGO }
    }
}

impl Probes {
    /// Widens the type of each key column that holds a value of another.
    pub async fn fit_key_types(
        &mut self,
        wire: &mut SqliteConnection,
        wanted: &Definition,
        table: Option<&mut Table>,
    ) -> Result<(), Error> {
        self.repeated.remove(&wanted.name);
        let Some(table) = table else {
            return Ok(());
        };
        let key = wanted.key.as_ref().unwrap_or(&table.primary_key);
        let mut passed = Vec::new();
        let is_key = |name| key.contains(&name) || table.unique.contains(&name);
        for column in table.columns.iter_mut().filter(|column| is_key(column.name.clone())) {
            let name = format!("t.{}", identifier(&column.name));
            // Numbers sort before text, and text before bytes, so a range can use an index.
            let (other_type, wider) = match column.key_type {
                _ if column.generation == Generation::IdentityByDefault => continue,
                KeyType::Integer { .. } => {
                    (format!("typeof({name}) not in ('integer', 'null')"), KeyType::NumberOrText)
                }
                KeyType::Float { .. } => (format!("{name} >= 9e999"), KeyType::NumberOrText),
                KeyType::Bytes => (format!("{name} < x''"), KeyType::Text { max_chars: None }),
                _ => continue,
            };
            let probe =
                format!("select exists (select 1 from {} t where {other_type})", table.sql_name);
            match finds(wire, &probe).await? {
                true => column.key_type = wider,
                false => passed.push(probe),
            }
        }
        let watched =
            table.logged.as_ref().is_ok_and(|logged| key.iter().all(|it| logged.contains(it)));
        if !watched && !passed.is_empty() {
            self.repeated.insert(wanted.name.clone(), Some(passed));
        }
        Ok(())
    }

    pub async fn repeat(&mut self, wire: &mut SqliteConnection) -> Result<(), Error> {
        let started = Moment::now();
        if self.repeated.is_empty() || started < self.rest_until {
            return Ok(());
        }
        let data_version = Some(log::data_version(wire).await?);
        if std::mem::replace(&mut self.data_version, data_version) == data_version {
            return Ok(());
        }
        for probes in self.repeated.values_mut() {
            for probe in probes.clone().unwrap_or_default() {
                // A probe that fails has lost its table, which then needs inspecting just as well.
                if finds(wire, &probe).await != Ok(false) {
                    *probes = None;
                }
            }
        }
        self.rest_until = Moment::now() + (Moment::now() - started) * REST_FACTOR;
        Ok(())
    }

    pub fn has_failed(&self, wanted: &Definition) -> bool {
        self.repeated.get(&wanted.name).is_some_and(Option::is_none)
    }
}

async fn finds(wire: &mut SqliteConnection, probe: &str) -> Result<bool, Error> {
    Ok(sqlx::query_scalar(AssertSqlSafe(probe)).fetch_one(wire).await?)
}
