//! Replies as Lua values, and Lua values as replies.

use std::ops::Range;
use std::slice;

use super::vm::{Error, Nil, Stack, Table, Value, before_nul, most_bytes};
use crate::resp::{Aggregate, CommandError, Frame, Protocol, Writer};

/// The field that marks a command's error, which the statistics have counted already.
const COUNTED: &str = "ignore_error_stats_update";
/// The fields that make a table stand for a reply other than an array. The first that fits decides.
const TYPE_FIELDS: [&str; 7] = ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"];

#[derive(Debug)]
pub struct Failure {
    pub error: CommandError,
    /// Whether it came from a command, which has put it in the error statistics already.
    pub is_counted: bool,
}

/// Reads the frames of a command's reply.
pub struct ReplyReader<'a> {
    frames: slice::Iter<'a, Frame>,
    replies: &'a Writer,
}

impl<'a> ReplyReader<'a> {
    pub fn new(replies: &'a Writer) -> Self {
        Self { frames: replies.frames.as_deref().unwrap_or_default().iter(), replies }
    }

    pub fn is_error(&self) -> bool {
        matches!(self.frames.as_slice(), [Frame::Error(_), ..])
    }

    pub fn value<'s>(&mut self, stack: &mut Stack<'s>) -> Result<Value<'s>, Error> {
        let bytes = |range: &Range<usize>| &self.replies.bytes[range.clone()];
        let (field, value) = match self.frames.next().unwrap_or(&Frame::Null) {
            Frame::Bulk(range) => return Ok(stack.push(bytes(range))),
            Frame::Integer(integer) => return Ok(Value::Number(*integer as f64)),
            Frame::Boolean(boolean) => return Ok(Value::Boolean(*boolean)),
            Frame::Null => return Ok(if self.replies.is_resp3() { Nil } else { Value::Boolean(false) }),
            Frame::Start(..) if !stack.can_nest(0) => return Err(too_deep()),
            Frame::Start(Aggregate::Array | Aggregate::Push, len) => return self.array(stack, *len),
            Frame::Start(Aggregate::Map, len) => ("map", self.keyed(stack, *len, Aggregate::Map)?),
            Frame::Start(Aggregate::Set, len) => ("set", self.keyed(stack, *len, Aggregate::Set)?),
            Frame::Status(range) => ("ok", stack.push(bytes(range))),
            Frame::Double(number) => ("double", Value::Number(*number)),
            Frame::BigNumber(range) => ("big_number", stack.push(bytes(range))),
            Frame::Verbatim(range) => {
                let verbatim = stack.table(0, 2);
                stack.set(verbatim, "format", &bytes(range)[..3]);
                stack.set(verbatim, "string", &bytes(range)[4..]);
                ("verbatim_string", Value::Table(verbatim))
            }
            Frame::Error(range) => {
                let error = stack.table(0, 2);
                stack.set(error, "err", bytes(range));
                stack.set(error, COUNTED, true);
                return Ok(Value::Table(error));
            }
        };
        let table = stack.table(0, 1);
        stack.set(table, field, value);
        Ok(Value::Table(table))
    }

    fn array<'s>(&mut self, stack: &mut Stack<'s>, len: usize) -> Result<Value<'s>, Error> {
        let array = stack.try_table(len, 0)?;
        for index in 1..=len as i32 {
            // Most items are strings, which need no slot of their own.
            if let [Frame::Bulk(range), rest @ ..] = self.frames.as_slice() {
                stack.set_index(array, index, &self.replies.bytes[range.clone()]);
                self.frames = rest.iter();
            } else {
                stack.scope(|stack| self.value(stack).map(|item| stack.set_index(array, index, item)))?;
            }
        }
        Ok(Value::Table(array))
    }

    fn keyed<'s>(&mut self, stack: &mut Stack<'s>, len: usize, kind: Aggregate) -> Result<Value<'s>, Error> {
        let table = stack.try_table(0, len)?;
        for _ in 0..len {
            stack.scope(|stack| {
                let key = self.value(stack)?;
                let value = if kind == Aggregate::Map { self.value(stack)? } else { Value::Boolean(true) };
                stack.try_set(table, key, value).map_err(Error::from)
            })?;
        }
        Ok(Value::Table(table))
    }
}

fn too_deep() -> Error {
    Error::Reply("ERR reached lua stack limit".to_owned())
}

/// The error reply for a value that a script raised, and whether the statistics have counted it.
pub fn describe_error<'s>(stack: &mut Stack<'s>, thrown: Value<'s>) -> (String, bool) {
    let (code, text, is_counted) = match thrown {
        Value::Table(table) => {
            let (text, is_counted) = (stack.get(table, "err"), stack.get(table, COUNTED).is_true());
            ("", stack.bytes_of(text).unwrap_or(b"ERR unknown error"), is_counted)
        }
        Value::Boolean(boolean) => ("ERR ", if boolean { &b"true"[..] } else { b"false" }, false),
        _ => ("ERR ", stack.bytes_of(thrown).unwrap_or(thrown.type_name().as_bytes()), false),
    };
    (format!("{code}{}", String::from_utf8_lossy(before_nul(text))), is_counted)
}

/// Writes what a script returned. An error table is a failure.
#[inline]
pub fn write_result(stack: &mut Stack, result: Value, out: &mut Writer) -> Result<(), Failure> {
    let limit = out.bytes.len() + most_bytes();
    ResultWriter { out, limit, depth: 0 }.value(stack, result).map_err(|error| {
        let thrown = stack.error_value(error);
        let (text, is_counted) = describe_error(stack, thrown);
        Failure { error: CommandError::Text(text.into()), is_counted }
    })
}

struct ResultWriter<'a> {
    out: &'a mut Writer,
    /// Tables that refer to one another can stand for a reply of any size.
    limit: usize,
    depth: usize,
}

impl ResultWriter<'_> {
    #[inline]
    fn value(&mut self, stack: &mut Stack, value: Value) -> Result<(), Error> {
        match value {
            Value::String(bytes, _) => self.out.bulk(bytes),
            Value::Number(number) => self.out.integer(truncate(number)),
            Value::Boolean(boolean) => match stack.with_run(|run| run.replies.protocol) {
                Protocol::Resp3 => self.out.boolean(boolean),
                Protocol::Resp2 if boolean => self.out.integer(1),
                Protocol::Resp2 => self.out.null(),
            },
            Value::Table(table) => self.table(stack, table)?,
            _ => self.out.null(),
        }
        if self.out.bytes.len() > self.limit {
            return Err(Error::Reply("ERR the script's reply is too large".to_owned()));
        }
        Ok(())
    }

    fn table(&mut self, stack: &mut Stack, table: Table) -> Result<(), Error> {
        if !stack.can_nest(self.depth) {
            return Err(too_deep());
        }
        // One pass over the keys costs less than looking up each type field.
        let (mut len, mut entries, mut type_fields) = (0, 0, 0u8);
        stack.for_each(table, |_, key, _| {
            entries += 1;
            match key {
                Value::Number(index) if index == f64::from(len + 1) => len += 1,
                Value::String(name, _) => {
                    let position = TYPE_FIELDS.iter().position(|field| field.as_bytes() == name);
                    type_fields |= position.map_or(0, |position| 1 << position);
                }
                _ => {}
            }
            Ok::<_, Error>(())
        })?;
        stack.charge(entries as usize + 1)?;
        self.depth += 1;
        let mut is_written = false;
        for (_, field) in
            TYPE_FIELDS.iter().enumerate().filter(|(position, _)| type_fields >> position & 1 == 1)
        {
            is_written = is_written || stack.scope(|stack| self.typed(stack, table, field))?;
        }
        if !is_written {
            // Items outside the table's array part come in any order.
            while len < entries && stack.scope(|stack| !matches!(stack.get_index(table, len + 1), Nil)) {
                len += 1;
            }
            self.array(stack, table, len)?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn array(&mut self, stack: &mut Stack, table: Table, len: i32) -> Result<(), Error> {
        self.out.array(len as usize);
        (1..=len).try_for_each(|index| {
            stack.scope(|stack| {
                let item = stack.get_index(table, index);
                self.value(stack, item)
            })
        })
    }

    /// Writes `table` as the reply that `field` names, if the field's value has the right type.
    fn typed(&mut self, stack: &mut Stack, table: Table, field: &str) -> Result<bool, Error> {
        match (field, stack.get(table, field)) {
            ("err", Value::String(..)) if self.depth == 1 => return Err(stack.throw(table)),
            ("err", Value::String(text, _)) => self.out.error(String::from_utf8_lossy(before_nul(text))),
            ("ok", Value::String(b"OK", _)) => self.out.status("OK"),
            ("ok", Value::String(text, _)) => self.out.untrusted_status(before_nul(text)),
            ("double", Value::Number(number)) => self.out.double(number),
            ("big_number", Value::String(digits, _)) => self.out.big_number(digits),
            ("verbatim_string", Value::Table(parts)) => {
                match (stack.get(parts, "format"), stack.get(parts, "string")) {
                    (Value::String(format, _), Value::String(text, _)) => {
                        self.out
                            .verbatim_as(&[0, 1, 2].map(|at| format.get(at).copied().unwrap_or(b' ')), text);
                    }
                    _ => return Ok(false),
                }
            }
            ("map", Value::Table(entries)) => self.keyed(stack, entries, Aggregate::Map)?,
            ("set", Value::Table(entries)) => self.keyed(stack, entries, Aggregate::Set)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn keyed(&mut self, stack: &mut Stack, entries: Table, kind: Aggregate) -> Result<(), Error> {
        let (limit, depth, start, mut outcome) = (self.limit, self.depth, self.out.bytes.len(), Ok(()));
        // The entries are counted as they are written, since a weak table may lose some meanwhile.
        self.out.counted(kind, |out| {
            let (mut writer, mut len) = (ResultWriter { out, limit, depth }, 0);
            outcome = stack.for_each(entries, |stack, key, value| {
                len += 1;
                stack.charge(1)?;
                writer.value(stack, key)?;
                if kind == Aggregate::Map { writer.value(stack, value) } else { Ok(()) }
            });
            len
        });
        outcome.and_then(|()| stack.charge(self.out.bytes.len() - start))
    }
}

/// Cuts towards zero. As in Redis on x86-64, what does not fit becomes the lowest integer.
fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}
