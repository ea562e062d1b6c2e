//! Levee's benchmarks. Tables go to standard output as Markdown, progress to standard error.
//!
//! - `scenarios`: what is measured, and the targets it is held to.
//! - `servers`: throwaway servers on loopback, each stopped and erased when dropped.
//! - `peers`: the contenders written here, which run as child processes of this binary.
//! - `table`, `database`: the rows, and the connections that write them.
//! - `client`, `admin`: the reader that checks answers, and Levee's jobs and metrics.
//! - `wrk`, `sweep`, `k6`: what offers load: skewed hits, many distinct keys, and timed clients.
//! - `monitor`, `trial`: what Postgres saw over time, and one run of a defence's scenario.
//! - `usage`, `machine`, `clock`: what processes consume, what they run on, and when.
//! - `statistics`, `report`, `chart`: from samples to Markdown and SVG.

mod admin;
mod chart;
mod client;
mod clock;
mod command;
mod database;
mod k6;
mod machine;
mod monitor;
mod peers;
mod report;
mod scenarios;
mod servers;
mod settings;
mod statistics;
mod sweep;
mod table;
mod trial;
mod usage;
mod wrk;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::peers::Peer;
use crate::scenarios::Scenario;
use crate::settings::Settings;

// The peers get the allocator that Levee has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Benchmarks Levee on throwaway servers, and prints Markdown tables.
#[derive(Parser)]
#[command(bin_name = "load/run", args_conflicts_with_subcommands = true)]
struct Arguments {
    /// What to measure [default: all]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<Scenario>,
    #[command(flatten)]
    settings: Settings,
    #[command(subcommand)]
    peer: Option<Peer>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match arguments.peer {
        Some(peer) => peer.serve().await,
        None => run_until_interrupted(&arguments.scenarios, &arguments.settings).await,
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// A signal drops the running scenario, and with it every server that it started.
async fn run_until_interrupted(scenarios: &[Scenario], settings: &Settings) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    tokio::select! {
        biased;
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
        _ = hang_up.recv() => bail!("the terminal closed"),
        outcome = run(scenarios, settings) => outcome,
    }
}

async fn run(scenarios: &[Scenario], settings: &Settings) -> Result<()> {
    machine::describe(settings)?;
    for scenario in Scenario::expand(scenarios) {
        scenario.run(settings).await?;
    }
    Ok(())
}
