//! Breakdown: a crowd reads one key when it is cold, when it is cached, and when it has expired.
//!
//! The table is locked while the first and the last wave arrive. That makes the load slow, so the
//! whole crowd meets it and a reader who waits for it shows.

use anyhow::Result;

use super::{NO_CACHE, OFF, ON, Shop};
use crate::clock::{self, ALWAYS, Period};
use crate::k6::{Outcome, Script};
use crate::monitor::Monitor;
use crate::report::{Target, whole};
use crate::servers::levee::Overrides;
use crate::settings::Settings;
use crate::trial::{self, NONE, Trial, count, latency};

const ROWS: i64 = 1_000;
const READERS: i64 = 1_000;
const WAVE_SECONDS: f64 = 2.0;
const LOCK_SECONDS: f64 = 1.0;
const LEAD_SECONDS: f64 = 0.4;
/// Ends between the second wave and the third, whether counted from the lock's start or its end.
const SHORT_TTL: Overrides = &[("cache.ttl", "2900ms"), ("cache.ttl_jitter", "0")];
const MUTEX: Overrides = &[("cache.expiry", "mutex")];

pub async fn run(settings: &Settings) -> Result<()> {
    let shop = Shop::open(settings, ROWS, None).await?;
    let readers = settings.scaled(READERS);
    let mut trials = Vec::new();
    for (name, overrides) in [(OFF, NO_CACHE), ("Mutex", MUTEX), (ON, &[])] {
        trials.push(crowd(&shop, readers, name, overrides).await?);
    }
    let introduction = format!(
        "{} readers ask for one key at once: when it is cold, cached, and expired. A lock on the \
         table makes each load take {LOCK_SECONDS} s. Off is no cache, and on is logical expiry.",
        whole(readers as f64)
    );
    trial::present(settings, "hot-key", "One hot key", &introduction, &mut trials)
}

async fn crowd(
    shop: &Shop,
    readers: i64,
    name: &'static str,
    overrides: Overrides<'_>,
) -> Result<Trial> {
    let server = shop.serve(&[SHORT_TTL, overrides].concat(), None).await?;
    let monitor = Monitor::start(&shop.database).await?;
    let script = Script::new("hot-key.js", &server, None).set("INTERVAL", WAVE_SECONDS);
    let clients = script.set("CLIENTS", readers).start().await?;
    let cold = lock_for_wave(shop, clients.start).await?;
    let expired = lock_for_wave(shop, clients.start + 2.0 * WAVE_SECONDS).await?;
    clock::sleep(1.0).await;

    let mut trial = Trial::end(name, cold.start, monitor, [clients.finish().await?]).await?;
    let wave =
        |number: u32| trial.answers(&ALWAYS).filter(move |it| it.role == format!("wave-{number}"));
    let overlapping = count(wave(0), |it| it.sent < cold.end);
    let waited = count(wave(2), |it| !matches!(it.outcome, Outcome::Hit | Outcome::Refreshing));
    let unblocked = count(wave(2), |it| !it.is_error() && it.received < expired.end);
    let slowest = latency(wave(2), 1.0);
    trial.show("Cold: readers who came during the load", overlapping);
    trial.judge(
        "Cold: queries",
        trial.queries(&(0.0..cold.start + WAVE_SECONDS)),
        Target::Exactly(1.0),
    );
    trial.judge(
        "Expired: queries",
        trial.queries(&(expired.start..ALWAYS.end)),
        Target::Exactly(1.0),
    );
    trial.judge("Expired: readers who waited, by Cache-Status", waited, NONE);
    trial.judge(
        "Expired: readers answered while the table was locked",
        unblocked,
        Target::Exactly(readers as f64),
    );
    trial.show("Expired: slowest answer, ms", slowest);
    trial.judge("Errors", trial.errors(), NONE);
    trial.mark("cold", cold);
    trial.mark("expired", expired);
    Ok(trial)
}

/// Locks the table from just before `wave`, and returns when it was locked.
async fn lock_for_wave(shop: &Shop, wave: f64) -> Result<Period> {
    let mut connection = shop.database.connect().await?;
    clock::sleep_until(wave - LEAD_SECONDS).await;
    connection.execute(&format!("begin; lock table {}", shop.table.name)).await?;
    let locked = clock::now();
    clock::sleep_until(wave + LOCK_SECONDS).await;
    let released = clock::now();
    connection.execute("commit").await?;
    Ok(locked..released)
}
