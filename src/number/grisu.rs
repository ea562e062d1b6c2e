//! The decimal digits of a double, by Florian Loitsch's Grisu2 (2010).
//!
//! They always read back as the same double, but now and then are not the fewest that would: 1e23
//! has sixteen. Newer algorithms do better, and so would not answer as Redis does.

use std::f64::consts::LOG10_2;
use std::sync::LazyLock;

const LEAST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;

/// Every eighth power of ten, as 64 bits and the power of two that multiplies them.
static POWERS: LazyLock<[(u64, i32); 87]> = LazyLock::new(|| {
    std::array::from_fn(|nth| {
        let power = format!("1e{}", LEAST_POWER + POWER_STEP * nth as i32);
        super::extended::split(power.parse().expect("it is a well-formed number"))
    })
});

/// For a positive and finite double: digits, and the power of ten that multiplies them.
pub fn decimal(double: f64) -> (u64, i32) {
    const HIDDEN_BIT: u64 = 1 << 52;
    let (fraction, exponent) = match (double.to_bits() % HIDDEN_BIT, double.to_bits() / HIDDEN_BIT)
    {
        (fraction, 0) => (fraction, -1074),
        (fraction, biased) => (fraction + HIDDEN_BIT, biased as i32 - 1075),
    };

    // All that lies less than halfway to a neighbour reads back as this double.
    let shift = fraction.leading_zeros();
    let (exact, exponent, half_gap) =
        (fraction << shift, exponent - shift as i32, 1 << (shift - 1));
    let half_gap_below = if fraction == HIDDEN_BIT { half_gap / 2 } else { half_gap };

    // The least of the powers that leaves at most 60 bits after the binary point.
    let needed = f64::from(-61 - exponent) * LOG10_2;
    let nth = ((needed - f64::from(LEAST_POWER)) / f64::from(POWER_STEP)) as usize + 1;
    let (power, power_exponent) = POWERS[nth];
    let scaled = |bits: u64| ((u128::from(bits) * u128::from(power) + (1 << 63)) >> 64) as u64;

    // The bounds are drawn in by what the rounding may have added.
    let (low, high) = (scaled(exact - half_gap_below) + 1, scaled(exact + half_gap) - 1);
    let point = (exponent + power_exponent + 64).unsigned_abs();
    let cut = Cut::new(high, point, high - low, high - scaled(exact));
    (cut.nearest_digits(), cut.scale - LEAST_POWER - POWER_STEP * nth as i32)
}

/// The upper bound, cut to the fewest digits that stay above the lower one.
struct Cut {
    digits: u64,
    scale: i32,
    /// What the last digit is worth.
    unit: u64,
    /// How far below the upper bound are the digits, the lower bound, and the double itself.
    lost: u64,
    slack: u64,
    target: u64,
}

impl Cut {
    /// For a bound with `point` bits after its binary point.
    fn new(high: u64, point: u32, slack: u64, target: u64) -> Self {
        let unit = 1 << point;
        let mut cut =
            Self { digits: high >> point, scale: 0, unit, lost: high % unit, slack, target };
        if cut.lost <= slack {
            while let Some(lost) =
                Some(cut.lost + cut.digits % 10 * cut.unit).filter(|&it| it <= slack)
            {
                (cut.digits, cut.scale) = (cut.digits / 10, cut.scale + 1);
                (cut.unit, cut.lost) = (cut.unit * 10, lost);
            }
        } else {
            while cut.lost >= cut.slack {
                let lost = cut.lost * 10;
                (cut.digits, cut.scale) = (cut.digits * 10 + (lost >> point), cut.scale - 1);
                (cut.lost, cut.slack, cut.target) = (lost % unit, cut.slack * 10, cut.target * 10);
            }
        }
        cut
    }

    /// Lowers the last digit for as long as that comes nearer to the double, within the bounds.
    fn nearest_digits(&self) -> u64 {
        let (mut digits, mut lost) = (self.digits, self.lost);
        while self.slack - lost >= self.unit
            && (lost + self.unit).abs_diff(self.target) < lost.abs_diff(self.target)
        {
            (digits, lost) = (digits - 1, lost + self.unit);
        }
        digits
    }
}
