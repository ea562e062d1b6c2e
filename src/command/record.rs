//! The one record of each command, which drives dispatch, locking, MULTI, scripts and COMMAND.

use smallvec::SmallVec;

use super::{Handler, Outcome, Stop};
use crate::number::parse_integer;
use crate::resp::Args;

pub struct Command<Run = Handler> {
    /// In lower case. A subcommand's is "object|encoding".
    pub name: &'static str,
    /// How many words a request has, with the name; or, negated, how many at least.
    pub arity: i8,
    pub flags: Flags,
    pub keys: Keys,
    pub run: Run,
    pub summary: &'static str,
}

impl<Run> Command<Run> {
    #[inline]
    pub fn check_arity(&self, args: Args) -> Outcome {
        let arity = usize::from(self.arity.unsigned_abs());
        let fits = args.len() == arity || (self.arity < 0 && args.len() > arity);
        if fits { Ok(()) } else { Err(Stop::arity(self.name)) }
    }
}

/// A table of commands: a row for each, with the fields of [`Command`] in their order.
macro_rules! commands {
    ($($name:literal, $arity:literal, $($flag:ident)|+, $keys:expr, $run:expr, $summary:literal;)*) => {
        &[$($crate::command::Command {
            name: $name,
            arity: $arity,
            flags: $crate::command::Flags::NONE$(.union($crate::command::Flags::$flag))+,
            keys: $keys,
            run: $run,
            summary: $summary,
        }),*]
    };
}
pub(crate) use commands;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u16 {
        const NONE = 0;
        /// It reads keys and changes none.
        const READ = 1;
        const WRITE = 1 << 1;
        /// It may take more memory, and so is refused when there is none.
        const GROWS = 1 << 2;
        const FAST = 1 << 3;
        const BLOCKING = 1 << 4;
        /// It needs the whole keyspace to itself, since it reaches beyond its declared keys.
        const ALONE = 1 << 5;
        const ADMIN = 1 << 6;
        const PUBSUB = 1 << 7;
        const NO_SCRIPT = 1 << 8;
        /// It is served before the password is given.
        const NO_AUTH = 1 << 9;
        /// It is not refused while a script overruns its time.
        const ALLOW_BUSY = 1 << 10;
        /// It is run at once inside MULTI, and not queued.
        const IMMEDIATE = 1 << 11;
        /// It is served to a RESP2 client that has subscriptions.
        const SUBSCRIBED = 1 << 12;
        const NO_MULTI = 1 << 13;
    }
}

/// The families of commands, as Redis's manual has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    String,
    Bitmap,
    HyperLogLog,
    List,
    Set,
    Hash,
    SortedSet,
    Geo,
    Stream,
    Generic,
    Transactions,
    Scripting,
    PubSub,
    Connection,
    Server,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Bitmap => "bitmap",
            Self::HyperLogLog => "hyperloglog",
            Self::List => "list",
            Self::Set => "set",
            Self::Hash => "hash",
            Self::SortedSet => "sorted-set",
            Self::Geo => "geo",
            Self::Stream => "stream",
            Self::Generic => "generic",
            Self::Transactions => "transactions",
            Self::Scripting => "scripting",
            Self::PubSub => "pubsub",
            Self::Connection => "connection",
            Self::Server => "server",
        }
    }
}

pub type Positions = SmallVec<[usize; 8]>;

/// Which of a request's words are keys.
#[derive(Clone, Copy)]
pub enum Keys {
    None,
    /// The first, the last (from the end, if it is negative) and the step.
    Range(u8, i8, u8),
    /// The word here says how many keys follow it.
    Counted(u8),
    /// The first word is a key, and the second says how many more follow.
    FirstAndCounted,
    /// The first word is a key, and the function finds any others.
    FirstAnd(fn(Args) -> Positions),
    Found(fn(Args) -> Positions),
}

impl Keys {
    pub const FIRST: Self = Self::Range(1, 1, 1);
    pub const SECOND: Self = Self::Range(2, 2, 1);
    pub const FIRST_TWO: Self = Self::Range(1, 2, 1);
    pub const ALL: Self = Self::Range(1, -1, 1);

    /// Shows `look` each key of a request that has the right arity. Where a count is wrong, it
    /// shows the words that could be keys, and the handler refuses the request.
    #[inline]
    pub fn for_each<'a>(self, args: Args<'a>, mut look: impl FnMut(&'a [u8])) {
        if let Self::FirstAndCounted | Self::FirstAnd(_) = self {
            look(args[1]);
        }
        let counted = |at: usize| {
            let count = parse_integer(args[at]).map_or(0, |it| it.max(0) as usize);
            args[at + 1..].iter().take(count).copied()
        };
        match self {
            Self::None => {}
            Self::Range(1, 1, _) => look(args[1]),
            Self::Range(first, last, step) => {
                let last = last as isize + if last < 0 { args.len() as isize } else { 0 };
                (first.into()..=last as usize).step_by(step.into()).for_each(|at| look(args[at]));
            }
            Self::Counted(at) => counted(at.into()).for_each(look),
            Self::FirstAndCounted => counted(2).for_each(look),
            Self::FirstAnd(find) | Self::Found(find) => {
                find(args).iter().for_each(|&at| look(args[at]))
            }
        }
    }
}
