//! Lua's `math`, with Redis's random numbers: the same on every machine for the same seed.

use std::cell::Cell;

use super::adopt;
use crate::script::fault::{Fault, Outcome};
use crate::script::lua::{Stack, Table};

const PLAIN: &str = "abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log \
                     log10 max min mod modf pi pow rad sin sinh sqrt tan tanh";

/// The generator that POSIX specifies for `lrand48`.
pub struct Random(Cell<u64>);

impl Default for Random {
    fn default() -> Self {
        let random = Self(Cell::new(0));
        random.seed(0x1234_ABCD);
        random
    }
}

impl Random {
    fn seed(&self, seed: u32) {
        self.0.set(u64::from(seed) << 16 | 0x330E);
    }

    /// At least 0, and less than 1.
    fn fraction(&self) -> f64 {
        self.0.set(self.0.get().wrapping_mul(0x5_DEEC_E66D).wrapping_add(0xB) % (1 << 48));
        f64::from((self.0.get() >> 17) as i32 % i32::MAX) / f64::from(i32::MAX)
    }
}

pub fn add(stack: &Stack, stock: Option<Table>) -> Outcome {
    adopt(stack, stock, PLAIN, &[])?;
    stack.set_natives(&[("random", random), ("randomseed", seed)])
}

fn random(stack: &Stack) -> Outcome {
    let fraction = stack.context().random.fraction();
    let bound = |number| stack.integer(number).map(|bound| f64::from(bound as i32));
    let (low, high) = match stack.argument_count() {
        0 => return stack.push_number(fraction),
        1 => (1.0, bound(1)?),
        2 => (bound(1)?, bound(2)?),
        _ => return Err(Fault::new("wrong number of arguments")),
    };
    if low > high {
        return Err(Fault::argument(stack.argument_count(), "interval is empty"));
    }
    stack.push_number((fraction * (high - low + 1.0)).floor() + low)
}

fn seed(stack: &Stack) -> Outcome {
    stack.integer(1).map(|seed| stack.context().random.seed(seed as u32))
}
