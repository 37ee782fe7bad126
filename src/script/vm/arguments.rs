//! A native function's arguments, counted from 1, with Lua's coercions and complaints.

use super::error::Error;
use super::native::Native;
use super::stack::{Nil, Stack, Table, Value};

impl<'s> Stack<'s> {
    pub fn arg_count(&self) -> i32 {
        self.arg_count
    }

    /// The argument at `position`, or nil.
    #[inline]
    pub fn arg(&self, position: i32) -> Value<'s> {
        // SAFETY: the arguments stay in the first slots until the call ends.
        if (1..=self.arg_count).contains(&position) { unsafe { self.read(position) } } else { Nil }
    }

    #[inline]
    pub fn bytes_arg(&mut self, position: i32) -> Result<&'s [u8], Error> {
        self.bytes_of(self.arg(position)).ok_or_else(|| self.expected(position, "string"))
    }

    #[inline]
    pub fn number_arg(&self, position: i32) -> Result<f64, Error> {
        self.number_of(self.arg(position)).ok_or_else(|| self.expected(position, "number"))
    }

    /// A number, cut towards zero.
    pub fn integer_arg(&self, position: i32) -> Result<i64, Error> {
        self.number_arg(position).map(|number| number as i64)
    }

    #[inline]
    pub fn integer_arg_or(&self, position: i32, default: i64) -> Result<i64, Error> {
        if matches!(self.arg(position), Nil) { Ok(default) } else { self.integer_arg(position) }
    }

    #[inline]
    pub fn table_arg(&self, position: i32) -> Result<Table<'s>, Error> {
        self.arg(position).table().ok_or_else(|| self.expected(position, "table"))
    }

    #[cold]
    pub fn expected(&self, position: i32, kind: &str) -> Error {
        let found = if position > self.arg_count { "no value" } else { self.arg(position).type_name() };
        Error::Argument(position, format!("{kind} expected, got {found}"))
    }

    /// Adds native functions to a library.
    pub fn define(&mut self, library: Table, functions: &[(&str, Native)]) {
        self.define_capturing(library, functions, &[]);
    }

    pub fn define_capturing(&mut self, library: Table, functions: &[(&str, Native)], captured: &[Value]) {
        for &(name, native) in functions {
            self.scope(|stack| {
                let function = stack.closure(native, captured);
                stack.set(library, name, function);
            });
        }
    }
}
