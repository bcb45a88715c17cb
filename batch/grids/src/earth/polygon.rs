//! A polygon in degrees, from WKT or GeoJSON.

use serde_json::Value;

use super::{Bounds, EarthError};

/// A point is inside if it is in an odd number of the rings.
pub struct Polygon(Vec<Vec<[f64; 2]>>);

/// GDAL's reader is not used, because it fetches what a `crs` member links to.
fn geojson_rings(value: &Value) -> Option<Vec<Vec<[f64; 2]>>> {
    let rings = |value: &Value| {
        let rings: Vec<Vec<Vec<f64>>> = serde_json::from_value(value.clone()).ok()?;
        rings
            .iter()
            .map(|ring| {
                ring.iter()
                    .map(|point| point.first_chunk().copied())
                    .collect()
            })
            .collect()
    };
    let all = |parts: Option<Vec<Vec<_>>>| parts.map(|parts| parts.concat());
    match value["type"].as_str()? {
        "Polygon" => rings(&value["coordinates"]),
        "MultiPolygon" => all(value["coordinates"].as_array()?.iter().map(rings).collect()),
        "Feature" => geojson_rings(&value["geometry"]),
        "FeatureCollection" => all(value["features"]
            .as_array()?
            .iter()
            .map(geojson_rings)
            .collect()),
        _ => None,
    }
}

fn wkt_rings(text: &str) -> Option<Vec<Vec<[f64; 2]>>> {
    let closed = text.matches('(').count() == text.matches(')').count();
    let kind = text.split('(').next()?;
    if !closed || !kind.to_uppercase().contains("POLYGON") {
        return None;
    }
    let point = |text: &str| {
        let mut numbers = text.split_whitespace().map(|number| number.parse().ok());
        Some([numbers.next()??, numbers.next()??])
    };
    let rings = text.split('(').filter_map(|part| part.split_once(')'));
    rings
        .map(|(ring, _)| ring.split(',').map(point).collect())
        .collect()
}

impl Polygon {
    pub fn parse(text: &str) -> Result<Polygon, EarthError> {
        let rings = match serde_json::from_str::<Value>(text) {
            Ok(json) => geojson_rings(&json),
            Err(_) => wkt_rings(text),
        };
        let on_earth = |[lon, lat]: &[f64; 2]| lon.abs() <= 360.0 && lat.abs() <= 90.0;
        let sound = |ring: &Vec<_>| ring.len() >= 3 && ring.iter().all(on_earth);
        rings
            .filter(|rings| !rings.is_empty() && rings.iter().all(sound))
            .map(Polygon)
            .ok_or(EarthError::NotAPolygon)
    }

    pub fn bounds(&self) -> Bounds {
        let grow = |[west, south, east, north]: Bounds, &[x, y]: &[f64; 2]| {
            [west.min(x), south.min(y), east.max(x), north.max(y)]
        };
        self.0
            .iter()
            .flatten()
            .fold([f64::MAX, f64::MAX, f64::MIN, f64::MIN], grow)
    }

    pub fn contains(&self, lon: f64, lat: f64) -> bool {
        let edges = self
            .0
            .iter()
            .flat_map(|ring| ring.iter().zip(ring.iter().cycle().skip(1)));
        let crossed = edges.filter(|([x1, y1], [x2, y2])| {
            (*y1 > lat) != (*y2 > lat) && lon < x1 + (lat - y1) / (y2 - y1) * (x2 - x1)
        });
        crossed.count() % 2 == 1
    }
}
