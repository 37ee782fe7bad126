//! A stretch of pattern with no star in it, and the search for its first place in a name.

use memchr::memmem;

use crate::collections::simd::are_equal;

/// Up to this many comparisons, trying each place in turn is the fastest search.
const MAX_NAIVE_WORK: usize = 1 << 16;
/// How many starting places the bit-parallel search sifts at a time.
const WINDOW: usize = 4096;

#[derive(Clone, Copy, Debug, Default)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    pub fn complement(self) -> Self {
        Self(self.0.map(|word| !word))
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }
}

/// Matches exactly one byte.
#[derive(Clone, Debug)]
pub enum Atom {
    Byte(u8),
    Any,
    Class(Box<ByteSet>),
}

impl Atom {
    fn matches(&self, byte: u8) -> bool {
        match self {
            Self::Byte(expected) => byte == *expected,
            Self::Any => true,
            Self::Class(set) => set.contains(byte),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Run {
    Literal(Vec<u8>),
    Mixed(Vec<Atom>),
}

impl Default for Run {
    fn default() -> Self {
        Self::Literal(Vec::new())
    }
}

impl Run {
    pub fn push(&mut self, atom: Atom) {
        match (&mut *self, atom) {
            (Self::Literal(bytes), Atom::Byte(byte)) => bytes.push(byte),
            (Self::Literal(bytes), atom) => {
                *self = Self::Mixed(bytes.iter().copied().map(Atom::Byte).chain([atom]).collect());
            }
            (Self::Mixed(atoms), atom) => atoms.push(atom),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Literal(bytes) => bytes.len(),
            Self::Mixed(atoms) => atoms.len(),
        }
    }

    /// `text` is as long as the run.
    #[inline(always)]
    pub fn matches(&self, text: &[u8]) -> bool {
        match self {
            Self::Literal(bytes) => are_equal(bytes, text),
            Self::Mixed(atoms) => atoms.iter().zip(text).all(|(atom, &byte)| atom.matches(byte)),
        }
    }

    /// Where a run that is not empty first matches.
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        let places = (text.len() + 1).checked_sub(self.len())?;
        match self {
            Self::Literal(bytes) => memmem::find(text, bytes),
            Self::Mixed(atoms) if atoms.len() > 8 && atoms.len().saturating_mul(places) > MAX_NAIVE_WORK => {
                (0..places)
                    .step_by(WINDOW)
                    .find_map(|start| Some(start + sift(atoms, &text[start..], WINDOW.min(places - start))?))
            }
            Self::Mixed(_) => text.windows(self.len()).position(|window| self.matches(window)),
        }
    }
}

/// The first of `places` starts where `atoms` match, by the shift-and algorithm on 64 atoms at a time.
fn sift(atoms: &[Atom], text: &[u8], places: usize) -> Option<usize> {
    let mut alive = [true; WINDOW];
    let alive = &mut alive[..places];
    for (index, atoms) in atoms.chunks(64).enumerate() {
        let masks = masks_by_byte(atoms);
        let last = atoms.len() - 1;
        let matched_prefixes = text[index * 64..].iter().scan(0_u64, |state, &byte| {
            *state = (*state << 1 | 1) & masks[usize::from(byte)];
            Some(*state)
        });
        for (alive, matched) in alive.iter_mut().zip(matched_prefixes.skip(last)) {
            *alive &= matched >> last & 1 == 1;
        }
        if !alive.contains(&true) {
            return None;
        }
    }
    alive.iter().position(|&alive| alive)
}

/// For each byte, a bit for each atom that matches it.
fn masks_by_byte(atoms: &[Atom]) -> [u64; 256] {
    let (mut masks, mut any) = ([0; 256], 0);
    for (bit, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Byte(byte) => masks[usize::from(*byte)] |= 1 << bit,
            Atom::Any => any |= 1 << bit,
            Atom::Class(set) => {
                (0..=u8::MAX)
                    .zip(&mut masks)
                    .for_each(|(byte, mask)| *mask |= u64::from(set.contains(byte)) << bit);
            }
        }
    }
    masks.map(|mask| mask | any)
}
