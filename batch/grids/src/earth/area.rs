//! Boxes in degrees, which may cross the date line.

use super::{BoundingBox, Bounds};

pub const WORLD: BoundingBox = BoundingBox { west: -180.0, south: -90.0, east: 180.0, north: 90.0 };

/// From -180, up to but without 180.
pub fn wrapped(lon: f64) -> f64 {
    if (-180.0..180.0).contains(&lon) { lon } else { (lon + 180.0).rem_euclid(360.0) - 180.0 }
}

/// The box of bounds whose longitudes rise from any start.
pub fn around([west, south, east, north]: Bounds) -> BoundingBox {
    let (south, north) = (south.max(-90.0), north.min(90.0));
    match east - west > 360.0 - 1e-3 {
        true => BoundingBox { south, north, ..WORLD },
        false => BoundingBox { west: wrapped(west), south, east: -wrapped(-east), north },
    }
}

pub fn union(one: BoundingBox, other: BoundingBox) -> BoundingBox {
    let from = |a: BoundingBox, b: BoundingBox| {
        (a.width().max((b.west - a.west).rem_euclid(360.0) + b.width()), a.west)
    };
    let (first, second) = (from(one, other), from(other, one));
    let (width, west) = if first.0 <= second.0 { first } else { second };
    around([west, one.south.min(other.south), west + width, one.north.max(other.north)])
}

/// A box that holds all that is in both.
pub fn overlap(one: BoundingBox, other: BoundingBox) -> Option<BoundingBox> {
    let from = |a: BoundingBox, b: BoundingBox| {
        let room = b.width() - (a.west - b.west).rem_euclid(360.0);
        (room >= 0.0).then_some((a.west, a.width().min(room)))
    };
    let (west, width) = match (from(one, other), from(other, one)) {
        (Some(_), Some(_)) if one.width() <= other.width() => (one.west, one.width()),
        (Some(_), Some(_)) => (other.west, other.width()),
        (first, second) => first.or(second)?,
    };
    let (south, north) = (one.south.max(other.south), one.north.min(other.north));
    (south <= north).then(|| around([west, south, west + width, north]))
}

#[cfg(test)]
mod tests {
    use weir_catalog::Location;

    use super::*;

    #[test]
    fn unions_and_overlaps_hold_the_points_that_they_should() {
        let boxes = (0..12).flat_map(|west| {
            let west = f64::from(west) * 30.0;
            [20.0, 100.0, 290.0, 360.0].map(|width| around([west, 0.0, west + width, 1.0]))
        });
        let boxes: Vec<_> = boxes.collect();
        for (one, other) in boxes.iter().flat_map(|one| boxes.iter().map(move |other| (*one, *other))) {
            assert_eq!(overlap(one, other).is_some(), one.meets(other), "{one:?} {other:?}");
            for at in (-175..180).step_by(10).map(|lon| Location { lat: 0.5, lon: f64::from(lon) }) {
                let (in_one, in_other) = (one.contains(at), other.contains(at));
                assert!(!(in_one || in_other) || union(one, other).contains(at), "{one:?} {other:?}");
                assert!(!(in_one && in_other) || overlap(one, other).unwrap().contains(at));
            }
        }
    }
}
