//! The effects that one view has yet to publish, as RESP commands.
//!
//! It holds whole commands. Those of one unit are between MULTI and EXEC if there are several, and
//! each follows a SELECT of its database, but for the first, whose SELECT the journal decides on.

use std::cell::Cell;

use crate::number::write_header;

/// How much room a thread keeps for its next draft.
pub(super) const KEPT_BYTES: usize = 1 << 20;
/// A list of elements goes on in another command after this many words or bytes.
const LIST_WORDS: usize = 1024;
const LIST_BYTES: usize = 256 * 1024;

const MULTI: &[u8] = b"*1\r\n$5\r\nMULTI\r\n";
const EXEC: &[u8] = b"*1\r\n$4\r\nEXEC\r\n";

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

#[derive(Default)]
pub struct Draft {
    pub(super) bytes: Vec<u8>,
    /// The database that the next command is for.
    pub(super) database: usize,
    /// Those of the first command and of the last, if there are any.
    pub(super) databases: Option<(usize, usize)>,
    unit: Unit,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Unit {
    /// Each command stands by itself.
    #[default]
    Absent,
    Empty,
    /// Its one command starts here.
    Single(usize),
    Several,
}

impl Draft {
    #[inline]
    pub fn add(&mut self, words: &[&[u8]]) {
        self.add_joined(words, &[]);
    }

    #[inline]
    pub fn add_joined(&mut self, head: &[&[u8]], tail: &[&[u8]]) {
        self.begin_command();
        write_header(&mut self.bytes, b'*', head.len() + tail.len());
        write_words(&mut self.bytes, head);
        write_words(&mut self.bytes, tail);
    }

    /// Begins a command that takes any number of elements between `head` and `tail`.
    pub fn list<'d>(&'d mut self, head: &'d [&'d [u8]], tail: &'d [&'d [u8]]) -> Listing<'d> {
        Listing { draft: self, head, tail, start: 0, words: 0 }
    }

    /// Tells whether it did, which it does not inside another unit.
    #[inline]
    pub(super) fn open_unit(&mut self) -> bool {
        let opens = self.unit == Unit::Absent;
        if opens {
            self.unit = Unit::Empty;
        }
        opens
    }

    /// Tells whether there was one.
    #[inline]
    pub(super) fn close_unit(&mut self) -> bool {
        if self.unit == Unit::Several {
            self.bytes.extend_from_slice(EXEC);
        }
        std::mem::take(&mut self.unit) != Unit::Absent
    }

    /// Leaves its room to the thread's next draft. It has been published.
    pub(super) fn retire(&mut self) {
        if (1..=KEPT_BYTES).contains(&self.bytes.capacity()) {
            SPARE.set(std::mem::take(&mut self.bytes));
        }
    }

    #[inline]
    fn begin_command(&mut self) {
        if self.bytes.capacity() == 0 {
            self.bytes = SPARE.take();
        }
        let (_, selected) = self.databases.get_or_insert((self.database, self.database));
        if std::mem::replace(selected, self.database) != self.database {
            write_select(&mut self.bytes, self.database);
        }
        match self.unit {
            Unit::Empty => self.unit = Unit::Single(self.bytes.len()),
            Unit::Single(start) => {
                insert(&mut self.bytes, start, |bytes| bytes.extend_from_slice(MULTI));
                self.unit = Unit::Several;
            }
            Unit::Absent | Unit::Several => {}
        }
    }
}

/// As many commands as its elements need, so that none is huge; and none, if it gets no element.
pub struct Listing<'d> {
    draft: &'d mut Draft,
    head: &'d [&'d [u8]],
    tail: &'d [&'d [u8]],
    /// Where the command that is being written starts, and how many words its elements have.
    start: usize,
    words: usize,
}

impl Listing<'_> {
    pub fn push(&mut self, element: &[&[u8]]) {
        if self.words == 0 {
            self.draft.begin_command();
            self.start = self.draft.bytes.len();
            write_words(&mut self.draft.bytes, self.head);
        }
        write_words(&mut self.draft.bytes, element);
        self.words += element.len();
        if self.words >= LIST_WORDS || self.draft.bytes.len() - self.start >= LIST_BYTES {
            self.end_command();
        }
    }

    fn end_command(&mut self) {
        let count = self.head.len() + std::mem::take(&mut self.words) + self.tail.len();
        write_words(&mut self.draft.bytes, self.tail);
        insert(&mut self.draft.bytes, self.start, |bytes| write_header(bytes, b'*', count));
    }
}

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        if self.words > 0 {
            self.end_command();
        }
    }
}

pub(super) fn write_select(bytes: &mut Vec<u8>, database: usize) {
    write_header(bytes, b'*', 2);
    write_words(bytes, &[b"SELECT", itoa::Buffer::new().format(database).as_bytes()]);
}

/// Moves what `write` adds back to `at`.
fn insert(bytes: &mut Vec<u8>, at: usize, write: impl FnOnce(&mut Vec<u8>)) {
    let end = bytes.len();
    write(bytes);
    let len = bytes.len() - end;
    bytes[at..].rotate_right(len);
}

#[inline]
fn write_words(bytes: &mut Vec<u8>, words: &[&[u8]]) {
    for word in words {
        // With what follows it, or a large word would be moved again for the sake of two bytes.
        bytes.reserve(word.len() + 64);
        write_header(bytes, b'$', word.len());
        bytes.extend_from_slice(word);
        bytes.extend_from_slice(b"\r\n");
    }
}
