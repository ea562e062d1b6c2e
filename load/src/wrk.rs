//! Offers requests with wrk, such as skewed reads, and measures what they cost the server.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rand::SeedableRng;
use rand::distr::{Distribution, weighted::WeightedIndex};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use tempfile::TempDir;
use tokio::process::Command;

use crate::command;
use crate::report::{self, decimal, whole};
use crate::servers::{self, Server};
use crate::settings::Settings;
use crate::statistics::{median, percentile};
use crate::table::Table;
use crate::usage::CpuMeter;

pub const CONNECTIONS: usize = 64;
const ZIPF_EXPONENT: f64 = 0.99;
/// The fewest requests before the sequence repeats.
const MINIMUM_DRAWS: usize = 100_000;

/// One round against one server.
#[derive(Clone, Copy)]
pub struct Sample {
    requests: f64,
    seconds: f64,
    cpu_seconds: f64,
    p50_milliseconds: f64,
    p99_milliseconds: f64,
}

impl Sample {
    /// This round, had it cost `cpu_seconds` more.
    pub fn charged(mut self, cpu_seconds: f64) -> Self {
        self.cpu_seconds += cpu_seconds;
        self
    }

    fn per_cpu_second(&self) -> f64 {
        self.requests / self.cpu_seconds
    }
}

/// Skewed reads of a table's rows.
pub struct Workload {
    sequence: Sequence,
    pub table: Table,
}

impl Workload {
    pub fn new(settings: &Settings, table: Table, core: usize) -> Result<Self> {
        let paths = skewed(table.rows)?.into_iter().map(|key| table.path(key));
        Ok(Self { sequence: Sequence::new(settings, paths, table.json_bytes, core)?, table })
    }

    pub fn describe(&self) -> String {
        format!(
            "{} of JSON, Zipf-distributed keys (exponent {ZIPF_EXPONENT}), {CONNECTIONS} \
             connections, the server on one core and wrk on another.",
            self.table
        )
    }

    pub async fn measure(&self, server: &Server, backend: Option<&Server>) -> Result<Sample> {
        self.sequence.measure(server, backend).await
    }
}

/// One sequence of requests, the same for every server and every round.
pub struct Sequence {
    directory: TempDir,
    /// What each response's body holds at least.
    least_bytes: usize,
    core: usize,
    seconds: u64,
}

impl Sequence {
    /// Each request is a path to get, or a path, a space and a body to post.
    pub fn new(
        settings: &Settings,
        requests: impl Iterator<Item = String>,
        least_bytes: usize,
        core: usize,
    ) -> Result<Self> {
        let directory = servers::scratch_directory()?;
        let lines: String = requests.map(|request| request + "\n").collect();
        fs::write(directory.path().join("requests"), lines)?;
        fs::write(directory.path().join("wrk.lua"), include_str!("wrk.lua"))?;
        Ok(Self { directory, least_bytes, core, seconds: settings.seconds })
    }

    /// Loads `server` for one round, counting its CPU time and that of its `backend`.
    pub async fn measure(&self, server: &Server, backend: Option<&Server>) -> Result<Sample> {
        let mut wrk = command(server, Path::new("wrk.lua"), self.seconds, Some(self.core));
        wrk.current_dir(&self.directory).args(["--", "requests"]);

        let meter = CpuMeter::start([server].into_iter().chain(backend))?;
        let output = wrk.output().await;
        let cpu_seconds = meter.seconds()?;
        let printed = command::checked(wrk.as_std(), output)?;
        self.sample(&printed, cpu_seconds).with_context(|| server.failure("failed under load"))
    }

    fn sample(&self, printed: &str, cpu_seconds: f64) -> Result<Sample> {
        let [requests, bytes, microseconds, refusals, socket_errors, p50, p99] =
            summary(printed)[..]
        else {
            bail!("wrk printed no summary:\n{printed}");
        };
        ensure!(
            requests > 0.0 && refusals == 0.0 && socket_errors == 0.0,
            "{requests} responses, {refusals} error statuses, {socket_errors} socket errors"
        );
        // wrk counts only statuses from 400 up; redirects and empty answers show in the size.
        ensure!(
            bytes / requests > self.least_bytes as f64,
            "the responses are too short to hold their answers"
        );
        Ok(Sample {
            requests,
            seconds: microseconds / 1e6,
            cpu_seconds,
            p50_milliseconds: p50 / 1e3,
            p99_milliseconds: p99 / 1e3,
        })
    }
}

/// wrk on one thread, aimed at `server`.
pub fn command(server: &Server, script: &Path, seconds: u64, core: Option<usize>) -> Command {
    let mut wrk = Command::from(command::new("wrk", core));
    wrk.args(["--threads", "1", "--script"])
        .arg(script)
        .args(["--connections", &CONNECTIONS.to_string()])
        .args(["--duration", &seconds.to_string()])
        .arg(format!("http://{}", server.address))
        .kill_on_drop(true);
    wrk
}

/// The numbers that a script printed after the word "summary".
pub fn summary(printed: &str) -> Vec<f64> {
    let summary = printed.rsplit_once("summary").unwrap_or_default().1;
    summary.split_whitespace().flat_map(str::parse).collect()
}

/// A long sequence of the numbers from 1 to `count`, some far more often than others.
pub fn skewed(count: i64) -> Result<Vec<i64>> {
    let mut random = StdRng::seed_from_u64(0);
    // Shuffled, or the hot rows would be neighbours in every cache's memory.
    let mut by_rank: Vec<i64> = (1..=count).collect();
    by_rank.shuffle(&mut random);
    let weights = (1..=by_rank.len()).map(|rank| (rank as f64).powf(-ZIPF_EXPONENT));
    Ok(WeightedIndex::new(weights)?
        .sample_iter(random)
        .take(by_rank.len().max(MINIMUM_DRAWS))
        .map(|rank| by_rank[rank])
        .collect())
}

pub fn median_per_cpu_second(samples: &[Sample]) -> f64 {
    median(samples.iter().map(Sample::per_cpu_second))
}

/// Prints a row for each named server's rounds.
pub fn print_table<'a>(servers: impl IntoIterator<Item = (&'a str, &'a [Sample])>) {
    let headings = [
        "Server",
        "Requests per CPU-second",
        "Worst to best round",
        "Requests per second",
        "p50, ms",
        "p99, ms",
    ];
    let rows = servers.into_iter().map(|(name, samples)| {
        let middle = |figure: fn(&Sample) -> f64| median(samples.iter().map(figure));
        let rate_at = |fraction| percentile(samples.iter().map(Sample::per_cpu_second), fraction);
        [
            name.to_owned(),
            whole(median_per_cpu_second(samples)),
            format!("{} to {}", whole(rate_at(0.0)), whole(rate_at(1.0))),
            whole(middle(|sample| sample.requests / sample.seconds)),
            decimal(middle(|sample| sample.p50_milliseconds)),
            decimal(middle(|sample| sample.p99_milliseconds)),
        ]
    });
    report::table(headings, rows);
}
