//! The text of doubles, such as scores.

use super::grisu;

/// A decimal number or infinity, without spaces, that did not overflow or underflow to zero.
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let double: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    let digits = || text.iter().take_while(|it| !it.eq_ignore_ascii_case(&b'e'));
    let out_of_range =
        (double.is_infinite() || double == 0.0) && digits().any(|it| matches!(it, b'1'..=b'9'));
    Some(double).filter(|it| !it.is_nan() && !out_of_range)
}

/// Writes a number as C's `%g` does, with 1 to 17 significant digits.
pub fn format_significant(number: f64, precision: usize, text: &mut Vec<u8>) {
    let integer = number as i64;
    if (integer as f64).to_bits() == number.to_bits()
        && integer.unsigned_abs() < 10u64.pow(precision as u32)
    {
        return text.extend(itoa::Buffer::new().format(integer).bytes());
    }
    let scientific = format!("{number:.*e}", precision - 1);
    let Some((digits, Ok(exponent))) =
        scientific.split_once('e').map(|(digits, rest)| (digits, rest.parse::<i32>()))
    else {
        return text.extend(scientific.to_lowercase().bytes());
    };
    let mut add_trimmed = |digits: &str| match digits.contains('.') {
        true => text.extend(digits.trim_end_matches('0').trim_end_matches('.').bytes()),
        false => text.extend(digits.bytes()),
    };
    if (-4..precision as i32).contains(&exponent) {
        add_trimmed(&format!("{number:.*}", (precision as i32 - 1 - exponent) as usize));
    } else {
        add_trimmed(digits);
        text.extend(format!("e{exponent:+03}").bytes());
    }
}

/// Room for the text of a double.
#[derive(Default)]
pub struct DoubleText {
    bytes: [u8; 32],
    len: usize,
}

impl DoubleText {
    /// Digits that read back as `double`, with an exponent only where Redis has one.
    pub fn format(&mut self, double: f64) -> &[u8] {
        self.len = 0;
        if double.is_sign_negative() && !double.is_nan() {
            self.push(&["-"]);
        }
        match double.abs() {
            f64::INFINITY => self.push(&["inf"]),
            double if double.is_nan() => self.push(&["nan"]),
            double if double <= (1_i64 << 62) as f64 && double as i64 as f64 == double => {
                self.push(&[itoa::Buffer::new().format(double as i64)]);
            }
            double => {
                let (digits, scale) = grisu::decimal(double);
                self.push_decimal(itoa::Buffer::new().format(digits), scale);
            }
        }
        &self.bytes[..self.len]
    }

    /// Writes `digits` times ten to the `scale`.
    fn push_decimal(&mut self, digits: &str, scale: i32) {
        let zeros = |count: i32| &"0000000"[..count as usize];
        let whole_len = digits.len() as i32 + scale;
        let exponent = whole_len - 1;
        let is_plain = (-6..=7).contains(&scale) || scale < 0 && exponent.abs() < 4;
        if !is_plain {
            let (first, rest) = digits.split_at(1);
            let point = if rest.is_empty() { "" } else { "." };
            let letter = if exponent < 0 { "e" } else { "e+" };
            self.push(&[first, point, rest, letter, itoa::Buffer::new().format(exponent)]);
        } else if scale >= 0 {
            self.push(&[digits, zeros(scale)]);
        } else if whole_len > 0 {
            let (whole, fraction) = digits.split_at(whole_len as usize);
            self.push(&[whole, ".", fraction]);
        } else {
            self.push(&["0.", zeros(-whole_len), digits]);
        }
    }

    #[inline(always)]
    fn push(&mut self, parts: &[&str]) {
        for part in parts {
            self.bytes[self.len..][..part.len()].copy_from_slice(part.as_bytes());
            self.len += part.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn doubles_are_read_as_valkey_reads_them() {
        for (text, double) in [
            ("+1", 1.0),
            ("00012", 12.0),
            (".5", 0.5),
            ("5.", 5.0),
            ("1E-320", 1e-320),
            ("4.9e-324", 5e-324),
            ("0e999999999999999999999", 0.0),
            ("+INF", f64::INFINITY),
            ("-Infinity", f64::NEG_INFINITY),
        ] {
            assert_eq!(parse_double(text.as_bytes()), Some(double), "{text}");
        }
        let malformed = ["", ".", " 1", "1 ", "1\0", "+-1", "1e", "1_0", "0x10", "infi", "nan"];
        for text in malformed.into_iter().chain(["2e-324", "1e400", "1.7976931348623159e308"]) {
            assert_eq!(parse_double(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn doubles_are_written_as_valkey_writes_them() {
        for (double, text) in [
            (-0.0, "-0"),
            (-0.3, "-0.3"),
            (4e18, "4000000000000000000"),
            (5e18, "5e+18"),
            (i64::MAX as f64, "9223372036854776000"),
            (1e23, "99999999999999990000000"),
            (1.2345678901234568e24, "1.2345678901234568e+24"),
            (0.000001, "0.000001"),
            (0.0000001, "1e-7"),
            (0.0001234, "1.234e-4"),
            (0.0012345678, "0.0012345678"),
            (1234.5678901234, "1234.5678901234"),
            (12345.678901, "12345.678901"),
            (12345.6789012, "1.23456789012e+4"),
            (5e-324, "5e-324"),
            (f64::MIN, "-1.7976931348623157e+308"),
            (f64::NEG_INFINITY, "-inf"),
            (-f64::NAN, "nan"),
        ] {
            assert_eq!(str::from_utf8(DoubleText::default().format(double)), Ok(text));
        }
    }

    #[test]
    fn every_double_reads_back_as_itself() {
        let mut rng = StdRng::seed_from_u64(1);
        for exponent in 0..2047_u64 {
            let random = std::iter::repeat_with(|| rng.random::<u64>() >> rng.random_range(12..64));
            for fraction in [0, 1, (1 << 52) - 1].into_iter().chain(random.take(20)) {
                let double = f64::from_bits(exponent << 52 | fraction);
                assert_eq!(parse_double(DoubleText::default().format(double)), Some(double));
            }
        }
    }
}
