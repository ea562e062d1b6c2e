//! The interpreter's allocator, and its limit.
//!
//! Lua 5.1 does not collect garbage when an allocation fails, and its collector falls behind large
//! strings. So once half of the free room is taken, a whole collection is forced at the next
//! instruction.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use mlua_sys::{self as ffi, lua_State};

use super::{Fault, Outcome, Shared, Stack};

/// Lua raises an error for a table of more than 2^26 pairs, which takes more memory than this.
const LARGEST_LIMIT: usize = 2 << 30;
/// Enough for a double or a pointer, which is all that Lua asks.
const ALIGNMENT: usize = 8;
/// Filling this much takes so long that the next tick should not wait for its instructions.
const SLOW_BYTES: usize = 1 << 20;

pub(super) struct Memory {
    used: Cell<usize>,
    limit: usize,
    collect_at: Cell<usize>,
    /// Whether Lua has control, so that an allocation may fail.
    pub(super) is_strict: Cell<bool>,
    pub(super) main: Cell<*mut lua_State>,
}

impl Memory {
    pub(super) fn new(limit: usize) -> Self {
        assert!(limit <= LARGEST_LIMIT);
        Self {
            used: Cell::new(0),
            limit,
            collect_at: Cell::new(limit / 2),
            is_strict: Cell::new(false),
            main: Cell::new(ptr::null_mut()),
        }
    }

    pub(super) fn used(&self) -> usize {
        self.used.get()
    }

    pub(super) fn is_pressed(&self) -> bool {
        self.used() > self.collect_at.get()
    }

    fn has_room(&self, bytes: usize) -> bool {
        bytes <= self.limit.saturating_sub(self.used())
    }
}

/// # Safety
/// `shared` must point to a live [`Shared`], and `block` be null or hold `old` bytes from here.
pub(super) unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    let memory = unsafe { &(*shared.cast::<Shared>()).memory };
    if new > old && memory.is_strict.get() {
        if !memory.has_room(new - old) {
            return ptr::null_mut();
        }
        if new >= SLOW_BYTES || memory.used() + (new - old) > memory.collect_at.get() {
            // SAFETY: Lua has control, so the main state is alive.
            unsafe { super::tick_after(memory.main.get(), 1) };
        }
    }
    memory.used.set(memory.used() - old + new);
    // SAFETY: sizes are bounded by the limit or by a slice, and a block that exists has the size
    // that Lua gives for it, which is not zero.
    unsafe {
        let layout = |size| Layout::from_size_align_unchecked(size, ALIGNMENT);
        let moved = match (block.is_null(), new) {
            (true, 0) => return ptr::null_mut(),
            (false, 0) => {
                alloc::dealloc(block.cast(), layout(old));
                return ptr::null_mut();
            }
            (true, _) => alloc::alloc(layout(new)),
            (false, _) => alloc::realloc(block.cast(), layout(old), new),
        };
        if moved.is_null() {
            alloc::handle_alloc_error(layout(new));
        }
        moved.cast()
    }
}

impl Stack {
    pub fn used_memory(&self) -> usize {
        self.shared().memory.used()
    }

    /// Fails unless `bytes` more would fit under the limit. Buffers outside Lua answer to it too.
    #[inline]
    pub fn afford(&self, bytes: usize) -> Outcome {
        let fits = || self.shared().memory.has_room(bytes.max(1));
        if !fits() {
            self.collect_garbage();
        }
        if fits() { Ok(()) } else { Err(Fault::OUT_OF_MEMORY) }
    }

    /// Counts a buffer outside Lua as used while `work` calls the script, which may start another.
    #[inline]
    pub fn holding<R>(&self, buffer: &[u8], work: impl FnOnce() -> R) -> R {
        let used = &self.shared().memory.used;
        used.set(used.get() + buffer.len());
        scopeguard::defer! { used.set(used.get() - buffer.len()); }
        work()
    }

    #[cold]
    pub fn collect_garbage(&self) {
        // SAFETY: it raises no error, and every borrowed value is on the stack.
        unsafe { ffi::lua_gc(self.state, ffi::LUA_GCCOLLECT, 0) };
        let memory = &self.shared().memory;
        let room = memory.limit.saturating_sub(memory.used());
        memory.collect_at.set(memory.used() + (room / 2).max(memory.limit / 64));
    }

    /// Undoes whatever a script did through `collectgarbage`.
    pub fn reset_collector(&self) {
        const DEFAULT_PERCENT: i32 = 200;
        // SAFETY: these only set fields.
        unsafe {
            ffi::lua_gc(self.state, ffi::LUA_GCSETPAUSE, DEFAULT_PERCENT);
            ffi::lua_gc(self.state, ffi::LUA_GCSETSTEPMUL, DEFAULT_PERCENT);
            ffi::lua_gc(self.state, ffi::LUA_GCRESTART, 0);
        }
    }
}
