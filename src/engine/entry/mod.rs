//! One key, its deadline and its value in a single allocation, behind a one-word pointer.
//!
//! ```text
//! header (8 bytes) | deadline (8, if any) | key | value       a small entry
//! header (8 bytes) | deadline (8, if any) | Spilled           any other
//! ```
//!
//! A value is bytes or an [`Object`]. Small collections are bytes too, and so share the allocation.
//! This file has the allocation, and `contents` what is done with the value.
#![allow(unsafe_code)]

mod contents;

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::Millis;
use super::heat::Heat;
use super::prefetch::prefetch;

/// Longer values are shared with their readers, rather than copied under a lock.
const MAX_INLINE_VALUE: usize = 32 * 1024;
const MAX_INLINE_KEY: usize = u8::MAX as usize;

const KIND: u8 = 0b111;
/// In the place of a kind: a string that is [`Entry::tight`].
const TIGHT: u8 = 0b111;
const HAS_DEADLINE: u8 = 1 << 3;
const SPILLED: u8 = 1 << 4;
const CAPTURED: u8 = 1 << 5;
const PINNED: u8 = 1 << 6;
const MARKED: u8 = 1 << 7;

/// The type of a value, as Redis counts types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    String,
    List,
    Set,
    SortedSet,
    Hash,
    Stream,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::String, Self::List, Self::Set, Self::SortedSet, Self::Hash, Self::Stream];

    /// As TYPE has it.
    pub fn name(self) -> &'static str {
        ["string", "list", "set", "zset", "hash", "stream"][self as usize]
    }
}

/// A value that is more than bytes.
pub trait Object: Any + Send + Sync {
    /// The memory that it holds beyond its own size. Asked around every change, so it is O(1).
    fn footprint(&self) -> usize;

    fn duplicate(&self) -> Box<dyn Object>;

    /// A duplicate that is quickly made however large it is, since the two have their pieces in
    /// common until either changes them. The footprint stays as it is.
    fn share(&mut self) -> Box<dyn Object>;

    /// Starts fetching what a search for this field or member would read.
    fn prefetch(&self, _element: &[u8]) {}
}

#[repr(C, align(8))]
struct Header {
    heat: Heat,
    value_len: u16,
    key_len: u8,
    flags: u8,
}

impl Header {
    fn is_tight(&self) -> bool {
        self.flags & KIND == TIGHT
    }

    fn payload_offset(&self) -> usize {
        size_of::<Self>() + usize::from(self.flags & HAS_DEADLINE != 0) * size_of::<Millis>()
    }

    fn size(&self) -> usize {
        self.payload_offset()
            + match self.flags & SPILLED {
                0 => usize::from(self.key_len) + usize::from(self.value_len),
                _ => size_of::<Spilled>(),
            }
    }

    fn layout(&self) -> Layout {
        Layout::from_size_align(self.size(), align_of::<Self>())
            .expect("the header's fields are too narrow to overflow a layout")
    }
}

/// The payload of an entry that cannot be inline.
struct Spilled {
    key: Box<[u8]>,
    value: Large,
}

const _: () = assert!(align_of::<Spilled>() <= align_of::<Header>());

enum Large {
    /// Copied on a write only while a reply still holds it.
    Bytes(Arc<Vec<u8>>),
    Object(Box<dyn Object>),
}

/// Invariant: the pointer owns an allocation of `header.layout()`, from the allocator that `TIGHT`
/// names, wholly initialised as the header describes. Through a shared reference only the header's
/// heat, an atomic, changes.
pub struct Entry(NonNull<Header>);

// SAFETY: an entry owns its allocation, and all that is in it is `Send`.
unsafe impl Send for Entry {}
// SAFETY: all that a shared reference can change is an atomic, and the rest is `Sync`.
unsafe impl Sync for Entry {}

impl Entry {
    pub fn new(kind: Kind, key: &[u8], value: &[u8], deadline: Option<Millis>) -> Self {
        Self::joined(kind as u8, key, &[value], deadline)
    }

    /// A string of `parts`, joined, from the C library's allocator, which rounds to 16 bytes. The
    /// global one is faster, but its size classes would round a 1 kB row up by as much as 255.
    pub fn tight(key: &[u8], parts: &[&[u8]], deadline: Option<Millis>) -> Self {
        Self::joined(TIGHT, key, parts, deadline)
    }

    pub fn of_object(kind: Kind, key: &[u8], object: impl Object) -> Self {
        Self::spill(kind as u8, key, Large::Object(Box::new(object)), None)
    }

    /// A pinned entry is never evicted.
    pub fn pinned(mut self, pinned: bool) -> Self {
        self.set_flag(PINNED, pinned);
        self
    }

    pub fn is_pinned(&self) -> bool {
        self.header().flags & PINNED != 0
    }

    /// One bit with which a kind can tell two of its layouts apart.
    pub fn is_marked(&self) -> bool {
        self.header().flags & MARKED != 0
    }

    pub fn set_marked(&mut self, marked: bool) {
        self.set_flag(MARKED, marked);
    }

    /// Whether the snapshot under way needs nothing more of this entry. No copy inherits it.
    pub(super) fn is_captured(&self) -> bool {
        self.header().flags & CAPTURED != 0
    }

    pub(super) fn set_captured(&mut self, captured: bool) {
        self.set_flag(CAPTURED, captured);
    }

    pub fn kind(&self) -> Kind {
        match self.header().flags & KIND {
            1 => Kind::List,
            2 => Kind::Set,
            3 => Kind::SortedSet,
            4 => Kind::Hash,
            5 => Kind::Stream,
            _ => Kind::String,
        }
    }

    pub fn heat(&self) -> &Heat {
        &self.header().heat
    }

    pub fn key(&self) -> &[u8] {
        match self.contents() {
            Ok((key, _)) => key,
            Err(spilled) => &spilled.key,
        }
    }

    pub fn deadline(&self) -> Option<Millis> {
        // SAFETY: with this flag, a deadline follows the header.
        let read = || unsafe { self.0.add(1).cast::<Millis>().read() };
        (self.header().flags & HAS_DEADLINE != 0).then(read)
    }

    /// An entry lives through the millisecond of its deadline, as in Redis.
    pub fn is_expired(&self, now: Millis) -> bool {
        self.deadline().is_some_and(|deadline| deadline < now)
    }

    pub fn set_deadline(&mut self, deadline: Option<Millis>) {
        match (self.deadline(), deadline) {
            (None, None) => {}
            // SAFETY: there is a deadline after the header, and the entry is borrowed exclusively.
            (Some(_), Some(deadline)) => unsafe { self.0.add(1).cast().write(deadline) },
            _ => *self = self.move_out(None, deadline),
        }
    }

    pub fn is_inline(&self) -> bool {
        self.header().flags & SPILLED == 0
    }

    /// Fetches as much as a small entry has, since its real size is not known until it is there.
    #[inline]
    pub fn prefetch(&self) {
        prefetch(self.0.as_ptr(), 96);
    }

    /// Fetches as much as a small row has.
    #[inline]
    pub fn prefetch_row(&self) {
        prefetch(self.0.as_ptr(), 384);
    }

    /// Fetches the header, the deadline and a short key.
    #[inline]
    pub fn prefetch_start(&self) {
        prefetch(self.0.as_ptr(), 32);
    }

    fn joined(flags: u8, key: &[u8], parts: &[&[u8]], deadline: Option<Millis>) -> Self {
        let value_len: usize = parts.iter().map(|part| part.len()).sum();
        if key.len() > MAX_INLINE_KEY || value_len > MAX_INLINE_VALUE {
            return Self::spill(flags, key, Large::Bytes(Arc::new(parts.concat())), deadline);
        }
        // SAFETY: the payload has room for the key and the parts, which initialise all of it.
        unsafe {
            let entry = Self::allocate(flags, key.len() as u8, value_len as u16, deadline);
            let mut next = entry.payload();
            for piece in std::iter::once(&key).chain(parts) {
                std::ptr::copy_nonoverlapping(piece.as_ptr(), next.as_ptr(), piece.len());
                next = next.add(piece.len());
            }
            entry
        }
    }

    fn spill(flags: u8, key: &[u8], value: Large, deadline: Option<Millis>) -> Self {
        let spilled = Spilled { key: key.into(), value };
        // SAFETY: with this flag the payload has the size and the alignment of a `Spilled`.
        unsafe {
            let entry = Self::allocate(flags | SPILLED, 0, 0, deadline);
            entry.payload().cast().write(spilled);
            entry
        }
    }

    /// # Safety
    /// The caller must initialise the payload before anything else is done with the entry.
    unsafe fn allocate(flags: u8, key_len: u8, value_len: u16, deadline: Option<Millis>) -> Self {
        let flags = flags | deadline.map_or(0, |_| HAS_DEADLINE);
        let header = Header { heat: Heat::default(), value_len, key_len, flags };
        let layout = header.layout();
        // SAFETY: the layout is never empty, and has room for the header and for the deadline.
        unsafe {
            let start = match header.is_tight() {
                false => std::alloc::alloc(layout),
                true => System.alloc(layout),
            };
            let start = NonNull::new(start).unwrap_or_else(|| handle_alloc_error(layout)).cast();
            start.write(header);
            if let Some(deadline) = deadline {
                start.add(1).cast().write(deadline);
            }
            Self(start)
        }
    }

    /// Cuts an inline value short, or adds zeros to it.
    fn resize_inline(&mut self, len: usize) {
        assert!(self.is_inline() && len <= MAX_INLINE_VALUE);
        let old_len = usize::from(self.header().value_len);
        let layout = self.header().layout();
        let (value_offset, tight) = (layout.size() - old_len, self.header().is_tight());
        // SAFETY: the allocator and the layout are those of the allocation. The header is made to
        // describe the new one, and the bytes that it gained are initialised.
        unsafe {
            let start = match tight {
                false => std::alloc::realloc(self.0.as_ptr().cast(), layout, value_offset + len),
                true => System.realloc(self.0.as_ptr().cast(), layout, value_offset + len),
            };
            let start = NonNull::new(start).unwrap_or_else(|| handle_alloc_error(layout));
            if len > old_len {
                start.add(value_offset + old_len).write_bytes(0, len - old_len);
            }
            self.0 = start.cast();
            self.0.as_mut().value_len = len as u16;
        }
    }

    /// Those that pass to another entry with the same value.
    fn flags(&self) -> u8 {
        self.header().flags & !(HAS_DEADLINE | SPILLED | CAPTURED)
    }

    fn set_flag(&mut self, flag: u8, on: bool) {
        // SAFETY: the entry is borrowed exclusively, and these flags describe no layout.
        let flags = unsafe { &mut self.0.as_mut().flags };
        *flags = if on { *flags | flag } else { *flags & !flag };
    }

    fn header(&self) -> &Header {
        // SAFETY: by the type's invariant.
        unsafe { self.0.as_ref() }
    }

    fn payload(&self) -> NonNull<u8> {
        // SAFETY: the offset is within the layout, or at its end for an empty payload.
        unsafe { self.0.cast::<u8>().add(self.header().payload_offset()) }
    }

    /// The key and the value, if they are inline.
    fn contents(&self) -> Result<(&[u8], &[u8]), &Spilled> {
        let key_len = usize::from(self.header().key_len);
        let len = key_len + usize::from(self.header().value_len);
        // SAFETY: the payload is a `Spilled` or that many initialised bytes, as the flag says.
        unsafe {
            match self.is_inline() {
                true => Ok(NonNull::slice_from_raw_parts(self.payload(), len)
                    .as_ref()
                    .split_at(key_len)),
                false => Err(self.payload().cast().as_ref()),
            }
        }
    }

    fn value_mut(&mut self) -> Result<&mut [u8], &mut Large> {
        let (key_len, len) = (self.header().key_len.into(), self.header().value_len.into());
        // SAFETY: as in `contents`, and the entry is borrowed exclusively.
        unsafe {
            match self.is_inline() {
                true => {
                    Ok(NonNull::slice_from_raw_parts(self.payload().add(key_len), len).as_mut())
                }
                false => Err(&mut self.payload().cast::<Spilled>().as_mut().value),
            }
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let layout = self.header().layout();
        // SAFETY: the payload is what the flag says, the allocator and the layout are those of the
        // allocation, and nothing uses either after this.
        unsafe {
            if !self.is_inline() {
                self.payload().cast::<Spilled>().drop_in_place();
            }
            match self.header().is_tight() {
                false => std::alloc::dealloc(self.0.as_ptr().cast(), layout),
                true => System.dealloc(self.0.as_ptr().cast(), layout),
            }
        }
    }
}

/// Makes all threads allocate tight entries from one heap. Call it before any thread is started.
///
/// glibc gives each thread a heap of its own, so the room that eviction made in one would not
/// serve the next thread's entries, and resident memory could reach the budget once per thread.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` has no preconditions.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
