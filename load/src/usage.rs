//! The CPU time and memory of running processes, as the kernel counts them.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::clock_getcpuclockid;
use nix::unistd::{Pid, SysconfVar, sysconf};

use crate::servers::Server;

/// Counts the CPU time, user and system, of some servers and all their descendants.
pub struct CpuMeter {
    roots: Vec<Pid>,
    used_before: Duration,
    started: Instant,
}

impl CpuMeter {
    pub fn start<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Result<Self> {
        let roots: Vec<Pid> = servers.into_iter().map(Server::id).collect();
        Ok(Self { used_before: cpu_time(&roots)?, roots, started: Instant::now() })
    }

    pub fn seconds(&self) -> Result<f64> {
        let used = cpu_time(&self.roots)?.saturating_sub(self.used_before);
        Ok(used.as_secs_f64())
    }

    /// The share of one core used since the start.
    pub fn share(&self) -> Result<f64> {
        let elapsed = self.started.elapsed();
        Ok(self.seconds()? / elapsed.as_secs_f64())
    }
}

/// A process's CPU clock counts in nanoseconds, and covers all its threads, ended ones included.
/// Only the children that it has reaped are left to the coarse ticks of /proc.
fn cpu_time(roots: &[Pid]) -> Result<Duration> {
    let ticks_per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")? as u32;
    let mut total = Duration::ZERO;
    for process in families(roots)? {
        // This fails only for a process that ended after the listing.
        if let Ok(used) = clock_getcpuclockid(process.id).and_then(|clock| clock.now()) {
            total += Duration::from(used);
        }
        total += Duration::from_secs(process.reaped_ticks) / ticks_per_second;
    }
    Ok(total)
}

pub fn with_descendants(root: Pid) -> Result<Vec<Pid>> {
    Ok(families(&[root])?.iter().map(|process| process.id).collect())
}

/// `roots` and all their descendants.
fn families(roots: &[Pid]) -> Result<Vec<Process>> {
    let (mut found, mut others): (Vec<Process>, Vec<Process>) = fs::read_dir("/proc")?
        .filter_map(|entry| Process::read(entry.ok()?.file_name().to_str()?.parse().ok()?))
        .partition(|process| roots.contains(&process.id));
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.id) {
        found.extend(others.extract_if(.., |child| child.parent == parent));
        next += 1;
    }
    Ok(found)
}

struct Process {
    id: Pid,
    parent: Pid,
    reaped_ticks: u64,
}

impl Process {
    fn read(id: i32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        // The second field is the name, which may hold spaces and parentheses.
        let after_name: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| after_name.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            id: Pid::from_raw(id),
            parent: Pid::from_raw(field(4)? as i32),
            reaped_ticks: field(16)? + field(17)?,
        })
    }
}

pub fn resident_bytes(server: &Server) -> Result<f64> {
    bytes_field(&format!("/proc/{}/status", server.id()), "VmRSS")
}

pub fn peak_resident_bytes(server: &Server) -> Result<f64> {
    bytes_field(&format!("/proc/{}/status", server.id()), "VmHWM")
}

/// From now on, the peak is that since now.
pub fn forget_peak(server: &Server) -> Result<()> {
    Ok(fs::write(format!("/proc/{}/clear_refs", server.id()), "5")?)
}

/// The memory that the descendants of a process do not share with it, or with each other.
pub fn private_bytes_of_descendants(root: Pid) -> Result<f64> {
    let descendants = with_descendants(root)?.into_iter().filter(|&id| id != root);
    // This fails only for a process that ended after the listing.
    let private = |id| bytes_field(&format!("/proc/{id}/smaps_rollup"), "Private_Dirty").ok();
    Ok(descendants.filter_map(private).sum())
}

/// The value of the first line like `name: value` in a file of /proc.
pub fn field(path: &str, name: &str) -> Result<String> {
    fs::read_to_string(path)?
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(label, _)| label.trim() == name)
        .map(|(_, value)| value.trim().to_owned())
        .with_context(|| format!("{path} has no {name}"))
}

pub fn bytes_field(path: &str, name: &str) -> Result<f64> {
    let kibibytes: f64 = field(path, name)?.trim_end_matches(" kB").parse()?;
    Ok(kibibytes * 1024.0)
}
