//! The ways to spell an id in a request.

use smallvec::SmallVec;

use crate::command::{Outcome, Stop};
use crate::engine::values::stream::Id;
use crate::number::parse_unsigned;
use crate::resp::Args;
use crate::resp::until_zero;

const INVALID: Stop = Stop::error("ERR Invalid stream ID specified as stream command argument");
const MAX_TEXT: usize = 127;

pub type Ids = SmallVec<[Id; 8]>;

/// "5-1", or "5" for "5-0".
pub fn exact(word: &[u8]) -> Outcome<Id> {
    parse(word, 0)
}

pub fn all_exact(words: Args) -> Outcome<Ids> {
    words.iter().map(|word| exact(word)).collect()
}

/// Also "-" and "+".
pub fn exact_or_extreme(word: &[u8]) -> Outcome<Id> {
    extreme(word).map_or_else(|| exact(word), Ok)
}

/// The first id of a range. After a "(" it is the one that follows.
pub fn start(word: &[u8]) -> Outcome<Id> {
    match word {
        [b'(', id @ ..] => {
            exact(id)?.next().ok_or(Stop::error("ERR invalid start ID for the interval"))
        }
        _ => exact_or_extreme(word),
    }
}

/// The last id of a range, where "5" is the last of that millisecond.
pub fn end(word: &[u8]) -> Outcome<Id> {
    match word {
        [b'(', id @ ..] => {
            let end = parse(id, u64::MAX)?.previous();
            end.ok_or(Stop::error("ERR invalid end ID for the interval"))
        }
        _ => extreme(word).map_or_else(|| parse(word, u64::MAX), Ok),
    }
}

/// What XADD is told of a new entry's id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// "*"
    Any,
    /// "5-*"
    InMillisecond(u64),
    Exactly(Id),
}

impl Wanted {
    pub fn parse(word: &[u8]) -> Outcome<Self> {
        if word == b"*" {
            return Ok(Self::Any);
        }
        match split(word)? {
            (millis, Some(b"*")) => Ok(Self::InMillisecond(millis)),
            (millis, sequence) => Ok(Self::Exactly(join(millis, sequence, 0)?)),
        }
    }

    /// The id to give an entry that comes after `last`.
    pub fn after(self, last: Id, now: u64) -> Outcome<Id> {
        const EXHAUSTED: Stop = Stop::error(
            "ERR The stream has exhausted the last possible ID, unable to add more items",
        );
        const TOO_LOW: Stop = Stop::error(
            "ERR The ID specified in XADD is equal or smaller than the target stream top item",
        );
        let next = last.next().ok_or(EXHAUSTED)?;
        match self {
            Self::Any => Ok(next.max(Id::new(now, 0))),
            Self::InMillisecond(millis) if millis >= next.millis => {
                Ok(next.max(Id::new(millis, 0)))
            }
            Self::Exactly(id) if id >= next => Ok(id),
            _ => Err(TOO_LOW),
        }
    }
}

fn extreme(word: &[u8]) -> Option<Id> {
    match word {
        b"-" => Some(Id::ZERO),
        b"+" => Some(Id::MAX),
        _ => None,
    }
}

fn parse(word: &[u8], default_sequence: u64) -> Outcome<Id> {
    let (millis, sequence) = split(word)?;
    join(millis, sequence, default_sequence)
}

/// The time, and the text after its dash.
fn split(word: &[u8]) -> Outcome<(u64, Option<&[u8]>)> {
    if word.len() > MAX_TEXT {
        return Err(INVALID);
    }
    let mut parts = until_zero(word).splitn(2, |&it| it == b'-');
    Ok((parts.next().and_then(parse_unsigned).ok_or(INVALID)?, parts.next()))
}

fn join(millis: u64, sequence: Option<&[u8]>, default_sequence: u64) -> Outcome<Id> {
    Ok(Id::new(millis, sequence.map_or(Some(default_sequence), parse_unsigned).ok_or(INVALID)?))
}
