//! Registers as runs of equal rank.
//!
//! ```text
//! 00llllll            1 to 64 zeros
//! 01llllll llllllll   1 to 16,384 zeros
//! 1rrrrrll            1 to 4 registers of rank 1 to 32
//! ```

use std::ops::Range;

use super::{HEADER_LEN, REGISTERS, SketchError};
use crate::collections::simd::{equal_bytes, set_bits};

const MAX_RANK: u8 = 32;
const MAX_RANKED_LEN: usize = 4;
const MAX_SHORT_ZEROS: usize = 64;
/// How many bytes a search passes over at once.
const BLOCK: usize = 16;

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
            [high, low, ..] => Some((Self { rank: 0, len: long_len(high, low) }, 2)),
            _ => None,
        }
    }

    /// Two bytes, and how many of them it takes.
    #[inline]
    fn encode(self) -> ([u8; 2], usize) {
        let [high, low] = (self.len.saturating_sub(1) as u16).to_be_bytes();
        match (self.rank, self.len) {
            (_, 0) => ([0, 0], 0),
            (0, ..=MAX_SHORT_ZEROS) => ([low, 0], 1),
            (0, _) => ([0x40 | high, low], 2),
            (rank, _) => ([0x80 | (rank - 1) << 2 | low, 0], 1),
        }
    }
}

#[inline(always)]
fn short_len(byte: u8) -> u8 {
    (byte & if byte < 0x80 { 63 } else { 3 }) + 1
}

#[inline(always)]
fn long_len(high: u8, low: u8) -> usize {
    usize::from(u16::from_be_bytes([high & 63, low])) + 1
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
    let (mut at, mut previous_at, mut first_index) = (0, 0, 0);
    while let Some(block) = runs[at..].first_chunk()
        && let (len, size, last_at) = measure(block)
        && first_index + len <= index
    {
        (previous_at, at, first_index) = (at + last_at, at + size, first_index + len);
    }
    loop {
        let (run, size) = Run::decode(&runs[at..]).ok_or(SketchError::Corrupt)?;
        if index < first_index + run.len {
            return Ok(Found { run, first_index, bytes: at..at + size, previous_at });
        }
        (previous_at, at, first_index) = (at, at + size, first_index + run.len);
    }
}

/// The registers in the runs that lie wholly in a block, the bytes that they take, and where the last starts.
#[inline(always)]
fn measure(block: &[u8; BLOCK]) -> (usize, usize, usize) {
    const EVEN: u32 = 0x5555;
    // As if every run took one byte, which is a few vector instructions. The others are then corrected.
    let mut len = block.iter().map(|&byte| u32::from(short_len(byte))).sum::<u32>() as usize;
    let marked = u32::from(equal_bytes(&block.map(|byte| byte & 0xc0), 0x40));
    if marked == 0 {
        return (len, BLOCK, BLOCK - 1);
    }
    // A second byte may look like a first. So in a row of marked bytes, every other one starts a run.
    // Adding a row's lowest bit clears the row, which picks out the rows that start at an even place.
    let even_rows = marked & !(marked + (marked & !(marked << 1) & EVEN));
    let firsts = marked & (even_rows ^ !EVEN);
    let size = BLOCK - (firsts >> (BLOCK - 1)) as usize;
    for at in set_bits(firsts.into()) {
        len -= usize::from(short_len(block[at]));
        if let Some(&low) = block.get(at + 1) {
            len = len - usize::from(short_len(low)) + long_len(block[at], low);
        }
    }
    (len, size, size - 1 - (firsts >> (size - 2) & 1) as usize)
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
    let (mut encoded, mut size) = ([0; 6], 0);
    for piece in pieces {
        let (bytes, len) = piece.encode();
        encoded[size..][..2].copy_from_slice(&bytes);
        size += len;
    }
    if size > bytes.len() && sketch.len() + size - bytes.len() > max_bytes {
        return Ok(None);
    }
    replace(sketch, HEADER_LEN + bytes.start..HEADER_LEN + bytes.end, &encoded[..size]);
    join_neighbours(sketch, HEADER_LEN + previous_at);
    Ok(Some(true))
}

/// `Vec::splice`, without its iterators and without doubling the allocation.
fn replace(sketch: &mut Vec<u8>, old: Range<usize>, new: &[u8]) {
    let (old_len, new_len) = (sketch.len(), sketch.len() - old.len() + new.len());
    if new_len > sketch.capacity() {
        sketch.reserve_exact(new_len / 4);
    }
    sketch.resize(new_len.max(old_len), 0);
    sketch.copy_within(old.end..old_len, old.start + new.len());
    sketch.truncate(new_len);
    sketch[old.start..][..new.len()].copy_from_slice(new);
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
        let (bytes, size) = Run { rank, len }.encode();
        sketch.extend(bytes.into_iter().take(size));
        registers = &registers[len..];
    }
}

fn leading_zeros(registers: &[u8]) -> usize {
    let whole = 16 * registers.as_chunks::<16>().0.iter().take_while(|block| **block == [0; 16]).count();
    whole + registers[whole..].iter().take_while(|&&rank| rank == 0).count()
}
