//! The longest that a client waits while the server has a great deal to do for another.

use anyhow::{Context, Result, ensure};

use super::MILLION;
use super::benchmark::Load;
use super::contender::{Contender, Side};
use super::data::Kind::{self, Hash, List, Set, SortedSet, Stream};
use super::data::{self, Collections, Data, Elements, FIRST_KEY};
use super::probe::watch;
use crate::clock;
use crate::machine::Cores;
use crate::report::{self, Target, decimal};
use crate::servers::valkey;
use crate::settings::Settings;
use crate::statistics::percentile;

const TARGET: Target = Target::AtMost(10.0);
/// Each round fills a new server, which takes far longer than what is watched.
const MOST_ROUNDS: usize = 3;
const EXPIRY_SECONDS_AT_MOST: f64 = 120.0;
/// How long a deletion is watched at least, since its work may start at the server's next tick.
const AFTERMATH_SECONDS: f64 = 0.2;

#[derive(Clone, Copy)]
enum Upheaval {
    None,
    Growth,
    Expiry,
    Delete(Kind),
    Flush,
}

impl Upheaval {
    fn name(self) -> String {
        match self {
            Self::None => "Idle, as a control".to_owned(),
            Self::Growth => "Growth to 10 million keys".to_owned(),
            Self::Expiry => "Expiry of a million keys at once".to_owned(),
            Self::Delete(kind) => format!("DEL of a {} of a million", kind.name()),
            Self::Flush => "FLUSHALL of a million keys".to_owned(),
        }
    }
}

pub async fn run(settings: &Settings) -> Result<()> {
    let cores = Cores::choose()?;
    let upheavals = [Upheaval::None, Upheaval::Growth, Upheaval::Expiry, Upheaval::Flush];
    let deletions = [List, Set, Hash, SortedSet, Stream].map(Upheaval::Delete);
    let mut rows = Vec::new();
    for upheaval in upheavals.into_iter().chain(deletions) {
        if !settings.selects(&upheaval.name()) {
            continue;
        }
        let mut waits = [Vec::new(), Vec::new()];
        for turn in settings.turns(Side::BOTH.len()).take(MOST_ROUNDS * Side::BOTH.len()) {
            let contender =
                Contender::start(settings, Side::BOTH[turn], Some(cores.server)).await?;
            let wait = longest_wait(settings, &contender, upheaval, cores.load).await;
            waits[turn].push(wait.with_context(|| upheaval.name())?);
        }
        let at = |side: Side, fraction| percentile(waits[side as usize].iter().copied(), fraction);
        let row = [
            upheaval.name(),
            decimal(at(Side::Levee, 0.5)),
            decimal(at(Side::Levee, 1.0)),
            decimal(at(Side::Valkey, 0.5)),
            decimal(at(Side::Valkey, 1.0)),
            match upheaval {
                Upheaval::None => String::new(),
                _ => TARGET.judge(at(Side::Levee, 0.5)),
            },
        ];
        eprintln!("{}", row.join(" | "));
        rows.push(row);
    }
    if !rows.is_empty() {
        let introduction = format!(
            "The longest wait for a GET, in milliseconds: in the median round, which is judged, \
             and in the worst of at most {MOST_ROUNDS}."
        );
        report::section("Stalls", &introduction);
        let valkey = valkey::installed().name;
        report::table(["During", "Levee", "Worst", valkey, "Worst", "Target"], rows);
    }
    Ok(())
}

async fn longest_wait(
    settings: &Settings,
    contender: &Contender,
    upheaval: Upheaval,
    core: usize,
) -> Result<f64> {
    let million = settings.scaled(MILLION);
    let strings = Data::Strings { keys: million, bytes: 16 };
    match upheaval {
        Upheaval::None => {
            let idle = async {
                tokio::time::sleep(settings.duration()).await;
                Ok(())
            };
            watch(contender, core, idle).await
        }
        Upheaval::Growth => watch(contender, core, grow(contender, 10 * million, core)).await,
        Upheaval::Expiry => {
            strings.fill(contender).await?;
            let deadline = give_one_deadline(contender, million).await?;
            watch(contender, core, wait_until_expired(contender, deadline)).await
        }
        Upheaval::Delete(kind) => {
            let huge = Collections { kind, elements: Elements::Text, keys: 1, size: million };
            Data::Collections(huge).fill(contender).await?;
            contender.settle().await?;
            watch(contender, core, erase(contender, &format!("DEL {FIRST_KEY}"))).await
        }
        Upheaval::Flush => {
            strings.fill(contender).await?;
            contender.settle().await?;
            watch(contender, core, erase(contender, "FLUSHALL")).await
        }
    }
}

async fn grow(contender: &Contender, keys: i64, core: usize) -> Result<()> {
    // Two numbers make a key that does not repeat. Two short pipelines keep the server busy, and
    // put little ahead of the probe, which also comes first on the core that it shares with them.
    let load = Load {
        connections: 2,
        niceness: 19,
        ..Load::new("SET ?:? xxx", i32::MAX.into(), 100, keys)
    };
    load.offer(contender, core).await?;
    let held: i64 = contender.ask("DBSIZE").await?;
    ensure!(held >= keys, "the keyspace grew to {held} keys only");
    Ok(())
}

/// Returns the deadline, which is still to come.
async fn give_one_deadline(contender: &Contender, keys: i64) -> Result<f64> {
    let expire_at = async |deadline: f64| {
        let commands = (0..keys).map(|number| {
            let mut expire = redis::cmd("PEXPIREAT");
            expire.arg(data::key(number)).arg((deadline * 1e3) as i64);
            expire
        });
        data::send(contender, commands).await
    };
    // A first pass shows how far off the deadline must be for the second to end before it.
    let start = clock::now();
    expire_at(start + 3600.0).await?;
    let deadline = clock::now() + 1.5 * (clock::now() - start) + 0.5;
    expire_at(deadline).await?;
    ensure!(clock::now() < deadline, "the deadline passed before every key had it");
    Ok(deadline)
}

async fn wait_until_expired(contender: &Contender, deadline: f64) -> Result<()> {
    clock::sleep_until(deadline).await;
    while contender.ask::<i64>("DBSIZE").await? > 0 {
        ensure!(clock::now() < deadline + EXPIRY_SECONDS_AT_MOST, "expired keys remain");
        clock::sleep(0.05).await;
    }
    contender.settle().await
}

async fn erase(contender: &Contender, command: &str) -> Result<()> {
    contender.ask::<()>(command).await?;
    clock::sleep(AFTERMATH_SECONDS).await;
    contender.settle().await?;
    ensure!(contender.ask::<i64>("DBSIZE").await? == 0, "{command} left something");
    Ok(())
}
