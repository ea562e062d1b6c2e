//! Saving and loading, what a snapshot costs a server that is being written to, and SET with the
//! append-only file. The tests that share their data and their cores share one pair of servers.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::MILLION;
use super::benchmark::Load;
use super::contender::{Contender, Side};
use super::data::{self, Collections, Data, Elements, FIRST_KEY, Kind};
use super::probe::watch;
use super::rates::{self, Rates};
use crate::machine::{self, Cores};
use crate::report::{self, MEBIBYTE, Target, decimal, whole};
use crate::settings::Settings;
use crate::{clock, usage};

const MOST_ROUNDS: usize = 3;
/// Five numbers make a value of 64 bytes, which compresses a little.
const SET: &str = "SET key:? ?-?-?-?-?";
const NUMBERS_IN_VALUE: usize = 5;
const POLL_SECONDS: f64 = 0.005;
const JOB_TIMEOUT: Duration = Duration::from_secs(300);
/// Long enough for the load to be at its full rate.
const RUN_UP_SECONDS: f64 = 0.3;
const SAMPLING_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Strings,
    /// One collection, with as many elements as there are strings otherwise.
    Huge(Kind),
}

#[derive(Clone, Copy, PartialEq)]
enum Test {
    SaveAndLoad,
    SnapshotUnderWrites,
    Append(&'static str, f64),
}

/// What a test's round yields, how that is shown, and the target for Levee's over Valkey's.
type Figure = (&'static str, fn(f64) -> String, Target);

impl Test {
    fn name(self) -> String {
        match self {
            Self::SaveAndLoad => "Save and load".to_owned(),
            Self::SnapshotUnderWrites => "Snapshot under writes".to_owned(),
            Self::Append(policy, _) => format!("SET under {policy}"),
        }
    }

    fn figures(self) -> [Figure; 2] {
        match self {
            Self::SaveAndLoad => ["saved a second", "loaded a second"]
                .map(|it| (it, whole as _, Target::AtLeast(1.5))),
            Self::SnapshotUnderWrites => ["longest wait in ms", "extra MiB"]
                .map(|it| (it, decimal as _, Target::AtMost(0.5))),
            Self::Append(_, ratio) => {
                ["per CPU-second", "per second"].map(|it| (it, whole as _, Target::AtLeast(ratio)))
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Stage {
    contents: Contents,
    size: i64,
    cores: Cores,
    /// Or else the server may use the load's core too.
    is_confined: bool,
}

pub async fn run(settings: &Settings) -> Result<()> {
    use Test::{Append, SaveAndLoad, SnapshotUnderWrites};
    let (size, cores) = (settings.scaled(settings.keys), Cores::choose()?);
    let stage = |contents, is_confined| Stage { contents, size, cores, is_confined };
    // The append-only file comes last, since it stays on.
    let all = [SaveAndLoad, SnapshotUnderWrites, Append("everysec", 1.5), Append("always", 1.0)];
    let mut rows = Vec::new();
    for (stage, tests) in [
        (stage(Contents::Strings, true), &all[..]),
        (stage(Contents::Strings, false), &all[..2]),
        (stage(Contents::Huge(Kind::Hash), true), &[SnapshotUnderWrites]),
        (stage(Contents::Huge(Kind::SortedSet), true), &[SnapshotUnderWrites]),
    ] {
        rows.extend(stage.run(settings, tests).await?);
    }
    if !rows.is_empty() {
        let introduction = format!(
            "{} keys of 64 bytes, or one collection of as many elements. SET is at a pipeline of \
             64. Medians of at most {MOST_ROUNDS} rounds.",
            whole(size as f64)
        );
        report::section("Persistence", &introduction);
        rates::table("Lowest to highest round", rows);
    }
    Ok(())
}

impl Stage {
    fn name_of(self, test: Test) -> String {
        let cores = if self.is_confined { "one core" } else { "all cores" };
        match self.contents {
            Contents::Strings => format!("{}, keys, {cores}", test.name()),
            Contents::Huge(kind) => format!("{}, one {}, {cores}", test.name(), kind.name()),
        }
    }

    async fn run(self, settings: &Settings, tests: &[Test]) -> Result<Vec<[String; 6]>> {
        let (mut servers, mut rows) = (Vec::new(), Vec::new());
        for &test in tests.iter().filter(|&&it| settings.selects(&self.name_of(it))) {
            for &side in &Side::BOTH[servers.len()..] {
                servers.push(self.filled(settings, side).await?);
            }
            let (name, mut rounds) =
                (self.name_of(test), [(); 2].map(|()| Rates([vec![], vec![]])));
            for turn in settings.turns(servers.len()).take(MOST_ROUNDS * servers.len()) {
                let figures = self.round(settings, test, &mut servers[turn]).await;
                for (rounds, figure) in rounds.iter_mut().zip(figures.context(name.clone())?) {
                    rounds.0[turn].push(figure);
                }
                servers[turn].settle().await?;
            }
            for (rounds, (unit, format, target)) in rounds.iter().zip(test.figures()) {
                let row = rounds.row_in(format, &format!("{name}: {unit}"), Some(target));
                eprintln!("{}", row.join(" | "));
                rows.push(row);
            }
        }
        Ok(rows)
    }

    async fn filled(self, settings: &Settings, side: Side) -> Result<Contender> {
        let core = self.is_confined.then_some(self.cores.server);
        let contender = Contender::start(settings, side, core).await?;
        match self.contents {
            Contents::Strings => {
                let number = || format!("{:012}", rand::random_range(0..self.size));
                let value = || [(); NUMBERS_IN_VALUE].map(|()| number()).join("-");
                data::set_strings(&contender, self.size, value).await?;
            }
            Contents::Huge(kind) => {
                let huge = Collections { kind, elements: Elements::Text, keys: 1, size: self.size };
                Data::Collections(huge).fill(&contender).await?;
            }
        }
        contender.settle().await?;
        Ok(contender)
    }

    async fn round(self, settings: &Settings, test: Test, it: &mut Contender) -> Result<[f64; 2]> {
        match test {
            Test::SaveAndLoad => self.save_and_load(it).await,
            Test::SnapshotUnderWrites => self.snapshot_under_writes(it).await,
            Test::Append(policy, _) => self.append(it, policy, settings.scaled(MILLION)).await,
        }
    }

    /// Keys a second. The load is timed from the start of the process, and its file is cached.
    async fn save_and_load(self, contender: &mut Contender) -> Result<[f64; 2]> {
        let began_at = Instant::now();
        save(contender).await?;
        let saving = began_at.elapsed();

        contender.server.crash()?;
        let began_at = Instant::now();
        contender.server.restart()?;
        let keys = loop {
            match contender.ask::<i64>("DBSIZE").await {
                Err(_) if began_at.elapsed() < JOB_TIMEOUT => clock::sleep(POLL_SECONDS).await,
                keys => break keys?,
            }
        };
        ensure!(keys == self.size, "{keys} keys were loaded, of {}", self.size);
        Ok([saving, began_at.elapsed()].map(|time| self.size as f64 / time.as_secs_f64()))
    }

    /// The longest wait in milliseconds, and the peak of extra memory in MiB.
    async fn snapshot_under_writes(self, contender: &Contender) -> Result<[f64; 2]> {
        let write = match self.contents {
            Contents::Strings => SET.to_owned(),
            Contents::Huge(Kind::SortedSet) => format!("ZADD {FIRST_KEY} ? element:?"),
            Contents::Huge(_) => format!("HSET {FIRST_KEY} element:? element:?"),
        };
        // Two pipelines keep the server busy, and put little ahead of the probe.
        let writes = Load::new(&write, self.size, 64, 100 * self.size.clamp(MILLION, 20 * MILLION));
        let writes = Load { connections: 2, niceness: 19, ..writes };
        let snapshot = async {
            clock::sleep(RUN_UP_SECONDS).await;
            let mut extra_bytes = 0.0;
            let measured = async {
                extra_bytes = extra_memory(contender, self.cores.load, save(contender)).await?;
                Ok(())
            };
            Ok([watch(contender, self.cores.load, measured).await?, extra_bytes / MEBIBYTE])
        };
        tokio::select! {
            figures = snapshot => figures,
            rate = writes.offer(contender, self.cores.load) => {
                rate?;
                bail!("the writes ended before the snapshot")
            }
        }
    }

    /// Commands per CPU-second, and per second.
    async fn append(self, contender: &Contender, policy: &str, requests: i64) -> Result<[f64; 2]> {
        // A rewrite would fall into one round and not into another.
        for setting in ["auto-aof-rewrite-percentage 0", "appendonly yes"] {
            contender.ask::<()>(&format!("CONFIG SET {setting}")).await?;
        }
        wait_for_job(contender, "aof_rewrite_in_progress", "aof_last_bgrewrite_status").await?;
        // So that no round has to sync what an earlier one wrote.
        for command in ["CONFIG SET appendfsync always", &SET.replace('?', &"0".repeat(12))] {
            contender.ask::<()>(command).await?;
        }
        contender.ask::<()>(&format!("CONFIG SET appendfsync {policy}")).await?;

        let (load, began_at) = (Load::new(SET, self.size, 64, 2 * requests), Instant::now());
        let per_cpu_second = load.offer(contender, self.cores.load).await?;
        Ok([per_cpu_second, load.requests() as f64 / began_at.elapsed().as_secs_f64()])
    }
}

async fn save(contender: &Contender) -> Result<()> {
    contender.ask::<()>("BGSAVE").await?;
    wait_for_job(contender, "rdb_bgsave_in_progress", "rdb_last_bgsave_status").await
}

/// By the names of two figures in INFO.
async fn wait_for_job(contender: &Contender, in_progress: &str, status: &str) -> Result<()> {
    let deadline = Instant::now() + JOB_TIMEOUT;
    while contender.info("persistence", in_progress).await? != "0" {
        ensure!(Instant::now() < deadline, contender.server.failure("takes too long to save"));
        clock::sleep(4.0 * POLL_SECONDS).await;
    }
    let is_ok = contender.info("persistence", status).await? == "ok";
    ensure!(is_ok, contender.server.failure("failed to save"));
    Ok(())
}

/// In bytes: how far the server's resident set rises during `work`, and the most that its children
/// have to themselves, which is sampled from `core`.
async fn extra_memory(
    contender: &Contender,
    core: usize,
    work: impl Future<Output = Result<()>>,
) -> Result<f64> {
    let (server, (working, ended)) = (&contender.server, mpsc::channel::<()>());
    usage::forget_peak(server)?;
    let (before, id) = (usage::resident_bytes(server)?, server.id());
    let sampler = thread::spawn(move || {
        machine::confine_thread(core)?;
        let mut most = 0.0;
        while ended.recv_timeout(SAMPLING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            most = usage::private_bytes_of_descendants(id)?.max(most);
        }
        anyhow::Ok(most)
    });
    work.await?;
    drop(working);
    let children = sampler.join().expect("the sampler does not panic")?;
    Ok((usage::peak_resident_bytes(server)? - before).max(0.0) + children)
}
