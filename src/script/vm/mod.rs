//! A Lua 5.1 interpreter behind safe types, on mlua's raw bindings.
//!
//! mlua's safe layer protects every call and keeps every value in a reference table, which costs more than
//! the command that a short script wraps. Here values stay on Lua's own stack instead.
//!
//! Lua reports errors with `longjmp`, which must never cross a Rust frame that owns anything. So Rust uses
//! only raw table access, calls Lua only under `lua_pcall`, and has its errors raised after it has returned.
//! The memory limit is the last source of jumps: the allocator enforces it only while Lua's own code runs,
//! and Rust code checks it by itself. Should Lua raise an error under Rust all the same, `before_jump` panics.

#![allow(unsafe_code)]

mod arguments;
mod call;
mod error;
mod heap;
mod native;
mod stack;
#[cfg(test)]
mod tests;

use std::alloc::{Layout, handle_alloc_error};
use std::any::Any;
use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::{self, NonNull};
use std::rc::Rc;

use mlua_sys as ffi;

use super::host::Host;
use crate::memory;
pub use call::{Location, SOURCE_LIMIT};
pub use error::{Error, refusal};
pub use native::{Native, Outcome};
pub use stack::{Cells, Nil, Push, Stack, Table, Value};

/// The most memory that one interpreter may hold.
const MEMORY_LIMIT: usize = 1 << 30;
/// How deep a native function may recurse into a value or a pattern.
pub const MAX_NESTING: usize = 1000;
/// Instructions between two questions to the host about whether to go on.
const HOOK_PERIOD: c_int = 1000;
/// Filling a block this large takes longer than a whole hook period usually does.
const SLOW_ALLOCATION: usize = 1 << 20;
/// Growth that is collected as soon as a script ends, as no later script may come to drive the collector.
const IDLE_GARBAGE_LIMIT: usize = 8 << 20;
/// Stock globals that can corrupt memory: by bytecode, by userdata with finalisers, or by an overflow.
const UNSOUND_GLOBALS: [&CStr; 6] = [c"dofile", c"load", c"loadfile", c"loadstring", c"newproxy", c"unpack"];
/// Lua makes these strings where it cannot catch a lack of memory, and would end the process. So they always exist.
const UNPROTECTED_MESSAGES: [&CStr; 2] = [c"C stack overflow", c"error in error handling"];

/// What native functions are lent for as long as the interpreter is entered.
pub struct Context<'a> {
    pub host: &'a mut dyn Host,
    /// Their own, of which the interpreter knows nothing.
    pub state: &'a mut dyn Any,
}

/// What the allocator, the hook and native functions share. Lua holds its address.
#[derive(Default)]
struct Shared {
    main_thread: Cell<*mut ffi::lua_State>,
    heap: heap::Heap,
    used_bytes: Cell<usize>,
    /// Whether Lua's own code is running, so that an allocation may fail and an error be raised.
    in_lua: Cell<bool>,
    /// Steps taken by native functions since the host was last polled.
    work: Cell<usize>,
    /// The current context, unless someone has borrowed it.
    context: Cell<Option<NonNull<Context<'static>>>>,
    error_location: Cell<Option<Location>>,
}

pub struct Vm {
    shared: Rc<Shared>,
    entered: Cell<bool>,
    /// Memory in use after the last full collection.
    live_bytes: Cell<usize>,
}

impl Vm {
    /// An interpreter with the stock base, string, table and math libraries, less `UNSOUND_GLOBALS`.
    pub fn new() -> Rc<Self> {
        let shared = Rc::new(Shared::default());
        let libraries = [ffi::luaopen_base, ffi::luaopen_string, ffi::luaopen_table, ffi::luaopen_math];
        // SAFETY: `shared` outlives the state, which `drop` closes first. Opening a library can fail only
        // for lack of memory, as can a store, and the limit is not enforced here.
        unsafe {
            let state = ffi::lua_newstate(allocate, Rc::as_ptr(&shared).cast_mut().cast());
            assert!(!state.is_null(), "no memory for a Lua interpreter");
            shared.main_thread.set(state);
            ffi::lua_atpanic(state, before_jump);
            for open in libraries {
                ffi::lua_pushcfunction(state, open);
                ffi::lua_call(state, 0, 0);
            }
            for name in UNSOUND_GLOBALS {
                ffi::lua_pushnil(state);
                ffi::lua_setglobal(state, name.as_ptr());
            }
            for message in UNPROTECTED_MESSAGES {
                ffi::lua_pushboolean(state, 1);
                ffi::lua_setfield(state, ffi::LUA_REGISTRYINDEX, message.as_ptr());
            }
            poll_after(state, HOOK_PERIOD);
        }
        Rc::new(Self { shared, entered: Cell::new(false), live_bytes: Cell::new(0) })
    }

    pub fn used_bytes(&self) -> usize {
        self.shared.used_bytes.get()
    }

    /// Gives `body` the interpreter's stack. Native functions see `context` meanwhile.
    ///
    /// # Safety
    /// `body` must not give the stack a value of another interpreter, nor use it after catching a panic.
    pub unsafe fn enter<T>(&self, context: &mut Context, body: impl FnOnce(&mut Stack) -> T) -> T {
        assert!(!self.entered.replace(true), "a script cannot start another");
        self.shared.context.set(Some(NonNull::from(context).cast()));
        // SAFETY: no other `Stack` exists, as `entered` was false. An idle thread has Lua's minimum of room.
        let mut stack = unsafe { Stack::new(self.shared.main_thread.get(), &self.shared) };
        let result = stack.scope(body);
        self.shared.context.set(None);
        self.entered.set(false);
        if self.used_bytes() > (self.live_bytes.get() * 2 + IDLE_GARBAGE_LIMIT).min(most_bytes() / 2) {
            self.collect();
        }
        result
    }

    pub fn collect(&self) {
        // The host may be asked to go on from within the parser, which a collection would corrupt.
        assert!(!self.entered.get(), "only an idle interpreter is collected");
        // SAFETY: the state is open and idle, and no value has a finaliser.
        unsafe { ffi::lua_gc(self.shared.main_thread.get(), ffi::LUA_GCCOLLECT, 0) };
        self.live_bytes.set(self.used_bytes());
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        // SAFETY: every `Stack` borrows the interpreter and every `Kept` shares it, so none is left.
        unsafe { ffi::lua_close(self.shared.main_thread.replace(ptr::null_mut())) }
    }
}

/// A Lua value that lives until this handle is dropped.
pub struct Kept {
    vm: Rc<Vm>,
    reference: c_int,
}

impl Kept {
    pub fn new(vm: &Rc<Vm>, stack: &mut Stack, value: impl Push) -> Self {
        assert!(ptr::eq(stack.shared, &*vm.shared));
        stack.reserve(2);
        // SAFETY: there is room for the value, which `luaL_ref` pops, and for its own temporary.
        let reference = unsafe {
            value.push(stack.state);
            ffi::luaL_ref(stack.state, ffi::LUA_REGISTRYINDEX)
        };
        Self { vm: Rc::clone(vm), reference }
    }

    pub fn get<'s>(&self, stack: &mut Stack<'s>) -> Value<'s> {
        assert!(ptr::eq(stack.shared, &*self.vm.shared));
        stack.get_index(Table::REGISTRY, self.reference)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let state = self.vm.shared.main_thread.get();
        // SAFETY: `vm` keeps the state open. The one temporary that `luaL_unref` needs is checked for.
        unsafe {
            if ffi::lua_checkstack(state, 1) != 0 {
                ffi::luaL_unref(state, ffi::LUA_REGISTRYINDEX, self.reference);
            }
        }
    }
}

/// Has `state` poll the host after this many instructions. A coroutine inherits the setting.
///
/// # Safety
/// `state` must be open.
unsafe fn poll_after(state: *mut ffi::lua_State, instructions: c_int) {
    // SAFETY: this only stores four fields, and is allowed at any moment, even from a signal handler.
    unsafe { ffi::lua_sethook(state, Some(native::hook), ffi::LUA_MASKCOUNT, instructions) };
}

/// `changes.h` has Lua call this before each `longjmp`.
unsafe extern "C-unwind" fn before_jump(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: `Vm::new` installed this, and its `Vm` is running the call.
    assert!(unsafe { Shared::of(state) }.in_lua.get(), "Lua has raised an error under Rust");
    0
}

/// The most that an interpreter may hold now. It may all be copied, into a command or a reply.
#[inline]
pub fn most_bytes() -> usize {
    MEMORY_LIMIT.min(memory::most_buffer_bytes())
}

/// Text as C would read it. Redis's libraries stop at a zero byte, and scripts can see that.
pub fn before_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

/// Lua's `realloc`, which keeps the count and enforces the limit.
unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    // SAFETY: `Vm::new` gave Lua this address, and keeps it alive.
    let shared = unsafe { &*shared.cast::<Shared>() };
    let used = (shared.used_bytes.get() - old).saturating_add(new);
    if new > old && used > most_bytes() && shared.in_lua.get() {
        return ptr::null_mut();
    }
    // SAFETY: Lua passes a block's true size as `old`. `new` is within the limit, or is about the size of a
    // Rust slice that is being copied. The main thread is set before Lua makes any large block.
    let block = unsafe {
        if new >= SLOW_ALLOCATION {
            poll_after(shared.main_thread.get(), 1);
        }
        shared.heap.resize(block.cast(), old, new)
    };
    if new == 0 || !block.is_null() {
        shared.used_bytes.set(used);
    } else if !shared.in_lua.get() {
        // Lua would raise an error through Rust's frames, so end as on any other failed allocation.
        handle_alloc_error(Layout::array::<u8>(new).unwrap_or(Layout::new::<u8>()));
    }
    block.cast()
}
