//! How a variable's dimensions divide into space, time and layers.

use gdal::spatial_ref::SpatialRef;
use gdal::{Dataset, DatasetOptions};

use super::NetCdf;
use super::array::Array;
use super::calendar::TimeUnits;
use super::roles::{self, AlignedArray};
use crate::earth::{Axis, Crs, Geometry, Layout};
use crate::model::Window;
use crate::read::FileError;

/// The size in degrees that is taken for a grid of one cell.
const LONE_CELL: f64 = 0.25;

pub struct Shape {
    pub own: AlignedArray,
    lengths: Vec<usize>,
    /// The dimensions of the rows and of the columns.
    pub sides: [Option<usize>; 2],
    pub geometry: Geometry,
    /// Longitudes and latitudes, if the cells are scattered.
    pub positions: Option<[AlignedArray; 2]>,
    pub time: Option<(AlignedArray, TimeUnits)>,
    /// GHRSST's seconds from the file's time to each pixel's.
    pub lag: Option<AlignedArray>,
}

impl Shape {
    fn outer_axes(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.lengths.len()).filter(|axis| !self.sides.contains(&Some(*axis)))
    }

    pub fn layer_axes(&self) -> impl Iterator<Item = usize> {
        self.outer_axes().filter(|axis| {
            self.time
                .as_ref()
                .is_none_or(|(time, _)| !time.axes.contains(&Some(*axis)))
        })
    }

    pub fn planes(&self) -> usize {
        self.outer_axes()
            .fold(1, |planes, axis| self.lengths[axis].saturating_mul(planes))
    }

    /// A plane's index along each dimension.
    pub fn indexes(&self, plane: u64) -> Vec<usize> {
        let mut indexes = vec![0; self.lengths.len()];
        let mut rest = plane as usize;
        for axis in self.outer_axes().rev() {
            indexes[axis] = rest % self.lengths[axis];
            rest /= self.lengths[axis];
        }
        indexes
    }

    pub fn window(&self) -> Window {
        Window {
            rows: 0..self.geometry.height,
            columns: 0..self.geometry.width,
        }
    }

    pub fn has_pixel_times(&self) -> bool {
        self.time
            .iter()
            .flat_map(|(time, _)| &time.axes)
            .any(|axis| axis.is_some() && self.sides.contains(axis))
    }
}

/// The part of a [`Shape`] that says where its cells are.
struct Space {
    sides: [Option<usize>; 2],
    geometry: Geometry,
    positions: Option<[AlignedArray; 2]>,
}

impl NetCdf {
    pub(super) fn shape(&self, at: usize) -> Result<Shape, FileError> {
        let variable = &self.arrays[at];
        let lengths: Vec<usize> = variable
            .dimensions
            .iter()
            .map(|(_, length)| *length)
            .collect();
        if lengths.contains(&0) {
            return Err(FileError::Empty);
        }
        let mut time = None;
        if let Some(found) = self.find_numeric(variable, roles::is_time) {
            let array = &self.arrays[found.array];
            let units = TimeUnits::parse(array.text("units"), array.text("calendar"))?;
            time = Some((found, units));
        }
        let lag = self.find_numeric(variable, |array| array.name() == "sst_dtime");
        let time_axes = time.as_ref().map_or(&[][..], |(time, _)| &time.axes[..]);
        let Space {
            sides,
            geometry,
            positions,
        } = self.space(variable, time_axes, lag.is_some())?;
        let own = AlignedArray {
            array: at,
            axes: (0..lengths.len()).map(Some).collect(),
        };
        Ok(Shape {
            own,
            lengths,
            sides,
            geometry,
            positions,
            time,
            lag,
        })
    }

    fn find_numeric(&self, variable: &Array, plays: fn(&Array) -> bool) -> Option<AlignedArray> {
        roles::find(&self.arrays, variable, |array| {
            array.is_numeric() && plays(array)
        })
    }

    /// Tries axes in degrees, then a projection, then a position for each cell.
    fn space(
        &self,
        variable: &Array,
        time_axes: &[Option<usize>],
        has_lag: bool,
    ) -> Result<Space, FileError> {
        let lon = self.find_numeric(variable, roles::is_longitude);
        let lat = self.find_numeric(variable, roles::is_latitude);
        let (Some(lon), Some(lat)) = (lon, lat) else {
            return self.projected(variable)?.ok_or(FileError::NoCoordinates);
        };
        let x = lon.spans(variable);
        let y = lat.spans(variable);
        let is_rectangle = x.len().max(y.len()) < 2 && (x != y || x.is_empty());
        if is_rectangle {
            return Ok(Space {
                sides: [y.first().copied(), x.first().copied()],
                geometry: self.rectangle(&lon, &lat)?,
                positions: None,
            });
        }
        if let Some(space) = self.projected(variable)? {
            return Ok(space);
        }
        if x != y || x.len() > 2 {
            return Err(FileError::NoCoordinates);
        }
        let sides = [x.first().copied(), x.get(1).copied()];
        let [height, width] = sides.map(|side| side.map_or(1, |axis| variable.dimensions[axis].1));
        let timed = time_axes.iter().flatten().any(|axis| x.contains(axis));
        let layout = Layout::Scattered {
            swath: timed || has_lag || self.says_it_is_a_swath(),
            key: self.arrays[lat.array].path.clone(),
        };
        Ok(Space {
            sides,
            geometry: Geometry {
                width,
                height,
                layout,
            },
            positions: Some([lon, lat]),
        })
    }

    fn says_it_is_a_swath(&self) -> bool {
        let text = |name| self.attributes.text(name).to_lowercase();
        let level = text("processing_level");
        let is_ungridded = level.starts_with("l1") || level.starts_with("l2");
        is_ungridded || text("cdm_data_type") == "swath" || text("featureType") == "swath"
    }

    fn rectangle(&self, lon: &AlignedArray, lat: &AlignedArray) -> Result<Geometry, FileError> {
        let x = self.coordinates(&self.arrays[lon.array])?;
        let y = self.coordinates(&self.arrays[lat.array])?;
        let steps = x
            .windows(2)
            .chain(y.windows(2))
            .map(|pair| (pair[1] - pair[0]).abs());
        let lone = steps.reduce(f64::min).unwrap_or(LONE_CELL);
        if y.iter().any(|lat| lat.abs() > 90.01) {
            return Err(FileError::LatitudeOutOfRange);
        }
        Ok(Geometry::of_axes(
            Crs::degrees(),
            Axis::new(x, true, lone)?,
            Axis::new(y, false, lone)?,
        ))
    }

    fn crs(&self, variable: &Array, mapping: &Array) -> Option<Crs> {
        let text = ["crs_wkt", "spatial_ref"]
            .iter()
            .map(|name| mapping.text(name))
            .find(|text| !text.is_empty());
        let written = text.and_then(|text| SpatialRef::from_wkt(text).ok());
        // GDAL knows how CF spells each projection's parameters.
        let spelt = || {
            let name = format!("NETCDF:\"{}\":/{}", self.path.display(), variable.path);
            let options = DatasetOptions {
                allowed_drivers: Some(&["netCDF"]),
                ..DatasetOptions::default()
            };
            Dataset::open_ex(name, options).ok()?.spatial_ref().ok()
        };
        Crs::of(&written.or_else(spelt)?)
    }

    fn projected(&self, variable: &Array) -> Result<Option<Space>, FileError> {
        let along = |axis| {
            roles::find(&self.arrays, variable, |array| {
                roles::is_projected(array, axis)
            })
        };
        let is_mapping = |array: &Array| {
            ["grid_mapping_name", "crs_wkt", "spatial_ref"]
                .iter()
                .any(|name| !array.text(name).is_empty())
        };
        let mapping =
            roles::find(&self.arrays, variable, is_mapping).map(|found| &self.arrays[found.array]);
        let (Some(x), Some(y), Some(mapping)) = (along("x"), along("y"), mapping) else {
            return Ok(None);
        };
        // A rotated pole counts as geographic, and comes with positions of its own.
        let is_rotated = mapping.text("grid_mapping_name").starts_with("rotated");
        if is_rotated || x.axes == y.axes {
            return Ok(None);
        }
        let Some(crs) = self.crs(variable, mapping) else {
            return Ok(None);
        };
        let axis = |of: &AlignedArray, is_longitude: bool| -> Result<Axis, FileError> {
            let array = &self.arrays[of.array];
            let metres = match array.text("units") {
                _ if crs.geographic => None,
                "km" | "kilometer" | "kilometers" | "kilometre" | "kilometres" => Some(1000.0),
                "m" | "meter" | "meters" | "metre" | "metres" => Some(1.0),
                "rad" | "radian" | "radians" => {
                    mapping.attributes.number("perspective_point_height")
                }
                _ => None,
            };
            let scale = metres.map_or(1.0, |metres| {
                (metres / crs.metres_per_unit() * 1e9).round() / 1e9
            });
            let centres = self
                .coordinates(array)?
                .into_iter()
                .map(|centre| centre * scale)
                .collect();
            let lone_step = LONE_CELL / crs.degrees_per_unit;
            Ok(Axis::new(centres, is_longitude, lone_step)?)
        };
        let columns = axis(&x, crs.geographic)?;
        let rows = axis(&y, false)?;
        Ok(Some(Space {
            sides: [y.axes[0], x.axes[0]],
            geometry: Geometry::of_axes(crs, columns, rows),
            positions: None,
        }))
    }
}
