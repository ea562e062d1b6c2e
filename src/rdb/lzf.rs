//! LZF, the compression of the format's strings: runs of literal bytes, and copies of earlier ones.
//!
//! ```text
//! 000lllll bytes                 l + 1 literal bytes
//! lllddddd dddddddd              a copy of l + 2 bytes, from d + 1 bytes back
//! 111ddddd llllllll dddddddd     the same, of l + 9 bytes
//! ```

const MAX_LITERALS: usize = 32;
const MAX_DISTANCE: usize = 1 << 13;
const MAX_COPY: usize = 264;
const LONG_COPY: usize = 7;
/// The format allows three, but a search for four is one comparison and loses little.
const MIN_MATCH: usize = 4;
const TABLE_BITS: u32 = 12;

/// Short pieces are moved as this many bytes, which takes no call, and the excess is overwritten.
const STRIDE: usize = 32;

/// The most that [`Compressor::compress`] takes at once. What it makes of the blocks of a longer
/// string can be joined.
pub const MAX_BLOCK: usize = 4 << 20;

/// Its output depends on its input alone.
#[derive(Default)]
pub struct Compressor {
    /// Where each hash of four bytes was last seen, counted through all inputs.
    table: Vec<u32>,
    /// The place of the next input, too far on to match an earlier one. So nothing is cleared.
    origin: u32,
    output: Vec<u8>,
}

impl Compressor {
    pub fn compress(&mut self, input: &[u8]) -> &[u8] {
        let origin = self.make_room(input.len());
        let table = self.table.first_chunk_mut::<{ 1 << TABLE_BITS }>().expect("room was made");
        let mut output = Output { bytes: &mut self.output, len: 0 };
        let (mut at, mut literals_from) = (0, 0);
        while let Some(word) = word_at(input, at) {
            let place = origin + at as u32;
            let distance = (place - std::mem::replace(&mut table[hash(word)], place)) as usize;
            // One branch for both conditions, since by itself the first cannot be predicted.
            let earlier = word_at(input, at.saturating_sub(distance)).unwrap_or_default();
            if (earlier ^ word) as usize | ((distance - 1) / MAX_DISTANCE) != 0 {
                // Longer steps as matches fail to come, so that noise takes little time.
                at += 1 + ((at - literals_from) >> 5);
                continue;
            }
            let ahead = &input[at + MIN_MATCH..input.len().min(at + MAX_COPY)];
            let len = MIN_MATCH + common_len(ahead, &input[at + MIN_MATCH - distance..]);
            output.literals(&input[literals_from..], at - literals_from);
            output.copy(distance, len);
            at += len;
            literals_from = at;
        }
        output.literals(&input[literals_from..], input.len() - literals_from);
        let len = output.len;
        &self.output[..len]
    }

    /// Returns the origin of an input of `len` bytes.
    fn make_room(&mut self, len: usize) -> u32 {
        assert!(len <= MAX_BLOCK);
        let gap = MAX_DISTANCE as u32 + 1;
        if self.table.is_empty() || self.origin > u32::MAX / 2 {
            (self.table, self.origin) = (vec![0; 1 << TABLE_BITS], gap);
        }
        let most = len + len / MAX_LITERALS + 2 + STRIDE;
        if self.output.len() < most {
            self.output.resize(most, 0);
        }
        let next = self.origin + len as u32 + gap;
        std::mem::replace(&mut self.origin, next)
    }
}

struct Output<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl Output<'_> {
    /// The first `count` bytes of `rest`.
    #[inline(always)]
    fn literals(&mut self, mut rest: &[u8], mut count: usize) {
        while count > 0 {
            let run = count.min(MAX_LITERALS);
            let room = &mut self.bytes[self.len..][..1 + STRIDE];
            room[0] = (run - 1) as u8;
            copy_short(&mut room[1..], rest, run);
            (self.len, rest, count) = (self.len + 1 + run, &rest[run..], count - run);
        }
    }

    #[inline(always)]
    fn copy(&mut self, distance: usize, len: usize) {
        let ([low, high], len) = (((distance - 1) as u16).to_le_bytes(), len - 2);
        let (head, is_long) = ((len.min(LONG_COPY) as u8) << 5 | high, len >= LONG_COPY);
        let second = if is_long { (len - LONG_COPY) as u8 } else { low };
        self.bytes[self.len..][..3].copy_from_slice(&[head, second, low]);
        self.len += 2 + usize::from(is_long);
    }
}

#[inline(always)]
fn copy_short(to: &mut [u8], from: &[u8], len: usize) {
    match (to.first_chunk_mut::<STRIDE>(), from.first_chunk()) {
        (Some(to), Some(from)) => *to = *from,
        _ => to[..len].copy_from_slice(&from[..len]),
    }
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

#[inline(always)]
fn hash(word: u32) -> usize {
    (word.wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS)) as usize
}

/// How many bytes `one` starts with that `other`, which is no shorter, does too.
#[inline(always)]
fn common_len(one: &[u8], other: &[u8]) -> usize {
    let mut len = 0;
    for (one, other) in one.as_chunks().0.iter().zip(other.as_chunks().0) {
        match u64::from_le_bytes(*one) ^ u64::from_le_bytes(*other) {
            0 => len += 8,
            difference => return len + difference.trailing_zeros() as usize / 8,
        }
    }
    len + one[len..].iter().zip(&other[len..]).take_while(|(one, other)| one == other).count()
}

/// Expands `input` into the start of `room`, if it makes just `len` bytes. The room grows with what
/// is made, whatever `len` claims.
pub fn expand<'a>(mut input: &[u8], len: usize, room: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    const SLACK: usize = MAX_COPY + STRIDE;
    let mut made = 0;
    while !input.is_empty() && made < len {
        let wanted = len.min(2 * made.max(input.len())) + SLACK;
        if room.len() < wanted {
            room.reserve_exact(wanted - room.len());
            room.resize(wanted, 0);
        }
        let (output, enough) = (room.as_mut_slice(), wanted - SLACK);
        while made < enough && !input.is_empty() {
            (input, made) = expand_one(input, output, made)?;
        }
    }
    (input.is_empty() && made == len).then(|| &room[..len])
}

/// Returns what is left of `input`, and how much of `output` is made.
#[inline(always)]
fn expand_one<'a>(input: &'a [u8], output: &mut [u8], made: usize) -> Option<(&'a [u8], usize)> {
    let (head, input) = input.split_first().map(|(head, rest)| (usize::from(*head), rest))?;
    if head < MAX_LITERALS {
        let rest = input.get(head + 1..)?;
        copy_short(&mut output[made..], input, head + 1);
        return Some((rest, made + head + 1));
    }
    let (len, low, rest) = match (head >> 5, input) {
        (LONG_COPY, [more, low, rest @ ..]) => (LONG_COPY + 2 + usize::from(*more), low, rest),
        (len @ ..LONG_COPY, [low, rest @ ..]) => (len + 2, low, rest),
        _ => return None,
    };
    let distance = ((head & 0x1f) << 8 | usize::from(*low)) + 1;
    let from = made.checked_sub(distance)?;
    if len <= distance.min(STRIDE / 2) {
        output.copy_within(from..from + STRIDE / 2, made);
    } else if distance == 1 {
        let byte = output[from];
        output[made..made + len].fill(byte);
    } else {
        // A copy that overlaps itself repeats its start, so each step can be twice the last.
        let mut done = 0;
        while done < len {
            let step = (distance + done).min(len - done);
            output.copy_within(from..from + step, made + done);
            done += step;
        }
    }
    Some((rest, made + len))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Noise, with repeats at all distances and of all lengths.
    fn sample(rng: &mut StdRng) -> Vec<u8> {
        let (len, mut bytes) = (rng.random_range(0..20_000) >> rng.random_range(0..12), vec![7]);
        while bytes.len() < len {
            let distance = (rng.random_range(0..bytes.len()) >> rng.random_range(0..12)) + 1;
            let is_noise = rng.random();
            for _ in 0..rng.random_range(0..600) >> rng.random_range(0..8) {
                bytes.push(if is_noise { rng.random() } else { bytes[bytes.len() - distance] });
            }
        }
        bytes
    }

    #[test]
    fn what_is_compressed_expands_to_itself_whatever_came_before() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut used = Compressor::default();
        used.compress(b"");
        used.origin = u32::MAX / 2 - 1_000_000;
        for _ in 0..1000 {
            let input = sample(&mut rng);
            let compressed = used.compress(&input);

            assert_eq!(compressed, Compressor::default().compress(&input));
            assert_eq!(expand(compressed, input.len(), &mut Vec::new()), Some(&input[..]));
            assert_eq!(expand(compressed, input.len() - 1, &mut Vec::new()), None);
            assert_eq!(expand(compressed, input.len() + 1, &mut Vec::new()), None);
        }
    }

    #[test]
    fn a_claimed_length_takes_no_memory() {
        let mut room = Vec::new();

        assert_eq!(expand(b"\x00a\xe0\xff\x00", 1 << 30, &mut room), None);
        assert!(room.capacity() < 1000);
    }
}
