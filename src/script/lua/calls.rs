//! Calls between Rust and Lua, in both directions.
//!
//! The `extern` functions are the only Rust frames that a `longjmp` crosses. They hold
//! nothing that needs dropping, and no panic gets past them.

use std::ffi::{CStr, c_int, c_void};
use std::mem;
use std::panic::{self, AssertUnwindSafe};

use mlua_sys::{self as ffi, lua_Debug, lua_State};

use super::{Fault, Outcome, Stack, TICK_INSTRUCTIONS, Table, Value};

/// A function that scripts call. Its results are what it leaves on the stack.
pub type Native = fn(&Stack) -> Outcome;

/// Runs ahead of one of Lua's own functions, and may refuse or replace its arguments.
pub type Guard = fn(&mut Stack) -> Outcome;

/// The upvalues of a native or a guard: its address, then the one value that it was made with.
const ADDRESS: c_int = ffi::lua_upvalueindex(1);
const CAPTURED: c_int = ffi::lua_upvalueindex(2);

impl Stack {
    /// Pops a value, and pushes a function that has captured it.
    pub fn push_closure(&self, native: Native) -> Outcome {
        self.close_over(enter_native, native as *mut c_void)
    }

    /// Puts `guard` ahead of the function on top, which must be written in C and have no upvalues.
    pub fn guard(&self, guard: Guard) -> Outcome {
        let slot = self.claim(1);
        self.reserve(1)?;
        // SAFETY: the slot exists, and there is room for an upvalue.
        let is_plain = unsafe {
            ffi::lua_iscfunction(self.state, slot) != 0
                && ffi::lua_getupvalue(self.state, slot, 1).is_null()
        };
        assert!(is_plain);
        self.close_over(enter_guard, guard as *mut c_void)
    }

    fn close_over(&self, entry: ffi::lua_CFunction, address: *mut c_void) -> Outcome {
        let captured = self.claim(1);
        self.reserve(1)?;
        self.afford(0)?;
        // SAFETY: there is a value to capture, and room for the address.
        unsafe {
            ffi::lua_pushlightuserdata(self.state, address);
            ffi::lua_insert(self.state, captured);
            ffi::lua_pushcclosure(self.state, entry, 2);
        }
        Ok(())
    }

    /// The value that the running function was made with.
    pub fn captured(&self) -> Value<'_> {
        assert!(self.arguments.is_some());
        // SAFETY: a function is running, and its upvalues never change.
        unsafe { Value::at(self, CAPTURED) }
    }

    /// Pushes the function that `source` is the text of.
    pub fn compile(&self, source: &[u8], name: &CStr) -> Outcome {
        // Lua trusts bytecode, and tells it from text by the first byte.
        if source.first() == ffi::LUA_SIGNATURE.first() {
            return Err(Fault::bare("attempt to load a binary chunk"));
        }
        self.reserve(4)?;
        // SAFETY: there is room for the compiler's work, which runs under protection.
        self.hand_over(|| unsafe {
            ffi::luaL_loadbuffer(self.state, source.as_ptr().cast(), source.len(), name.as_ptr())
        })
    }

    /// Calls the function under the top `count` values with them, and leaves its first result.
    pub fn call(&self, count: usize) -> Outcome {
        self.protected_call(count, 1, 0)
    }

    /// As [`Self::call`], but leaves every result.
    pub fn call_for_all(&self, count: usize) -> Outcome {
        self.protected_call(count, ffi::LUA_MULTRET, 0)
    }

    /// Calls the function on top. The one under it sees an error where it arises, and stays.
    pub fn call_with_handler(&self) -> Outcome {
        self.protected_call(0, 1, self.claim(2))
    }

    /// Pops a key, and pushes what `table[key]` gives in a script, where metamethods count.
    pub fn index(&self, table: Table) -> Outcome {
        unsafe extern "C-unwind" fn get(state: *mut lua_State) -> c_int {
            // SAFETY: it is called under protection, with a table and a key.
            unsafe { ffi::lua_gettable_(state, 1) };
            1
        }
        self.reserve(1)?;
        // SAFETY: there is room.
        unsafe { ffi::lua_pushcfunction(self.state, get) };
        self.sink(1);
        self.push(Value::Table(table))?;
        self.sink(1);
        self.call(2)
    }

    fn protected_call(&self, count: usize, results: c_int, handler: c_int) -> Outcome {
        self.claim(count + 1);
        assert!(!self.is_walking.get());
        // SAFETY: the function and its arguments are above the floor, and errors are caught.
        self.hand_over(|| unsafe { ffi::lua_pcall(self.state, count as c_int, results, handler) })
    }

    /// Gives Lua control, for work that returns a status and leaves any error on the stack.
    fn hand_over(&self, work: impl FnOnce() -> c_int) -> Outcome {
        let is_strict = &self.shared().memory.is_strict;
        is_strict.set(true);
        let status = work();
        is_strict.set(false);
        if status == ffi::LUA_OK { Ok(()) } else { Err(Fault::Thrown) }
    }

    /// The source and line of the innermost Lua code that led here.
    pub fn position(&self) -> Option<(Vec<u8>, i32)> {
        // SAFETY: the record is plain data, which `lua_getstack` prepares for `lua_getinfo`. These
        // options push nothing, and give a source that is a C string.
        (0..)
            .map_while(|level| unsafe {
                let mut frame: lua_Debug = mem::zeroed();
                (ffi::lua_getstack(self.state, level, &mut frame) != 0).then(|| {
                    ffi::lua_getinfo(self.state, c"Sl".as_ptr(), &mut frame);
                    (CStr::from_ptr(frame.source).to_bytes().to_vec(), frame.currentline)
                })
            })
            .find(|&(_, line)| line > 0)
    }
}

/// How to raise the value that is on top of the stack.
#[derive(Clone, Copy)]
enum Raise {
    AsItIs,
    WithPosition,
    ForArgument(c_int),
}

/// Gives Rust control, and returns how many values it left above the arguments.
///
/// # Safety
/// Lua must just have called a function or a hook on `state`, with that many arguments.
#[inline]
unsafe fn take_over(
    state: *mut lua_State,
    arguments: c_int,
    work: impl FnOnce(&mut Stack) -> Outcome,
) -> Result<c_int, Raise> {
    // SAFETY: the caller's promise, and the next line.
    let mut stack = unsafe { Stack::new(state, Some(arguments)) };
    stack.shared().memory.is_strict.set(false);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&mut stack)));
    let result = match outcome.unwrap_or_else(|_| Err(Fault::new("internal error"))) {
        Ok(()) => Ok(stack.top() - arguments),
        Err(fault) => Err(stack.prepare(fault, arguments)),
    };
    stack.shared().memory.is_strict.set(true);
    result
}

impl Stack {
    /// Leaves the value to raise on top.
    #[cold]
    fn prepare(&mut self, fault: Fault, arguments: c_int) -> Raise {
        let (text, raise) = match &fault {
            Fault::Thrown if self.top() > arguments => return Raise::AsItIs,
            Fault::Thrown => ("unknown error", Raise::AsItIs),
            Fault::Bare(text) | Fault::Reply(text) => (&**text, Raise::AsItIs),
            Fault::Message(text) => (&**text, Raise::WithPosition),
            Fault::Argument(number, text) => (&**text, Raise::ForArgument(*number as c_int)),
        };
        // SAFETY: no value is borrowed, and Lua left room for twenty above the arguments.
        unsafe {
            ffi::lua_settop(self.state, arguments);
            ffi::lua_pushlstring(self.state, text.as_ptr().cast(), text.len());
            if matches!(fault, Fault::Reply(_)) {
                ffi::lua_newtable(self.state);
                ffi::lua_insert(self.state, -2);
                ffi::lua_setfield(self.state, -2, c"err".as_ptr());
            }
        }
        raise
    }
}

/// # Safety
/// [`take_over`] must just have returned `how`, and the caller's frame have nothing to drop.
unsafe fn raise(state: *mut lua_State, how: Raise) -> ! {
    // SAFETY: the top is a string unless it is raised as it is.
    unsafe {
        match how {
            Raise::AsItIs => ffi::lua_error(state),
            Raise::WithPosition => {
                ffi::luaL_error(state, c"%s".as_ptr(), ffi::lua_tostring(state, -1))
            }
            Raise::ForArgument(number) => {
                ffi::luaL_argerror(state, number, ffi::lua_tostring(state, -1))
            }
        };
    }
    unreachable!("Lua's errors do not return")
}

unsafe extern "C-unwind" fn enter_native(state: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this only as a closure from `push_closure`, whose address is a native's.
    unsafe {
        let native = mem::transmute::<*mut c_void, Native>(ffi::lua_touserdata(state, ADDRESS));
        match take_over(state, ffi::lua_gettop(state), |stack| native(stack)) {
            Ok(results) => results,
            Err(how) => raise(state, how),
        }
    }
}

unsafe extern "C-unwind" fn enter_guard(state: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this only as a closure from `guard`, whose address is a guard's. The
    // function that it captured has no upvalues, so it can run in this one's place, and its errors
    // then name the function and the line as they would have.
    unsafe {
        let guard = mem::transmute::<*mut c_void, Guard>(ffi::lua_touserdata(state, ADDRESS));
        if let Err(how) = take_over(state, ffi::lua_gettop(state), guard) {
            raise(state, how);
        }
        ffi::lua_tocfunction(state, CAPTURED).map_or(0, |original| original(state))
    }
}

pub(super) unsafe extern "C-unwind" fn hook(state: *mut lua_State, _: *mut lua_Debug) {
    // SAFETY: Lua calls this as a hook, with the registers of the running function on the stack.
    // They are treated as arguments, and nothing here asks for upvalues.
    unsafe {
        let outcome = take_over(state, ffi::lua_gettop(state), |stack| {
            stack.arguments = None;
            if stack.shared().memory.is_pressed() {
                stack.collect_garbage();
            }
            stack.tick()
        });
        // A killed script fails at every instruction, so catching the error gains it nothing.
        super::tick_after(state, if outcome.is_ok() { TICK_INSTRUCTIONS } else { 1 });
        if let Err(how) = outcome {
            raise(state, how);
        }
    }
}
