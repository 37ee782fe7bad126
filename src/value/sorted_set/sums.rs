//! Sums of scores over a run of ranks, and draws in proportion to scores.

use std::ops::Range;

use rand::{Rng, RngExt};

use super::{Direction, Form, Score, ScoreEdge, ScoreKind, SortedSet};
use crate::collections::skiplist::Sum;
use crate::value::{Collection, Member};

/// From one draw for this many members on, it is quicker to read every score first.
const MEMBERS_A_DRAW: usize = 64;

/// A `Lottery` costs about twice as much as this many uniform draws.
const QUICK_TRIES: usize = 6;

impl From<Score> for Sum {
    #[inline(always)]
    fn from(score: Score) -> Self {
        match score {
            Score::Double(number) => Self::of_double(*number),
            Score::Int64(number) => Self::of_integer(number),
        }
    }
}

impl SortedSet {
    /// `None` if integers overflow, or infinities cancel.
    pub fn sum(&self, ranks: Range<usize>) -> Option<Score> {
        let sum = self.total(ranks);
        match self.settings().scores {
            ScoreKind::Double => sum.double().try_into().ok(),
            ScoreKind::Int64 => sum.integer().try_into().ok().map(Score::Int64),
        }
    }

    /// Draws as a `Lottery` would, but with no sums, and gives up soon if a few scores dwarf the rest. A uniform
    /// draw stands with the chance of its score's share of the highest.
    pub fn try_weighted_draw(&self, rng: &mut impl Rng) -> Option<(Member<'_>, Score)> {
        let highest = self.at(self.len().checked_sub(1)?).1.as_double();
        let has_total = highest > 0.0 && (2.0 * highest * self.len() as f64).is_finite();
        (0..if has_total { QUICK_TRIES } else { 0 }).find_map(|_| {
            self.random(rng).filter(|(_, score)| rng.random::<f64>() < score.as_double() / highest)
        })
    }

    fn total(&self, ranks: Range<usize>) -> Sum {
        match (self.form(), ranks.len()) {
            (_, 0) => Sum::default(),
            (Form::Large(large), _) => large.members().sum(ranks, large.scores().records()),
            (Form::Packed(packed), 1) => packed.score(ranks.start).into(),
            // By halves, so that rounding errors do not grow with the length.
            (Form::Packed(_), len) => {
                self.total(ranks.start..ranks.start + len / 2) + self.total(ranks.start + len / 2..ranks.end)
            }
        }
    }

    /// The first of `ranks` at which the sum so far `is_enough`.
    fn rank_reaching(&self, mut ranks: Range<usize>, is_enough: impl Fn(Sum) -> bool) -> Option<usize> {
        let mut sum = Sum::default();
        match self.form() {
            Form::Large(large) => large.members().rank_reaching(ranks, large.scores().records(), is_enough),
            Form::Packed(packed) => ranks.find(|&rank| {
                sum = sum + packed.score(rank).into();
                is_enough(sum)
            }),
        }
    }
}

/// Draws members whose score is above 0, each with a chance in proportion to its score.
///
/// Those that can still be drawn lie in runs of ranks, and a member that is taken cuts its run in two. No weight
/// is ever subtracted, so a score of 1 keeps its chance after one of 1e30 has gone.
pub struct Lottery<'a> {
    set: &'a SortedSet,
    entrants: usize,
    runs: Vec<Range<usize>>,
    /// A binary tree whose root is at 1. Its second half has the weights of the runs, and a parent is a sum.
    weights: Vec<f64>,
}

impl<'a> Lottery<'a> {
    /// Prepares for at most so many `draws`. `None` if the scores have no finite total.
    pub fn new(set: &'a SortedSet, draws: usize) -> Option<Self> {
        let ranks = set.rank_of_edge(ScoreEdge::after(Score::Int64(0)))..set.len();
        let (entrants, total) = (ranks.len(), set.total(ranks.clone()).double());
        if !total.is_finite() {
            return None;
        }
        let reads_all = draws > 1 && draws >= entrants / MEMBERS_A_DRAW;
        let leaves = if reads_all { entrants } else { draws + 1 }.next_power_of_two();
        let mut lottery = Self { set, entrants, runs: Vec::new(), weights: vec![0.0; 2 * leaves] };
        if reads_all {
            for (rank, (_, score)) in ranks.clone().zip(set.range(ranks, Direction::Ascending)) {
                lottery.push(rank..rank + 1, score.as_double());
            }
        } else {
            lottery.push(ranks, total);
        }
        Some(lottery)
    }

    /// How many members could be drawn at the start.
    pub fn entrants(&self) -> usize {
        self.entrants
    }

    /// Draws a member, and leaves it in.
    pub fn draw(&self, rng: &mut impl Rng) -> Option<(Member<'a>, Score)> {
        self.pick(rng).map(|(_, rank)| self.set.at(rank))
    }

    /// Draws a member that will not be drawn again.
    pub fn take(&mut self, rng: &mut impl Rng) -> Option<(Member<'a>, Score)> {
        let (run, rank) = self.pick(rng)?;
        let (below, above) = (self.runs[run].start..rank, rank + 1..self.runs[run].end);
        self.set_weight(run, self.set.total(below.clone()).double());
        self.runs[run] = below;
        if !above.is_empty() {
            self.push(above.clone(), self.set.total(above).double());
        }
        Some(self.set.at(rank))
    }

    /// A run, and a rank in it. Weights are compared as shares, since tiny doubles multiply too coarsely.
    fn pick(&self, rng: &mut impl Rng) -> Option<(usize, usize)> {
        let total = Some(self.weights[1]).filter(|&total| total > 0.0)?;
        let (mut node, mut point, leaves) = (1, rng.random::<f64>(), self.weights.len() / 2);
        while node < leaves {
            node *= 2;
            let share = self.weights[node] / total;
            if point >= share && self.weights[node + 1] > 0.0 {
                (node, point) = (node + 1, point - share);
            }
        }
        let Range { start, end } = self.runs[node - leaves];
        let point = rng.random::<f64>();
        let rank = self.set.rank_reaching(start..end - 1, |sum| sum.double() / self.weights[node] > point);
        Some((node - leaves, rank.unwrap_or(end - 1)))
    }

    fn push(&mut self, ranks: Range<usize>, weight: f64) {
        self.set_weight(self.runs.len(), weight);
        self.runs.push(ranks);
    }

    fn set_weight(&mut self, run: usize, weight: f64) {
        let mut node = self.weights.len() / 2 + run;
        self.weights[node] = weight;
        while node > 1 {
            node /= 2;
            self.weights[node] = self.weights[2 * node] + self.weights[2 * node + 1];
        }
    }
}
