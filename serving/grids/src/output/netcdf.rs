//! NetCDF 4, by CF's conventions.

use std::path::Path;

use netcdf::FileMut;
use weir_model::time::SECOND;

use super::{numeric, unwritable};
use crate::request::Answer;

fn axis<T: netcdf::NcTypeDescriptor>(
    file: &mut FileMut,
    name: &str,
    values: &[T],
    about: &[(&str, &str)],
) -> netcdf::Result<()> {
    file.add_dimension(name, values.len())?;
    let mut variable = file.add_variable::<T>(name, &[name])?;
    for (key, text) in about {
        variable.put_attribute(key, *text)?;
    }
    variable.put_values(values, ..)
}

fn fill(answer: &Answer, wkt: Option<String>, file: &mut FileMut) -> netcdf::Result<()> {
    file.add_attribute("Conventions", "CF-1.8")?;
    if let Some(times) = &answer.times {
        let (unit, name) = if times.iter().all(|time| time % SECOND == 0) {
            (SECOND, "seconds")
        } else {
            (1, "nanoseconds")
        };
        let about = [
            ("standard_name", "time"),
            ("units", &format!("{name} since 1970-01-01")),
        ];
        axis(
            file,
            "time",
            &Vec::from_iter(times.iter().map(|time| time / unit)),
            &about,
        )?;
    }
    for (name, labels) in &answer.dimensions {
        if let Some(numbers) = numeric(labels) {
            axis(file, name, &numbers, &[])?;
            continue;
        }
        file.add_dimension(name, labels.len())?;
        let mut variable = file.add_string_variable(name, &[name])?;
        for (at, label) in labels.iter().enumerate() {
            variable.put_string(label, at)?;
        }
    }
    if let Some((frame, wkt)) = answer.frame.as_ref().zip(wkt) {
        let length = match frame.crs.metres_per_unit() {
            metres if (metres - 1.0).abs() < 1e-9 => "m".to_owned(),
            metres => format!("{metres} m"),
        };
        let (y_name, x_name) = if frame.crs.geographic {
            ("latitude", "longitude")
        } else {
            ("projection_y_coordinate", "projection_x_coordinate")
        };
        let (y_unit, x_unit) = if frame.crs.geographic {
            ("degrees_north", "degrees_east")
        } else {
            (length.as_str(), length.as_str())
        };
        let about_y = [("axis", "Y"), ("standard_name", y_name), ("units", y_unit)];
        let about_x = [("axis", "X"), ("standard_name", x_name), ("units", x_unit)];
        axis(file, "y", &frame.y.centres, &about_y)?;
        axis(file, "x", &frame.x.centres, &about_x)?;
        let mut mapping = file.add_variable::<i32>("crs", &[])?;
        for key in ["crs_wkt", "spatial_ref"] {
            mapping.put_attribute(key, wkt.as_str())?;
        }
    }
    let dimensions: Vec<&str> = answer
        .coordinates()
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    let mut variable = file.add_variable::<f64>(&answer.name.replace('/', "_"), &dimensions)?;
    variable.set_fill_value(f64::NAN)?;
    if let Some(unit) = &answer.unit {
        variable.put_attribute("units", unit.as_str())?;
    }
    if answer.frame.is_some() {
        variable.put_attribute("grid_mapping", "crs")?;
    }
    variable.put_values(&answer.values, ..)
}

pub fn write(answer: &Answer, path: &Path) -> weir_query::Result<()> {
    let wkt = answer.frame.as_ref().map(|frame| {
        frame
            .crs
            .reference()
            .map_err(unwritable)?
            .to_wkt()
            .map_err(unwritable)
    });
    let mut file = netcdf::create(path).map_err(unwritable)?;
    fill(answer, wkt.transpose()?, &mut file)
        .and_then(|()| file.close())
        .map_err(unwritable)
}
