//! Dunning's merging t-digest: values are gathered into centroids, which are small near either extreme.
//!
//! New values wait until there are many, and when they are merged shapes every later answer. So a query does
//! not change the digest: it merges a copy, the preview. The next write may adopt that, and log that it did.

mod distribution;

use std::f64::consts::TAU;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

pub use distribution::Distribution;

use super::{Refusal, Room, Sketch, sound_if};

/// Up to here a double counts exactly.
const MAX_WEIGHT: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Centroid {
    pub mean: f64,
    pub weight: f64,
}

/// A number of centroids, and their weight.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub centroids: usize,
    pub weight: f64,
}

#[derive(Clone)]
pub struct TDigest {
    compression: u64,
    min: f64,
    max: f64,
    weight: f64,
    merges: u64,
    /// The merged ones in order, then those that wait. How they lie makes no difference to a merge.
    centroids: Vec<Centroid>,
    merged: Tally,
    preview: OnceLock<Vec<Centroid>>,
    /// Set once the log or a primary has said that the preview is adopted.
    is_preview_logged: OnceLock<()>,
}

/// All that decides what a digest will answer.
pub struct Stored {
    pub compression: u64,
    pub min: f64,
    pub max: f64,
    pub merges: u64,
    /// In order.
    pub centroids: Vec<Centroid>,
    pub is_merged: bool,
}

impl TDigest {
    pub fn new(compression: u64, mut room: Room) -> Result<Self, Refusal> {
        room.take([capacity(compression), size_of::<Centroid>() as u64])?;
        Ok(Self::empty(compression))
    }

    pub fn from_parts(
        Stored { compression, min, max, merges, centroids, is_merged }: Stored,
    ) -> Result<Self, Refusal> {
        let is_sound =
            |it: &Centroid| (min..=max).contains(&it.mean) && it.weight >= 1.0 && it.weight.fract() == 0.0;
        let weight = centroids.iter().fold(0.0, |sum, centroid| sum + centroid.weight);
        sound_if(compression > 0 && min.is_finite() && max.is_finite())?;
        sound_if(centroids.iter().all(is_sound) && weight < MAX_WEIGHT)?;
        sound_if(centroids.is_sorted_by_key(|centroid| centroid.mean))?;
        let merged = if is_merged { Tally { centroids: centroids.len(), weight } } else { Tally::default() };
        let digest =
            Self { min, max, weight, merges, centroids, merged, ..Self::new(compression, Room::UNLIMITED)? };
        // A digest that Redis has loaded shows nothing waiting.
        digest.distribution();
        Ok(digest)
    }

    pub fn stored(&self) -> Stored {
        let Self { compression, min, max, merges, .. } = *self;
        let centroids =
            if self.is_merged() { self.centroids.clone() } else { in_order(self.centroids.clone()) };
        Stored { compression, min, max, merges, centroids, is_merged: self.is_merged() }
    }

    pub fn compression(&self) -> u64 {
        self.compression
    }

    /// How many centroids it holds before it merges them.
    pub fn capacity(&self) -> u64 {
        capacity(self.compression)
    }

    /// The least and the greatest value, or NaN.
    pub fn extremes(&self) -> (f64, f64) {
        if self.centroids.is_empty() { (f64::NAN, f64::NAN) } else { (self.min, self.max) }
    }

    /// What is merged, what waits, and how many merges there have been, a preview included.
    pub fn progress(&self) -> (Tally, Tally, u64) {
        let previewed = self.preview.get().map(|it| Tally { centroids: it.len(), weight: self.weight });
        let waiting = Tally {
            centroids: self.centroids.len() - self.merged.centroids,
            weight: self.weight - self.merged.weight,
        };
        previewed.map_or((self.merged, waiting, self.merges), |all| {
            (all, Tally::default(), self.merges.saturating_add(1))
        })
    }

    pub fn can_take(&self, weight: f64) -> bool {
        self.weight + weight < MAX_WEIGHT
    }

    /// `value` is finite.
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.push(Centroid { mean: value, weight: 1.0 });
    }

    /// Returns false if the weight would be too great.
    pub fn absorb(&mut self, other: &Self) -> bool {
        if !self.can_take(other.weight) {
            return false;
        }
        self.merge();
        other
            .distribution()
            .into_iter()
            .flat_map(|it| it.centroids)
            .for_each(|&centroid| self.push(centroid));
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        true
    }

    pub fn clear(&mut self) {
        *self = Self::empty(self.compression);
    }

    /// None if it is empty.
    pub fn distribution(&self) -> Option<Distribution<'_>> {
        let centroids = match self.is_merged() {
            true => &self.centroids,
            false => self.preview.get_or_init(|| self.merged_from(self.centroids.clone())),
        };
        let Self { min, max, weight, .. } = *self;
        (!centroids.is_empty()).then_some(Distribution { centroids, min, max, weight })
    }

    pub fn has_preview(&self) -> bool {
        self.preview.get().is_some()
    }

    pub fn is_preview_logged(&self) -> bool {
        self.is_preview_logged.get().is_some()
    }

    pub fn note_preview_logged(&self) {
        self.is_preview_logged.get_or_init(|| ());
    }

    pub fn merge(&mut self) {
        self.is_preview_logged.take();
        if !self.is_merged() {
            let centroids = std::mem::take(&mut self.centroids);
            self.centroids = self.preview.take().unwrap_or_else(|| self.merged_from(centroids));
            self.merged = Tally { centroids: self.centroids.len(), weight: self.weight };
            self.merges = self.merges.saturating_add(1);
        }
    }

    fn empty(compression: u64) -> Self {
        Self {
            compression,
            min: f64::MAX,
            max: f64::MIN,
            weight: 0.0,
            merges: 0,
            centroids: Vec::new(),
            merged: Tally::default(),
            preview: OnceLock::new(),
            is_preview_logged: OnceLock::new(),
        }
    }

    fn is_merged(&self) -> bool {
        self.merged.centroids == self.centroids.len()
    }

    #[inline]
    fn push(&mut self, centroid: Centroid) {
        let (len, capacity) = (self.centroids.len(), self.capacity() as usize);
        if len + 1 >= capacity {
            self.merge();
        } else if len == self.centroids.capacity() {
            self.centroids.reserve_exact(len.max(4).min(capacity - len));
        }
        self.preview.take();
        self.centroids.push(centroid);
        self.weight += centroid.weight;
        (self.min, self.max) = (self.min.min(centroid.mean), self.max.max(centroid.mean));
    }

    /// Joins neighbours, from the left, while the result is small enough for its place.
    fn merged_from(&self, centroids: Vec<Centroid>) -> Vec<Centroid> {
        let (mut centroids, mut before, total) = (in_order(centroids), 0.0, self.weight);
        let scale = self.compression as f64 / (TAU * total * total.ln());
        centroids.dedup_by(|next, current| {
            let weight = current.weight + next.weight;
            let joins =
                [before / total, (before + weight) / total].iter().all(|q| weight * scale <= q * (1.0 - q));
            if joins {
                let mean = current.mean + (next.mean - current.mean) * next.weight / weight;
                // The difference may overflow.
                *current = Centroid { mean: mean.min(next.mean), weight };
            } else {
                before += current.weight;
            }
            joins
        });
        centroids
    }
}

fn capacity(compression: u64) -> u64 {
    compression.saturating_mul(6).saturating_add(10)
}

fn in_order(mut centroids: Vec<Centroid>) -> Vec<Centroid> {
    centroids.sort_by(|a, b| a.mean.total_cmp(&b.mean).then(a.weight.total_cmp(&b.weight)));
    centroids
}

impl Hash for TDigest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Stored { compression, min, max, merges, centroids, is_merged } = self.stored();
        (compression, min.to_bits(), max.to_bits(), merges, is_merged).hash(state);
        centroids.iter().for_each(|centroid| [centroid.mean, centroid.weight].map(f64::to_bits).hash(state));
    }
}

impl Sketch for TDigest {
    fn total(&self) -> u64 {
        self.weight as u64
    }

    fn table_bytes(&self) -> usize {
        size_of::<Centroid>() * (self.centroids.capacity() + self.preview.get().map_or(0, Vec::capacity))
    }
}
