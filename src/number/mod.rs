//! Numbers as Redis reads and writes them.

mod extended;

use std::io::Write;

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

/// A double that is not NaN, and did not overflow to infinity or underflow to zero.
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
pub struct DoubleText([u8; 40]);

impl Default for DoubleText {
    fn default() -> Self {
        Self([0; 40])
    }
}

impl DoubleText {
    /// The fewest digits that read back as `double`, with an exponent only where Redis has one.
    pub fn format(&mut self, double: f64) -> &[u8] {
        let mut room = &mut self.0[..];
        write_double(&mut room, double).expect("no double is that long");
        let unused = room.len();
        &self.0[..self.0.len() - unused]
    }
}

fn write_double(out: &mut impl Write, double: f64) -> std::io::Result<()> {
    if double.is_nan() {
        return out.write_all(b"nan");
    }
    if double.is_sign_negative() {
        out.write_all(b"-")?;
    }
    let double = double.abs();
    if double <= (1_u64 << 62) as f64 && double as u64 as f64 == double {
        return out.write_all(itoa::Buffer::new().format(double as u64).as_bytes());
    }
    let mut shortest = ryu::Buffer::new();
    let shortest = shortest.format(double);
    if (1e-3..1e4).contains(&double) || double.is_infinite() {
        return out.write_all(shortest.as_bytes());
    }

    // The number is `digits` times ten to the `scale`.
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = whole.bytes().chain(fraction.bytes()).skip_while(|&it| it == b'0');
    let digits: smallvec::SmallVec<[u8; 24]> = digits.collect();
    let scale = exponent.parse::<i32>().unwrap_or(0) - fraction.len() as i32;
    let magnitude = scale + digits.len() as i32 - 1;
    match (scale, &digits[..]) {
        (0..8, _) => {
            [&digits, &b"0000000"[..scale as usize]].iter().try_for_each(|it| out.write_all(it))
        }
        (-6..0, _) if magnitude >= 0 => out.write_all(shortest.as_bytes()),
        (-6..0, _) => write!(out, "{double}"),
        (_, [first, rest @ ..]) => {
            out.write_all(&[*first, b'.'][..if rest.is_empty() { 1 } else { 2 }])?;
            out.write_all(rest)?;
            write!(out, "e{magnitude:+}")
        }
        (_, []) => unreachable!("zero is an integer"),
    }
}
