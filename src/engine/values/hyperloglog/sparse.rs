//! Registers as runs of equal ranks. Each field holds one less than what it stands for.
//!
//! ```text
//! 00llllll            up to 64 zeros
//! 01llllll llllllll   up to 16,384 zeros
//! 1rrrrrll            up to 4 registers of a rank from 1 to 32
//! ```
//!
//! The same registers can be written in several ways. Runs are split and joined exactly where Redis
//! does it, so that the same additions give the same bytes.

use super::{HEADER_LEN, Histogram, Invalid, REGISTERS, Registers};
use crate::engine::Entry;

const MAX_RANK: u8 = 32;
const MAX_RANKED_RUN: usize = 4;
const MAX_SHORT_ZERO_RUN: usize = 64;
/// With more bytes than this there are too many runs, however short they are.
const MAX_LEN: usize = 2 * REGISTERS;
/// How many runs are looked at, from the one before a change, for neighbours to join.
const JOIN_STEPS: usize = 5;

#[derive(Clone, Copy)]
struct Run {
    rank: u8,
    len: usize,
}

impl Run {
    /// The run at `at`, and where the next one is.
    #[inline]
    fn read(body: &[u8], at: usize) -> Option<(Self, usize)> {
        let byte = *body.get(at)?;
        let (rank, len, size) = match byte >> 6 {
            0 => (0, usize::from(byte), 1),
            // A missing second byte reads as zero, as it does in Redis.
            1 => (0, u16::from_be_bytes([byte & 63, *body.get(at + 1).unwrap_or(&0)]).into(), 2),
            _ => ((byte >> 2 & 31) + 1, usize::from(byte & 3), 1),
        };
        Some((Self { rank, len: len + 1 }, at + size))
    }

    /// Returns how many bytes it has written, which is none for an empty run.
    fn write(self, room: &mut [u8]) -> usize {
        let Some(stored_len) = self.len.checked_sub(1) else {
            return 0;
        };
        if self.rank == 0 && self.len > MAX_SHORT_ZERO_RUN {
            room[..2].copy_from_slice(&(0x4000 | stored_len as u16).to_be_bytes());
            return 2;
        }
        room[0] = self.rank.checked_sub(1).map_or(0, |rank| 0x80 | rank << 2) | stored_len as u8;
        1
    }
}

/// Raises a register in the entry's value, and tells whether it was lower; or returns `None`, with
/// nothing changed, if that takes the dense layout.
pub fn raise(
    entry: &mut Entry,
    index: usize,
    rank: u8,
    max_bytes: usize,
) -> Result<Option<bool>, Invalid> {
    if rank > MAX_RANK {
        return Ok(None);
    }
    let body = &entry.bytes()[HEADER_LEN..];
    let Found { run, first, previous, at, end } = find(body, index).ok_or(Invalid::Registers)?;
    if run.rank >= rank {
        return Ok(Some(false));
    }

    let before = Run { len: index - first, ..run };
    let after = Run { len: run.len - before.len - 1, ..run };
    let (mut bytes, mut len) = ([0; 5], 0);
    for run in [before, Run { rank, len: 1 }, after] {
        len += run.write(&mut bytes[len..]);
    }
    if len > end - at && entry.bytes().len() + len - (end - at) > max_bytes {
        return Ok(None);
    }
    entry.splice(HEADER_LEN + at..HEADER_LEN + end, len).copy_from_slice(&bytes[..len]);
    join_runs(entry, HEADER_LEN + previous);
    Ok(Some(true))
}

pub fn merge_into(body: &[u8], registers: &mut Registers) -> Result<(), Invalid> {
    for_each_run(body, |first, run| {
        if run.rank > 0 {
            registers[first..][..run.len].iter_mut().for_each(|it| *it = run.rank.max(*it));
        }
    })
}

pub fn histogram(body: &[u8]) -> Result<Histogram, Invalid> {
    let mut histogram = Histogram::default();
    for_each_run(body, |_, run| histogram.add(run.rank, run.len))?;
    Ok(histogram)
}

/// Shows `look` each run and the index of its first register, up to any that is one too many.
fn for_each_run(body: &[u8], mut look: impl FnMut(usize, Run)) -> Result<(), Invalid> {
    let (mut at, mut first) = (0, 0);
    while let Some((run, next)) = Run::read(body, at) {
        if first + run.len > REGISTERS {
            return Err(Invalid::Registers);
        }
        look(first, run);
        (at, first) = (next, first + run.len);
    }
    if first == REGISTERS { Ok(()) } else { Err(Invalid::Registers) }
}

/// The run that has a register.
struct Found {
    run: Run,
    /// The index of its first register.
    first: usize,
    /// Where the run before it starts, where it does, and where it ends.
    previous: usize,
    at: usize,
    end: usize,
}

fn find(body: &[u8], index: usize) -> Option<Found> {
    if body.len() > MAX_LEN {
        return None;
    }
    let (mut previous, mut at, mut first) = (0, 0, 0);
    loop {
        while let Some(len) = eight_short_runs(body, at).filter(|len| first + len <= index) {
            (previous, at, first) = (at + 7, at + 8, first + len);
        }
        let stop = at + 8;
        while at < stop {
            let (run, end) = Run::read(body, at)?;
            if index < first + run.len {
                return Some(Found { run, first, previous, at, end: end.min(body.len()) });
            }
            (previous, at, first) = (at, end, first + run.len);
        }
    }
}

/// How many registers the next eight bytes stand for, if each is a run of its own.
#[inline]
fn eight_short_runs(body: &[u8], at: usize) -> Option<usize> {
    const BYTES: u64 = u64::MAX / 0xff;
    const PAIRS: u64 = u64::MAX / 0xffff;
    let word = u64::from_le_bytes(*body.get(at..)?.first_chunk()?);
    let ranked = word >> 7 & BYTES;
    if word >> 6 & BYTES & !ranked != 0 {
        return None;
    }
    let lens = word & (BYTES * 0x3f - ranked * 0x3c);
    let pairs = (lens + (lens >> 8)) & (PAIRS * 0xff);
    Some((pairs.wrapping_mul(PAIRS) >> 48) as usize + 8)
}

fn join_runs(entry: &mut Entry, mut at: usize) {
    for _ in 0..JOIN_STEPS {
        let Some((run, next)) = Run::read(entry.bytes(), at) else { return };
        let Some((other, end)) = Run::read(entry.bytes(), next) else { return };
        let joined = Run { len: run.len + other.len, ..run };
        if run.rank > 0 && run.rank == other.rank && joined.len <= MAX_RANKED_RUN {
            joined.write(entry.splice(at..end, 1));
        } else {
            at = next;
        }
    }
}
