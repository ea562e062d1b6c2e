//! Writes replies. Each method has the RESP3 type's name, and writes its stand-in under RESP2.

use bytes::Bytes;

use super::Protocol;
use crate::number::{DoubleText, write_header};

pub struct Reply {
    pub protocol: Protocol,
    bytes: Vec<u8>,
    /// Large values, which are not copied, each with its place in `bytes`.
    shared: Vec<(usize, Bytes)>,
    shared_len: usize,
    /// Once `bytes` is longer than this, strings are left out.
    ceiling: usize,
}

/// A place among the replies.
#[derive(Clone, Copy)]
pub struct Mark {
    bytes: usize,
    shared: usize,
}

impl Reply {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, bytes: Vec::new(), shared: Vec::new(), shared_len: 0, ceiling: usize::MAX }
    }

    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    #[inline]
    pub fn ok(&mut self) {
        self.bytes.extend_from_slice(b"+OK\r\n");
    }

    pub fn simple(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'+', text.as_ref());
    }

    /// `message` starts with its code, such as "ERR".
    pub fn error(&mut self, message: impl AsRef<[u8]>) {
        self.line(b'-', message.as_ref());
    }

    #[inline]
    pub fn integer(&mut self, integer: i64) {
        match usize::try_from(integer) {
            Ok(count) => self.count(count),
            Err(_) => self.simple_number(b':', itoa::Buffer::new().format(integer).as_bytes()),
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.header(b':', count);
    }

    /// The integer 1 or 0, under both protocols.
    #[inline]
    pub fn flag(&mut self, flag: bool) {
        self.count(flag.into());
    }

    pub fn boolean(&mut self, boolean: bool) {
        match self.protocol {
            Protocol::Resp2 => self.flag(boolean),
            Protocol::Resp3 => self.raw(if boolean { b"#t\r\n" } else { b"#f\r\n" }),
        }
    }

    #[inline]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        if !self.is_overflowing() {
            self.bytes.reserve(bytes.len() + 16);
            self.header(b'$', bytes.len());
            self.bytes.extend_from_slice(bytes);
            self.bytes.extend_from_slice(b"\r\n");
        }
    }

    pub fn bulk_shared(&mut self, bytes: Bytes) {
        self.header(b'$', bytes.len());
        self.shared_len += bytes.len();
        self.shared.push((self.bytes.len(), bytes));
        self.raw(b"\r\n");
    }

    #[inline]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    #[inline]
    pub fn null(&mut self) {
        self.raw(if self.is_resp3() { b"_\r\n" } else { b"$-1\r\n" });
    }

    pub fn null_array(&mut self) {
        self.raw(if self.is_resp3() { b"_\r\n" } else { b"*-1\r\n" });
    }

    pub fn double(&mut self, double: f64) {
        self.number_or_bulk(b',', DoubleText::default().format(double));
    }

    /// A double that the caller has formatted.
    pub fn double_text(&mut self, text: &[u8]) {
        self.number_or_bulk(b',', text);
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        self.number_or_bulk(b'(', digits);
    }

    pub fn verbatim(&mut self, format: [u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.header(b'=', 4 + text.len());
        [&format[..], b":", text, b"\r\n"].into_iter().for_each(|part| self.raw(part));
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    pub fn map(&mut self, pairs: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(pairs * 2),
            Protocol::Resp3 => self.header(b'%', pairs),
        }
    }

    pub fn set(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'~' } else { b'*' }, len);
    }

    pub fn push(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'>' } else { b'*' }, len);
    }

    /// Bytes that are RESP already.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Where the next reply will start.
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len(), shared: self.shared.len() }
    }

    /// Puts a header before the elements written since `mark`, now that their number is known.
    pub fn insert_at(&mut self, mark: Mark, header: impl FnOnce(&mut Self)) {
        let end = self.bytes.len();
        header(self);
        let len = self.bytes.len() - end;
        self.bytes[mark.bytes..].rotate_right(len);
        self.shared[mark.shared..].iter_mut().for_each(|(at, _)| *at += len);
    }

    /// Takes back what was written since `mark`.
    #[inline]
    pub fn truncate(&mut self, mark: Mark) {
        self.bytes.truncate(mark.bytes);
        if self.shared.len() > mark.shared {
            self.shared_len -= self.shared.drain(mark.shared..).map(|it| it.1.len()).sum::<usize>();
        }
    }

    /// As [`Reply::truncate`], and returns what it has taken.
    pub fn split_off(&mut self, mark: Mark) -> Self {
        let shared = self.shared[mark.shared..].iter();
        let shared = Vec::from_iter(shared.map(|(at, value)| (at - mark.bytes, value.clone())));
        let (bytes, shared_len) = (self.bytes[mark.bytes..].to_vec(), self.shared_len);
        self.truncate(mark);
        Self { bytes, shared, shared_len: shared_len - self.shared_len, ..Self::new(self.protocol) }
    }

    /// Bounds the memory of what is written from now on. If [`Reply::is_overflowing`] afterwards,
    /// that is incomplete, and must be taken back.
    #[inline]
    pub fn allow(&mut self, bytes: usize) {
        self.ceiling = self.bytes.len().saturating_add(bytes);
    }

    #[inline]
    pub fn is_overflowing(&self) -> bool {
        self.bytes.len() > self.ceiling
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() + self.shared_len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// All that was written, unless it has large values that would have to be copied for that.
    pub fn as_slice(&self) -> Option<&[u8]> {
        self.shared.is_empty().then_some(&self.bytes)
    }

    /// All that was written, with any large values copied into place.
    pub fn flattened(&mut self) -> &[u8] {
        if !self.shared.is_empty() {
            self.bytes = self.take_pieces().concat();
        }
        &self.bytes
    }

    /// Takes all that was written, without copying it.
    pub fn take_pieces(&mut self) -> Vec<Bytes> {
        let (bytes, mut from) = (Bytes::from(std::mem::take(&mut self.bytes)), 0);
        let mut pieces = Vec::new();
        for (at, value) in self.shared.drain(..) {
            pieces.extend([bytes.slice(std::mem::replace(&mut from, at)..at), value]);
        }
        pieces.push(bytes.slice(from..));
        self.shared_len = 0;
        pieces
    }

    /// Forgets what was written, and keeps up to `capacity` bytes of room for more.
    pub fn clear(&mut self, capacity: usize) {
        self.truncate(Mark { bytes: 0, shared: 0 });
        self.shrink_to(capacity);
    }

    #[inline]
    pub fn shrink_to(&mut self, capacity: usize) {
        self.bytes.shrink_to(capacity);
    }

    #[inline]
    fn header(&mut self, kind: u8, number: usize) {
        write_header(&mut self.bytes, kind, number);
    }

    fn simple_number(&mut self, kind: u8, digits: &[u8]) {
        self.bytes.push(kind);
        self.raw(digits);
        self.raw(b"\r\n");
    }

    fn number_or_bulk(&mut self, kind: u8, text: &[u8]) {
        if self.is_resp3() { self.line(kind, text) } else { self.bulk(text) }
    }

    /// A line end in the text would let it pass for more replies.
    fn line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        self.bytes
            .extend(text.iter().map(|&it| if matches!(it, b'\r' | b'\n') { b' ' } else { it }));
        self.raw(b"\r\n");
    }
}
