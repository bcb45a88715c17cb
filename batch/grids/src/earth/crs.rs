//! Coordinate reference systems, always with x to the east.

use std::sync::Once;

use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};
use serde::{Deserialize, Serialize};

use super::{BoundingBox, EarthError, Points, around};

/// West, south, east and north in some CRS. East is never the lesser, and so may pass 180°.
pub type Bounds = [f64; 4];

const METRES_PER_DEGREE: f64 = 111_320.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crs {
    /// An EPSG code, or else WKT.
    pub text: String,
    pub geographic: bool,
    pub degrees_per_unit: f64,
}

/// GDAL would also print each fault that it returns.
fn silence_gdal() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| gdal::config::set_error_handler(|_, _, _| {}));
}

impl Crs {
    pub fn degrees() -> Crs {
        Crs {
            text: "EPSG:4326".to_owned(),
            geographic: true,
            degrees_per_unit: 1.0,
        }
    }

    /// Takes only codes: GDAL would read any other text as a path or an address.
    pub fn named(name: &str) -> Result<Crs, EarthError> {
        silence_gdal();
        let code = match name.to_uppercase().as_str() {
            "CRS:84" | "EPSG:4326" => return Ok(Crs::degrees()),
            other => other
                .strip_prefix("EPSG:")
                .and_then(|code| code.parse().ok()),
        };
        let found = code.and_then(|code| Crs::of(&SpatialRef::from_epsg(code).ok()?));
        found.ok_or_else(|| EarthError::UnknownCrs {
            name: name.to_owned(),
        })
    }

    pub fn of(reference: &SpatialRef) -> Option<Crs> {
        silence_gdal();
        let geographic = reference.is_geographic();
        let code = reference
            .authority()
            .ok()
            .filter(|code| code.starts_with("EPSG:"));
        let text = code.or_else(|| reference.to_wkt().ok())?;
        let degrees_per_unit = if geographic {
            1.0
        } else {
            reference.linear_units() / METRES_PER_DEGREE
        };
        (geographic || reference.is_projected()).then_some(Crs {
            text,
            geographic,
            degrees_per_unit,
        })
    }

    pub fn metres_per_unit(&self) -> f64 {
        self.degrees_per_unit * METRES_PER_DEGREE
    }

    pub fn reference(&self) -> Result<SpatialRef, EarthError> {
        silence_gdal();
        let code = self
            .text
            .strip_prefix("EPSG:")
            .and_then(|code| code.parse().ok());
        let found = match code {
            Some(code) => SpatialRef::from_epsg(code),
            None => SpatialRef::from_wkt(&self.text),
        };
        let mut reference = found.map_err(|cause| EarthError::UnusableCrs {
            crs: self.text.clone(),
            cause: cause.to_string(),
        })?;
        reference.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
        Ok(reference)
    }

    /// Whether its authority writes y before x.
    pub fn has_north_first(&self) -> Result<bool, EarthError> {
        let first = self
            .reference()?
            .axis_name(if self.geographic { "GEOGCS" } else { "PROJCS" }, 0);
        let first = first.unwrap_or_default().to_lowercase();
        Ok(first.contains("latitude") || first.contains("northing"))
    }

    fn to(&self, target: &Crs) -> Result<CoordTransform, EarthError> {
        CoordTransform::new(&self.reference()?, &target.reference()?).map_err(|cause| {
            EarthError::NoTransform {
                target: target.text.clone(),
                cause: cause.to_string(),
            }
        })
    }

    /// A point that has no place in the target becomes infinite.
    pub fn transform(&self, target: &Crs, mut points: Points) -> Result<Points, EarthError> {
        if self != target && !points.x.is_empty() {
            // It reports a failure if any one point fails, having transformed the others.
            self.to(target)?
                .transform_coords(&mut points.x, &mut points.y, &mut [])
                .ok();
        }
        Ok(points)
    }

    pub fn transform_bounds(&self, target: &Crs, mut bounds: Bounds) -> Result<Bounds, EarthError> {
        if self == target {
            return Ok(bounds);
        }
        if self.geographic {
            let BoundingBox {
                west,
                south,
                east,
                north,
            } = around(bounds);
            bounds = [west, south, east, north];
        }
        let found = self.to(target)?.transform_bounds(&bounds, 41).ok();
        let mut found = found
            .filter(|found| found.iter().all(|side| side.is_finite()))
            .ok_or_else(|| EarthError::BoxOutsideCrs {
                target: target.text.clone(),
            })?;
        if target.geographic && found[2] < found[0] {
            found[2] += 360.0;
        }
        Ok(found)
    }

    pub fn bounds(&self, area: BoundingBox) -> Result<Bounds, EarthError> {
        Crs::degrees().transform_bounds(
            self,
            [area.west, area.south, area.west + area.width(), area.north],
        )
    }

    /// Bounds whose edges are off the Earth, as a full disc's are, may hold any part of it.
    pub fn extent(&self, bounds: Bounds) -> Result<BoundingBox, EarthError> {
        let degrees = Crs::degrees();
        let [west, south, east, north] = bounds;
        let corners = Points {
            x: vec![west, west, east, east],
            y: vec![south, north, south, north],
        };
        let corners = self.transform(&degrees, corners)?;
        if !corners.x.iter().all(|x| x.is_finite()) {
            return Ok(super::WORLD);
        }
        self.transform_bounds(&degrees, bounds).map(around)
    }
}
