//! A table's indexes and collations: what makes two of its rows collide, and what finds one.

use sqlx::AssertSqlSafe;
use sqlx::sqlite::SqliteConnection;

use crate::database::Error;
use crate::database::sql::identifier;

pub struct UniqueIndex {
    pub is_primary_key: bool,
    /// Each column's name and collation, or `None` if the index is on an expression.
    pub columns: Option<Vec<(String, String)>>,
    /// The WHERE clause of a partial index.
    pub condition: Option<String>,
}

/// Without the rowid, which is no index.
pub async fn unique_indexes(
    wire: &mut SqliteConnection,
    table: &str,
) -> Result<Vec<UniqueIndex>, Error> {
    let indexes: Vec<(String, bool, bool, Option<String>)> = sqlx::query_as(
        "select list.name, origin = 'pk', partial, sql \
         from pragma_index_list(?) list left join sqlite_schema using (name) \
         where \"unique\" and coalesce(type, 'index') <> 'trigger' order by origin <> 'pk', list.name",
    )
    .bind(table)
    .fetch_all(&mut *wire)
    .await?;

    let mut unique = Vec::new();
    for (name, is_primary_key, partial, sql) in indexes {
        let query = "select name, coll from pragma_index_xinfo(?) where key order by seqno";
        let columns: Vec<(Option<String>, String)> =
            sqlx::query_as(query).bind(name).fetch_all(&mut *wire).await?;
        let columns = columns.into_iter().map(|(name, collation)| Some((name?, collation)));
        let condition = sql.as_deref().filter(|_| partial).and_then(condition_of);
        unique.push(UniqueIndex {
            is_primary_key,
            // Without its condition the index cannot be searched, as if it were on an expression.
            columns: columns.collect::<Option<_>>().filter(|_| partial == condition.is_some()),
            condition: condition.map(Into::into),
        });
    }
    Ok(unique)
}

/// The columns that are in any index, those that lead one first.
pub async fn indexed_columns(
    wire: &mut SqliteConnection,
    table: &str,
) -> Result<Vec<String>, Error> {
    let query = "select info.name from pragma_index_list(?) list, pragma_index_info(list.name) info \
                 where cid >= 0 group by cid order by min(seqno) > 0, cid";
    Ok(sqlx::query_scalar(query).bind(table).fetch_all(wire).await?)
}

/// The collation that a column is declared with. No pragma tells, but a UNION compares by it.
/// One that another program defines is not known here, and bytes are compared instead.
pub async fn declared_collation(
    wire: &mut SqliteConnection,
    table: &str,
    column: &str,
) -> Result<&'static str, Error> {
    let sql = format!(
        "select count(*) from (select t.{} from {} t where 0 \
         union values ('a'), ('A'), ('b'), ('b '), ('b  '))",
        identifier(column),
        identifier(table)
    );
    let distinct = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false).fetch_one(wire).await;
    match distinct.map_err(Error::from) {
        Ok(4) => Ok("nocase"),
        Ok(3) => Ok("rtrim"),
        Err(error) if error.is_transient() => Err(error),
        _ => Ok("binary"),
    }
}

/// What follows WHERE in a CREATE INDEX statement. No pragma tells.
fn condition_of(sql: &str) -> Option<&str> {
    const ENCLOSED: [(&str, &str); 6] =
        [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];
    let is_word = |it: char| it.is_alphanumeric() || it == '_' || it == '$' || !it.is_ascii();
    let mut rest = sql;
    loop {
        let enclosed =
            ENCLOSED.iter().find_map(|(open, close)| Some((rest.strip_prefix(open)?, close)));
        rest = match (enclosed, rest.find(|it| !is_word(it))?) {
            (Some((inside, close)), _) => inside.split_once(close)?.1,
            (None, 0) => &rest[1..],
            (None, end) if rest[..end].eq_ignore_ascii_case("where") => {
                return Some(rest[end..].trim());
            }
            (None, end) => &rest[end..],
        };
    }
}

#[cfg(test)]
mod tests {
    use super::condition_of;

    #[test]
    fn the_condition_is_found_past_names_and_comments_that_say_where() {
        let sql =
            "create unique index \"where\" on [a where b](somewhere) /* where */ WHERE(x > 1)";
        assert_eq!(condition_of(sql), Some("(x > 1)"));
        assert_eq!(condition_of("create unique index i on t(a) -- where\n"), None);
    }
}
