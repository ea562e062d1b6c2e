//! A large cache: hits on a million rows, and what a cached row costs in memory.
//!
//! The rows come from Postgres, since SQLite's page caches would count as Levee's memory.

use anyhow::Result;

use crate::client;
use crate::database::{Database, Kind};
use crate::machine::Cores;
use crate::report::{self, MEBIBYTE, Target, decimal, whole};
use crate::servers::Server;
use crate::servers::levee::Levee;
use crate::settings::Settings;
use crate::table::{Table, key_bytes};
use crate::usage::resident_bytes;
use crate::wrk::{self, Workload};

const MEMORY: &str = "1gb";
/// Rows, and the bytes of JSON in each.
const MILLION: (i64, usize) = (1_000_000, 300);
const OTHER_SIZES: [(i64, usize); 3] = [(200_000, 100), (100_000, 1_000), (50_000, 4_000)];
/// Read before the baseline is taken, so that connections and code are not charged to the rows.
const PRIMING_ROWS: i64 = 1_000;
const OVERHEAD_TARGET: Target = Target::AtMost(100.0);

/// A Levee that holds the whole of a table.
struct Filled {
    table: Table,
    growth_bytes: f64,
    overhead_bytes: f64,
    // Dropped in this order.
    server: Server,
    _levee: Levee,
    _database: Database,
}

impl Filled {
    async fn new(settings: &Settings, size: (i64, usize), core: usize) -> Result<Self> {
        let table = Table::items(settings.scaled(size.0), size.1);
        // Postgres may use any core, which shortens the filling.
        let database = Database::create(Kind::Postgres, &[table], None).await?;
        let levee = Levee::init(settings, &database, table)?.with(&[("cache.memory", MEMORY)]);
        let server = levee.serve(Some(core)).await?;

        eprintln!("Reading {table}");
        let primed = settings.scaled(PRIMING_ROWS);
        let measured_keys = primed + 1..=table.rows;
        client::read(&server, table, 1..=primed).await?;
        let baseline = resident_bytes(&server)?;
        client::read(&server, table, measured_keys.clone()).await?;
        let growth_bytes = resident_bytes(&server)? - baseline;
        // An evicted row would make the others look cheaper.
        client::expect_hits(&server, table).await?;

        let payload_bytes: usize = measured_keys.map(|key| key_bytes(key) + table.json_bytes).sum();
        Ok(Self {
            table,
            growth_bytes,
            overhead_bytes: (growth_bytes - payload_bytes as f64) / (table.rows - primed) as f64,
            server,
            _levee: levee,
            _database: database,
        })
    }

    fn into_row(self) -> [String; 4] {
        [
            self.table.to_string(),
            decimal(self.growth_bytes / MEBIBYTE),
            whole(self.overhead_bytes),
            OVERHEAD_TARGET.judge(self.overhead_bytes),
        ]
    }
}

pub async fn run(settings: &Settings) -> Result<()> {
    let cores = Cores::choose()?;
    let million = Filled::new(settings, MILLION, cores.server).await?;
    let workload = Workload::new(settings, million.table, cores.load)?;
    let mut samples = Vec::new();
    for _ in 0..settings.rounds {
        samples.push(workload.measure(&million.server, None).await?);
    }
    report::section(
        "A million rows",
        &format!("{} `cache.memory` is {MEMORY}.", workload.describe()),
    );
    wrk::print_table([("Levee on Postgres", &samples[..])]);

    let mut rows = vec![million.into_row()];
    for size in OTHER_SIZES {
        rows.push(Filled::new(settings, size, cores.server).await?.into_row());
    }
    report::section(
        "Memory per cached row",
        "The growth of resident memory while each row is read once, in a new process for each size.",
    );
    let headings = ["Table", "Growth, MiB", "Bytes per row beyond key and JSON", "Target"];
    report::table(headings, rows);
    Ok(())
}
