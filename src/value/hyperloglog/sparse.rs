//! Registers as runs of equal rank.
//!
//! ```text
//! 00llllll            1 to 64 zeros
//! 01llllll llllllll   1 to 16,384 zeros
//! 1rrrrrll            1 to 4 registers of rank 1 to 32
//! ```

use std::ops::Range;

use super::{HEADER_LEN, REGISTERS, SketchError};

const MAX_RANK: u8 = 32;
const MAX_RANKED_LEN: usize = 4;
const MAX_SHORT_ZEROS: usize = 64;

#[derive(Clone, Copy)]
struct Run {
    rank: u8,
    len: usize,
}

impl Run {
    /// The first run of `bytes`, and its size.
    #[inline]
    fn decode(bytes: &[u8]) -> Option<(Self, usize)> {
        match *bytes {
            [byte @ 0x80..=0xff, ..] => {
                Some((Self { rank: (byte >> 2 & 31) + 1, len: short_len(byte).into() }, 1))
            }
            [byte @ 0..0x40, ..] => Some((Self { rank: 0, len: short_len(byte).into() }, 1)),
            [high, low, ..] => {
                Some((Self { rank: 0, len: usize::from(u16::from_be_bytes([high & 63, low])) + 1 }, 2))
            }
            _ => None,
        }
    }

    fn encode(self) -> impl Iterator<Item = u8> {
        let [high, low] = (self.len.saturating_sub(1) as u16).to_be_bytes();
        let (bytes, size) = match (self.rank, self.len) {
            (_, 0) => ([0, 0], 0),
            (0, ..=MAX_SHORT_ZEROS) => ([low, 0], 1),
            (0, _) => ([0x40 | high, low], 2),
            (rank, _) => ([0x80 | (rank - 1) << 2 | low, 0], 1),
        };
        bytes.into_iter().take(size)
    }
}

#[inline(always)]
fn short_len(byte: u8) -> u8 {
    (byte & if byte < 0x80 { 63 } else { 3 }) + 1
}

pub fn for_each_run(mut runs: &[u8], mut visit: impl FnMut(Range<usize>, u8)) -> Result<(), SketchError> {
    let mut start = 0;
    while let Some((run, size)) = Run::decode(runs).filter(|(run, _)| start + run.len <= REGISTERS) {
        visit(start..start + run.len, run.rank);
        start += run.len;
        runs = &runs[size..];
    }
    if runs.is_empty() && start == REGISTERS { Ok(()) } else { Err(SketchError::Corrupt) }
}

pub fn validate(runs: &[u8]) -> Result<(), SketchError> {
    let last = find(runs, REGISTERS - 1)?;
    let ends_there = last.bytes.end == runs.len() && last.first_index + last.run.len == REGISTERS;
    ends_there.then_some(()).ok_or(SketchError::Corrupt)
}

struct Found {
    run: Run,
    first_index: usize,
    bytes: Range<usize>,
    previous_at: usize,
}

/// The run that holds a register.
fn find(runs: &[u8], index: usize) -> Result<Found, SketchError> {
    const BLOCK: usize = 16;
    let (mut at, mut previous_at, mut first_index) = (0, 0, 0);
    loop {
        // A block of one-byte runs is summed in a few vector instructions.
        if let Some(block) = runs[at..].first_chunk::<BLOCK>()
            && !block.iter().fold(false, |long, byte| long | (byte >> 6 == 1))
            && let len = block.iter().map(|&byte| u32::from(short_len(byte))).sum::<u32>() as usize
            && first_index + len <= index
        {
            (previous_at, at, first_index) = (at + BLOCK - 1, at + BLOCK, first_index + len);
            continue;
        }
        let block_end = at + BLOCK;
        while at < block_end {
            let (run, size) = Run::decode(&runs[at..]).ok_or(SketchError::Corrupt)?;
            if index < first_index + run.len {
                return Ok(Found { run, first_index, bytes: at..at + size, previous_at });
            }
            (previous_at, at, first_index) = (at, at + size, first_index + run.len);
        }
    }
}

/// Returns whether the register rose, or `None` if that needs the dense form.
pub fn raise(
    sketch: &mut Vec<u8>,
    index: usize,
    rank: u8,
    max_bytes: usize,
) -> Result<Option<bool>, SketchError> {
    let Found { run, first_index, bytes, previous_at } = find(&sketch[HEADER_LEN..], index)?;
    if rank <= run.rank {
        return Ok(Some(false));
    }
    if rank > MAX_RANK {
        return Ok(None);
    }
    let before = index - first_index;
    let pieces = [Run { len: before, ..run }, Run { rank, len: 1 }, Run { len: run.len - before - 1, ..run }];
    let mut encoded = [0; 5];
    let size = encoded
        .iter_mut()
        .zip(pieces.into_iter().flat_map(Run::encode))
        .map(|(slot, byte)| *slot = byte)
        .count();
    if size > bytes.len() && sketch.len() + size - bytes.len() > max_bytes {
        return Ok(None);
    }
    sketch.splice(HEADER_LEN + bytes.start..HEADER_LEN + bytes.end, encoded[..size].iter().copied());
    join_neighbours(sketch, HEADER_LEN + previous_at);
    Ok(Some(true))
}

/// Joins equal runs among the three new ones and one on each side.
fn join_neighbours(sketch: &mut Vec<u8>, mut at: usize) {
    for _ in 0..5 {
        let Some((run, size)) = Run::decode(&sketch[at..]) else { return };
        match Run::decode(&sketch[at + size..]) {
            Some((next, _))
                if run.rank > 0 && next.rank == run.rank && run.len + next.len <= MAX_RANKED_LEN =>
            {
                sketch[at] += next.len as u8;
                sketch.remove(at + 1);
            }
            _ => at += size,
        }
    }
}

/// Appends the runs of registers that all came from sparse sketches.
pub fn encode(mut registers: &[u8], sketch: &mut Vec<u8>) {
    while let Some(&rank) = registers.first() {
        let len = match rank {
            0 => leading_zeros(registers),
            _ => registers.iter().take(MAX_RANKED_LEN).take_while(|&&other| other == rank).count(),
        };
        sketch.extend(Run { rank, len }.encode());
        registers = &registers[len..];
    }
}

fn leading_zeros(registers: &[u8]) -> usize {
    let whole = 16 * registers.as_chunks::<16>().0.iter().take_while(|block| **block == [0; 16]).count();
    whole + registers[whole..].iter().take_while(|&&rank| rank == 0).count()
}
