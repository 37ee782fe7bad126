//! A filter in the pieces of SCANDUMP and LOADCHUNK: a header, then the bytes of its layers, end to end.

use super::{Refusal, Room};

const CHUNK_BYTES: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum BadChunk {
    BeforeStart,
    PastEnd,
    AcrossLayers,
}

/// The header has cursor 1, and a chunk has 1 more than the offset of its end.
pub trait Chunked: Sized {
    fn header(&self) -> Vec<u8>;

    /// A filter whose layers are all zeros.
    fn from_header(header: &[u8], room: Room) -> Result<Self, Refusal>;

    fn tables(&self) -> impl Iterator<Item = &[u8]>;

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut [u8]>;

    fn chunk_after(&self, cursor: usize) -> Option<&[u8]> {
        let rest = from_offset(self.tables(), cursor.checked_sub(1)?).map(|(table, at)| &table[at..])?;
        Some(&rest[..rest.len().min(CHUNK_BYTES)])
    }

    fn load_chunk(&mut self, cursor: usize, chunk: &[u8]) -> Result<(), BadChunk> {
        let offset = cursor.checked_sub(1 + chunk.len()).ok_or(BadChunk::BeforeStart)?;
        let (table, at) = from_offset(self.tables_mut(), offset).ok_or(BadChunk::PastEnd)?;
        table.get_mut(at..at + chunk.len()).ok_or(BadChunk::AcrossLayers)?.copy_from_slice(chunk);
        Ok(())
    }
}

/// The table that holds the byte at `offset`, and where.
fn from_offset<T: AsRef<[u8]>>(tables: impl Iterator<Item = T>, mut offset: usize) -> Option<(T, usize)> {
    for table in tables {
        match offset.checked_sub(table.as_ref().len()) {
            Some(further) => offset = further,
            None => return Some((table, offset)),
        }
    }
    None
}

/// Takes the next field of a header.
pub(super) fn field<const N: usize>(header: &mut &[u8]) -> Result<[u8; N], Refusal> {
    let (field, rest) = header.split_first_chunk().ok_or(Refusal::Damaged)?;
    *header = rest;
    Ok(*field)
}
