//! Postgres is killed, and later frozen with its connections open, under load.
//!
//! The load is light and the outages are long, so the two runs go at once, each with its own
//! Postgres.

use anyhow::{Context, Result};

use super::{MAX_STALENESS, OFF, ON, Shop};
use crate::clock::Period;
use crate::k6::{Answer, Outcome, Script};
use crate::monitor::Monitor;
use crate::report::Target;
use crate::servers::{Server, postgres};
use crate::settings::Settings;
use crate::table::Table;
use crate::trial::{self, NONE, Trial, count, latency};
use crate::{admin, client, clock};

const CACHED_ROWS: i64 = 1_000;
/// Enough that the reads of uncached rows never run out of them.
const ROWS: i64 = 20_000;
const OUTAGE_SECONDS: i64 = 30;
/// However shrunk, the breaker must have time to open.
const SHORTEST_OUTAGE_SECONDS: i64 = 9;
const CALM_SECONDS: f64 = 2.0;
/// Longer than the target, so that a slow recovery misses it.
const RECOVERY_SECONDS: f64 = 6.0;
const BREAKER_CLOSED: &str = r#"levee_breaker_state{state="closed"}"#;

struct Outage {
    name: &'static str,
    /// Until Postgres was started again, or let go on.
    down: Period,
    breaker_opened: f64,
    /// When Postgres took logins again.
    back: f64,
}

pub async fn run(settings: &Settings) -> Result<()> {
    let seconds = settings.scaled(OUTAGE_SECONDS).max(SHORTEST_OUTAGE_SECONDS) as f64;
    // The table is not shrunk, since the rates are not.
    let open = async || Shop::open(settings, ROWS * settings.shrink, None).await;
    let (mut off_shop, mut on_shop) = (open().await?, open().await?);
    let off = off_shop.serve(&[("cache.stale_if_error", "0s")], None).await?;
    let on = on_shop.serve(&[], None).await?;
    let trials = tokio::try_join!(
        endure(&mut off_shop, &off, OFF, seconds),
        endure(&mut on_shop, &on, ON, seconds)
    )?;
    let introduction = format!(
        "Postgres is killed for {seconds} s, and then frozen for as long, while k6 reads cached rows \
         and rows that nobody has read. Off is `stale_if_error = \"0s\"`; both have the breaker."
    );
    trial::present(
        settings,
        "outage",
        "Postgres killed, then frozen",
        &introduction,
        &mut [trials.0, trials.1],
    )
}

async fn endure(
    shop: &mut Shop,
    server: &Server,
    name: &'static str,
    seconds: f64,
) -> Result<Trial> {
    let cached = Table { rows: CACHED_ROWS, ..shop.table };
    client::warm(server, cached).await?;
    let monitor = Monitor::start(&shop.database).await?;
    let clients = Script::new("outage.js", server, None).set("KEYS", cached.rows).start().await?;
    let postgres = shop.database.server_mut().context("the database has no server")?;

    clock::sleep(CALM_SECONDS).await;
    postgres.crash()?;
    let killed = Outage::last("killed", seconds, server, postgres, Server::restart).await?;
    // Levee may have dropped rows on meeting a restarted database.
    client::read(server, cached, cached.keys()).await?;
    clock::sleep(CALM_SECONDS).await;
    let frozen = postgres.freeze()?;
    let thaw = |_: &mut Server| {
        drop(frozen);
        Ok(())
    };
    let frozen = Outage::last("frozen", seconds, server, postgres, thaw).await?;

    let mut trial = Trial::end(name, clients.start, monitor, [clients.stop().await?]).await?;
    killed.judge(&mut trial);
    frozen.judge(&mut trial);
    Ok(trial)
}

impl Outage {
    /// Lets an outage that has just begun last for `seconds`, ends it, and waits for the recovery.
    async fn last(
        name: &'static str,
        seconds: f64,
        levee: &Server,
        postgres: &mut Server,
        revive: impl FnOnce(&mut Server) -> Result<()>,
    ) -> Result<Self> {
        let down = clock::now()..clock::now() + seconds;
        let breaker_opened = admin::moment_of(levee.address, BREAKER_CLOSED, 0.0, down.end).await?;
        clock::sleep_until(down.end).await;
        revive(postgres)?;
        postgres::wait_for_logins(postgres).await?;
        let back = clock::now();
        clock::sleep(RECOVERY_SECONDS).await;
        Ok(Self { name, down, breaker_opened, back })
    }

    fn judge(self, trial: &mut Trial) {
        let Self { down, back, .. } = &self;
        let (doubted, open) = (down.start + MAX_STALENESS..down.end, self.breaker_opened..down.end);
        let unanswered = count(trial.answers_to("cached", &(down.start..*back)), Answer::is_error);
        let unmarked = count(trial.answers_to("cached", &doubted), |it| {
            it.received < down.end && !it.is_error() && it.outcome != Outcome::Stale
        });
        let refusals = || trial.answers_to("uncached", &open).filter(|it| it.received < down.end);
        let figures = [
            ("cached reads not answered", unanswered, Some(NONE)),
            ("answers past `max_staleness` not marked stale", unmarked, Some(NONE)),
            ("slowest cached read, ms", latency(trial.answers_to("cached", down), 1.0), None),
            ("the breaker opened after, s", open.start - down.start, None),
            (
                "other reads since then that got no 503",
                count(refusals(), |it| it.outcome != Outcome::Refused),
                Some(NONE),
            ),
            ("p99 of those 503s, ms", latency(refusals(), 0.99), None),
            ("slowest of those 503s, ms", latency(refusals(), 1.0), Some(Target::AtMost(10.0))),
            ("recovery, s", self.recovery_seconds(trial), Some(Target::Below(5.0))),
        ];
        for (figure, value, target) in figures {
            let figure = format!("While {}: {figure}", self.name);
            match target {
                Some(target) => trial.judge(figure, value, target),
                None => trial.show(figure, value),
            }
        }
        trial.mark(self.name, self.down);
    }

    /// Until the first row came from the database and the last error or stale row had been sent.
    fn recovery_seconds(&self, trial: &Trial) -> f64 {
        let after = self.back..self.back + RECOVERY_SECONDS;
        let loaded = trial.answers_to("uncached", &after).filter(|it| !it.is_error());
        let first_load = loaded.map(|it| it.received).reduce(f64::min);
        let degraded =
            trial.answers(&after).filter(|it| it.is_error() || it.outcome == Outcome::Stale);
        first_load.map_or(f64::NAN, |first| {
            degraded.map(|it| it.received).fold(first, f64::max) - self.back
        })
    }
}
