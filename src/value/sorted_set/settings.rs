//! How one sorted set orders and holds its scores.

use super::Direction;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    pub tiebreak: Tiebreak,
    pub scores: ScoreKind,
}

/// Where a member that gets a score goes among those that have it. Snapshots hold these numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tiebreak {
    #[default]
    Name = 0,
    /// Below them all.
    FirstHigh = 1,
    /// Above them all.
    FirstLow = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ScoreKind {
    #[default]
    Double = 0,
    Int64 = 1,
}

impl Settings {
    /// Whether Redis could hold such a set.
    #[inline]
    pub fn is_default(self) -> bool {
        self == Self::default()
    }
}

impl Tiebreak {
    pub const ALL: [Self; 3] = [Self::Name, Self::FirstHigh, Self::FirstLow];

    pub fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::FirstHigh => "firsthigh",
            Self::FirstLow => "firstlow",
        }
    }

    /// Members that are read in this direction, and added one by one, keep their order.
    pub fn arrival_order(self) -> Direction {
        if self == Self::FirstHigh { Direction::Descending } else { Direction::Ascending }
    }
}

impl ScoreKind {
    pub const ALL: [Self; 2] = [Self::Double, Self::Int64];

    pub fn name(self) -> &'static str {
        match self {
            Self::Double => "double",
            Self::Int64 => "int64",
        }
    }
}
