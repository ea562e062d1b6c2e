//! Lua's `table`. No hook reaches its loops, so each is counted before it starts.

use super::adopt;
use crate::script::MEMORY_LIMIT;
use crate::script::fault::{Fault, Outcome};
use crate::script::lua::{Guard, Stack, Table};
use crate::script::sandbox::{look_behind, refuse_sealed};

/// No sequence this long fits in memory. A table with holes can claim any length.
const IMPOSSIBLE_LENGTH: usize = MEMORY_LIMIT / 16;
/// Lua shifts every index from the position up, even those below 1.
const LOWEST_POSITION: i32 = -1_000_000;

const GUARDED: [(&str, Guard); 5] = [
    ("foreach", look_behind),
    ("foreachi", count_items),
    ("insert", check_insert),
    ("remove", check_remove),
    ("sort", count_items),
];

pub fn add(stack: &Stack, stock: Option<Table>) -> Outcome {
    adopt(stack, stock, "concat getn maxn setn", &GUARDED)
}

fn count_items(stack: &mut Stack) -> Outcome {
    match stack.table(1)?.length() {
        IMPOSSIBLE_LENGTH.. => Err(Fault::argument(1, "table is too long")),
        length => stack.spend(length),
    }
}

fn check_insert(stack: &mut Stack) -> Outcome {
    if stack.argument_count() == 3 {
        count_items(stack)?;
        if (stack.integer(2)? as i32) < LOWEST_POSITION {
            return Err(Fault::argument(2, "position out of bounds"));
        }
    }
    refuse_sealed(stack)
}

fn check_remove(stack: &mut Stack) -> Outcome {
    if stack.argument_count() > 1 { count_items(stack) } else { Ok(()) }
}
