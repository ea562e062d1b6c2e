//! Lua scripts. The files in `cases` hold a script on each line, and comments.

mod atomicity;
mod cache;
mod limits;
mod rights;
mod runaway;
mod same_replies;

use crate::support::Command;

/// EVAL with no keys.
fn eval(script: &str) -> Command {
    ["EVAL", script, "0"].into()
}
