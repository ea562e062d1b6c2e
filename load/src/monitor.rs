//! What Postgres itself sees over time: reads of the table, and connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use sqlx::PgConnection;
use tokio::task::JoinHandle;

use crate::clock;
use crate::database::{Database, RUNNER, connect_to_postgres};
use crate::table::ITEMS;

const INTERVAL_SECONDS: f64 = 0.025;
const LOOK: &str = "select
    (select stats_reset::text from pg_stat_statements_info),
    coalesce(sum(calls), 0)::float8, coalesce(sum(rows), 0)::float8,
    (select count(*)::float8 from pg_stat_activity
     where backend_type = 'client backend' and application_name <> $2)
    from pg_stat_statements where query ilike 'select%' and query ~ $1";

pub struct Sample {
    pub at: f64,
    /// Selects on the table that ended since the sample before.
    pub queries: f64,
    /// What those returned.
    pub rows: f64,
    /// All but the runner's own.
    pub connections: f64,
}

/// Samples in the background, and outlasts an outage of the database.
pub struct Monitor {
    stopping: Arc<AtomicBool>,
    task: JoinHandle<Result<Vec<Sample>>>,
}

impl Monitor {
    pub async fn start(database: &Database) -> Result<Self> {
        let mut sampler = Sampler {
            url: database.url(),
            connection: None,
            counted_since: String::new(),
            totals: (0.0, 0.0),
        };
        sampler.sample().await?;
        let stopping = Arc::new(AtomicBool::new(false));
        let told_to_stop = Arc::clone(&stopping);
        let task = tokio::spawn(async move {
            let mut samples = Vec::new();
            while !told_to_stop.load(Relaxed) {
                // The counter is cumulative, so the next sample makes up for a failed one.
                samples.extend(sampler.sample().await);
                clock::sleep(INTERVAL_SECONDS).await;
            }
            samples.push(sampler.sample().await?);
            Ok(samples)
        });
        Ok(Self { stopping, task })
    }

    pub async fn finish(self) -> Result<Vec<Sample>> {
        self.stopping.store(true, Relaxed);
        self.task.await?.context("cannot read Postgres's statistics")
    }
}

struct Sampler {
    url: String,
    connection: Option<PgConnection>,
    counted_since: String,
    /// Calls and rows.
    totals: (f64, f64),
}

impl Sampler {
    async fn sample(&mut self) -> Result<Sample> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => connect_to_postgres(&self.url).await?,
        };
        let look = sqlx::query_as(LOOK).bind(format!(r"\m{ITEMS}\M")).bind(RUNNER);
        let (counted_since, calls, rows, connections): (String, f64, f64, f64) =
            look.fetch_one(&mut connection).await?;
        // A crash starts the count again from zero.
        let before = if counted_since == self.counted_since { self.totals } else { (0.0, 0.0) };
        (self.connection, self.counted_since, self.totals) =
            (Some(connection), counted_since, (calls, rows));
        Ok(Sample {
            at: clock::now(),
            queries: calls - before.0,
            rows: rows - before.1,
            connections,
        })
    }
}
