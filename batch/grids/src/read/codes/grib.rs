//! GRIB 1 and 2: a plane for each field.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use gdal::spatial_ref::SpatialRef;

use super::handle::Handle;
use super::{instant, messages};
use crate::earth::{Axis, Crs, Geometry, Layout, Points};
use crate::model::{Address, Inventory, Labels, Plane, Variable, Window};
use crate::read::{Sheet, Source, damaged, unit};

/// ecCodes writes a number of the caller's choice for what is missing, and its default is a likely height.
const MISSING: f64 = f32::MAX as f64;

pub struct Grib {
    path: PathBuf,
    file: File,
    /// The field that was decoded last, with its width. A field cannot be decoded in part.
    decoded: Option<(Address, usize, Vec<f64>)>,
}

/// Labels that fields get only where nothing else tells them apart, with their keys.
const FURTHER: [(&str, &str); 7] = [
    ("constituent", "constituentType"),
    ("aerosol", "aerosolType"),
    ("wavelength", "scaledValueOfFirstWavelength"),
    ("direction", "directionNumber"),
    ("frequency", "frequencyNumber"),
    ("percentile", "percentileValue"),
    ("threshold", "scaledValueOfUpperLimit"),
];

/// What may tell a field from the others of its variable and time.
struct Marks {
    number: i64,
    level_type: String,
    level: f64,
    further: Vec<(&'static str, f64)>,
}

/// ecCodes rounds a level to a whole number, and a layer of soil may be 0.1 m deep.
fn surface(field: &Handle, which: &str, whole: &str) -> f64 {
    let part = |name| {
        field.integer(&format!("{name}Of{which}FixedSurface")).ok().filter(|it| *it != i64::from(i32::MAX))
    };
    let exact = part("scaledValue")
        .zip(part("scaleFactor"))
        .map(|(value, factor)| value as f64 / 10f64.powi(factor as i32));
    exact.filter(|exact| exact.fract() != 0.0).unwrap_or_else(|| field.integer(whole).unwrap_or(0) as f64)
}

impl Marks {
    fn of(field: &Handle) -> Marks {
        let integer = |key| field.integer(key).unwrap_or(0);
        let mut further = vec![("level_bottom", surface(field, "Second", "bottomLevel"))];
        further.extend(FURTHER.map(|(name, key)| (name, integer(key) as f64)));
        further.push(("period", (integer("endStep") - integer("startStep")) as f64));
        further.push(("issued", (integer("dataDate") * 10_000 + integer("dataTime")) as f64));
        let level_type = field.text("typeOfLevel").unwrap_or_default();
        Marks { number: integer("number"), level_type, level: surface(field, "First", "level"), further }
    }
}

/// Gives each plane a layer, with the labels that it needs to stay apart in this file and from other files.
fn label(variable: &mut Variable, marks: &[Marks]) {
    let first = &marks[0];
    // A name such as t2m already gives its height.
    let names_height = variable.name.contains(|sign: char| sign.is_ascii_digit());
    let is_aloft = ["isobaric", "hybrid"].iter().any(|kind| first.level_type.starts_with(kind));
    let varies = marks.iter().any(|it| (it.level, &it.level_type) != (first.level, &first.level_type));
    let (levels, members) =
        (varies || is_aloft || first.level != 0.0 && !names_height, marks.iter().any(|it| it.number != 0));
    let usual = |it: &Marks| {
        let labels = [
            members.then(|| ("number", it.number.to_string())),
            levels.then(|| ("level_type", it.level_type.clone())),
            levels.then(|| ("level", it.level.to_string())),
        ];
        labels.into_iter().flatten().map(|(name, value)| (name.to_owned(), value)).collect()
    };
    let mut all: Vec<Labels> = marks.iter().map(usual).collect();
    for (at, (name, _)) in first.further.iter().enumerate() {
        let (mut seen, values) = (HashMap::default(), marks.iter().map(|it| it.further[at].1));
        let mut places = variable.planes.iter().map(|plane| plane.time).zip(&all).zip(values.clone());
        if places.any(|(place, value)| *seen.entry(place).or_insert(value) != value) {
            all.iter_mut()
                .zip(values)
                .for_each(|(labels, value)| labels.push(((*name).to_owned(), value.to_string())));
        }
    }
    let mut layers = HashMap::default();
    for (plane, labels) in variable.planes.iter_mut().zip(all) {
        plane.layer = *layers.entry(labels).or_insert_with_key(|labels| {
            variable.layers.push(labels.clone());
            variable.layers.len() - 1
        });
    }
}

fn describe(field: &Handle) -> Variable {
    let known = |key| field.text(key).ok().filter(|text| !matches!(text.as_str(), "unknown" | "~"));
    let numbered = || {
        let keys =
            ["discipline", "parameterCategory", "parameterNumber", "table2Version", "indicatorOfParameter"];
        let numbers = keys.iter().filter_map(|key| field.integer(key).ok());
        numbers.fold("parameter".to_owned(), |name, number| format!("{name}_{number}"))
    };
    Variable {
        name: known("cfVarName").or_else(|| known("shortName")).unwrap_or_else(numbered),
        alias: known("shortName"),
        title: known("name"),
        unit: known("units").and_then(|written| unit(&written)),
        ..Variable::default()
    }
}

fn positions(field: &Handle) -> Result<Points, String> {
    let read = field.numbers("longitudes").and_then(|x| Ok(Points { x, y: field.numbers("latitudes")? }));
    let kind = field.text("gridType").unwrap_or_default();
    // ecCodes 2.28 leaves the positions of this type rotated.
    read.ok().filter(|_| kind != "reduced_rotated_gg").ok_or_else(|| {
        format!("ecCodes gives no positions for its grid of type {kind:?}; put it on a regular grid")
    })
}

/// The length of the rows that the values come in. A grid without such rows is one long row.
fn width(field: &Handle, cells: usize) -> usize {
    let unusual =
        ["jPointsAreConsecutive", "alternativeRowScanning"].iter().any(|key| field.integer(key) == Ok(1));
    let width = field.integer("Ni").ok().filter(|_| !unusual).map(|width| width as usize);
    width.filter(|width| *width > 0 && cells.is_multiple_of(*width)).unwrap_or(cells)
}

/// A projection's axes, if they put the last cell where ecCodes does.
fn projected(field: &Handle, kind: &str, points: &Points, width: usize) -> Option<Geometry> {
    let number = |key| field.number(key).ok();
    let projection = match kind {
        "lambert" => {
            let (first, second) = (number("Latin1InDegrees")?, number("Latin2InDegrees")?);
            format!("lcc +lat_1={first} +lat_2={second} +lat_0={first} +lon_0={}", number("LoVInDegrees")?)
        }
        "polar_stereographic" => {
            let (true_at, up) = (number("LaDInDegrees")?, number("orientationOfTheGridInDegrees")?);
            format!("stere +lat_0={} +lat_ts={true_at} +lon_0={up}", 90f64.copysign(true_at))
        }
        _ => return None,
    };
    let crs =
        Crs::of(&SpatialRef::from_proj4(&format!("+proj={projection} +R={}", number("radius")?)).ok()?)?;
    let ends = [0, points.x.len() - 1].into_iter().map(|at| (points.x[at], points.y[at])).collect();
    let ends = Crs::degrees().transform(&crs, ends).ok()?;
    let axis = |ends: &[f64], size: f64, count: usize| {
        let size = size.copysign(ends[1] - ends[0]);
        let axis = Axis::even(ends[0] - size / 2.0, size, count);
        ((axis.centres[count - 1] - ends[1]).abs() < axis.step / 100.0).then_some(axis)
    };
    let x = axis(&ends.x, number("DxInMetres")?, width)?;
    Some(Geometry::of_axes(crs, x, axis(&ends.y, number("DyInMetres")?, points.x.len() / width)?))
}

fn geometry(field: &Handle, key: &str) -> Result<Geometry, String> {
    let (points, kind) = (positions(field)?, field.text("gridType")?);
    let width = width(field, points.x.len());
    if points.x.is_empty() {
        return Err("its grid has no cells".to_owned());
    }
    if matches!(kind.as_str(), "regular_ll" | "regular_gg") && field.integer("Ni") == Ok(width as i64) {
        // ecCodes adds up steps, and so their rounding errors.
        let tidy = |degrees: &f64| (degrees * 1e9).round() / 1e9;
        let step =
            field.number("iDirectionIncrementInDegrees").ok().filter(|step| *step > 0.0).unwrap_or(0.25);
        let x = Axis::new(points.x[..width].iter().map(tidy).collect(), true, step)?;
        let y = Axis::new(points.y.iter().step_by(width).map(tidy).collect(), false, step)?;
        return Ok(Geometry::of_axes(Crs::degrees(), x, y));
    }
    let layout = Layout::Scattered { swath: false, key: key.to_owned() };
    let scattered = Geometry { width, height: points.x.len() / width, layout };
    Ok(projected(field, &kind, &points, width).unwrap_or(scattered))
}

impl Grib {
    pub fn open(path: &Path) -> Result<Grib, String> {
        Ok(Grib {
            path: path.to_owned(),
            file: File::open(path).map_err(|it| it.to_string())?,
            decoded: None,
        })
    }

    fn field(&self, [offset, length, field]: Address) -> Result<Handle, String> {
        let mut message = vec![0; length as usize];
        self.file.read_exact_at(&mut message, offset).map_err(damaged)?;
        Handle::new(messages::fields(message)?.into_iter().nth(field as usize).ok_or("it has changed")?)
    }
}

impl Source for Grib {
    fn survey(&mut self) -> Result<Inventory, String> {
        let (mut inventory, mut found) = (Inventory::default(), BTreeMap::new());
        let (mut geometries, mut parameters) = (HashMap::default(), HashMap::default());
        messages::scan(&self.path, b"GRIB", |offset, message| {
            let length = message.len() as u64;
            for (number, field) in (0..).zip(messages::fields(message)?) {
                let field = Handle::new(field)?;
                // Looking up a name is the slowest thing here.
                let described = match field.integer("paramId").unwrap_or(0) {
                    0 => &describe(&field),
                    id => &*parameters.entry(id).or_insert_with(|| describe(&field)),
                };
                let key = field.text("md5GridSection").unwrap_or_default();
                let placed = geometries
                    .entry(key)
                    .or_insert_with_key(|key| geometry(&field, key).map(|it| inventory.place(it)));
                let (date, clock) = (field.integer("validityDate")?, field.integer("validityTime")?);
                let time =
                    instant([date / 10_000, date / 100 % 100, date % 100, clock / 100, clock % 100, 0]);
                match placed {
                    Ok(geometry) => {
                        let (variable, marks) = found
                            .entry(described.name.clone())
                            .or_insert_with(|| (described.clone(), Vec::new()));
                        let address = [offset, length, number];
                        variable.planes.push(Plane { time, layer: 0, geometry: *geometry, address });
                        marks.push(Marks::of(&field));
                    }
                    Err(reason) => {
                        let names = std::iter::once(&described.name).chain(&described.alias);
                        inventory.refused.extend(names.map(|name| (name.clone(), reason.clone())));
                    }
                }
            }
            Ok(())
        })?;
        let mut seen = HashSet::default();
        inventory.refused.retain(|(name, _)| seen.insert(name.clone()));
        for (mut variable, marks) in found.into_values() {
            label(&mut variable, &marks);
            inventory.variables.push(variable);
        }
        Ok(inventory)
    }

    fn values(&mut self, sheet: Sheet, window: &Window) -> Result<Vec<f64>, String> {
        let (_, width, values) = match &mut self.decoded {
            Some(decoded) if decoded.0 == sheet.address => decoded,
            _ => {
                let mut field = self.field(sheet.address)?;
                field.set_number("missingValue", MISSING)?;
                let values = field.numbers("values").map_err(damaged)?;
                self.decoded.insert((sheet.address, width(&field, values.len()), values))
            }
        };
        let mut cut = Vec::with_capacity(window.cells());
        for start in window.rows.clone().map(|row| row * *width) {
            let row = values.get(start + window.columns.start..start + window.columns.end);
            let row = row.ok_or_else(|| damaged("a field has fewer values than its grid"))?;
            cut.extend(row.iter().map(|value| if value.abs() < MISSING { *value } else { f64::NAN }));
        }
        Ok(cut)
    }

    fn positions(&mut self, sheet: Sheet) -> Result<Points, String> {
        positions(&self.field(sheet.address)?)
    }
}
