//! Offers one command with valkey-benchmark or redis-benchmark, which stop at any error reply.

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::contender::Contender;
use crate::command;
use crate::servers::valkey;
use crate::usage::CpuMeter;

/// The program's own default.
pub const CONNECTIONS: i64 = 50;
/// The program replaces each of these with twelve digits of its own.
pub const RANDOM: &str = "__rand_int__";

#[derive(Clone)]
pub struct Load {
    /// A command, or the option that names one of the program's own tests, parted by spaces.
    pub words: String,
    /// The random numbers are below this.
    pub range: i64,
    pub pipeline: i64,
    pub connections: i64,
    pub least_requests: i64,
    /// The program's priority, from 0 to the lowest, 19.
    pub niceness: u8,
}

impl Load {
    /// Each `?` in `template` is a random number.
    pub fn new(template: &str, range: i64, pipeline: i64, least_requests: i64) -> Self {
        let words = template.replace('?', RANDOM);
        Self { words, range, pipeline, connections: CONNECTIONS, least_requests, niceness: 0 }
    }

    /// The program sends whole pipelines only.
    pub fn requests(&self) -> i64 {
        (self.least_requests + self.pipeline - 1) / self.pipeline * self.pipeline
    }

    /// Returns the requests served for each second of the server's CPU time.
    pub async fn offer(&self, contender: &Contender, core: usize) -> Result<f64> {
        let mut benchmark = Command::from(command::new("nice", Some(core)));
        benchmark
            .args(["-n", &self.niceness.to_string(), valkey::installed().benchmark, "-q"])
            .args(["-h", &contender.address.ip().to_string()])
            .args(["-p", &contender.address.port().to_string()])
            .args(["--dbnum", &contender.database.to_string()])
            .args(["-c", &self.connections.to_string()])
            .args(["-P", &self.pipeline.to_string()])
            .args(["-n", &self.requests().to_string()])
            .args(["-r", &self.range.to_string()])
            .args(self.words.split(' '))
            .kill_on_drop(true);

        let meter = CpuMeter::start([&contender.server])?;
        let output = benchmark.output().await;
        let cpu_seconds = meter.seconds()?;
        let printed = command::checked(benchmark.as_std(), output)
            .with_context(|| contender.server.failure("failed under load"))?;
        ensure!(printed.contains("requests per second"), "the load did not finish:\n{printed}");
        Ok(self.requests() as f64 / cpu_seconds)
    }
}
