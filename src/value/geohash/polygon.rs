//! A polygon as Valkey has it: its edges are straight in longitude and latitude.

use super::{EARTH_RADIUS_METERS, Position, RADIANS_PER_DEGREE, Shape};

pub struct Polygon(pub Vec<Position>);

impl Polygon {
    /// The mean of the corners in space, from which distances are given.
    pub fn centre(&self) -> Position {
        let (mut x, mut y, mut z) = (0.0, 0.0, 0.0);
        for corner in &self.0 {
            let (longitude, latitude) = (corner.longitude.to_radians(), corner.latitude.to_radians());
            x += latitude.cos() * longitude.cos();
            y += latitude.cos() * longitude.sin();
            z += latitude.sin();
        }
        Position { longitude: y.atan2(x).to_degrees(), latitude: z.atan2(x.hypot(y)).to_degrees() }
    }

    /// A circle that holds all of it: no place inside is farther than the longest way north or south, and then the
    /// longest way along the equator.
    pub fn enclosure(&self) -> (Position, Shape) {
        let centre = self.centre();
        let span = |degrees: fn(&Position) -> f64| {
            self.0.iter().map(|corner| (degrees(corner) - degrees(&centre)).abs()).fold(0.0, f64::max)
        };
        let degrees = span(|it| it.latitude) + span(|it| it.longitude);
        let searched = Position { latitude: centre.latitude.clamp(-85.0, 85.0), ..centre };
        let degrees = degrees + (searched.latitude - centre.latitude).abs();
        (searched, Shape::Circle { radius: degrees * RADIANS_PER_DEGREE * EARTH_RADIUS_METERS })
    }

    /// Whether a ray to the east crosses an odd number of edges.
    pub fn contains(&self, place: Position) -> bool {
        let is_crossed = |(from, to): &(&Position, &Position)| {
            let share = || (place.latitude - from.latitude) / (to.latitude - from.latitude);
            (from.latitude > place.latitude) != (to.latitude > place.latitude)
                && place.longitude < from.longitude + share() * (to.longitude - from.longitude)
        };
        self.0.iter().zip(self.0.iter().cycle().skip(1)).filter(is_crossed).count() % 2 == 1
    }
}
