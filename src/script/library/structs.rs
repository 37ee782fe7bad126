//! `struct`: values to and from binary records, by a format string.

use crate::script::vm::{Error, Native, Outcome, Stack};

pub const FUNCTIONS: &[(&str, Native)] = &[("pack", pack), ("unpack", unpack), ("size", size)];

const WIDEST_INTEGER: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// `cN`. With `c0`, the whole string, or as many bytes as the value before says.
    Bytes,
    /// `s`, which a zero byte ends.
    Terminated,
}

struct Field {
    kind: Kind,
    size: usize,
    /// Bytes to skip before it.
    padding: usize,
    big_endian: bool,
}

struct Format<'a> {
    rest: &'a [u8],
    big_endian: bool,
    max_alignment: usize,
}

impl<'a> Format<'a> {
    fn from_first_arg(stack: &mut Stack<'a>) -> Result<Self, Error> {
        let rest = stack.bytes_arg(1)?;
        stack.charge(rest.len())?;
        Ok(Self { rest, big_endian: cfg!(target_endian = "big"), max_alignment: 1 })
    }

    /// The next field, which would start at `offset`.
    fn next(&mut self, offset: usize) -> Result<Option<Field>, Error> {
        loop {
            let Some(&letter @ 1..) = self.rest.split_off_first() else { return Ok(None) };
            let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            let (kind, size) = match letter {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => (integer, self.integer_size()?),
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Bytes, self.number_or(1)?),
                b's' => (Kind::Terminated, 0),
                _ => {
                    self.apply_option(letter)?;
                    continue;
                }
            };
            let mask = if kind == Kind::Bytes { 0 } else { size.clamp(1, self.max_alignment) - 1 };
            let padding = (mask + 1 - (offset & mask)) & mask;
            return Ok(Some(Field { kind, size, padding, big_endian: self.big_endian }));
        }
    }

    fn apply_option(&mut self, letter: u8) -> Result<(), Error> {
        match letter {
            b' ' => {}
            b'>' | b'<' => self.big_endian = letter == b'>',
            b'!' => match self.number_or(8)? {
                alignment if alignment.is_power_of_two() => self.max_alignment = alignment,
                alignment => {
                    return Err(Error::Message(format!("alignment {alignment} is not a power of 2")));
                }
            },
            _ => return Err(Error::Argument(1, format!("invalid format option '{}'", char::from(letter)))),
        }
        Ok(())
    }

    fn integer_size(&mut self) -> Result<usize, Error> {
        match self.number_or(4)? {
            size @ ..=WIDEST_INTEGER => Ok(size),
            size => {
                Err(Error::Message(format!("integral size {size} is larger than limit of {WIDEST_INTEGER}")))
            }
        }
    }

    fn number_or(&mut self, default: usize) -> Result<usize, Error> {
        let digits;
        (digits, self.rest) =
            self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        if digits.is_empty() {
            return Ok(default);
        }
        let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i32>().ok());
        Ok(number.ok_or("integral size overflow")? as usize)
    }
}

impl Field {
    fn write(&self, number: f64, output: &mut Vec<u8>) {
        let bits = match self.kind {
            Kind::Float if self.size == 4 => (number as f32).to_bits().into(),
            Kind::Float => number.to_bits(),
            _ if number < 0.0 => (number as i64).cast_unsigned(),
            _ => number as u64,
        };
        let start = output.len();
        output.extend_from_slice(&bits.to_le_bytes());
        output.resize(start + self.size, 0);
        if self.big_endian {
            output[start..].reverse();
        }
    }

    fn read(&self, bytes: &[u8]) -> f64 {
        let shift_in = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits =
            if self.big_endian { bytes.iter().fold(0, shift_in) } else { bytes.iter().rfold(0, shift_in) };
        let spare_bits = 64 - 8 * self.size.clamp(1, 8);
        match self.kind {
            Kind::Float if self.size == 4 => f32::from_bits(bits as u32).into(),
            Kind::Float => f64::from_bits(bits),
            Kind::Signed => ((bits << spare_bits).cast_signed() >> spare_bits) as f64,
            _ => bits as f64,
        }
    }
}

fn pack(stack: &mut Stack) -> Outcome {
    let mut format = Format::from_first_arg(stack)?;
    let (mut output, mut position) = (Vec::new(), 1);
    while let Some(field) = format.next(output.len())? {
        output.resize(output.len() + field.padding, 0);
        position += i32::from(field.kind != Kind::Padding);
        match field.kind {
            Kind::Padding => output.push(0),
            Kind::Bytes | Kind::Terminated => stack.scope(|stack| {
                let text = stack.bytes_arg(position)?;
                let text = if field.size == 0 { Some(text) } else { text.get(..field.size) };
                output.extend_from_slice(
                    text.ok_or_else(|| Error::argument(position + 1, "string too short"))?,
                );
                output.extend((field.kind == Kind::Terminated).then_some(0));
                stack.afford(output.len())
            })?,
            _ => field.write(stack.number_arg(position)?, &mut output),
        }
    }
    stack.give(output.as_slice())
}

enum Unpacked<'a> {
    Number(f64),
    Bytes(&'a [u8]),
}

fn unpack(stack: &mut Stack) -> Outcome {
    let mut format = Format::from_first_arg(stack)?;
    let data = stack.bytes_arg(2)?;
    let too_short = || Error::argument(2, "data string too short");
    let mut offset = match stack.integer_arg_or(3, 1)? {
        0 => return Err(Error::argument(3, "offset must be 1 or greater")),
        position => usize::try_from(position).map_err(|_| too_short())? - 1,
    };
    let mut values = Vec::new();
    while let Some(field) = format.next(offset)? {
        if !stack.has_room(values.len() as i32 + 2) {
            return Err("stack overflow (too many results)".into());
        }
        offset += field.padding;
        let rest = data.get(offset..).ok_or_else(too_short)?;
        let size = match field.kind {
            Kind::Terminated => memchr::memchr(0, rest).ok_or("unfinished string in data")? + 1,
            Kind::Bytes if field.size == 0 => previous_size(stack, values.pop())?,
            _ => field.size,
        };
        let bytes = rest.get(..size).ok_or_else(too_short)?;
        offset += size;
        match field.kind {
            Kind::Padding => {}
            Kind::Bytes => values.push(Unpacked::Bytes(bytes)),
            Kind::Terminated => values.push(Unpacked::Bytes(&bytes[..size - 1])),
            _ => values.push(Unpacked::Number(field.read(bytes))),
        }
    }
    stack.give_all(|stack| {
        for value in values {
            match value {
                Unpacked::Number(number) => stack.push(number),
                Unpacked::Bytes(bytes) => stack.push(bytes),
            };
        }
        stack.put(offset + 1);
        Ok(())
    })
}

fn previous_size(stack: &mut Stack, previous: Option<Unpacked>) -> Result<usize, Error> {
    let size = previous.and_then(|previous| match previous {
        Unpacked::Number(number) => Some(number),
        Unpacked::Bytes(digits) => stack.scope(|stack| {
            let digits = stack.push(digits);
            stack.number_of(digits)
        }),
    });
    // A negative size becomes one that no data has.
    Ok(size.ok_or("format 'c0' needs a previous size")? as i64 as usize)
}

fn size(stack: &mut Stack) -> Outcome {
    let mut format = Format::from_first_arg(stack)?;
    let mut size = 0;
    while let Some(field) = format.next(size)? {
        match field.kind {
            Kind::Terminated => return Err(Error::argument(1, "option 's' has no fixed size")),
            Kind::Bytes if field.size == 0 => {
                return Err(Error::argument(1, "option 'c0' has no fixed size"));
            }
            _ => size += field.padding + field.size,
        }
    }
    stack.give(size)
}
