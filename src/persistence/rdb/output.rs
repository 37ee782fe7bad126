//! Writes RDB's lengths, strings and numbers through one large buffer, checksumming it a block at a time.

use std::io::{self, Write};

use crc_fast::Digest;

use super::format::prefix;
use super::lzf::Compressor;
use crate::text::parse_integer;

const BLOCK_BYTES: usize = 256 << 10;
const MIN_COMPRESSED_BYTES: usize = 21;
/// Room for what ends a payload, so that a long string is not moved for it.
const TRAILER_BYTES: usize = 10;

/// Only strings can be large, so only writing one drains the buffer, and only that can fail.
pub struct Output<'a> {
    /// With the checksum of what it has had. Without one, everything stays in the buffer.
    sink: Option<(&'a mut dyn Write, &'a mut Digest)>,
    buffer: Vec<u8>,
    compressor: Option<Compressor>,
}

impl<'a> Output<'a> {
    pub fn in_memory(compress: bool) -> Self {
        Self { sink: None, buffer: Vec::with_capacity(128), compressor: compress.then(Compressor::default) }
    }

    pub fn to(sink: &'a mut dyn Write, digest: &'a mut Digest, compress: bool) -> Self {
        Self { sink: Some((sink, digest)), ..Self::in_memory(compress) }
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.buffer.push(byte);
    }

    #[inline]
    pub fn array<const N: usize>(&mut self, bytes: [u8; N]) {
        self.buffer.extend_from_slice(&bytes);
    }

    pub fn time_ms(&mut self, time_ms: i64) {
        self.array(time_ms.to_le_bytes());
    }

    #[inline]
    pub fn length(&mut self, length: u64) {
        match length {
            ..0x40 => self.byte(length as u8),
            0x40..0x4000 => self.array([prefix::LENGTH_14 | (length >> 8) as u8, length as u8]),
            0x4000..=0xffff_ffff => self.prefixed(prefix::LENGTH_32, (length as u32).to_be_bytes()),
            _ => self.prefixed(prefix::LENGTH_64, length.to_be_bytes()),
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.length(count as u64);
    }

    #[inline]
    pub fn string(&mut self, string: &[u8]) -> io::Result<()> {
        if string.len() >= MIN_COMPRESSED_BYTES {
            return self.long_string(string);
        }
        if let Some(integer) = parse_integer(string).and_then(|integer| i32::try_from(integer).ok()) {
            return self.short_integer(integer);
        }
        self.count(string.len());
        self.bytes(string)
    }

    /// Writes the string that spells `integer`.
    pub fn integer(&mut self, integer: i64) -> io::Result<()> {
        match i32::try_from(integer) {
            Ok(integer) => self.short_integer(integer),
            Err(_) => self.string(itoa::Buffer::new().format(integer).as_bytes()),
        }
    }

    /// What has not gone to the sink.
    pub fn into_rest(self) -> Vec<u8> {
        self.buffer
    }

    fn short_integer(&mut self, integer: i32) -> io::Result<()> {
        if let Ok(integer) = i8::try_from(integer) {
            self.prefixed(prefix::INTEGER_8, integer.to_le_bytes());
        } else if let Ok(integer) = i16::try_from(integer) {
            self.prefixed(prefix::INTEGER_16, integer.to_le_bytes());
        } else {
            self.prefixed(prefix::INTEGER_32, integer.to_le_bytes());
        }
        self.bytes(&[])
    }

    fn prefixed<const N: usize>(&mut self, prefix: u8, bytes: [u8; N]) {
        self.byte(prefix);
        self.array(bytes);
    }

    fn long_string(&mut self, string: &[u8]) -> io::Result<()> {
        let mut compressor = self.compressor.take();
        let compressed = compressor.as_mut().and_then(|compressor| compressor.compress(string));
        if let Some(compressed) = compressed {
            self.byte(prefix::LZF);
            self.count(compressed.len());
        }
        self.count(string.len());
        let stored = compressed.unwrap_or(string);
        self.buffer.reserve(stored.len().min(BLOCK_BYTES) + TRAILER_BYTES);
        let written = self.bytes(stored);
        self.compressor = compressor;
        written
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.buffer.len() + bytes.len() > BLOCK_BYTES {
            return self.drain_with(bytes);
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    #[cold]
    fn drain_with(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some((sink, digest)) = &mut self.sink else {
            self.buffer.extend_from_slice(bytes);
            return Ok(());
        };
        for block in [&self.buffer, bytes] {
            digest.update(block);
            sink.write_all(block)?;
        }
        self.buffer.clear();
        Ok(())
    }
}
