//! Runs the scripts in load/k6, and reads back every answer that their clients got.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::process::Child;

use crate::servers::{self, Server};
use crate::settings::load_directory;
use crate::{clock, command};

const START_TIMEOUT_SECONDS: f64 = 60.0;
/// The bound on a script that the runner means to stop.
const LONGEST_SECONDS: u32 = 300;
const NO_K6: &str = "cannot run k6; install it (https://grafana.com/docs/k6/latest/set-up/install-k6/), or micromamba to fetch it";
/// k6's exit code after a signal.
const INTERRUPTED: i32 = 105;

/// As `outcomeOf` in levee.js names them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Hit,
    Refreshing,
    Stale,
    /// A right answer that took the database.
    Forwarded,
    /// 429.
    Limited,
    /// 503.
    Refused,
    /// Any other error, or no answer.
    Failed,
}

#[derive(Debug)]
pub struct Answer {
    /// Which of a script's kinds of client asked.
    pub role: String,
    /// No later than the request left.
    pub sent: f64,
    /// No earlier than the answer came.
    pub received: f64,
    pub milliseconds: f64,
    pub outcome: Outcome,
    /// Not a number unless the answer is a row.
    pub stock: f64,
}

impl Answer {
    pub fn is_error(&self) -> bool {
        matches!(self.outcome, Outcome::Limited | Outcome::Refused | Outcome::Failed)
    }

    fn parse(line: &str) -> Result<Self> {
        let [role, sent, received, milliseconds, outcome, stock] =
            line.split(' ').collect::<Vec<_>>()[..]
        else {
            bail!("it is not an answer");
        };
        let outcome = match outcome {
            "hit" => Outcome::Hit,
            "refreshing" => Outcome::Refreshing,
            "stale" => Outcome::Stale,
            "forwarded" => Outcome::Forwarded,
            "limited" => Outcome::Limited,
            "refused" => Outcome::Refused,
            "failed" => Outcome::Failed,
            _ => bail!("the answer is wrong"),
        };
        Ok(Self {
            role: role.to_owned(),
            // JavaScript's clock rounds down to the millisecond.
            sent: sent.parse::<f64>()? / 1e3,
            received: (received.parse::<f64>()? + 1.0) / 1e3,
            milliseconds: milliseconds.parse()?,
            outcome,
            stock: stock.parse()?,
        })
    }
}

/// A script being prepared.
pub struct Script(Command);

impl Script {
    pub fn new(name: &str, server: &Server, core: Option<usize>) -> Self {
        let mut k6 = command::new("k6", core);
        // The caller's variables would steer both k6 and the script.
        k6.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        // Its garbage collector would otherwise run often, and show in the latencies.
        k6.env("GOGC", "off").env("GOMEMLIMIT", "2GiB");
        k6.args(["run", "--no-usage-report", "--quiet", "--no-thresholds", "--address="])
            .args(["--log-format=raw", "--console-output=answers", "--summary-export=summary"])
            .arg(load_directory().join("k6").join(name));
        Self(k6)
            .set("BASE_URL", format!("http://{}", server.address))
            .set("DURATION", LONGEST_SECONDS)
            .set("LOG_ANSWERS", 1)
    }

    /// Steady reads of the keys from 1 to `keys`.
    pub fn readers(server: &Server, keys: i64, rate: u32, core: Option<usize>) -> Self {
        Self::new("readers.js", server, core).set("KEYS", keys).set("RATE", rate)
    }

    pub fn set(mut self, variable: &str, value: impl ToString) -> Self {
        self.0.env(variable, value.to_string());
        self
    }

    /// Returns once k6 has made its clients.
    pub async fn start(mut self) -> Result<Clients> {
        let directory = servers::scratch_directory()?;
        let output = File::create(directory.path().join("output"))?;
        self.0.current_dir(&directory).env("HOME", directory.path());
        self.0.stdout(output.try_clone()?).stderr(output);
        let child = tokio::process::Command::from(self.0).kill_on_drop(true).spawn();
        let mut clients = Clients { child: child.context(NO_K6)?, directory, start: 0.0 };
        let deadline = clock::now() + START_TIMEOUT_SECONDS;
        loop {
            if let Some((start, _)) = clients.read("answers").split_once('\n') {
                clients.start = start.parse::<f64>()? / 1e3;
                return Ok(clients);
            }
            let is_starting = clients.child.try_wait()?.is_none() && clock::now() < deadline;
            ensure!(is_starting, "k6 did not start:\n{}", clients.read("output"));
            clock::sleep(0.01).await;
        }
    }
}

/// A running script.
pub struct Clients {
    /// When its load begins.
    pub start: f64,
    child: Child,
    directory: TempDir,
}

pub struct Log {
    pub answers: Vec<Answer>,
    /// Requests that were due while every client was still waiting for an answer.
    pub unsent: f64,
}

impl Clients {
    /// Lets every other process have the cores first, so that these clients delay no others by
    /// merely running on the same machine.
    pub fn give_way(&self) -> Result<()> {
        let group = self.child.id().context("k6 has ended")?.to_string();
        command::run(command::new("renice", None).args(["19", "-g", &group])).map(drop)
    }

    /// Ends the script now. k6 fails the requests that are under way, so those are left out.
    pub async fn stop(self) -> Result<Log> {
        let (id, stopped) = (self.child.id().context("k6 has ended")?, clock::now());
        kill(Pid::from_raw(id as i32), Signal::SIGINT)?;
        let mut log = self.end(INTERRUPTED).await?;
        log.answers.retain(|it| it.outcome != Outcome::Failed || it.received < stopped);
        Ok(log)
    }

    /// Waits for the script to end by itself.
    pub async fn finish(self) -> Result<Log> {
        self.end(0).await
    }

    async fn end(mut self, expected_code: i32) -> Result<Log> {
        let status = self.child.wait().await?;
        let output = self.read("output");
        // An exception ends only its iteration, and shows only as a stack trace.
        let is_sound = status.code() == Some(expected_code) && !output.contains("at file://");
        ensure!(is_sound, "k6 ended with {status}:\n{output}");
        let parse = |line| Answer::parse(line).with_context(|| format!("k6 logged `{line}`"));
        let answers: Vec<Answer> =
            self.read("answers").lines().skip(1).map(parse).collect::<Result<_>>()?;
        ensure!(!answers.is_empty(), "k6 got no answer:\n{output}");
        let summary: serde_json::Value = serde_json::from_str(&self.read("summary"))?;
        let unsent = summary["metrics"]["dropped_iterations"]["count"].as_f64().unwrap_or(0.0);
        Ok(Log { answers, unsent })
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.directory.path().join(file)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_spans_all_the_time_that_it_may_have_taken() -> Result<()> {
        let answer = Answer::parse("reader 1000 1999 0.25 refused NaN")?;
        assert_eq!((answer.sent, answer.received), (1.0, 2.0));
        assert!(answer.is_error() && answer.stock.is_nan());
        Ok(())
    }

    #[test]
    fn a_wrong_answer_fails_the_run() {
        assert!(Answer::parse("reader 1000 1001 0.25 wrong 7").is_err());
    }
}
