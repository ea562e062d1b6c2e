//! What SCAN, HSCAN, SSCAN and ZSCAN share: the cursor, the options and the shape of the reply.

use super::{Argument, Outcome, ReplyExt, Stop, Words};
use crate::engine::values::{Item, Value};
use crate::engine::{Cursor, Db, Kind};
use crate::glob::Pattern;
use crate::number::parse_unsigned;
use crate::resp::{Args, Reply, until_zero};

/// One step of a scan, as a client asks for it.
pub struct Scan {
    pub cursor: Cursor,
    /// About how many elements to look at. It is at least 1.
    pub count: usize,
    /// SCAN's TYPE.
    pub kind: Option<Kind>,
    /// None takes in every name, even the empty one.
    pattern: Option<Pattern>,
}

impl Scan {
    /// Reads a whole SCAN request.
    pub fn of_keys(args: Args) -> Outcome<Self> {
        Self::at(args[1])?.with_options(&args[2..], true)
    }

    /// One step that takes in all that matches, as KEYS is.
    pub fn whole(pattern: &[u8]) -> Outcome<Self> {
        Self { count: usize::MAX, ..Self::at(b"0")? }.with_options(&[b"match", pattern], false)
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
    }

    /// Writes the reply. `fill` offers elements to the page, and returns the next cursor.
    pub fn answer(&self, reply: &mut Reply, fill: impl FnOnce(&mut Page) -> Cursor) {
        let mark = reply.mark();
        let mut page = Page { scan: self, reply, len: 0 };
        let (next, len) = (fill(&mut page), page.len);
        reply.insert_at(mark, |reply| {
            reply.array(2);
            reply.bulk(itoa::Buffer::new().format(next));
            reply.array(len);
        });
    }

    fn at(cursor: &[u8]) -> Outcome<Self> {
        let cursor = parse_unsigned(until_zero(cursor)).ok_or(Stop::error("ERR invalid cursor"))?;
        Ok(Self { cursor, count: 10, kind: None, pattern: None })
    }

    fn with_options(mut self, options: Args, takes_type: bool) -> Outcome<Self> {
        let mut words = Words(options);
        while let Some(option) = words.option() {
            match (&*option, words.value()?) {
                (b"match", b"*") => self.pattern = None,
                (b"match", pattern) => self.pattern = Some(Pattern::new(pattern)?),
                (b"count", count) => match count.integer()? {
                    ..1 => return Err(Stop::SYNTAX),
                    count => self.count = count as usize,
                },
                (b"type", name) if takes_type => {
                    let kind = Kind::ALL.into_iter().find(|kind| name.is(kind.name()));
                    let unknown = || Stop::joined(&[b"ERR unknown type name '", name, b"'"]);
                    self.kind = Some(kind.ok_or_else(unknown)?);
                }
                _ => return Err(Stop::SYNTAX),
            }
        }
        Ok(self)
    }
}

/// The elements of one reply.
pub struct Page<'a> {
    pub scan: &'a Scan,
    reply: &'a mut Reply,
    len: usize,
}

impl Page<'_> {
    /// Adds a name if it matches, and tells whether it did.
    pub fn offer(&mut self, name: Item) -> bool {
        let mut digits = itoa::Buffer::new();
        let name = name.text(&mut digits);
        let matches = self.scan.matches(name);
        if matches {
            self.add(Item::Bytes(name));
        }
        matches
    }

    /// Adds the value or the score of the name that has just been taken.
    pub fn add(&mut self, value: Item) {
        self.reply.item(value);
        self.len += 1;
    }
}

/// The whole of HSCAN, SSCAN or ZSCAN, given how to fill a page as in [`Scan::answer`].
pub fn scan_collection<V: Value>(
    db: &mut Db,
    args: Args,
    reply: &mut Reply,
    fill: impl FnOnce(&V, &mut Page) -> Cursor,
) -> Outcome {
    let scan = Scan::at(args[2])?;
    match db.get::<V>(args[1])? {
        Some(value) => scan.with_options(&args[3..], false)?.answer(reply, |it| fill(value, it)),
        None => scan.answer(reply, |_| 0),
    }
    Ok(())
}
