//! Boxes in degrees, which may cross the date line.

use super::{BoundingBox, Bounds};

pub const WORLD: BoundingBox = BoundingBox {
    west: -180.0,
    south: -90.0,
    east: 180.0,
    north: 90.0,
};

/// From -180, up to but without 180.
pub fn wrapped(lon: f64) -> f64 {
    if (-180.0..180.0).contains(&lon) {
        lon
    } else {
        (lon + 180.0).rem_euclid(360.0) - 180.0
    }
}

/// The box of bounds whose longitudes rise from any start.
pub fn around([west, south, east, north]: Bounds) -> BoundingBox {
    let south = south.max(-90.0);
    let north = north.min(90.0);
    if east - west > 360.0 - 1e-3 {
        return BoundingBox {
            south,
            north,
            ..WORLD
        };
    }
    BoundingBox {
        west: wrapped(west),
        south,
        east: -wrapped(-east),
        north,
    }
}

pub fn union(one: BoundingBox, other: BoundingBox) -> BoundingBox {
    // The width that holds both, going east from the west edge of `a`.
    let width_from = |a: BoundingBox, b: BoundingBox| {
        a.width()
            .max((b.west - a.west).rem_euclid(360.0) + b.width())
    };
    let from_one = width_from(one, other);
    let from_other = width_from(other, one);
    let (west, width) = if from_one <= from_other {
        (one.west, from_one)
    } else {
        (other.west, from_other)
    };
    let south = one.south.min(other.south);
    let north = one.north.max(other.north);
    around([west, south, west + width, north])
}

/// A box that holds all that is in both.
pub fn overlap(one: BoundingBox, other: BoundingBox) -> Option<BoundingBox> {
    // The width that they share, going east from the west edge of `a`, if that edge is in `b`.
    let width_from = |a: BoundingBox, b: BoundingBox| {
        let room = b.width() - (a.west - b.west).rem_euclid(360.0);
        (room >= 0.0).then_some(a.width().min(room))
    };
    let (west, width) = match (width_from(one, other), width_from(other, one)) {
        (Some(_), Some(_)) if one.width() <= other.width() => (one.west, one.width()),
        (Some(_), Some(_)) => (other.west, other.width()),
        (Some(width), None) => (one.west, width),
        (None, Some(width)) => (other.west, width),
        (None, None) => return None,
    };
    let south = one.south.max(other.south);
    let north = one.north.min(other.north);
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
        for (one, other) in boxes
            .iter()
            .flat_map(|one| boxes.iter().map(move |other| (*one, *other)))
        {
            assert_eq!(
                overlap(one, other).is_some(),
                one.meets(other),
                "{one:?} {other:?}"
            );
            for at in (-175..180).step_by(10).map(|lon| Location {
                lat: 0.5,
                lon: f64::from(lon),
            }) {
                let in_one = one.contains(at);
                let in_other = other.contains(at);
                assert!(
                    !(in_one || in_other) || union(one, other).contains(at),
                    "{one:?} {other:?}"
                );
                assert!(!(in_one && in_other) || overlap(one, other).unwrap().contains(at));
            }
        }
    }
}
