//! A reply, with every distinction that the wire makes, and a short notation for it.

use std::fmt;
use std::io::{self, BufRead};

/// Each variant's comment shows how it prints, which is also what [`Value::is`] expects.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// `+OK`
    Simple(String),
    /// `-ERR syntax error`
    Error(String),
    /// `42`
    Integer(i64),
    /// `'text'`, escaped as in a Rust byte string
    Bulk(Vec<u8>),
    /// `[1, 'a']`
    Array(Vec<Value>),
    /// `nil`, RESP2's missing string
    NullBulk,
    /// `nil-array`, RESP2's missing array
    NullArray,
    /// `null`, RESP3's missing anything
    Null,
    /// `true`
    Boolean(bool),
    /// `double(1.5)`
    Double(String),
    /// `big(123)`
    BigNumber(String),
    /// `verbatim('txt:text')`
    Verbatim(Vec<u8>),
    /// `{'a': 1, 'b': 2}`
    Map(Vec<(Value, Value)>),
    /// `set['a', 'b']`
    Set(Vec<Value>),
    /// `push['message', 'news', 'text']`
    Push(Vec<Value>),
}

impl Value {
    pub fn bulk(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bulk(bytes.as_ref().to_vec())
    }

    pub(super) fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let malformed = || io::Error::other(format!("not RESP: {}", line.escape_ascii()));
        let [kind, rest @ .., b'\r', b'\n'] = line.as_slice() else { return Err(malformed()) };
        let text = String::from_utf8_lossy(rest);
        let length = || text.parse::<usize>().map_err(|_| malformed());
        Ok(match (kind, rest) {
            (b'+', _) => Self::Simple(text.into()),
            (b'-', _) => Self::Error(text.into()),
            (b':', _) => Self::Integer(text.parse().map_err(|_| malformed())?),
            (b',', _) => Self::Double(text.into()),
            (b'(', _) => Self::BigNumber(text.into()),
            (b'$', b"-1") => Self::NullBulk,
            (b'*', b"-1") => Self::NullArray,
            (b'_', b"") => Self::Null,
            (b'#', b"t" | b"f") => Self::Boolean(rest == b"t"),
            (b'$', _) => Self::Bulk(read_bytes(input, length()?)?),
            (b'=', _) => Self::Verbatim(read_bytes(input, length()?)?),
            (b'*', _) => Self::Array(read_values(input, length()?)?),
            (b'~', _) => Self::Set(read_values(input, length()?)?),
            (b'>', _) => Self::Push(read_values(input, length()?)?),
            (b'%', _) => {
                let pairs = (0..length()?).map(|_| Ok((Self::read(input)?, Self::read(input)?)));
                Self::Map(pairs.collect::<io::Result<_>>()?)
            }
            _ => return Err(malformed()),
        })
    }

    /// Asserts that it prints as `expected` does.
    #[track_caller]
    pub fn is(&self, expected: impl fmt::Display) -> &Self {
        let (actual, expected) = (self.to_string(), expected.to_string());
        assert!(actual == expected, "\nexpected {expected:.2000}\n but got {actual:.2000}");
        self
    }

    #[track_caller]
    pub fn is_ok(&self) -> &Self {
        self.is("+OK")
    }

    /// Asserts an error whose text begins with `start`.
    #[track_caller]
    pub fn is_error(&self, start: &str) -> &Self {
        let matches = matches!(self, Self::Error(text) if text.starts_with(start));
        assert!(matches, "\nexpected -{start}...\n but got {self}");
        self
    }

    /// Whether it is any of the three nulls.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::NullBulk | Self::NullArray | Self::Null)
    }

    #[track_caller]
    pub fn integer(&self) -> i64 {
        let Self::Integer(integer) = self else { panic!("{self} is not an integer") };
        *integer
    }

    /// The contents of any kind of string, or a double's digits.
    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bulk(bytes) => bytes,
            Self::Verbatim(bytes) => &bytes["txt:".len()..],
            Self::Simple(text) | Self::Double(text) | Self::BigNumber(text) => text.as_bytes(),
            _ => panic!("{self} is not a string"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        str::from_utf8(self.bytes()).unwrap()
    }

    /// The elements of an array, a set or a push.
    #[track_caller]
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) => items,
            _ => panic!("{self} is not a sequence"),
        }
    }

    #[track_caller]
    pub fn texts(&self) -> Vec<&str> {
        self.items().iter().map(Self::text).collect()
    }

    /// A value by its name, in a map or in the flat array that RESP2 sends for one.
    #[track_caller]
    pub fn field(&self, name: &str) -> &Self {
        let pairs: Vec<_> = match self {
            Self::Map(pairs) => pairs.iter().map(|(key, value)| (key, value)).collect(),
            _ => self.items().chunks(2).map(|pair| (&pair[0], &pair[1])).collect(),
        };
        match pairs.into_iter().find(|(key, _)| key.bytes() == name.as_bytes()) {
            Some((_, value)) => value,
            None => panic!("no {name} in {self}"),
        }
    }

    /// The same with its elements in order, for a reply whose own order means nothing.
    pub fn sorted(mut self) -> Self {
        match &mut self {
            Self::Array(items) | Self::Set(items) => items.sort(),
            Self::Map(pairs) => pairs.sort(),
            _ => {}
        }
        self
    }
}

fn read_bytes(input: &mut impl BufRead, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length + 2];
    input.read_exact(&mut bytes)?;
    if !bytes.ends_with(b"\r\n") {
        return Err(io::Error::other("not RESP: a string is longer than it was said to be"));
    }
    bytes.truncate(length);
    Ok(bytes)
}

fn read_values(input: &mut impl BufRead, count: usize) -> io::Result<Vec<Value>> {
    (0..count).map(|_| Value::read(input)).collect()
}

impl std::ops::Index<usize> for Value {
    type Output = Self;

    #[track_caller]
    fn index(&self, index: usize) -> &Self {
        &self.items()[index]
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simple(text) => write!(f, "+{text}"),
            Self::Error(text) => write!(f, "-{text}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Bulk(bytes) => write!(f, "'{}'", bytes.escape_ascii()),
            Self::Array(items) => write!(f, "{items:?}"),
            Self::NullBulk => write!(f, "nil"),
            Self::NullArray => write!(f, "nil-array"),
            Self::Null => write!(f, "null"),
            Self::Boolean(boolean) => write!(f, "{boolean}"),
            Self::Double(text) => write!(f, "double({text})"),
            Self::BigNumber(text) => write!(f, "big({text})"),
            Self::Verbatim(bytes) => write!(f, "verbatim('{}')", bytes.escape_ascii()),
            Self::Map(pairs) => f.debug_map().entries(pairs.iter().map(|(k, v)| (k, v))).finish(),
            Self::Set(items) => write!(f, "set{items:?}"),
            Self::Push(items) => write!(f, "push{items:?}"),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
