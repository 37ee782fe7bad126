//! The three ways in which a command names a run of members: by index, by score and by name.

use std::ops::Range;

use super::scores::parse_score;
use crate::command::Args;
use crate::resp::CommandError;
use crate::text::{parse_float_loosely, parse_integer};
use crate::value::sorted_set::{Direction, NameEdge, ScoreEdge, ScoreRange, SortedSet, Tiebreak};
use crate::value::{Collection, PrefetchHint};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Index,
    Score,
    Name,
}

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// Both ends are included, and count from the far end if negative.
    Indexes(i64, i64),
    Scores(ScoreRange),
    Names(NameEdge<'a>, NameEdge<'a>),
}

impl<'a> Selection<'a> {
    /// Takes two bounds, the lower first.
    #[inline]
    pub fn take(args: &mut Args<'a>, by: By) -> Result<Self, CommandError> {
        Self::parse(by, args.bytes()?, args.bytes()?)
    }

    /// As in ZRANGE, where REV puts the higher of two scores or names first.
    #[inline(always)]
    pub fn parse_from_to(
        by: By,
        from: &'a [u8],
        to: &'a [u8],
        direction: Direction,
    ) -> Result<Self, CommandError> {
        let (low, high) =
            if by == By::Index || direction == Direction::Ascending { (from, to) } else { (to, from) };
        Self::parse(by, low, high)
    }

    #[inline(always)]
    fn parse(by: By, low: &'a [u8], high: &'a [u8]) -> Result<Self, CommandError> {
        match by {
            By::Index => (parse_integer(low).zip(parse_integer(high)))
                .map(|(start, stop)| Self::Indexes(start, stop))
                .ok_or(CommandError::NotInteger),
            By::Score => score_range(low, high).map(Self::Scores),
            By::Name => name_edge(low, NameEdge::Before, NameEdge::After)
                .zip(name_edge(high, NameEdge::After, NameEdge::Before))
                .map(|(start, end)| Self::Names(start, end))
                .ok_or(CommandError::Err("min or max not valid string range item")),
        }
    }

    /// Indexes count in `direction`. The ranks count from the lowest score, as always.
    #[inline]
    pub fn ranks(self, set: &SortedSet, direction: Direction) -> Result<Range<usize>, CommandError> {
        Ok(match self {
            Self::Indexes(start, stop) => {
                let resolve = |index: i64| if index < 0 { index + set.len() as i64 } else { index };
                let (start, end) = (resolve(start).max(0), resolve(stop).saturating_add(1).max(0));
                direction.window(0..set.len(), start as usize, (end - start).max(0) as usize)
            }
            Self::Scores(range) => set.ranks_by_score(range),
            Self::Names(..) if set.settings().tiebreak != Tiebreak::Name => {
                return Err(CommandError::Err("a range by name needs a sorted set with TIEBREAK NAME"));
            }
            Self::Names(start, end) => set.ranks_by_name(start, end),
        })
    }

    #[inline]
    pub fn hint(self, direction: Direction) -> PrefetchHint<'a> {
        match self {
            Self::Indexes(start, _) => PrefetchHint::Index(start, direction),
            Self::Scores(range) => PrefetchHint::Scores(range),
            Self::Names(..) => PrefetchHint::Start,
        }
    }
}

/// Takes two bounds, the lower first.
pub fn take_score_range(args: &mut Args) -> Result<ScoreRange, CommandError> {
    score_range(args.bytes()?, args.bytes()?)
}

#[inline]
fn score_range(low: &[u8], high: &[u8]) -> Result<ScoreRange, CommandError> {
    let edges = score_edge(low, false).zip(score_edge(high, true));
    edges.map(|(start, end)| ScoreRange { start, end }).ok_or(CommandError::Err("min or max is not a float"))
}

#[inline]
fn score_edge(text: &[u8], is_end: bool) -> Option<ScoreEdge> {
    let excluded = text.strip_prefix(b"(");
    let score = parse_score(excluded.unwrap_or(text), parse_float_loosely)?;
    Some(if is_end == excluded.is_some() { ScoreEdge::before(score) } else { ScoreEdge::after(score) })
}

fn name_edge<'a>(
    text: &'a [u8],
    including: fn(&'a [u8]) -> NameEdge<'a>,
    excluding: fn(&'a [u8]) -> NameEdge<'a>,
) -> Option<NameEdge<'a>> {
    match text {
        b"-" => Some(NameEdge::Lowest),
        b"+" => Some(NameEdge::Highest),
        [b'[', name @ ..] => Some(including(name)),
        [b'(', name @ ..] => Some(excluding(name)),
        _ => None,
    }
}

/// `LIMIT offset count`. A negative offset leaves nothing, and a negative count takes all that is left.
#[derive(Clone, Copy)]
pub struct Limit {
    offset: i64,
    count: i64,
}

impl Limit {
    pub const NONE: Self = Self { offset: 0, count: -1 };

    #[inline]
    pub fn take(args: &mut Args) -> Result<Self, CommandError> {
        if args.len() < 2 {
            return Err(CommandError::Syntax);
        }
        Ok(Self { offset: args.integer()?, count: args.integer()? })
    }

    /// Redis lets a range of indexes have a limit with a count of -1, and ignores it.
    pub fn is_ignorable(self) -> bool {
        self.count == Self::NONE.count
    }

    pub fn offset(self) -> usize {
        self.offset.try_into().unwrap_or(usize::MAX)
    }

    pub fn count(self) -> usize {
        self.count.try_into().unwrap_or(usize::MAX)
    }
}
