//! Measures commands on both servers, per CPU-second, and reports them side by side.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use redis::Value;

use super::benchmark::{CONNECTIONS, Load, RANDOM};
use super::contender::{Contender, Side};
use super::data::Data;
use crate::machine::{self, Cores};
use crate::report::{self, Target, decimal, whole};
use crate::servers::valkey;
use crate::settings::Settings;
use crate::statistics::{median, percentile};

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// The data stays as it was, in shape, so one pair of servers serves every round.
    Keeps,
    /// Each round needs a server that is filled anew.
    Changes,
}

pub struct Case {
    pub name: String,
    pub data: Data,
    pub effect: Effect,
    pub load: Load,
    pub target: Target,
}

/// The rounds of each side, in the order of `Side::BOTH`.
pub struct Rates(pub [Vec<f64>; 2]);

impl Rates {
    pub async fn measure(
        settings: &Settings,
        round: impl AsyncFn(Side) -> Result<f64>,
    ) -> Result<Self> {
        let mut rates = [Vec::new(), Vec::new()];
        for turn in settings.turns(Side::BOTH.len()) {
            rates[turn].push(round(Side::BOTH[turn]).await?);
        }
        Ok(Self(rates))
    }

    pub fn row(&self, name: &str, target: Option<Target>) -> [String; 6] {
        self.row_in(whole, name, target)
    }

    pub fn row_in(
        &self,
        format: fn(f64) -> String,
        name: &str,
        target: Option<Target>,
    ) -> [String; 6] {
        let [levee, valkey] = &self.0;
        let medians = [levee, valkey].map(|rounds| median(rounds.iter().copied()));
        let ratio = medians[0] / medians[1];
        let ratio_at = |end| decimal(percentile(levee.iter().zip(valkey).map(|(a, b)| a / b), end));
        [
            name.to_owned(),
            format(medians[0]),
            format(medians[1]),
            decimal(ratio),
            format!("{} to {}", ratio_at(0.0), ratio_at(1.0)),
            target.map(|it| it.judge(ratio)).unwrap_or_default(),
        ]
    }
}

pub fn print(title: &str, introduction: &str, rows: Vec<[String; 6]>) {
    let method = format!(
        "Commands per CPU-second of the server, from {} on {CONNECTIONS} connections.",
        valkey::installed().benchmark
    );
    report::section(title, &format!("{method} {introduction}"));
    table("Worst to best round", rows);
}

pub fn table(spread: &str, rows: Vec<[String; 6]>) {
    report::table(["Test", "Levee", valkey::installed().name, "Times", spread, "Target"], rows);
}

/// Measures the cases that `--only` leaves, and prints their section.
pub async fn run(
    settings: &Settings,
    title: &str,
    introduction: &str,
    cases: Vec<Case>,
) -> Result<()> {
    let cores = Cores::choose()?;
    let cases: Vec<Case> = cases.into_iter().filter(|it| settings.selects(&it.name)).collect();
    let mut rows = Vec::new();
    let shares_servers = |a: &Case, b: &Case| {
        a.data == b.data && a.effect == Effect::Keeps && b.effect == Effect::Keeps
    };
    for group in cases.chunk_by(shares_servers) {
        let start = async |side| filled(settings, side, group[0].data, cores).await;
        let kept = match group[0].effect {
            Effect::Keeps => Some([start(Side::Levee).await?, start(Side::Valkey).await?]),
            Effect::Changes => None,
        };
        for case in group {
            if let Some(pair) = &kept {
                expect_same_answer(pair, &case.load).await?;
            }
            let round = async |side| match &kept {
                Some(pair) => round(&pair[side as usize], case, cores).await,
                None => round(&start(side).await?, case, cores).await,
            };
            let rates = Rates::measure(settings, round).await.context(case.name.clone())?;
            let row = rates.row(&case.name, Some(case.target));
            eprintln!("{}", row.join(" | "));
            rows.push(row);
        }
    }
    if !rows.is_empty() {
        print(title, introduction, rows);
    }
    Ok(())
}

async fn filled(settings: &Settings, side: Side, data: Data, cores: Cores) -> Result<Contender> {
    let contender = Contender::start(settings, side, Some(cores.server)).await?;
    data.fill(&contender).await?;
    contender.settle().await?;
    Ok(contender)
}

async fn round(contender: &Contender, case: &Case, cores: Cores) -> Result<f64> {
    if case.load.words.starts_with("PUBLISH") {
        return round_with_subscriber(contender, &case.load, cores).await;
    }
    let keys_before: i64 = contender.ask("DBSIZE").await?;
    let rate = case.load.offer(contender, cores.load).await?;
    // A collection goes with its last element, so this proves that every pop found one.
    let keys: i64 = contender.ask("DBSIZE").await?;
    ensure!(keys == keys_before, "the load turned {keys_before} keys into {keys}");
    Ok(rate)
}

async fn round_with_subscriber(contender: &Contender, load: &Load, cores: Cores) -> Result<f64> {
    let [_, channel, message] = load.words.split(' ').collect::<Vec<_>>()[..] else {
        bail!("PUBLISH takes a channel and a message");
    };
    // Having the shape of a command, a message is as long as one with these words.
    let delivery = redis::cmd("message").arg(channel).arg(message).get_packed_command();
    let expected_bytes = delivery.len() as u64 * load.requests() as u64;

    let mut subscriber = TcpStream::connect(contender.address)?;
    subscriber.set_read_timeout(Some(DELIVERY_TIMEOUT))?;
    subscriber.write_all(&redis::cmd("SUBSCRIBE").arg(channel).get_packed_command())?;
    redis::Parser::new().parse_value(&mut subscriber)?.extract_error()?;
    let reader = thread::spawn(move || {
        machine::confine_thread(cores.load)?;
        let mut deliveries = BufReader::with_capacity(1 << 16, subscriber.take(expected_bytes));
        anyhow::Ok(io::copy(&mut deliveries, &mut io::sink())?)
    });
    let rate = load.offer(contender, cores.load).await?;
    let bytes = reader.join().expect("the subscriber does not panic")?;
    ensure!(bytes == expected_bytes, "the subscriber got {bytes} bytes of {expected_bytes}");
    Ok(rate)
}

/// Or a server could win by finding nothing.
pub async fn expect_same_answer(pair: &[Contender; 2], load: &Load) -> Result<()> {
    if load.words.starts_with('-') {
        return Ok(());
    }
    let line = load.words.replace(RANDOM, &"0".repeat(RANDOM.len()));
    let [levee, valkey]: [Value; 2] = [pair[0].ask(&line).await?, pair[1].ask(&line).await?];
    ensure!(levee == valkey, "{line} gets {levee:?} from Levee, but {valkey:?} from its rival");
    ensure!(levee != Value::Nil && levee != Value::Array(Vec::new()), "{line} finds nothing");
    Ok(())
}
