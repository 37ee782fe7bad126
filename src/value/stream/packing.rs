//! Numbers and elements as a block stores them. Unlike a list's, these elements are only read forwards,
//! so one varint in front is enough:
//!
//! ```text
//! 0      the 8 bytes of a large integer follow
//! odd    the rest of it is an integer, in zigzag form
//! even   text follows, one byte shorter than half of it
//! ```

use crate::value::list::Element;

const SMALL_INTEGERS: std::ops::Range<i64> = -(1 << 54)..1 << 54;

#[inline]
fn with_parts<T>(element: Element, consume: impl FnOnce(u64, &[u8]) -> T) -> T {
    match element {
        Element::Text(text) => consume((text.len() as u64 + 1) << 1, text),
        Element::Integer(small) if SMALL_INTEGERS.contains(&small) => {
            consume((((small << 1) ^ (small >> 63)) as u64) << 1 | 1, &[])
        }
        Element::Integer(large) => consume(0, &large.to_le_bytes()),
    }
}

pub(super) fn element_len(element: Element) -> usize {
    with_parts(element, |head, rest| varint_len(head) + rest.len())
}

pub(super) fn write_element(out: &mut Vec<u8>, element: Element) {
    with_parts(element, |head, rest| {
        write_varint(out, head);
        out.extend_from_slice(rest);
    });
}

#[inline]
pub(super) fn take_element<'a>(input: &mut &'a [u8]) -> Element<'a> {
    match take_varint(input) {
        0 => Element::Integer(i64::from_le_bytes(take(input, 8).try_into().expect("8 bytes were taken"))),
        head if head & 1 == 1 => Element::Integer((head >> 2) as i64 ^ -((head >> 1 & 1) as i64)),
        head => Element::Text(take(input, (head >> 1) as usize - 1)),
    }
}

/// The room that an element takes in a listpack of Redis, by which `stream-node-max-bytes` is measured.
pub(super) fn listpack_len(element: Element) -> usize {
    let front = match element {
        Element::Integer(0..=127) => 1,
        Element::Integer(-0x1000..0x1000) => 2,
        Element::Integer(-0x8000..0x8000) => 3,
        Element::Integer(-0x80_0000..0x80_0000) => 4,
        Element::Integer(-0x8000_0000..0x8000_0000) => 5,
        Element::Integer(_) => 9,
        Element::Text(text) => match text.len() {
            len @ ..64 => 1 + len,
            len @ 64..4096 => 2 + len,
            len => 5 + len,
        },
    };
    front + varint_len(front as u64)
}

pub(super) fn take<'a>(input: &mut &'a [u8], len: usize) -> &'a [u8] {
    let (taken, rest) = input.split_at(len);
    *input = rest;
    taken
}

pub(super) fn varint_len(number: u64) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

/// Writes seven bits a byte, lowest first, with the top bit set in all but the last.
pub(super) fn write_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub(super) fn read_varint<'a>(bytes: impl Iterator<Item = &'a u8>) -> (u64, usize) {
    let (mut number, mut len) = (0, 0);
    for &byte in bytes {
        number |= u64::from(byte & 0x7f) << (7 * len);
        len += 1;
        if byte < 0x80 {
            break;
        }
    }
    (number, len)
}

#[inline(always)]
pub(super) fn take_varint(input: &mut &[u8]) -> u64 {
    if let [byte @ ..0x80, rest @ ..] = *input {
        *input = rest;
        return u64::from(*byte);
    }
    let (number, len) = read_varint(input.iter());
    *input = &input[len..];
    number
}
