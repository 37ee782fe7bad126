//! Valkey's compressed snapshots: an envelope of seven bytes, then the snapshot as one frame of LZ4 or Zstandard.

use std::io::{self, Read};

use lz4_flex::frame::FrameDecoder;
use ruzstd::decoding::StreamingDecoder;

use super::error::{Error, Result, ensure};

/// The start of the envelope, with its version.
pub const MAGIC: &[u8] = b"VCS\x01";
const ENVELOPE_BYTES: usize = 7;
const LZ4: [u8; 4] = 0x184d_2204_u32.to_le_bytes();
const ZSTANDARD: [u8; 4] = 0xfd2f_b528_u32.to_le_bytes();

/// A snapshot's bytes, whether or not they are stored compressed.
pub enum Source<R: Read> {
    Plain(R),
    Lz4(FrameDecoder<R>),
    Zstandard(Box<StreamingDecoder<R, ruzstd::decoding::FrameDecoder>>),
}

pub fn open(mut stored: impl Read) -> Result<Source<impl Read>> {
    let mut start = Vec::new();
    (&mut stored).take((ENVELOPE_BYTES + LZ4.len()) as u64).read_to_end(&mut start)?;
    let is_compressed = start.starts_with(MAGIC);
    let frame = start.split_off(if is_compressed { ENVELOPE_BYTES.min(start.len()) } else { 0 });
    let (is_lz4, is_zstandard) = (frame == LZ4, frame == ZSTANDARD);
    let stored = io::Cursor::new(frame).chain(stored);
    if !is_compressed {
        Ok(Source::Plain(stored))
    } else if is_lz4 {
        Ok(Source::Lz4(FrameDecoder::new(stored)))
    } else if is_zstandard {
        Ok(Source::Zstandard(StreamingDecoder::new(stored).map_err(io::Error::other)?.into()))
    } else {
        Err(Error::Damaged("it is compressed, but with neither LZ4 nor Zstandard"))
    }
}

impl<R: Read> Source<R> {
    pub fn is_compressed(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }

    /// Reads a frame's end, whose checksum takes the place of the snapshot's.
    pub fn finish(mut self) -> Result<()> {
        if self.is_compressed() {
            ensure(self.read(&mut [0])? == 0, "more follows its end")?;
        }
        let Self::Zstandard(frame) = self else { return Ok(()) };
        let frame = frame.into_frame_decoder();
        let is_wrong =
            frame.get_checksum_from_data().is_some_and(|sum| Some(sum) != frame.get_calculated_checksum());
        if is_wrong { Err(Error::Checksum) } else { Ok(()) }
    }
}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(stored) => stored.read(buffer),
            Self::Lz4(frame) => frame.read(buffer),
            Self::Zstandard(frame) => frame.read(buffer),
        }
    }
}
