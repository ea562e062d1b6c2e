//! Avalanche: an empty cache and keys that do not repeat, so that only batching can help.
//!
//! The peer has one thread, so each server shares one core with Postgres and the load has another.

use anyhow::Result;

use super::{NO_CACHE, OFF, ON, Shop};
use crate::clock::ALWAYS;
use crate::k6::Script;
use crate::machine::Cores;
use crate::monitor::Monitor;
use crate::peers;
use crate::report::Target;
use crate::servers::Server;
use crate::settings::Settings;
use crate::sweep::Sweep;
use crate::trial::{self, NONE, Trial};
use crate::wrk::CONNECTIONS;

const ROWS: i64 = 500_000;
const SECONDS: u32 = 5;
const READS_PER_SECOND: u32 = 100;

pub async fn run(settings: &Settings) -> Result<()> {
    let cores = Cores::choose()?;
    let core = Some(cores.server);
    let shop = Shop::open(settings, ROWS, core).await?;
    let peer = peers::start_rest(&shop.database, None, core).await?;
    let (direct, direct_rate) = read(&shop, peer, "axum and sqlx", cores).await?;
    let (mut off, off_rate) = read(&shop, shop.serve(NO_CACHE, core).await?, OFF, cores).await?;
    let (mut on, on_rate) = read(&shop, shop.serve(&[], core).await?, ON, cores).await?;
    for (trial, rate) in [(&mut off, off_rate), (&mut on, on_rate)] {
        trial.judge("Times the rate of axum and sqlx", rate / direct_rate, Target::AtLeast(2.0));
    }
    let introduction = format!(
        "wrk reads {} in a scattered order over {CONNECTIONS} connections, each at most once, for \
         up to {SECONDS} s. Each server may open 10 connections to Postgres, and shares a core with it. \
         Off is no cache, and so no batching.",
        shop.table
    );
    trial::present(settings, "cold-cache", "A cold cache", &introduction, &mut [off, direct, on])
}

/// The trial, and its right answers a second.
async fn read(
    shop: &Shop,
    server: Server,
    name: &'static str,
    cores: Cores,
) -> Result<(Trial, f64)> {
    let (rows, core) = (shop.table.rows, Some(cores.load));
    let readers = Script::readers(&server, rows, READS_PER_SECOND, core).start().await?;
    let monitor = Monitor::start(&shop.database).await?;
    let swept =
        Sweep { requests: Some(rows), ..Sweep::over(rows, SECONDS) }.run(&server, core).await?;

    let mut trial = Trial::end(name, readers.start, monitor, [readers.stop().await?]).await?;
    let rate = (swept.answers - swept.errors) / swept.seconds;
    trial.show("Reads a second", rate);
    trial.show("Rows per query", trial.rows(&ALWAYS) / trial.queries(&ALWAYS));
    trial.judge("Errors", swept.errors + trial.errors(), NONE);
    Ok((trial, rate))
}
