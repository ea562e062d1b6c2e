//! The Redis protocol, versions 2 and 3: reading requests, writing replies, and reading those.

mod inline;
mod reply;
mod request;
mod tokens;

pub use inline::split as split_words;
pub use reply::{Mark, Reply};
pub use request::{Bounds, Parsed, Parser, ProtocolError};
pub use tokens::{Token, Tokens};

/// A request's words, with the command's name first.
pub type Args<'a> = &'a [&'a [u8]];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// What C takes `bytes` to be: all before the first zero.
pub fn until_zero(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// A request that outlives the buffer that it came in.
#[derive(Clone, Debug, Default)]
pub struct OwnedArgs {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl OwnedArgs {
    pub fn new(args: Args) -> Self {
        let mut end = 0;
        let ends = args.iter().map(|arg| {
            end += arg.len();
            end
        });
        Self { ends: ends.collect(), bytes: args.concat() }
    }

    pub fn args(&self) -> smallvec::SmallVec<[&[u8]; 8]> {
        let mut start = 0;
        self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]).collect()
    }

    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + size_of_val(&self.ends[..])
    }
}
