//! Whether `cache.memory` bounds the process when the table is far larger.

use anyhow::Result;

use crate::client;
use crate::database::{Database, Kind};
use crate::report::{self, MEBIBYTE, Target, decimal};
use crate::servers::levee::Levee;
use crate::settings::Settings;
use crate::table::Table;
use crate::usage::{peak_resident_bytes, resident_bytes};

const MEMORY_MEBIBYTES: i64 = 32;
const TABLE_TO_MEMORY: f64 = 10.0;
/// Larger than elsewhere, since every row is a miss and misses set the scenario's length.
const JSON_BYTES: usize = 1_000;
const GROWTH_TARGET: Target = Target::AtMost(1.2);

pub async fn run(settings: &Settings) -> Result<()> {
    let mebibytes = settings.scaled(MEMORY_MEBIBYTES);
    let memory = format!("{mebibytes}mb");
    let memory_bytes = mebibytes as f64 * MEBIBYTE;
    let row_count = (memory_bytes * TABLE_TO_MEMORY / JSON_BYTES as f64).ceil();
    let table = Table::items(row_count as i64, JSON_BYTES);

    let mut rows = Vec::new();
    for kind in Kind::BOTH {
        let database = Database::create(kind, &[table], None).await?;
        let levee = Levee::init(settings, &database, table)?.with(&[("cache.memory", &memory)]);
        let server = levee.serve(None).await?;
        eprintln!("Reading {table}");
        let baseline = resident_bytes(&server)?;
        client::read(&server, table, table.keys()).await?;
        let growth = peak_resident_bytes(&server)? - baseline;
        rows.push([
            kind.name().to_owned(),
            decimal(baseline / MEBIBYTE),
            decimal(growth / MEBIBYTE),
            decimal(growth / memory_bytes),
            GROWTH_TARGET.judge(growth / memory_bytes),
        ]);
    }

    report::section(
        "A table larger than the cache",
        &format!(
            "{table}, {TABLE_TO_MEMORY} times a `cache.memory` of {memory}, each read once. \
             Growth is from ready to the peak of resident memory."
        ),
    );
    let headings = ["Database", "When ready, MiB", "Growth, MiB", "Times the setting", "Target"];
    report::table(headings, rows);
    Ok(())
}
