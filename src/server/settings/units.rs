//! The kinds of value that settings take: how each is read and shown, and Redis's complaints.

use std::fmt::Display;
use std::time::Duration;

use super::{OutputLimit, OutputLimits, Password};
use crate::command::Argument;
use crate::engine::Policy;
use crate::number::parse_integer;
use crate::persist::{Fsync, SaveRule, disk};
use crate::server::notifications::Notify;

pub const INT: u64 = i32::MAX as u64;
pub const LONG: u64 = i64::MAX as u64;

/// What is wrong with a value. It never quotes it.
pub type Problem = String;

/// A value as it was given. A configuration file may spell a size or a time in ways that Redis
/// does not, and says here what it meant.
#[derive(Clone, Copy, Default)]
pub struct Written<'a> {
    pub text: &'a [u8],
    pub as_bytes: Option<u64>,
    pub as_time: Option<Duration>,
}

pub trait Unit<T> {
    fn read(&self, written: Written, value: &mut T) -> Result<(), Problem>;

    fn show(&self, value: &T) -> Vec<u8>;
}

/// From the first to the second.
pub struct Integer(pub i64, pub u64);

impl<T: TryFrom<i128> + Display> Unit<T> for Integer {
    fn read(&self, written: Written, value: &mut T) -> Result<(), Problem> {
        *value = within(integer(written.text)?.into(), self.0, self.1)?;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }
}

/// As an [`Integer`] that may have a unit, such as "100mb".
pub struct Memory(pub i64, pub u64);

impl<T: TryFrom<i128> + Display> Unit<T> for Memory {
    fn read(&self, written: Written, value: &mut T) -> Result<(), Problem> {
        let bytes = memory(written.text).or(written.as_bytes);
        *value = within(bytes.ok_or("argument must be a memory value")?.into(), self.0, self.1)?;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }
}

/// A number of ticks, and the most that there may be.
pub struct Time(pub Duration, pub u64);

pub const SECOND: Duration = Duration::from_secs(1);
pub const MILLISECOND: Duration = Duration::from_millis(1);

impl Unit<Duration> for Time {
    fn read(&self, written: Written, value: &mut Duration) -> Result<(), Problem> {
        let tick = self.0.as_millis();
        let spelled = written.as_time.map(|time| time.as_millis().div_ceil(tick) as i128);
        let ticks = spelled.map_or_else(|| integer(written.text).map(i128::from), Ok)?;
        *value = Duration::from_millis(within::<u64>(ticks, 0, self.1)? * tick as u64);
        Ok(())
    }

    fn show(&self, value: &Duration) -> Vec<u8> {
        (value.as_millis() / self.0.as_millis()).to_string().into()
    }
}

/// Redis takes any count, and uses the nearest that it can.
pub struct Hertz;

impl Unit<u32> for Hertz {
    fn read(&self, written: Written, value: &mut u32) -> Result<(), Problem> {
        Integer(0, INT).read(written, value).map(|()| *value = (*value).clamp(1, 500))
    }

    fn show(&self, value: &u32) -> Vec<u8> {
        value.to_string().into()
    }
}

/// One of some words, with what each means.
pub struct Choice<T: 'static>(&'static [(&'static str, T)]);

pub const SWITCH: Choice<bool> = Choice(&[("yes", true), ("no", false)]);
pub const FSYNC: Choice<Fsync> =
    Choice(&[("everysec", Fsync::EverySecond), ("always", Fsync::Always), ("no", Fsync::Never)]);
pub const POLICY: Choice<Policy> = Choice(&[
    ("volatile-lru", Policy::VolatileLru),
    ("volatile-lfu", Policy::VolatileLfu),
    ("volatile-random", Policy::VolatileRandom),
    ("volatile-ttl", Policy::VolatileTtl),
    ("allkeys-lru", Policy::AllKeysLru),
    ("allkeys-lfu", Policy::AllKeysLfu),
    ("allkeys-random", Policy::AllKeysRandom),
    ("noeviction", Policy::NoEviction),
]);

impl<T: PartialEq> Choice<T> {
    pub fn word(&self, value: &T) -> &'static str {
        self.0.iter().find(|it| it.1 == *value).expect("each value has a word").0
    }
}

impl<T: Copy + PartialEq> Unit<T> for Choice<T> {
    fn read(&self, written: Written, value: &mut T) -> Result<(), Problem> {
        let complaint = || match self.0.iter().map(|it| it.0).collect::<Vec<_>>()[..] {
            [one, other] => format!("argument must be '{one}' or '{other}'"),
            ref words => format!("argument(s) must be one of the following: {}", words.join(", ")),
        };
        *value = self.0.iter().find(|it| written.text.is(it.0)).ok_or_else(complaint)?.1;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        self.word(value).into()
    }
}

/// A password, or nothing for none.
pub struct Secret;

impl Unit<Option<Password>> for Secret {
    fn read(&self, written: Written, value: &mut Option<Password>) -> Result<(), Problem> {
        *value = (!written.text.is_empty()).then(|| Password(written.text.to_vec()));
        Ok(())
    }

    fn show(&self, value: &Option<Password>) -> Vec<u8> {
        value.as_ref().map(|password| password.0.clone()).unwrap_or_default()
    }
}

pub struct EventLetters;

impl Unit<Notify> for EventLetters {
    fn read(&self, written: Written, value: &mut Notify) -> Result<(), Problem> {
        let notify = str::from_utf8(written.text).ok().and_then(Notify::parse);
        *value = notify.ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")?;
        Ok(())
    }

    fn show(&self, value: &Notify) -> Vec<u8> {
        value.letters().into()
    }
}

/// Any number of "class hard soft seconds". A class that is not named keeps its limits.
pub struct ByClass;

impl Unit<OutputLimits> for ByClass {
    fn read(&self, written: Written, limits: &mut OutputLimits) -> Result<(), Problem> {
        let words: Vec<&[u8]> = written.text.split(|&it| it == b' ').collect();
        let (groups, []) = words.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        for &[class, hard, soft, seconds] in groups {
            let limit = match &*class.keyword() {
                b"normal" => &mut limits.normal,
                b"slave" | b"replica" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => Err("Invalid client class specified in buffer limit configuration.")?,
            };
            let read = || {
                Some(OutputLimit {
                    hard_bytes: memory(hard)?.try_into().ok()?,
                    soft_bytes: memory(soft)?.try_into().ok()?,
                    soft_duration: Duration::from_secs(parse_integer(seconds)?.try_into().ok()?),
                })
            };
            *limit = read().ok_or(
                "Error in hard, soft or soft_seconds setting in buffer limit configuration.",
            )?;
        }
        Ok(())
    }

    fn show(&self, limits: &OutputLimits) -> Vec<u8> {
        let show = |(class, it): (&str, OutputLimit)| {
            format!("{class} {} {} {}", it.hard_bytes, it.soft_bytes, it.soft_duration.as_secs())
        };
        let classes =
            [("normal", limits.normal), ("slave", limits.replica), ("pubsub", limits.pubsub)];
        classes.map(show).join(" ").into()
    }
}

/// Any number of "seconds changes".
pub struct SaveRules;

impl Unit<Vec<SaveRule>> for SaveRules {
    fn read(&self, written: Written, rules: &mut Vec<SaveRule>) -> Result<(), Problem> {
        let words = written.text.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty());
        let numbers = Vec::from_iter(words.map(|it| u64::try_from(parse_integer(it)?).ok()));
        let rule = |pair: &[Option<u64>]| match *pair {
            [Some(seconds @ 1..), Some(changes)] => {
                Some(SaveRule { age: Duration::from_secs(seconds), changes })
            }
            _ => None,
        };
        *rules =
            numbers.chunks(2).map(rule).collect::<Option<_>>().ok_or("Invalid save parameters")?;
        Ok(())
    }

    fn show(&self, rules: &Vec<SaveRule>) -> Vec<u8> {
        let show = |it: &SaveRule| format!("{} {}", it.age.as_secs(), it.changes);
        Vec::from_iter(rules.iter().map(show)).join(" ").into()
    }
}

/// Of a file in `dir`.
pub struct FileName;

impl Unit<String> for FileName {
    fn read(&self, written: Written, value: &mut String) -> Result<(), Problem> {
        let name = str::from_utf8(written.text).ok().filter(|it| disk::is_plain_name(it));
        *value = name.ok_or("argument must be a file's name, and not a path")?.to_owned();
        Ok(())
    }

    fn show(&self, value: &String) -> Vec<u8> {
        value.clone().into()
    }
}

fn integer(text: &[u8]) -> Result<i64, Problem> {
    parse_integer(text).ok_or_else(|| "argument couldn't be parsed into an integer".into())
}

fn within<T: TryFrom<i128>>(number: i128, least: i64, most: u64) -> Result<T, Problem> {
    let number = Some(number).filter(|it| (least.into()..=most.into()).contains(it));
    let number = number.and_then(|it| it.try_into().ok());
    number.ok_or_else(|| format!("argument must be between {least} and {most} inclusive"))
}

/// "1k" is 1,000 bytes and "1kb" is 1,024.
fn memory(text: &[u8]) -> Option<u64> {
    let (digits, unit) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    let factor: u64 = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1000,
        b"m" => 1_000_000,
        b"g" => 1_000_000_000,
        b"kb" => 1 << 10,
        b"mb" => 1 << 20,
        b"gb" => 1 << 30,
        _ => return None,
    };
    str::from_utf8(digits).ok()?.parse::<u64>().ok()?.checked_mul(factor)
}
