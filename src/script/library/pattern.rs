//! Lua 5.1's patterns.
//!
//! Lua's own matcher recurses without a bound, and can backtrack for years where no hook reaches
//! it. This one gives the same answers, limits its depth, and counts its steps so that it can be
//! killed.

use std::ops::Range;

use smallvec::SmallVec;

use crate::script::fault::{Fault, Outcome};
use crate::script::lua::Stack;

const MAX_CAPTURES: usize = 32;
/// How many repetitions and captures a match may be inside at once.
const MAX_DEPTH: usize = 1000;

#[derive(Clone, Copy)]
enum Capture {
    Open(usize),
    Closed(usize, usize),
    Position(usize),
}

pub enum Captured<'a> {
    Text(&'a [u8]),
    /// From 1.
    Position(usize),
}

/// Where in the subject a match ends, if there is one.
type End = Outcome<Option<usize>>;

pub struct Matcher<'a> {
    stack: &'a Stack,
    subject: &'a [u8],
    captures: SmallVec<[Capture; 8]>,
    depth: usize,
}

impl<'a> Matcher<'a> {
    pub fn new(stack: &'a Stack, subject: &'a [u8]) -> Self {
        Self { stack, subject, captures: SmallVec::new(), depth: 0 }
    }

    /// The first match that starts at `from`, or if it is not anchored, after it.
    pub fn find(
        &mut self,
        pattern: &[u8],
        from: usize,
        is_anchored: bool,
    ) -> Outcome<Option<Range<usize>>> {
        let last = if is_anchored { from.min(self.subject.len()) } else { self.subject.len() };
        self.captures.clear();
        for start in from..=last {
            if let Some(end) = self.descend(start, pattern)? {
                return Ok(Some(start..end));
            }
        }
        Ok(None)
    }

    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// A capture of the last match, from 0. With none, the first is the whole match.
    pub fn captured(&self, index: usize, whole: &Range<usize>) -> Outcome<Captured<'a>> {
        match self.captures.get(index) {
            Some(&Capture::Closed(start, end)) => Ok(Captured::Text(&self.subject[start..end])),
            Some(&Capture::Position(at)) => Ok(Captured::Position(at + 1)),
            Some(Capture::Open(_)) => Err(Fault::new("unfinished capture")),
            None if index == 0 => Ok(Captured::Text(&self.subject[whole.clone()])),
            None => Err(Fault::new("invalid capture index")),
        }
    }

    /// Tries the rest of a pattern. A failure leaves the captures as they were.
    fn descend(&mut self, at: usize, pattern: &[u8]) -> End {
        if self.depth == MAX_DEPTH {
            return Err(Fault::new("pattern too complex"));
        }
        self.depth += 1;
        let end = self.advance(at, pattern);
        self.depth -= 1;
        end
    }

    fn advance(&mut self, mut at: usize, mut pattern: &[u8]) -> End {
        loop {
            self.stack.spend(1)?;
            let (next, rest) = match pattern {
                [] => return Ok(Some(at)),
                [b'$'] => return Ok((at == self.subject.len()).then_some(at)),
                [b'(', b')', rest @ ..] => return self.open(Capture::Position(at), at, rest),
                [b'(', rest @ ..] => return self.open(Capture::Open(at), at, rest),
                [b')', rest @ ..] => return self.close(at, rest),
                [b'%', b'b', open, close, rest @ ..] => (self.balanced(at, *open, *close)?, rest),
                [b'%', b'b', ..] => return Err(Fault::new("unbalanced pattern")),
                [b'%', b'f', rest @ ..] => self.frontier(at, rest)?,
                [b'%', digit @ b'0'..=b'9', rest @ ..] => (self.repeated(at, *digit)?, rest),
                _ => match self.split_class(pattern)? {
                    (class, [b'*', rest @ ..]) => return self.longest(at, class, 0, rest),
                    (class, [b'+', rest @ ..]) => return self.longest(at, class, 1, rest),
                    (class, [b'-', rest @ ..]) => return self.shortest(at, class, rest),
                    (class, [b'?', rest @ ..]) => {
                        if self.is_at(at, class)
                            && let Some(end) = self.descend(at + 1, rest)?
                        {
                            return Ok(Some(end));
                        }
                        (Some(at), rest)
                    }
                    (class, rest) => (self.is_at(at, class).then_some(at + 1), rest),
                },
            };
            let Some(next) = next else { return Ok(None) };
            (at, pattern) = (next, rest);
        }
    }

    #[inline]
    fn is_at(&self, at: usize, class: &[u8]) -> bool {
        self.subject.get(at).is_some_and(|&byte| is_in(byte, class))
    }

    fn longest(&mut self, at: usize, class: &[u8], least: usize, rest: &[u8]) -> End {
        let mut most = 0;
        while self.is_at(at + most, class) {
            self.stack.spend(class.len())?;
            most += 1;
        }
        for count in (least..=most).rev() {
            if let Some(end) = self.descend(at + count, rest)? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    fn shortest(&mut self, mut at: usize, class: &[u8], rest: &[u8]) -> End {
        loop {
            let end = self.descend(at, rest)?;
            if end.is_some() || !self.is_at(at, class) {
                return Ok(end);
            }
            self.stack.spend(class.len())?;
            at += 1;
        }
    }

    fn open(&mut self, capture: Capture, at: usize, rest: &[u8]) -> End {
        if self.captures.len() == MAX_CAPTURES {
            return Err(Fault::new("too many captures"));
        }
        self.captures.push(capture);
        let end = self.descend(at, rest)?;
        if end.is_none() {
            self.captures.pop();
        }
        Ok(end)
    }

    fn close(&mut self, at: usize, rest: &[u8]) -> End {
        let innermost =
            self.captures.iter().enumerate().rev().find_map(|(index, capture)| match capture {
                Capture::Open(start) => Some((index, *start)),
                _ => None,
            });
        let (index, start) = innermost.ok_or_else(|| Fault::new("invalid pattern capture"))?;
        self.captures[index] = Capture::Closed(start, at);
        let end = self.descend(at, rest)?;
        if end.is_none() {
            self.captures[index] = Capture::Open(start);
        }
        Ok(end)
    }

    /// `%b()`: from an opening byte to the one that closes it.
    fn balanced(&self, at: usize, open: u8, close: u8) -> End {
        if self.subject.get(at) != Some(&open) {
            return Ok(None);
        }
        let mut depth = 1usize;
        for (at, &byte) in self.subject.iter().enumerate().skip(at + 1) {
            self.stack.spend(1)?;
            depth = if byte == close { depth - 1 } else { depth + usize::from(byte == open) };
            if depth == 0 {
                return Ok(Some(at + 1));
            }
        }
        Ok(None)
    }

    /// `%f[set]`: between a byte outside the set and one inside it.
    fn frontier<'p>(&self, at: usize, pattern: &'p [u8]) -> Outcome<(Option<usize>, &'p [u8])> {
        if !pattern.starts_with(b"[") {
            return Err(Fault::new("missing '[' after '%f' in pattern"));
        }
        let (set, rest) = self.split_class(pattern)?;
        let is_inside = |at: usize| is_in(self.subject.get(at).copied().unwrap_or(0), set);
        Ok(((!is_inside(at.wrapping_sub(1)) && is_inside(at)).then_some(at), rest))
    }

    /// `%1`: the text of an earlier capture.
    fn repeated(&self, at: usize, digit: u8) -> End {
        match self.captures.get(usize::from(digit.wrapping_sub(b'1'))) {
            Some(&Capture::Closed(start, end)) => {
                self.stack.spend(end - start)?;
                Ok(self.subject[at..]
                    .starts_with(&self.subject[start..end])
                    .then_some(at + end - start))
            }
            Some(Capture::Position(_)) => Ok(None),
            _ => Err(Fault::new("invalid capture index")),
        }
    }

    /// Splits off what matches one byte: a byte, an escape, or a set.
    #[inline]
    fn split_class<'p>(&self, pattern: &'p [u8]) -> Outcome<(&'p [u8], &'p [u8])> {
        let length = match pattern {
            [b'%'] => return Err(Fault::new("malformed pattern (ends with '%')")),
            [b'%', ..] => 2,
            [b'[', ..] => {
                let mut at = if pattern.get(1) == Some(&b'^') { 2 } else { 1 };
                // The first member may be a closing bracket.
                loop {
                    let member = pattern
                        .get(at)
                        .ok_or_else(|| Fault::new("malformed pattern (missing ']')"))?;
                    at += if *member == b'%' { 2 } else { 1 };
                    if pattern.get(at) == Some(&b']') {
                        self.stack.spend(at)?;
                        break at + 1;
                    }
                }
            }
            _ => 1,
        };
        Ok(pattern.split_at(length))
    }
}

#[inline]
fn is_in(byte: u8, class: &[u8]) -> bool {
    match class {
        [b'.'] => true,
        [b'%', name] => is_named(byte, *name),
        [b'[', b'^', members @ .., b']'] => !is_member(byte, members),
        [b'[', members @ .., b']'] => is_member(byte, members),
        _ => class == [byte],
    }
}

fn is_member(byte: u8, mut members: &[u8]) -> bool {
    loop {
        let (is_found, rest) = match members {
            [] => return false,
            [b'%', name, rest @ ..] => (is_named(byte, *name), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [member, rest @ ..] => (*member == byte, rest),
        };
        if is_found {
            return true;
        }
        members = rest;
    }
}

/// Whether `byte` is in the class that `%` and `name` stand for. A capital is the complement.
fn is_named(byte: u8, name: u8) -> bool {
    let is_inside = match name.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return byte == name,
    };
    is_inside == name.is_ascii_lowercase()
}
