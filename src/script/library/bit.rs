//! `bit`: LuaBitOp's operations on 32-bit integers. Results are signed.

use crate::script::fault::Outcome;
use crate::script::lua::{Stack, Table};

pub fn add(stack: &Stack, _: Option<Table>) -> Outcome {
    stack.set_natives(&[
        ("tobit", |stack| give(stack, bits(stack, 1)?)),
        ("bnot", |stack| give(stack, !bits(stack, 1)?)),
        ("bswap", |stack| give(stack, bits(stack, 1)?.swap_bytes())),
        ("band", |stack| fold(stack, |left, right| left & right)),
        ("bor", |stack| fold(stack, |left, right| left | right)),
        ("bxor", |stack| fold(stack, |left, right| left ^ right)),
        ("lshift", |stack| shift(stack, u32::wrapping_shl)),
        ("rshift", |stack| shift(stack, u32::wrapping_shr)),
        ("arshift", |stack| shift(stack, |bits, by| (bits as i32).wrapping_shr(by) as u32)),
        ("rol", |stack| shift(stack, u32::rotate_left)),
        ("ror", |stack| shift(stack, u32::rotate_right)),
        ("tohex", to_hex),
    ])
}

/// An argument, rounded and taken modulo 2^32.
fn bits(stack: &Stack, number: usize) -> Outcome<u32> {
    /// Adding it leaves the rounded integer in the low bits of the sum.
    const BIAS: f64 = (3u64 << 51) as f64;
    Ok((stack.number(number)? + BIAS).to_bits() as u32)
}

fn give(stack: &Stack, bits: u32) -> Outcome {
    stack.push_number(bits as i32)
}

fn fold(stack: &Stack, combine: fn(u32, u32) -> u32) -> Outcome {
    let mut result = bits(stack, 1)?;
    for number in (2..=stack.argument_count()).rev() {
        result = combine(result, bits(stack, number)?);
    }
    give(stack, result)
}

fn shift(stack: &Stack, shift: fn(u32, u32) -> u32) -> Outcome {
    give(stack, shift(bits(stack, 1)?, bits(stack, 2)?))
}

/// The second argument is the number of digits; a negative one asks for capitals.
fn to_hex(stack: &Stack) -> Outcome {
    let value = bits(stack, 1)?;
    let width = if stack.argument_count() < 2 { 8 } else { bits(stack, 2)? as i32 };
    let digits = if width < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    stack.push_string(&digits[8 - width.unsigned_abs().min(8) as usize..])
}
