//! How scores are ordered and stored.

use std::ops::Bound;

use ordered_float::NotNan;

/// A score on its way into a set. What is stored is therefore never NaN, and is handed out as a plain `f64`.
pub type Score = NotNan<f64>;

/// An integer that orders as the score does, and is the same for -0 and 0.
///
/// Negative scores are negated, not inverted, so that round numbers keep their trailing zero bits.
#[inline]
pub fn key_of(score: f64) -> u64 {
    const ZERO: u64 = 1 << 63;
    let magnitude = score.abs().to_bits();
    if score < 0.0 { ZERO - magnitude } else { ZERO + magnitude }
}

/// An interval of scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScoreRange {
    start_key: u64,
    end_key: u64,
}

impl ScoreRange {
    pub fn new(min: Bound<Score>, max: Bound<Score>) -> Self {
        let start_key = match min.map(f64::from) {
            Bound::Unbounded | Bound::Included(f64::NEG_INFINITY) => 0,
            Bound::Included(score) => key_of(score),
            Bound::Excluded(score) => key_of(score) + 1,
        };
        let end_key = match max.map(f64::from) {
            Bound::Unbounded | Bound::Included(f64::INFINITY) => u64::MAX,
            Bound::Included(score) => key_of(score) + 1,
            Bound::Excluded(score) => key_of(score),
        };
        Self { start_key, end_key }
    }

    pub fn up_to(max: Score) -> Self {
        Self::new(Bound::Unbounded, Bound::Included(max))
    }

    /// The keys at which it starts and ends, or `None` for an open end, which needs no search.
    #[inline]
    pub(super) fn edges(self) -> [Option<u64>; 2] {
        [(self.start_key > 0).then_some(self.start_key), (self.end_key < u64::MAX).then_some(self.end_key)]
    }
}

/// The bytes that a stored score takes. Most scores are small integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    #[default]
    I8 = 1,
    I16 = 2,
    I32 = 4,
    F64 = 8,
}

impl Width {
    /// The narrowest that gives `score` back bit for bit.
    #[inline]
    pub fn of(score: f64) -> Self {
        let integer = score as i32;
        match integer {
            _ if f64::from(integer).to_bits() != score.to_bits() => Self::F64,
            -0x80..0x80 => Self::I8,
            -0x8000..0x8000 => Self::I16,
            _ => Self::I32,
        }
    }

    #[inline]
    pub fn bytes(self) -> usize {
        self as usize
    }

    /// Reads the score at the start of `from`.
    #[inline]
    pub fn read(self, from: &[u8]) -> f64 {
        match self {
            Self::I8 => i8::from_le_bytes(leading(from)).into(),
            Self::I16 => i16::from_le_bytes(leading(from)).into(),
            Self::I32 => i32::from_le_bytes(leading(from)).into(),
            Self::F64 => f64::from_le_bytes(leading(from)),
        }
    }

    /// Writes a score that fits this width at the start of `to`.
    #[inline]
    pub fn write(self, score: f64, to: &mut [u8]) {
        match self {
            Self::I8 => to[..1].copy_from_slice(&(score as i8).to_le_bytes()),
            Self::I16 => to[..2].copy_from_slice(&(score as i16).to_le_bytes()),
            Self::I32 => to[..4].copy_from_slice(&(score as i32).to_le_bytes()),
            Self::F64 => to[..8].copy_from_slice(&score.to_le_bytes()),
        }
    }
}

#[inline]
pub fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("the field was written whole")
}
