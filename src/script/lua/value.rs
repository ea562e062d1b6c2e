//! Reading Lua's values in place.
//!
//! A [`Value`] borrows a slot at or below its stack's floor. Such a slot is neither popped nor
//! overwritten, so the collector leaves what it holds alone.

use std::ffi::c_int;
use std::slice;

use mlua_sys as ffi;

use super::{Outcome, Stack};

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    /// `cjson.null`, the only light userdata that a script can hold.
    Null,
    Table(Table<'a>),
    Function(Slot<'a>),
    Coroutine(Slot<'a>),
}

#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub(super) stack: &'a Stack,
    pub(super) index: c_int,
}

/// A table, seen without its metamethods.
#[derive(Clone, Copy)]
pub struct Table<'a>(pub(super) Slot<'a>);

impl<'a> Value<'a> {
    /// # Safety
    /// `index` must name a slot whose value stays there for `'a`, and not count from the top.
    #[inline]
    pub(super) unsafe fn at(stack: &'a Stack, index: c_int) -> Self {
        let (state, slot) = (stack.state, Slot { stack, index });
        // SAFETY: each reader matches the type, so none converts. Lua never moves a string's bytes.
        unsafe {
            match ffi::lua_type(state, index) {
                ffi::LUA_TSTRING => {
                    let mut length = 0;
                    let bytes = ffi::lua_tolstring(state, index, &mut length);
                    Self::String(slice::from_raw_parts(bytes.cast(), length))
                }
                ffi::LUA_TNUMBER => Self::Number(ffi::lua_tonumber(state, index)),
                ffi::LUA_TBOOLEAN => Self::Boolean(ffi::lua_toboolean(state, index) != 0),
                ffi::LUA_TTABLE => Self::Table(Table(slot)),
                ffi::LUA_TFUNCTION => Self::Function(slot),
                ffi::LUA_TTHREAD => Self::Coroutine(slot),
                ffi::LUA_TLIGHTUSERDATA => Self::Null,
                _ => Self::Nil,
            }
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Null => "userdata",
            Self::Table(_) => "table",
            Self::Function(_) => "function",
            Self::Coroutine(_) => "thread",
        }
    }

    pub fn is_true(self) -> bool {
        !matches!(self, Self::Nil | Self::Boolean(false))
    }
}

impl Table<'_> {
    /// What tells this table from every other that is alive.
    pub fn address(self) -> usize {
        // SAFETY: the slot holds a table.
        unsafe { ffi::lua_topointer(self.0.stack.state, self.0.index) }.addr()
    }

    /// As Lua's `#`.
    pub fn length(self) -> usize {
        // SAFETY: the slot holds a table.
        unsafe { ffi::lua_objlen(self.0.stack.state, self.0.index) }
    }

    #[inline]
    pub fn item<R>(self, position: i32, read: impl FnOnce(Value) -> Outcome<R>) -> Outcome<R> {
        let Slot { stack, index } = self.0;
        stack.reserve(1)?;
        // SAFETY: the slot holds a table, and there is room for the result.
        unsafe { ffi::lua_rawgeti_(stack.state, index, position) };
        stack.take(read)
    }

    #[inline]
    pub fn field<R>(self, name: &str, read: impl FnOnce(Value) -> Outcome<R>) -> Outcome<R> {
        let Slot { stack, index } = self.0;
        stack.reserve(1)?;
        // SAFETY: the slot holds a table, and there is room for the key, which the result replaces.
        unsafe {
            ffi::lua_pushlstring_(stack.state, name.as_ptr().cast(), name.len());
            ffi::lua_rawget_(stack.state, index);
        }
        stack.take(read)
    }

    /// Visits the pairs in the order of `next`, for as long as `visit` returns true; and says
    /// whether it always did. Meanwhile no table can be changed, and no function called.
    pub fn all(self, mut visit: impl FnMut(Value, Value) -> Outcome<bool>) -> Outcome<bool> {
        let Slot { stack, index } = self.0;
        stack.reserve(2)?;
        let key = stack.top() + 1;
        let floor = stack.floor.replace(key + 1);
        let was_walking = stack.is_walking.replace(true);
        let mut outcome = Ok(true);
        // SAFETY: there is room for a pair, which the floor protects while it is visited. Since
        // the table does not change, `lua_next` always finds the key that it gave.
        unsafe {
            ffi::lua_pushnil(stack.state);
            while matches!(outcome, Ok(true)) && ffi::lua_next(stack.state, index) != 0 {
                outcome = visit(Value::at(stack, key), Value::at(stack, key + 1));
                ffi::lua_settop(stack.state, key);
            }
            ffi::lua_settop(stack.state, key - 1);
        }
        stack.is_walking.set(was_walking);
        stack.floor.set(floor);
        outcome
    }
}
