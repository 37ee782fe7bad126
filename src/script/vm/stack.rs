//! Lua's values, as slots of its stack.
//!
//! Nothing is popped until a scope ends, and a value cannot outlive its scope. So a slot is always valid,
//! and a string's bytes can be borrowed without a copy.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::{ptr, slice};

use mlua_sys as ffi;

use super::error::Error;
use super::{MAX_NESTING, Shared};

/// One call's part of the stack. Code that may need more than a few slots asks `has_room` first.
pub struct Stack<'s> {
    pub(super) state: *mut ffi::lua_State,
    pub(super) shared: &'s Shared,
    pub(super) arg_count: c_int,
    /// Whether the call is of a native function, which alone has upvalues that can be read.
    pub(super) is_native: bool,
    pub(super) top: c_int,
    /// How far `top` may go without growing the stack.
    pub(super) room: c_int,
}

#[derive(Clone, Copy)]
pub struct Slot<'s>(pub(super) c_int, PhantomData<&'s ()>);

#[derive(Clone, Copy)]
pub struct Table<'s>(Slot<'s>);

#[derive(Clone, Copy)]
pub struct Function<'s>(Slot<'s>);

/// Mutable state for a native closure. It is the only kind of userdata, and scripts never see one.
pub type Cells = [Cell<i32>; 10];

#[derive(Clone, Copy)]
pub enum Value<'s> {
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'s [u8], Slot<'s>),
    Table(Table<'s>),
    Function(Function<'s>),
    /// `cjson.null`.
    Null,
    Cells(&'s Cells, Slot<'s>),
    Coroutine(Slot<'s>),
}

pub use Value::Nil;

impl<'s> Value<'s> {
    pub fn type_name(self) -> &'static str {
        match self {
            Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(..) => "string",
            Self::Table(_) => "table",
            Self::Function(_) => "function",
            Self::Null | Self::Cells(..) => "userdata",
            Self::Coroutine(_) => "thread",
        }
    }

    pub fn is_true(self) -> bool {
        !matches!(self, Nil | Self::Boolean(false))
    }

    pub fn table(self) -> Option<Table<'s>> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }
}

impl Table<'static> {
    /// A table that only Rust can reach.
    pub const REGISTRY: Self = Self(Slot(ffi::LUA_REGISTRYINDEX, PhantomData));
    pub const GLOBALS: Self = Self(Slot(ffi::LUA_GLOBALSINDEX, PhantomData));
}

/// What can be handed to Lua.
///
/// # Safety
/// `push` must push exactly one value, and raise no error.
pub unsafe trait Push: Copy {
    /// # Safety
    /// `state` must have room for it, and be in the call that any slot in `self` belongs to.
    unsafe fn push(self, state: *mut ffi::lua_State);
}

macro_rules! impl_push {
    ($($type:ty: |$value:ident, $state:ident| $push:expr;)*) => {$(
        // SAFETY: each is one push, which could fail only for lack of memory, and no allocation fails under Rust.
        unsafe impl Push for $type {
            #[inline]
            unsafe fn push(self, $state: *mut ffi::lua_State) {
                let $value = self;
                // SAFETY: the caller provides the room, and a slot is valid for its lifetime.
                unsafe { $push }
            }
        }
    )*};
}

impl_push! {
    bool: |value, state| ffi::lua_pushboolean(state, value.into());
    f64: |value, state| ffi::lua_pushnumber(state, value);
    i32: |value, state| f64::from(value).push(state);
    usize: |value, state| (value as f64).push(state);
    &[u8]: |value, state| ffi::lua_pushlstring_(state, value.as_ptr().cast(), value.len());
    &str: |value, state| value.as_bytes().push(state);
    Slot<'_>: |value, state| ffi::lua_pushvalue(state, value.0);
    Table<'_>: |value, state| value.0.push(state);
    Function<'_>: |value, state| value.0.push(state);
    Value<'_>: |value, state| match value {
        Nil => ffi::lua_pushnil(state),
        Value::Boolean(boolean) => boolean.push(state),
        Value::Number(number) => number.push(state),
        Value::Null => ffi::lua_pushlightuserdata(state, ptr::null_mut()),
        Value::Table(Table(slot)) | Value::Function(Function(slot)) => slot.push(state),
        Value::String(_, slot) | Value::Cells(_, slot) | Value::Coroutine(slot) => slot.push(state),
    };
}

impl<'s> Stack<'s> {
    /// # Safety
    /// `state` must be at the start of a C function or hook, or idle, and have no other `Stack` in use.
    pub(super) unsafe fn new(state: *mut ffi::lua_State, shared: &'s Shared) -> Self {
        // SAFETY: the caller vouches for `state`.
        let top = unsafe { ffi::lua_gettop(state) };
        Self { state, shared, arg_count: top, is_native: false, top, room: top + ffi::LUA_MINSTACK - 1 }
    }

    /// Runs `body`, then frees the slots that it took.
    #[inline]
    pub fn scope<T>(&mut self, body: impl FnOnce(&mut Stack) -> T) -> T {
        let result = body(&mut Stack { ..*self });
        // SAFETY: `body` cannot pop below the present top, and its values cannot escape it.
        unsafe { ffi::lua_settop(self.state, self.top) };
        result
    }

    /// Whether this many more slots can be had. Lua allows a call 8000.
    #[inline]
    pub fn has_room(&mut self, slots: c_int) -> bool {
        if slots > self.room - self.top {
            // SAFETY: this reports a full stack instead of raising it, and no allocation fails under Rust.
            if unsafe { ffi::lua_checkstack(self.state, slots) } == 0 {
                return false;
            }
            self.room = self.top + slots;
        }
        true
    }

    /// Whether a recursive function may go on to `depth`, in both Rust's stack and Lua's.
    #[inline]
    pub fn can_nest(&mut self, depth: usize) -> bool {
        const SLOTS_PER_LEVEL: c_int = 6;
        depth <= MAX_NESTING && self.has_room(SLOTS_PER_LEVEL)
    }

    #[inline]
    pub(super) fn reserve(&mut self, slots: c_int) {
        assert!(self.has_room(slots), "Lua's stack is full");
    }

    /// Takes over the slot that a call into Lua has just filled.
    ///
    /// # Safety
    /// Lua must hold one value more than `top` counts.
    #[inline]
    pub(super) unsafe fn claim(&mut self) -> Slot<'s> {
        self.top += 1;
        Slot(self.top, PhantomData)
    }

    /// # Safety
    /// `index` must be that of a slot or an upvalue which keeps its value for 's.
    #[inline(always)]
    pub(super) unsafe fn read(&self, index: c_int) -> Value<'s> {
        let (state, slot) = (self.state, Slot(index, PhantomData));
        // SAFETY: each accessor matches the type. Strings and userdata never move, and the slot keeps them
        // alive for 's. Only `cells` creates full userdata, as there is no `newproxy`.
        unsafe {
            match ffi::lua_type(state, index) {
                ffi::LUA_TSTRING => {
                    let mut len = 0;
                    let start = ffi::lua_tolstring(state, index, &mut len);
                    Value::String(slice::from_raw_parts(start.cast(), len), slot)
                }
                ffi::LUA_TNUMBER => Value::Number(ffi::lua_tonumber(state, index)),
                ffi::LUA_TTABLE => Value::Table(Table(slot)),
                ffi::LUA_TBOOLEAN => Value::Boolean(ffi::lua_toboolean(state, index) != 0),
                ffi::LUA_TFUNCTION => Value::Function(Function(slot)),
                ffi::LUA_TLIGHTUSERDATA => Value::Null,
                ffi::LUA_TUSERDATA => Value::Cells(&*ffi::lua_touserdata(state, index).cast(), slot),
                ffi::LUA_TTHREAD => Value::Coroutine(slot),
                _ => Nil,
            }
        }
    }

    /// # Safety
    /// As for `claim`.
    #[inline]
    pub(super) unsafe fn claim_value(&mut self) -> Value<'s> {
        // SAFETY: the caller vouches for the slot, which stays until the scope ends.
        unsafe {
            let slot = self.claim();
            self.read(slot.0)
        }
    }

    /// # Safety
    /// As for `claim`, and the value must be a function.
    pub(super) unsafe fn claim_function(&mut self) -> Function<'s> {
        // SAFETY: the caller vouches for the slot.
        Function(unsafe { self.claim() })
    }

    /// Puts `value` in a new slot, and reads it back.
    #[inline]
    pub fn push(&mut self, value: impl Push) -> Value<'s> {
        self.put(value);
        self.last()
    }

    /// The value in the newest slot, of which there must be one.
    #[inline]
    pub fn last(&self) -> Value<'s> {
        assert!(self.top > 0);
        // SAFETY: the slot stays until the scope ends.
        unsafe { self.read(self.top) }
    }

    /// Puts `value` in a new slot.
    #[inline]
    pub fn put(&mut self, value: impl Push) {
        self.reserve(1);
        // SAFETY: there is room.
        unsafe {
            value.push(self.state);
            self.claim();
        }
    }

    /// A new table, with space for this many array items and other fields.
    #[inline]
    pub fn table(&mut self, items: usize, fields: usize) -> Table<'s> {
        const LARGEST_HINT: usize = 1 << 24;
        let hint = |count: usize| count.min(LARGEST_HINT) as c_int;
        self.reserve(1);
        // SAFETY: there is room, and Lua can make a table of this size.
        unsafe {
            ffi::lua_createtable(self.state, hint(items), hint(fields));
            Table(self.claim())
        }
    }

    /// Like `table`, for counts that come from outside. The memory limit also keeps a table below the 2²⁶
    /// entries at which storing one more would raise an error.
    #[inline]
    pub fn try_table(&mut self, items: usize, fields: usize) -> Result<Table<'s>, Error> {
        const ITEM_BYTES: usize = 16;
        const FIELD_BYTES: usize = 40;
        self.afford(items.saturating_mul(ITEM_BYTES).saturating_add(fields.saturating_mul(FIELD_BYTES)))?;
        Ok(self.table(items, fields))
    }

    pub fn cells(&mut self, cells: Cells) -> Value<'s> {
        self.reserve(1);
        // SAFETY: there is room. Lua aligns userdata for a double.
        unsafe {
            ffi::lua_newuserdata(self.state, size_of::<Cells>()).cast::<Cells>().write(cells);
            self.claim_value()
        }
    }

    /// `table[key]`. Like all access from Rust, it ignores metatables.
    #[inline]
    pub fn get(&mut self, table: Table, key: impl Push) -> Value<'s> {
        self.reserve(1);
        // SAFETY: there is room for the key, which the value replaces.
        unsafe {
            key.push(self.state);
            ffi::lua_rawget_(self.state, table.0.0);
            self.claim_value()
        }
    }

    #[inline]
    pub fn get_index(&mut self, table: Table, index: i32) -> Value<'s> {
        self.reserve(1);
        // SAFETY: there is room.
        unsafe {
            ffi::lua_rawgeti_(self.state, table.0.0, index);
            self.claim_value()
        }
    }

    #[inline]
    pub fn set(&mut self, table: Table, key: &str, value: impl Push) {
        self.set_valid(table, key, value);
    }

    /// Stores under any key. Lua's own error text comes back for one that it forbids.
    pub fn try_set(&mut self, table: Table, key: Value, value: impl Push) -> Result<(), &'static str> {
        match key {
            Nil => return Err("table index is nil"),
            Value::Number(number) if number.is_nan() => return Err("table index is NaN"),
            _ => self.set_valid(table, key, value),
        }
        Ok(())
    }

    #[inline]
    fn set_valid(&mut self, table: Table, key: impl Push, value: impl Push) {
        self.reserve(2);
        // SAFETY: there is room for both, and both are popped. The key is neither nil nor NaN.
        unsafe {
            key.push(self.state);
            value.push(self.state);
            ffi::lua_rawset(self.state, table.0.0);
        }
    }

    #[inline]
    pub fn set_index(&mut self, table: Table, index: i32, value: impl Push) {
        self.reserve(1);
        // SAFETY: there is room for the value, which is popped.
        unsafe {
            value.push(self.state);
            ffi::lua_rawseti_(self.state, table.0.0, index);
        }
    }

    /// `#table`.
    pub fn len(&self, table: Table) -> usize {
        // SAFETY: the slot holds a table.
        unsafe { ffi::lua_objlen(self.state, table.0.0) }
    }

    /// Shows `visit` each key and value, until it fails. It panics if `visit` removes its key and adds others.
    pub fn for_each<E>(
        &mut self,
        table: Table,
        mut visit: impl for<'i> FnMut(&mut Stack<'i>, Value<'i>, Value<'i>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.reserve(2);
        self.scope(|stack| {
            stack.put(Nil);
            // SAFETY: the top holds nil or the previous key, and there is room for a value. The key is replaced
            // only after the scope that borrowed it has ended.
            while unsafe { ffi::lua_next(stack.state, table.0.0) } != 0 {
                stack.scope(|stack| {
                    // SAFETY: `lua_next` has left the value above the key.
                    let (key, value) = (stack.last(), unsafe { stack.claim_value() });
                    visit(stack, key, value)
                })?;
            }
            Ok(())
        })
    }

    /// The true metatable, even where `__metatable` hides it from scripts.
    #[inline]
    pub fn metatable(&mut self, value: impl Push) -> Option<Table<'s>> {
        self.put(value);
        self.reserve(1);
        // SAFETY: there is room for the metatable, which is pushed if there is one.
        unsafe { (ffi::lua_getmetatable(self.state, self.top) != 0).then(|| Table(self.claim())) }
    }

    pub fn set_metatable(&mut self, table: Table, metatable: Table) {
        self.reserve(1);
        // SAFETY: both are tables, and there is room for the one that is pushed and popped.
        unsafe {
            metatable.push(self.state);
            ffi::lua_setmetatable(self.state, table.0.0);
        }
    }

    /// Makes `globals` the environment of all code compiled from now on.
    pub fn replace_globals(&mut self, globals: Table) {
        self.reserve(1);
        // SAFETY: it is a table, and there is room for the copy that is pushed and popped.
        unsafe {
            globals.push(self.state);
            ffi::lua_replace(self.state, ffi::LUA_GLOBALSINDEX);
        }
    }

    /// A string's bytes, or a number's digits.
    #[inline]
    pub fn bytes_of(&mut self, value: Value<'s>) -> Option<&'s [u8]> {
        match value {
            Value::String(bytes, _) => Some(bytes),
            Value::Number(number) => self.digits_of(number),
            _ => None,
        }
    }

    fn digits_of(&mut self, number: f64) -> Option<&'s [u8]> {
        self.put(number);
        // SAFETY: this turns the new slot, which nothing borrows, into a string.
        unsafe { ffi::lua_tolstring(self.state, self.top, ptr::null_mut()) };
        self.bytes_of(self.last())
    }

    /// A number, or a string that spells one.
    #[inline]
    pub fn number_of(&self, value: Value) -> Option<f64> {
        match value {
            Value::Number(number) => Some(number),
            // SAFETY: the slot is valid, and neither call changes it.
            Value::String(_, Slot(index, _)) => unsafe {
                (ffi::lua_isnumber(self.state, index) != 0).then(|| ffi::lua_tonumber(self.state, index))
            },
            _ => None,
        }
    }
}
