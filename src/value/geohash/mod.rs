//! Places on Earth as sorted-set scores. A place is a square of a 2^26 by 2^26 grid, and its score
//! interleaves the bits of its column and row, so each cell of a coarser grid is one range of scores.
//!
//! Clients see the scores and the last digits of the coordinates, so the arithmetic keeps Redis's order.

mod area;
mod polygon;
#[cfg(test)]
mod tests;

use std::f64::consts::PI;

pub use area::{Area, Shape};
pub use polygon::Polygon;

const GRID_BITS: u32 = 26;
const EARTH_RADIUS_METERS: f64 = 6_372_797.560_856;
const RADIANS_PER_DEGREE: f64 = PI / 180.0;

const LONGITUDE: Axis = Axis { limit: 180.0 };
/// As far as the Web Mercator projection reaches.
const LATITUDE: Axis = Axis { limit: 85.051_128_78 };
const STANDARD_LATITUDE: Axis = Axis { limit: 90.0 };

/// The degrees from `-limit` to `limit`, cut into `2^bits` slots.
#[derive(Clone, Copy)]
struct Axis {
    limit: f64,
}

impl Axis {
    fn slot(self, degrees: f64, bits: u32) -> u32 {
        ((degrees + self.limit) / (2.0 * self.limit) * f64::from(1 << bits)) as u32
    }

    #[inline]
    fn start(self, slot: f64, bits: u32) -> f64 {
        slot / f64::from(1 << bits) * (2.0 * self.limit) - self.limit
    }

    #[inline]
    fn middle(self, slot: u32) -> f64 {
        let slot = f64::from(slot);
        ((self.start(slot, GRID_BITS) + self.start(slot + 1.0, GRID_BITS)) / 2.0).min(self.limit)
    }
}

/// In degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub longitude: f64,
    pub latitude: f64,
}

impl Position {
    pub fn is_on_the_grid(self) -> bool {
        self.longitude.abs() <= LONGITUDE.limit && self.latitude.abs() <= LATITUDE.limit
    }

    pub fn score(self) -> f64 {
        self.hash(LATITUDE) as f64
    }

    /// The middle of a score's square. Any score gives some position on the grid.
    #[inline]
    pub fn of_score(score: f64) -> Self {
        let hash = score as u64;
        Self { longitude: LONGITUDE.middle(gather(hash >> 1)), latitude: LATITUDE.middle(gather(hash)) }
    }

    /// The common 11-letter geohash. A score has only 52 of its 55 bits, so the last letter is `0`.
    pub fn geohash(self) -> [u8; 11] {
        const LETTERS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let hash = self.hash(STANDARD_LATITUDE) >> 2 << 5;
        std::array::from_fn(|index| LETTERS[(hash >> (50 - 5 * index)) as usize % 32])
    }

    /// Along a great circle, by the haversine formula.
    pub fn meters_to(self, other: Self) -> f64 {
        let [from, to] = [self, other].map(|position| position.latitude * RADIANS_PER_DEGREE);
        let across =
            ((other.longitude * RADIANS_PER_DEGREE - self.longitude * RADIANS_PER_DEGREE) / 2.0).sin();
        if across == 0.0 {
            return self.meters_north_or_south_to(other);
        }
        let along = ((to - from) / 2.0).sin();
        2.0 * EARTH_RADIUS_METERS
            * (along * along + from.cos() * to.cos() * across * across).sqrt().min(1.0).asin()
    }

    fn meters_north_or_south_to(self, other: Self) -> f64 {
        EARTH_RADIUS_METERS * (other.latitude * RADIANS_PER_DEGREE - self.latitude * RADIANS_PER_DEGREE).abs()
    }

    fn hash(self, latitude: Axis) -> u64 {
        interleave(LONGITUDE.slot(self.longitude, GRID_BITS), latitude.slot(self.latitude, GRID_BITS))
    }
}

/// Groups of 1, 2, 4, 8, 16 and 32 bits with equal gaps between.
const STRIPES: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

fn interleave(column: u32, row: u32) -> u64 {
    let spread = |slot: u32| {
        (0..5).rev().fold(u64::from(slot), |bits, step| (bits | bits << (1 << step)) & STRIPES[step])
    };
    spread(column) << 1 | spread(row)
}

/// The even bits of `hash`, side by side.
#[inline]
fn gather(hash: u64) -> u32 {
    (0..5).fold(hash & STRIPES[0], |bits, step| (bits | bits >> (1 << step)) & STRIPES[step + 1]) as u32
}
