//! The notation of templates.
//!
//! | Written | Gives |
//! |---|---|
//! | `GET`, `'a b\xff'` | That word. Unquoted capitals now and then change case |
//! | `{score}` | What the hole of that name gives |
//! | `{-3..12}` | An integer, both ends included |
//! | `{60..70 x}`, `{1..8 bytes}` | That many of the letter, or of random bytes |
//! | `field{1..3}` | Pieces with no space between them make one word |
//! | `(A \| 3: B C)` | One alternative, here the second three times as often |
//! | `[A \| B]` | One alternative, or half the time nothing |
//! | `<A \| B \| C>` | Some of the alternatives, in any order, now and then one twice |
//! | `X...`, `X*120..135` | `X` one to four times, or as often as it says |
//! | `A; B` | Two commands in a row |
//!
//! A template or a hole is itself a list of alternatives, so it may open with a weight.

use std::ops::RangeInclusive;

pub enum Node {
    Literal(Vec<u8>),
    Keyword(&'static str),
    Hole(&'static str),
    Integer(RangeInclusive<i64>),
    Run(RangeInclusive<i64>, u8),
    Bytes(RangeInclusive<i64>),
    Word(Vec<Node>),
    OneOf(Vec<Alternative>),
    SomeOf(Vec<Alternative>),
    Repeat(Box<Node>, RangeInclusive<i64>),
    NextCommand,
}

pub struct Alternative {
    pub weight: u32,
    pub nodes: Vec<Node>,
}

pub fn parse(template: &'static str) -> Vec<Alternative> {
    let mut parser = Parser { template, rest: template };
    let alternatives = parser.alternatives();
    assert!(parser.rest.is_empty(), "cannot read {:?} in {template:?}", parser.rest);
    alternatives
}

struct Parser {
    template: &'static str,
    rest: &'static str,
}

impl Parser {
    fn alternatives(&mut self) -> Vec<Alternative> {
        let mut alternatives = vec![self.alternative()];
        while self.eat("|") {
            alternatives.push(self.alternative());
        }
        alternatives
    }

    fn alternative(&mut self) -> Alternative {
        let mut alternative = Alternative { weight: 1, nodes: Vec::new() };
        if let Some((number, rest)) = self.rest.split_once(": ")
            && let Ok(weight) = number.trim().parse()
        {
            (alternative.weight, self.rest) = (weight, rest);
        }
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.is_empty() || self.rest.starts_with(['|', ')', ']', '>']) {
                return alternative;
            }
            let node = self.atom();
            alternative.nodes.push(self.repeated(node));
        }
    }

    fn atom(&mut self) -> Node {
        if self.eat(";") {
            Node::NextCommand
        } else if self.eat("(") {
            Node::OneOf(self.group(")"))
        } else if self.eat("[") {
            Node::Repeat(Box::new(Node::OneOf(self.group("]"))), 0..=1)
        } else if self.eat("<") {
            Node::SomeOf(self.group(">"))
        } else {
            let mut pieces: Vec<_> = std::iter::from_fn(|| self.piece()).collect();
            assert!(!pieces.is_empty(), "cannot read {:?} in {:?}", self.rest, self.template);
            if pieces.len() == 1 { pieces.remove(0) } else { Node::Word(pieces) }
        }
    }

    fn group(&mut self, closer: &str) -> Vec<Alternative> {
        let alternatives = self.alternatives();
        assert!(self.eat(closer), "{closer} is missing in {:?}", self.template);
        alternatives
    }

    fn repeated(&mut self, node: Node) -> Node {
        if self.eat("...") {
            Node::Repeat(Box::new(node), 1..=4)
        } else if self.eat("*") {
            Node::Repeat(Box::new(node), range(self.bare_text()).expect(self.template))
        } else {
            node
        }
    }

    fn piece(&mut self) -> Option<Node> {
        if self.eat("'") {
            return Some(Node::Literal(unescape(self.until('\''))));
        }
        if self.eat("{") {
            return Some(hole(self.until('}')));
        }
        match self.bare_text() {
            "" => None,
            text if text.starts_with(char::is_uppercase) => Some(Node::Keyword(text)),
            text => Some(Node::Literal(text.into())),
        }
    }

    fn bare_text(&mut self) -> &'static str {
        let end = self.rest.find(|c: char| c.is_whitespace() || "()[]<>{}|;*'".contains(c));
        let text = &self.rest[..end.unwrap_or(self.rest.len())];
        let text = text.strip_suffix("...").unwrap_or(text);
        self.rest = &self.rest[text.len()..];
        text
    }

    fn until(&mut self, closer: char) -> &'static str {
        let (text, rest) = self.rest.split_once(closer).expect(self.template);
        self.rest = rest;
        text
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }
}

fn hole(text: &'static str) -> Node {
    let (first, unit) = text.split_once(' ').unwrap_or((text, ""));
    match (range(first), unit.as_bytes()) {
        (Some(range), b"") => Node::Integer(range),
        (Some(range), b"bytes") => Node::Bytes(range),
        (Some(range), &[letter]) => Node::Run(range, letter),
        _ => Node::Hole(text),
    }
}

fn range(text: &str) -> Option<RangeInclusive<i64>> {
    let (low, high) = text.split_once("..")?;
    Some(low.parse().ok()?..=high.parse().ok()?)
}

fn unescape(text: &str) -> Vec<u8> {
    let mut parts = text.split(r"\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend_from_slice(&part.as_bytes()[2..]);
    }
    bytes
}
