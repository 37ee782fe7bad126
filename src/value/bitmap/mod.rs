//! A string seen as bits. Bit 0 is the highest of the first byte, and zeros lie past the end.

mod combine;
mod field;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use combine::Operation;
pub use field::{Field, Overflow};

use super::vectorized::vectorized;
use crate::collections::simd::{CACHE_LINE, prefetch};

/// How many bytes a loop over a long string takes at once: a few vectors.
const BLOCK: usize = 256;

#[inline]
pub fn get(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & (0x80 >> (offset % 8)) != 0)
}

/// Sets a bit that lies within `bytes`, and returns what it was.
#[inline]
pub fn replace(bytes: &mut [u8], offset: usize, bit: bool) -> bool {
    let old = get(bytes, offset);
    bytes[offset / 8] ^= u8::from(old != bit) << (7 - offset % 8);
    old
}

/// How many of `bits`, which lie within `bytes`, are set.
pub fn count(bytes: &[u8], bits: Range<usize>) -> usize {
    let (head, whole, tail) = split_at_bytes(bits);
    let whole = &bytes[whole];
    let in_whole_bytes = vectorized(
        #[inline(always)]
        || {
            let (blocks, rest) = whole.as_chunks::<BLOCK>();
            let mut lanes = [0; CACHE_LINE / 8];
            for (index, block) in blocks.iter().enumerate() {
                prefetch_ahead(whole, index * BLOCK);
                for line in block.as_chunks::<CACHE_LINE>().0 {
                    for (lane, word) in lanes.iter_mut().zip(line.as_chunks().0) {
                        *lane += ones(word);
                    }
                }
            }
            let (words, rest) = rest.as_chunks();
            let in_words: usize = lanes.into_iter().chain(words.iter().map(ones)).sum();
            in_words + rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>()
        },
    );
    in_whole_bytes + head.chain(tail).filter(|&offset| get(bytes, offset)).count()
}

#[inline(always)]
fn ones(word: &[u8; 8]) -> usize {
    u64::from_ne_bytes(*word).count_ones() as usize
}

/// The first of `bits`, which lie within `bytes`, that equals `bit`.
pub fn position(bytes: &[u8], bits: Range<usize>, bit: bool) -> Option<usize> {
    let (head, whole, tail) = split_at_bytes(bits);
    let find = |mut bits: Range<usize>| bits.find(|&offset| get(bytes, offset) == bit);
    let filler = if bit { 0 } else { u8::MAX };
    find(head)
        .or_else(|| {
            let index = whole.start + first_other_than(filler, &bytes[whole])?;
            Some(8 * index + (bytes[index] ^ filler).leading_zeros() as usize)
        })
        .or_else(|| find(tail))
}

fn first_other_than(filler: u8, bytes: &[u8]) -> Option<usize> {
    let (blocks, _) = bytes.as_chunks::<BLOCK>();
    let skipped = vectorized(
        #[inline(always)]
        || {
            let mut skipped = 0;
            for block in blocks {
                if block.iter().fold(0, |others, byte| others | (byte ^ filler)) != 0 {
                    break;
                }
                skipped += BLOCK;
            }
            skipped
        },
    );
    let words = bytes[skipped..].as_chunks::<8>().0;
    let skipped = skipped + 8 * words.iter().take_while(|word| **word == [filler; 8]).count();
    Some(skipped + bytes[skipped..].iter().position(|&byte| byte != filler)?)
}

/// Fetches a block some way past `start`. The processor alone stops at the end of each page, and does not keep
/// up with several strings.
#[inline(always)]
fn prefetch_ahead(bytes: &[u8], start: usize) {
    if let Some(ahead) = bytes.get(start + 4 * BLOCK..start + 5 * BLOCK) {
        (0..BLOCK / CACHE_LINE).for_each(|line| prefetch(&ahead[line * CACHE_LINE]));
    }
}

/// The bits before the first whole byte, the whole bytes, and the bits after them.
fn split_at_bytes(bits: Range<usize>) -> (Range<usize>, Range<usize>, Range<usize>) {
    let whole = bits.start.div_ceil(8)..bits.end / 8;
    if whole.is_empty() {
        return (bits, 0..0, 0..0);
    }
    (bits.start..8 * whole.start, whole.clone(), 8 * whole.end..bits.end)
}
