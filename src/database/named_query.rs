//! Holding a named query against the database: what it takes, returns and reads, and so whether the
//! change log can vouch for its answers.

use super::Error;
use super::connection::{Connection, Fingerprint};
use super::script::Script;
use crate::schema::{
    Column, Definition, Dialect, Misfit, NamedQuery, Parameter, QueryDefinition, Resource,
    Selection, Statement, Table, TableKind, Unwatched,
};

/// What the database says of a [`Script`].
#[derive(Default)]
pub struct Description {
    /// As of a moment no later than the rest.
    pub fingerprint: Fingerprint,
    pub parameters: Vec<Parameter>,
    /// A read query's one statement is in parentheses, for FROM.
    pub statements: Vec<Statement>,
    /// Of the last statement that returns any.
    pub columns: Vec<Column>,
    /// The tables that it reads, through any views: as the change log calls each, and as people do.
    pub reads: Vec<(String, String)>,
    /// Why its result can change by itself, to finish the sentence "it ...".
    pub volatility: Option<String>,
}

pub async fn resolve(
    connection: &mut dyn Connection,
    wanted: &Definition,
    query: &QueryDefinition,
) -> Result<Result<Resource, Misfit>, Error> {
    let script = Script::parse(&query.sql, connection.dialect(), wanted.writable)?;
    let mut found = connection.describe(wanted, &script).await?;
    for (at, column) in found.columns.iter().enumerate() {
        if found.columns[..at].iter().any(|it| it.name == column.name) {
            let fault = format!("it returns \"{}\" twice; rename one with AS", column.name);
            return Err(Error::unusable(fault));
        }
    }
    let mut dependencies = Vec::new();
    for table in &query.depends_on {
        // Under the query's name and with no key, it leaves be what is known of a resource's keys.
        let keyless = Definition {
            name: wanted.name.clone(),
            key: Some(Vec::new()),
            ..Definition::of_table(table)
        };
        let Some(table) = connection.inspect(&keyless).await? else {
            let fault = format!("`depends_on` names \"{table}\", which is no table");
            return Err(Error::unusable(fault));
        };
        // Any change outdates an answer, so the log needs no column beyond the key.
        let columns = Some(table.primary_key.clone()).filter(|key| !key.is_empty());
        let narrow = Definition { columns, ..Definition::of_table(&table.name) };
        dependencies.extend(Resource::new(&narrow, Some(table)));
    }
    let table = result_table(wanted, connection.dialect(), &mut found, &dependencies);
    let Description { parameters, statements, .. } = found;
    let named = NamedQuery { parameters, statements, dependencies, warm: Vec::new() };
    Ok(named.configured(query).and_then(|named| {
        let mut resource = Resource::new(wanted, Some(table))?;
        resource.warm = named.warm.first().map(|_| Selection::default());
        resource.query = Some(named.into());
        Ok(resource)
    }))
}

fn result_table(
    wanted: &Definition,
    dialect: Dialect,
    found: &mut Description,
    dependencies: &[Resource],
) -> Table {
    let read = found.statements.first().filter(|_| !wanted.writable);
    // A view has no rows of its own. What matters is whether the tables behind it are named.
    let is_read = |table: &Table| found.reads.iter().any(|it| table.relations.contains(&it.0));
    let tables = dependencies.iter().map(|it| &it.table);
    let tables = Vec::from_iter(tables.filter(|it| it.kind == TableKind::Table || is_read(it)));
    Table {
        name: wanted.name.clone(),
        short_name: wanted.name.clone(),
        logged: match doubt(found, &tables) {
            _ if wanted.writable => Err(Unwatched::Unwatchable("it writes")),
            Some(doubt) => Err(Unwatched::Query(doubt)),
            None => Ok(Vec::new()),
        },
        relations: tables.iter().flat_map(|it| it.relations.clone()).collect(),
        sql_name: read.map_or_else(String::new, |it| it.sql.clone()),
        fingerprint: std::mem::take(&mut found.fingerprint),
        kind: TableKind::View,
        columns: std::mem::take(&mut found.columns),
        primary_key: Vec::new(),
        indexed: Vec::new(),
        unique: Vec::new(),
        dialect,
        resolves_conflicts: false,
    }
}

/// Every reason why an answer could become outdated with nothing in the change log to say so.
fn doubt(found: &Description, tables: &[&Table]) -> Option<String> {
    let is_named = |relation| tables.iter().any(|it| it.relations.contains(relation));
    let omitted = found.reads.iter().filter(|(relation, _)| !is_named(relation));
    let omitted = Vec::from_iter(omitted.map(|(_, name)| name.as_str()));
    let mut doubts = Vec::new();
    if !omitted.is_empty() {
        doubts.push(format!("it reads {}, which `depends_on` omits", omitted.join(", ")));
    } else if tables.is_empty() {
        doubts.push("`depends_on` names no table".to_owned());
    }
    doubts.extend(found.volatility.iter().map(|cause| format!("it {cause}")));
    for table in tables {
        if let Err(reason) = &table.logged {
            doubts.push(format!("{} is not watched: {reason}", table.name));
        }
    }
    (!doubts.is_empty()).then(|| doubts.join("; "))
}
