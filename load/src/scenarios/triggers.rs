//! What the change log costs writers: the same writes on twin tables, of which one is watched.
//!
//! No Levee is running, so the figures are those of the triggers and their trimming alone.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::database::{Connection, Database, Kind};
use crate::report::{self, decimal, whole};
use crate::servers::levee::Levee;
use crate::settings::Settings;
use crate::statistics::median;
use crate::table::Table;

const ROWS: i64 = 200_000;
/// Narrow rows are cheap to write, which is the worst case for the triggers.
const JSON_BYTES: usize = 100;
/// The four kinds of single-row update share one `--seconds`.
const WINDOWS_PER_DURATION: u32 = 4;

struct Writers {
    count: usize,
    /// The statement that sets whether a commit waits for the disk, less its value.
    set_durability: &'static str,
    durabilities: [&'static str; 2],
}

impl Writers {
    fn of(kind: Kind) -> Self {
        match kind {
            // Several, or waiting for each round trip would hide the server's work.
            Kind::Postgres => Self {
                count: 8,
                set_durability: "set synchronous_commit",
                durabilities: ["on", "off"],
            },
            Kind::Sqlite => Self {
                count: 1,
                set_durability: "pragma synchronous",
                durabilities: ["full", "normal"],
            },
        }
    }
}

pub async fn run(settings: &Settings) -> Result<()> {
    let twins @ [_, watched] = ["plain", "watched"].map(|name| Table {
        name,
        rows: settings.scaled(ROWS),
        json_bytes: JSON_BYTES,
    });
    let window = settings.duration() / WINDOWS_PER_DURATION;
    let (mut single_rows, mut bulk_rows) = (Vec::new(), Vec::new());
    for kind in Kind::BOTH {
        let database = Database::create(kind, &twins, None).await?;
        Levee::init(settings, &database, watched)?;
        let writers = Writers::of(kind);
        for durability in writers.durabilities {
            let setting = format!("{} = {durability}", writers.set_durability);
            let name = format!("{}, `{setting}`", kind.name());
            eprintln!("Updating single rows: {name}");
            let mut connections = connect(&database, writers.count, &setting).await?;
            // Not counted: the first writes also prepare statements and grow the write-ahead log.
            updates_per_second(&mut connections, watched, window).await?;
            let measure = async |table| updates_per_second(&mut connections, table, window).await;
            let rates = compare(settings, twins, measure).await?;
            single_rows.push(row(format!("{name}, {} writing", writers.count), rates));
        }

        eprintln!("Updating whole tables");
        let mut connection = database.connect().await?;
        let measure = async |table| bulk_milliseconds(&mut connection, table).await;
        let times = compare(settings, twins, measure).await?;
        bulk_rows.push(row(kind.name().to_owned(), times));
    }

    report::section(
        "What the triggers cost writers",
        &format!(
            "Twin tables of {watched}, one with the change log. Each single-row update is a \
             prepared statement and a transaction of its own, counted over {window:?} a round. \
             SQLite is in WAL mode."
        ),
    );
    let headings = |first| [first, "Without triggers", "With triggers", "Ratio"];
    report::table(headings("Single-row updates per second"), single_rows);
    report::table(headings("One update of every row, ms"), bulk_rows);
    Ok(())
}

async fn connect(database: &Database, count: usize, setting: &str) -> Result<Vec<Connection>> {
    try_join_all((0..count).map(async |_| {
        let mut connection = database.connect().await?;
        connection.execute(setting).await?;
        Ok(connection)
    }))
    .await
}

/// The median of `measure` on each twin.
async fn compare(
    settings: &Settings,
    twins: [Table; 2],
    mut measure: impl AsyncFnMut(Table) -> Result<f64>,
) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for twin in settings.turns(twins.len()) {
        samples[twin].push(measure(twins[twin]).await?);
        // SQLite's calls never yield, and Ctrl-C is noticed only when this task does.
        tokio::task::yield_now().await;
    }
    Ok(samples.map(median))
}

async fn updates_per_second(
    connections: &mut [Connection],
    table: Table,
    window: Duration,
) -> Result<f64> {
    let sql = table.restock_sql();
    let started = Instant::now();
    let writers = connections.iter_mut().map(async |connection| {
        let mut updates = 0_u32;
        while started.elapsed() < window {
            let key = rand::random_range(table.keys());
            connection.update_row(&sql, key).await?;
            updates += 1;
        }
        anyhow::Ok(updates)
    });
    let updates: u32 = try_join_all(writers).await?.into_iter().sum();
    Ok(f64::from(updates) / started.elapsed().as_secs_f64())
}

async fn bulk_milliseconds(connection: &mut Connection, table: Table) -> Result<f64> {
    connection.settle().await?;
    let started = Instant::now();
    connection.execute(&table.restock_all_sql()).await?;
    Ok(started.elapsed().as_secs_f64() * 1e3)
}

fn row(name: String, [without, with]: [f64; 2]) -> [String; 4] {
    [name, whole(without), whole(with), decimal(with / without)]
}
