//! How long a cached row outlives a commit by another program.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::client::{self, Client};
use crate::database::{Database, Kind};
use crate::report::{self, Target, decimal, whole};
use crate::servers::levee::Levee;
use crate::settings::Settings;
use crate::statistics::{median, percentile};
use crate::table::{INITIAL_STOCK, Table};

/// One for each row.
const COMMITS: i64 = 1_000;
const JSON_BYTES: usize = 300;
/// Twice the default `poll_interval`, so that commits fall on every phase of the poll alike.
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);
const MEDIAN_TARGET: Target = Target::AtMost(10.0);
const P99_TARGET: Target = Target::AtMost(50.0);

pub async fn run(settings: &Settings) -> Result<()> {
    let table = Table::items(settings.scaled(COMMITS), JSON_BYTES);
    let mut rows = Vec::new();
    for kind in Kind::BOTH {
        let delays = delays_in_milliseconds(settings, kind, table).await?;
        let (p50, p99) = (median(delays.clone()), percentile(delays.clone(), 0.99));
        rows.push([
            kind.name().to_owned(),
            decimal(p50),
            MEDIAN_TARGET.judge(p50),
            decimal(p99),
            P99_TARGET.judge(p99),
            decimal(percentile(delays, 1.0)),
        ]);
    }
    report::section(
        "Freshness",
        &format!(
            "From the return of an outside commit until a GET shows it, over {} commits to \
             cached rows at random moments.",
            whole(table.rows as f64)
        ),
    );
    let headings = ["Database", "Median, ms", "Target", "p99, ms", "Target", "Longest, ms"];
    report::table(headings, rows);
    Ok(())
}

async fn delays_in_milliseconds(settings: &Settings, kind: Kind, table: Table) -> Result<Vec<f64>> {
    let database = Database::create(kind, &[table], None).await?;
    let levee = Levee::init(settings, &database, table)?;
    let server = levee.serve(None).await?;
    client::warm(&server, table).await?;
    let mut writer = database.connect().await?;
    let mut reader = Client::connect(server.address).await?;

    eprintln!("Timing commits");
    let mut delays = Vec::new();
    for key in table.keys() {
        // An uncached row would show its change at once, and prove nothing.
        let before = reader.get_row(table, key, INITIAL_STOCK).await?;
        ensure!(before.hit, server.failure("dropped an unchanged row"));
        // tokio's timer would round the pause to whole milliseconds.
        std::thread::sleep(LONGEST_PAUSE.mul_f64(rand::random()));
        writer.update_row(&table.restock_sql(), key).await?;
        let delay = time_until_restocked(&mut reader, table, key).await;
        let delay = delay.with_context(|| server.failure("did not show a commit"))?;
        delays.push(delay.as_secs_f64() * 1e3);
    }
    Ok(delays)
}

async fn time_until_restocked(reader: &mut Client, table: Table, key: i64) -> Result<Duration> {
    let committed = Instant::now();
    let (path, restocked) = (table.path(key), table.json(key, INITIAL_STOCK + 1));
    loop {
        let response = reader.get(&path).await?;
        if response.body() == restocked.as_bytes() {
            return Ok(committed.elapsed());
        }
        ensure!(
            response.status == 200 && committed.elapsed() < GIVE_UP_AFTER,
            "after {:?} the answer is:\n{}",
            committed.elapsed(),
            String::from_utf8_lossy(&response.bytes)
        );
    }
}
