//! The records of one segment of a [`super::Dict`], end to end in chunks of a few kilobytes.
//!
//! A record is a field and, if there are `VALUES`, a value, each a packed [`Item`]. Chunks of one
//! size waste little, and any that is freed serves the next arena. A long record has a chunk to
//! itself, which is handed on and never copied. The room of a removed record is garbage until there
//! is enough of that to be worth a compaction.

use std::num::NonZeroU16;

use crate::engine::piece::clone_with_room;
use crate::engine::table::{Backing, Slots};
use crate::engine::values::{Item, allocation_size};

type Chunk = Box<[u8]>;

/// Blocks of this size fill the allocator's pages, where those of 4 and 8 kB leave a fifteenth unused.
const CHUNK_BYTES: usize = 7 << 10;
/// The open chunk grows in steps that are small beside the arena, and no larger than this.
const MAX_STEP_BYTES: usize = 512;
/// A record shares a chunk just when it is no longer than this.
const MAX_SHARED_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub struct Address {
    /// Counted from one, so that a free slot needs no flag.
    chunk: NonZeroU16,
    offset: u16,
}

impl Default for Address {
    fn default() -> Self {
        Self { chunk: NonZeroU16::MIN, offset: 0 }
    }
}

#[derive(Default)]
pub struct Arena<const VALUES: bool> {
    chunks: Vec<Chunk>,
    /// Where the next short record goes. An offset of zero means that no chunk is open.
    end: Address,
    /// The [`weight`] of all records since the last compaction, and of those that have gone.
    written: u32,
    garbage: u32,
    chunk_bytes: usize,
}

impl<const VALUES: bool> Clone for Arena<VALUES> {
    fn clone(&self) -> Self {
        Self { chunks: clone_with_room(&self.chunks), ..*self }
    }
}

impl<const VALUES: bool> Arena<VALUES> {
    /// The field and the value, which without `VALUES` is empty.
    #[inline]
    pub fn record(&self, address: Address) -> (&[u8], Item<'_>) {
        let (field, rest) = split_field(self.bytes_from(address));
        (field, if VALUES { Item::read(rest).0 } else { Item::Bytes(&[]) })
    }

    pub fn add(&mut self, field: &[u8], value: Item) -> Address {
        let field = Item::Bytes(field);
        let address =
            self.reserve(field.packed_len() + if VALUES { value.packed_len() } else { 0 });
        let rest = field.write(self.bytes_from_mut(address));
        if VALUES {
            value.write(rest);
        }
        address
    }

    /// Gives the record of `field` another value, in place if that fits.
    pub fn replace(&mut self, address: &mut Address, field: &[u8], value: Item) {
        let field_len = Item::Bytes(field).packed_len();
        let (old_len, len) = (self.len_at(*address), field_len + value.packed_len());
        if len == old_len || (len < old_len && old_len <= MAX_SHARED_BYTES) {
            value.write(&mut self.bytes_from_mut(*address)[field_len..]);
            self.garbage += (old_len - len) as u32;
        } else {
            self.release(*address);
            *address = self.add(field, value);
        }
    }

    pub fn release(&mut self, address: Address) {
        let len = self.len_at(address);
        self.garbage += weight(len);
        if len > MAX_SHARED_BYTES {
            self.take_chunk(address.chunk);
        }
    }

    #[inline]
    pub fn bytes_from(&self, Address { chunk, offset }: Address) -> &[u8] {
        &self.chunks[usize::from(chunk.get() - 1)][offset.into()..]
    }

    fn bytes_from_mut(&mut self, Address { chunk, offset }: Address) -> &mut [u8] {
        &mut self.chunks[usize::from(chunk.get() - 1)][offset.into()..]
    }

    fn len_at(&self, address: Address) -> usize {
        let bytes = self.bytes_from(address);
        let field_len = Item::len_at(bytes);
        field_len + if VALUES { Item::len_at(&bytes[field_len..]) } else { 0 }
    }

    /// Room for a record of `len` bytes.
    fn reserve(&mut self, len: usize) -> Address {
        self.written += weight(len);
        if len > MAX_SHARED_BYTES {
            return self.push_chunk(vec![0; len].into());
        }
        if self.end.offset == 0 || usize::from(self.end.offset) + len > CHUNK_BYTES {
            self.end = self.push_chunk(Chunk::default());
        }
        let address = self.end;
        self.end.offset += len as u16;
        if self.bytes_from(address).len() < len {
            self.grow_open_chunk();
        }
        address
    }

    #[cold]
    fn grow_open_chunk(&mut self) {
        let step = (self.written as usize / 16).next_power_of_two().min(MAX_STEP_BYTES);
        let len = allocation_size(usize::from(self.end.offset).next_multiple_of(step));
        let mut chunk = self.take_chunk(self.end.chunk).into_vec();
        chunk.reserve_exact(len - chunk.len());
        chunk.resize(len, 0);
        self.chunk_bytes += len;
        self.chunks[usize::from(self.end.chunk.get() - 1)] = chunk.into();
    }

    fn push_chunk(&mut self, chunk: Chunk) -> Address {
        let count = self.chunks.len();
        if count == self.chunks.capacity() {
            self.chunks.reserve_exact(count / 4 + 1);
        }
        self.chunk_bytes += allocation_size(chunk.len());
        self.chunks.push(chunk);
        let chunk = u16::try_from(count + 1)
            .ok()
            .and_then(NonZeroU16::new)
            .expect("a segment's records and its garbage are bounded");
        Address { chunk, offset: 0 }
    }

    fn take_chunk(&mut self, chunk: NonZeroU16) -> Chunk {
        let chunk = std::mem::take(&mut self.chunks[usize::from(chunk.get() - 1)]);
        self.chunk_bytes -= allocation_size(chunk.len());
        chunk
    }
}

impl<const VALUES: bool> Backing for Arena<VALUES> {
    type Slot = Address;

    #[inline]
    fn key<'a>(&'a self, address: &'a Address) -> &'a [u8] {
        split_field(self.bytes_from(*address)).0
    }

    fn adopt(&mut self, address: Address, from: &mut Self) -> Address {
        let len = from.len_at(address);
        if len > MAX_SHARED_BYTES {
            self.written += weight(len);
            return self.push_chunk(from.take_chunk(address.chunk));
        }
        let adopted = self.reserve(len);
        self.bytes_from_mut(adopted)[..len].copy_from_slice(&from.bytes_from(address)[..len]);
        adopted
    }

    fn tidy(&mut self, slots: &mut Slots<Address>) {
        if self.garbage > self.written / 4 {
            let mut old = std::mem::take(self);
            slots.iter_mut().for_each(|address| *address = self.adopt(*address, &mut old));
        }
    }

    fn footprint(&self) -> usize {
        self.chunk_bytes + allocation_size(self.chunks.capacity() * size_of::<Chunk>())
    }
}

/// What a record of `len` bytes costs to move, which is also what it leaves behind when it goes.
fn weight(len: usize) -> u32 {
    (if len > MAX_SHARED_BYTES { size_of::<Chunk>() } else { len }) as u32
}

/// The field at the start of `bytes`, and what follows it.
#[inline]
fn split_field(bytes: &[u8]) -> (&[u8], &[u8]) {
    match Item::read(bytes) {
        (Item::Bytes(field), len) => (field, &bytes[len..]),
        (Item::Integer(_), _) => unreachable!("a field is written as bytes"),
    }
}
