//! How a command ends, other than with its reply.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use crate::engine::Kind;
use crate::engine::values::WrongType;
use crate::glob::TooComplex;
use crate::resp::{Args, OwnedArgs, until_zero};

pub type Outcome<T = ()> = Result<T, Stop>;

#[derive(Debug)]
pub enum Stop {
    /// An error reply, which starts with its code.
    Error(Cow<'static, [u8]>),
    /// There is nothing to answer with yet. The command is run again whenever one of its keys
    /// changes and is of the right kind.
    Wait(Box<Wait>),
}

#[derive(Debug)]
pub struct Wait {
    /// Which of the request's words are the keys.
    pub keys: Range<usize>,
    pub kind: Kind,
    /// `None` is for ever. At the end of it the reply is a null array.
    pub timeout: Option<Duration>,
    /// The request to run again, where the original would mean something else by then.
    pub retry: Option<OwnedArgs>,
    /// It is also run again when a key has gone, or is of another kind.
    pub minds_removal: bool,
    /// Where it cannot wait, in a transaction or a script, the null is a string's and not an array's.
    pub null_is_string: bool,
}

impl Wait {
    pub fn new(keys: Range<usize>, kind: Kind, timeout: Option<Duration>) -> Self {
        Self { keys, kind, timeout, retry: None, minds_removal: false, null_is_string: false }
    }
}

impl Stop {
    pub const SYNTAX: Self = Self::error("ERR syntax error");
    pub const NOT_INTEGER: Self = Self::error("ERR value is not an integer or out of range");
    pub const NOT_FLOAT: Self = Self::error("ERR value is not a valid float");
    pub const NOT_POSITIVE: Self = Self::error("ERR value is out of range, must be positive");
    pub const OVERFLOW: Self = Self::error("ERR increment or decrement would overflow");
    pub const NOT_FINITE: Self = Self::error("ERR increment would produce NaN or Infinity");
    pub const NO_SUCH_KEY: Self = Self::error("ERR no such key");
    pub const REPLY_TOO_LARGE: Self = Self::error(super::REPLY_TOO_LARGE);

    pub const fn error(message: &'static str) -> Self {
        Self::Error(Cow::Borrowed(message.as_bytes()))
    }

    /// An error that quotes a client's words, which need not be UTF-8. Each ends at a zero byte, as
    /// it does in Redis.
    pub fn joined(parts: &[&[u8]]) -> Self {
        Self::Error(parts.iter().flat_map(|part| until_zero(part)).copied().collect())
    }

    /// For a subcommand that has been given words that it has no use for.
    pub fn subcommand_syntax(args: Args) -> Self {
        let complaint = b"ERR unknown subcommand or wrong number of arguments for '";
        Self::joined(&[complaint, args[1], b"'. Try ", &args[0].to_ascii_uppercase(), b" HELP."])
    }

    /// For a command's name in lower case.
    pub fn arity(name: &str) -> Self {
        format!("ERR wrong number of arguments for '{name}' command").into()
    }
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Error(message.into_bytes().into())
    }
}

impl From<WrongType> for Stop {
    fn from(WrongType: WrongType) -> Self {
        Self::error("WRONGTYPE Operation against a key holding the wrong kind of value")
    }
}

impl From<TooComplex> for Stop {
    fn from(cause: TooComplex) -> Self {
        format!("ERR {cause}").into()
    }
}

impl From<Wait> for Stop {
    fn from(wait: Wait) -> Self {
        Self::Wait(Box::new(wait))
    }
}
