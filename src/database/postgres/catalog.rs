//! Finding a table by the name in the configuration, and describing it.

use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Row as _};

use super::install;
use crate::database::connection::Fingerprint;
use crate::database::{Error, Listed};
use crate::schema::{
    Column, Definition, Dialect, Generation, KeyType, Presence, Table, TableKind, Unwatched,
    ValueKind,
};

/// The name of `class` in `schema`, as a configuration gives it.
const CONFIGURED_NAME: &str =
    "concat(case when not pg_table_is_visible(class.oid) then nspname || '.' end, relname)";

/// Table `$1` and all that inherit from it, as `family`.
pub const FAMILY: &str = "with recursive family(oid) as (select $1::oid union \
    select inhrelid from pg_inherits join family on inhparent = family.oid)";

pub async fn find(
    wire: &mut PgConnection,
    tables: &[&str],
) -> Result<Vec<(Option<Oid>, Fingerprint)>, Error> {
    let (mut positions, mut schemas, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for (table, position) in tables.iter().zip(0_i32..) {
        for (schema, name) in guesses(table) {
            positions.push(position);
            schemas.push(schema);
            names.push(name);
        }
    }
    let query = sqlx::query_as(include_str!("fingerprint.sql"));
    let query = query.bind(positions).bind(schemas).bind(names);
    Ok(query.bind(tables.len() as i32).fetch_all(wire).await?)
}

/// The schemas and names that `text` may mean: first to the letter, then as SQL would read it.
fn guesses(text: &str) -> Vec<(Option<String>, String)> {
    let splits = text.match_indices('.').map(|(at, _)| (Some(&text[..at]), &text[at + 1..]));
    let splits = std::iter::once((None, text)).chain(splits);
    let as_sql = |name: &str| match name.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => name.to_ascii_lowercase(),
    };
    let literal = splits.clone().map(|(schema, name)| (schema.map(Into::into), name.into()));
    let mut guesses: Vec<_> = literal.collect();
    for guess in splits.map(|(schema, name)| (schema.map(as_sql), as_sql(name))) {
        if !guesses.contains(&guess) {
            guesses.push(guess);
        }
    }
    guesses
}

pub async fn inspect(wire: &mut PgConnection, wanted: &Definition) -> Result<Option<Table>, Error> {
    let Some((Some(oid), fingerprint)) = find(wire, &[&wanted.table]).await?.pop() else {
        return Ok(None);
    };
    let sql = format!(
        "{FAMILY} select {CONFIGURED_NAME} as name, relname::text, relkind::text, \
             format('%I.%I', nspname, relname) as sql_name, \
             row_security_active(class.oid) as row_security, \
             array(select oid::text from family) as relations, \
             exists (select from family join pg_class using (oid) where relkind = 'f') as is_foreign \
         from pg_class class join pg_namespace schema on schema.oid = relnamespace \
         where class.oid = $1"
    );
    let row = sqlx::query(AssertSqlSafe(sql)).bind(oid).fetch_one(&mut *wire).await?;
    let (kind, sql_name): (&str, String) = (row.try_get("relkind")?, row.try_get("sql_name")?);
    let relations: Vec<String> = row.try_get("relations")?;

    let unwatchable = |reason| Err(Unwatched::Unwatchable(reason));
    let logged = match kind {
        "v" | "m" => unwatchable("it is a view"),
        _ if sql_name == "levee.change_log" => Err(Unwatched::OWN_TABLE),
        _ if row.try_get("is_foreign")? => unwatchable("some of its rows are on a foreign server"),
        "r" if relations.len() > 1 => unwatchable("other tables inherit from it"),
        // A policy can read other tables, or the clock.
        _ if row.try_get("row_security")? => {
            unwatchable("row security decides which of its rows this role sees")
        }
        _ => install::logged_columns(wire, oid).await?,
    };
    let (columns, primary_key) = columns(wire, oid).await?;
    let indexed: Vec<(String, bool)> =
        sqlx::query_as(include_str!("indexed.sql")).bind(oid).fetch_all(wire).await?;
    Ok(Some(Table {
        name: row.try_get("name")?,
        short_name: row.try_get("relname")?,
        sql_name,
        fingerprint,
        dialect: Dialect::Postgres,
        kind: match kind {
            "v" => TableKind::View,
            "m" => TableKind::ReadOnlyView,
            _ => TableKind::Table,
        },
        columns,
        primary_key,
        unique: indexed.iter().filter(|(_, unique)| *unique).map(|it| it.0.clone()).collect(),
        indexed: indexed.into_iter().map(|(name, _)| name).collect(),
        relations,
        logged,
        resolves_conflicts: false,
    }))
}

/// From a sample of its pages. The planner's figure is missing or wrong just after an import.
pub async fn estimate_rows(wire: &mut PgConnection, table: &Table) -> Result<Option<u64>, Error> {
    const SAMPLE_BYTES: f64 = 8e6;
    // Only a table with storage can be sampled.
    let size = "select sum(pg_relation_size(oid))::float8 from pg_class where oid = any ($1::oid[]) \
                having bool_and(relkind in ('r', 'p', 'm'))";
    let size = sqlx::query_scalar(size).bind(&table.relations).fetch_optional(&mut *wire).await?;
    let Some::<f64>(bytes) = size.flatten() else {
        return Ok(None);
    };
    let share = (SAMPLE_BYTES / bytes).min(1.0);
    let count = format!("select count(*) from {} tablesample system ($1)", table.sql_name);
    let count = sqlx::query_scalar(AssertSqlSafe(count)).bind(share as f32 * 100.0);
    let rows: i64 = count.fetch_one(wire).await?;
    Ok(Some((rows as f64 / share) as u64))
}

async fn columns(wire: &mut PgConnection, oid: Oid) -> Result<(Vec<Column>, Vec<String>), Error> {
    let sql = concat!(
        "with attribute as (select * from pg_attribute \
             where attrelid = $1 and attnum > 0 and not attisdropped) ",
        include_str!("columns.sql")
    );
    read_columns(sqlx::query(sql).bind(oid).fetch_all(wire).await?)
}

/// Columns that belong to no table.
pub async fn columns_of_types(
    wire: &mut PgConnection,
    names: &[&str],
    types: &[Oid],
) -> Result<Vec<Column>, Error> {
    let sql = concat!(
        "with attribute as (select attname, atttypid, number::int2 as attnum, -1 as atttypmod, \
                 0::oid as attrelid, 0::oid as attcollation, '' as attidentity, '' as attgenerated, \
                 false as attnotnull, false as atthasdef \
             from unnest($1::text[], $2::oid[]) with ordinality as given(attname, atttypid, number)) ",
        include_str!("columns.sql")
    );
    Ok(read_columns(sqlx::query(sql).bind(names).bind(types).fetch_all(wire).await?)?.0)
}

/// With the names of those in the primary key.
fn read_columns(rows: Vec<PgRow>) -> Result<(Vec<Column>, Vec<String>), Error> {
    let (mut columns, mut key) = (Vec::new(), Vec::new());
    for row in rows {
        let name: String = row.try_get("name")?;
        let base_type: &str = row.try_get("base_type")?;
        let built_in = base_type.strip_prefix("pg_catalog.").map(|it| it.trim_matches('"'));
        // A length is stored with four added to it, and as -1 when there is none.
        let max_chars = usize::try_from(row.try_get::<i32, _>("modifier")? - 4).ok();
        let (kind, key_type) = match row.try_get("category")? {
            "E" => (ValueKind::Text, KeyType::Enum(row.try_get("labels")?)),
            "S" if built_in.is_none() || !row.try_get("deterministic")? => {
                (ValueKind::Text, KeyType::Loose)
            }
            "C" => (ValueKind::Record(row.try_get("fields")?), KeyType::Loose),
            _ if base_type.ends_with(".hstore") => (ValueKind::Pairs, KeyType::Loose),
            _ if row.try_get("reads_json")? => (ValueKind::Any, KeyType::Loose),
            _ => classify(built_in.unwrap_or_default(), max_chars),
        };
        let position: Option<i32> = row.try_get("key_position")?;
        key.extend(position.map(|position| (position, name.clone())));
        columns.push(Column {
            name,
            sql_type: row.try_get("sql_type")?,
            kind,
            key_type,
            // Without the length or precision, which would cut or round a key into another.
            key_suffix: format!("::{base_type}"),
            operator_schema: row.try_get("operator_schema")?,
            sql_default: "default".to_owned(),
            presence: Presence::new(row.try_get("not_null")?, row.try_get("has_default")?),
            generation: match (row.try_get("computed")?, row.try_get("identity")?) {
                (true, _) => Generation::Computed,
                (_, "a") => Generation::IdentityAlways,
                (_, "d") => Generation::IdentityByDefault,
                _ => Generation::None,
            },
        });
    }
    key.sort();
    Ok((columns, key.into_iter().map(|(_, name)| name).collect()))
}

fn classify(built_in: &str, max_chars: Option<usize>) -> (ValueKind, KeyType) {
    match built_in {
        "int2" => (ValueKind::Integer, KeyType::Integer { bits: 16 }),
        "int4" => (ValueKind::Integer, KeyType::Integer { bits: 32 }),
        "int8" => (ValueKind::Integer, KeyType::Integer { bits: 64 }),
        "numeric" => (ValueKind::Number, KeyType::Decimal),
        "float4" => (ValueKind::Number, KeyType::Float { bits: 32 }),
        "float8" => (ValueKind::Number, KeyType::Float { bits: 64 }),
        "bool" => (ValueKind::Boolean, KeyType::Boolean),
        "text" | "varchar" => (ValueKind::Text, KeyType::Text { max_chars }),
        "bpchar" => (ValueKind::Text, KeyType::PaddedText { max_chars }),
        "bytea" => (ValueKind::Bytes, KeyType::Bytes),
        "uuid" => (ValueKind::Text, KeyType::Uuid),
        "date" => (ValueKind::Text, KeyType::Date),
        "timestamp" => (ValueKind::Text, KeyType::Timestamp { zoned: false }),
        "timestamptz" => (ValueKind::Text, KeyType::Timestamp { zoned: true }),
        _ => (ValueKind::Scalar, KeyType::Loose),
    }
}

pub async fn list_tables(wire: &mut PgConnection) -> Result<Vec<Listed>, Error> {
    let sql = format!(
        "select {CONFIGURED_NAME}, case \
             when relispartition then 'it is a partition, whose rows its parent serves' \
             when relrowsecurity then 'it has row security, which Levee''s clients would bypass' \
             when not has_schema_privilege(schema.oid, 'usage') \
                 or not has_table_privilege(class.oid, 'select') then 'this role may not read it' end \
         from pg_class class join pg_namespace schema on schema.oid = relnamespace \
         where relkind in ('r', 'p') and nspname !~ '^(pg_|information_schema$)' \
             and (nspname, relname) <> ('levee', 'change_log') \
             and not exists (select from pg_depend where classid = 'pg_class'::regclass \
                 and objid = class.oid and deptype = 'e') \
         order by not pg_table_is_visible(class.oid), 1"
    );
    let rows = sqlx::query_as(AssertSqlSafe(sql)).fetch_all(wire).await?;
    Ok(rows.into_iter().map(|(name, skipped)| Listed { name, skipped }).collect())
}
