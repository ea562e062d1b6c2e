//! LCS: the longest subsequence that two strings have in common.
//!
//! Along a row of the textbook table the length rises by one or not at all, so a bit is enough for
//! a cell, and one addition fills 64 of them (Crochemore, Iliopoulos, Pinzon and Reid, 2001).

use crate::command::{Argument, Outcome, Stop, Words};
use crate::engine::values::{Text, Value};
use crate::engine::{Db, Entry};
use crate::resp::{Args, Reply};

/// What Redis spends on a cell. The strings that it refuses for memory are refused here too, which
/// bounds the time.
const REDIS_CELL_BYTES: usize = 4;

pub fn lcs(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let max_bytes = db.limits().longest_string();
    let entries = db.entries(&args[1..3]);
    let (one, other) = (string(entries[0])?, string(entries[1])?);
    let options = Options::read(Words(&args[3..]))?;
    if (one.len() + 1).saturating_mul(other.len() + 1) > max_bytes / REDIS_CELL_BYTES {
        return Err(Stop::error(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }

    let mut matches = matches(one, other);
    let len = matches.iter().map(|it| it.len).sum();
    if options.only_len {
        reply.count(len);
    } else if options.indexes {
        matches.retain(|it| it.len as i64 >= options.min_match_len);
        reply.map(2);
        reply.bulk("matches");
        reply.array(matches.len());
        matches.iter().for_each(|it| it.write(options.with_match_len, reply));
        reply.bulk("len");
        reply.count(len);
    } else {
        let pieces = matches.iter().rev().flat_map(|it| &one[it.starts[0]..][..it.len]);
        reply.bulk(pieces.copied().collect::<Vec<u8>>());
    }
    Ok(())
}

fn string(entry: Option<&Entry>) -> Outcome<&[u8]> {
    let text = entry.map(Text::of).transpose();
    let text =
        text.map_err(|_| Stop::error("ERR The specified keys must contain string values"))?;
    Ok(text.map_or(&[], Text::bytes))
}

#[derive(Default)]
struct Options {
    only_len: bool,
    indexes: bool,
    with_match_len: bool,
    min_match_len: i64,
}

impl Options {
    fn read(mut words: Words) -> Outcome<Self> {
        let mut options = Self::default();
        while let Some(option) = words.option() {
            match &*option {
                b"len" => options.only_len = true,
                b"idx" => options.indexes = true,
                b"withmatchlen" => options.with_match_len = true,
                b"minmatchlen" => options.min_match_len = words.value()?.integer()?,
                _ => return Err(Stop::SYNTAX),
            }
        }
        if options.only_len && options.indexes {
            return Err(Stop::error(
                "ERR If you want both the length and indexes, please just use IDX.",
            ));
        }
        Ok(options)
    }
}

/// A stretch of the subsequence that is unbroken in both strings.
struct Match {
    starts: [usize; 2],
    len: usize,
}

impl Match {
    fn write(&self, with_len: bool, reply: &mut Reply) {
        reply.array(2 + usize::from(with_len));
        for start in self.starts {
            reply.array(2);
            reply.count(start);
            reply.count(start + self.len - 1);
        }
        if with_len {
            reply.count(self.len);
        }
    }
}

/// From the last to the first. Of several longest subsequences, it is the one that Redis finds.
fn matches(one: &[u8], other: &[u8]) -> Vec<Match> {
    let rises = rises(one, other);
    let (mut matches, mut rows, mut columns) = (Vec::new(), one.len(), other.len());
    while let (Some(row), Some(column)) = (rows.checked_sub(1), columns.checked_sub(1)) {
        let backward = one[..rows].iter().rev().zip(other[..columns].iter().rev());
        let len = backward.take_while(|(one, other)| one == other).count();
        if len > 0 {
            (rows, columns) = (rows - len, columns - len);
            matches.push(Match { starts: [rows, columns], len });
        } else if rises[column / 64 * one.len() + row] >> (column % 64) & 1 == 1 {
            rows = row;
        } else {
            columns = column;
        }
    }
    matches
}

/// The cells that are greater than those to their left, with a row for each byte of `one` and a
/// column for each of `other`. It is laid out in strips of 64 columns.
fn rises(one: &[u8], other: &[u8]) -> Vec<u64> {
    let mut rises = Vec::with_capacity(other.len().div_ceil(64) * one.len());
    let mut carries = vec![false; one.len()];
    let mut columns_of = [0_u64; 256];
    for strip in other.chunks(64) {
        for (column, &byte) in strip.iter().enumerate() {
            columns_of[usize::from(byte)] |= 1 << column;
        }
        let mut level = u64::MAX;
        rises.extend(one.iter().zip(&mut carries).map(|(&byte, carry)| {
            let equal = columns_of[usize::from(byte)];
            let (sum, carried) = level.carrying_add(level & equal, *carry);
            (level, *carry) = (sum | level & !equal, carried);
            !level
        }));
        strip.iter().for_each(|&byte| columns_of[usize::from(byte)] = 0);
    }
    rises
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The pairs of places that the textbook table matches, from the last to the first.
    fn model(one: &[u8], other: &[u8]) -> Vec<[usize; 2]> {
        let mut table = vec![vec![0; other.len() + 1]; one.len() + 1];
        for (i, j) in (0..one.len()).flat_map(|i| (0..other.len()).map(move |j| (i, j))) {
            table[i + 1][j + 1] = match one[i] == other[j] {
                true => table[i][j] + 1,
                false => table[i][j + 1].max(table[i + 1][j]),
            };
        }
        let (mut pairs, mut i, mut j) = (Vec::new(), one.len(), other.len());
        while i > 0 && j > 0 {
            if one[i - 1] == other[j - 1] {
                (i, j) = (i - 1, j - 1);
                pairs.push([i, j]);
            } else if table[i - 1][j] > table[i][j - 1] {
                i -= 1;
            } else {
                j -= 1;
            }
        }
        pairs
    }

    #[test]
    fn the_table_of_bits_matches_what_the_table_of_lengths_does() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..100 {
            let letters = rng.random_range(1..40);
            let [one, other]: [Vec<u8>; 2] = [(); 2].map(|()| {
                (0..rng.random_range(0..200)).map(|_| rng.random_range(0..letters)).collect()
            });
            let pairs = matches(&one, &other).into_iter().flat_map(|Match { starts, len }| {
                (0..len).rev().map(move |step| starts.map(|start| start + step))
            });
            assert_eq!(pairs.collect::<Vec<_>>(), model(&one, &other));
        }
    }
}
