//! The machine and the programs that a set of figures belongs to.

use std::ffi::OsStr;
use std::fs;

use anyhow::{Context, Result, bail};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::servers::valkey;
use crate::settings::Settings;
use crate::{command, report, usage};

/// One core for the server under test, and another for the load.
#[derive(Clone, Copy)]
pub struct Cores {
    pub server: usize,
    pub load: usize,
}

impl Cores {
    /// The first and the last are the least likely to be two threads of one physical core.
    pub fn choose() -> Result<Self> {
        match allowed_cores()?[..] {
            [server, .., load] => Ok(Self { server, load }),
            _ => bail!("this scenario needs two cores: one for the server, one for the load"),
        }
    }
}

/// Keeps the calling thread on `core`.
pub fn confine_thread(core: usize) -> Result<()> {
    let mut cores = CpuSet::new();
    cores.set(core)?;
    Ok(sched_setaffinity(Pid::from_raw(0), &cores)?)
}

fn allowed_cores() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(Pid::this())?;
    Ok((0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect())
}

pub fn describe(settings: &Settings) -> Result<()> {
    let processor = usage::field("/proc/cpuinfo", "model name");
    let hardware = format!(
        "{} cores of {}, {:.0} GiB, Linux {}",
        allowed_cores()?.len(),
        processor.as_deref().unwrap_or(std::env::consts::ARCH),
        usage::bytes_field("/proc/meminfo", "MemTotal")? / f64::from(1 << 30),
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
    );
    let programs = [
        version("Levee", settings.levee_binary()?, "--version")?,
        version("Postgres", "postgres", "--version")?,
        format!("SQLite {}", rusqlite::version()),
        version("nginx", "nginx", "-v")?,
        version("Varnish", "varnishd", "-V")?,
        version(valkey::installed().name, valkey::installed().program, "-v")?,
        version("wrk", "wrk", "-v")?,
        version("k6", "k6", "--version").unwrap_or_else(|_| "no k6".to_owned()),
    ];
    let mut method =
        format!("Medians of {} × {} s, unless said otherwise.", settings.rounds, settings.seconds);
    if settings.shrink > 1 {
        method += " Sizes are shrunk, so the figures and verdicts mean little.";
    }
    report::section("Machine", &format!("{hardware}. {}. {method}", programs.join(", ")));
    Ok(())
}

/// `name` and the first dotted number that the program prints.
fn version(name: &str, program: impl AsRef<OsStr>, flag: &str) -> Result<String> {
    // The exit status is ignored, since wrk's is 1.
    let output = command::new(&program, None)
        .arg(flag)
        .output()
        .with_context(|| format!("cannot run {}", program.as_ref().display()))?;
    let printed = command::printed(&output);
    let number = printed
        .split(|character: char| !character.is_ascii_digit() && character != '.')
        .find(|word| word.trim_matches('.').contains('.'));
    Ok(format!("{name} {}", number.unwrap_or("(unknown version)")))
}
