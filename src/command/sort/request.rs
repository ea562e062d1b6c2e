//! SORT's options, and the patterns by which it finds other keys.

use std::cmp::Ordering;
use std::ops::Range;

use memchr::{memchr, memmem};

use crate::command::{Argument, Outcome, Positions, Stop, Words};
use crate::engine::Db;
use crate::engine::values::{Hash, Item, Text, Value};
use crate::resp::Args;

#[derive(Default)]
pub struct Request<'a> {
    /// What to compare in the place of the elements.
    pub by: Option<Pattern<'a>>,
    /// A BY had no star, which asks for the order that the elements are in.
    pub keeps_order: bool,
    pub alphabetic: bool,
    pub descending: bool,
    /// What to return for each element. It is never empty.
    pub gets: Vec<Pattern<'a>>,
    pub store: Option<&'a [u8]>,
    /// The offset and the count.
    limit: Option<(i64, i64)>,
}

impl<'a> Request<'a> {
    pub fn parse(options: Args<'a>, may_store: bool) -> Outcome<Self> {
        let (mut request, mut words) = (Self::default(), Words(options));
        while let Some(option) = words.option() {
            match &*option {
                b"asc" => request.descending = false,
                b"desc" => request.descending = true,
                b"alpha" => request.alphabetic = true,
                b"limit" => {
                    let [offset, count] = words.values()?;
                    request.limit = Some((offset.integer()?, count.integer()?));
                }
                b"by" => match Pattern::parse(words.value()?) {
                    Pattern::Element | Pattern::Nothing => request.keeps_order = true,
                    pattern => request.by = Some(pattern),
                },
                b"get" => request.gets.push(Pattern::parse(words.value()?)),
                b"store" if may_store => request.store = Some(words.value()?),
                _ => return Err(Stop::SYNTAX),
            }
        }
        if request.gets.is_empty() {
            request.gets.push(Pattern::Element);
        }
        Ok(request)
    }

    pub fn directed(&self, order: Ordering) -> Ordering {
        if self.descending { order.reverse() } else { order }
    }

    /// Which of `len` elements are wanted, once they are in order.
    pub fn window(&self, len: usize) -> Range<usize> {
        let (offset, count) = self.limit.unwrap_or((0, -1));
        let start = usize::try_from(offset).unwrap_or(0).min(len);
        start..start + usize::try_from(count).unwrap_or(len).min(len - start)
    }
}

/// Where the key of the last STORE is, in a request that need not be valid.
pub fn store_position(args: Args) -> Positions {
    let (mut at, mut found) = (2, None);
    while at + 1 < args.len() {
        at += match &*args[at].keyword() {
            b"limit" => 3,
            b"by" | b"get" => 2,
            b"store" => {
                found = Some(at + 1);
                2
            }
            _ => 1,
        };
    }
    found.into_iter().collect()
}

#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    /// `#`.
    Element,
    /// One without a star.
    Nothing,
    /// `prefix*suffix` for a string, or `prefix*suffix->field` for a hash's field.
    Key { prefix: &'a [u8], suffix: &'a [u8], field: Option<&'a [u8]> },
}

impl<'a> Pattern<'a> {
    fn parse(text: &'a [u8]) -> Self {
        let Some(star) = memchr(b'*', text) else {
            return if text == b"#" { Self::Element } else { Self::Nothing };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        match memmem::find(rest, b"->").filter(|at| at + 2 < rest.len()) {
            Some(at) => Self::Key { prefix, suffix: &rest[..at], field: Some(&rest[at + 2..]) },
            None => Self::Key { prefix, suffix: rest, field: None },
        }
    }

    /// What it stands for with this element. A key of the wrong type is as a missing one. `key` is
    /// room in which to spell the key.
    pub fn look_up<'d>(
        self,
        db: &'d mut Db,
        element: &'d [u8],
        key: &mut Vec<u8>,
    ) -> Option<Item<'d>> {
        let Self::Key { prefix, suffix, field } = self else {
            return matches!(self, Self::Element).then_some(Item::Bytes(element));
        };
        key.clear();
        [prefix, element, suffix].iter().for_each(|part| key.extend_from_slice(part));
        let entry = db.entry(key)?;
        match field {
            Some(field) => Hash::of(entry).ok()?.get(field),
            None => Some(Item::Bytes(Text::of(entry).ok()?.bytes())),
        }
    }
}
