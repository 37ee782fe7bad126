//! How scores are ordered, converted and stored.

use ordered_float::{FloatIsNan, NotNan};

use super::ScoreKind;

/// The key of zero, of either kind.
const ZERO_KEY: u64 = 1 << 63;

/// All the scores of a set are of one kind, and only such scores compare. -0 equals 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Score {
    Double(NotNan<f64>),
    Int64(i64),
}

/// A score, or a result, that the kind of score in use cannot hold.
#[derive(Debug, PartialEq, Eq)]
pub struct Inexact;

impl TryFrom<f64> for Score {
    type Error = FloatIsNan;

    #[inline]
    fn try_from(number: f64) -> Result<Self, FloatIsNan> {
        NotNan::new(number).map(Self::Double)
    }
}

impl Score {
    /// NaN counts as 0, as it does in a union.
    #[inline(always)]
    pub fn double(number: f64) -> Self {
        Self::Double(NotNan::new(number).unwrap_or_default())
    }

    #[inline(always)]
    pub fn kind(self) -> ScoreKind {
        match self {
            Self::Double(_) => ScoreKind::Double,
            Self::Int64(_) => ScoreKind::Int64,
        }
    }

    /// The nearest double.
    #[inline(always)]
    pub fn as_double(self) -> f64 {
        match self {
            Self::Double(number) => *number,
            Self::Int64(number) => number as f64,
        }
    }

    /// The least integer that is not below it, or else the greatest.
    pub fn ceil(self) -> i64 {
        match self {
            Self::Double(number) => number.ceil() as i64,
            Self::Int64(number) => number,
        }
    }

    /// A score of this kind that is as near as need be.
    #[inline(always)]
    pub fn rounded_to(self, kind: ScoreKind) -> Self {
        match kind {
            ScoreKind::Double => Self::double(self.as_double()),
            ScoreKind::Int64 => Self::Int64(self.ceil()),
        }
    }

    /// The same number, as a score of this kind.
    pub fn exactly_as(self, kind: ScoreKind) -> Result<Self, Inexact> {
        let converted = self.rounded_to(kind);
        let is_exact = match (self, converted) {
            // Compared as an `i64`, 2^63 would pass for the integer below it.
            (Self::Double(double), Self::Int64(integer)) | (Self::Int64(integer), Self::Double(double)) => {
                double.fract() == 0.0 && *double as i128 == integer.into()
            }
            _ => true,
        };
        if is_exact { Ok(converted) } else { Err(Inexact) }
    }

    /// `None` if integers overflow, or infinities cancel.
    #[inline]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Int64(ours), Self::Int64(theirs)) => ours.checked_add(theirs).map(Self::Int64),
            _ => (self.as_double() + other.as_double()).try_into().ok(),
        }
    }

    /// An integer that orders as the score does.
    ///
    /// Negative doubles are negated, not inverted, so that round numbers keep their trailing zero bits.
    #[inline(always)]
    pub(super) fn key(self) -> u64 {
        match self {
            Self::Double(number) if *number < 0.0 => ZERO_KEY - number.abs().to_bits(),
            Self::Double(number) => ZERO_KEY + number.abs().to_bits(),
            Self::Int64(number) => number as u64 ^ ZERO_KEY,
        }
    }

    #[inline(always)]
    pub fn to_le_bytes(self) -> [u8; 8] {
        match self {
            Self::Double(number) => number.to_le_bytes(),
            Self::Int64(number) => number.to_le_bytes(),
        }
    }
}

/// A place among scores, where a range starts or ends. Its number may be of either kind, whatever the set's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScoreEdge {
    // A `Score` taken apart, which leaves room for the flag in two words.
    bytes: [u8; 8],
    kind: ScoreKind,
    is_after: bool,
}

impl ScoreEdge {
    #[inline(always)]
    pub fn before(score: Score) -> Self {
        Self { bytes: score.to_le_bytes(), kind: score.kind(), is_after: false }
    }

    #[inline(always)]
    pub fn after(score: Score) -> Self {
        Self { is_after: true, ..Self::before(score) }
    }

    /// The least key beyond it among scores of `kind`: 0 if all are beyond it, and `None` if none can be.
    #[inline]
    pub(super) fn key(self, kind: ScoreKind) -> Option<u64> {
        let score = Width::Full.read(self.kind, &self.bytes);
        let least = match (kind, score, self.is_after) {
            (ScoreKind::Double, _, is_after) => {
                return match (score.as_double(), is_after) {
                    (f64::NEG_INFINITY, false) => Some(0),
                    (f64::INFINITY, true) => None,
                    (number, _) => Some(Score::double(number).key() + u64::from(is_after)),
                };
            }
            (_, Score::Int64(number), is_after) => i128::from(number) + i128::from(is_after),
            (_, Score::Double(number), false) => number.ceil() as i128,
            (_, Score::Double(number), true) => (number.floor() as i128).saturating_add(1),
        };
        least.max(i64::MIN.into()).try_into().ok().map(|least| Score::Int64(least).key())
    }
}

/// An interval of scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScoreRange {
    pub start: ScoreEdge,
    pub end: ScoreEdge,
}

impl ScoreRange {
    /// Both are included.
    pub fn between(min: Score, max: Score) -> Self {
        Self { start: ScoreEdge::before(min), end: ScoreEdge::after(max) }
    }

    pub fn up_to(max: Score) -> Self {
        Self::between(Score::double(f64::NEG_INFINITY), max)
    }
}

/// The bytes that a stored score takes. Most scores are small integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    #[default]
    I8 = 1,
    I16 = 2,
    I32 = 4,
    Full = 8,
}

impl Width {
    /// The narrowest that gives `score` back bit for bit.
    #[inline]
    pub fn of(score: Score) -> Self {
        let integer = narrowed(score);
        match integer {
            _ if widened(integer, score.kind()).to_le_bytes() != score.to_le_bytes() => Self::Full,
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
    #[inline(always)]
    pub fn read(self, kind: ScoreKind, from: &[u8]) -> Score {
        match (self, kind) {
            (Self::I8, _) => widened(i8::from_le_bytes(leading(from)).into(), kind),
            (Self::I16, _) => widened(i16::from_le_bytes(leading(from)).into(), kind),
            (Self::I32, _) => widened(i32::from_le_bytes(leading(from)), kind),
            (Self::Full, ScoreKind::Double) => Score::double(f64::from_le_bytes(leading(from))),
            (Self::Full, ScoreKind::Int64) => Score::Int64(i64::from_le_bytes(leading(from))),
        }
    }

    /// Writes a score that fits this width at the start of `to`.
    #[inline]
    pub fn write(self, score: Score, to: &mut [u8]) {
        match self {
            Self::I8 => to[..1].copy_from_slice(&(narrowed(score) as i8).to_le_bytes()),
            Self::I16 => to[..2].copy_from_slice(&(narrowed(score) as i16).to_le_bytes()),
            Self::I32 => to[..4].copy_from_slice(&narrowed(score).to_le_bytes()),
            Self::Full => to[..8].copy_from_slice(&score.to_le_bytes()),
        }
    }
}

#[inline(always)]
fn narrowed(score: Score) -> i32 {
    match score {
        Score::Double(number) => *number as i32,
        Score::Int64(number) => number as i32,
    }
}

#[inline(always)]
fn widened(integer: i32, kind: ScoreKind) -> Score {
    match kind {
        ScoreKind::Double => Score::Double(integer.into()),
        ScoreKind::Int64 => Score::Int64(integer.into()),
    }
}

#[inline]
pub fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("the field was written whole")
}
