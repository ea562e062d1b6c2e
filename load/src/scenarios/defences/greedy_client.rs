//! One client sends ten times what it is allowed. Each client has a loopback address of its own.

use anyhow::Result;

use super::{OFF, ON, Shop};
use crate::clock::ALWAYS;
use crate::k6::{Answer, Outcome, Script};
use crate::monitor::Monitor;
use crate::report::Target;
use crate::servers::levee::Overrides;
use crate::settings::Settings;
use crate::table::Table;
use crate::trial::{self, NONE, Trial, count};
use crate::{admin, clock};

const ROWS: i64 = 100_000;
/// The others read only these, which are cached. The greedy client scrapes the whole table.
const POPULAR_ROWS: i64 = 1_000;
const LIMIT: u32 = 100;
const GREEDY_RATE: u32 = 10 * LIMIT;
/// Eight clients, at half of the limit each.
const OTHERS: (&str, u32) = ("127.0.0.3-127.0.0.10", 4 * LIMIT);
const GREEDY_ADDRESS: &str = "127.0.0.2";
const PHASE_SECONDS: f64 = 4.0;
const SETTLING_SECONDS: f64 = 1.0;

pub async fn run(settings: &Settings) -> Result<()> {
    let shop = Shop::open(settings, ROWS, None).await?;
    let limit = format!("{{ per_second = {LIMIT}, burst = {LIMIT} }}");
    let mut trials =
        [scrape(&shop, OFF, &[]).await?, scrape(&shop, ON, &[("http.rate_limit", &limit)]).await?];
    let introduction = format!(
        "With a limit of {LIMIT} a second, eight clients read cached rows at half of it, and then \
         a ninth reads any of {} at ten times it. The p99 is that of the eight. Off is no limit.",
        shop.table
    );
    trial::present(settings, "greedy-client", "One greedy client", &introduction, &mut trials)
}

async fn scrape(shop: &Shop, name: &'static str, overrides: Overrides<'_>) -> Result<Trial> {
    let (server, table) = (shop.serve(overrides, None).await?, shop.table);
    let popular = Table { rows: POPULAR_ROWS.min(table.rows), ..table };
    admin::warm(server.address, popular).await?;
    let monitor = Monitor::start(&shop.database).await?;
    let others =
        Script::readers(&server, popular.rows, OTHERS.1, None).set("K6_LOCAL_IPS", OTHERS.0);
    let others = others.start().await?;
    // Started now and told to wait, since k6's own start would disturb the others.
    let greedy = Script::readers(&server, table.rows, GREEDY_RATE, None)
        .set("K6_LOCAL_IPS", GREEDY_ADDRESS)
        .set("ROLE", "greedy")
        .set("DELAY", SETTLING_SECONDS + PHASE_SECONDS);
    let greedy = greedy.start().await?;
    greedy.give_way()?;
    let calm = greedy.start + SETTLING_SECONDS..greedy.start + SETTLING_SECONDS + PHASE_SECONDS;
    let stress = calm.end..calm.end + PHASE_SECONDS;
    clock::sleep_until(stress.end).await;

    let logs = tokio::try_join!(others.stop(), greedy.stop())?;
    let mut trial = Trial::end(name, calm.start, monitor, [logs.0, logs.1]).await?;
    let greedy = |test: fn(&Answer) -> bool| count(trial.answers_to("greedy", &ALWAYS), test);
    let (served, limited) =
        (greedy(|it| !it.is_error()), greedy(|it| it.outcome == Outcome::Limited));
    trial.show("Greedy requests served", served);
    trial.judge("Greedy requests answered 429", limited, Target::AtLeast(1.0));
    trial.judge(
        "Errors of the others",
        count(trial.answers_to("reader", &ALWAYS), Answer::is_error),
        NONE,
    );
    trial.judge_p99("reader", &calm, &stress);
    trial.mark("greedy client", stress);
    Ok(trial)
}
