//! What a merged t-digest says of its values.
//!
//! They lie in order on an axis from 0 to the whole weight. A centroid of weight 1 covers its unit, a heavier
//! one is a point at its middle, and straight lines cross the gaps.

use std::iter::once;

use super::Centroid;

#[derive(Clone, Copy)]
pub struct Distribution<'a> {
    /// There is at least one.
    pub(super) centroids: &'a [Centroid],
    pub(super) min: f64,
    pub(super) max: f64,
    pub weight: f64,
}

/// A stretch of the axis that has one value.
#[derive(Clone, Copy)]
struct Step {
    value: f64,
    start: f64,
    end: f64,
}

impl Distribution<'_> {
    pub fn quantile(self, share: f64) -> f64 {
        let place = share * self.weight;
        let mut last = Step { value: self.min, start: 0.0, end: 1.0 };
        let top = Step { value: self.max, start: self.weight - 1.0, end: f64::INFINITY };
        if place < last.end {
            return self.min;
        }
        for next in self.steps().chain(once(top)) {
            if place < next.start {
                let (gone, left) = (place - last.end, next.start - place);
                let value = (last.value * left + next.value * gone) / (left + gone);
                // Unlike `clamp`, this mends a NaN from an overflow.
                return value.max(last.value).min(next.value);
            } else if place < next.end {
                return next.value;
            }
            last = next;
        }
        self.max
    }

    /// The share of the values that are below `value`, with half of those that equal it.
    pub fn share_below(self, value: f64) -> f64 {
        if value < self.min || value > self.max {
            return f64::from(value > self.max);
        }
        let lower = self.centroids.partition_point(|centroid| centroid.mean < value);
        let equal = self.centroids[lower..].partition_point(|centroid| centroid.mean <= value);
        let weight_of = |centroids: &[Centroid]| centroids.iter().map(|it| it.weight).sum::<f64>();
        if equal > 0 {
            let (below, rest) = self.centroids.split_at(lower);
            return (weight_of(below) + weight_of(&rest[..equal]) / 2.0) / self.weight;
        }
        let mut steps = once(Step { value: self.min, start: 0.0, end: 0.5 }).chain(self.steps()).skip(lower);
        let top = Step { value: self.max, start: self.weight - 0.5, end: self.weight };
        let (last, next) = (steps.next().unwrap_or(top), steps.next().unwrap_or(top));
        let gone = (next.start - last.end) * (value - last.value) / (next.value - last.value);
        (last.end + gone).max(last.end).min(next.start) / self.weight
    }

    /// The mean of the values between two quantiles.
    pub fn trimmed_mean(self, low: f64, high: f64) -> f64 {
        let (from, to) = ((low * self.weight).floor(), (high * self.weight).ceil());
        let (sum, weight) = self.placed().fold((0.0, 0.0), |(sum, weight), (start, centroid)| {
            let inside = ((start + centroid.weight).min(to) - start.max(from)).max(0.0);
            (sum + centroid.mean * inside, weight + inside)
        });
        sum / weight
    }

    /// Each centroid, with the weight before it.
    fn placed(self) -> impl Iterator<Item = (f64, Centroid)> {
        self.centroids.iter().scan(0.0, |before: &mut f64, &centroid| {
            Some((std::mem::replace(before, *before + centroid.weight), centroid))
        })
    }

    fn steps(self) -> impl Iterator<Item = Step> {
        self.placed().map(|(before, Centroid { mean, weight })| {
            let margin = if weight == 1.0 { 0.0 } else { weight / 2.0 };
            Step { value: mean, start: before + margin, end: before + weight - margin }
        })
    }
}
