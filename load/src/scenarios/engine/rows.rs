//! Cached rows read through database 16, beside the same bytes under the same keys in Valkey.

use anyhow::{Context, Result};

use super::benchmark::Load;
use super::contender::{Contender, Side};
use super::rates::{self, Rates};
use super::{data, set_get};
use crate::database::{Database, Kind};
use crate::machine::Cores;
use crate::servers::levee::Levee;
use crate::settings::Settings;
use crate::table::{ITEMS, Table};

const ROWS: i64 = 10_000;
const JSON_BYTES: usize = 300;
const ROW_DATABASE: u8 = 16;
/// The benchmark program's numbers have twelve digits, so a 1 before them makes a proper integer.
const FIRST_ID: i64 = 1_000_000_000_000;

pub async fn run(settings: &Settings) -> Result<()> {
    let name = |pipeline| format!("GET of a row, {}", set_get::describe(pipeline));
    let mut pipelines = Vec::from(set_get::PIPELINES);
    pipelines.retain(|&(pipeline, ..)| settings.selects(&name(pipeline)));
    if pipelines.is_empty() {
        return Ok(());
    }

    let cores = Cores::choose()?;
    let table = Table::items(settings.scaled(ROWS), JSON_BYTES);
    let database = Database::create(Kind::Sqlite, &[table], None).await?;
    let renumber = format!("update {ITEMS} set id = id - 1 + {FIRST_ID}");
    database.connect().await?.execute(&renumber).await?;
    let configuration = Levee::init(settings, &database, table)?;
    let mut levee = Contender::levee(&configuration, Some(cores.server)).await?;
    levee.database = ROW_DATABASE;
    let pair = [levee, Contender::start(settings, Side::Valkey, Some(cores.server)).await?];
    warm_and_copy(&pair, table).await?;

    let mut rows = Vec::new();
    for (pipeline, requests, _) in pipelines {
        let template = format!("GET {ITEMS}:1?");
        let load = Load::new(&template, table.rows, pipeline, settings.scaled(requests));
        rates::expect_same_answer(&pair, &load).await?;
        let round = async |side| load.offer(&pair[side as usize], cores.load).await;
        rows.push(Rates::measure(settings, round).await?.row(&name(pipeline), None));
    }
    let introduction = format!("{table} of JSON and a longer key, from SQLite, picked at random.");
    rates::print("Rows through database 16", &introduction, rows);
    Ok(())
}

async fn warm_and_copy([levee, valkey]: &[Contender; 2], table: Table) -> Result<()> {
    let mut connection = levee.connect().await?;
    let mut copies = Vec::new();
    for id in FIRST_ID..FIRST_ID + table.rows {
        let key = format!("{ITEMS}:{id}");
        let row: Option<String> = redis::cmd("GET").arg(&key).query_async(&mut connection).await?;
        let mut set = redis::cmd("SET");
        set.arg(&key).arg(row.with_context(|| format!("Levee has no {key}"))?);
        copies.push(set);
    }
    data::send(valkey, copies.into_iter()).await
}
