//! An outside SQL client: the other program that writes to the database.

use std::sync::LazyLock;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};
use tokio::runtime::{Builder, Runtime};

use super::PATIENCE;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build().unwrap()
});

/// One connection, for transactions and settings that outlast a statement.
pub struct Session(Option<Link>);

enum Link {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl Session {
    #[track_caller]
    pub fn open(url: &str) -> Self {
        Self::try_open(url).unwrap_or_else(|error| panic!("cannot connect to {url}: {error}"))
    }

    pub fn try_open(url: &str) -> sqlx::Result<Self> {
        let link = if url.starts_with("sqlite:") {
            let options: SqliteConnectOptions = url.parse()?;
            let options = options.create_if_missing(true).busy_timeout(PATIENCE);
            Link::Sqlite(RUNTIME.block_on(SqliteConnection::connect_with(&options))?)
        } else {
            Link::Postgres(RUNTIME.block_on(PgConnection::connect(url))?)
        };
        Ok(Self(Some(link)))
    }

    /// Runs one or more statements, and returns the first column of their rows as text.
    pub fn try_execute(&mut self, sql: &str) -> sqlx::Result<Vec<String>> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql));
        let link = self.0.as_mut().expect("the link is only taken on drop");
        let values = async {
            match link {
                Link::Postgres(link) => first_column(&query.fetch_all(link).await?),
                Link::Sqlite(link) => first_column(&query.fetch_all(link).await?),
            }
        };
        RUNTIME
            .block_on(async { tokio::time::timeout(PATIENCE * 2, values).await })
            .unwrap_or_else(|_| panic!("no answer to: {sql}"))
    }

    #[track_caller]
    pub fn execute(&mut self, sql: &str) -> Vec<String> {
        match self.try_execute(sql) {
            Ok(values) => values,
            Err(error) => panic!("{error}\nin: {sql}"),
        }
    }

    /// Commits about `changes` row changes, in transactions small enough to be logged row by row.
    /// They add to the stock of products 501 to 1,000, which must exist.
    pub fn churn(&mut self, changes: usize) {
        for _ in 0..changes.div_ceil(500) {
            self.execute("update products set stock = stock + 1 where id between 501 and 1000");
        }
    }
}

impl Drop for Session {
    /// Waits for the close, so that locks and files are free when the test goes on.
    fn drop(&mut self) {
        // Closing fails when a test has crashed the server.
        let _ = match self.0.take() {
            Some(Link::Postgres(link)) => RUNTIME.block_on(link.close()),
            Some(Link::Sqlite(link)) => RUNTIME.block_on(link.close()),
            None => Ok(()),
        };
    }
}

fn first_column<R: Row>(rows: &[R]) -> sqlx::Result<Vec<String>>
where
    usize: sqlx::ColumnIndex<R>,
    for<'r> Option<String>: sqlx::Decode<'r, R::Database>,
{
    let text = |row: &R| row.try_get_unchecked::<Option<String>, _>(0);
    rows.iter()
        .filter(|row| !row.is_empty())
        .map(|row| Ok(text(row)?.unwrap_or_else(|| "null".into())))
        .collect()
}
