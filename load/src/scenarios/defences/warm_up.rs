//! How fast a warm-up job fills a cold cache that is serving clients.

use anyhow::Result;

use super::{OFF, ON, Shop};
use crate::clock::ALWAYS;
use crate::k6::{Outcome, Script};
use crate::monitor::Monitor;
use crate::report::Target;
use crate::settings::Settings;
use crate::trial::{self, NONE, Trial, count, latency};
use crate::{admin, clock};

const ROWS: i64 = 500_000;
const READS_PER_SECOND: u32 = 500;
const MARGIN_SECONDS: f64 = 2.0;

pub async fn run(settings: &Settings) -> Result<()> {
    let shop = Shop::open(settings, ROWS, None).await?;
    let on = serve_cold(&shop, None).await?;
    let off = serve_cold(&shop, Some(on.seconds())).await?;
    let introduction = format!(
        "POST /admin/warm loads {}, while k6 reads {READS_PER_SECOND} of them a second. Off is no \
         warm-up.",
        shop.table
    );
    trial::present(settings, "warm-up", "A warm-up under load", &introduction, &mut [off, on])
}

/// Warms the cache, unless given the seconds for which to go without.
async fn serve_cold(shop: &Shop, unwarmed_seconds: Option<f64>) -> Result<Trial> {
    let (server, table) = (shop.serve(&[], None).await?, shop.table);
    let monitor = Monitor::start(&shop.database).await?;
    let readers = Script::readers(&server, table.rows, READS_PER_SECOND, None).start().await?;
    clock::sleep(MARGIN_SECONDS).await;
    let began = clock::now();
    match unwarmed_seconds {
        Some(seconds) => clock::sleep(seconds - 2.0 * MARGIN_SECONDS).await,
        None => admin::warm(server.address, table).await?,
    }
    let job = began..clock::now();
    clock::sleep(MARGIN_SECONDS).await;

    let name = if unwarmed_seconds.is_some() { OFF } else { ON };
    let mut trial = Trial::end(name, readers.start, monitor, [readers.stop().await?]).await?;
    if unwarmed_seconds.is_none() {
        let rate = table.rows as f64 / (job.end - job.start);
        trial.judge("Rows warmed a second", rate, Target::AtLeast(100_000.0));
    }
    trial.judge("Errors", trial.errors(), NONE);
    trial.show("p99 meanwhile, ms", latency(trial.answers(&job), 0.99));
    let misses = count(trial.answers(&(job.end..ALWAYS.end)), |it| it.outcome != Outcome::Hit);
    trial.judge("Misses afterwards", misses, NONE);
    trial.mark("warm-up", job);
    Ok(trial)
}
