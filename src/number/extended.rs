//! The arithmetic of INCRBYFLOAT and HINCRBYFLOAT: that of C's `long double` on x86, with its 64
//! significant bits, done in software so that every machine gives the same digits.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended as X87;
use smallvec::SmallVec;

const MAX_TEXT_LEN: usize = 5 * 1024 - 1;
const DECIMALS: usize = 17;
/// Far beyond the range of the type, whatever digits come before it.
const MAX_EXPONENT: i32 = 50_000;

pub type ExtendedText = SmallVec<[u8; 40]>;

/// Never NaN.
#[derive(Clone, Copy, Debug)]
pub struct Extended(X87);

impl Extended {
    pub const ZERO: Self = Self(X87::ZERO);

    /// A decimal or hexadecimal number that neither overflows nor underflows to zero, or infinity.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.len() > MAX_TEXT_LEN {
            return None;
        }
        let (is_negative, text) = split_sign(text);
        let magnitude = match text {
            [b'0', b'x' | b'X', digits @ ..] => Numeral::read(digits, 16, b'p')?.hexadecimal()?,
            _ if text.eq_ignore_ascii_case(b"inf") || text.eq_ignore_ascii_case(b"infinity") => {
                X87::INFINITY
            }
            _ => Numeral::read(text, 10, b'e')?.decimal()?,
        };
        Some(Self(if is_negative { -magnitude } else { magnitude }))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The text of the sum, if that is finite: rounded to 17 decimals, without trailing zeros and
    /// never with an exponent.
    pub fn sum_text(self, other: Self) -> Option<ExtendedText> {
        let sum = Some((self.0 + other.0).value).filter(|it| it.is_finite())?;
        let (significand, exponent) = split(sum);
        let mut text = ExtendedText::new();
        if sum.is_negative() {
            text.push(b'-');
        }
        match exponent {
            1.. => write_huge(&mut text, significand, exponent.unsigned_abs()),
            _ => write_fixed(&mut text, significand, exponent.unsigned_abs().min(u128::BITS - 1)),
        }
        if *text == *b"-0" {
            text.remove(0);
        }
        Some(text)
    }
}

/// The magnitude of a finite number, as an integer and the power of two that multiplies it.
pub(super) fn split(number: X87) -> (u64, i32) {
    let bits = number.to_bits();
    let biased_exponent = (bits >> 64) as i32 & 0x7fff;
    (bits as u64, biased_exponent.max(1) - X87::MAX_EXP - 63)
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// The well-formed text of an unsigned number.
struct Numeral<'a> {
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i32,
}

impl<'a> Numeral<'a> {
    #[inline]
    fn read(text: &'a [u8], radix: u32, exponent_letter: u8) -> Option<Self> {
        let split_digits = |text: &'a [u8], radix| {
            text.split_at(text.iter().take_while(|&&it| char::from(it).is_digit(radix)).count())
        };
        let (whole, rest) = split_digits(text, radix);
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => split_digits(rest, radix),
            _ => (&[][..], rest),
        };
        let exponent = match rest {
            [] => 0,
            [letter, rest @ ..] if letter.eq_ignore_ascii_case(&exponent_letter) => {
                let (is_negative, rest) = split_sign(rest);
                let (digits @ [_, ..], []) = split_digits(rest, 10) else { return None };
                let add = |sum, digit: &u8| MAX_EXPONENT.min(sum * 10 + i32::from(digit - b'0'));
                digits.iter().fold(0, add) * if is_negative { -1 } else { 1 }
            }
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Self { whole, fraction, exponent })
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.iter().chain(self.fraction).copied()
    }

    fn decimal(&self) -> Option<X87> {
        let scale = self.exponent - self.fraction.len() as i32;
        if self.whole.len() + self.fraction.len() <= 38 && (-26..=0).contains(&scale) {
            // The quotient has two bits more than are kept, so its last can stand for the
            // remainder, and one division rounds correctly.
            let digits = self.digits().fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
            let shift = (digits | 1).leading_zeros();
            let (dividend, divisor) =
                (digits << shift, u128::from(5_u64.pow(scale.unsigned_abs())));
            let quotient = dividend / divisor;
            let rounded = X87::from_u128(quotient | u128::from(quotient * divisor != dividend));
            return Some(rounded.value.scalbn(scale - shift as i32));
        }
        let digits: String = self.digits().map(char::from).collect();
        self.in_range(format!("{digits}e{scale}").parse().ok()?)
    }

    fn hexadecimal(&self) -> Option<X87> {
        let (mut bits, mut scale) = (0_u128, self.exponent - 4 * self.fraction.len() as i32);
        for digit in self.digits().filter_map(|it| char::from(it).to_digit(16)) {
            if bits.leading_zeros() >= 4 {
                bits = bits << 4 | u128::from(digit);
            } else {
                bits |= u128::from(digit != 0);
                scale += 4;
            }
        }
        self.in_range(X87::from_u128(bits).value.scalbn(scale))
    }

    fn in_range(&self, value: X87) -> Option<X87> {
        let underflowed = value.is_zero() && self.digits().any(|it| it != b'0');
        (value.is_finite() && !underflowed).then_some(value)
    }
}

/// Writes `significand` over two to the `shift`, with ties rounded to even.
fn write_fixed(text: &mut ExtendedText, significand: u64, shift: u32) {
    const UNIT: u128 = 10_u128.pow(DECIMALS as u32);
    let scaled = u128::from(significand) * UNIT;
    let (floor, rest) = (scaled >> shift, scaled & ((1 << shift) - 1));
    let rounded = floor + u128::from(rest * 2 + (floor & 1) > 1 << shift);
    let (whole, fraction) = ((rounded / UNIT) as u64, (rounded % UNIT) as u64);

    let mut digits = itoa::Buffer::new();
    text.extend_from_slice(digits.format(whole).as_bytes());
    if fraction != 0 {
        // A leading one keeps the fraction's leading zeros.
        let decimals = &digits.format(UNIT as u64 + fraction)[1..];
        text.push(b'.');
        text.extend_from_slice(decimals.trim_end_matches('0').as_bytes());
    }
}

/// Writes `significand` times two to the `shift`.
#[cold]
fn write_huge(text: &mut ExtendedText, significand: u64, shift: u32) {
    const BASE: u64 = 1_000_000_000;
    let mut limbs = vec![significand % BASE, significand / BASE % BASE, significand / BASE / BASE];
    for done in (0..shift).step_by(29) {
        let mut carry = 0;
        for limb in &mut limbs {
            let product = (*limb << (shift - done).min(29)) + carry;
            (*limb, carry) = (product % BASE, product / BASE);
        }
        limbs.extend(Some(carry).filter(|&it| it > 0));
    }
    for (at, limb) in limbs.iter().rev().enumerate() {
        let width = if at == 0 { 0 } else { 9 };
        text.extend_from_slice(format!("{limb:0width$}").as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn sum(one: &str, other: &str) -> Option<String> {
        let [one, other] = [one, other].map(|it| Extended::parse(it.as_bytes()).expect(it));
        one.sum_text(other).map(|text| String::from_utf8(text.to_vec()).unwrap())
    }

    #[test]
    fn sums_have_the_digits_of_a_long_double() {
        for (one, other, expected) in [
            ("0.1", "0.2", "0.3"),
            ("10.50", "0.1", "10.6"),
            ("5.0e3", "2.0E+2", "5200"),
            ("128", "0.1", "128.10000000000000001"),
            ("1", "-1", "0"),
            ("-0", "-1e-18", "0"),
            ("-.5", "+1.", "0.5"),
            ("0x1p-18", "0", "0.00000381469726562"),
            ("0x3p-18", "0", "0.00001144409179688"),
            ("0X1.8P-1", "-0x10", "-15.25"),
            ("18446744073709551614", "1", "18446744073709551615"),
            ("18446744073709551615", "2", "18446744073709551616"),
            ("1e30", "0", "1000000000000000000024696061952"),
            ("1e-4940", "0e999999999999", "0"),
        ] {
            assert_eq!(sum(one, other).as_deref(), Some(expected), "{one} + {other}");
        }
        assert!(sum("1e4931", "0").unwrap().ends_with("16314108653841811379188662272"));
    }

    #[test]
    fn a_sum_that_is_not_finite_has_no_text() {
        assert_eq!(sum("1e4932", "1e4932"), None);
        assert_eq!(sum("INF", "-Infinity"), None);
        assert_eq!(sum("1", "inf"), None);
    }

    #[test]
    fn malformed_and_out_of_range_numbers_are_refused() {
        let too_long = format!("1.{}", "0".repeat(MAX_TEXT_LEN - 1));
        let malformed = ["", ".", "+-1", " 1", "1 ", "1\0", "1e", "1e+", "e1", "0x", "0x1p", "nan"];
        let out_of_range = ["1e4933", "1e-4951", "0x1p-16446", "0x1p16384", "1e99999999999"];
        for text in malformed.into_iter().chain(out_of_range).chain([&*too_long]) {
            assert!(Extended::parse(text.as_bytes()).is_none(), "{text:?}");
        }
    }

    #[test]
    fn the_short_way_reads_decimals_as_the_general_one_does() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..5_000 {
            let digits = rng.random_range(0..10_u128.pow(38)) >> rng.random_range(0..127);
            let text = format!("{digits}e-{}", rng.random_range(0..=26));
            let general: X87 = text.parse().unwrap();
            assert!(Extended::parse(text.as_bytes()).unwrap().0.bitwise_eq(general), "{text}");
        }
    }
}
