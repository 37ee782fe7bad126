//! Bitwise operations on whole strings. The result is built a few vectors at a time, so that every source
//! streams from memory at once and each byte of the result is written once.

use super::{BLOCK, prefetch_ahead};
use crate::value::vectorized::vectorized;

type Block = [u8; BLOCK];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    And,
    Or,
    Xor,
    Not,
    /// In the first source and in no other.
    Diff,
    /// Not in the first source, but in some other.
    Diff1,
    /// In the first source and in some other.
    AndOr,
    /// In exactly one source.
    One,
}

impl Operation {
    /// The result is as long as the longest source.
    pub fn apply(self, first: &[u8], others: Vec<&[u8]>) -> Vec<u8> {
        let len = others.iter().fold(first.len(), |len, other| len.max(other.len()));
        let common_len = others.iter().fold(first.len(), |len, other| len.min(other.len()));
        let sources = Sources { first, others, len: if self == Self::And { common_len } else { len } };
        let mut result = match self {
            Self::And => sources.fold(|ours, _, theirs| (ours & theirs, 0), |ours, _| ours),
            Self::Or => sources.fold(|ours, _, theirs| (ours | theirs, 0), |ours, _| ours),
            Self::Xor => sources.fold(|ours, _, theirs| (ours ^ theirs, 0), |ours, _| ours),
            Self::Not => sources.against_union(|first, _| !first),
            Self::Diff => sources.against_union(|first, union| first & !union),
            Self::Diff1 => sources.against_union(|first, union| !first & union),
            Self::AndOr => sources.against_union(|first, union| first & union),
            Self::One => {
                sources.fold(|any, many, theirs| (any | theirs, many | any & theirs), |any, many| any & !many)
            }
        };
        result.reserve_exact(len - result.len());
        result.resize(len, 0);
        result
    }
}

struct Sources<'a> {
    first: &'a [u8],
    others: Vec<&'a [u8]>,
    len: usize,
}

impl Sources<'_> {
    fn against_union(self, finish: impl Fn(u8, u8) -> u8) -> Vec<u8> {
        self.fold(|first, union, theirs| (first, union | theirs), finish)
    }

    /// Each place has two bytes of state, which start as the first source's and zero. `step` takes in a
    /// byte of each other source that reaches its block, and `finish` makes the result.
    fn fold(mut self, step: impl Fn(u8, u8, u8) -> (u8, u8), finish: impl Fn(u8, u8) -> u8) -> Vec<u8> {
        vectorized(
            #[inline(always)]
            move || {
                let (mut result, mut padded) = (Vec::with_capacity(self.len), [0; BLOCK]);
                // Two or three sources need no blocks for as long as all last, and a plain loop is faster.
                let take_in = |(main, side), &theirs| step(main, side, theirs);
                let states = self.first.iter().map(|&ours| (ours, 0));
                match self.others[..] {
                    [a] => {
                        let states = states.zip(a).map(|(state, a)| take_in(state, a));
                        result.extend(states.map(|(main, side)| finish(main, side)));
                    }
                    [a, b] => {
                        let states =
                            states.zip(a).zip(b).map(|((state, a), b)| take_in(take_in(state, a), b));
                        result.extend(states.map(|(main, side)| finish(main, side)));
                    }
                    _ => {}
                }
                for start in (result.len()..self.len).step_by(BLOCK) {
                    let (mut main, mut side) = (*block_at(self.first, start, &mut padded), [0; BLOCK]);
                    let mut has_spent_source = false;
                    for other in &self.others {
                        let theirs = block_at(other, start, &mut padded);
                        for at in 0..BLOCK {
                            (main[at], side[at]) = step(main[at], side[at], theirs[at]);
                        }
                        has_spent_source |= other.len() <= start;
                    }
                    if has_spent_source {
                        self.others.retain(|other| other.len() > start);
                    }
                    for at in 0..BLOCK {
                        main[at] = finish(main[at], side[at]);
                    }
                    match self.len - start {
                        BLOCK.. => result.extend_from_slice(&main),
                        left => result.extend_from_slice(&main[..left]),
                    }
                }
                result
            },
        )
    }
}

/// Zeros lie past the end.
#[inline(always)]
fn block_at<'a>(source: &'a [u8], start: usize, padded: &'a mut Block) -> &'a Block {
    let rest = source.get(start..).unwrap_or_default();
    prefetch_ahead(rest, 0);
    if let Some(block) = rest.first_chunk() {
        return block;
    }
    *padded = [0; BLOCK];
    padded[..rest.len()].copy_from_slice(rest);
    padded
}
