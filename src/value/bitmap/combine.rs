//! Bitwise operations on whole strings. The result is built a block at a time, so that it stays in the
//! nearest cache while each source passes over it.

use super::vectorized;

const BLOCK: usize = 8192;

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
    pub fn apply(self, first: &[u8], mut others: Vec<&[u8]>) -> Vec<u8> {
        let len = others.iter().fold(first.len(), |len, other| len.max(other.len()));
        let common_len = others.iter().fold(first.len(), |len, other| len.min(other.len()));
        let computed_len = if self == Self::And { common_len } else { len };
        let mut result = Vec::with_capacity(len);
        let mut scratch = Vec::new();
        for start in (0..computed_len).step_by(BLOCK) {
            let end = computed_len.min(start + BLOCK);
            others.retain(|other| other.len() > start);
            result.extend_from_slice(&first[start.min(first.len())..end.min(first.len())]);
            result.resize(end, 0);
            let others = others.iter().map(|other| &other[start..end.min(other.len())]);
            self.apply_to_block(&mut result[start..], others, &mut scratch);
        }
        result.resize(len, 0);
        result
    }

    fn apply_to_block<'a>(
        self,
        block: &mut [u8],
        others: impl Iterator<Item = &'a [u8]>,
        scratch: &mut Vec<u8>,
    ) {
        match self {
            Self::And => others.for_each(|other| fold(block, other, |ours, theirs| ours & theirs)),
            Self::Or => others.for_each(|other| fold(block, other, |ours, theirs| ours | theirs)),
            Self::Xor => others.for_each(|other| fold(block, other, |ours, theirs| ours ^ theirs)),
            Self::Diff => others.for_each(|other| fold(block, other, |ours, theirs| ours & !theirs)),
            Self::Not => fold(block, &[0; BLOCK], |ours, _| !ours),
            Self::Diff1 | Self::AndOr => {
                let union = zeroed(scratch, block.len());
                others.for_each(|other| fold(union, other, |ours, theirs| ours | theirs));
                let flip = if self == Self::Diff1 { u8::MAX } else { 0 };
                fold(block, union, |ours, theirs| (ours ^ flip) & theirs);
            }
            Self::One => {
                let seen = zeroed(scratch, block.len());
                seen.copy_from_slice(block);
                others.for_each(|other| keep_unique(block, seen, other));
            }
        }
    }
}

fn zeroed(scratch: &mut Vec<u8>, len: usize) -> &mut [u8] {
    scratch.clear();
    scratch.resize(len, 0);
    scratch
}

fn fold(block: &mut [u8], other: &[u8], operator: impl Fn(u8, u8) -> u8) {
    vectorized(
        #[inline(always)]
        move || {
            for (ours, &theirs) in block.iter_mut().zip(other) {
                *ours = operator(*ours, theirs);
            }
        },
    );
}

fn keep_unique(unique: &mut [u8], seen: &mut [u8], other: &[u8]) {
    vectorized(
        #[inline(always)]
        || {
            for ((unique, seen), &other) in unique.iter_mut().zip(seen).zip(other) {
                *unique = *unique & !other | other & !*seen;
                *seen |= other;
            }
        },
    );
}
