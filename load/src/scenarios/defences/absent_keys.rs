//! Penetration: a flood of distinct keys that do not exist.

use anyhow::Result;

use super::{NO_FILTER, OFF, ON, Shop};
use crate::clock::{self, ALWAYS};
use crate::k6::Script;
use crate::monitor::Monitor;
use crate::report::{MEBIBYTE, Target, whole};
use crate::servers::levee::Overrides;
use crate::settings::Settings;
use crate::sweep::Sweep;
use crate::trial::{self, NONE, Trial};
use crate::usage::resident_bytes;
use crate::{admin, client};

const ROWS: i64 = 100_000;
const ABSENT_KEYS: i64 = 1_000_000;
const READS_PER_SECOND: u32 = 200;
const LONGEST_FLOOD_SECONDS: u32 = 180;
/// Flat, in MiB: remembering even four bytes of each key would take as much.
const GROWTH_TARGET: Target = Target::AtMost(4.0);

pub async fn run(settings: &Settings) -> Result<()> {
    let shop = Shop::open(settings, ROWS, None).await?;
    let keys = settings.scaled(ABSENT_KEYS);
    let mut trials =
        [flood(&shop, keys, OFF, NO_FILTER).await?, flood(&shop, keys, ON, &[]).await?];
    let introduction = format!(
        "wrk asks for {} distinct absent keys, while k6 reads {READS_PER_SECOND} a second of {}, \
         all cached. Off is no Bloom filter and no null cache.",
        whole(keys as f64),
        shop.table
    );
    trial::present(settings, "absent-keys", "A flood of absent keys", &introduction, &mut trials)
}

async fn flood(
    shop: &Shop,
    keys: i64,
    name: &'static str,
    overrides: Overrides<'_>,
) -> Result<Trial> {
    let (server, table) = (shop.serve(overrides, None).await?, shop.table);
    admin::warm(server.address, table).await?;
    let monitor = Monitor::start(&shop.database).await?;
    let readers = Script::readers(&server, table.rows, READS_PER_SECOND, None).start().await?;
    clock::sleep(1.5).await;

    let sweep = Sweep {
        first_key: table.rows + 1,
        status: 404,
        requests: Some(keys),
        // Twice the range, so that no key comes round again.
        ..Sweep::over(2 * keys, LONGEST_FLOOD_SECONDS)
    };
    let (began, resident) = (clock::now(), resident_bytes(&server)?);
    let swept = sweep.run(&server, None).await?;
    let (ended, growth) = (clock::now(), resident_bytes(&server)? - resident);
    clock::sleep(1.0).await;

    let mut trial = Trial::end(name, readers.start, monitor, [readers.stop().await?]).await?;
    trial.mark("flood, with the defence on", began..ended);
    trial.judge("Absent keys answered", swept.answers, Target::AtLeast(keys as f64));
    trial.show("Absent keys a second", swept.answers / swept.seconds);
    trial.judge("Queries", trial.queries(&ALWAYS), Target::AtMost(200.0));
    trial.judge("Errors", swept.errors + trial.errors(), NONE);
    let evicted = client::read(&server, table, table.keys()).await?;
    trial.judge("Rows no longer cached", evicted as f64, NONE);
    trial.judge("Growth of resident memory, MiB", growth / MEBIBYTE, GROWTH_TARGET);
    Ok(trial)
}
