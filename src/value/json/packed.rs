//! A value and all that it holds as one run of bytes.
//!
//! ```text
//!   ┌ tag: 3 bits ┬ length: 5 bits ┬ 2 or 8 bytes of length, if that says 30 or 31 ┬ payload ┐
//! ```
//! Any value can be passed over in one step. An array's payload is its elements, and an object's is its names and
//! values in turn. Most scalars are held as they print, so printing is copying.

use std::ops::Range;

use smallvec::SmallVec;

use super::Change;

const TWO_BYTES: u8 = 30;
const EIGHT_BYTES: u8 = 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    /// A string that prints as it is.
    Plain,
    /// A string in which printing has to escape something.
    Special,
    Integer,
    /// A float, as text.
    Decimal,
    /// A float whose text is long, in eight bytes.
    Double,
    /// `null`, `true` or `false`.
    Word,
    Array,
    Object,
}

impl Tag {
    pub fn of_string(text: &[u8]) -> Self {
        if text.iter().copied().any(needs_escape) { Self::Special } else { Self::Plain }
    }

    #[inline(always)]
    fn of_header(byte: u8) -> Self {
        match byte >> 5 {
            0 => Self::Plain,
            1 => Self::Special,
            2 => Self::Integer,
            3 => Self::Decimal,
            4 => Self::Double,
            5 => Self::Word,
            6 => Self::Array,
            _ => Self::Object,
        }
    }
}

#[inline(always)]
pub fn needs_escape(byte: u8) -> bool {
    matches!(byte, ..b' ' | b'"' | b'\\')
}

/// The tag of the value that starts at `at`, and where its payload is.
#[inline(always)]
pub fn locate(bytes: &[u8], at: usize) -> (Tag, Range<usize>) {
    let (start, len) = match bytes[at] & 31 {
        len @ ..TWO_BYTES => (at + 1, len.into()),
        TWO_BYTES => (at + 3, u16::from_le_bytes([bytes[at + 1], bytes[at + 2]]).into()),
        _ => (at + 9, u64::from_le_bytes(std::array::from_fn(|byte| bytes[at + 1 + byte])) as usize),
    };
    (Tag::of_header(bytes[at]), start..start + len)
}

/// Where the value starts that is `count` after the one at `at`.
#[inline]
pub fn skip(bytes: &[u8], at: usize, count: usize) -> usize {
    (0..count).fold(at, |at, _| locate(bytes, at).1.end)
}

/// Splits an object's payload into names, and values with their headers.
#[inline]
pub fn members(mut payload: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let name = (!payload.is_empty()).then(|| locate(payload, 0).1)?;
        let member = payload.split_off(..locate(payload, name.end).1.end)?;
        Some(member[name.start..].split_at(name.end - name.start))
    })
}

#[inline]
pub fn payload(value: &[u8]) -> &[u8] {
    &value[locate(value, 0).1]
}

pub fn boolean(holds: bool) -> &'static [u8] {
    if holds { b"true" } else { b"false" }
}

#[inline(always)]
fn short_header(tag: Tag, len: usize) -> u8 {
    (tag as u8) << 5 | len as u8
}

/// The header for a payload of under 64 KiB, in a size that is known before the payload's is.
#[inline(always)]
pub fn medium_header(tag: Tag, len: u16) -> [u8; 3] {
    let [low, high] = len.to_le_bytes();
    [short_header(tag, TWO_BYTES.into()), low, high]
}

pub fn header(tag: Tag, len: usize) -> SmallVec<[u8; 16]> {
    match u16::try_from(len) {
        Ok(len) if len < TWO_BYTES.into() => SmallVec::from_slice(&[short_header(tag, len.into())]),
        Ok(len) => SmallVec::from_slice(&medium_header(tag, len)),
        Err(_) => {
            [short_header(tag, EIGHT_BYTES.into())].into_iter().chain((len as u64).to_le_bytes()).collect()
        }
    }
}

/// Adds a value whose payload is a part of `source`.
#[inline(always)]
pub fn push(bytes: &mut Vec<u8>, tag: Tag, source: &[u8], payload: Range<usize>) {
    match payload.len() {
        len if len < TWO_BYTES.into() => bytes.push(short_header(tag, len)),
        len => bytes.extend_from_slice(&header(tag, len)),
    }
    copy(bytes, source, payload);
}

/// Adds a part of `source`. Copying a fixed size and dropping the excess is much quicker than a call to `memcpy`.
#[inline(always)]
pub fn copy(bytes: &mut Vec<u8>, source: &[u8], part: Range<usize>) {
    let len = part.end - part.start;
    match source[part.start..].first_chunk::<32>() {
        Some(chunk) if len <= chunk.len() => {
            let end = bytes.len() + len;
            bytes.extend_from_slice(chunk);
            bytes.truncate(end);
        }
        _ => bytes.extend_from_slice(&source[part]),
    }
}

pub fn pack(tag: Tag, payload: &[u8]) -> Vec<u8> {
    [&header(tag, payload.len()), payload].concat()
}

pub fn apply(value: &mut Box<[u8]>, place: &[usize], change: &Change) {
    let mut bytes = std::mem::take(value).into_vec();
    apply_at(&mut bytes, 0, place, change);
    *value = bytes.into();
}

fn apply_at(bytes: &mut Vec<u8>, at: usize, place: &[usize], change: &Change) {
    let ((mut tag, Range { start, end }), old_len) = (locate(bytes, at), bytes.len());
    let span = |bytes: &[u8], values: Range<usize>| {
        let first = skip(bytes, start, values.start);
        first..skip(bytes, first, values.len())
    };
    match (place, change) {
        (&[position, ref rest @ ..], _) => {
            let child = skip(bytes, start, if tag == Tag::Object { 2 * position + 1 } else { position });
            apply_at(bytes, child, rest, change);
        }
        (_, Change::Replace(value)) => return splice(bytes, at..end, &value.bytes),
        (_, Change::Number(number)) => {
            return number.with_packed(|tag, payload| put(bytes, at..end, tag, payload));
        }
        (_, &Change::Boolean(holds)) => return put(bytes, at..end, Tag::Word, boolean(holds)),
        (_, Change::Append(text)) => {
            tag = if tag == Tag::Plain { Tag::of_string(text) } else { tag };
            splice(bytes, end..end, text);
        }
        (_, &Change::Insert(position, elements)) => {
            let gap = span(bytes, position..position);
            splice(bytes, gap, payload(&elements.bytes));
        }
        (_, Change::Remove(positions)) => drop(bytes.drain(span(bytes, positions.clone()))),
        (_, Change::Keep(positions)) => {
            let kept = span(bytes, positions.clone());
            bytes.drain(kept.end..end);
            bytes.drain(start..kept.start);
        }
        (_, Change::AddMember(name, value)) => {
            splice(
                bytes,
                end..end,
                &[&header(Tag::of_string(name), name.len()), *name, &value.bytes].concat(),
            );
        }
        (_, Change::RemoveMember(position)) => {
            let member = span(bytes, 2 * position..2 * position + 2);
            let starts =
                std::iter::successors(Some(member.end), |&at| (at < end).then(|| skip(bytes, at, 2)));
            let last = starts.filter(|&at| at < end).last().unwrap_or(end);
            bytes[member.end..end].rotate_right(end - last);
            bytes.drain(member);
        }
    }
    if bytes.len() != old_len {
        let len = end - start + bytes.len() - old_len;
        splice(bytes, at..start, &header(tag, len));
    }
}

/// Replaces a value with one whose payload is short.
fn put(bytes: &mut Vec<u8>, old: Range<usize>, tag: Tag, payload: &[u8]) {
    let mut value = [short_header(tag, payload.len()); TWO_BYTES as usize];
    value[1..=payload.len()].copy_from_slice(payload);
    splice(bytes, old, &value[..=payload.len()]);
}

/// Takes no more room than it needs. The allocator's size classes make repeated growth linear.
fn splice(bytes: &mut Vec<u8>, old: Range<usize>, new: &[u8]) {
    if new.len() != old.len() {
        let (old_len, new_len) = (bytes.len(), bytes.len() - old.len() + new.len());
        bytes.reserve_exact(new_len.saturating_sub(old_len));
        bytes.resize(old_len.max(new_len), 0);
        bytes.copy_within(old.end..old_len, old.start + new.len());
        bytes.truncate(new_len);
    }
    bytes[old.start..][..new.len()].copy_from_slice(new);
}
