//! Reading, counting, finding and combining the bits of byte slices.
//!
//! The loops over long slices are written for the compiler to vectorise, and are built once for
//! each generation of x86, since the oldest cannot even count the bits of a word.

use std::ops::Range;

use multiversion::multiversion;

pub fn get(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & 0x80 >> (offset % 8) != 0)
}

pub fn set(bytes: &mut [u8], offset: usize, bit: bool) {
    let (byte, mask) = (&mut bytes[offset / 8], 0x80 >> (offset % 8));
    *byte = if bit { *byte | mask } else { *byte & !mask };
}

/// How many of the bits in `range` are set.
pub fn count(bytes: &[u8], range: Range<usize>) -> usize {
    let covering = &bytes[range.start / 8..range.end.div_ceil(8)];
    let (Some(first), Some(last)) = (covering.first(), covering.last()) else {
        return 0;
    };
    let before = first & !(0xff >> (range.start % 8));
    let after = last & !(0xff << (range.end.wrapping_neg() % 8));
    count_all(covering) - (before.count_ones() + after.count_ones()) as usize
}

#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq+popcnt", "x86_64+avx2+popcnt"))]
fn count_all(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks();
    let mut count = 0;
    for &word in words {
        count += u64::from_ne_bytes(word).count_ones() as usize;
    }
    for byte in rest {
        count += byte.count_ones() as usize;
    }
    count
}

/// The first offset in `range` that has this bit.
pub fn find(bytes: &[u8], range: Range<usize>, bit: bool) -> Option<usize> {
    let (first, filler) = (range.start / 8, if bit { 0 } else { 0xff });
    let bytes = &bytes[..range.end.div_ceil(8)];
    let (at, hits) = match (bytes.get(first)? ^ filler) & 0xff >> (range.start % 8) {
        0 => {
            let at = first + 1 + run_len(&bytes[first + 1..], filler);
            (at, bytes.get(at)? ^ filler)
        }
        hits => (first, hits),
    };
    Some(at * 8 + hits.leading_zeros() as usize).filter(|&offset| offset < range.end)
}

/// How many bytes at the start are `filler`.
#[multiversion(targets("x86_64+avx2"))]
fn run_len(bytes: &[u8], filler: u8) -> usize {
    const BLOCK: usize = 128;
    let mut len = 0;
    for block in bytes.as_chunks::<BLOCK>().0 {
        if block.iter().fold(0, |differences, byte| differences | byte ^ filler) != 0 {
            break;
        }
        len += BLOCK;
    }
    len + bytes[len..].iter().take_while(|&&byte| byte == filler).count()
}

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    And,
    Or,
    Xor,
    /// Of one source.
    Not,
}

impl Operator {
    /// Fills `result`, which must be zeros and as long as the longest source.
    pub fn combine(self, sources: &[&[u8]], result: &mut [u8]) {
        /// The result is made a piece at a time, which stays in the cache for all the sources.
        const PIECE: usize = 8 * 1024;
        let len = match self {
            Self::And => sources.iter().map(|source| source.len()).min().unwrap_or(0),
            _ => result.len(),
        };
        for (start, piece) in (0..).step_by(PIECE).zip(result[..len].chunks_mut(PIECE)) {
            for (nth, source) in sources.iter().enumerate() {
                let operator = if let (0, Self::And) = (nth, self) { Self::Or } else { self };
                apply(operator, source.get(start..).unwrap_or_default(), piece);
            }
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn apply(operator: Operator, source: &[u8], result: &mut [u8]) {
    let pairs = result.iter_mut().zip(source);
    match operator {
        Operator::And => pairs.for_each(|(result, source)| *result &= source),
        Operator::Or => pairs.for_each(|(result, source)| *result |= source),
        Operator::Xor => pairs.for_each(|(result, source)| *result ^= source),
        Operator::Not => pairs.for_each(|(result, source)| *result = !source),
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn counts_and_searches_agree_with_a_look_at_every_bit() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..500 {
            let background: bool = rng.random();
            let mut bytes = vec![if background { 0xff } else { 0 }; rng.random_range(1..600)];
            let len = bytes.len() * 8;
            for _ in 0..1 << rng.random_range(0..8) {
                set(&mut bytes, rng.random_range(0..len), !background);
            }
            let start = rng.random_range(0..=len);
            let range =
                start..start + (rng.random_range(0..=len - start) >> rng.random_range(0..2));
            let having = |bit| range.clone().filter(|&at| get(&bytes, at) == bit).collect();
            let (clear, set): (Vec<_>, Vec<_>) = (having(false), having(true));
            assert_eq!(count(&bytes, range.clone()), set.len());
            assert_eq!(find(&bytes, range.clone(), true), set.first().copied());
            assert_eq!(find(&bytes, range.clone(), false), clear.first().copied());
        }
    }

    #[test]
    fn sources_of_unequal_lengths_combine_as_if_padded_with_zeros() {
        let mut rng = StdRng::seed_from_u64(1);
        let sources: [Vec<u8>; 3] =
            [9_000, 20_000, 16_385].map(|len| (0..len).map(|_| rng.random()).collect());
        let sources = sources.each_ref().map(Vec::as_slice);
        for operator in [Operator::And, Operator::Or, Operator::Xor, Operator::Not] {
            let sources = if let Operator::Not = operator { &sources[1..2] } else { &sources };
            let mut result = vec![0; 20_000];
            operator.combine(sources, &mut result);
            for (at, byte) in result.into_iter().enumerate() {
                let bytes = sources.iter().map(|source| source.get(at).copied().unwrap_or(0));
                let expected = match operator {
                    Operator::And => bytes.fold(0xff, |all, it| all & it),
                    Operator::Or => bytes.fold(0, |all, it| all | it),
                    Operator::Xor => bytes.fold(0, |all, it| all ^ it),
                    Operator::Not => bytes.fold(0xff, |all, it| all ^ it),
                };
                assert_eq!(byte, expected, "{operator:?} at {at}");
            }
        }
    }
}
