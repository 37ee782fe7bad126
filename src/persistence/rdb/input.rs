//! Reads RDB's lengths, strings and numbers through one large buffer, checksumming it a block at a time.
//!
//! No length is believed: memory grows only as the bytes that it promised arrive.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};

use crc_fast::Digest;

use super::error::{Error, Result, ensure};
use super::format::{checksum, prefix};
use super::lzf;
use crate::memory;

const BLOCK_BYTES: usize = 256 << 10;
/// What a source of unknown size is taken to hold, when room is reserved for a collection.
const ASSUMED_BYTES: u64 = 64 << 20;

pub struct Input<'a> {
    /// With the checksum of the bytes before the buffer's first. None if the buffer has them all.
    source: Option<(&'a mut dyn Read, Box<Digest>)>,
    size: Option<u64>,
    buffer: Cow<'a, [u8]>,
    /// The unread bytes are `buffer[start..end]`.
    start: usize,
    end: usize,
    /// How many bytes came before the buffer's first.
    passed: u64,
    /// The last string, if it was stored as a number or compressed.
    decoded: Vec<u8>,
    max_inflated_bytes: usize,
}

impl<'a> Input<'a> {
    pub fn new(source: &'a mut dyn Read, size: Option<u64>) -> Self {
        let block_bytes = size.map_or(BLOCK_BYTES, |size| size.clamp(1, BLOCK_BYTES as u64) as usize);
        let source = Some((source, Box::new(checksum())));
        Self { source, size, buffer: vec![0; block_bytes].into(), ..Self::of(&[], usize::MAX) }
    }

    /// Reads `bytes` where they lie, and refuses compressed strings that would grow past `max_inflated_bytes`.
    pub fn of(bytes: &'a [u8], max_inflated_bytes: usize) -> Self {
        Self {
            source: None,
            size: Some(bytes.len() as u64),
            buffer: bytes.into(),
            start: 0,
            end: bytes.len(),
            passed: 0,
            decoded: Vec::new(),
            max_inflated_bytes,
        }
    }

    pub fn offset(&self) -> u64 {
        self.passed + self.start as u64
    }

    /// The checksum of everything read so far.
    pub fn checksum(&self) -> u64 {
        let mut digest = self.source.as_ref().map_or_else(checksum, |(_, digest)| **digest);
        digest.update(&self.buffer[..self.start]);
        digest.finalize()
    }

    /// The room to reserve for `count` items of at least `item_bytes` each: no more than the rest could hold.
    pub fn room_for(&self, count: u64, item_bytes: u64) -> usize {
        let rest = self.size.map_or(ASSUMED_BYTES, |size| size.saturating_sub(self.offset()));
        count.min(rest / item_bytes) as usize
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        let start = self.advance(count)?;
        Ok(&self.buffer[start..start + count])
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| Error::Truncated)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn time_ms(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    pub fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_from(first)
    }

    #[inline]
    pub fn string(&mut self) -> Result<&[u8]> {
        match self.byte()? {
            first @ ..prefix::LENGTH_14 => self.bytes(first.into()),
            first => self.long_or_encoded_string(first),
        }
    }

    /// Reads a string that must outlive the next read.
    #[inline]
    pub fn string_into(&mut self, target: &mut Vec<u8>) -> Result<()> {
        target.clear();
        target.extend_from_slice(self.string()?);
        Ok(())
    }

    fn long_or_encoded_string(&mut self, first: u8) -> Result<&[u8]> {
        let integer = match first {
            prefix::INTEGER_8 => i8::from_le_bytes(self.array()?).into(),
            prefix::INTEGER_16 => i16::from_le_bytes(self.array()?).into(),
            prefix::INTEGER_32 => i32::from_le_bytes(self.array()?),
            prefix::LZF => return self.compressed_string(),
            _ => return self.length_from(first).and_then(|length| self.bytes(length as usize)),
        };
        self.decoded.clear();
        self.decoded.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
        Ok(&self.decoded)
    }

    fn compressed_string(&mut self) -> Result<&[u8]> {
        let (stored, length) = (self.length()? as usize, self.length()? as usize);
        self.check_inflated(length)?;
        let start = self.advance(stored)?;
        lzf::decompress(&self.buffer[start..start + stored], length, &mut self.decoded)
            .ok_or(Error::Damaged("a compressed string is malformed"))?;
        Ok(&self.decoded)
    }

    /// Fails unless a few bytes may be inflated to a string this long.
    pub fn check_inflated(&self, length: usize) -> Result<()> {
        ensure(length <= self.max_inflated_bytes, "a string is too long")?;
        // It is inflated, then copied. A snapshot has to load if it can, so it may use the whole limit.
        let room = if self.source.is_some() { memory::free_bytes() / 2 } else { memory::most_buffer_bytes() };
        if length > room { Err(Error::OutOfMemory) } else { Ok(()) }
    }

    fn length_from(&mut self, first: u8) -> Result<u64> {
        Ok(match first {
            ..prefix::LENGTH_14 => first.into(),
            prefix::LENGTH_14..prefix::LENGTH_32 => {
                u16::from_be_bytes([first - prefix::LENGTH_14, self.byte()?]).into()
            }
            prefix::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            prefix::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(Error::Damaged("a length is malformed")),
        })
    }

    /// Passes over `count` bytes, and returns where they lie in the buffer.
    #[inline]
    fn advance(&mut self, count: usize) -> Result<usize> {
        if self.end - self.start < count {
            self.fill(count)?;
        }
        self.start += count;
        Ok(self.start - count)
    }

    #[cold]
    fn fill(&mut self, count: usize) -> Result<()> {
        if self.size.is_some_and(|size| count as u64 > size.saturating_sub(self.offset())) {
            return Err(Error::Truncated);
        }
        let passed = self.offset();
        let ((source, digest), buffer) =
            (self.source.as_mut().ok_or(Error::Truncated)?, self.buffer.to_mut());
        digest.update(&buffer[..self.start]);
        buffer.copy_within(self.start..self.end, 0);
        (self.passed, self.start, self.end) = (passed, 0, self.end - self.start);
        while self.end < count {
            if self.end == buffer.len() {
                buffer.resize(count.min(2 * self.end), 0);
            }
            match source.read(&mut buffer[self.end..]) {
                Ok(0) => return Err(Error::Truncated),
                Ok(read) => self.end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
