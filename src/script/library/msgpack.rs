//! `cmsgpack`: MessagePack without its binary and extension types.

use crate::script::vm::{Error, Native, Nil, Outcome, Stack, Table, Value};

pub const FUNCTIONS: &[(&str, Native)] = &[
    ("pack", pack),
    ("unpack", |stack| unpack(stack, 0, 0)),
    ("unpack_one", |stack| unpack(stack, 1, stack.integer_arg_or(2, 0)?)),
    ("unpack_limit", |stack| unpack(stack, stack.integer_arg(2)?, stack.integer_arg_or(3, 0)?)),
];

/// Deeper tables are packed as nil, which is how a cycle ends.
const MAX_PACK_DEPTH: usize = 16;
const STACK_FULL: &str =
    "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)";

const NIL: u8 = 0xc0;
const FALSE: u8 = 0xc2;
const TRUE: u8 = 0xc3;
const FLOAT: u8 = 0xca;
const DOUBLE: u8 = 0xcb;
/// Each of these tags is followed by those of the wider forms.
const UINT_8: u8 = 0xcc;
const INT_8: u8 = 0xd0;
const STRING_8: u8 = 0xd9;
const ARRAY_16: u8 = 0xdc;
const MAP_16: u8 = 0xde;
/// These hold a small length in their low bits.
const SMALL_MAP: u8 = 0x80;
const SMALL_ARRAY: u8 = 0x90;
const SMALL_STRING: u8 = 0xa0;

fn pack(stack: &mut Stack) -> Outcome {
    if stack.arg_count() == 0 {
        return Err(Error::argument(0, "MessagePack pack needs input."));
    }
    if !stack.has_room(3 * MAX_PACK_DEPTH as i32) {
        return Err(Error::argument(0, "Too many arguments for MessagePack pack."));
    }
    let mut packer = Packer(Vec::with_capacity(256));
    for position in 1..=stack.arg_count() {
        packer.value(stack, stack.arg(position), 0)?;
    }
    stack.give(packer.0.as_slice())
}

struct Packer(Vec<u8>);

impl Packer {
    fn value(&mut self, stack: &mut Stack, value: Value, depth: usize) -> Result<(), Error> {
        match value {
            Value::Boolean(boolean) => self.0.push(if boolean { TRUE } else { FALSE }),
            Value::Number(number) => self.number(number),
            Value::String(bytes, _) => {
                match bytes.len() {
                    len @ ..32 => self.0.push(SMALL_STRING | len as u8),
                    len => self.unsigned(STRING_8, 1, len as u64),
                }
                self.0.extend_from_slice(bytes);
                stack.charge(bytes.len())?;
            }
            Value::Table(table) if depth < MAX_PACK_DEPTH => self.table(stack, table, depth + 1)?,
            _ => self.0.push(NIL),
        }
        stack.afford(self.0.len())?;
        stack.charge(1)
    }

    fn table(&mut self, stack: &mut Stack, table: Table, depth: usize) -> Result<(), Error> {
        let (mut count, mut highest) = (0, 0.0);
        stack.for_each(table, |stack, key, _| {
            count += 1;
            highest = match key {
                Value::Number(index) if index >= 1.0 && index.fract() == 0.0 => index.max(highest),
                _ => f64::INFINITY,
            };
            stack.charge(1)
        })?;
        let is_array = highest == f64::from(count);
        let (small, wide) = if is_array { (SMALL_ARRAY, ARRAY_16) } else { (SMALL_MAP, MAP_16) };
        match count {
            ..16 => self.0.push(small | count as u8),
            _ => self.unsigned(wide, 2, count as u64),
        }
        if !is_array {
            return stack.for_each(table, |stack, key, value| {
                self.value(stack, key, depth)?;
                self.value(stack, value, depth)
            });
        }
        (1..=count).try_for_each(|index| {
            stack.scope(|stack| {
                let item = stack.get_index(table, index);
                self.value(stack, item, depth)
            })
        })
    }

    fn number(&mut self, number: f64) {
        let integer = number as i64;
        if integer as f64 != number || integer == i64::MAX {
            return match number as f32 {
                float if f64::from(float) == number => self.tagged(FLOAT, 4, float.to_bits().into()),
                _ => self.tagged(DOUBLE, 8, number.to_bits()),
            };
        }
        match integer {
            -32..128 => self.0.push(integer as u8),
            128.. => self.unsigned(UINT_8, 1, integer as u64),
            _ => {
                let width = (65 - integer.leading_ones()).div_ceil(8).next_power_of_two();
                self.tagged(INT_8 + width.ilog2() as u8, width, integer as u64);
            }
        }
    }

    /// Writes the narrowest form that fits, from the one with `tag` and `least_width` bytes.
    fn unsigned(&mut self, tag: u8, least_width: u32, value: u64) {
        let width = (64 - value.leading_zeros()).div_ceil(8).next_power_of_two().max(least_width);
        self.tagged(tag + (width / least_width).ilog2() as u8, width, value);
    }

    fn tagged(&mut self, tag: u8, width: u32, value: u64) {
        self.0.push(tag);
        self.0.extend_from_slice(&value.to_be_bytes()[8 - width as usize..]);
    }
}

/// Gives up to `limit` values from `offset` on, after the next offset. With both zero, just all values.
fn unpack(stack: &mut Stack, limit: i64, offset: i64) -> Outcome {
    let input = stack.bytes_arg(1)?;
    if limit < 0 || offset < 0 {
        let message = format!("Invalid request to unpack with offset of {offset} and limit of {limit}.");
        return Err(Error::Message(message));
    }
    let too_far =
        || Error::Message(format!("Start offset {offset} greater than input length {}.", input.len()));
    let mut unpacker = Unpacker(input.get(offset as usize..).ok_or_else(too_far)?);
    if limit == 0 && offset == 0 {
        return stack.give_all(|stack| unpacker.values(stack, i64::MAX, |_| ()));
    }
    // The offset comes first but is known last, so the values are pushed twice.
    let mut values = Vec::new();
    unpacker.values(stack, limit, |value| values.push(value))?;
    if !stack.has_room(values.len() as i32 + 1) {
        return Err(STACK_FULL.into());
    }
    stack.give_all(|stack| {
        stack.put(if unpacker.0.is_empty() { -1.0 } else { (input.len() - unpacker.0.len()) as f64 });
        values.into_iter().for_each(|value| _ = stack.push(value));
        Ok(())
    })
}

struct Unpacker<'a>(&'a [u8]);

impl<'a> Unpacker<'a> {
    fn values<'s>(
        &mut self,
        stack: &mut Stack<'s>,
        limit: i64,
        mut take: impl FnMut(Value<'s>),
    ) -> Result<(), Error> {
        for _ in 0..limit {
            if self.0.is_empty() {
                break;
            }
            take(self.value(stack, 0)?);
        }
        Ok(())
    }

    /// Reads one value into one new slot.
    fn value<'s>(&mut self, stack: &mut Stack<'s>, depth: usize) -> Result<Value<'s>, Error> {
        if !stack.can_nest(depth) {
            return Err(STACK_FULL.into());
        }
        stack.charge(1)?;
        let tag = self.bytes(1)?[0];
        Ok(match tag {
            ..SMALL_MAP | 0xe0.. => stack.push(i32::from(tag as i8)),
            SMALL_MAP..SMALL_ARRAY => self.map(stack, depth, (tag - SMALL_MAP).into())?,
            SMALL_ARRAY..SMALL_STRING => self.array(stack, depth, (tag - SMALL_ARRAY).into())?,
            SMALL_STRING..NIL => stack.push(self.bytes((tag - SMALL_STRING).into())?),
            NIL => stack.push(Nil),
            FALSE | TRUE => stack.push(tag == TRUE),
            FLOAT => stack.push(f64::from(f32::from_bits(self.unsigned(4)? as u32))),
            DOUBLE => stack.push(f64::from_bits(self.unsigned(8)?)),
            UINT_8..INT_8 => stack.push(self.unsigned(1 << (tag - UINT_8))? as f64),
            INT_8..0xd4 => {
                let width = 1 << (tag - INT_8);
                let spare_bits = 64 - 8 * width;
                stack.push(((self.unsigned(width)? << spare_bits).cast_signed() >> spare_bits) as f64)
            }
            STRING_8..ARRAY_16 => {
                self.unsigned(1 << (tag - STRING_8)).and_then(|len| self.bytes(len)).map(|s| stack.push(s))?
            }
            ARRAY_16..MAP_16 => {
                self.unsigned(2 << (tag - ARRAY_16)).and_then(|len| self.array(stack, depth, len))?
            }
            MAP_16..0xe0 => self.unsigned(2 << (tag - MAP_16)).and_then(|len| self.map(stack, depth, len))?,
            _ => return Err("Bad data format in input.".into()),
        })
    }

    fn array<'s>(&mut self, stack: &mut Stack<'s>, depth: usize, len: u64) -> Result<Value<'s>, Error> {
        // Not presized: `#` of an array with nils depends on how it grew, and scripts rely on Redis's answer.
        let table = stack.table(0, 0);
        for index in 1..=len {
            stack.scope(|stack| {
                self.value(stack, depth + 1).map(|item| stack.set_index(table, index as i32, item))
            })?;
        }
        Ok(Value::Table(table))
    }

    fn map<'s>(&mut self, stack: &mut Stack<'s>, depth: usize, len: u64) -> Result<Value<'s>, Error> {
        let table = stack.table(0, 0);
        for _ in 0..len {
            stack.scope(|stack| {
                let (key, value) = (self.value(stack, depth + 1)?, self.value(stack, depth + 1)?);
                stack.try_set(table, key, value).map_err(|message| stack.throw(message))
            })?;
        }
        Ok(Value::Table(table))
    }

    fn bytes(&mut self, len: u64) -> Result<&'a [u8], Error> {
        Ok(self.0.split_off(..len as usize).ok_or("Missing bytes in input.")?)
    }

    fn unsigned(&mut self, width: u64) -> Result<u64, Error> {
        Ok(self.bytes(width)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
}
