//! Another program changes every row of a cached table in one transaction, under load.
//!
//! An old row is outdated in a strong read sent after the commit, and in any other read sent
//! `max_staleness` after it.

use anyhow::Result;

use super::{MAX_STALENESS, NO_CACHE, OFF, ON, Shop};
use crate::clock::ALWAYS;
use crate::k6::{Answer, Script};
use crate::monitor::Monitor;
use crate::servers::levee::Overrides;
use crate::settings::Settings;
use crate::table::INITIAL_STOCK;
use crate::trial::{self, NONE, Trial, count};
use crate::{admin, clock};

const ROWS: i64 = 200_000;
/// Readers keep to the first rows, as shoppers keep to the popular products.
const POPULAR_ROWS: i64 = 1_000;
const READS_PER_SECOND: u32 = 1_000;
const STRONG_SHARE: f64 = 0.1;

pub async fn run(settings: &Settings) -> Result<()> {
    let shop = Shop::open(settings, ROWS, None).await?;
    let mut trials = [
        import(&shop, INITIAL_STOCK + 1, OFF, NO_CACHE).await?,
        import(&shop, INITIAL_STOCK + 2, ON, &[]).await?,
    ];
    let introduction = format!(
        "One outside transaction changes all of {}, while k6 reads {READS_PER_SECOND} a second of \
         the first {POPULAR_ROWS}, a tenth of them strongly. Off is no cache; on starts with every \
         row cached.",
        shop.table
    );
    trial::present(settings, "import", "An import under load", &introduction, &mut trials)
}

async fn import(
    shop: &Shop,
    new_stock: i64,
    name: &'static str,
    overrides: Overrides<'_>,
) -> Result<Trial> {
    let (server, table) = (shop.serve(overrides, None).await?, shop.table);
    if overrides != NO_CACHE {
        admin::warm(server.address, table).await?;
    }
    let mut importer = shop.database.connect().await?;
    importer.settle().await?;
    let readers = Script::readers(&server, POPULAR_ROWS.min(table.rows), READS_PER_SECOND, None);
    let monitor = Monitor::start(&shop.database).await?;
    let readers = readers.set("STRONG_SHARE", STRONG_SHARE).start().await?;
    clock::sleep(2.0).await;
    let began = clock::now();
    importer.execute(&table.restock_all_sql()).await?;
    let committed = clock::now();
    clock::sleep(MAX_STALENESS + 3.0).await;

    let mut trial = Trial::end(name, readers.start, monitor, [readers.stop().await?]).await?;
    let (after, long_after) = (committed..ALWAYS.end, committed + MAX_STALENESS..ALWAYS.end);
    let is_old = |answer: &Answer| answer.stock < new_stock as f64;
    let last_old = trial
        .answers(&after)
        .filter(|it| is_old(it))
        .map(|it| it.sent - committed)
        .fold(0.0, f64::max);
    trial.show("The import took, s", committed - began);
    trial.judge("Errors", trial.errors(), NONE);
    trial.judge(
        "Outdated rows in strong reads",
        count(trial.answers_to("strong", &after), is_old),
        NONE,
    );
    trial.judge(
        "Outdated rows in other reads",
        count(trial.answers_to("reader", &long_after), is_old),
        NONE,
    );
    trial.show("Last old row after the commit, ms", last_old * 1e3);
    trial.mark("import", began..committed);
    Ok(trial)
}
