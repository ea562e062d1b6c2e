//! One key, its deadline and its value in a single allocation, behind a one-word pointer.
//!
//! ```text
//! header (8 bytes) | deadline (8, if any) | key | value       a small entry
//! header (8 bytes) | deadline (8, if any) | Spilled           any other
//! ```
//!
//! Entries come from the C library's allocator, which rounds to 16 bytes. The size classes of the
//! global allocator would round a 1 kB row up by as much as 255.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::ptr::NonNull;

use bytes::Bytes;

use super::Millis;
use super::heat::{Heat, Usage};

/// Longer values are shared with their readers, rather than copied under a lock.
const MAX_INLINE_VALUE: usize = 32 * 1024;
const MAX_INLINE_KEY: usize = u8::MAX as usize;

const HAS_DEADLINE: u8 = 1;
const SPILLED: u8 = 2;
const PINNED: u8 = 4;

#[repr(C, align(8))]
struct Header {
    heat: Heat,
    value_len: u16,
    key_len: u8,
    flags: u8,
}

impl Header {
    fn payload_offset(&self) -> usize {
        size_of::<Self>() + usize::from(self.flags & HAS_DEADLINE != 0) * size_of::<Millis>()
    }

    fn layout(&self) -> Layout {
        let payload = match self.flags & SPILLED {
            0 => usize::from(self.key_len) + usize::from(self.value_len),
            _ => size_of::<Spilled>(),
        };
        Layout::from_size_align(self.payload_offset() + payload, align_of::<Self>())
            .expect("the header's fields are too narrow to overflow a layout")
    }
}

/// The payload of an entry that is too large to be inline.
struct Spilled {
    key: Box<[u8]>,
    value: Bytes,
}

const _: () = assert!(align_of::<Spilled>() <= align_of::<Header>());

/// A view of an entry's value.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Inline(&'a [u8]),
    /// Cheap to clone, and so to keep once the shard's lock is released.
    Shared(&'a Bytes),
}

impl<'a> Value<'a> {
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Inline(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        }
    }
}

/// Invariant: the pointer owns an allocation of `header.layout()`, wholly initialised as the
/// header describes. Once it is shared, only the header's heat, an atomic, changes.
pub struct Entry(NonNull<Header>);

// SAFETY: an entry owns its allocation, and all that is in it is `Send`.
unsafe impl Send for Entry {}
// SAFETY: all that a shared reference can change is an atomic, and the rest is `Sync`.
unsafe impl Sync for Entry {}

impl Entry {
    /// An entry whose value is `parts`, joined.
    pub fn new(key: &[u8], parts: &[&[u8]], deadline: Option<Millis>) -> Self {
        let value_len: usize = parts.iter().map(|part| part.len()).sum();
        let spilled = (key.len() > MAX_INLINE_KEY || value_len > MAX_INLINE_VALUE)
            .then(|| Spilled { key: key.into(), value: parts.concat().into() });
        let header = Header {
            heat: Heat::default(),
            // Cut short, and never read, if the entry is spilled.
            value_len: value_len as u16,
            key_len: key.len() as u8,
            flags: deadline.map_or(0, |_| HAS_DEADLINE) | spilled.as_ref().map_or(0, |_| SPILLED),
        };
        let (layout, payload_offset) = (header.layout(), header.payload_offset());

        // SAFETY: the layout is never empty. It has room for the header, for a deadline if there
        // is one, and for the payload written here; each starts at a multiple of 8.
        unsafe {
            let start =
                NonNull::new(System.alloc(layout)).unwrap_or_else(|| handle_alloc_error(layout));
            start.cast().write(header);
            if let Some(deadline) = deadline {
                start.add(size_of::<Header>()).cast().write(deadline);
            }
            let mut next = start.add(payload_offset);
            if let Some(spilled) = spilled {
                next.cast().write(spilled);
            } else {
                for piece in std::iter::once(&key).chain(parts) {
                    std::ptr::copy_nonoverlapping(piece.as_ptr(), next.as_ptr(), piece.len());
                    next = next.add(piece.len());
                }
            }
            Self(start.cast())
        }
    }

    /// A pinned entry is never evicted.
    pub fn pinned(mut self, pinned: bool) -> Self {
        // SAFETY: the entry is owned, so nothing else refers to its header.
        let flags = unsafe { &mut self.0.as_mut().flags };
        *flags = if pinned { *flags | PINNED } else { *flags & !PINNED };
        self
    }

    /// Starts a new key's life as if it had been used so often.
    pub fn used(self, uses: u8) -> Self {
        self.heat().set(uses.into(), 0);
        self
    }

    pub fn is_pinned(&self) -> bool {
        self.header().flags & PINNED != 0
    }

    pub fn usage(&self, now: Millis) -> Usage {
        self.heat().usage(now)
    }

    pub fn key(&self) -> &[u8] {
        self.contents().0
    }

    pub fn value(&self) -> Value<'_> {
        self.contents().1
    }

    pub fn deadline(&self) -> Option<Millis> {
        // SAFETY: with this flag, a deadline follows the header.
        let read = || unsafe { self.0.add(1).cast::<Millis>().read() };
        (self.header().flags & HAS_DEADLINE != 0).then(read)
    }

    /// An entry lives through the millisecond of its deadline, as in Redis.
    pub(super) fn is_expired(&self, now: Millis) -> bool {
        self.deadline().is_some_and(|deadline| deadline < now)
    }

    pub(super) fn heat(&self) -> &Heat {
        &self.header().heat
    }

    /// The memory that freeing this entry gives back.
    pub fn footprint(&self) -> usize {
        let spilled = match self.contents() {
            (key, Value::Shared(value)) => chunk_size(key.len()) + chunk_size(value.len()),
            (_, Value::Inline(_)) => 0,
        };
        chunk_size(self.header().layout().size()) + spilled
    }

    fn header(&self) -> &Header {
        // SAFETY: by the type's invariant.
        unsafe { self.0.as_ref() }
    }

    fn payload(&self) -> NonNull<u8> {
        // SAFETY: the offset is within the layout, or at its end for an empty payload.
        unsafe { self.0.cast::<u8>().add(self.header().payload_offset()) }
    }

    fn contents(&self) -> (&[u8], Value<'_>) {
        let header = self.header();
        if header.flags & SPILLED != 0 {
            // SAFETY: with this flag, the payload is a `Spilled`.
            let spilled = unsafe { self.payload().cast::<Spilled>().as_ref() };
            return (&spilled.key, Value::Shared(&spilled.value));
        }
        let key_len = usize::from(header.key_len);
        let len = key_len + usize::from(header.value_len);
        // SAFETY: without the flag, the payload is that many initialised bytes.
        let payload = unsafe { std::slice::from_raw_parts(self.payload().as_ptr(), len) };
        let (key, value) = payload.split_at(key_len);
        (key, Value::Inline(value))
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let layout = self.header().layout();
        // SAFETY: the payload is what the flag says, the layout is the one allocated, and nothing
        // uses either after this.
        unsafe {
            if self.header().flags & SPILLED != 0 {
                self.payload().cast::<Spilled>().drop_in_place();
            }
            System.dealloc(self.0.as_ptr().cast(), layout);
        }
    }
}

/// What glibc spends on an allocation: a word of its own, and rounding.
fn chunk_size(requested: usize) -> usize {
    (requested + 8).next_multiple_of(16).max(32)
}

/// Makes all threads allocate entries from one heap. Call it before any thread is started.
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
