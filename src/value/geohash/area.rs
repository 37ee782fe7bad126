//! A circle or box on the globe: which scores to look at, and which of their places are inside.
//!
//! The search covers the centre's cell and its eight neighbours, on a grid about as coarse as the shape,
//! in Redis's order. Most of that lies outside the shape, so a bounding box first trims each cell's range
//! and then turns away most places before any trigonometry.

use std::f64::consts::FRAC_PI_2;
use std::ops::RangeInclusive;

use super::{
    Axis, EARTH_RADIUS_METERS, GRID_BITS, LATITUDE, LONGITUDE, Position, RADIANS_PER_DEGREE, interleave,
};

const HALF_EQUATOR_METERS: f64 = 20_037_726.37;
/// More than a square of the grid, and than any rounding error.
const MARGIN_DEGREES: f64 = 1e-5;
/// Steps east and north.
const NEIGHBOURS: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// In meters.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Circle { radius: f64 },
    Box { width: f64, height: f64 },
}

impl Shape {
    /// The meters from the centre to the east, to the north, and to the farthest point.
    fn extents(self) -> (f64, f64, f64) {
        match self {
            Self::Circle { radius } => (radius, radius, radius),
            Self::Box { width, height } => (width / 2.0, height / 2.0, width.hypot(height) / 2.0),
        }
    }
}

pub struct Area {
    centre: Position,
    shape: Shape,
    /// No place inside differs from the centre by more degrees than this.
    reach: Position,
}

impl Area {
    pub fn new(centre: Position, shape: Shape) -> Self {
        let (east, north, _) = shape.extents();
        let latitude = degrees_of_arc(north) + MARGIN_DEGREES;
        let narrowest = (centre.latitude.abs() + latitude).min(LATITUDE.limit) * RADIANS_PER_DEGREE;
        let sine = (east / EARTH_RADIUS_METERS / 2.0).min(FRAC_PI_2).sin() / narrowest.cos();
        let longitude = 2.0 * sine.min(1.0).asin() / RADIANS_PER_DEGREE + MARGIN_DEGREES;
        Self { centre, shape, reach: Position { longitude, latitude } }
    }

    /// The distance from the centre, if `place` is inside.
    #[inline]
    pub fn meters_if_inside(&self, place: Position) -> Option<f64> {
        let across = (place.longitude - self.centre.longitude).abs();
        if (place.latitude - self.centre.latitude).abs() > self.reach.latitude
            || across.min(360.0 - across) > self.reach.longitude
        {
            return None;
        }
        match self.shape {
            Shape::Circle { radius } => Some(self.centre.meters_to(place)).filter(|&meters| meters <= radius),
            Shape::Box { width, height } => {
                let abreast = Position { latitude: place.latitude, ..self.centre };
                let inside = place.meters_north_or_south_to(self.centre) <= height / 2.0
                    && place.meters_to(abreast) <= width / 2.0;
                inside.then(|| self.centre.meters_to(place))
            }
        }
    }

    /// Disjoint ranges that hold the scores of the places inside.
    pub fn score_ranges(&self) -> impl Iterator<Item = RangeInclusive<f64>> {
        let bits = self.grid_bits();
        let (column, row) =
            (LONGITUDE.slot(self.centre.longitude, bits), LATITUDE.slot(self.centre.latitude, bits));
        let step = |slot: u32, by| if by == 0 { slot } else { slot.wrapping_add_signed(by) % (1 << bits) };
        let cells = NEIGHBOURS.map(|(east, north)| (step(column, east), step(row, north)));
        let wraps = self.centre.longitude.abs() + self.reach.longitude >= LONGITUDE.limit;
        let columns =
            if wraps { 0..=u32::MAX } else { slots(LONGITUDE, self.centre.longitude, self.reach.longitude) };
        let rows = slots(LATITUDE, self.centre.latitude, self.reach.latitude);
        // On the coarsest grids a cell is its own neighbour.
        let distinct = (0..cells.len()).filter(move |&index| !cells[..index].contains(&cells[index]));
        distinct.filter_map(move |index| {
            let (west, east) = overlap(cells[index].0, bits, &columns)?;
            let (south, north) = overlap(cells[index].1, bits, &rows)?;
            // A score with a fraction belongs to the square below it.
            Some(interleave(west, south) as f64..=(interleave(east, north) as f64 + 1.0).next_down())
        })
    }

    /// The fineness of the grid on which nine cells cover the shape.
    fn grid_bits(&self) -> u32 {
        let (east, north, farthest) = self.shape.extents();
        let doublings =
            (0..32).take_while(|&count| farthest * f64::from(1_u32 << count) < HALF_EQUATOR_METERS).count();
        let polar = [66.0, 80.0].iter().filter(|&&latitude| self.centre.latitude.abs() > latitude).count();
        let bits = (doublings.saturating_sub(1 + polar) as u32).clamp(1, GRID_BITS);

        let latitude = degrees_of_arc(north);
        let longitude =
            degrees_of_arc(east) / ((self.centre.latitude.abs() + latitude) * RADIANS_PER_DEGREE).cos();
        let covered = covers(LATITUDE, self.centre.latitude, latitude, bits)
            && covers(LONGITUDE, self.centre.longitude, longitude, bits);
        if covered { bits } else { (bits - 1).max(1) }
    }
}

fn degrees_of_arc(meters: f64) -> f64 {
    meters / EARTH_RADIUS_METERS / RADIANS_PER_DEGREE
}

/// Whether the centre's slot and one on each side, without wrapping around, hold all within `reach`.
fn covers(axis: Axis, centre: f64, reach: f64, bits: u32) -> bool {
    let slot = axis.slot(centre, bits);
    let [before, after] = [-1, 1].map(|by| f64::from(slot.wrapping_add_signed(by) % (1 << bits)));
    axis.start(before, bits) <= centre - reach && centre + reach <= axis.start(after + 1.0, bits)
}

fn slots(axis: Axis, centre: f64, reach: f64) -> RangeInclusive<u32> {
    axis.slot(centre - reach, GRID_BITS)..=axis.slot(centre + reach, GRID_BITS)
}

/// The first and last of `wanted` that lie in a slot of a coarser grid.
fn overlap(slot: u32, bits: u32, wanted: &RangeInclusive<u32>) -> Option<(u32, u32)> {
    let [start, end] = [slot, slot + 1].map(|slot| slot << (GRID_BITS - bits));
    Some((start.max(*wanted.start()), (end - 1).min(*wanted.end()))).filter(|(first, last)| first <= last)
}
