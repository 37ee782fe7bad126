//! The two annotation lines around each write to the AOF. Other servers pass over them.
//!
//! ```text
//! #CRC:27:1c2f09ab     the length and the CRC-32C of the commands
//! *3 $3 SET ...        the commands of one step
//! #                    the trailer
//! ```
//! The header comes first so that a wrong length among the commands cannot hide it. The trailer guards the
//! header's own length: a write that claims too many bytes runs into it, which a torn write never does.

use std::io::Write;

use crc_fast::CrcAlgorithm::Crc32Iscsi;

pub const TRAILER: &[u8] = b"#\r\n";
const TAG: &str = "#CRC";

pub struct Header {
    bytes: [u8; 40],
    len: usize,
}

impl Header {
    pub fn of(commands: &[u8]) -> Self {
        let mut bytes = [0; 40];
        let mut rest = &mut bytes[..];
        write!(rest, "{TAG}:{}:{:08x}\r\n", commands.len(), crc_fast::checksum(Crc32Iscsi, commands))
            .expect("the longest header fits");
        Self { len: 40 - rest.len(), bytes }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Either the tag or the fields tell a header, so that no changed byte makes it another server's annotation.
    pub(super) fn resembles(line: &[u8]) -> bool {
        line.starts_with(TAG.as_bytes()) || Self::length_in(line).is_some()
    }

    pub(super) fn length_in(line: &[u8]) -> Option<usize> {
        let (rest, checksum) = str::from_utf8(line).ok()?.trim_end().rsplit_once(':')?;
        let (_tag, length) = rest.rsplit_once(':')?;
        length.parse().ok().filter(|_| checksum.len() == 8)
    }
}
