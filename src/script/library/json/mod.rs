//! `cjson`, and its settings.
//!
//! The global `cjson` takes its settings from the run, so that one script's choice never reaches another.
//! An instance from `cjson.new()` carries its own.

mod decode;
mod encode;

use std::cell::Cell;

use crate::script::frozen;
use crate::script::vm::{Cells, Error, Native, Nil, Outcome, Stack, Table, Value};

/// The field by which a metatable marks an array, and the registry's name for one that has it.
const ARRAY_MARK: &str = "__is_cjson_array";

#[derive(Clone, Copy)]
enum Setting {
    SparseConvert,
    SparseRatio,
    SparseSafe,
    EncodeMaxDepth,
    DecodeMaxDepth,
    NumberPrecision,
    /// Scripts may set this, but no buffer is ever kept.
    KeepBuffer,
    /// An index into `["off", "on", "null"]`.
    EncodeInvalidNumbers,
    DecodeInvalidNumbers,
    MarkArrays,
}

/// A value for each `Setting`, in order.
#[derive(Clone)]
struct Settings(Cells);

impl Default for Settings {
    fn default() -> Self {
        Self([0, 2, 10, 1000, 1000, 14, 1, 0, 1, 0].map(Cell::new))
    }
}

impl Settings {
    /// Lends `body` the settings of the instance whose function is running.
    fn with<T>(stack: &mut Stack, body: impl FnOnce(&Cells) -> T) -> T {
        match stack.captured(0) {
            Value::Cells(cells, _) => body(cells),
            _ => stack.with_run(|run| body(run.json_settings.get_or_insert_with(|| Self::default().0))),
        }
    }

    fn current(stack: &mut Stack) -> Self {
        Self(Self::with(stack, Cells::clone))
    }

    fn get(&self, setting: Setting) -> i32 {
        self.0[setting as usize].get()
    }
}

enum Choice {
    Between(i32, i32),
    /// One of these names, of which the first two may be given as booleans.
    Named(&'static [&'static str]),
}

const SWITCH: Choice = Choice::Named(&["off", "on"]);
const COUNT: Choice = Choice::Between(0, i32::MAX);
const DEPTH: Choice = Choice::Between(1, i32::MAX);

const FUNCTIONS: &[(&str, Native)] = &[
    ("encode", encode::encode),
    ("decode", decode::decode),
    ("new", new),
    ("encode_sparse_array", |stack| {
        configure(
            stack,
            &[(Setting::SparseConvert, SWITCH), (Setting::SparseRatio, COUNT), (Setting::SparseSafe, COUNT)],
        )
    }),
    ("encode_max_depth", |stack| configure(stack, &[(Setting::EncodeMaxDepth, DEPTH)])),
    ("decode_max_depth", |stack| configure(stack, &[(Setting::DecodeMaxDepth, DEPTH)])),
    ("encode_number_precision", |stack| {
        configure(stack, &[(Setting::NumberPrecision, Choice::Between(1, 14))])
    }),
    ("encode_keep_buffer", |stack| configure(stack, &[(Setting::KeepBuffer, SWITCH)])),
    ("encode_invalid_numbers", |stack| {
        configure(stack, &[(Setting::EncodeInvalidNumbers, Choice::Named(&["off", "on", "null"]))])
    }),
    ("decode_invalid_numbers", |stack| configure(stack, &[(Setting::DecodeInvalidNumbers, SWITCH)])),
    ("decode_array_with_array_mt", |stack| configure(stack, &[(Setting::MarkArrays, SWITCH)])),
];

/// Builds the global instance.
pub fn install<'s>(stack: &mut Stack<'s>) -> Table<'s> {
    let mark = stack.table(0, 1);
    stack.set(mark, ARRAY_MARK, true);
    let mark = frozen::freeze(stack, mark);
    stack.set(Table::REGISTRY, ARRAY_MARK, mark);
    instance(stack, &[])
}

fn new(stack: &mut Stack) -> Outcome {
    let settings = stack.cells(Settings::default().0);
    let instance = instance(stack, &[settings]);
    stack.give(instance)
}

fn instance<'s>(stack: &mut Stack<'s>, captured: &[Value]) -> Table<'s> {
    let library = stack.table(0, FUNCTIONS.len() + 3);
    stack.define_capturing(library, FUNCTIONS, captured);
    stack.set(library, "null", Value::Null);
    stack.set(library, "_NAME", "cjson");
    stack.set(library, "_VERSION", "2.1.0");
    library
}

/// Changes each setting whose argument is not nil, and gives them all.
fn configure(stack: &mut Stack, settings: &[(Setting, Choice)]) -> Outcome {
    if stack.arg_count() as usize > settings.len() {
        return Err(Error::argument(settings.len() as i32 + 1, "found too many arguments"));
    }
    stack.give_all(|stack| {
        for (position, (setting, choice)) in (1..).zip(settings) {
            let wanted = choice.parse(stack, position)?;
            let value = Settings::with(stack, |cells| {
                let cell = &cells[*setting as usize];
                cell.update(|value| wanted.unwrap_or(value));
                cell.get()
            });
            match choice {
                Choice::Between(..) => stack.push(value),
                Choice::Named(_) if value < 2 => stack.push(value == 1),
                Choice::Named(names) => stack.push(names[value as usize]),
            };
        }
        Ok(())
    })
}

impl Choice {
    fn parse(&self, stack: &Stack, position: i32) -> Result<Option<i32>, Error> {
        let value = match (self, stack.arg(position)) {
            (_, Nil) => return Ok(None),
            (&Self::Between(low, high), _) => i32::try_from(stack.integer_arg(position)?)
                .ok()
                .filter(|value| (low..=high).contains(value))
                .ok_or_else(|| Error::Argument(1, format!("expected integer between {low} and {high}")))?,
            (Self::Named(_), Value::Boolean(on)) => on.into(),
            (Self::Named(names), Value::String(name, _)) => {
                let invalid =
                    || Error::Argument(position, format!("invalid option '{}'", name.escape_ascii()));
                names.iter().position(|known| known.as_bytes() == name).ok_or_else(invalid)? as i32
            }
            (Self::Named(_), _) => return Err(stack.expected(position, "string")),
        };
        Ok(Some(value))
    }
}

fn require_one_argument(stack: &Stack) -> Result<(), Error> {
    if stack.arg_count() == 1 { Ok(()) } else { Err(Error::argument(1, "expected 1 argument")) }
}
