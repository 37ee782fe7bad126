//! Turns stock Lua into one that scripts of different users can share.
//!
//! Only listed globals survive, all that a script can reach is read-only, and no library call can run for
//! long without the host hearing of it.

mod guards;

use super::vm::{Error, Native, Outcome, Stack, Table, Value};
use super::{frozen, library};

/// The stock globals that scripts keep. `getfenv`, `setfenv` and `newproxy` would reach into other scripts
/// (CVE-2025-46818), and the rest of those left out touch files or the process.
const STOCK_GLOBALS: &str = "_VERSION assert collectgarbage coroutine error gcinfo getmetatable ipairs math next \
    pcall rawequal rawget rawset select setmetatable string table tonumber tostring type xpcall";

/// Builds the scripts' globals, with `redis` among them, and returns the real table behind their view.
pub fn install<'s>(stack: &mut Stack<'s>, redis: Table) -> Table<'s> {
    frozen::install(stack);
    let watch_order = stack
        .compile(include_bytes!("prelude.lua"), c"=prelude")
        .and_then(|prelude| stack.call(prelude, &[]))
        .expect("the prelude is valid");
    let globals = stack.table(0, 64);
    for name in STOCK_GLOBALS.split(' ') {
        stack.scope(|stack| {
            let value = stack.get(Table::GLOBALS, name);
            stack.set(globals, name, value);
        });
    }
    guard_base(stack, globals);
    guard_libraries(stack, watch_order);
    library::install(stack, globals);
    stack.set(globals, "redis", redis);
    freeze_libraries(stack, globals);
    add_valkeys_name(stack, globals);

    let view = frozen::freeze(stack, globals);
    stack.set(globals, "_G", view);
    forbid_unknown_names(stack, globals);
    stack.replace_globals(view);
    globals
}

/// Globals that hold nothing but `redis`.
pub fn bare_globals<'s>(stack: &mut Stack<'s>, redis: Table) -> Table<'s> {
    let (globals, view) = (stack.table(0, 1), frozen::freeze(stack, redis));
    stack.set(globals, "redis", view);
    add_valkeys_name(stack, globals);
    forbid_unknown_names(stack, redis);
    forbid_unknown_names(stack, globals);
    globals
}

fn add_valkeys_name(stack: &mut Stack, globals: Table) {
    let redis = stack.get(globals, "redis");
    stack.set(globals, "server", redis);
}

/// Makes reading a missing field of `table` an error, which catches a misspelt variable.
fn forbid_unknown_names(stack: &mut Stack, table: Table) {
    let (metatable, refuse) = (stack.table(0, 1), stack.closure(refuse_unknown_name, &[]));
    stack.set(metatable, "__index", refuse);
    stack.set_metatable(table, metatable);
}

fn refuse_unknown_name(stack: &mut Stack) -> Outcome {
    let name = String::from_utf8_lossy(stack.bytes_arg(2)?);
    Err(Error::Message(format!("Script attempted to access nonexistent global variable '{name}'")))
}

/// Replaces `library[name]` by `wrapper`, which captures it.
fn wrap(stack: &mut Stack, library: Table, name: &str, wrapper: Native) {
    let stock = stack.get(library, name);
    let wrapper = stack.closure(wrapper, &[stock]);
    stack.set(library, name, wrapper);
}

fn guard_base(stack: &mut Stack, globals: Table) {
    let stock_next = stack.get(globals, "next");
    wrap(stack, globals, "next", frozen::guard_read);
    wrap(stack, globals, "rawget", frozen::guard_read);
    wrap(stack, globals, "rawset", frozen::guard_write);
    wrap(stack, globals, "setmetatable", frozen::guard_write);
    wrap(stack, globals, "collectgarbage", guards::collectgarbage);
    let next = stack.get(globals, "next");
    let pairs = stack.closure(frozen::pairs, &[stock_next, next]);
    stack.set(globals, "pairs", pairs);
    stack.define(
        globals,
        &[("unpack", guards::unpack), ("load", guards::load), ("loadstring", guards::loadstring)],
    );
}

fn guard_libraries(stack: &mut Stack, watch_order: Value) {
    let coroutine = library::stock(stack, "coroutine");
    wrap(stack, coroutine, "create", guards::start_coroutine);
    wrap(stack, coroutine, "wrap", guards::start_coroutine);

    let table = library::stock(stack, "table");
    wrap(stack, table, "insert", guards::insert);
    wrap(stack, table, "remove", guards::remove);
    wrap(stack, table, "foreachi", guards::foreachi);
    let stock_sort = stack.get(table, "sort");
    let sort = stack.closure(guards::sort, &[stock_sort, watch_order]);
    stack.set(table, "sort", sort);
}

fn freeze_libraries(stack: &mut Stack, globals: Table) {
    for name in ["bit", "cjson", "cmsgpack", "coroutine", "math", "os", "redis", "string", "struct", "table"]
    {
        stack.scope(|stack| {
            let library = stack.get(globals, name).table().expect("the library is installed");
            let view = frozen::freeze(stack, library);
            stack.set(globals, name, view);
        });
    }
    // All strings share one metatable.
    let (metatable, shown) = (stack.metatable("").expect("strings have methods"), stack.table(0, 1));
    let string = stack.get(globals, "string");
    stack.set(shown, "__index", string);
    let shown = frozen::freeze(stack, shown);
    stack.set(metatable, "__metatable", shown);
}
