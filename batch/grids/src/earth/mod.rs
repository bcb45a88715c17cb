//! Where cells lie on the Earth, and which of them a point falls in.

mod area;
mod axis;
mod crs;
mod error;
mod polygon;
mod scatter;

use serde::{Deserialize, Serialize};

pub use area::{WORLD, around, overlap, union, wrapped};
pub use axis::Axis;
pub use crs::{Bounds, Crs};
pub use error::EarthError;
pub use polygon::Polygon;
pub use scatter::{Nearest, Points};
pub use weir_catalog::BoundingBox;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    pub width: usize,
    pub height: usize,
    pub layout: Layout,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Layout {
    Axes {
        crs: Crs,
        x: Axis,
        y: Axis,
    },
    /// Each cell has a position of its own, which is read when it is needed.
    Scattered {
        /// The cells are a satellite's pixels, which lie elsewhere in each file.
        swath: bool,
        /// Tells it from the file's other sets of positions.
        key: String,
    },
}

/// What a crawl works out about a geometry, so that a request need not open its file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    corners: Bounds,
    /// Between neighbouring cells, in degrees of latitude.
    pub spacing: f64,
}

impl Footprint {
    pub fn new(extent: BoundingBox, spacing: f64) -> Footprint {
        Footprint {
            corners: [extent.west, extent.south, extent.east, extent.north],
            spacing,
        }
    }

    pub fn extent(self) -> BoundingBox {
        let [west, south, east, north] = self.corners;
        BoundingBox {
            west,
            south,
            east,
            north,
        }
    }
}

impl Geometry {
    pub fn of_axes(crs: Crs, x: Axis, y: Axis) -> Geometry {
        Geometry {
            width: x.centres.len(),
            height: y.centres.len(),
            layout: Layout::Axes { crs, x, y },
        }
    }

    pub fn cells(&self) -> usize {
        self.width * self.height
    }
}

pub fn footprint_of_axes(crs: &Crs, x: &Axis, y: &Axis) -> Result<Footprint, EarthError> {
    let [west, east] = x.edges();
    let [south, north] = y.edges();
    let extent = crs.extent([west, south, east, north])?;
    Ok(Footprint::new(extent, y.step * crs.degrees_per_unit))
}
