//! Calls from Rust into Lua: compiling source and running functions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{iter, mem, slice};

use mlua_sys as ffi;

use super::Shared;
use super::error::Error;
use super::stack::{Function, Push, Stack, Table, Value};

/// The longest source. Far larger ones overflow counters in Lua's lexer.
pub const SOURCE_LIMIT: usize = 64 << 20;
/// Bytes that are compiled between two questions to the host about whether to go on.
const SOURCE_PIECE: usize = 16 << 10;

/// Where an error was raised.
pub struct Location {
    pub source: String,
    pub line: i32,
}

struct Reader<'a> {
    pieces: iter::Chain<iter::Once<&'a [u8]>, slice::Chunks<'a, u8>>,
    shared: &'a Shared,
    stopped: Option<Error>,
}

impl<'s> Stack<'s> {
    /// Compiles source text, never bytecode.
    pub fn compile(&mut self, source: &[u8], name: &CStr) -> Result<Function<'s>, Error> {
        if source.len() > SOURCE_LIMIT {
            return Err(Error::Message(format!("the source is longer than {SOURCE_LIMIT} bytes")));
        }
        // Lua tells bytecode by the first byte, so a space in front makes everything text.
        let pieces = iter::once(&b" "[..]).chain(source.chunks(SOURCE_PIECE));
        let mut reader = Reader { pieces, shared: self.shared, stopped: None };
        self.reserve(1);
        // SAFETY: `lua_load` catches its errors and leaves one value, for which there is room. The collector
        // is stopped because the parser does not anchor the chunk's name (CVE-2025-49844).
        let status = self.in_lua(|state| unsafe {
            ffi::lua_gc(state, ffi::LUA_GCSTOP, 0);
            let status = ffi::lua_load(state, read_piece, (&raw mut reader).cast(), name.as_ptr());
            ffi::lua_gc(state, ffi::LUA_GCRESTART, 0);
            status
        });
        // SAFETY: that value is on top.
        match (unsafe { self.claim_value() }, reader.stopped) {
            (_, Some(error)) => Err(error),
            (Value::Function(function), None) if status == 0 => Ok(function),
            (message, None) => Err(self.throw(message)),
        }
    }

    /// Calls `function` for its first result.
    pub fn call(&mut self, function: impl Push, arguments: &[Value]) -> Result<Value<'s>, Error> {
        self.call_with_handler(0, function, arguments).map_err(|thrown| self.throw(thrown))
    }

    /// `table[key]` as a script would get it, through any metatable.
    pub fn index(&mut self, table: Table, key: Value) -> Result<Value<'s>, Error> {
        if self.metatable(table).is_none() {
            return Ok(self.get(table, key));
        }
        let index = self.c_function(index);
        self.call(index, &[Value::Table(table), key])
    }

    /// The function that `call_locating` needs.
    pub fn locator(&mut self) -> Function<'s> {
        self.c_function(note_location)
    }

    fn c_function(&mut self, function: ffi::lua_CFunction) -> Function<'s> {
        self.reserve(1);
        // SAFETY: there is room.
        unsafe {
            ffi::lua_pushcfunction(self.state, function);
            self.claim_function()
        }
    }

    /// Like `call`, but an error comes with its place in the source, if it has one.
    #[inline]
    pub fn call_locating(
        &mut self,
        locator: Value,
        function: Value,
        arguments: &[Value],
    ) -> Result<Value<'s>, (Value<'s>, Option<Location>)> {
        self.put(locator);
        let outcome = self.call_with_handler(self.top, function, arguments);
        outcome.map_err(|thrown| (thrown, self.shared.error_location.take()))
    }

    #[inline]
    fn call_with_handler(
        &mut self,
        handler: c_int,
        function: impl Push,
        arguments: &[Value],
    ) -> Result<Value<'s>, Value<'s>> {
        let count = arguments.len() as c_int;
        self.reserve(count + 1);
        // SAFETY: there is room for the function and its arguments, which one result or error replaces.
        let (status, value) = unsafe {
            function.push(self.state);
            arguments.iter().for_each(|argument| argument.push(self.state));
            (self.in_lua(|state| ffi::lua_pcall(state, count, 1, handler)), self.claim_value())
        };
        if status == 0 { Ok(value) } else { Err(value) }
    }

    #[inline]
    fn in_lua(&mut self, protected: impl FnOnce(*mut ffi::lua_State) -> c_int) -> c_int {
        self.shared.in_lua.set(true);
        let status = protected(self.state);
        self.shared.in_lua.set(false);
        status
    }
}

unsafe extern "C-unwind" fn read_piece(
    _: *mut ffi::lua_State,
    reader: *mut c_void,
    len: *mut usize,
) -> *const c_char {
    // SAFETY: `compile` passes its `Reader`, and does not touch it meanwhile.
    let reader = unsafe { &mut *reader.cast::<Reader>() };
    let mut piece = reader.pieces.next().unwrap_or_default();
    if piece.len() == SOURCE_PIECE && reader.stopped.is_none() {
        reader.shared.in_lua.set(false);
        reader.stopped = reader.shared.poll().err();
        reader.shared.in_lua.set(true);
    }
    if reader.stopped.is_some() {
        piece = &[];
    }
    // SAFETY: Lua passes a place for the length.
    unsafe { len.write(piece.len()) };
    piece.as_ptr().cast()
}

unsafe extern "C-unwind" fn index(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: `Stack::index` passes a table and a key, in a protected call. This frame owns nothing.
    unsafe { ffi::lua_gettable_(state, 1) };
    1
}

/// An error handler that leaves the error as it is, and notes the script's line before the stack unwinds.
unsafe extern "C-unwind" fn note_location(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: a `Vm` is running this call. Zeroes are a valid `lua_Debug`, and "Sl" sets `source` to a C
    // string. None of these calls can raise an error.
    unsafe {
        let mut frame: ffi::lua_Debug = mem::zeroed();
        let found = (1..=2).any(|level| {
            ffi::lua_getstack(state, level, &mut frame) != 0
                && ffi::lua_getinfo(state, c"Sl".as_ptr(), &mut frame) != 0
                && frame.currentline >= 0
        });
        let source = || CStr::from_ptr(frame.source).to_string_lossy().into_owned();
        Shared::of(state)
            .error_location
            .set(found.then(|| Location { source: source(), line: frame.currentline }));
    }
    1
}
