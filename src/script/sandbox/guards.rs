//! Stock functions that could crash the server, run beyond the hook's reach, or affect later scripts.

use std::ffi::CString;

use crate::script::frozen;
use crate::script::vm::{Error, Nil, Outcome, SOURCE_LIMIT, Stack, Value, before_nul};

/// More items than fit in an interpreter's memory. A sparse table can still claim such a length.
const LONGEST_ARRAY: i64 = 1 << 26;
/// A coroutine's first hook period goes unseen, so starting one counts for this many steps.
const COROUTINE_STEPS: usize = 1000;
/// The stock sort is quadratic at worst. Beyond this length it compares in Lua, where the hook runs.
const LONGEST_UNWATCHED_SORT: usize = 16 << 10;
/// The collector's pause and step multiplier.
const COLLECTOR_SETTING: i32 = 200;

/// `unpack`, whose stock form overflows on a wide range (CVE-2025-46817).
pub fn unpack(stack: &mut Stack) -> Outcome {
    let table = stack.table_arg(1)?;
    let index = |number: i64| number.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let first = index(stack.integer_arg_or(2, 1)?);
    let last = index(stack.integer_arg_or(3, stack.len(table) as i64)?);
    if !stack.has_room(index(i64::from(last) - i64::from(first) + 1)) {
        return Err("too many results to unpack".into());
    }
    stack.give_all(|stack| {
        for index in first..=last {
            stack.get_index(table, index);
        }
        Ok(())
    })
}

pub fn loadstring(stack: &mut Stack) -> Outcome {
    let source = stack.bytes_arg(1)?;
    compile(stack, source, source)
}

/// `load`. The pieces are gathered first, so that no Lua code runs inside the parser.
pub fn load(stack: &mut Stack) -> Outcome {
    let Value::Function(reader) = stack.arg(1) else { return Err(stack.expected(1, "function")) };
    let mut source = Vec::new();
    while source.len() <= SOURCE_LIMIT {
        let piece_len = stack.scope(|stack| {
            let piece = match stack.call(reader, &[])? {
                Nil => &[],
                piece => stack.bytes_of(piece).ok_or("reader function must return a string")?,
            };
            source.extend_from_slice(piece);
            stack.charge(piece.len()).map(|()| piece.len())
        });
        match piece_len {
            Ok(0) => break,
            Ok(_) => {}
            Err(error) => return give_failure(stack, error),
        }
    }
    compile(stack, &source, b"=(load)")
}

fn compile(stack: &mut Stack, source: &[u8], default_name: &[u8]) -> Outcome {
    let name = if matches!(stack.arg(2), Nil) { default_name } else { stack.bytes_arg(2)? };
    let name = CString::new(before_nul(name)).unwrap_or_default();
    stack.charge(source.len())?;
    match stack.compile(source, &name) {
        Ok(function) => stack.give(function),
        Err(error) => give_failure(stack, error),
    }
}

fn give_failure(stack: &mut Stack, error: Error) -> Outcome {
    let message = stack.error_value(error);
    stack.give_all(|stack| {
        stack.put(Nil);
        stack.put(message);
        Ok(())
    })
}

/// `collectgarbage`, without the options that would stop or tune the collector for everyone.
pub fn collectgarbage(stack: &mut Stack) -> Outcome {
    match stack.arg(1) {
        Value::String(option, _) if option.starts_with(b"stop") => stack.give(0),
        Value::String(option, _) if option.starts_with(b"set") => stack.give(COLLECTOR_SETTING),
        Value::String(b"count", _) => stack.run_stock(),
        _ => stack.charge(usize::MAX).and_then(|()| stack.run_stock()),
    }
}

pub fn start_coroutine(stack: &mut Stack) -> Outcome {
    stack.charge(COROUTINE_STEPS)?;
    stack.run_stock()
}

pub fn insert(stack: &mut Stack) -> Outcome {
    frozen::require_writable(stack)?;
    if stack.arg_count() == 3 {
        charge_items_from(stack, stack.integer_arg(2)?)?;
    }
    stack.run_stock()
}

pub fn remove(stack: &mut Stack) -> Outcome {
    if !matches!(stack.arg(2), Nil) {
        charge_items_from(stack, stack.integer_arg(2)?)?;
    }
    stack.run_stock()
}

pub fn foreachi(stack: &mut Stack) -> Outcome {
    charge_items_from(stack, 1)?;
    stack.run_stock()
}

/// `table.sort`, which also captures a function that puts a comparison under the hook.
pub fn sort(stack: &mut Stack) -> Outcome {
    charge_items_from(stack, 1)?;
    let (table, less) = (stack.table_arg(1)?, stack.arg(2));
    if stack.len(table) <= LONGEST_UNWATCHED_SORT || !matches!(less, Nil | Value::Function(_)) {
        return stack.run_stock();
    }
    let watched = stack.call(stack.captured(1), &[less])?;
    stack.run_stock_on(table, watched)
}

/// Accounts for a stock function that walks the first argument from `position` to its end.
fn charge_items_from(stack: &Stack, position: i64) -> Result<(), Error> {
    let items = (stack.len(stack.table_arg(1)?) as i64).saturating_sub(position);
    if items > LONGEST_ARRAY || i32::try_from(position).is_err() {
        return Err("position out of bounds".into());
    }
    stack.charge(items.max(0) as usize)
}
