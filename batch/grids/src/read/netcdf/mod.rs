//! NetCDF 3 and 4, and HDF5, through the netCDF library.

mod array;
mod calendar;
mod classic;
mod roles;
mod shape;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;
use weir_model::time::{Nanos, Zone, parse_instant};

use self::array::{Array, Attributes, as_written};
use self::roles::AlignedArray;
use self::shape::Shape;
use super::{Damage, FileError, PlaneRef, PlaneSource, check_cells, damaged, unit};
use crate::earth::Points;
use crate::model::{Inventory, Labels, Plane, Variable, Window};

const MOST_PLANES: usize = 10_000_000;

pub struct NetCdf {
    path: PathBuf,
    file: netcdf::File,
    arrays: Vec<Array>,
    attributes: Attributes,
    shapes: HashMap<String, Rc<Shape>>,
}

fn describe<'a>(
    prefix: &str,
    variables: impl Iterator<Item = netcdf::Variable<'a>>,
) -> impl Iterator<Item = Array> {
    variables.map(move |variable| Array {
        path: format!("{prefix}{}", variable.name()),
        dimensions: variable
            .dimensions()
            .iter()
            .map(|dimension| (dimension.name(), dimension.len()))
            .collect(),
        kind: variable.vartype(),
        attributes: Attributes::of(variable.attributes()),
    })
}

fn describe_group(prefix: &str, group: &netcdf::Group, arrays: &mut Vec<Array>) {
    let prefix = format!("{prefix}{}/", group.name());
    arrays.extend(describe(&prefix, group.variables()));
    for inner in group.groups() {
        describe_group(&prefix, &inner, arrays);
    }
}

impl NetCdf {
    pub fn open(path: &Path) -> Result<NetCdf, FileError> {
        if let bytes @ 1.. = classic::missing_bytes(path).map_err(damaged)? {
            return Err(Damage::Truncated { bytes }.into());
        }
        let file = netcdf::open(path).map_err(damaged)?;
        let mut arrays: Vec<Array> = describe("", file.variables()).collect();
        for group in file.groups().into_iter().flatten() {
            describe_group("", &group, &mut arrays);
        }
        let attributes = Attributes::of(file.attributes());
        Ok(NetCdf {
            path: path.to_owned(),
            file,
            arrays,
            attributes,
            shapes: HashMap::default(),
        })
    }

    fn variable(&self, array: &Array) -> Result<netcdf::Variable<'_>, FileError> {
        self.file.variable(&array.path).ok_or_else(|| {
            FileError::Damaged(Damage::VariableGone {
                path: array.path.clone(),
            })
        })
    }

    fn read(&self, array: &Array, start: &[usize], count: &[usize]) -> Result<Vec<f64>, FileError> {
        let cells = count
            .iter()
            .fold(1, |cells, length| length.saturating_mul(cells));
        check_cells(cells)?;
        let mut values = self
            .variable(array)?
            .get_values::<f64, _>((start, count))
            .map_err(damaged)?;
        array.unpack(&mut values);
        Ok(values)
    }

    fn whole(&self, array: &Array) -> Result<Vec<f64>, FileError> {
        let count: Vec<usize> = array.dimensions.iter().map(|(_, length)| *length).collect();
        self.read(array, &vec![0; count.len()], &count)
    }

    fn coordinates(&self, array: &Array) -> Result<Vec<f64>, FileError> {
        let values = self.whole(array)?;
        Ok(if array.is_single() {
            values.into_iter().map(as_written).collect()
        } else {
            values
        })
    }

    /// A window of the variable or of an array aligned with it, which is repeated along the dimensions that it lacks.
    fn slab(
        &self,
        shape: &Shape,
        of: &AlignedArray,
        plane: u64,
        window: &Window,
    ) -> Result<Vec<f64>, FileError> {
        let indexes = shape.indexes(plane);
        let mut start = Vec::new();
        let mut count = Vec::new();
        let mut strides = [0, 0];
        let mut stride = 1;
        for axis in of.axes.iter().rev() {
            let side =
                axis.and_then(|axis| shape.sides.iter().position(|side| *side == Some(axis)));
            let at = axis.map_or(0, |axis| indexes[axis]);
            let range = side.map_or(at..at + 1, |side| {
                [&window.rows, &window.columns][side].clone()
            });
            if let Some(side) = side {
                strides[side] = stride;
            }
            stride *= range.len();
            start.insert(0, range.start);
            count.insert(0, range.len());
        }
        check_cells(window.cells())?;
        let values = self.read(&self.arrays[of.array], &start, &count)?;
        let width = window.columns.len();
        if strides == [width, 1] {
            return Ok(values);
        }
        Ok((0..window.cells())
            .map(|at| values[at / width * strides[0] + at % width * strides[1]])
            .collect())
    }

    fn shape_of(&mut self, name: &str) -> Result<Rc<Shape>, FileError> {
        if !self.shapes.contains_key(name) {
            let at = self
                .arrays
                .iter()
                .position(|array| array.path == name)
                .ok_or(FileError::Changed)?;
            self.shapes
                .insert(name.to_owned(), Rc::new(self.shape(at)?));
        }
        Ok(self.shapes[name].clone())
    }

    /// The least of the times of a plane's cells, in the file's units.
    fn earliest(&self, shape: &Shape, time: &AlignedArray, plane: u64) -> Result<f64, FileError> {
        let counts = self.slab(shape, time, plane, &shape.window())?;
        Ok(counts.into_iter().fold(f64::NAN, f64::min))
    }

    /// The labels along a dimension. A dimension of length 1 without a coordinate needs none.
    fn labels(
        &self,
        (name, length): &(String, usize),
        variable: &Array,
    ) -> Result<Option<Vec<String>>, FileError> {
        let is_own = |array: &Array| roles::is_axis(array) && array.name() == name;
        let found =
            roles::find(&self.arrays, variable, is_own).map(|found| &self.arrays[found.array]);
        Ok(match found {
            Some(array) if array.is_numeric() => Some(
                self.coordinates(array)?
                    .iter()
                    .map(f64::to_string)
                    .collect(),
            ),
            Some(array) if array.kind == netcdf::types::NcVariableType::String => {
                let texts = self.variable(array)?;
                Some(
                    (0..*length)
                        .map(|at| texts.get_string(at).map_err(damaged))
                        .collect::<Result<_, _>>()?,
                )
            }
            _ if *length > 1 => Some((0..*length).map(|at| at.to_string()).collect()),
            _ => None,
        })
    }

    /// The time of each plane, or of its earliest cell. A plane whose time is missing was never written.
    fn times(&self, shape: &Shape) -> Result<Option<Vec<Option<Nanos>>>, FileError> {
        let Some((time, units)) = &shape.time else {
            return Ok(None);
        };
        let array = &self.arrays[time.array];
        let counts = if shape.has_pixel_times() {
            Vec::new()
        } else {
            self.whole(array)?
        };
        let mut times = Vec::new();
        for plane in 0..shape.planes() as u64 {
            let count = if counts.is_empty() {
                self.earliest(shape, time, plane)?
            } else {
                let indexes = shape.indexes(plane);
                let mut at = 0;
                for (axis, (_, length)) in time.axes.iter().zip(&array.dimensions) {
                    at = at * *length + axis.map_or(0, |axis| indexes[axis]);
                }
                counts[at]
            };
            if count.is_nan() {
                times.push(None);
            } else {
                times.push(Some(units.instant(count)?));
            }
        }
        Ok(Some(times))
    }

    fn survey_one(&self, at: usize, inventory: &mut Inventory) -> Result<Variable, FileError> {
        let array = &self.arrays[at];
        let shape = self.shape(at)?;
        if shape.planes() > MOST_PLANES {
            return Err(FileError::TooManyPlanes { limit: MOST_PLANES });
        }
        let times = self.times(&shape)?;
        let mut labelled = Vec::new();
        for axis in shape.layer_axes() {
            if let Some(labels) = self.labels(&array.dimensions[axis], array)? {
                labelled.push((axis, labels));
            }
        }
        let title = ["long_name", "standard_name"]
            .iter()
            .map(|name| array.text(name))
            .find(|title| !title.is_empty());
        let mut variable = Variable {
            name: array.path.clone(),
            title: title.map(str::to_owned),
            unit: unit(array.text("units")),
            delayed: shape.has_pixel_times() || shape.lag.is_some(),
            ..Variable::default()
        };
        let geometry = inventory.intern_geometry(shape.geometry.clone());
        let mut layers = HashMap::default();
        for plane in 0..shape.planes() {
            let time = times.as_ref().and_then(|times| times[plane]);
            if times.is_some() && time.is_none() {
                continue;
            }
            let indexes = shape.indexes(plane as u64);
            let key = Vec::from_iter(labelled.iter().map(|(axis, _)| indexes[*axis]));
            let layer = *layers.entry(key).or_insert_with(|| {
                let mut own = Labels::new();
                for (axis, labels) in &labelled {
                    let (name, _) = &array.dimensions[*axis];
                    own.push((name.clone(), labels[indexes[*axis]].clone()));
                }
                variable.layers.push(own);
                variable.layers.len() - 1
            });
            variable.planes.push(Plane {
                time,
                layer,
                geometry,
                address: [plane as u64, 0, 0],
            });
        }
        Ok(variable)
    }
}

impl PlaneSource for NetCdf {
    fn survey(&mut self) -> Result<Inventory, FileError> {
        let dated = parse_instant(self.attributes.text("time_coverage_start"), Zone::UTC, 0).ok();
        let mut inventory = Inventory {
            dated,
            ..Inventory::default()
        };
        for (at, array) in self.arrays.iter().enumerate() {
            let roles = [
                roles::is_latitude,
                roles::is_longitude,
                roles::is_time,
                roles::is_axis,
            ];
            let is_coordinate = roles.iter().any(|plays| plays(array));
            if array.is_numeric() && !array.dimensions.is_empty() && !is_coordinate {
                match self.survey_one(at, &mut inventory) {
                    Ok(variable) => inventory.variables.push(variable),
                    Err(reason) => inventory
                        .refused
                        .push((array.path.clone(), reason.to_string())),
                }
            }
        }
        Ok(inventory)
    }

    fn values(&mut self, plane_ref: PlaneRef, window: &Window) -> Result<Vec<f64>, FileError> {
        let shape = self.shape_of(plane_ref.variable)?;
        self.slab(&shape, &shape.own, plane_ref.address[0], window)
    }

    fn positions(&mut self, plane_ref: PlaneRef) -> Result<Points, FileError> {
        let shape = self.shape_of(plane_ref.variable)?;
        let [lon, lat] = shape.positions.as_ref().ok_or(FileError::Changed)?;
        let read = |angle| self.slab(&shape, angle, plane_ref.address[0], &shape.window());
        let mut x = read(lon)?;
        let mut y = read(lat)?;
        // Some files mark a missing position with a number such as -999, and do not declare it.
        for (lon, lat) in x.iter_mut().zip(&mut y) {
            let on_earth = lon.abs() <= 720.0 && lat.abs() <= 90.0;
            if !on_earth {
                *lon = f64::NAN;
                *lat = f64::NAN;
            }
        }
        Ok(Points { x, y })
    }

    fn delays(&mut self, plane_ref: PlaneRef, window: &Window) -> Result<Vec<f64>, FileError> {
        let shape = self.shape_of(plane_ref.variable)?;
        let plane = plane_ref.address[0];
        match (&shape.time, &shape.lag) {
            (Some((time, units)), _) if shape.has_pixel_times() => {
                let first = units.instant(self.earliest(&shape, time, plane)?)?;
                let mut delays = self.slab(&shape, time, plane, window)?;
                for count in &mut delays {
                    if !count.is_nan() {
                        *count = units.instant(*count)?.saturating_sub(first) as f64;
                    }
                }
                Ok(delays)
            }
            (_, Some(lag)) => {
                let delay = |seconds: f64| {
                    if seconds.is_nan() {
                        0.0
                    } else {
                        (seconds * 1e6).round() * 1e3
                    }
                };
                Ok(self
                    .slab(&shape, lag, plane, window)?
                    .into_iter()
                    .map(delay)
                    .collect())
            }
            _ => Ok(vec![0.0; window.cells()]),
        }
    }
}
