//! Avalanche: rows that were warmed together expire together, while all of them are being read.

use anyhow::Result;

use super::{OFF, ON, Shop};
use crate::k6::Script;
use crate::monitor::Monitor;
use crate::report::Target;
use crate::servers::levee::Overrides;
use crate::settings::Settings;
use crate::sweep::Sweep;
use crate::trial::{self, NONE, Trial};
use crate::{admin, clock};

const ROWS: i64 = 100_000;
const TTL_SECONDS: u32 = 8;
const READS_PER_SECOND: u32 = 500;
/// Short enough to read every row within one `ttl`, and long enough to leave CPU to spare.
const PAUSE_MILLISECONDS: u32 = 2;
const SETTLING_SECONDS: f64 = 1.0;
const UNDEFENDED: Overrides = &[("cache.expiry", "mutex"), ("cache.ttl_jitter", "0")];

pub async fn run(settings: &Settings) -> Result<()> {
    let shop = Shop::open(settings, ROWS, None).await?;
    let mut trials = [expire(&shop, OFF, UNDEFENDED).await?, expire(&shop, ON, &[]).await?];
    let introduction = format!(
        "{} are warmed with a `ttl` of {TTL_SECONDS} s. wrk reads them all in turn, and k6 times \
         {READS_PER_SECOND} random reads a second. The first `ttl` is calm and the second is the \
         stress. Off is `expiry = \"mutex\"` with no jitter; misses are batched in both.",
        shop.table
    );
    trial::present(settings, "mass-expiry", "Keys that expire together", &introduction, &mut trials)
}

async fn expire(shop: &Shop, name: &'static str, overrides: Overrides<'_>) -> Result<Trial> {
    let (table, ttl) = (shop.table, format!("{TTL_SECONDS}s"));
    let server = shop.serve(&[&[("cache.ttl", ttl.as_str())], overrides].concat(), None).await?;
    let first_due = clock::now() + f64::from(TTL_SECONDS);
    admin::warm(server.address, table).await?;
    let monitor = Monitor::start(&shop.database).await?;
    let readers = Script::readers(&server, table.rows, READS_PER_SECOND, None).start().await?;
    let calm = readers.start + SETTLING_SECONDS..first_due;
    let stress = first_due..first_due + f64::from(TTL_SECONDS);

    let seconds = (stress.end - clock::now()).ceil() as u32;
    let sweep =
        Sweep { pause_milliseconds: PAUSE_MILLISECONDS, ..Sweep::over(table.rows, seconds) };
    let swept = sweep.run(&server, None).await?;

    let mut trial = Trial::end(name, readers.start, monitor, [readers.stop().await?]).await?;
    trial.show("wrk: reads a second", swept.answers / swept.seconds);
    // A row that nobody reads is not loaded again, so the divisor is what Postgres sent.
    let (queries, reloaded) = (trial.queries(&stress), trial.rows(&stress));
    trial.judge("Rows loaded again", reloaded, Target::AtLeast(table.rows as f64));
    trial.show("Queries for them", queries);
    let keys = reloaded.min(table.rows as f64);
    trial.judge("Queries per 10 keys", 10.0 * queries / keys, Target::AtMost(1.0));
    trial.judge("Errors", swept.errors + trial.errors(), NONE);
    trial.judge_p99("reader", &calm, &stress);
    trial.mark("past the ttl", stress);
    Ok(trial)
}
