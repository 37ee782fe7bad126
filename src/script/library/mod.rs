//! The libraries that scripts expect of Redis, and the parts of Lua's own that are replaced.

mod bit;
mod json;
mod msgpack;
mod os;
mod pattern;
mod random;
pub mod redis;
mod registration;
mod string;
mod structs;

use super::vm::{Stack, Table};

/// Adds all but `redis`, which differs from one interpreter to another.
pub fn install(stack: &mut Stack, globals: Table) {
    for (name, functions) in [("string", string::FUNCTIONS), ("math", random::FUNCTIONS)] {
        let library = stock(stack, name);
        stack.define(library, functions);
    }
    for (name, functions) in [
        ("bit", bit::FUNCTIONS),
        ("cmsgpack", msgpack::FUNCTIONS),
        ("os", os::FUNCTIONS),
        ("struct", structs::FUNCTIONS),
    ] {
        let library = stack.table(0, functions.len());
        stack.define(library, functions);
        stack.set(globals, name, library);
    }
    let cjson = json::install(stack);
    stack.set(globals, "cjson", cjson);
}

/// One of Lua's own libraries, while the sandbox is being built.
pub fn stock<'s>(stack: &mut Stack<'s>, name: &str) -> Table<'s> {
    stack.get(Table::GLOBALS, name).table().expect("the stock library is open")
}
