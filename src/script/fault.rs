//! The errors that Rust code raises in a script.

use std::borrow::Cow;

/// The error reply of a script that was killed.
pub const KILLED: &str = "ERR Script killed by user with SCRIPT KILL.";

pub type Outcome<T = ()> = Result<T, Fault>;

type Text = Cow<'static, str>;

#[derive(Debug)]
pub enum Fault {
    /// A string that starts with the script's position, as the errors of Lua's libraries do.
    Message(Text),
    /// The same, about the argument with this number.
    Argument(usize, Text),
    /// A string with no position.
    Bare(Text),
    /// A table whose `err` is this text, which starts with an error code.
    Reply(Text),
    /// The value on top of the stack.
    Thrown,
}

impl Fault {
    pub const OUT_OF_MEMORY: Self = Self::bare("not enough memory");
    pub const KILLED: Self = Self::reply(KILLED);

    pub fn new(text: impl Into<Text>) -> Self {
        Self::Message(text.into())
    }

    pub fn argument(number: usize, text: impl Into<Text>) -> Self {
        Self::Argument(number, text.into())
    }

    pub const fn bare(text: &'static str) -> Self {
        Self::Bare(Cow::Borrowed(text))
    }

    pub const fn reply(text: &'static str) -> Self {
        Self::Reply(Cow::Borrowed(text))
    }
}
