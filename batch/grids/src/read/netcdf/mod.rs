//! NetCDF 3 and 4, and HDF5, through the netCDF library.

mod array;
mod calendar;
mod classic;
mod roles;
mod shape;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;
use weir_core::time::{Nanos, Zone, parse_instant};

use self::array::{Array, Attributes, as_written};
use self::roles::Companion;
use self::shape::Shape;
use super::{Sheet, Source, check_cells, damaged, unit};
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
        dimensions: variable.dimensions().iter().map(|it| (it.name(), it.len())).collect(),
        kind: variable.vartype(),
        attributes: Attributes::of(variable.attributes()),
    })
}

fn describe_group(prefix: &str, group: &netcdf::Group, arrays: &mut Vec<Array>) {
    let prefix = format!("{prefix}{}/", group.name());
    arrays.extend(describe(&prefix, group.variables()));
    group.groups().for_each(|inner| describe_group(&prefix, &inner, arrays));
}

impl NetCdf {
    pub fn open(path: &Path) -> Result<NetCdf, String> {
        if let bytes @ 1.. = classic::missing_bytes(path).map_err(damaged)? {
            return Err(damaged(format!("it lacks its last {bytes} bytes")));
        }
        let file = netcdf::open(path).map_err(damaged)?;
        let mut arrays: Vec<Array> = describe("", file.variables()).collect();
        file.groups().into_iter().flatten().for_each(|group| describe_group("", &group, &mut arrays));
        let attributes = Attributes::of(file.attributes());
        Ok(NetCdf { path: path.to_owned(), file, arrays, attributes, shapes: HashMap::default() })
    }

    fn variable(&self, array: &Array) -> Result<netcdf::Variable<'_>, String> {
        self.file.variable(&array.path).ok_or_else(|| damaged(format!("{} is gone", array.path)))
    }

    fn read(&self, array: &Array, start: &[usize], count: &[usize]) -> Result<Vec<f64>, String> {
        check_cells(count.iter().fold(1, |cells, length| length.saturating_mul(cells)))?;
        let mut values = self.variable(array)?.get_values::<f64, _>((start, count)).map_err(damaged)?;
        array.unpack(&mut values);
        Ok(values)
    }

    fn whole(&self, array: &Array) -> Result<Vec<f64>, String> {
        let count: Vec<usize> = array.dimensions.iter().map(|it| it.1).collect();
        self.read(array, &vec![0; count.len()], &count)
    }

    fn coordinates(&self, array: &Array) -> Result<Vec<f64>, String> {
        let values = self.whole(array)?;
        Ok(if array.is_single() { values.into_iter().map(as_written).collect() } else { values })
    }

    /// A window of the variable or of a companion, which is repeated along the dimensions that it lacks.
    fn slab(&self, shape: &Shape, of: &Companion, plane: u64, window: &Window) -> Result<Vec<f64>, String> {
        let place = shape.place(plane);
        let (mut start, mut count, mut strides, mut stride) = (Vec::new(), Vec::new(), [0, 0], 1);
        for axis in of.axes.iter().rev() {
            let side = axis.and_then(|axis| shape.sides.iter().position(|side| *side == Some(axis)));
            let at = axis.map_or(0, |axis| place[axis]);
            let range = side.map_or(at..at + 1, |side| [&window.rows, &window.columns][side].clone());
            side.into_iter().for_each(|side| strides[side] = stride);
            stride *= range.len();
            start.insert(0, range.start);
            count.insert(0, range.len());
        }
        check_cells(window.cells())?;
        let (values, width) = (self.read(&self.arrays[of.array], &start, &count)?, window.columns.len());
        if strides == [width, 1] {
            return Ok(values);
        }
        Ok((0..window.cells()).map(|at| values[at / width * strides[0] + at % width * strides[1]]).collect())
    }

    fn shape_of(&mut self, name: &str) -> Result<Rc<Shape>, String> {
        if !self.shapes.contains_key(name) {
            let at = self.arrays.iter().position(|array| array.path == name).ok_or("it has changed")?;
            self.shapes.insert(name.to_owned(), Rc::new(self.shape(at)?));
        }
        Ok(self.shapes[name].clone())
    }

    /// The labels along a dimension. A lone place without a coordinate needs none.
    fn labels(
        &self,
        (name, length): &(String, usize),
        variable: &Array,
    ) -> Result<Option<Vec<String>>, String> {
        let is_own = |array: &Array| roles::is_axis(array) && array.name() == name;
        let found = roles::companion(&self.arrays, variable, is_own).map(|it| &self.arrays[it.array]);
        Ok(match found {
            Some(array) if array.is_numeric() => {
                Some(self.coordinates(array)?.iter().map(f64::to_string).collect())
            }
            Some(array) if array.kind == netcdf::types::NcVariableType::String => {
                let texts = self.variable(array)?;
                Some((0..*length).map(|at| texts.get_string(at).map_err(damaged)).collect::<Result<_, _>>()?)
            }
            _ => (*length > 1).then(|| (0..*length).map(|at| at.to_string()).collect()),
        })
    }

    /// The time of each plane, or of its earliest cell. A plane whose time is missing was never written.
    fn times(&self, shape: &Shape) -> Result<Option<Vec<Option<Nanos>>>, String> {
        let Some((time, clock)) = &shape.time else { return Ok(None) };
        let array = &self.arrays[time.array];
        let counts = if shape.has_pixel_times() { Vec::new() } else { self.whole(array)? };
        let of_plane = |plane| {
            let count = match counts.is_empty() {
                true => self.slab(shape, time, plane, &shape.window())?.into_iter().fold(f64::NAN, f64::min),
                false => {
                    let (place, axes) = (shape.place(plane), time.axes.iter().zip(&array.dimensions));
                    counts[axes.fold(0, |at, (axis, own)| at * own.1 + axis.map_or(0, |axis| place[axis]))]
                }
            };
            (!count.is_nan()).then(|| clock.instant(count)).transpose()
        };
        (0..shape.planes() as u64).map(of_plane).collect::<Result<_, _>>().map(Some)
    }

    fn survey_one(&self, at: usize, inventory: &mut Inventory) -> Result<Variable, String> {
        let (array, shape) = (&self.arrays[at], self.shape(at)?);
        if shape.planes() > MOST_PLANES {
            return Err(format!("it has more than {MOST_PLANES} times and levels; split the file"));
        }
        let (times, mut labelled) = (self.times(&shape)?, Vec::new());
        for axis in shape.layer_axes() {
            labelled.extend(self.labels(&array.dimensions[axis], array)?.map(|labels| (axis, labels)));
        }
        let title =
            ["long_name", "standard_name"].iter().map(|name| array.text(name)).find(|it| !it.is_empty());
        let mut variable = Variable {
            name: array.path.clone(),
            title: title.map(str::to_owned),
            unit: unit(array.text("units")),
            delayed: shape.has_pixel_times() || shape.lag.is_some(),
            ..Variable::default()
        };
        let (geometry, mut layers) = (inventory.place(shape.geometry.clone()), HashMap::default());
        for plane in
            (0..shape.planes()).filter(|plane| times.as_ref().is_none_or(|times| times[*plane].is_some()))
        {
            let place = shape.place(plane as u64);
            let layer =
                *layers.entry(Vec::from_iter(labelled.iter().map(|it| place[it.0]))).or_insert_with(|| {
                    let label = |(axis, labels): &(usize, Vec<String>)| {
                        (array.dimensions[*axis].0.clone(), labels[place[*axis]].clone())
                    };
                    variable.layers.push(labelled.iter().map(label).collect::<Labels>());
                    variable.layers.len() - 1
                });
            let time = times.as_ref().and_then(|times| times[plane]);
            variable.planes.push(Plane { time, layer, geometry, address: [plane as u64, 0, 0] });
        }
        Ok(variable)
    }
}

impl Source for NetCdf {
    fn survey(&mut self) -> Result<Inventory, String> {
        let dated = parse_instant(self.attributes.text("time_coverage_start"), Zone::UTC, 0).ok();
        let mut inventory = Inventory { dated, ..Inventory::default() };
        for (at, array) in self.arrays.iter().enumerate() {
            let roles = [roles::is_latitude, roles::is_longitude, roles::is_time, roles::is_axis];
            if array.is_numeric() && !array.dimensions.is_empty() && !roles.iter().any(|plays| plays(array)) {
                match self.survey_one(at, &mut inventory) {
                    Ok(variable) => inventory.variables.push(variable),
                    Err(reason) => inventory.refused.push((array.path.clone(), reason)),
                }
            }
        }
        Ok(inventory)
    }

    fn values(&mut self, sheet: Sheet, window: &Window) -> Result<Vec<f64>, String> {
        let shape = self.shape_of(sheet.variable)?;
        self.slab(&shape, &shape.own, sheet.address[0], window)
    }

    fn positions(&mut self, sheet: Sheet) -> Result<Points, String> {
        let shape = self.shape_of(sheet.variable)?;
        let [lon, lat] = shape.positions.as_ref().ok_or("it has changed")?;
        let read = |angle| self.slab(&shape, angle, sheet.address[0], &shape.window());
        let (mut x, mut y) = (read(lon)?, read(lat)?);
        // Some files mark a missing position with a number such as -999, and do not declare it.
        for (lon, lat) in
            x.iter_mut().zip(&mut y).filter(|(lon, lat)| !(lon.abs() <= 720.0 && lat.abs() <= 90.0))
        {
            (*lon, *lat) = (f64::NAN, f64::NAN);
        }
        Ok(Points { x, y })
    }

    fn delays(&mut self, sheet: Sheet, window: &Window) -> Result<Vec<f64>, String> {
        let (shape, plane) = (self.shape_of(sheet.variable)?, sheet.address[0]);
        match (&shape.time, &shape.lag) {
            (Some((time, clock)), _) if shape.has_pixel_times() => {
                let first =
                    self.slab(&shape, time, plane, &shape.window())?.into_iter().fold(f64::NAN, f64::min);
                let first = clock.instant(first)?;
                let delay = |count: f64| match count.is_nan() {
                    true => Ok(count),
                    false => clock.instant(count).map(|time| time.saturating_sub(first) as f64),
                };
                self.slab(&shape, time, plane, window)?.into_iter().map(delay).collect()
            }
            (_, Some(lag)) => {
                let delay = |seconds: f64| if seconds.is_nan() { 0.0 } else { (seconds * 1e6).round() * 1e3 };
                Ok(self.slab(&shape, lag, plane, window)?.into_iter().map(delay).collect())
            }
            _ => Ok(vec![0.0; window.cells()]),
        }
    }
}
