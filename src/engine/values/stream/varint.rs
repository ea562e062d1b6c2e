//! Numbers in seven bits to a byte, lowest first. The top bit says that more follow.

const MORE: u8 = 0x80;

pub fn len(number: u64) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

/// Writes at the start of `room`, and returns what is left of that.
#[inline]
pub fn write(room: &mut [u8], mut number: u64) -> &mut [u8] {
    let mut at = 0;
    while number >= MORE.into() {
        room[at] = number as u8 | MORE;
        (at, number) = (at + 1, number >> 7);
    }
    room[at] = number as u8;
    &mut room[at + 1..]
}

/// Takes a number off the front.
#[inline]
pub fn take(bytes: &mut &[u8]) -> u64 {
    decode(|| bytes.split_off_first().copied())
}

/// Takes a number whose bytes were reversed off the back.
#[inline]
pub fn take_reversed(bytes: &mut &[u8]) -> u64 {
    decode(|| bytes.split_off_last().copied())
}

#[inline]
fn decode(mut next: impl FnMut() -> Option<u8>) -> u64 {
    let (mut number, mut shift) = (0, 0);
    while let Some(byte) = next() {
        number |= u64::from(byte & !MORE) << shift;
        if byte < MORE {
            break;
        }
        shift += 7;
    }
    number
}
