//! A safe face on Lua's C interface, and the only `unsafe` code in scripting.
//!
//! mlua's own safe interface locks, makes a reference and enters a protected call for each value
//! that it handles, and its errors reach scripts as userdata. Scripts expect strings, and Redis's
//! speed.
//!
//! Lua raises errors with `longjmp`, which must not cross a Rust frame that has anything to drop.
//! So nothing that [`Stack`] does can raise one:
//!
//! - While Rust has control the allocator refuses nothing, and [`Stack`] keeps the limit itself.
//!   The limit is too small for a table to reach the size at which Lua gives up on it.
//! - Tables are used raw, with keys that were checked, and Lua code is called under protection.
//! - The messages that Lua makes outside any protection exist already, and so take no memory.
//! - Collecting garbage runs no code, since there is no full userdata to have a finalizer.
//!
//! Rust code reports a [`Fault`] instead, which is raised once that code has returned.
#![allow(unsafe_code)]

mod calls;
mod interning;
mod memory;
mod stack;
mod value;

use std::cell::RefCell;
use std::ffi::{CStr, c_int};
use std::mem;
use std::ptr::{self, NonNull};

use mlua_sys::{self as ffi, lua_State};

pub use self::calls::{Guard, Native};
use self::memory::Memory;
pub use self::stack::{Handle, Stack};
pub use self::value::{Table, Value};
use super::context::{Context, Host};
use super::fault::{Fault, Outcome};

/// How many instructions a script runs between two ticks.
const TICK_INSTRUCTIONS: c_int = 1000;

/// Lua makes these after a protected call has ended, or on a coroutine that it will not resume.
/// Failing to allocate one would jump past our frames, or end the process.
const UNPROTECTED_MESSAGES: [&CStr; 2] = [c"error in error handling", c"C stack overflow"];

/// What the coroutines of one interpreter share. Lua holds it as the allocator's argument.
struct Shared {
    memory: Memory,
    context: Context,
    /// Set only while [`Lua::enter`] borrows the host.
    host: RefCell<Option<NonNull<dyn Host>>>,
}

/// An interpreter with the base, table, string and math libraries, not yet sandboxed.
pub struct Lua {
    state: *mut lua_State,
    shared: NonNull<Shared>,
}

// SAFETY: the interpreter owns all that it points to, and Lua keeps nothing per thread. The host
// is only there during a call that borrows the interpreter mutably.
unsafe impl Send for Lua {}

impl Lua {
    pub fn new(memory_limit: usize) -> Self {
        let (context, host) = Default::default();
        let shared = Box::new(Shared { memory: Memory::new(memory_limit), context, host });
        let shared = NonNull::from(Box::leak(shared));
        // SAFETY: `shared` is freed after the state. The allocator starts out refusing nothing, so
        // there is a state, and opening the libraries raises no error.
        unsafe {
            let state = ffi::lua_newstate(memory::allocate, shared.as_ptr().cast());
            shared.as_ref().memory.main.set(state);
            for open in
                [ffi::luaopen_base, ffi::luaopen_table, ffi::luaopen_string, ffi::luaopen_math]
            {
                ffi::lua_pushcfunction(state, open);
                ffi::lua_call(state, 0, 0);
            }
            for message in UNPROTECTED_MESSAGES {
                ffi::lua_pushstring(state, message.as_ptr());
                ffi::luaL_ref(state, ffi::LUA_REGISTRYINDEX);
            }
            tick_after(state, TICK_INSTRUCTIONS);
            Self { state, shared }
        }
    }

    /// Lends out an empty stack. The scripts that it calls reach the server through `host`.
    pub fn enter<R>(&mut self, host: Option<&mut dyn Host>, work: impl FnOnce(&Stack) -> R) -> R {
        // SAFETY: the state is alive and idle, and `self` is borrowed for as long as the stack is.
        let stack = unsafe {
            ffi::lua_settop(self.state, 0);
            Stack::new(self.state, None)
        };
        // SAFETY: only the lifetime changes, and the pointer is withdrawn before the borrow ends.
        let host = host.map(|host| unsafe {
            mem::transmute::<NonNull<dyn Host + '_>, NonNull<dyn Host>>(NonNull::from(host))
        });
        stack.shared().host.replace(host);
        scopeguard::defer! { stack.shared().host.take(); }
        work(&stack)
    }

    pub fn used_memory(&self) -> usize {
        // SAFETY: `shared` lives as long as `self`.
        unsafe { self.shared.as_ref() }.memory.used()
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the state, and once it is closed nothing points to `shared`.
        unsafe {
            ffi::lua_close(self.state);
            drop(Box::from_raw(self.shared.as_ptr()));
        }
    }
}

/// # Safety
/// `state` must belong to a [`Lua`] that outlives the result.
unsafe fn shared<'a>(state: *mut lua_State) -> &'a Shared {
    let mut shared = ptr::null_mut();
    // SAFETY: `Lua::new` made a `Shared` the allocator's argument.
    unsafe {
        ffi::lua_getallocf(state, &mut shared);
        &*shared.cast()
    }
}

/// # Safety
/// `state` must belong to a live [`Lua`]. It may be in the middle of anything.
unsafe fn tick_after(state: *mut lua_State, instructions: c_int) {
    // SAFETY: this only sets a few fields; Lua allows it even in a signal handler.
    unsafe { ffi::lua_sethook(state, Some(calls::hook), ffi::LUA_MASKCOUNT, instructions) };
}

impl Stack {
    /// Uses the host of the script that is running.
    pub fn with_host<R>(&self, work: impl FnOnce(&mut dyn Host) -> Outcome<R>) -> Outcome<R> {
        let mut host = self.shared().host.borrow_mut();
        let host = host.as_mut().ok_or_else(|| Fault::new("no script is running"))?;
        // SAFETY: `Lua::enter` holds the host's mutable borrow, and the cell lends it to one user.
        work(unsafe { host.as_mut() })
    }

    pub fn context(&self) -> &Context {
        &self.shared().context
    }
}
