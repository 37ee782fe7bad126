//! `cjson.encode`.

use std::io::Write;

use super::{ARRAY_MARK, Setting, Settings, require_one_argument};
use crate::script::frozen;
use crate::script::vm::{Error, Nil, Outcome, Stack, Table, Value};
use crate::text::{FloatBuffer, general};

pub fn encode(stack: &mut Stack) -> Outcome {
    require_one_argument(stack)?;
    let mut encoder =
        Encoder { settings: Settings::current(stack), output: Vec::with_capacity(256), depth: 0 };
    encoder.value(stack, stack.arg(1))?;
    stack.give(encoder.output.as_slice())
}

struct Encoder {
    settings: Settings,
    output: Vec<u8>,
    depth: i32,
}

fn cannot_serialise(type_name: &str, reason: &str) -> Error {
    Error::Message(format!("Cannot serialise {type_name}: {reason}"))
}

impl Encoder {
    fn value(&mut self, stack: &mut Stack, value: Value) -> Result<(), Error> {
        let start = self.output.len();
        match value {
            Nil | Value::Null => self.output.extend_from_slice(b"null"),
            Value::Boolean(boolean) => {
                self.output.extend_from_slice(if boolean { b"true" } else { b"false" })
            }
            Value::Number(number) => self.number(number)?,
            Value::String(bytes, _) => self.string(stack, bytes)?,
            Value::Table(table) => return self.table(stack, table),
            _ => return Err(cannot_serialise(value.type_name(), "type not supported")),
        }
        stack.charge(self.output.len() - start)
    }

    fn table(&mut self, stack: &mut Stack, table: Table) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > self.settings.get(Setting::EncodeMaxDepth) || !stack.can_nest(self.depth as usize) {
            return Err(Error::Message(format!("Cannot serialise, excessive nesting ({})", self.depth)));
        }
        let closer = match self.array_len(stack, table)? {
            Some(len) => self.items(stack, table, len).map(|()| b']'),
            None => self.fields(stack, table).map(|()| b'}'),
        }?;
        self.output.pop_if(|last| *last == b',');
        self.output.push(closer);
        self.depth -= 1;
        stack.charge(1)
    }

    fn items(&mut self, stack: &mut Stack, table: Table, len: i32) -> Result<(), Error> {
        self.output.push(b'[');
        (1..=len).try_for_each(|index| {
            stack.scope(|stack| {
                let item = stack.get_index(table, index);
                self.element(stack, item)
            })
        })
    }

    fn fields(&mut self, stack: &mut Stack, table: Table) -> Result<(), Error> {
        self.output.push(b'{');
        stack.for_each(table, |stack, key, value| {
            match key {
                Value::String(..) => self.value(stack, key)?,
                Value::Number(number) => {
                    self.output.push(b'"');
                    self.number(number)?;
                    self.output.push(b'"');
                }
                _ => return Err(cannot_serialise(key.type_name(), "table key must be a number or string")),
            }
            self.output.push(b':');
            self.element(stack, value)
        })
    }

    fn element(&mut self, stack: &mut Stack, value: Value) -> Result<(), Error> {
        self.value(stack, value)?;
        self.output.push(b',');
        stack.afford(self.output.len())
    }

    /// The length to write `table` with, or `None` if it is an object.
    fn array_len(&self, stack: &mut Stack, table: Table) -> Result<Option<i32>, Error> {
        if stack.scope(|stack| is_marked_as_array(stack, table)) {
            return Ok(Some(stack.len(table) as i32));
        }
        let (mut count, mut highest) = (0, 0);
        let only_indices = stack.for_each(table, |_, key, _| match key {
            Value::Number(index) if index >= 1.0 && index == f64::from(index as i32) => {
                (count, highest) = (count + 1, highest.max(index as i32));
                Ok(())
            }
            _ => Err(()),
        });
        stack.charge(count as usize)?;
        if only_indices.is_err() || count == 0 {
            return Ok(None);
        }
        let ratio = self.settings.get(Setting::SparseRatio);
        if ratio == 0 || highest <= ratio.saturating_mul(count).max(self.settings.get(Setting::SparseSafe)) {
            return Ok(Some(highest));
        }
        match self.settings.get(Setting::SparseConvert) {
            0 => Err(cannot_serialise("table", "excessively sparse array")),
            _ => Ok(None),
        }
    }

    fn number(&mut self, number: f64) -> Result<(), Error> {
        let word: &[u8] = match self.settings.get(Setting::EncodeInvalidNumbers) {
            _ if number.is_finite() => {
                write_general(&mut self.output, number, self.settings.get(Setting::NumberPrecision));
                return Ok(());
            }
            0 => return Err(cannot_serialise("number", "must not be NaN or Inf")),
            1 if number.is_nan() => b"nan",
            1 if number > 0.0 => b"inf",
            1 => b"-inf",
            _ => b"null",
        };
        self.output.extend_from_slice(word);
        Ok(())
    }

    fn string(&mut self, stack: &Stack, mut bytes: &[u8]) -> Result<(), Error> {
        self.output.push(b'"');
        while let Some(plain) =
            bytes.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\' | b'/' | 0x7f))
        {
            self.output.extend_from_slice(&bytes[..plain]);
            match bytes[plain] {
                byte @ (b'"' | b'\\' | b'/') => self.output.extend([b'\\', byte]),
                byte @ (8..=10 | 12 | 13) => self.output.extend([b'\\', b"btn_fr"[usize::from(byte - 8)]]),
                byte => _ = write!(self.output, "\\u{byte:04x}"),
            }
            stack.afford(self.output.len())?;
            bytes = &bytes[plain + 1..];
        }
        self.output.extend_from_slice(bytes);
        self.output.push(b'"');
        Ok(())
    }
}

fn is_marked_as_array(stack: &mut Stack, table: Table) -> bool {
    stack.metatable(table).is_some_and(|metatable| {
        let fields = frozen::see_through(stack, metatable);
        stack.get(fields, ARRAY_MARK).is_true()
    })
}

/// C's `%.*g`, for a finite number.
fn write_general(output: &mut Vec<u8>, number: f64, precision: i32) {
    if number.fract() == 0.0 && number.abs() < 10f64.powi(precision) {
        output.extend(number.is_sign_negative().then_some(b'-'));
        return output.extend(itoa::Buffer::new().format(number.abs() as u64).bytes());
    }
    // Most fractions are short enough to need no rounding.
    let mut buffer = FloatBuffer::new();
    let exact = buffer.format(number);
    if exact.len() <= precision as usize && number.abs() >= 1e-4 && !exact.contains(&b'e') {
        return output.extend_from_slice(exact);
    }
    output.extend(general(number, precision as usize).bytes());
}
