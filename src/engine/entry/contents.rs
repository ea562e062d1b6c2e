//! An entry's value: reading it, changing it in place, and moving it to another entry.
#![deny(unsafe_code)]

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::{Entry, Large, MAX_INLINE_VALUE, Object, Spilled};
use crate::engine::Millis;
use crate::engine::prefetch::prefetch;
use crate::engine::values::allocation_size;

/// A smaller object is copied in microseconds, and is not worth the cost of sharing its pieces.
const SMALLEST_SHARED_OBJECT: usize = 64 * 1024;

impl Entry {
    /// The value, or nothing if it is an object.
    pub fn bytes(&self) -> &[u8] {
        match self.contents() {
            Ok((_, value)) => value,
            Err(Spilled { value: Large::Bytes(value), .. }) => value,
            Err(_) => &[],
        }
    }

    /// The value, if it is one that can be kept without a copy once the shard's lock is released.
    pub fn shared_bytes(&self) -> Option<Bytes> {
        struct Owner(Arc<Vec<u8>>);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        match self.contents() {
            Err(Spilled { value: Large::Bytes(it), .. }) => {
                Some(Bytes::from_owner(Owner(it.clone())))
            }
            _ => None,
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self.value_mut() {
            Ok(value) => value,
            Err(Large::Bytes(value)) => Arc::make_mut(value).as_mut_slice(),
            Err(Large::Object(_)) => &mut [],
        }
    }

    /// Puts `len` bytes in the place of `range`, and returns them to be filled in. Those that lie
    /// beyond the old value's end are zeros.
    pub fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let old_len = self.bytes().len();
        let new_len = old_len - range.len() + len;
        if new_len > old_len {
            self.resize(new_len);
        }
        if new_len != old_len && range.end != old_len {
            self.bytes_mut().copy_within(range.end..old_len, range.start + len);
        }
        if new_len < old_len {
            self.resize(new_len);
        }
        &mut self.bytes_mut()[range.start..][..len]
    }

    /// Replaces the value, whatever it was.
    pub fn set_bytes(&mut self, value: &[u8]) {
        if self.is_inline() && value.len() <= MAX_INLINE_VALUE {
            self.resize(value.len());
            self.bytes_mut().copy_from_slice(value);
        } else {
            *self = self.heir(Self::joined(self.flags(), self.key(), &[value], self.deadline()));
        }
    }

    pub fn object<T: Object>(&self) -> Option<&T> {
        match self.contents() {
            Err(Spilled { value: Large::Object(it), .. }) => (&**it as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    pub fn object_mut<T: Object>(&mut self) -> Option<&mut T> {
        match self.value_mut() {
            Err(Large::Object(it)) => (&mut **it as &mut dyn Any).downcast_mut(),
            _ => None,
        }
    }

    /// Replaces the value, whatever it was.
    pub fn set_object(&mut self, object: impl Object) {
        self.set_large(Large::Object(Box::new(object)));
    }

    /// As [`Object::prefetch`].
    #[inline]
    pub fn prefetch_element(&self, element: &[u8]) {
        match self.contents() {
            Ok((_, value)) => prefetch(value.as_ptr(), value.len().min(512)),
            Err(Spilled { value: Large::Object(it), .. }) => it.prefetch(element),
            Err(_) => {}
        }
    }

    pub fn until(mut self, deadline: Option<Millis>) -> Self {
        self.set_deadline(deadline);
        self
    }

    /// The same value, deadline and heat under another key. A large value is not copied.
    pub fn renamed(mut self, key: &[u8]) -> Self {
        self.move_out(Some(key), self.deadline())
    }

    /// A copy of the value and the deadline under another key.
    pub fn duplicate(&self, key: &[u8]) -> Self {
        let value = match self.contents() {
            Ok((_, value)) => return Self::joined(self.flags(), key, &[value], self.deadline()),
            Err(Spilled { value: Large::Bytes(it), .. }) => Large::Bytes(Arc::clone(it)),
            Err(Spilled { value: Large::Object(it), .. }) => Large::Object(it.duplicate()),
        };
        Self::spill(self.flags(), key, value, self.deadline())
    }

    /// The entry as it is now, whatever becomes of it. Nothing large is copied.
    pub(in crate::engine) fn freeze(&mut self) -> Self {
        let frozen = match self.value_mut() {
            Err(Large::Object(it)) if it.footprint() >= SMALLEST_SHARED_OBJECT => {
                let value = Large::Object(it.share());
                Self::spill(self.flags(), self.key(), value, self.deadline())
            }
            _ => self.duplicate(self.key()),
        };
        self.heir(frozen)
    }

    /// About the memory that [`Entry::freeze`] took to make this one.
    pub(in crate::engine) fn frozen_footprint(&self) -> usize {
        self.footprint().min(SMALLEST_SHARED_OBJECT)
    }

    /// The memory that freeing this entry gives back.
    pub fn footprint(&self) -> usize {
        let own = match self.header().is_tight() {
            false => allocation_size(self.header().size()),
            // glibc spends a word of its own, and rounds.
            true => (self.header().size() + 8).next_multiple_of(16).max(32),
        };
        let Err(Spilled { key, value }) = self.contents() else {
            return own;
        };
        own + allocation_size(key.len())
            + match value {
                Large::Bytes(it) => allocation_size(size_of::<[usize; 5]>()) + it.capacity(),
                Large::Object(it) => allocation_size(size_of_val(&**it)) + it.footprint(),
            }
    }

    /// Cuts the value short, or adds zeros to it.
    fn resize(&mut self, len: usize) {
        if self.is_inline() && len > MAX_INLINE_VALUE {
            self.set_large(Large::Bytes(Arc::new(self.bytes().to_vec())));
        }
        match self.value_mut() {
            Ok(value) if value.len() == len => {}
            Ok(_) => self.resize_inline(len),
            Err(Large::Bytes(value)) => resize_with_slack(Arc::make_mut(value), len),
            Err(Large::Object(_)) => unreachable!("an object has no bytes to splice"),
        }
    }

    fn set_large(&mut self, value: Large) {
        *self = self.heir(Self::spill(self.flags(), self.key(), value, self.deadline()));
    }

    /// A new entry with this one's value, which is taken if it is large.
    pub(super) fn move_out(&mut self, key: Option<&[u8]>, deadline: Option<Millis>) -> Self {
        let large =
            self.value_mut().err().map(|it| std::mem::replace(it, Large::Bytes(Arc::default())));
        let key = key.unwrap_or(self.key());
        self.heir(match large {
            Some(value) => Self::spill(self.flags(), key, value, deadline),
            None => Self::joined(self.flags(), key, &[self.bytes()], deadline),
        })
    }

    fn heir(&self, entry: Self) -> Self {
        entry.heat().copy(self.heat());
        entry
    }
}

/// Grows by an eighth, since doubling would leave up to half of a huge string's memory unused.
fn resize_with_slack(bytes: &mut Vec<u8>, len: usize) {
    if len > bytes.capacity() * 2 {
        // Fresh pages are zeros already, and take neither time nor memory until they are written.
        let old = std::mem::replace(bytes, vec![0; len]);
        bytes[..old.len()].copy_from_slice(&old);
    } else if len > bytes.capacity() {
        bytes.reserve_exact(len.max(bytes.len() + bytes.len() / 8) - bytes.len());
    }
    bytes.resize(len, 0);
    if len < bytes.capacity() / 2 {
        bytes.shrink_to_fit();
    }
}
