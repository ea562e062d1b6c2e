//! From elements to ranks, and from ranks to a count.
//!
//! The estimator is that of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog
//! sketches" (2017). The order of its operations decides the rounding, and so is Redis's.

use std::f64::consts::LOG2_E;

use super::{REGISTERS, Registers};

const INDEX_BITS: u32 = REGISTERS.ilog2();
/// That of a hash which is all zeros beyond its index.
const TOP_RANK: usize = (u64::BITS - INDEX_BITS) as usize + 1;

/// An element's register, and its rank there: the place of the lowest set bit in the rest of its hash.
#[inline]
pub fn observe(element: &[u8]) -> (usize, u8) {
    let hash = murmur_64a(element);
    let rest = hash >> INDEX_BITS | 1 << (TOP_RANK - 1);
    (hash as usize % REGISTERS, rest.trailing_zeros() as u8 + 1)
}

/// Austin Appleby's MurmurHash64A, with Redis's seed.
fn murmur_64a(bytes: &[u8]) -> u64 {
    const SEED: u64 = 0xadc8_3b19;
    let multiply = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |word: u64| word ^ word >> 47;

    let (words, tail) = bytes.as_chunks();
    let mut hash = SEED ^ multiply(bytes.len() as u64);
    for &word in words {
        hash = multiply(hash ^ multiply(fold(multiply(u64::from_le_bytes(word)))));
    }
    if !tail.is_empty() {
        hash = multiply(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(multiply(fold(hash)))
}

/// How many registers have each rank that six bits can hold.
pub struct Histogram([u32; 64]);

impl Default for Histogram {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl Histogram {
    pub fn of(registers: &Registers) -> Self {
        // Neighbours often have the same rank, and would wait for each other in a single tally.
        let (mut tallies, mut histogram) = ([[0; 64]; 8], Self::default());
        for ranks in registers.as_chunks().0 {
            if *ranks == [0; 8] {
                histogram.add(0, 8);
            } else {
                for (tally, rank) in tallies.iter_mut().zip(ranks) {
                    tally[usize::from(rank & 63)] += 1;
                }
            }
        }
        for tally in tallies {
            histogram.0.iter_mut().zip(tally).for_each(|(total, count): (_, u32)| *total += count);
        }
        histogram
    }

    pub fn add(&mut self, rank: u8, registers: usize) {
        self.0[usize::from(rank)] += registers as u32;
    }

    pub fn estimate(&self) -> i64 {
        const ALPHA: f64 = LOG2_E / 2.0;
        let (all, having) = (REGISTERS as f64, |rank: usize| f64::from(self.0[rank]));
        let saturated = all * tau((all - having(TOP_RANK)) / all);
        let ranked = (1..TOP_RANK).rfold(saturated, |sum, rank| (sum + having(rank)) * 0.5);
        let estimate = ALPHA * all * all / (ranked + all * sigma(having(0) / all));
        // Only crafted registers reach this far, where Redis's conversion gives the lowest integer.
        if estimate < i64::MAX as f64 { estimate.round() as i64 } else { i64::MIN }
    }
}

/// The correction for the share of registers that are zero.
fn sigma(share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut weight) = (share, 0.5);
    sum_series(share, || {
        (power, weight) = (power * power, weight * 2.0);
        power * weight
    })
}

/// The correction for registers of the top rank, given the share of the others.
fn tau(share: f64) -> f64 {
    if share == 0.0 || share == 1.0 {
        return 0.0;
    }
    let (mut root, mut weight) = (share, 1.0);
    let sum = sum_series(1.0 - share, || {
        (root, weight) = (root.sqrt(), weight * 0.5);
        -((1.0 - root) * (1.0 - root) * weight)
    });
    sum / 3.0
}

/// Adds terms until one is too small to matter.
fn sum_series(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}
