//! The libraries that scripts may use. Nothing of Lua's own reaches them unless it is named here
//! or in one of these modules.

mod base;
mod bit;
mod json;
mod math;
mod msgpack;
mod pattern;
mod records;
mod redis;
mod string;
mod table;

use std::sync::LazyLock;
use std::time::Instant;

pub use self::base::add as add_base;
pub use self::json::JsonOptions;
pub use self::math::Random;
use super::fault::{Fault, Outcome};
use super::lua::{Guard, Stack, Table};

/// Fills the table on top, given Lua's own library of that name if there is one.
type Add = fn(&Stack, Option<Table>) -> Outcome;

pub const LIBRARIES: [(&str, Add); 10] = [
    ("coroutine", add_coroutine),
    ("table", table::add),
    ("string", string::add),
    ("math", math::add),
    ("os", add_os),
    ("bit", bit::add),
    ("struct", records::add),
    ("cjson", json::add),
    ("cmsgpack", msgpack::add),
    ("redis", redis::add),
];

/// Copies fields of `stock` into the table on top: those in `plain`, and those with a guard.
fn adopt(stack: &Stack, stock: Option<Table>, plain: &str, guarded: &[(&str, Guard)]) -> Outcome {
    let stock = stock.ok_or_else(|| Fault::new("one of Lua's libraries is missing"))?;
    let copy = |name| stock.field(name, |value| stack.push(value));
    for name in plain.split_whitespace() {
        stack.set_with(name, || copy(name))?;
    }
    for &(name, guard) in guarded {
        stack.set_with(name, || copy(name).and_then(|()| stack.guard(guard)))?;
    }
    Ok(())
}

fn add_coroutine(stack: &Stack, stock: Option<Table>) -> Outcome {
    // Each coroutine counts its instructions from zero, so a tree of short ones would never tick.
    let count: Guard = |stack| stack.spend(1000);
    adopt(stack, stock, "resume running status yield", &[("create", count), ("wrap", count)])
}

fn add_os(stack: &Stack, _: Option<Table>) -> Outcome {
    // Scripts use it to time themselves, which the processor time of all threads would not do.
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    stack.set_natives(&[("clock", |stack| stack.push_number(START.elapsed().as_secs_f64()))])
}
