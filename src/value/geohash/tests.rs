use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Area, Position, Shape};

const PALERMO: Position = Position { longitude: 13.361_389, latitude: 38.115_556 };
const CATANIA: Position = Position { longitude: 15.087_269, latitude: 37.502_669 };

#[test]
fn scores_hashes_and_distances_are_those_of_redis() {
    let [palermo, catania] = [PALERMO, CATANIA].map(|place| Position::of_score(place.score()));
    assert_eq!(PALERMO.score(), 3_479_099_956_230_698.0);
    assert_eq!(&palermo.geohash(), b"sqc8b49rny0");
    assert_eq!(format!("{:.4}", palermo.meters_to(catania)), "166274.1516");
}

#[test]
fn a_search_finds_each_place_of_a_circle_once() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..500 {
        let centre =
            Position { longitude: rng.random_range(-180.0..180.0), latitude: rng.random_range(-70.0..70.0) };
        let radius = 10_f64.powf(rng.random_range(0.0..6.0));
        let area = Area::new(centre, Shape::Circle { radius });
        for _ in 0..50 {
            let mut nudge = |degrees: f64| degrees + rng.random_range(-1.0..1.0) * radius / 70_000.0;
            let longitude = (nudge(centre.longitude) + 540.0) % 360.0 - 180.0;
            let score = Position { longitude, latitude: nudge(centre.latitude) }.score();
            let place = Position::of_score(score);
            let inside = centre.meters_to(place) <= radius;
            assert_eq!(area.meters_if_inside(place).is_some(), inside);
            assert!(!inside || area.score_ranges().filter(|range| range.contains(&score)).count() == 1);
        }
    }
}
