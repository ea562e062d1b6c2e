//! The command line. Results go to standard output; logs and errors to standard error.

/// Prints a line. Unlike `println!`, it does not panic when the reader has gone, as `head` does.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        _ = writeln!(std::io::stdout(), $($argument)*);
    }};
}

mod check;
mod check_aof;
mod check_rdb;
mod demo;
mod init;
mod restore;
mod serve;
mod template;
mod warm;
mod watch;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use clap::{Args, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::config::{self, Config};
use crate::database::{self, Admin, Location};
use crate::schema::{Definition, Resource};

/// A cached REST API in front of Postgres or SQLite, which does not serve outdated rows.
#[derive(Parser)]
#[command(version, after_help = "To try it out, run `levee demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create a sample shop in SQLite, serve it, and print what to try
    Demo(demo::Arguments),
    /// Write a configuration for your tables, and install the change log
    Init(init::Arguments),
    /// Serve the configured resources
    Serve(ConfigFile),
    /// Manage the change log, by which Levee learns of other programs' writes
    Watch(watch::Arguments),
    /// Hold the configuration against the database
    Check(ConfigFile),
    /// Check a snapshot, and count its keys
    CheckRdb(check_rdb::Arguments),
    /// Load a resource's rows into the cache of a running node
    Warm(warm::Arguments),
    /// Check the append-only file, and with --fix cut it back to what is sound
    CheckAof(check_aof::Arguments),
    /// Replace the engine's data with a backup, and keep what is replaced
    Restore(restore::Arguments),
}

#[derive(Args)]
struct ConfigFile {
    /// The configuration file
    #[arg(long, short, value_name = "FILE", default_value = "levee.toml", global = true)]
    config: PathBuf,
}

impl ConfigFile {
    fn load(&self) -> Result<Config, config::Error> {
        Config::load(&self.config, std::env::vars_os())
    }
}

pub fn main() -> ExitCode {
    crate::engine::share_one_heap();
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    start_logging()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        // With a handler, a write beyond `ulimit -f` fails like any other, and does not kill.
        _ = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
        match command {
            Command::CheckAof(arguments) => check_aof::run(arguments),
            Command::Restore(arguments) => restore::run(arguments),
            Command::Demo(arguments) => demo::run(arguments).await,
            Command::Init(arguments) => init::run(arguments).await,
            Command::Serve(file) => serve::run(&file.load()?, |_| ()).await,
            Command::Watch(arguments) => watch::run(arguments).await,
            Command::Warm(arguments) => warm::run(arguments).await,
            Command::CheckRdb(arguments) => check_rdb::run(arguments),
            Command::Check(file) => check::run(&file.load()?).await,
        }
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn start_logging() -> anyhow::Result<()> {
    let level = std::env::var("LEVEE_LOG").unwrap_or_else(|_| "info".to_owned());
    let level: LevelFilter = level
        .parse()
        .map_err(|_| anyhow!("LEVEE_LOG: expected off, error, warn, info or debug"))?;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false);
    // Levee's own lines only: sqlx's can quote statements, and lines of a password file.
    let own = Targets::new().with_target("levee", level);
    tracing_subscriber::registry().with(lines).with(own).init();
    Ok(())
}

/// The options for a URL that was given as `--database`.
fn database_argument(url: &str) -> anyhow::Result<database::Options> {
    let location = Location::parse(url, Path::new("")).map_err(|it| anyhow!("--database: {it}"))?;
    Ok(config::database_defaults(location))
}

/// Each definition's resource, or an error that names the first one that does not fit.
async fn resolve(admin: &mut Admin, definitions: &[Definition]) -> anyhow::Result<Vec<Resource>> {
    let mut resources = Vec::new();
    for definition in definitions {
        let resource = admin.resource(definition).await?;
        resources.push(resource.with_context(|| format!("resource \"{}\"", definition.name))?);
    }
    Ok(resources)
}
