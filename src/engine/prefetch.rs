//! Asking the processor for memory ahead of its use, so that several cache misses overlap.
#![allow(unsafe_code)]

const LINE_BYTES: usize = 64;

/// Starts fetching `len` bytes from `start` on, which need not be valid.
#[inline]
pub fn prefetch<T>(start: *const T, len: usize) {
    let offsets = (0..len)
        .step_by(LINE_BYTES)
        .chain(len.checked_sub(1).filter(|last| last % LINE_BYTES != 0));
    offsets.for_each(|offset| fetch_line(start.cast::<i8>().wrapping_add(offset)));
}

#[inline]
#[cfg(target_arch = "x86_64")]
fn fetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch is a hint, and valid for any address; all of x86-64 has SSE.
    unsafe { _mm_prefetch(address, _MM_HINT_T0) }
}

#[cfg(not(target_arch = "x86_64"))]
fn fetch_line(_: *const i8) {}
