//! Reading the change log by snapshot.
//!
//! Log rows become visible in commit order, not id order, so the cursor is the last snapshot. A
//! row is new if its transaction began after that snapshot, or was running then and has finished.

use std::collections::HashMap;

use serde_json::value::RawValue;
use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Row as _};

use crate::database::changes::{LoggedChange, MAX_ROWS_PER_READ};
use crate::database::{Changes, Error};
use crate::schema::scalar_text;

#[derive(Default)]
pub struct Cursor {
    snapshot: Option<Snapshot>,
    /// Transactions that were prepared before the first read. A crash or a failover empties the
    /// log and leaves them to be committed, with no trace there.
    prepared: Vec<u32>,
}

/// Which transactions had not finished at some moment: these, and all from `next` on.
#[derive(Debug, PartialEq, Eq)]
struct Snapshot {
    next: u64,
    running: Vec<u64>,
}

impl Snapshot {
    /// Reads `xmin:xmax:xip,xip`.
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(':').skip(1);
        let next = fields.next()?.parse().ok()?;
        let running = fields.next()?.split_terminator(',').map(|xid| xid.parse().ok());
        let running = running.collect::<Option<_>>()?;
        Some(Self { next, running })
    }

    /// `xid` is the low half of a recent transaction's id.
    fn has_finished(&self, xid: u32) -> bool {
        let has_begun = (self.next as u32).wrapping_sub(xid).cast_signed() > 0;
        has_begun && self.running.iter().all(|&running| running as u32 != xid)
    }

    /// Whether rows of transactions up to `trimmed` may include some that are new as of `now`.
    fn may_have_missed(&self, trimmed: u64, now: &Self) -> bool {
        let mut finished = self.running.iter().filter(|xid| !now.running.contains(xid));
        trimmed >= self.next || finished.any(|&xid| trimmed >= xid)
    }
}

/// One row for each relation among the log rows in `source`, and one for their gap markers.
fn summary(source: &str) -> String {
    format!(
        "select relation::text, max(trimmed::text::bigint) as trimmed, \
             case when count(*) <= {MAX_ROWS_PER_READ} and bool_and(coalesce(old, new) is not null) \
                 then json_agg(json_build_array(old, new))::text end as versions \
         from ({source}) as log group by relation"
    )
}

pub async fn changes_since(
    wire: &mut PgConnection,
    Cursor { snapshot: cursor, prepared }: &mut Cursor,
) -> Result<Changes, Error> {
    if cursor.is_none() {
        let sql = "select transaction::text::bigint from pg_prepared_xacts \
                   where database = current_database()";
        let xids: Vec<i64> = sqlx::query_scalar(sql).fetch_all(&mut *wire).await?;
        *prepared = xids.into_iter().map(|xid| xid as u32).collect();
    }
    // One statement, so that the rows are exactly those that the returned snapshot sees.
    let new_rows = summary(
        "select * from levee.change_log \
         where xid >= $1::xid8 and xid < pg_snapshot_xmax(pg_current_snapshot()) \
         union all \
         select * from levee.change_log where xid = any (array( \
             select running from unnest($2::xid8[]) as running \
             where pg_visible_in_snapshot(running, pg_current_snapshot())))",
    );
    let sql = format!(
        "select pg_current_snapshot()::text as snapshot, changes.* \
         from (select) as always left join ({new_rows}) as changes on true"
    );
    let running = cursor.iter().flat_map(|old| &old.running).map(u64::to_string);
    let rows = sqlx::query(AssertSqlSafe(sql))
        .bind(cursor.as_ref().map(|old| old.next.to_string()))
        .bind(running.collect::<Vec<_>>())
        .fetch_all(wire)
        .await?;

    let now = rows.first().and_then(|row| Snapshot::parse(row.try_get("snapshot").ok()?));
    let (Some(old), Some(now)) = (std::mem::replace(cursor, now), cursor.as_ref()) else {
        return Ok(Changes::Unknown);
    };
    let (changes, trimmed) = decode(&rows)?;
    let gap = now.next < old.next || trimmed.is_some_and(|xid| old.may_have_missed(xid, now));
    let finished = prepared.extract_if(.., |xid| now.has_finished(*xid)).count();
    Ok(if gap || finished > 0 { Changes::Unknown } else { changes })
}

pub async fn own_changes(wire: &mut PgConnection) -> Result<Changes, Error> {
    let sql = summary("select * from levee.own_changes()");
    // A write of a thousand rows is logged as its table, long before it could trim its own.
    Ok(decode(&sqlx::query(AssertSqlSafe(sql)).fetch_all(wire).await?)?.0)
}

/// The changes in the rows of a [`summary`], and the greatest xid that was trimmed.
fn decode(rows: &[PgRow]) -> Result<(Changes, Option<u64>), Error> {
    let mut relations = HashMap::new();
    let mut trimmed = None;
    for row in rows {
        trimmed = trimmed.max(row.try_get::<Option<i64>, _>("trimmed")?);
        if let Some(relation) = row.try_get("relation")? {
            let versions: Option<&str> = row.try_get("versions")?;
            relations.insert(relation, versions.and_then(logged_changes));
        }
    }
    Ok((Changes::Known(relations), trimmed.map(i64::cast_unsigned)))
}

fn logged_changes(json: &str) -> Option<Vec<LoggedChange>> {
    let versions: Vec<[Option<HashMap<String, &RawValue>>; 2]> = serde_json::from_str(json).ok()?;
    let text = |value: &RawValue| match value.get() {
        "null" => None,
        json => scalar_text(value).or_else(|| Some(json.to_owned())),
    };
    let row = |row: HashMap<_, _>| row.into_iter().map(|(name, it)| (name, text(it))).collect();
    Some(versions.into_iter().map(|change| change.map(|version| version.map(row))).collect())
}

#[cfg(test)]
mod tests {
    use super::Snapshot;

    #[test]
    fn a_trim_is_a_gap_only_if_it_may_have_taken_unread_rows() {
        let snapshot = |text| Snapshot::parse(text).unwrap();
        let old = snapshot("10:100:10,50");
        assert!(old.may_have_missed(100, &snapshot("10:200:10,50")));
        assert!(!old.may_have_missed(99, &snapshot("10:200:10,50")));
        assert!(old.may_have_missed(50, &snapshot("10:200:10")));
        assert!(!old.may_have_missed(49, &snapshot("10:200:10")));
        assert!(old.may_have_missed(10, &snapshot("200:200:")));
    }
}
