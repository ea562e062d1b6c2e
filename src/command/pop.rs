//! What LMPOP, BLMPOP, ZMPOP and BZMPOP read alike: `numkeys key... WHERE [COUNT count]`.

use std::ops::Range;

use super::{Argument, Outcome, Stop, Words};
use crate::resp::Args;

pub struct MultiPop<End> {
    /// Which of the request's words are the keys.
    pub keys: Range<usize>,
    pub end: End,
    /// At least 1.
    pub count: usize,
}

impl<End> MultiPop<End> {
    /// `at` is the position of `numkeys`. A blocking command reads its timeout after this.
    pub fn parse(args: Args, at: usize, end: impl FnOnce(&[u8]) -> Outcome<End>) -> Outcome<Self> {
        let keys = args[at].count_from(1, Stop::error("ERR numkeys should be greater than 0"))?;
        let keys = at + 1..at + 1 + keys;
        let mut words = Words(args.get(keys.end..).ok_or(Stop::SYNTAX)?);
        let end = end(words.value()?)?;
        let count = match words.accept("count") {
            true => {
                words.value()?.count_from(1, Stop::error("ERR count should be greater than 0"))?
            }
            false => 1,
        };
        words.end()?;
        Ok(Self { keys, end, count })
    }
}
