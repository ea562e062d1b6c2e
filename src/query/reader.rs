//! The words of one parameter's value: names, quoted text and punctuation.

use std::borrow::Cow;

use super::Error;
use crate::schema::Resource;

/// How much of what is left an error shows.
const SHOWN_CHARS: usize = 40;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    parameter: &'a str,
    pub rest: &'a str,
}

impl<'a> Reader<'a> {
    pub fn new(parameter: &'a str, value: &'a str) -> Self {
        Self { parameter, rest: value }
    }

    pub fn error(&self, expected: &'static str) -> Error {
        let found = match self.rest {
            "" => "its end".to_owned(),
            rest => format!("\"{}\"", String::from_iter(rest.chars().take(SHOWN_CHARS))),
        };
        Error::Syntax { parameter: self.parameter.to_owned(), expected, found }
    }

    pub fn takes(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
    }

    pub fn expect(&mut self, text: &str, expected: &'static str) -> Result<(), Error> {
        self.takes(text).then_some(()).ok_or_else(|| self.error(expected))
    }

    pub fn end(&mut self, expected: &'static str) -> Result<(), Error> {
        self.skip_spaces();
        self.rest.is_empty().then_some(()).ok_or_else(|| self.error(expected))
    }

    pub fn until(&mut self, stops: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(stops).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Items with commas between them, up to the end of the value.
    pub fn list<T>(
        mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        loop {
            items.push(item(&mut self)?);
            self.skip_spaces();
            if !self.takes(",") {
                return self.end("a comma").map(|()| items);
            }
        }
    }

    /// A name needs quotes only if it has the dialect's own punctuation in it.
    pub fn name(&mut self) -> Result<Cow<'a, str>, Error> {
        self.skip_spaces();
        if let Some(quoted) = self.quoted() {
            return Ok(quoted.into());
        }
        let start = *self;
        let word = self.until(|it| ".,:()!\"*".contains(it));
        let word = word.split_once("->").map_or(word, |(name, _)| name);
        self.rest = &start.rest[word.len()..];
        match word.trim_end_matches([' ', '\t']) {
            "" => Err(start.error("a column's name")),
            name => Ok(name.into()),
        }
    }

    /// The position of a column whose name has just been read, unless more is asked of it.
    pub fn column(&self, resource: &Resource, name: &str) -> Result<usize, Error> {
        let unsupported = |what: &str| Error::Unsupported {
            what: format!("{what} \"{name}\""),
            hint: "expose a view that computes it, or write a named query",
        };
        let calls = |function| self.rest.starts_with(function);
        match () {
            () if calls("()") => Err(unsupported("the aggregate")),
            () if self.rest.starts_with(['(', '!']) => Err(Error::embedding(name)),
            () if calls("->") => Err(unsupported("a JSON path into")),
            () if calls("::") => Err(unsupported("a cast of")),
            () if [".sum()", ".avg()", ".min()", ".max()", ".count()"].into_iter().any(calls) => {
                Err(unsupported("an aggregate of"))
            }
            () => resource.position(name).ok_or_else(|| Error::UnknownColumn(name.to_owned())),
        }
    }

    /// A value inside parentheses. Quotes count as such only around the whole of it.
    pub fn element(&mut self) -> Cow<'a, str> {
        let start = *self;
        match self.quoted() {
            Some(quoted) if self.rest.starts_with([',', ')']) => quoted.into(),
            _ => {
                *self = start;
                self.until(|it| it == ',' || it == ')').into()
            }
        }
    }

    /// Text in double quotes, where a backslash makes the next character plain.
    fn quoted(&mut self) -> Option<String> {
        let (mut characters, mut text) = (self.rest.strip_prefix('"')?.chars(), String::new());
        loop {
            match characters.next()? {
                '"' => break,
                '\\' => text.push(characters.next()?),
                character => text.push(character),
            }
        }
        self.rest = characters.as_str();
        Some(text)
    }
}
