//! Reads requests in place. A length that a request declares allocates nothing.

use super::{OwnedArgs, inline};
use crate::number::parse_integer;

/// The longest inline request, and the longest line that should hold a length.
const MAX_LINE_BYTES: usize = 64 * 1024;
const MAX_ARGS: i64 = i32::MAX as i64;
const MAX_ARGS_UNAUTHENTICATED: i64 = 10;
const MAX_BULK_BYTES_UNAUTHENTICATED: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("too big inline request")]
    LongInline,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("too big mbulk count string")]
    LongCount,
    #[error("invalid multibulk length")]
    InvalidCount,
    #[error("unauthenticated multibulk length")]
    UnauthenticatedCount,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NoBulk(u8),
    #[error("too big bulk count string")]
    LongLength,
    #[error("invalid bulk length")]
    InvalidLength,
    #[error("unauthenticated bulk length")]
    UnauthenticatedLength,
    #[error("invalid CRLF in request")]
    NoLineEnd,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub max_bulk_bytes: usize,
    /// A client that has yet to give its password may send only small requests.
    pub authenticated: bool,
}

#[derive(Debug)]
pub enum Parsed {
    /// The request took this many bytes. It may have had no words.
    Whole(usize),
    /// The same, for an inline request whose words are not in the input as they are meant.
    Quoted(usize, OwnedArgs),
    Incomplete,
}

/// Remembers how far it has checked an incomplete request, so that one that comes in many pieces
/// is not read again for each.
#[derive(Default)]
pub struct Parser {
    checked: Option<Progress>,
}

#[derive(Clone, Copy)]
struct Progress {
    offset: usize,
    remaining: usize,
}

impl Parser {
    /// Reads the request at the start of `input`, giving each of its words to `take`. Unless it is
    /// whole, they mean nothing.
    ///
    /// After `Incomplete`, either ask again about the same request, or [`Parser::forget`] it.
    #[inline]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        bounds: Bounds,
        take: impl FnMut(&'a [u8]),
    ) -> Result<Parsed, ProtocolError> {
        if let Some(progress) = self.checked.take()
            && let Parsed::Incomplete = self.bulks(input, progress, bounds, |_| ())?
        {
            return Ok(Parsed::Incomplete);
        }
        match input.first() {
            None => return Ok(Parsed::Incomplete),
            Some(b'*') => {}
            Some(_) => return parse_inline(input, take),
        }
        let Some((count, offset)) = length(input, 0, ProtocolError::LongCount)? else {
            return Ok(Parsed::Incomplete);
        };
        let count = count.filter(|&it| it <= MAX_ARGS).ok_or(ProtocolError::InvalidCount)?;
        if count > MAX_ARGS_UNAUTHENTICATED && !bounds.authenticated {
            return Err(ProtocolError::UnauthenticatedCount);
        }
        self.bulks(input, Progress { offset, remaining: count.max(0) as usize }, bounds, take)
    }

    pub fn forget(&mut self) {
        self.checked = None;
    }

    #[inline]
    fn bulks<'a>(
        &mut self,
        input: &'a [u8],
        mut progress: Progress,
        bounds: Bounds,
        mut take: impl FnMut(&'a [u8]),
    ) -> Result<Parsed, ProtocolError> {
        while progress.remaining > 0 {
            let Some((word, offset)) = bulk(input, progress.offset, bounds)? else {
                self.checked = Some(progress);
                return Ok(Parsed::Incomplete);
            };
            take(word);
            progress = Progress { offset, remaining: progress.remaining - 1 };
        }
        Ok(Parsed::Whole(progress.offset))
    }
}

/// The bulk string at `offset`, and where it ends.
#[inline]
fn bulk(
    input: &[u8],
    offset: usize,
    bounds: Bounds,
) -> Result<Option<(&[u8], usize)>, ProtocolError> {
    let Some((len, start)) = length(input, offset, ProtocolError::LongLength)? else {
        return Ok(None);
    };
    if input[offset] != b'$' {
        return Err(ProtocolError::NoBulk(input[offset]));
    }
    let len = len.and_then(|it| usize::try_from(it).ok()).filter(|&it| it <= bounds.max_bulk_bytes);
    let len = len.ok_or(ProtocolError::InvalidLength)?;
    if len > MAX_BULK_BYTES_UNAUTHENTICATED && !bounds.authenticated {
        return Err(ProtocolError::UnauthenticatedLength);
    }
    match input.get(start..start + len + 2) {
        Some([word @ .., b'\r', b'\n']) => Ok(Some((word, start + len + 2))),
        Some(_) => Err(ProtocolError::NoLineEnd),
        None => Ok(None),
    }
}

/// Once the line at `offset` is whole: the number after its first byte, and where the line ends.
#[inline]
fn length(
    input: &[u8],
    offset: usize,
    too_long: ProtocolError,
) -> Result<Option<(Option<i64>, usize)>, ProtocolError> {
    let digit = |byte: &u8| i64::from(byte - b'0');
    let line = &input[offset..];
    Ok(match line {
        [b'$' | b'*', ones @ b'0'..=b'9', b'\r', b'\n', ..] => {
            Some((Some(digit(ones)), offset + 4))
        }
        [b'$' | b'*', tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', b'\n', ..] => {
            Some((Some(digit(tens) * 10 + digit(ones)), offset + 5))
        }
        _ => match memchr::memchr(b'\r', line) {
            None if line.len() > MAX_LINE_BYTES => return Err(too_long),
            Some(end) if line.get(end + 1) == Some(&b'\n') => {
                Some((line.get(1..end).and_then(parse_integer), offset + end + 2))
            }
            Some(end) if end + 1 < line.len() => return Err(ProtocolError::NoLineEnd),
            _ => None,
        },
    })
}

fn parse_inline<'a>(input: &'a [u8], take: impl FnMut(&'a [u8])) -> Result<Parsed, ProtocolError> {
    let Some(end) = memchr::memchr(b'\n', &input[..input.len().min(MAX_LINE_BYTES + 1)]) else {
        return (input.len() <= MAX_LINE_BYTES)
            .then_some(Parsed::Incomplete)
            .ok_or(ProtocolError::LongInline);
    };
    let line = &input[..end];
    if line.iter().any(|it| matches!(it, b'"' | b'\'')) {
        let words = inline::split(line).ok_or(ProtocolError::UnbalancedQuotes)?;
        let words: Vec<&[u8]> = words.iter().map(Vec::as_slice).collect();
        return Ok(Parsed::Quoted(end + 1, OwnedArgs::new(&words)));
    }
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).for_each(take);
    Ok(Parsed::Whole(end + 1))
}
