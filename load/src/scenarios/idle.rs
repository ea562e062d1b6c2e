//! What polling the change log costs while nobody reads or writes.

use anyhow::Result;

use crate::client;
use crate::database::{Database, Kind};
use crate::report::{self, percent};
use crate::servers::levee::Levee;
use crate::settings::Settings;
use crate::statistics::median;
use crate::table::Table;
use crate::usage::CpuMeter;

const ROWS: i64 = 10_000;
const JSON_BYTES: usize = 300;
/// How many tables the change log covers.
const WATCHED: [usize; 2] = [1, 100];

pub async fn run(settings: &Settings) -> Result<()> {
    let table = Table::items(settings.scaled(ROWS), JSON_BYTES);
    let mut rows = Vec::new();
    for (kind, watched) in Kind::BOTH.into_iter().flat_map(|kind| WATCHED.map(|it| (kind, it))) {
        let database = Database::create(kind, &[table], None).await?;
        let mut connection = database.connect().await?;
        for number in 1..watched {
            let name = format!("other_{number}").leak();
            connection.execute(&Table { name, rows: 1, ..table }.create_sql()).await?;
        }
        connection.settle().await?;
        drop(connection);
        let levee = Levee::init_with(settings, &database, &["--all"])?;
        let server = levee.serve(None).await?;
        client::warm(&server, table).await?;

        eprintln!("Idling");
        let (mut levee_shares, mut database_shares) = (Vec::new(), Vec::new());
        for _ in 0..settings.rounds {
            let levee_meter = CpuMeter::start([&server])?;
            let database_meter = CpuMeter::start(database.server())?;
            tokio::time::sleep(settings.duration()).await;
            levee_shares.push(levee_meter.share()?);
            database_shares.push(database_meter.share()?);
        }
        // Had the polling stopped, the rows would have lost its trust.
        client::expect_hits(&server, table).await?;
        rows.push([
            kind.name().to_owned(),
            watched.to_string(),
            percent(median(levee_shares)),
            match database.server() {
                Some(_) => percent(median(database_shares)),
                None => "none".to_owned(),
            },
        ]);
    }
    report::section(
        "Idle polling",
        &format!("The share of one core in use, with {table} cached and no traffic."),
    );
    report::table(["Database", "Watched tables", "Levee", "Database server"], rows);
    Ok(())
}
