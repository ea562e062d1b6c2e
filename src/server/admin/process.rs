//! What Linux tells of the process. On other systems these figures are left out.

use std::fs::read_to_string;

/// The unit of times in /proc, whatever the kernel's own tick.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn resident_bytes() -> Option<u64> {
    size_in("/proc/self/status", "VmRSS:")
}

pub fn machine_bytes() -> Option<u64> {
    size_in("/proc/meminfo", "MemTotal:")
}

/// Spent in the program and in the kernel, by all threads.
pub fn processor_seconds() -> Option<(f64, f64)> {
    let text = read_to_string("/proc/self/stat").ok()?;
    // The program's name, in brackets, may have spaces in it.
    let mut fields = text.rsplit_once(')')?.1.split_whitespace().skip(11);
    let mut seconds = || Some(fields.next()?.parse::<f64>().ok()? / TICKS_PER_SECOND);
    Some((seconds()?, seconds()?))
}

fn size_in(path: &str, label: &str) -> Option<u64> {
    let text = read_to_string(path).ok()?;
    let kilobytes = text.split_once(label)?.1.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? * 1024)
}
