//! NetCDF 4, by CF's conventions.

use std::path::Path;

use netcdf::FileMut;
use weir_core::time::SECOND;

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
    about.iter().try_for_each(|(key, text)| variable.put_attribute(key, *text).map(drop))?;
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
        let about = [("standard_name", "time"), ("units", &format!("{name} since 1970-01-01"))];
        axis(file, "time", &Vec::from_iter(times.iter().map(|time| time / unit)), &about)?;
    }
    for (name, labels) in &answer.dimensions {
        if let Some(numbers) = numeric(labels) {
            axis(file, name, &numbers, &[])?;
            continue;
        }
        file.add_dimension(name, labels.len())?;
        let mut variable = file.add_string_variable(name, &[name])?;
        labels.iter().enumerate().try_for_each(|(at, label)| variable.put_string(label, at))?;
    }
    if let Some((frame, wkt)) = answer.frame.as_ref().zip(wkt) {
        let length = match frame.crs.metres_per_unit() {
            metres if (metres - 1.0).abs() < 1e-9 => "m".to_owned(),
            metres => format!("{metres} m"),
        };
        let [y, x] = match frame.crs.geographic {
            true => [("latitude", "degrees_north"), ("longitude", "degrees_east")],
            false => {
                [("projection_y_coordinate", length.as_str()), ("projection_x_coordinate", length.as_str())]
            }
        };
        axis(file, "y", &frame.y.centres, &[("axis", "Y"), ("standard_name", y.0), ("units", y.1)])?;
        axis(file, "x", &frame.x.centres, &[("axis", "X"), ("standard_name", x.0), ("units", x.1)])?;
        let mut mapping = file.add_variable::<i32>("crs", &[])?;
        for key in ["crs_wkt", "spatial_ref"] {
            mapping.put_attribute(key, wkt.as_str())?;
        }
    }
    let dimensions: Vec<&str> = answer.coordinates().into_iter().map(|(name, _)| name).collect();
    let mut variable = file.add_variable::<f64>(&answer.name.replace('/', "_"), &dimensions)?;
    variable.set_fill_value(f64::NAN)?;
    for (key, text) in
        [("units", answer.unit.as_deref()), ("grid_mapping", answer.frame.as_ref().map(|_| "crs"))]
    {
        text.map(|text| variable.put_attribute(key, text)).transpose()?;
    }
    variable.put_values(&answer.values, ..)
}

pub fn write(answer: &Answer, path: &Path) -> weir_serving::Result<()> {
    let wkt = answer
        .frame
        .as_ref()
        .map(|frame| frame.crs.reference().map_err(unwritable)?.to_wkt().map_err(unwritable));
    let mut file = netcdf::create(path).map_err(unwritable)?;
    fill(answer, wkt.transpose()?, &mut file).and_then(|()| file.close()).map_err(unwritable)
}
