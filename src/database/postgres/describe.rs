//! What Postgres makes of a named query, learnt without running it and without any DDL.

use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgConnection, PgTypeInfo};
use sqlx::{AssertSqlSafe, Column as _, Executor as _, SqlSafeStr as _, Statement as _};

use super::{catalog, volatility};
use crate::database::Error;
use crate::database::lexer::{self, Kind, Token};
use crate::database::named_query::Description;
use crate::database::script::{self, Script};
use crate::database::sql::join;
use crate::schema::{Column, Dialect, KeyType, Parameter, Statement, names_a_moving_time};

const TEXT: Oid = Oid(25);
/// How the names of the built-in types begin that are times, or ranges of them.
const TIME_TYPES: [&str; 5] = ["date", "time", "tsrange", "tsmultirange", "tstz"];

/// Call it first in a transaction. It also returns the names that the query's views mention.
pub async fn describe(
    wire: &mut PgConnection,
    script: &Script<'_>,
) -> Result<(Description, Vec<String>), Error> {
    let (mut found, mut tokens) = (Description::default(), script.tokens.clone());
    let probes = Vec::from_iter(script.statements().map(|it| Probe::new(script, it)));
    if !script.writes {
        for (oid, name, view) in relations(wire, &probes[0]).await? {
            match view {
                Some(sql) => {
                    tokens.extend(lexer::tokens(&sql, Dialect::Postgres).map_err(Error::unusable)?)
                }
                None => found.reads.push((oid, name)),
            }
        }
        found.volatility = volatility::cause(wire, &tokens).await?;
    }

    let texts = script.parameters.iter().map(|name| (name.as_str(), TEXT));
    let mut parameters = typed(wire, texts).await?;
    // Last to first, so that a parameter is validated by the type that it first has.
    for probe in probes.iter().rev() {
        let (own, columns) = probe.types(wire).await?;
        for (column, &position) in own.into_iter().zip(&probe.positions) {
            parameters[position] = column;
        }
        let statement = probe.finish(&parameters, &columns);
        try_rights(wire, script, &statement).await?;
        found.statements.insert(0, statement);
        if found.columns.is_empty() {
            found.columns = columns;
        }
    }
    let parameter = |column: Column| {
        let base_type =
            column.key_suffix.trim_start_matches("::pg_catalog.").trim_matches(['"', '_']);
        let is_time = TIME_TYPES.iter().any(|it| base_type.starts_with(it));
        Parameter::new(column, is_time && !script.writes)
    };
    found.parameters = parameters.into_iter().map(parameter).collect();
    Ok((found, script::names(&tokens)))
}

/// Parsing a statement locks all that it reads, and all that its views and row policies do. The
/// result has each one's oid and name, and its definition if it is a view.
async fn relations(
    wire: &mut PgConnection,
    probe: &Probe<'_>,
) -> Result<Vec<(String, String, Option<String>)>, Error> {
    let parse = format!("prepare \"levee probe\" as {}; deallocate \"levee probe\"", probe.sql);
    wire.execute(AssertSqlSafe(parse)).await.map_err(|error| probe.explain(error))?;
    // Not by the view pg_locks, which would be among them.
    let locked = "select relation from pg_lock_status() \
                  where pid = pg_backend_pid() and relation is not null";
    let locked: Vec<Oid> = sqlx::query_scalar(locked).fetch_all(&mut *wire).await?;
    let query = "select oid::text, oid::regclass::text, \
                     case relkind when 'v' then pg_get_viewdef(oid) end \
                 from pg_class where oid = any ($1) and relkind not in ('i', 'I', 'c', 't') order by 2";
    Ok(sqlx::query_as(query).bind(locked).fetch_all(wire).await?)
}

/// Planning a statement checks the role's privileges, as parsing it does not.
async fn try_rights(
    wire: &mut PgConnection,
    script: &Script<'_>,
    statement: &Statement,
) -> Result<(), Error> {
    let source = if script.writes { "" } else { "select from " };
    let alias = if script.writes { "" } else { " t" };
    let plan = sqlx::query(AssertSqlSafe(format!("explain {source}{}{alias}", statement.sql)));
    let plan = script.parameters.iter().fold(plan, |plan, _| plan.bind(None::<&str>));
    wire.execute("savepoint plan").await?;
    match wire.execute(plan.persistent(false)).await.map_err(Error::from) {
        // The nulls were at fault.
        Err(error)
            if error.is_data_error() || matches!(error.sqlstate(), Some("23502" | "P0001")) =>
        {
            Ok(wire.execute("rollback to plan").await.map(drop)?)
        }
        outcome => outcome.map(drop),
    }
}

async fn typed<'a>(
    wire: &mut PgConnection,
    names_and_types: impl Iterator<Item = (&'a str, Oid)>,
) -> Result<Vec<Column>, Error> {
    let (names, types): (Vec<_>, Vec<_>) = names_and_types.unzip();
    let mut columns = catalog::columns_of_types(wire, &names, &types).await?;
    for column in columns.iter_mut().filter(|it| matches!(it.key_type, KeyType::Enum(_))) {
        // Nothing would tell of a new label.
        column.key_type = KeyType::Loose;
    }
    Ok(columns)
}

/// One statement, in the form from which Postgres infers its parameters' types.
struct Probe<'a> {
    script: &'a Script<'a>,
    tokens: &'a [Token],
    sql: String,
    /// The place of `$1`, `$2` and so on among the script's parameters.
    positions: Vec<usize>,
}

impl<'a> Probe<'a> {
    fn new(script: &'a Script<'a>, tokens: &'a [Token]) -> Self {
        let mut positions = Vec::new();
        let sql = script.render(tokens, |at, position| {
            // In `:a is null or x = :a`, the first would be left with no type.
            let mut next = tokens[at + 1..].iter().filter(|it| !it.is(&["not"]));
            if ["is", "null"].iter().all(|word| next.next().is_some_and(|it| it.is(&[word]))) {
                return " null".to_owned();
            }
            if !positions.contains(&position) {
                positions.push(position);
            }
            format!(" ${}", positions.iter().take_while(|&&it| it != position).count() + 1)
        });
        Self { script, tokens, sql, positions }
    }

    /// Of its parameters, and of its result.
    async fn types(&self, wire: &mut PgConnection) -> Result<(Vec<Column>, Vec<Column>), Error> {
        // The driver would answer for a text that it has seen before from its memory.
        let sql = format!("{} /* {:x} */", self.sql, rand::random::<u64>());
        let prepared = wire.prepare(AssertSqlSafe(sql).into_sql_str()).await;
        let prepared = prepared.map_err(|error| match error {
            // The driver failed to look a type up, which is no outage.
            sqlx::Error::ColumnDecode { .. } => {
                Error::unusable("it takes or returns a multirange; cast that from or to text")
            }
            error => self.explain(error),
        })?;
        let oid = |info: &PgTypeInfo| info.oid().unwrap_or(TEXT);
        let types = prepared.parameters().and_then(|it| it.left()).unwrap_or_default();
        let names = self.positions.iter().map(|&at| self.script.parameters[at].as_str());
        let parameters = typed(wire, names.zip(types.iter().map(oid))).await?;
        let columns = prepared.columns().iter().map(|it| (it.name(), oid(it.type_info())));
        Ok((parameters, typed(wire, columns).await?))
    }

    /// The statement as it is run: with every parameter bound as text, and its rows as JSON.
    fn finish(&self, parameters: &[Column], columns: &[Column]) -> Statement {
        let render = |tokens| {
            self.script
                .render(tokens, |_, at| format!("(${}{})", at + 1, parameters[at].key_suffix))
        };
        // A WITH clause that changes rows must stay at the top.
        let (with, rest) = self.tokens.split_at(script::verb(self.tokens).unwrap_or(0));
        let sql = match (self.script.writes, columns) {
            (false, _) => format!("({})", render(self.tokens)),
            (true, []) => render(self.tokens),
            (true, _) => format!(
                "{} \"levee rows\" as ({}) select row_to_json(r.*)::text from \"levee rows\" r",
                if with.is_empty() { "with".to_owned() } else { render(with) + "," },
                render(rest),
            ),
        };
        // The driver keeps statements by their text, which need not use every parameter.
        let sql = format!("/* {} */ {sql}", parameters.len());
        let is_dated = |it: &Token| matches!(&it.kind, Kind::Text(it) if names_a_moving_time(it));
        let returns = columns.iter().map(|it| it.name.clone()).collect();
        Statement { sql, returns, is_dated: self.tokens.iter().any(is_dated) }
    }

    /// Postgres knows the parameters by number.
    fn explain(&self, error: sqlx::Error) -> Error {
        match Error::from(error) {
            Error::Refused { sqlstate, message } if message.contains('$') => {
                let numbered = self.positions.iter().zip(1..);
                let key = join(numbered, ", ", |(&at, it)| {
                    format!("${it} is :{}", self.script.parameters[at])
                });
                let message = format!("{message} ({key}; cast(:name as type) gives one a type)");
                Error::Refused { sqlstate, message }
            }
            error => error,
        }
    }
}
