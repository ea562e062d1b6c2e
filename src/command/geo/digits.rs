//! Distances and coordinates with Redis's digits, by integer arithmetic.

use crate::engine::values::geo::Point;
use crate::resp::Reply;

const DISTANCE_PLACES: u32 = 4;
const DEGREE_PLACES: u32 = 17;

/// A distance is a string under both protocols.
pub fn write_distance(distance: f64, reply: &mut Reply) {
    let scaled = (distance * f64::from(10_u32.pow(DISTANCE_PLACES))).round_ties_even();
    reply.bulk(Decimal::new(false, scaled as u64, DISTANCE_PLACES).text());
}

pub fn write_point(point: Point, reply: &mut Reply) {
    reply.array(2);
    for degrees in [point.longitude, point.latitude] {
        reply.double_text(Decimal::of_degrees(degrees).trimmed());
    }
}

/// A number with a fixed count of places, at the end of `room`.
struct Decimal {
    room: [u8; 24],
    start: usize,
}

impl Decimal {
    /// `scaled`, divided by ten to the `places`.
    fn new(is_negative: bool, scaled: u64, places: u32) -> Self {
        let (mut room, mut digits) = ([b'0'; 24], itoa::Buffer::new());
        let digits = digits.format(scaled).as_bytes();
        let point = room.len() - 1 - places as usize;
        let first = room.len() - digits.len().max(1 + places as usize);
        room[24 - digits.len()..].copy_from_slice(digits);
        room.copy_within(first..=point, first - 1);
        (room[point], room[first - 2]) = (b'.', b'-');
        Self { room, start: first - 1 - usize::from(is_negative) }
    }

    /// The exact value, rounded half to even. Up to 180, that fits 64 bits.
    fn of_degrees(degrees: f64) -> Self {
        // The double is `mantissa` over two to the `shift`, unless it is too small to show.
        let bits = degrees.abs().to_bits();
        let (mantissa, shift) = (bits % (1 << 52) + (1 << 52), (1075 - (bits >> 52)).min(120));
        let exact = u128::from(mantissa) * 10_u128.pow(DEGREE_PLACES);
        let is_odd = (exact >> shift) % 2;
        let scaled = ((exact + (1 << (shift - 1)) - 1 + is_odd) >> shift) as u64;
        Self::new(degrees < 0.0 && scaled > 0, scaled, DEGREE_PLACES)
    }

    fn text(&self) -> &[u8] {
        &self.room[self.start..]
    }

    /// Without the zeros at its end, nor a point that they leave there.
    fn trimmed(&self) -> &[u8] {
        let zeros = self.room.iter().rev().take_while(|&&it| it == b'0').count();
        let text = &self.room[self.start..self.room.len() - zeros];
        text.strip_suffix(b".").unwrap_or(text)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn degrees_have_the_digits_of_the_general_formatter() {
        let mut rng = SmallRng::seed_from_u64(1);
        let random = (0..5000).map(|at| rng.random_range(-180.0..180.0) / 10_f64.powi(at % 9));
        let ties = [1.0, 3.0].map(|it| it / f64::from(1 << 18));
        for degrees in random.chain(ties).chain([0.0, 1e-300, 100.0, 180.0, -180.0]) {
            let expected = format!("{degrees:.17}");
            let expected = expected.trim_end_matches('0').trim_end_matches('.');
            assert_eq!(Decimal::of_degrees(degrees).trimmed(), expected.as_bytes(), "{degrees}");
        }
    }
}
