//! The stack of one call into Rust: its arguments, and above them the values that it builds.
//!
//! The floor divides the two. Whatever changes or removes a slot asserts that it is above the
//! floor, and whatever adds one makes room first.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;

use mlua_sys::{self as ffi, lua_State};

use super::value::Slot;
use super::{Fault, Outcome, Shared, Table, Value};

pub struct Stack {
    pub(super) state: *mut lua_State,
    shared: *const Shared,
    /// How many there are; `None` where Lua has not called a function.
    pub(super) arguments: Option<c_int>,
    pub(super) floor: Cell<c_int>,
    pub(super) is_walking: Cell<bool>,
}

/// A value that the interpreter keeps from one call to the next.
#[derive(Clone, Copy)]
pub struct Handle(c_int);

impl Stack {
    /// # Safety
    /// `state` must belong to a [`super::Lua`], hold that many arguments, and be used through the
    /// result alone for as long as that lives, with the allocator refusing nothing.
    #[inline]
    pub(super) unsafe fn new(state: *mut lua_State, arguments: Option<c_int>) -> Self {
        // SAFETY: the caller's promise.
        let shared = unsafe { super::shared(state) };
        let floor = Cell::new(arguments.unwrap_or(0));
        Self { state, shared, arguments, floor, is_walking: Cell::new(false) }
    }

    pub(super) fn shared(&self) -> &Shared {
        // SAFETY: the interpreter outlives its stacks.
        unsafe { &*self.shared }
    }

    #[inline]
    pub(super) fn top(&self) -> c_int {
        // SAFETY: it only reads.
        unsafe { ffi::lua_gettop(self.state) }
    }

    /// The lowest of the top `count` slots, all of which may be changed.
    #[inline]
    pub(super) fn claim(&self, count: usize) -> c_int {
        let top = self.top();
        assert!(count <= (top - self.floor.get()) as usize, "too few values above the floor");
        top + 1 - count as c_int
    }

    #[inline]
    pub(super) fn reserve(&self, slots: c_int) -> Outcome {
        // SAFETY: it reports an overflow, and raises none.
        match unsafe { ffi::lua_checkstack(self.state, slots) } {
            0 => Err(Fault::new("stack overflow (too many values)")),
            _ => Ok(()),
        }
    }

    pub fn argument_count(&self) -> usize {
        self.arguments.unwrap_or(0) as usize
    }

    /// The slot of an argument. They count from 1, as in Lua's errors.
    fn argument_slot(&self, number: usize) -> Option<c_int> {
        (1..=self.argument_count()).contains(&number).then_some(number as c_int)
    }

    /// Nil if there is none.
    #[inline]
    pub fn argument(&self, number: usize) -> Value<'_> {
        // SAFETY: arguments are at or below the floor, and replacing one takes `&mut self`.
        self.argument_slot(number).map_or(Value::Nil, |slot| unsafe { Value::at(self, slot) })
    }

    /// An argument that is a number, or a string that Lua reads as one.
    pub fn as_number(&self, number: usize) -> Option<f64> {
        let slot = self.argument_slot(number)?;
        // SAFETY: the slot exists, and is not changed.
        unsafe {
            (ffi::lua_isnumber(self.state, slot) != 0).then(|| ffi::lua_tonumber(self.state, slot))
        }
    }

    /// An argument that is a string, or a number, which then becomes a string.
    pub fn as_string(&self, number: usize) -> Option<&[u8]> {
        let slot = self.argument_slot(number)?;
        // SAFETY: the slot exists. Only a number is changed, and nothing borrows from a number.
        unsafe { ffi::lua_tolstring(self.state, slot, ptr::null_mut()) };
        match self.argument(number) {
            Value::String(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Pushes a copy of an argument, which for a string costs less than pushing its value.
    pub fn push_argument(&self, number: usize) -> Outcome {
        let Some(slot) = self.argument_slot(number) else { return self.push(Value::Nil) };
        self.reserve(1)?;
        // SAFETY: the slot exists, and there is room.
        unsafe { ffi::lua_pushvalue(self.state, slot) };
        Ok(())
    }

    /// Pops a value into the place of an argument.
    pub fn replace_argument(&mut self, number: usize) {
        let slot = self.argument_slot(number).expect("an argument to replace");
        self.claim(1);
        // SAFETY: both slots exist, and `&mut self` shows that no value is borrowed.
        unsafe { ffi::lua_replace(self.state, slot) };
    }

    #[inline]
    pub fn push(&self, value: Value) -> Outcome {
        self.reserve(1)?;
        let state = self.state;
        // SAFETY: there is room, and a slot that is copied belongs to this stack.
        unsafe {
            match value {
                Value::Nil => ffi::lua_pushnil(state),
                Value::Boolean(boolean) => ffi::lua_pushboolean(state, boolean.into()),
                Value::Number(number) => ffi::lua_pushnumber(state, number),
                Value::Null => ffi::lua_pushlightuserdata(state, ptr::null_mut()),
                Value::String(bytes) => {
                    self.afford(bytes.len())?;
                    ffi::lua_pushlstring(state, bytes.as_ptr().cast(), bytes.len());
                }
                Value::Table(Table(slot)) | Value::Function(slot) | Value::Coroutine(slot) => {
                    let Slot { stack, index } = slot;
                    assert!(ptr::eq(stack, self));
                    ffi::lua_pushvalue(state, index);
                }
            }
        }
        Ok(())
    }

    /// Pushes an empty table with room for `items` in sequence.
    #[inline]
    pub fn push_table(&self, items: usize) -> Outcome {
        const ITEM_BYTES: usize = 16;
        self.reserve(1)?;
        self.afford(items.saturating_mul(ITEM_BYTES))?;
        // SAFETY: there is room, and under the memory limit `items` fits an `int`.
        unsafe { ffi::lua_createtable(self.state, items as c_int, 0) };
        Ok(())
    }

    /// Pushes the table of globals.
    pub fn push_globals(&self) -> Outcome {
        self.reserve(1)?;
        // SAFETY: there is room.
        unsafe { ffi::lua_pushvalue(self.state, ffi::LUA_GLOBALSINDEX) };
        Ok(())
    }

    /// Pops a table, which holds the globals of all that is compiled from now on.
    pub fn set_globals(&self) {
        self.table_under(0);
        // SAFETY: the top is a table.
        unsafe { ffi::lua_replace(self.state, ffi::LUA_GLOBALSINDEX) };
    }

    /// The slot of the table that lies under the top `count` values, and may be changed.
    #[inline]
    fn table_under(&self, count: usize) -> c_int {
        let slot = self.claim(count + 1);
        // SAFETY: the slot exists.
        let is_table = unsafe { ffi::lua_type(self.state, slot) } == ffi::LUA_TTABLE;
        assert!(is_table && !self.is_walking.get());
        slot
    }

    /// Pops a value into the table under it.
    #[inline]
    pub fn set_item(&self, position: usize) -> Outcome {
        let position = c_int::try_from(position).map_err(|_| Fault::OUT_OF_MEMORY)?;
        self.afford(0)?;
        // SAFETY: there is a table with a value above it.
        unsafe { ffi::lua_rawseti_(self.state, self.table_under(1), position) };
        Ok(())
    }

    /// Pops a value, and the key under it, into the table under both.
    #[inline]
    pub fn set_pair(&self) -> Outcome {
        let table = self.table_under(2);
        self.afford(0)?;
        // SAFETY: the key is only looked at before it is popped. Lua refuses no other keys.
        unsafe {
            match Value::at(self, table + 1) {
                Value::Nil => return Err(Fault::bare("table index is nil")),
                Value::Number(key) if key.is_nan() => {
                    return Err(Fault::bare("table index is NaN"));
                }
                _ => ffi::lua_rawset(self.state, table),
            }
        }
        Ok(())
    }

    /// Pops a table, which becomes the metatable of the value under it.
    pub fn set_metatable(&self) {
        self.table_under(0);
        // SAFETY: there is a value with a table above it.
        unsafe { ffi::lua_setmetatable(self.state, self.claim(2)) };
    }

    /// Moves the top value under the `count` before it.
    pub fn sink(&self, count: usize) {
        // SAFETY: all that moves is above the floor.
        unsafe { ffi::lua_insert(self.state, self.claim(count + 1)) };
    }

    /// Pops a value, after `read` has seen it. Whatever `read` pushes stays.
    #[inline]
    pub fn take<R>(&self, read: impl FnOnce(Value) -> R) -> R {
        let slot = self.claim(1);
        let floor = self.floor.replace(slot);
        // SAFETY: the floor protects the slot while `read` runs, and `R` cannot borrow from it.
        let result = read(unsafe { Value::at(self, slot) });
        self.floor.set(floor);
        // SAFETY: the slot is above the floor again, and so is all that moves.
        unsafe { ffi::lua_remove(self.state, slot) };
        result
    }

    /// Pops a value, and keeps it until it is released.
    pub fn keep(&self) -> Outcome<Handle> {
        self.claim(1);
        self.reserve(2)?;
        // SAFETY: there is a value, and room for the work.
        Ok(Handle(unsafe { ffi::luaL_ref(self.state, ffi::LUA_REGISTRYINDEX) }))
    }

    #[inline]
    pub fn push_kept(&self, handle: Handle) -> Outcome {
        self.reserve(1)?;
        // SAFETY: there is room. A handle that was released gives a wrong value, but a value.
        unsafe { ffi::lua_rawgeti_(self.state, ffi::LUA_REGISTRYINDEX, handle.0) };
        Ok(())
    }

    pub fn release(&self, handle: Handle) {
        self.reserve(2).expect("a stack that is nearly empty");
        // SAFETY: there is room for the work.
        unsafe { ffi::luaL_unref(self.state, ffi::LUA_REGISTRYINDEX, handle.0) };
    }
}
