//! Reads what a [`super::Reply`] wrote, for scripts and for JSON.

use crate::number::parse_integer;

/// A value, or the header of the values that follow it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Simple(&'a [u8]),
    Error(&'a [u8]),
    Integer(i64),
    Bulk(&'a [u8]),
    /// Under either protocol, and of a string or an array.
    Null,
    Boolean(bool),
    Double(&'a [u8]),
    BigNumber(&'a [u8]),
    Verbatim {
        format: &'a [u8],
        text: &'a [u8],
    },
    Array(usize),
    /// With the number of its pairs.
    Map(usize),
    Set(usize),
}

/// It ends at the first thing that is not a whole token.
pub struct Tokens<'a>(pub &'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let end = self.0.iter().position(|&it| it == b'\r')?;
        let (kind, line) = self.0[..end].split_first()?;
        self.0 = self.0.get(end + 2..)?;
        let len = || usize::try_from(parse_integer(line)?).ok();
        let mut body = || self.0.split_off(..len()? + 2)?.strip_suffix(b"\r\n");
        Some(match kind {
            b'$' | b'*' if line == b"-1" => Token::Null,
            b'$' => Token::Bulk(body()?),
            b'+' => Token::Simple(line),
            b'-' => Token::Error(line),
            b':' => Token::Integer(parse_integer(line)?),
            b'_' => Token::Null,
            b'#' => Token::Boolean(line == b"t"),
            b',' => Token::Double(line),
            b'(' => Token::BigNumber(line),
            b'=' => body()?
                .split_at_checked(4)
                .map(|(head, text)| Token::Verbatim { format: &head[..3], text })?,
            b'*' | b'>' => Token::Array(len()?),
            b'%' => Token::Map(len()?),
            b'~' => Token::Set(len()?),
            _ => return None,
        })
    }
}
