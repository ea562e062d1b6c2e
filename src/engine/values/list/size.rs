//! How large Redis would find a list, which decides what OBJECT ENCODING calls it.

use std::ops::{Add, Sub};

use crate::engine::values::{Item, Limits};

/// What a listpack takes besides its elements.
const LISTPACK_FRAME: usize = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub count: usize,
    /// What the elements would take in a listpack, which is more than they take in a run.
    pub listpack_bytes: usize,
}

impl Size {
    #[inline]
    pub fn of(item: Item) -> Self {
        let listpack_bytes = match item {
            Item::Integer(0..128) => 2,
            Item::Integer(-0x1000..0x1000) => 3,
            Item::Integer(-0x8000..0x8000) => 4,
            Item::Integer(-0x80_0000..0x80_0000) => 5,
            Item::Integer(-0x8000_0000..0x8000_0000) => 6,
            Item::Integer(_) => 10,
            Item::Bytes(bytes) => match bytes.len() {
                len @ ..64 => len + 2,
                len @ 64..126 => len + 3,
                len @ 126..4096 => len + 4,
                len @ 4096..16378 => len + 7,
                len => len + 8,
            },
        };
        Self { count: 1, listpack_bytes }
    }

    /// The most that Redis keeps in one listpack.
    #[inline]
    pub fn limit(limits: &Limits) -> Self {
        match usize::try_from(limits.list_max_size) {
            Ok(count) => Self { count: count.max(1), listpack_bytes: 8192 },
            Err(_) => {
                let level = limits.list_max_size.unsigned_abs().min(5);
                Self { count: usize::MAX, listpack_bytes: 2048 << level }
            }
        }
    }

    #[inline]
    pub fn is_within(self, limit: Self) -> bool {
        self.count <= limit.count && self.listpack_bytes + LISTPACK_FRAME <= limit.listpack_bytes
    }
}

impl Add for Size {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let listpack_bytes = self.listpack_bytes + other.listpack_bytes;
        Self { count: self.count + other.count, listpack_bytes }
    }
}

impl Sub for Size {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        let listpack_bytes = self.listpack_bytes - other.listpack_bytes;
        Self { count: self.count - other.count, listpack_bytes }
    }
}
