//! Fingerprints for definitions that hold SQL. Beyond its tables' own, such a fingerprint covers
//! each function, table and view that the SQL may mean by one of its names.

use std::collections::{BTreeSet, HashMap};

use sqlx::postgres::PgConnection;

use super::catalog;
use crate::database::Error;
use crate::database::connection::Fingerprint;
use crate::database::lexer;
use crate::database::script;
use crate::database::sql::join;
use crate::schema::{Definition, Dialect};

/// By definition: the names in its SQL, and in the views that it was last found to read.
#[derive(Default)]
pub struct Mentions(HashMap<String, Vec<String>>);

impl Mentions {
    pub fn set(&mut self, wanted: &Definition, names: Vec<String>) {
        self.0.insert(wanted.name.clone(), names);
    }

    /// It takes two queries at most, however many are wanted.
    pub async fn fingerprints(
        &mut self,
        wire: &mut PgConnection,
        wanted: &[&Definition],
    ) -> Result<Vec<Fingerprint>, Error> {
        for definition in wanted {
            let query = definition.query.as_ref().map(|query| &query.sql);
            if let Some(sql) = query.or(definition.condition.as_ref()) {
                let names =
                    || script::names(&lexer::tokens(sql, Dialect::Postgres).unwrap_or_default());
                self.0.entry(definition.name.clone()).or_insert_with(names);
            }
        }
        let tables =
            Vec::from_iter(BTreeSet::from_iter(wanted.iter().flat_map(|it| tables_of(it))));
        let found = catalog::find(wire, &tables).await?;
        let by_table: HashMap<_, _> =
            tables.into_iter().zip(found.into_iter().map(|it| it.1)).collect();

        let names_of = |definition: &Definition| self.0.get(&definition.name).into_iter().flatten();
        let names = Vec::from_iter(BTreeSet::from_iter(wanted.iter().flat_map(|it| names_of(it))));
        let mut by_name = HashMap::<String, String>::new();
        if !names.is_empty() {
            let digests = sqlx::query_as(include_str!("mentions.sql")).bind(names);
            by_name.extend(digests.fetch_all(wire).await?);
        }
        let fingerprint = |definition: &&Definition| {
            let tables = tables_of(definition).map(|table| &by_table[table]);
            join(
                tables.chain(names_of(definition).filter_map(|it| by_name.get(it))),
                " ",
                Clone::clone,
            )
        };
        Ok(wanted.iter().map(fingerprint).collect())
    }
}

fn tables_of(definition: &Definition) -> impl Iterator<Item = &str> {
    let own = std::slice::from_ref(&definition.table);
    definition.query.as_ref().map_or(own, |query| &query.depends_on).iter().map(String::as_str)
}
