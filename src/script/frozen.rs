//! Read-only tables, which stock Lua lacks.
//!
//! A script gets an empty table whose hidden metatable reads from the real one and refuses writes. The few
//! functions that ignore metatables are wrapped, to refuse such a view or to look through it.

use super::vm::{Error, Outcome, Stack, Table, Value};

const READ_ONLY: &str = "Attempt to modify a readonly table";
/// The registry's names for what all views share.
const REFUSE_WRITE: &str = "refuse write";
const BLANK_VIEW: &str = "blank view";

/// Prepares an interpreter for `freeze`.
pub fn install(stack: &mut Stack) {
    let refuse = stack.closure(|_| Err(READ_ONLY.into()), &[]);
    stack.set(Table::REGISTRY, REFUSE_WRITE, refuse);
    // What `getmetatable` shows of any view, this one included.
    let (blank, nothing) = (stack.table(0, 0), stack.table(0, 0));
    stack.set(Table::REGISTRY, BLANK_VIEW, blank);
    point_view_at(stack, blank, nothing);
}

/// A read-only view of `contents`.
pub fn freeze<'s>(stack: &mut Stack<'s>, contents: Table) -> Table<'s> {
    let view = stack.table(0, 0);
    point_view_at(stack, view, contents);
    view
}

/// Makes `view`, which is empty, show `contents`.
pub fn point_view_at(stack: &mut Stack, view: Table, contents: Table) {
    stack.scope(|stack| {
        let metatable = stack.table(0, 3);
        let (refuse, blank) =
            (stack.get(Table::REGISTRY, REFUSE_WRITE), stack.get(Table::REGISTRY, BLANK_VIEW));
        stack.set(metatable, "__index", contents);
        stack.set(metatable, "__newindex", refuse);
        stack.set(metatable, "__metatable", blank);
        stack.set_metatable(view, metatable);
        stack.try_set(Table::REGISTRY, Value::Table(view), contents).expect("a table is a valid key");
    });
}

/// The real table, if `value` is a view.
fn contents<'s>(stack: &mut Stack<'s>, value: Value) -> Option<Table<'s>> {
    stack.metatable(value)?;
    stack.get(Table::REGISTRY, value).table()
}

/// The table that holds the fields of `table`.
pub fn see_through<'s>(stack: &mut Stack<'s>, table: Table<'s>) -> Table<'s> {
    contents(stack, Value::Table(table)).unwrap_or(table)
}

/// Fails if the first argument is a view.
pub fn require_writable(stack: &mut Stack) -> Result<(), Error> {
    let table = stack.table_arg(1)?;
    contents(stack, Value::Table(table)).map_or(Ok(()), |_| Err(stack.throw(READ_ONLY)))
}

/// Wraps a stock function that writes to its first argument.
pub fn guard_write(stack: &mut Stack) -> Outcome {
    require_writable(stack)?;
    stack.run_stock()
}

/// Wraps a stock function that reads its first argument without handing it out.
pub fn guard_read(stack: &mut Stack) -> Outcome {
    let table = stack.table_arg(1)?;
    match contents(stack, Value::Table(table)) {
        Some(contents) => stack.run_stock_on(contents, stack.arg(2)),
        None => stack.run_stock(),
    }
}

/// `pairs`, which captures the stock `next` and the wrapped one. Only a view pays for the wrapper.
pub fn pairs(stack: &mut Stack) -> Outcome {
    let table = Value::Table(stack.table_arg(1)?);
    let is_view = contents(stack, table).is_some();
    let next = stack.captured(is_view.into());
    stack.give_all(|stack| {
        for value in [next, table, Value::Nil] {
            stack.put(value);
        }
        Ok(())
    })
}
