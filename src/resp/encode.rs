//! The bytes of a line, a header and a bulk string.
//!
//! A short item is put together by copies of fixed sizes in room of a fixed size, and the excess is then
//! dropped. That takes one check of capacity and no call.
#![allow(unsafe_code)]

use crate::text::Digits;

/// Enough for any short item, and for what goes round a long one.
pub const ROOM_BYTES: usize = 40;

type Room = [u8; ROOM_BYTES];

/// Encodes a command as a client sends it.
#[inline]
pub fn write_request(out: &mut Vec<u8>, name: &str, arguments: &[impl AsRef<[u8]>]) {
    write_header(out, b'*', 1 + arguments.len());
    write_bulk(out, name.as_bytes());
    arguments.iter().for_each(|argument| write_bulk(out, argument.as_ref()));
}

#[inline(always)]
pub fn write_bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    match bytes.len() {
        4..8 => write_short_bulk::<4>(out, bytes),
        8..=16 => write_short_bulk::<8>(out, bytes),
        17..=32 => write_short_bulk::<16>(out, bytes),
        _ => write_any_bulk(out, bytes),
    }
}

/// Copies the first and the last `N` bytes, which may overlap.
#[inline(always)]
fn write_short_bulk<const N: usize>(out: &mut Vec<u8>, bytes: &[u8]) {
    write_in_place(
        out,
        #[inline(always)]
        |room| {
            let (start, tail) = (put_header(room, b'$', bytes.len()), bytes.len() - N);
            room[start..][..N].copy_from_slice(&bytes[..N]);
            room[start + tail..][..N].copy_from_slice(&bytes[tail..]);
            put_line_end(room, start + bytes.len())
        },
    );
}

fn write_any_bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    write_header(out, b'$', bytes.len());
    // Or the line's end would double a buffer that a large string has just filled.
    out.reserve(bytes.len() + 2);
    out.extend_from_slice(bytes);
    out.extend_from_slice(b"\r\n");
}

#[inline(always)]
pub fn write_bulk_digits(out: &mut Vec<u8>, digits: Digits) {
    write_in_place(
        out,
        #[inline(always)]
        |room| {
            let start = put_header(room, b'$', digits.len);
            put_digits(room, start, digits)
        },
    );
}

#[inline(always)]
pub fn write_header(out: &mut Vec<u8>, kind: u8, number: usize) {
    match number {
        ..100 => write_in_place(
            out,
            #[inline(always)]
            |room| put_header(room, kind, number),
        ),
        _ => write_number(out, kind, number),
    }
}

pub fn write_number(out: &mut Vec<u8>, kind: u8, number: impl itoa::Integer + TryInto<u64>) {
    match number.try_into().ok().and_then(Digits::of) {
        Some(digits) => write_in_place(
            out,
            #[inline(always)]
            |room| {
                room[0] = kind;
                put_digits(room, 1, digits)
            },
        ),
        None => write_line(out, kind, itoa::Buffer::new().format(number).as_bytes()),
    }
}

#[inline]
pub fn write_line(out: &mut Vec<u8>, kind: u8, text: &[u8]) {
    out.push(kind);
    out.extend_from_slice(text);
    out.extend_from_slice(b"\r\n");
}

/// Keeps as many bytes as `put` returns.
#[inline(always)]
fn write_in_place(out: &mut Vec<u8>, put: impl FnOnce(&mut Room) -> usize) {
    out.reserve(ROOM_BYTES);
    let room = out.spare_capacity_mut()[..ROOM_BYTES].write_copy_of_slice(&[0; ROOM_BYTES]);
    let len = put(room.first_chunk_mut().expect("the room is whole")).min(ROOM_BYTES);
    // SAFETY: all of the room was just written, and `len` is within it.
    unsafe { out.set_len(out.len() + len) };
}

/// `number` is below 100. Like the two below, it returns where what it has put ends.
#[inline(always)]
fn put_header(room: &mut Room, kind: u8, number: usize) -> usize {
    room[..8].copy_from_slice(&(SHORT_LINES[number] | u64::from(kind)).to_le_bytes());
    4 + usize::from(number > 9)
}

#[inline(always)]
fn put_digits(room: &mut Room, start: usize, digits: Digits) -> usize {
    room[start..][..digits.bytes.len()].copy_from_slice(&digits.bytes);
    put_line_end(room, start + digits.len)
}

#[inline(always)]
fn put_line_end(room: &mut Room, at: usize) -> usize {
    room[at..][..2].copy_from_slice(b"\r\n");
    at + 2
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
