//! Numbers as Redis reads and writes them.

mod double;
mod extended;
mod grisu;

pub use double::{DoubleText, format_significant, parse_double};
pub use extended::{Extended, ExtendedText};

/// An integer in its one spelling: no plus sign, spaces, leading zeros or "-0".
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if !matches!(digits.first(), Some(b'1'..=b'9')) || digits.len() > 19 {
        return None;
    }
    let add =
        |sum: u64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
    let magnitude = digits.iter().try_fold(0, add)?;
    if negative { 0_i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// A cursor, or half of a stream's id.
///
/// Redis leaves what is not a plain integer to C's `strtoull`, which takes leading spaces, signs and
/// zeros, and lets negative numbers wrap round.
pub fn parse_unsigned(text: &[u8]) -> Option<u64> {
    if let Some(integer) = parse_integer(text) {
        return integer.try_into().ok();
    }
    let text = str::from_utf8(text).ok()?.trim_start_matches(|it| matches!(it, ' ' | '\t'..='\r'));
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().ok().map(u64::wrapping_neg),
        _ => text.parse().ok(),
    }
}

/// A line of RESP that is a type's byte and a count, for replies and for the journal.
#[inline]
pub fn write_header(bytes: &mut Vec<u8>, kind: u8, number: usize) {
    let digit = |place: usize| b'0' + (number / place % 10) as u8;
    match number {
        0..10 => bytes.extend_from_slice(&[kind, digit(1), b'\r', b'\n']),
        10..100 => bytes.extend_from_slice(&[kind, digit(10), digit(1), b'\r', b'\n']),
        _ => {
            bytes.push(kind);
            bytes.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            bytes.extend_from_slice(b"\r\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_has_one_spelling() {
        for integer in [0, 7, -10, i64::MIN, i64::MAX] {
            assert_eq!(parse_integer(integer.to_string().as_bytes()), Some(integer));
        }
        let too_large = ["9223372036854775808", "-9223372036854775809", "18446744073709551617"];
        for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0"].into_iter().chain(too_large) {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }
}
