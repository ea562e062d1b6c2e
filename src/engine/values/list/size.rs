//! How large Redis would find a list, which decides what OBJECT ENCODING calls it.

use std::iter::Sum;
use std::ops::{Add, Sub};

use crate::engine::values::packed::LISTPACK_FRAME;
use crate::engine::values::{Item, Limits};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub count: usize,
    /// What the elements would take in a listpack, which is no less than they take in a run.
    pub listpack_bytes: usize,
}

impl Size {
    #[inline]
    pub fn of(item: Item) -> Self {
        Self { count: 1, listpack_bytes: item.listpack_len() }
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

    /// Whether it is within a fraction of the one bound that the setting names.
    #[inline]
    pub fn is_within_part(self, limit: Self, divisor: usize) -> bool {
        match limit.count {
            usize::MAX => self.listpack_bytes + LISTPACK_FRAME <= limit.listpack_bytes / divisor,
            count => self.count <= count / divisor,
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

impl Sum for Size {
    fn sum<Sizes: Iterator<Item = Self>>(sizes: Sizes) -> Self {
        sizes.fold(Self::default(), Add::add)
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
