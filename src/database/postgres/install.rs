//! The change log's objects: whether they are in order, and the SQL that makes or removes them.

use sqlx::AssertSqlSafe;
use sqlx::postgres::PgConnection;
use sqlx::postgres::types::Oid;

use super::catalog::FAMILY;
use crate::database::sql::{self, identifier, join};
use crate::database::{Error, Migration};
use crate::schema::{Table, Unwatched};

const FORMAT: &str = "Levee change log, format 1";

/// `pg_trigger.tgtype`: each row, after insert, update or delete; each statement, after truncate.
const ON_ROWS: i16 = 1 | 4 | 8 | 16;
const ON_TRUNCATE: i16 = 32;

/// The names of Levee's functions, in a schema that a role called levee may use for its own too.
const OWN_FUNCTION: &str = "pronamespace = to_regnamespace('levee') \
    and proname ~ '^(record_(rows_[0-9a-f]{16}|truncation)|append|trim_log|own_changes|mark_gap)$'";

async fn log_state(wire: &mut PgConnection) -> Result<Result<(), Unwatched>, Error> {
    let state: Option<(Option<String>, bool, bool)> = sqlx::query_as(
        "select obj_description(log.oid, 'pg_class'), \
             has_schema_privilege(relnamespace, 'usage') and has_table_privilege(log.oid, 'select'), \
             exists (select from pg_trigger \
                 where tgrelid = log.oid and tgname = 'mark_gap' and tgenabled = 'A') \
             and exists (select from pg_proc \
                 where pronamespace = relnamespace and proname = 'own_changes') \
         from pg_class log where relnamespace = to_regnamespace('levee') and relname = 'change_log'",
    )
    .fetch_optional(wire)
    .await?;
    Ok(match state {
        None => Err(Unwatched::NO_LOG),
        Some((Some(format), ..)) if format != FORMAT => Err(Unwatched::OTHER_FORMAT),
        Some((_, false, _)) => Err(Unwatched::LogUnusable(
            "this role may not read the change log; grant it USAGE on schema levee and SELECT on \
             levee.change_log",
        )),
        Some((None, ..) | (_, _, false)) => Err(Unwatched::DAMAGED_LOG),
        Some(_) => Ok(()),
    })
}

/// The columns that the table's triggers log, provided that nothing can get past them.
pub async fn logged_columns(
    wire: &mut PgConnection,
    table: Oid,
) -> Result<Result<Vec<String>, Unwatched>, Error> {
    if let Err(unwatched) = log_state(wire).await? {
        return Ok(Err(unwatched));
    }
    let sql = format!(
        "{FAMILY} select tgtype, tgargs, prosrc \
         from pg_trigger own join pg_proc function on function.oid = tgfoid \
         where tgrelid = $1 and tgparentid = 0 and tgenabled = 'A' and {OWN_FUNCTION} \
             and (tgtype = {ON_TRUNCATE} or not exists (select from family where not exists ( \
                 select from pg_trigger copy where copy.tgrelid = family.oid \
                     and copy.tgname = own.tgname and copy.tgenabled = 'A')))"
    );
    let triggers: Vec<(i16, Vec<u8>, String)> =
        sqlx::query_as(AssertSqlSafe(sql)).bind(table).fetch_all(wire).await?;

    let sees_truncation = triggers.iter().any(|(kind, ..)| *kind == ON_TRUNCATE);
    let logged = triggers.iter().find_map(|(kind, arguments, source)| {
        // The first argument names the row counter, and the others the columns.
        let arguments = String::from_utf8_lossy(arguments);
        let columns: Vec<String> =
            arguments.split_terminator('\0').skip(1).map(Into::into).collect();
        (*kind == ON_ROWS && *source == function_body(&columns)).then_some(columns)
    });
    Ok(logged.filter(|_| sees_truncation).ok_or(Unwatched::NO_TRIGGERS))
}

pub async fn log_migrations(wire: &mut PgConnection) -> Result<Vec<Migration>, Error> {
    let needed = log_state(wire).await?.is_err();
    let migration = needed.then(|| Migration {
        summary: "create schema levee, with the table change_log and its functions".to_owned(),
        sql: transaction(include_str!("../../../migrations/postgres/change_log.sql")),
    });
    Ok(migration.into_iter().collect())
}

pub async fn watch_sql(
    wire: &mut PgConnection,
    table: &Table,
    columns: &[String],
) -> Result<String, Error> {
    // The trigger's function runs as whoever makes it. Were that role unable to write the log,
    // every write to the table would fail.
    let other_owner = "select relowner::regrole::text from pg_class \
        where relnamespace = to_regnamespace('levee') and relname = 'change_log' \
            and not pg_has_role(relowner, 'usage')";
    if let Some::<String>(owner) =
        sqlx::query_scalar(other_owner).fetch_optional(&mut *wire).await?
    {
        let message = format!(
            "cannot watch {}: the change log belongs to role {owner}; run this as a role that is a \
             member of that one and of the table's owner",
            table.name
        );
        return Err(Error::Refused { sqlstate: "42501".to_owned(), message });
    }
    let sql = format!(
        "select format('drop trigger %I on %s;\n', tgname, $1) \
         from pg_trigger join pg_proc function on function.oid = tgfoid \
         where tgrelid = $1::regclass and tgparentid = 0 and {OWN_FUNCTION} order by tgname"
    );
    let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(&table.sql_name);
    let drops: Vec<String> = query.fetch_all(wire).await?;

    let body = function_body(columns);
    let create = format!(
        include_str!("../../../migrations/postgres/watch_table.sql"),
        // Tables with the same logged columns share a function.
        function = format!("record_rows_{}", digest(&body)),
        body = body,
        // Triggers keep their names through renames and restores, and two on one table, or two
        // counters in one transaction, must not share one.
        token = digest(&format!("{} {}", table.sql_name, table.relations[0])),
        table = table.sql_name,
        arguments = join(columns, "", |column| format!(", {}", literal(column))),
    );
    Ok(transaction(&(drops.concat() + &create)))
}

/// Table by table, since waiting for one table's lock while holding another's would stall both.
pub async fn removal(wire: &mut PgConnection) -> Result<Vec<Migration>, Error> {
    let sql = format!(
        "select tgrelid::regclass::text, \
             string_agg(format('drop trigger %I on %s;\n', tgname, tgrelid::regclass), '' order by tgname) \
         from pg_trigger join pg_proc function on function.oid = tgfoid \
         where tgparentid = 0 and tgname <> 'mark_gap' and {OWN_FUNCTION} group by 1 order by 1"
    );
    let tables: Vec<(String, String)> =
        sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&mut *wire).await?;
    let unwatch = |(table, drops): (_, String)| Migration {
        summary: format!("drop Levee's triggers from {table}"),
        sql: transaction(&drops),
    };
    let sql = format!(
        "select format('drop function levee.%I(%s) cascade;\n', proname, \
             pg_get_function_identity_arguments(oid)) \
         from pg_proc where {OWN_FUNCTION} \
         union all \
         select format('drop %s levee.%I cascade;\n', \
             case relkind when 'S' then 'sequence' else 'table' end, relname) \
         from pg_class where relnamespace = to_regnamespace('levee') \
             and relname in ('change_log', 'change_ids', 'oldest_trimmed')"
    );
    let drops: Vec<String> = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(wire).await?;
    let schema = "-- The schema stays if anything else was put in it.\n\
        do $$ begin drop schema levee; exception when dependent_objects_still_exist then null; end $$;\n";
    let migration = (!drops.is_empty()).then(|| Migration {
        summary: "drop schema levee, with the change log".to_owned(),
        sql: transaction(&(drops.concat() + schema)),
    });
    Ok(tables.into_iter().map(unwatch).chain(migration).collect())
}

/// While DDL waits for a table's lock, every writer waits behind it. So it does not wait long.
fn transaction(statements: &str) -> String {
    format!("begin;\nset local lock_timeout = '100ms';\n\n{statements}\ncommit;\n")
}

fn function_body(columns: &[String]) -> String {
    let members = |row| {
        join(columns, ", ", |column| format!("{}, {row}.{}", literal(column), identifier(column)))
    };
    format!(
        include_str!("../../../migrations/postgres/record_row.sql"),
        old_members = members("old"),
        new_members = members("new"),
    )
}

/// A literal that reads the same whatever a session's `standard_conforming_strings`.
fn literal(text: &str) -> String {
    match text.contains('\\') {
        true => format!("E{}", sql::literal(&text.replace('\\', "\\\\"))),
        false => sql::literal(text),
    }
}

fn digest(text: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}
