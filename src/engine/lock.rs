//! The engine's two locks.
//!
//! Taking an ordinary read lock writes to it, so cores that read one hot key would pass its line
//! back and forth. A reader of a [`StripedLock`] takes only its thread's stripe, and a writer takes
//! all, in order.
//!
//! [`Sharded`] is a row of mutexes of which any set is taken at once, in order, and remembered as
//! a mask: a command pays for no list of guards.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::lock_api::RawMutex as _;
use parking_lot::{RawMutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

use super::SHARDS;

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

    /// Reads by a stripe of the caller's choice, unless it takes longer than `patience`.
    pub fn try_read(&self, stripe: usize, patience: Duration) -> Option<ReadGuard<'_, T>> {
        let stripe = &self.stripes[stripe & (self.stripes.len() - 1)];
        // Even with no patience, a timed attempt would spin and give up its core several times.
        let stripe =
            if patience.is_zero() { stripe.try_read() } else { stripe.try_read_for(patience) };
        Some(ReadGuard { lock: self, _stripe: stripe? })
    }

    /// Writes, unless another writer is in the way for longer than `patience`.
    pub fn try_write(&self, patience: Duration) -> Option<WriteGuard<'_, T>> {
        let (mut stripes, first) = (SmallVec::new(), &self.stripes[0]);
        stripes.push(if patience.is_zero() {
            first.try_write()
        } else {
            first.try_write_for(patience)
        }?);
        stripes.extend(self.stripes[1..].iter().map(|stripe| stripe.write()));
        Some(WriteGuard { lock: self, _stripes: stripes })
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

pub struct Sharded<T>(Box<[CachePadded<Cell<T>>]>);

#[repr(C)]
struct Cell<T> {
    mutex: RawMutex,
    value: UnsafeCell<T>,
}

// SAFETY: as for any mutex: a value is reached only through the one `Held` that holds it.
unsafe impl<T: Send> Sync for Sharded<T> {}

impl<T: Default> Default for Sharded<T> {
    fn default() -> Self {
        let cell = |_| Cell { mutex: RawMutex::INIT, value: UnsafeCell::default() }.into();
        Self((0..SHARDS).map(cell).collect())
    }
}

impl<T> Sharded<T> {
    pub fn hold_none(&self) -> Held<'_, T> {
        Held { cells: &self.0, mask: 0, is_alone: false }
    }

    /// Holds every shard, with no need of their mutexes.
    pub fn hold_alone(&mut self) -> Held<'_, T> {
        Held { cells: &self.0, mask: u64::MAX, is_alone: true }
    }
}

/// Invariant: nothing else can reach the shards in `mask`, because this has locked their mutexes,
/// or because it `is_alone` and has borrowed them all exclusively.
pub struct Held<'a, T> {
    cells: &'a [CachePadded<Cell<T>>],
    mask: u64,
    is_alone: bool,
}

impl<T> Held<'_, T> {
    pub fn is_alone(&self) -> bool {
        self.is_alone
    }

    pub fn mask(&self) -> u64 {
        self.mask
    }

    /// Lets go of what it holds, and then takes the shards in `mask`. So no two holders deadlock.
    #[inline]
    pub fn hold(&mut self, mask: u64) {
        if !self.is_alone && mask != self.mask {
            self.let_go();
            bits(mask).for_each(|index| _ = self.cells[index].mutex.lock());
            self.mask = mask;
        }
    }

    /// As [`Held::hold`], but it passes over the shards that it would have to wait for.
    #[inline]
    pub fn hold_those_free(&mut self, mask: u64) {
        if !self.is_alone {
            self.let_go();
            let taken = bits(mask).filter(|&index| self.cells[index].mutex.try_lock().is_some());
            self.mask = taken.fold(0, |mask, index| mask | 1 << index);
        }
    }

    #[inline]
    fn let_go(&mut self) {
        for index in bits(std::mem::take(&mut self.mask)) {
            // SAFETY: by the invariant, this locked it; and this mutex's guards have no state.
            unsafe { self.cells[index].mutex.unlock(Default::default()) };
        }
    }

    pub fn get(&self, index: usize) -> &T {
        // SAFETY: by the invariant; and `hold` cannot be called while this borrow lasts.
        unsafe { &*self.pointer(index) }
    }

    pub fn get_mut(&mut self, index: usize) -> &mut T {
        // SAFETY: as in `get`, and this is borrowed exclusively.
        unsafe { &mut *self.pointer(index) }
    }

    fn pointer(&self, index: usize) -> *mut T {
        assert!(self.mask >> index & 1 == 1, "a command reached for a key that it did not declare");
        self.cells[index].value.get()
    }
}

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        self.hold(0);
    }
}

fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
