//! A part of a large collection, which the collection can have in common with a frozen copy of it.
//!
//! Freezing a collection thus takes a step for each piece, and a write to it afterwards copies the
//! one piece that it touches. Unlike an `Arc`, a piece that is not shared costs no allocation, no
//! pointer to follow and no atomic operation.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub enum Piece<T> {
    Own(T),
    /// Until it is next changed.
    Shared(Arc<Shared<T>>),
}

pub struct Shared<T> {
    value: T,
    copy: fn(&T) -> T,
}

impl<T: Default> Piece<T> {
    /// What `copy` makes must have the footprint of its original, which its owner has counted.
    pub fn share(&mut self, copy: fn(&T) -> T) -> Self {
        let shared = match std::mem::replace(self, Self::Own(T::default())) {
            Self::Own(value) => Arc::new(Shared { value, copy }),
            Self::Shared(shared) => shared,
        };
        *self = Self::Shared(Arc::clone(&shared));
        Self::Shared(shared)
    }

    #[cold]
    fn make_own(&mut self) {
        *self = Self::Own(std::mem::replace(self, Self::Own(T::default())).into_inner());
    }
}

impl<T> Piece<T> {
    pub fn into_inner(self) -> T {
        match self {
            Self::Own(value) => value,
            Self::Shared(shared) => {
                Arc::try_unwrap(shared).map_or_else(|it| (it.copy)(&it.value), |it| it.value)
            }
        }
    }
}

impl<T: Clone> Clone for Piece<T> {
    fn clone(&self) -> Self {
        Self::Own(T::clone(self))
    }
}

impl<T> Deref for Piece<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        match self {
            Self::Own(value) => value,
            Self::Shared(shared) => {
                std::hint::cold_path();
                &shared.value
            }
        }
    }
}

impl<T: Default> DerefMut for Piece<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        if let Self::Shared(_) = self {
            self.make_own();
        }
        match self {
            Self::Own(value) => value,
            Self::Shared(_) => unreachable!("it has been made its own"),
        }
    }
}

/// A clone with the capacity of its original.
pub fn clone_with_room<T: Clone>(vector: &Vec<T>) -> Vec<T> {
    let mut clone = Vec::with_capacity(vector.capacity());
    clone.extend_from_slice(vector);
    clone
}
