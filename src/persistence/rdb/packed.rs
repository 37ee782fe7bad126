//! The containers in which Redis packs small collections into one RDB string: the listpack, the intset,
//! and the older ziplist and zipmap. Each is checked whole and split into elements that borrow from it.

use super::error::{Error, Result};
use crate::memory;
use crate::value::list::Element;

const END: u8 = 0xff;
const LISTPACK_HEADER_BYTES: usize = 6;
/// A header's count of elements when there are too many to count in it.
const UNCOUNTED: u16 = u16::MAX;

#[derive(Clone, Copy)]
pub enum Packing {
    Listpack,
    Intset,
    Ziplist,
    Zipmap,
}

impl Packing {
    pub fn unpack(self, bytes: &[u8]) -> Result<Vec<Element<'_>>> {
        let cursor = Cursor(bytes);
        let (elements, complaint) = match self {
            Self::Listpack => (cursor.listpack(), "a listpack is malformed"),
            Self::Intset => (cursor.intset(), "an intset is malformed"),
            Self::Ziplist => (cursor.ziplist(), "a ziplist is malformed"),
            Self::Zipmap => (cursor.zipmap(), "a zipmap is malformed"),
        };
        let may_lack_room = || bytes.len() * size_of::<Element>() > memory::free_bytes();
        elements.ok_or_else(|| if may_lack_room() { Error::OutOfMemory } else { Error::Damaged(complaint) })
    }
}

/// Fails if there is no memory for it. An element may take a dozen times the bytes that it was stored in.
#[inline]
fn push<'a>(elements: &mut Vec<Element<'a>>, element: Element<'a>) -> Option<()> {
    let has_room =
        elements.len() < elements.capacity() || 2 * size_of_val(&**elements) < memory::free_bytes();
    has_room.then(|| elements.push(element))
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn byte(&mut self) -> Option<usize> {
        self.0.split_off_first().map(|&byte| byte.into())
    }

    /// A little-endian number of `width` bytes.
    fn unsigned(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    fn signed(&mut self, width: usize) -> Option<Element<'a>> {
        Some(Element::Integer(sign_extend(self.unsigned(width)?, 8 * width)))
    }

    fn string(&mut self, length: usize) -> Option<Element<'a>> {
        self.take(length).map(Element::new)
    }

    /// Reads a 16-bit count, then as many elements, then the closing byte.
    fn counted(mut self, mut next: impl FnMut(&mut Self) -> Option<Element<'a>>) -> Option<Vec<Element<'a>>> {
        let count = self.unsigned(2)?;
        let mut elements = Vec::with_capacity(count.min(self.0.len()));
        while self.0 != [END] {
            push(&mut elements, next(&mut self)?)?;
        }
        (count == elements.len() || count == usize::from(UNCOUNTED)).then_some(elements)
    }

    fn listpack(mut self) -> Option<Vec<Element<'a>>> {
        (self.0.len() == self.unsigned(4)?).then_some(())?;
        self.counted(|cursor| {
            let before = cursor.0.len();
            let element = cursor.listpack_element()?;
            let size = before - cursor.0.len();
            // Up to 8.0, Redis padded the largest size of each width with a zero.
            let padding = usize::from(cursor.0.first() == Some(&0));
            let trailer = cursor.take(padding + trailer_bytes(size))?;
            (trailer.iter().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)) == size)
                .then_some(element)
        })
    }

    fn listpack_element(&mut self) -> Option<Element<'a>> {
        let first = self.byte()?;
        let length = match first {
            0x00..0x80 => return Some(Element::Integer(first as i64)),
            0xc0..0xe0 => return Some(Element::Integer(sign_extend(first << 8 | self.byte()?, 13))),
            0xf1..=0xf3 => return self.signed(first - 0xf1 + 2),
            0xf4 => return self.signed(8),
            0x80..0xc0 => first & 0x3f,
            0xe0..0xf0 => (first & 0x0f) << 8 | self.byte()?,
            0xf0 => self.unsigned(4)?,
            _ => return None,
        };
        self.string(length)
    }

    fn ziplist(mut self) -> Option<Vec<Element<'a>>> {
        (self.0.len() == self.unsigned(4)?).then_some(())?;
        let _last_offset = self.take(4)?;
        let mut previous_size = 0;
        self.counted(|cursor| {
            let before = cursor.0.len();
            (cursor.zip_length()? == previous_size).then_some(())?;
            let element = cursor.ziplist_element()?;
            previous_size = before - cursor.0.len();
            Some(element)
        })
    }

    fn ziplist_element(&mut self) -> Option<Element<'a>> {
        let first = self.byte()?;
        let length = match first {
            0xf1..=0xfd => return Some(Element::Integer(first as i64 - 0xf1)),
            0xfe => return self.signed(1),
            0xc0 => return self.signed(2),
            0xf0 => return self.signed(3),
            0xd0 => return self.signed(4),
            0xe0 => return self.signed(8),
            0x00..0x40 => first,
            0x40..0x80 => (first & 0x3f) << 8 | self.byte()?,
            0x80..0xc0 => u32::from_be_bytes(self.take(4)?.try_into().ok()?) as usize,
            _ => return None,
        };
        self.string(length)
    }

    fn zip_length(&mut self) -> Option<usize> {
        match self.byte()? {
            0xff => None,
            0xfe => self.unsigned(4),
            length => Some(length),
        }
    }

    fn zipmap(mut self) -> Option<Vec<Element<'a>>> {
        let (pairs, mut elements) = (self.byte()?, Vec::new());
        while self.0 != [END] {
            let length = self.zip_length()?;
            push(&mut elements, self.string(length)?)?;
            let (length, padding) = (self.zip_length()?, self.byte()?);
            push(&mut elements, self.string(length)?)?;
            self.take(padding)?;
        }
        (pairs >= 0xfe || 2 * pairs == elements.len()).then_some(elements)
    }

    fn intset(mut self) -> Option<Vec<Element<'a>>> {
        let (width, count) = (self.unsigned(4)?, self.unsigned(4)?);
        (matches!(width, 2 | 4 | 8) && width * count == self.0.len()).then_some(())?;
        let mut elements = Vec::new();
        (0..count).try_for_each(|_| push(&mut elements, self.signed(width)?)).map(|()| elements)
    }
}

/// Splits elements into records of `N`, such as a field and its value.
pub fn records<'a, 'b, const N: usize>(elements: &'b [Element<'a>]) -> Result<&'b [[Element<'a>; N]]> {
    match elements.as_chunks() {
        (records, []) => Ok(records),
        _ => Err(Error::Damaged("a container ends in the middle of a record")),
    }
}

pub fn integer(element: Element) -> Result<i64> {
    match element {
        Element::Integer(integer) => Ok(integer),
        Element::Text(_) => Err(Error::Damaged("text stands where an integer should")),
    }
}

fn sign_extend(value: usize, bits: usize) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

/// Each listpack element is followed by its size, seven bits a byte.
fn trailer_bytes(size: usize) -> usize {
    size.ilog2() as usize / 7 + 1
}

/// Builds listpacks in Redis's layout, one after another.
pub struct ListpackWriter {
    bytes: Vec<u8>,
    count: usize,
}

impl Default for ListpackWriter {
    fn default() -> Self {
        Self { bytes: vec![0; LISTPACK_HEADER_BYTES], count: 0 }
    }
}

impl ListpackWriter {
    pub fn integer(&mut self, integer: i64) {
        let bytes = integer.to_le_bytes();
        match integer {
            0..0x80 => self.push(&bytes[..1], &[]),
            -0x1000..0x1000 => self.push(&[0xc0 | bytes[1] & 0x1f, bytes[0]], &[]),
            -0x8000..0x8000 => self.push(&[0xf1], &bytes[..2]),
            -0x80_0000..0x80_0000 => self.push(&[0xf2], &bytes[..3]),
            -0x8000_0000..0x8000_0000 => self.push(&[0xf3], &bytes[..4]),
            _ => self.push(&[0xf4], &bytes),
        }
    }

    pub fn element(&mut self, element: Element) {
        let string = match element {
            Element::Integer(integer) => return self.integer(integer),
            Element::Text(string) => string,
        };
        let [a, b, c, d] = (string.len() as u32).to_le_bytes();
        match string.len() {
            ..0x40 => self.push(&[0x80 | a], string),
            0x40..0x1000 => self.push(&[0xe0 | b, a], string),
            _ => self.push(&[0xf0, a, b, c, d], string),
        }
    }

    /// Hands the finished listpack to `use_it`, and starts the next.
    pub fn finish<T>(&mut self, use_it: impl FnOnce(&[u8]) -> T) -> T {
        self.bytes.push(END);
        let (size, count) = (self.bytes.len() as u32, u16::try_from(self.count).unwrap_or(UNCOUNTED));
        self.bytes[..4].copy_from_slice(&size.to_le_bytes());
        self.bytes[4..LISTPACK_HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        let answer = use_it(&self.bytes);
        self.bytes.truncate(LISTPACK_HEADER_BYTES);
        self.count = 0;
        answer
    }

    fn push(&mut self, head: &[u8], body: &[u8]) {
        self.bytes.extend_from_slice(head);
        self.bytes.extend_from_slice(body);
        let size = head.len() + body.len();
        let last = trailer_bytes(size) - 1;
        self.bytes.push((size >> (7 * last)) as u8);
        self.bytes.extend((0..last).rev().map(|group| (size >> (7 * group)) as u8 | 0x80));
        self.count += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::{Element, ListpackWriter, Packing};

    #[test]
    fn a_listpack_reads_back_at_every_width() {
        let text = vec![b'x'; 17_000];
        let integers = (0..63).flat_map(|bit| [(1 << bit) - 1, 1 << bit, -(1 << bit), -(1 << bit) - 1]);
        let strings = [0, 63, 64, 125, 126, 4095, 4096, 16_377, 16_378, 16_379].map(|length| &text[..length]);
        let elements: Vec<_> = integers.map(Element::Integer).chain(strings.map(Element::Text)).collect();
        let mut writer = ListpackWriter::default();
        for &element in &elements {
            writer.element(element);
        }
        writer.finish(|bytes| assert_eq!(Packing::Listpack.unpack(bytes).unwrap(), elements));
    }

    #[test]
    fn containers_are_read_whole_or_refused() {
        let samples: [(_, &[u8]); 4] = [
            (Packing::Listpack, b"\x0d\0\0\0\x02\0\x817\x02\xdf\xfe\x02\xff"),
            (Packing::Intset, b"\x02\0\0\0\x02\0\0\0\x07\0\xfe\xff"),
            (Packing::Ziplist, b"\x11\0\0\0\x0d\0\0\0\x02\0\0\x017\x03\xfe\xfe\xff"),
            (Packing::Zipmap, b"\x01\x017\x02\x01-2?\xff"),
        ];
        for (packing, bytes) in samples {
            assert_eq!(packing.unpack(bytes).unwrap(), [7, -2].map(Element::Integer));
            assert!((0..bytes.len()).all(|length| packing.unpack(&bytes[..length]).is_err()));
            assert!(packing.unpack(&[bytes, b"\xff"].concat()).is_err());
        }
    }
}
