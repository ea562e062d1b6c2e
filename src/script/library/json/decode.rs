//! JSON to Lua values. As in Redis, strings need not be UTF-8, a zero byte ends the text, and by
//! default numbers may be hexadecimal, infinite or NaN.

use std::borrow::Cow;

use super::{Options, Switch};
use crate::resp::until_zero;
use crate::script::fault::{Fault, Outcome};
use crate::script::helpers::MAX_DEPTH;
use crate::script::lua::{Stack, Value};

pub(super) fn decode(stack: &Stack, options: Options) -> Outcome {
    let json = stack.string(1)?;
    if matches!(json, [0, _, ..] | [_, 0, ..]) {
        return Err(Fault::new("JSON parser does not support UTF-16 or UTF-32"));
    }
    let lexer = Lexer {
        json: until_zero(json),
        at: 0,
        start: 0,
        is_strict: options.decode_invalid == Switch::Off,
    };
    let mut decoder = Decoder { stack, lexer, max_depth: options.decode_depth.min(MAX_DEPTH) };
    let first = decoder.lexer.next();
    decoder.value(first, 0)?;
    match decoder.lexer.next() {
        Token::End => Ok(()),
        other => Err(decoder.expected("the end", &other)),
    }
}

enum Token<'a> {
    /// A bracket, a brace, a colon or a comma.
    Mark(u8),
    String(Cow<'a, [u8]>),
    Scalar(Value<'static>),
    End,
    Error(&'static str),
}

struct Decoder<'a> {
    stack: &'a Stack,
    lexer: Lexer<'a>,
    max_depth: usize,
}

impl Decoder<'_> {
    #[cold]
    fn expected(&self, wanted: &str, token: &Token) -> Fault {
        let found = match token {
            Token::Mark(b'{') => "T_OBJ_BEGIN",
            Token::Mark(b'}') => "T_OBJ_END",
            Token::Mark(b'[') => "T_ARR_BEGIN",
            Token::Mark(b']') => "T_ARR_END",
            Token::Mark(b':') => "T_COLON",
            Token::Mark(_) => "T_COMMA",
            Token::String(_) => "T_STRING",
            Token::Scalar(Value::Number(_)) => "T_NUMBER",
            Token::Scalar(Value::Boolean(_)) => "T_BOOLEAN",
            Token::Scalar(_) => "T_NULL",
            Token::End => "T_END",
            Token::Error(error) => error,
        };
        let at = if matches!(token, Token::Error(_)) { self.lexer.at } else { self.lexer.start };
        Fault::new(format!("Expected {wanted} but found {found} at character {}", at + 1))
    }

    fn value(&mut self, token: Token, depth: usize) -> Outcome {
        self.stack.spend(1)?;
        match token {
            Token::String(text) => self.stack.push_string(text),
            Token::Scalar(value) => self.stack.push(value),
            Token::Mark(b'[' | b'{') if depth == self.max_depth => Err(Fault::new(format!(
                "Found too many nested data structures ({}) at character {}",
                depth + 1,
                self.lexer.at
            ))),
            Token::Mark(b'[') => self.members(b']', depth + 1),
            Token::Mark(b'{') => self.members(b'}', depth + 1),
            other => Err(self.expected("value", &other)),
        }
    }

    /// The rest of an array or an object, up to the mark that ends it.
    fn members(&mut self, end: u8, depth: usize) -> Outcome {
        self.stack.push_table(0)?;
        let mut token = self.lexer.next();
        if matches!(token, Token::Mark(mark) if mark == end) {
            return Ok(());
        }
        for position in 1.. {
            let wanted = if end == b']' {
                self.value(token, depth)?;
                self.stack.set_item(position)?;
                "comma or array end"
            } else {
                self.key(token)?;
                token = self.lexer.next();
                self.value(token, depth)?;
                self.stack.set_pair()?;
                "comma or object end"
            };
            match self.lexer.next() {
                Token::Mark(b',') => token = self.lexer.next(),
                Token::Mark(mark) if mark == end => break,
                other => return Err(self.expected(wanted, &other)),
            }
        }
        Ok(())
    }

    fn key(&mut self, token: Token) -> Outcome {
        let Token::String(key) = token else {
            return Err(self.expected("object key string", &token));
        };
        match self.lexer.next() {
            Token::Mark(b':') => self.stack.push_string(key),
            other => Err(self.expected("colon", &other)),
        }
    }
}

struct Lexer<'a> {
    json: &'a [u8],
    at: usize,
    /// Where the last token began.
    start: usize,
    is_strict: bool,
}

impl<'a> Lexer<'a> {
    fn next(&mut self) -> Token<'a> {
        self.at +=
            count_while(&self.json[self.at..], |byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.start = self.at;
        let rest = &self.json[self.at..];
        let (token, length) = match rest {
            [] => (Token::End, 0),
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (Token::Mark(*mark), 1),
            [b'"', ..] => return self.string().map_or_else(Token::Error, Token::String),
            _ if rest.starts_with(b"true") => (Token::Scalar(Value::Boolean(true)), 4),
            _ if rest.starts_with(b"false") => (Token::Scalar(Value::Boolean(false)), 5),
            _ if rest.starts_with(b"null") => (Token::Scalar(Value::Null), 4),
            [b'-' | b'0'..=b'9', ..] if self.is_strict && is_extended(rest) => {
                (Token::Error("invalid number"), 0)
            }
            [b'-' | b'0'..=b'9', ..] => number(rest),
            _ if !self.is_strict && is_extended(rest) => number(rest),
            _ => (Token::Error("invalid token"), 0),
        };
        self.at += length;
        token
    }

    fn string(&mut self) -> Result<Cow<'a, [u8]>, &'static str> {
        let mut text = Vec::new();
        self.at += 1;
        loop {
            let rest = &self.json[self.at..];
            let (plain, rest) =
                rest.split_at(memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len()));
            self.at += plain.len();
            if rest.starts_with(b"\"") && text.is_empty() {
                self.at += 1;
                return Ok(Cow::Borrowed(plain));
            }
            text.extend_from_slice(plain);
            let (character, length) = match rest {
                [] => return Err("unexpected end of string"),
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(Cow::Owned(text));
                }
                [_, byte @ (b'"' | b'\\' | b'/'), ..] => (char::from(*byte), 2),
                [_, b'b', ..] => ('\x08', 2),
                [_, b'f', ..] => ('\x0c', 2),
                [_, b't', ..] => ('\t', 2),
                [_, b'n', ..] => ('\n', 2),
                [_, b'r', ..] => ('\r', 2),
                [_, b'u', ..] => unicode_escape(rest).ok_or("invalid unicode escape code")?,
                _ => return Err("invalid escape code"),
            };
            text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.at += length;
        }
    }
}

/// The character that one `\u` escape or a pair of them stands for, and their length.
fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let units = text.chunks_exact(6).map_while(|escape| {
        let mut unit = [0; 2];
        hex::decode_to_slice(escape.strip_prefix(br"\u")?, &mut unit).ok()?;
        Some(u16::from_be_bytes(unit))
    });
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

fn count_while(text: &[u8], is_wanted: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| is_wanted(byte)).count()
}

fn starts_with_word(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether the text starts as a number that C reads and JSON forbids.
fn is_extended(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    text.starts_with(b"+")
        || matches!(unsigned, [b'0', b'0'..=b'9', ..])
        || ["0x", "inf", "nan"].iter().any(|word| starts_with_word(unsigned, word))
}

/// The longest number that the text starts with, and its length.
fn number(text: &[u8]) -> (Token<'static>, usize) {
    let after_sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let after_digits = |at: usize| at + count_while(&text[at..], |byte| byte.is_ascii_digit());
    let start = after_sign(0);
    let mut end = after_digits(start);
    if let [b'0', b'x' | b'X', digits @ ..] = &text[start..]
        && let length @ 1.. = count_while(digits, |byte| byte.is_ascii_hexdigit())
    {
        let digits = digits[..length].iter().filter_map(|&digit| char::from(digit).to_digit(16));
        let size = digits.fold(0.0, |size, digit| size * 16.0 + f64::from(digit));
        return (
            Token::Scalar(Value::Number(if text[0] == b'-' { -size } else { size })),
            start + 2 + length,
        );
    }
    if text.get(end) == Some(&b'.') {
        end = after_digits(end + 1);
    }
    if end == start {
        let word = ["infinity", "inf", "nan"]
            .into_iter()
            .find(|word| starts_with_word(&text[start..], word));
        end += word.map_or(0, str::len);
    } else if matches!(text.get(end), Some(b'e' | b'E')) {
        let exponent = after_sign(end + 1);
        end = Some(after_digits(exponent)).filter(|&after| after > exponent).unwrap_or(end);
    }
    match str::from_utf8(&text[..end]).ok().and_then(|text| text.parse().ok()) {
        Some(number) => (Token::Scalar(Value::Number(number)), end),
        None => (Token::Error("invalid number"), 0),
    }
}
