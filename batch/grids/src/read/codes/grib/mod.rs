//! GRIB 1 and 2: a plane for each field.

mod geometry;
mod layers;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use self::geometry::{positions, read_geometry, width};
use self::layers::{FieldKeys, assign_layers};
use super::handle::Handle;
use super::{instant, messages};
use crate::earth::Points;
use crate::model::{Address, Inventory, Plane, Variable, Window};
use crate::read::{Damage, FileError, PlaneRef, PlaneSource, damaged, unit};

/// ecCodes writes a number of the caller's choice for what is missing, and its default is a likely height.
const MISSING: f64 = f32::MAX as f64;

pub struct Grib {
    path: PathBuf,
    file: File,
    /// The field that was decoded last. A field cannot be decoded in part.
    decoded: Option<DecodedField>,
}

struct DecodedField {
    address: Address,
    width: usize,
    values: Vec<f64>,
}

fn describe(field: &Handle) -> Variable {
    let known = |key| {
        field
            .text(key)
            .ok()
            .filter(|text| !matches!(text.as_str(), "unknown" | "~"))
    };
    let numbered = || {
        let keys = [
            "discipline",
            "parameterCategory",
            "parameterNumber",
            "table2Version",
            "indicatorOfParameter",
        ];
        let numbers = keys.iter().filter_map(|key| field.integer(key).ok());
        numbers.fold("parameter".to_owned(), |name, number| {
            format!("{name}_{number}")
        })
    };
    Variable {
        name: known("cfVarName")
            .or_else(|| known("shortName"))
            .unwrap_or_else(numbered),
        alias: known("shortName"),
        title: known("name"),
        unit: known("units").and_then(|written| unit(&written)),
        ..Variable::default()
    }
}

impl Grib {
    pub fn open(path: &Path) -> Result<Grib, FileError> {
        Ok(Grib {
            path: path.to_owned(),
            file: File::open(path).map_err(FileError::io)?,
            decoded: None,
        })
    }

    fn field(&self, [offset, length, field]: Address) -> Result<Handle, FileError> {
        let mut message = vec![0; length as usize];
        self.file
            .read_exact_at(&mut message, offset)
            .map_err(damaged)?;
        let field = messages::fields(message)?.into_iter().nth(field as usize);
        Handle::new(field.ok_or(FileError::Changed)?)
    }
}

impl PlaneSource for Grib {
    fn survey(&mut self) -> Result<Inventory, FileError> {
        let mut inventory = Inventory::default();
        let mut found = BTreeMap::new();
        let mut geometries = HashMap::default();
        let mut parameters = HashMap::default();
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
                let geometry = geometries.entry(key).or_insert_with_key(|key| {
                    read_geometry(&field, key).map(|geometry| inventory.intern_geometry(geometry))
                });
                let date = field.integer("validityDate")?;
                let clock = field.integer("validityTime")?;
                let time = instant([
                    date / 10_000,
                    date / 100 % 100,
                    date % 100,
                    clock / 100,
                    clock % 100,
                    0,
                ]);
                match geometry {
                    Ok(geometry) => {
                        let (variable, field_keys) = found
                            .entry(described.name.clone())
                            .or_insert_with(|| (described.clone(), Vec::new()));
                        let address = [offset, length, number];
                        variable.planes.push(Plane {
                            time,
                            layer: 0,
                            geometry: *geometry,
                            address,
                        });
                        field_keys.push(FieldKeys::of(&field));
                    }
                    Err(reason) => {
                        let names = std::iter::once(&described.name).chain(&described.alias);
                        inventory
                            .refused
                            .extend(names.map(|name| (name.clone(), reason.to_string())));
                    }
                }
            }
            Ok(())
        })?;
        let mut seen = HashSet::default();
        inventory
            .refused
            .retain(|(name, _)| seen.insert(name.clone()));
        for (mut variable, field_keys) in found.into_values() {
            assign_layers(&mut variable, &field_keys);
            inventory.variables.push(variable);
        }
        Ok(inventory)
    }

    fn values(&mut self, plane_ref: PlaneRef, window: &Window) -> Result<Vec<f64>, FileError> {
        let decoded = match &mut self.decoded {
            Some(decoded) if decoded.address == plane_ref.address => decoded,
            _ => {
                let mut field = self.field(plane_ref.address)?;
                field.set_number("missingValue", MISSING)?;
                let values = field.numbers("values").map_err(FileError::into_damage)?;
                self.decoded.insert(DecodedField {
                    address: plane_ref.address,
                    width: width(&field, values.len()),
                    values,
                })
            }
        };
        let mut cut = Vec::with_capacity(window.cells());
        for start in window.rows.clone().map(|row| row * decoded.width) {
            let row = decoded
                .values
                .get(start + window.columns.start..start + window.columns.end);
            let row = row.ok_or(Damage::ShortField)?;
            cut.extend(row.iter().map(|value| {
                if value.abs() < MISSING {
                    *value
                } else {
                    f64::NAN
                }
            }));
        }
        Ok(cut)
    }

    fn positions(&mut self, plane_ref: PlaneRef) -> Result<Points, FileError> {
        positions(&self.field(plane_ref.address)?)
    }
}
