//! Byte strings packed one after another in a single allocation, for collections small enough to search in full.
//!
//! ```text
//! | mark and count: 4 | length | bytes | length | bytes | ...
//! ```
//! A length is one byte, or 254 and two more, or 255 and four more. Among bare `Entries` there may also be integers: one
//! of the eight bytes below those, and then 1 to 8 bytes.

use std::ops::Range;

use super::simd::{leading_word, prefetch_slice};

const HEADER: usize = size_of::<u32>();
const MARK: u32 = 1 << 31;
const LONG: u8 = u8::MAX;
const MEDIUM: u8 = LONG - 1;
const INTEGER: u8 = MEDIUM - size_of::<i64>() as u8;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listpack(Box<[u8]>);

impl Listpack {
    #[inline]
    pub fn len(&self) -> usize {
        (self.header() & !MARK) as usize
    }

    /// A bit that means what the owner wants it to, and outlasts every `splice`.
    #[inline]
    pub fn is_marked(&self) -> bool {
        self.header() & MARK != 0
    }

    /// The pack must have had an entry.
    pub fn mark(&mut self) {
        self.set_header(self.header() | MARK);
    }

    #[inline]
    fn header(&self) -> u32 {
        self.0.first_chunk().map_or(0, |&header| u32::from_ne_bytes(header))
    }

    fn set_header(&mut self, header: u32) {
        self.0[..HEADER].copy_from_slice(&header.to_ne_bytes());
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.len()
    }

    /// The offset past the last entry.
    #[inline]
    pub fn end(&self) -> usize {
        self.0.len().max(HEADER)
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_slice(&self.0);
    }

    #[inline]
    pub fn iter(&self) -> Entries<'_> {
        self.iter_from(HEADER)
    }

    #[inline]
    pub fn iter_from(&self, offset: usize) -> Entries<'_> {
        Entries::at(&self.0, offset)
    }

    pub fn push(&mut self, entries: &[&[u8]]) {
        self.splice(self.end()..self.end(), 0, entries);
    }

    /// Replaces the `removed` entries that lie between two offsets with `entries`.
    pub fn splice(&mut self, span: Range<usize>, removed: usize, entries: &[&[u8]]) {
        let header = self.header() - removed as u32 + entries.len() as u32;
        let room = resize_span(&mut self.0, span, entries.iter().map(|entry| framed_len(entry)).sum());
        entries.iter().fold(0, |offset, entry| write_entry(room, offset, entry));
        self.set_header(header);
    }
}

/// Makes a span of an exact allocation `len` bytes long, and returns it to be written. It may start past the end.
#[inline]
pub fn resize_span(exact: &mut Box<[u8]>, span: Range<usize>, len: usize) -> &mut [u8] {
    let old_end = exact.len().max(span.end);
    let new_end = old_end - span.len() + len;
    let mut bytes = std::mem::take(exact).into_vec();
    bytes.reserve_exact(new_end.saturating_sub(bytes.len()));
    bytes.resize(new_end.max(old_end), 0);
    bytes.copy_within(span.end..old_end, span.start + len);
    bytes.truncate(new_end);
    *exact = bytes.into_boxed_slice();
    &mut exact[span.start..][..len]
}

impl<E: AsRef<[u8]>> FromIterator<E> for Listpack {
    fn from_iter<I: IntoIterator<Item = E>>(entries: I) -> Self {
        let (mut bytes, mut count) = (Vec::with_capacity(256), 0_u32);
        bytes.resize(HEADER, 0);
        for entry in entries {
            let offset = bytes.len();
            bytes.resize(offset + framed_len(entry.as_ref()), 0);
            write_entry(&mut bytes, offset, entry.as_ref());
            count += 1;
        }
        bytes[..HEADER].copy_from_slice(&count.to_ne_bytes());
        Self(bytes.into_boxed_slice())
    }
}

#[inline]
pub fn framed_len(entry: &[u8]) -> usize {
    let length_bytes = match entry.len() {
        len if len < INTEGER.into() => 0,
        len if len <= u16::MAX.into() => size_of::<u16>(),
        _ => size_of::<u32>(),
    };
    1 + length_bytes + entry.len()
}

/// Returns the offset past the entry.
#[inline]
pub fn write_entry(bytes: &mut [u8], offset: usize, entry: &[u8]) -> usize {
    let end = offset + framed_len(entry);
    let (length, content) = bytes[offset..end].split_at_mut(end - offset - entry.len());
    match length {
        [short] => *short = entry.len() as u8,
        [tag, rest @ ..] => {
            *tag = if rest.len() == size_of::<u16>() { MEDIUM } else { LONG };
            rest.copy_from_slice(&entry.len().to_le_bytes()[..rest.len()]);
        }
        [] => unreachable!("every entry has a length"),
    }
    content.copy_from_slice(entry);
    end
}

/// Puts the sign in the lowest bit, so that a number near zero has few bytes.
#[inline]
fn zigzag(integer: i64) -> u64 {
    (integer << 1 ^ integer >> 63).cast_unsigned()
}

#[inline]
pub fn integer_len(integer: i64) -> usize {
    2 + (zigzag(integer) | 1).ilog2() as usize / 8
}

/// Returns the offset past the integer.
#[inline]
pub fn write_integer(bytes: &mut [u8], offset: usize, integer: i64) -> usize {
    let width = integer_len(integer) - 1;
    bytes[offset] = INTEGER + width as u8 - 1;
    bytes[offset + 1..][..width].copy_from_slice(&zigzag(integer).to_le_bytes()[..width]);
    offset + 1 + width
}

#[derive(Clone)]
pub struct Entries<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Entries<'a> {
    /// The entries that `write_entry` has put in `bytes` from `offset` on.
    #[inline]
    pub fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, offset }
    }

    #[inline(always)]
    pub fn next_with_span(&mut self) -> Option<(&'a [u8], Range<usize>)> {
        let start = self.offset;
        Some((self.next()?, start..self.offset))
    }

    /// Takes the next entry if it is an integer. Where there may be one, this comes before `next`.
    #[inline(always)]
    pub fn next_integer(&mut self) -> Option<i64> {
        let tag = *self.bytes.get(self.offset)?;
        if !(INTEGER..MEDIUM).contains(&tag) {
            return None;
        }
        self.offset += 1;
        let zigzag = leading_word(self.next_unframed(usize::from(tag - INTEGER) + 1));
        Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// Takes bytes that were stored without their length.
    #[inline(always)]
    pub fn next_unframed(&mut self, len: usize) -> &'a [u8] {
        self.offset += len;
        &self.bytes[self.offset - len..self.offset]
    }

    /// Where the next entry starts, for `splice`.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (start, len) = match *self.bytes.get(self.offset)? {
            short @ ..MEDIUM => (self.offset + 1, usize::from(short)),
            MEDIUM => {
                (self.offset + 3, u16::from_le_bytes(*self.bytes[self.offset + 1..].first_chunk()?).into())
            }
            LONG => {
                (self.offset + 5, u32::from_le_bytes(*self.bytes[self.offset + 1..].first_chunk()?) as usize)
            }
        };
        self.offset = start + len;
        Some(&self.bytes[start..self.offset])
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::Listpack;

    #[test]
    fn splices_like_a_vector() {
        let mut rng = SmallRng::seed_from_u64(1);
        let (mut pack, mut model) = (Listpack::default(), Vec::<Vec<u8>>::new());
        for step in 0..3000 {
            let start = rng.random_range(0..=model.len());
            let end = rng.random_range(start..=model.len().min(start + 3));
            let entry = vec![
                step as u8;
                if step % 100 == 0 {
                    65_535 + step / 100 % 2
                } else {
                    [0, 1, 245, 246, 254, 255, 300][step % 7]
                }
            ];
            let added = vec![&entry[..]; rng.random_range(0..3)];
            let offset = |index| {
                let mut entries = pack.iter();
                entries.by_ref().take(index).for_each(drop);
                entries.offset()
            };
            pack.splice(offset(start)..offset(end), end - start, &added);
            model.splice(start..end, added.iter().map(|entry| entry.to_vec()));
            assert!(pack.len() == model.len() && pack.iter().eq(&model));
            assert_eq!(pack, model.iter().collect());
        }
    }
}
