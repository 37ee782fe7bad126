//! The bytes of a line, a header and a bulk string.

use crate::text::Digits;

/// Encodes a command as a client sends it.
#[inline]
pub fn write_request(out: &mut Vec<u8>, name: &str, arguments: &[impl AsRef<[u8]>]) {
    write_header(out, b'*', 1 + arguments.len());
    write_bulk(out, name.as_bytes());
    arguments.iter().for_each(|argument| write_bulk(out, argument.as_ref()));
}

#[inline(always)]
pub fn write_bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    write_header(out, b'$', bytes.len());
    out.extend_from_slice(bytes);
    out.extend_from_slice(b"\r\n");
}

#[inline(always)]
pub fn write_bulk_digits(out: &mut Vec<u8>, digits: Digits) {
    write_header(out, b'$', digits.len);
    end_with_digits(out, digits);
}

#[inline(always)]
pub fn write_header(out: &mut Vec<u8>, kind: u8, number: usize) {
    match SHORT_LINES.get(number) {
        Some(&line) => {
            write_leading(out, (line | u64::from(kind)).to_le_bytes(), 4 + usize::from(number > 9))
        }
        None => write_number(out, kind, number as u64),
    }
}

pub fn write_number(out: &mut Vec<u8>, kind: u8, number: impl itoa::Integer + TryInto<u64>) {
    match number.try_into().ok().and_then(Digits::of) {
        Some(digits) => {
            out.push(kind);
            end_with_digits(out, digits);
        }
        None => write_line(out, kind, itoa::Buffer::new().format(number).as_bytes()),
    }
}

#[inline]
pub fn write_line(out: &mut Vec<u8>, kind: u8, text: &[u8]) {
    out.push(kind);
    out.extend_from_slice(text);
    out.extend_from_slice(b"\r\n");
}

#[inline(always)]
fn end_with_digits(out: &mut Vec<u8>, digits: Digits) {
    write_leading(out, digits.bytes, digits.len);
    out.extend_from_slice(b"\r\n");
}

/// Copying a fixed size and dropping the excess takes neither a call nor a branch on `len`.
#[inline(always)]
fn write_leading<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N], len: usize) {
    let end = out.len() + len;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// The header of each number below 100, with its first byte left for the kind.
static SHORT_LINES: [u64; 100] = {
    let (mut lines, mut number) = ([0; 100], 0);
    while number < lines.len() {
        let (tens, ones) = (b'0' + number as u8 / 10, b'0' + number as u8 % 10);
        lines[number] = u64::from_le_bytes(match number {
            0..10 => [0, ones, b'\r', b'\n', 0, 0, 0, 0],
            _ => [0, tens, ones, b'\r', b'\n', 0, 0, 0],
        });
        number += 1;
    }
    lines
};
