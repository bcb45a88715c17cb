//! Points and boxes on Earth, in degrees. A box may lie across the 180th meridian.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::BoundingBoxError;

/// In degrees, on WGS 84.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub lat: f64,
    pub lon: f64,
}

/// With `west` beyond `east`, it lies across the 180th meridian.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BoundingBox {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl BoundingBox {
    pub fn parse(text: &str) -> Result<BoundingBox, BoundingBoxError> {
        let numbers: Option<Vec<f64>> = text
            .split(',')
            .map(|part| part.trim().parse().ok())
            .collect();
        let refused = || BoundingBoxError {
            text: text.to_owned(),
        };
        let Some(&[west, south, east, north]) = numbers.as_deref() else {
            return Err(refused());
        };
        let has_longitudes = west.abs() <= 180.0 && east.abs() <= 180.0;
        let has_latitudes = -90.0 <= south && south <= north && north <= 90.0;
        if !has_longitudes || !has_latitudes {
            return Err(refused());
        }
        Ok(BoundingBox {
            west,
            south,
            east,
            north,
        })
    }

    pub fn contains(self, Location { lat, lon }: Location) -> bool {
        let east_of_west = lon >= self.west;
        let west_of_east = lon <= self.east;
        let between = if self.west <= self.east {
            east_of_west && west_of_east
        } else {
            east_of_west || west_of_east
        };
        between && (self.south..=self.north).contains(&lat)
    }

    /// In degrees of longitude.
    pub fn width(self) -> f64 {
        self.east - self.west + if self.west > self.east { 360.0 } else { 0.0 }
    }

    pub fn meets(self, other: BoundingBox) -> bool {
        let begins_in =
            |a: BoundingBox, b: BoundingBox| (a.west - b.west).rem_euclid(360.0) <= b.width();
        self.south <= other.north
            && other.south <= self.north
            && (begins_in(self, other) || begins_in(other, self))
    }

    /// The least box that holds `around`, if there is one, and a location.
    pub fn grown(
        around: Option<BoundingBox>,
        Location { lat, lon }: Location,
    ) -> Option<BoundingBox> {
        let BoundingBox {
            west,
            south,
            east,
            north,
        } = around.unwrap_or(BoundingBox {
            west: lon,
            south: lat,
            east: lon,
            north: lat,
        });
        Some(BoundingBox {
            west: west.min(lon),
            south: south.min(lat),
            east: east.max(lon),
            north: north.max(lat),
        })
    }
}
