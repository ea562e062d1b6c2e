//! Reading a request's words as numbers and options, with Redis's errors for those that are not.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use super::{Outcome, Stop};
use crate::engine::Millis;
use crate::number::{parse_double, parse_integer};
use crate::resp::Args;

pub trait Argument {
    /// Whether it is this keyword, in any letter case.
    fn is(&self, keyword: &str) -> bool;

    /// In lower case, for a `match`.
    fn keyword(&self) -> Keyword;

    fn integer(&self) -> Outcome<i64>;

    fn integer_in(&self, range: RangeInclusive<i64>) -> Outcome<i64>;

    /// An integer of at least `least`, with one error for whatever else it is.
    fn count_from(&self, least: usize, error: Stop) -> Outcome<usize>;

    fn double(&self) -> Outcome<f64>;

    /// A blocking command's timeout in seconds, where zero is for ever.
    fn timeout(&self, now: Millis) -> Outcome<Option<Duration>>;

    /// The same in whole milliseconds.
    fn timeout_millis(&self, now: Millis) -> Outcome<Option<Duration>>;
}

impl Argument for [u8] {
    #[inline]
    fn is(&self, keyword: &str) -> bool {
        self.eq_ignore_ascii_case(keyword.as_bytes())
    }

    #[inline]
    fn keyword(&self) -> Keyword {
        let mut keyword = Keyword { bytes: [0; 16], len: 0 };
        if let Some(room) = keyword.bytes.get_mut(..self.len()) {
            room.copy_from_slice(self);
            keyword.bytes.make_ascii_lowercase();
            keyword.len = self.len();
        }
        keyword
    }

    #[inline]
    fn integer(&self) -> Outcome<i64> {
        parse_integer(self).ok_or(Stop::NOT_INTEGER)
    }

    fn integer_in(&self, range: RangeInclusive<i64>) -> Outcome<i64> {
        Some(self.integer()?).filter(|it| range.contains(it)).ok_or_else(|| {
            let (least, most) = range.into_inner();
            format!("ERR value is out of range, value must between {least} and {most}").into()
        })
    }

    fn count_from(&self, least: usize, error: Stop) -> Outcome<usize> {
        let count = parse_integer(self).and_then(|it| usize::try_from(it).ok());
        count.filter(|&it| it >= least).ok_or(error)
    }

    fn double(&self) -> Outcome<f64> {
        parse_double(self).ok_or(Stop::NOT_FLOAT)
    }

    fn timeout(&self, now: Millis) -> Outcome<Option<Duration>> {
        let seconds =
            parse_double(self).ok_or(Stop::error("ERR timeout is not a float or out of range"))?;
        match (seconds * 1000.0).ceil() {
            ..0.0 => Err(Stop::error("ERR timeout is negative")),
            0.0 => Ok(None),
            millis if millis + now as f64 >= i64::MAX as f64 => {
                Err(Stop::error("ERR timeout is out of range"))
            }
            millis => Ok(Some(Duration::from_millis(millis as u64))),
        }
    }

    fn timeout_millis(&self, now: Millis) -> Outcome<Option<Duration>> {
        match parse_integer(self) {
            None => Err(Stop::error("ERR timeout is not an integer or out of range")),
            Some(..0) => Err(Stop::error("ERR timeout is negative")),
            Some(0) => Ok(None),
            Some(millis) if millis.checked_add_unsigned(now).is_none() => {
                Err(Stop::error("ERR timeout is out of range"))
            }
            Some(millis) => Ok(Some(Duration::from_millis(millis as u64))),
        }
    }
}

/// A word in lower case, or nothing if it is longer than any keyword.
pub struct Keyword {
    bytes: [u8; 16],
    len: usize,
}

impl std::ops::Deref for Keyword {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// The words of a request that have yet to be read.
pub struct Words<'a>(pub Args<'a>);

impl<'a> Words<'a> {
    /// The next word, as the name of an option.
    #[inline]
    pub fn option(&mut self) -> Option<Keyword> {
        self.0.split_off_first().map(|word| word.keyword())
    }

    /// The next word, which an option needs.
    #[inline]
    pub fn value(&mut self) -> Outcome<&'a [u8]> {
        self.0.split_off_first().copied().ok_or(Stop::SYNTAX)
    }

    /// The next words, all of which an option needs.
    pub fn values<const N: usize>(&mut self) -> Outcome<[&'a [u8]; N]> {
        let (values, rest) = self.0.split_first_chunk().ok_or(Stop::SYNTAX)?;
        self.0 = rest;
        Ok(*values)
    }

    /// Passes over the next word if it is this keyword.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.0.first().is_some_and(|word| word.is(keyword)) && self.value().is_ok()
    }

    pub fn end(&self) -> Outcome {
        self.0.is_empty().then_some(()).ok_or(Stop::SYNTAX)
    }
}

/// The elements from `start` to `stop`, both included, of a sequence of `len`. Negative indexes
/// count from the end, and what lies outside the sequence is left out.
pub fn index_range(start: i64, stop: i64, len: usize) -> Range<usize> {
    let resolve = |index: i64| if index < 0 { index + len as i64 } else { index };
    let end = resolve(stop).saturating_add(1).clamp(0, len as i64);
    resolve(start).clamp(0, end) as usize..end as usize
}
