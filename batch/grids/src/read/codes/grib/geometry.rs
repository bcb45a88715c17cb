//! Where a field's cells lie. It has axes only if they agree with the positions that ecCodes gives.

use gdal::spatial_ref::SpatialRef;

use crate::earth::{Axis, Crs, Geometry, Layout, Points};
use crate::read::FileError;
use crate::read::codes::handle::Handle;

pub fn positions(field: &Handle) -> Result<Points, FileError> {
    let kind = field.text("gridType").unwrap_or_default();
    // ecCodes 2.28 leaves the positions of this type rotated.
    if kind != "reduced_rotated_gg"
        && let Ok(x) = field.numbers("longitudes")
        && let Ok(y) = field.numbers("latitudes")
    {
        return Ok(Points { x, y });
    }
    Err(FileError::UnsupportedGrid { kind })
}

/// The length of the rows that the values come in. A grid without such rows is one long row.
pub fn width(field: &Handle, cells: usize) -> usize {
    let unusual = ["jPointsAreConsecutive", "alternativeRowScanning"]
        .iter()
        .any(|key| field.integer(key) == Ok(1));
    if unusual {
        return cells;
    }
    match field.integer("Ni").map(|width| width as usize) {
        Ok(width) if width > 0 && cells.is_multiple_of(width) => width,
        _ => cells,
    }
}

/// A projection's axes, if they put the last cell where ecCodes does.
fn projected(field: &Handle, kind: &str, points: &Points, width: usize) -> Option<Geometry> {
    let number = |key| field.number(key).ok();
    let projection = match kind {
        "lambert" => {
            let first = number("Latin1InDegrees")?;
            let second = number("Latin2InDegrees")?;
            format!(
                "lcc +lat_1={first} +lat_2={second} +lat_0={first} +lon_0={}",
                number("LoVInDegrees")?
            )
        }
        "polar_stereographic" => {
            let true_at = number("LaDInDegrees")?;
            let up = number("orientationOfTheGridInDegrees")?;
            format!(
                "stere +lat_0={} +lat_ts={true_at} +lon_0={up}",
                90f64.copysign(true_at)
            )
        }
        _ => return None,
    };
    let definition = format!("+proj={projection} +R={}", number("radius")?);
    let crs = Crs::of(&SpatialRef::from_proj4(&definition).ok()?)?;
    let ends = [0, points.x.len() - 1]
        .into_iter()
        .map(|at| (points.x[at], points.y[at]))
        .collect();
    let ends = Crs::degrees().transform(&crs, ends).ok()?;
    let axis = |ends: &[f64], size: f64, count: usize| {
        let size = size.copysign(ends[1] - ends[0]);
        let axis = Axis::even(ends[0] - size / 2.0, size, count);
        ((axis.centres[count - 1] - ends[1]).abs() < axis.step / 100.0).then_some(axis)
    };
    let x = axis(&ends.x, number("DxInMetres")?, width)?;
    let y = axis(&ends.y, number("DyInMetres")?, points.x.len() / width)?;
    Some(Geometry::of_axes(crs, x, y))
}

pub fn read_geometry(field: &Handle, key: &str) -> Result<Geometry, FileError> {
    let points = positions(field)?;
    let kind = field.text("gridType")?;
    let width = width(field, points.x.len());
    if points.x.is_empty() {
        return Err(FileError::NoCells);
    }
    let is_regular = matches!(kind.as_str(), "regular_ll" | "regular_gg");
    if is_regular && field.integer("Ni") == Ok(width as i64) {
        // ecCodes adds up steps, and so their rounding errors.
        let tidy = |degrees: &f64| (degrees * 1e9).round() / 1e9;
        let step = field
            .number("iDirectionIncrementInDegrees")
            .ok()
            .filter(|step| *step > 0.0)
            .unwrap_or(0.25);
        let x = Axis::new(points.x[..width].iter().map(tidy).collect(), true, step)?;
        let y = Axis::new(
            points.y.iter().step_by(width).map(tidy).collect(),
            false,
            step,
        )?;
        return Ok(Geometry::of_axes(Crs::degrees(), x, y));
    }
    let layout = Layout::Scattered {
        swath: false,
        key: key.to_owned(),
    };
    let scattered = Geometry {
        width,
        height: points.x.len() / width,
        layout,
    };
    Ok(projected(field, &kind, &points, width).unwrap_or(scattered))
}
