//! How soon a new node has a Bloom filter over a large table, while it serves clients.

use anyhow::Result;

use super::{NO_FILTER, OFF, ON};
use crate::admin::{self, FILTER_READY};
use crate::clock;
use crate::database::Database;
use crate::k6::Script;
use crate::monitor::Monitor;
use crate::report::{Target, whole};
use crate::servers::levee::Levee;
use crate::settings::Settings;
use crate::table::ITEMS;
use crate::trial::{self, NONE, Trial, latency};

const KEYS: i64 = 10_000_000;
const READS_PER_SECOND: u32 = 500;
const ABSENT_SHARE: f64 = 0.5;
const GIVE_UP_SECONDS: f64 = 90.0;
const MARGIN_SECONDS: f64 = 2.0;

pub async fn run(settings: &Settings) -> Result<()> {
    let keys = settings.scaled(KEYS);
    let database = Database::counting(&[], None).await?;
    eprintln!("Filling Postgres with {} keys", whole(keys as f64));
    // Narrow rows, and the index last, or the filling would take longer than the scenario.
    let fill = format!(
        "create table {ITEMS} as select generate_series(1, {keys}::bigint) as id;
         alter table {ITEMS} add primary key (id)"
    );
    let mut connection = database.connect().await?;
    connection.execute(&fill).await?;
    connection.settle().await?;
    let levee = Levee::init_with(settings, &database, &["--table", ITEMS])?;

    let on = start(&levee, &database, keys, None).await?;
    let off = start(&levee.with(NO_FILTER), &database, keys, Some(on.seconds())).await?;
    let introduction = format!(
        "A node starts on a table of {} keys, and k6 reads {READS_PER_SECOND} a second as soon as \
         its port opens, half of them absent. Off is no Bloom filter and no null cache.",
        whole(keys as f64)
    );
    trial::present(settings, "filter", "Building a Bloom filter", &introduction, &mut [off, on])
}

/// Waits for the filter, unless given the seconds for which to go without.
async fn start(
    levee: &Levee,
    database: &Database,
    keys: i64,
    unfiltered_seconds: Option<f64>,
) -> Result<Trial> {
    let monitor = Monitor::start(database).await?;
    let launched = clock::now();
    let server = levee.listen(None).await?;
    let readers = Script::readers(&server, keys, READS_PER_SECOND, None);
    let readers = readers.set("ABSENT_SHARE", ABSENT_SHARE).start().await?;
    let built = match unfiltered_seconds {
        Some(seconds) => launched + seconds - MARGIN_SECONDS,
        None => {
            admin::moment_of(server.address, FILTER_READY, 1.0, launched + GIVE_UP_SECONDS).await?
        }
    };
    clock::sleep_until(built + MARGIN_SECONDS).await;

    let name = if unfiltered_seconds.is_some() { OFF } else { ON };
    let mut trial = Trial::end(name, launched, monitor, [readers.stop().await?]).await?;
    if unfiltered_seconds.is_none() {
        trial.judge("From the start to a whole filter, s", built - launched, Target::AtMost(30.0));
    }
    let building = launched..built.min(clock::now());
    trial.judge("Errors", trial.errors(), NONE);
    trial.show("p99 meanwhile, ms", latency(trial.answers(&building), 0.99));
    trial.mark("building", building);
    Ok(trial)
}
