//! A reader-writer lock whose readers do not share a cache line.
//!
//! Taking an ordinary read lock writes to it, so cores that read one hot key would pass its line
//! back and forth. Here a reader takes only its thread's stripe, and a writer takes all, in order.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

static READING_THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD_NUMBER: usize = READING_THREADS.fetch_add(1, Relaxed);
}

pub struct StripedLock<T> {
    /// A power of two of them.
    stripes: Box<[CachePadded<RwLock<()>>]>,
    value: UnsafeCell<T>,
}

// SAFETY: as for any reader-writer lock: the guards hand out `&T` to many threads, or `&mut T` to
// one.
unsafe impl<T: Send + Sync> Sync for StripedLock<T> {}

impl<T> StripedLock<T> {
    pub fn new(value: T, stripes: usize) -> Self {
        let stripe = |_| CachePadded::default();
        Self {
            stripes: (0..stripes.next_power_of_two()).map(stripe).collect(),
            value: UnsafeCell::new(value),
        }
    }

    pub fn read(&self) -> ReadGuard<'_, T> {
        let thread = THREAD_NUMBER.with(|number| *number);
        ReadGuard { lock: self, _stripe: self.stripes[thread & (self.stripes.len() - 1)].read() }
    }

    pub fn write(&self) -> WriteGuard<'_, T> {
        WriteGuard {
            lock: self,
            _stripes: self.stripes.iter().map(|stripe| stripe.write()).collect(),
        }
    }
}

pub struct ReadGuard<'a, T> {
    lock: &'a StripedLock<T>,
    _stripe: RwLockReadGuard<'a, ()>,
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: a writer needs every stripe, and this guard holds one.
        unsafe { &*self.lock.value.get() }
    }
}

pub struct WriteGuard<'a, T> {
    lock: &'a StripedLock<T>,
    _stripes: SmallVec<[RwLockWriteGuard<'a, ()>; 8]>,
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds every stripe, so no other guard exists.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the guard itself is borrowed exclusively.
        unsafe { &mut *self.lock.value.get() }
    }
}
