//! Reading the four ways in which a request can say when a key expires.

use super::{Argument, Outcome, Stop};
use crate::engine::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    InSeconds,
    InMillis,
    AtSeconds,
    AtMillis,
}

impl Expiry {
    /// For an option's name in lower case.
    pub fn named(option: &[u8]) -> Option<Self> {
        match option {
            b"ex" => Some(Self::InSeconds),
            b"px" => Some(Self::InMillis),
            b"exat" => Some(Self::AtSeconds),
            b"pxat" => Some(Self::AtMillis),
            _ => None,
        }
    }

    /// The deadline that `time` means to EXPIRE and its kin. One from before 1970 is zero.
    pub fn deadline(self, time: &[u8], now: Millis, command: &str) -> Outcome<Millis> {
        self.resolve(time.integer()?, now).ok_or_else(|| invalid(command))
    }

    /// The deadline that `time` means to SET and its kin, which take only a positive one.
    pub fn positive_deadline(self, time: &[u8], now: Millis, command: &str) -> Outcome<Millis> {
        let time = Some(time.integer()?).filter(|it| it.is_positive());
        time.and_then(|time| self.resolve(time, now)).ok_or_else(|| invalid(command))
    }

    fn resolve(self, time: i64, now: Millis) -> Option<Millis> {
        let (unit, base) = match self {
            Self::InSeconds => (1000, now),
            Self::InMillis => (1, now),
            Self::AtSeconds => (1000, 0),
            Self::AtMillis => (1, 0),
        };
        Some(time.checked_mul(unit)?.checked_add_unsigned(base)?.max(0).cast_unsigned())
    }
}

#[cold]
fn invalid(command: &str) -> Stop {
    format!("ERR invalid expire time in '{command}' command").into()
}
