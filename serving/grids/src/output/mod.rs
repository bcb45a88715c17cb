//! Writes an answer in each format.

pub mod arrow;
mod geotiff;
mod netcdf;
mod text;

use std::path::Path;

use serde_json::Value;
use weir_http::GridReply;
use weir_model::time::rfc3339;
use weir_query::{Error, Result};

use crate::index::label_as_json;
use crate::request::{Answer, Format};

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::Internal(format!("cannot write the answer: {cause}"))
}

impl Answer {
    /// Each dimension in order, with its coordinates.
    fn coordinates(&self) -> Vec<(&str, Vec<Value>)> {
        let mut coordinates: Vec<(&str, Vec<Value>)> = Vec::new();
        if let Some(times) = &self.times {
            let times = times.iter().map(|time| Value::from(rfc3339(*time)));
            coordinates.push(("time", times.collect()));
        }
        for (name, labels) in &self.dimensions {
            let labels = labels.iter().map(|label| label_as_json(label));
            coordinates.push((name.as_str(), labels.collect()));
        }
        if let Some(frame) = &self.frame {
            for (name, axis) in [("y", &frame.y), ("x", &frame.x)] {
                let centres = axis.centres.iter().map(|at| Value::from(*at));
                coordinates.push((name, centres.collect()));
            }
        }
        coordinates
    }

    fn cells(&self) -> usize {
        self.frame.as_ref().map_or(1, |frame| frame.cells())
    }

    fn crs(&self) -> &str {
        self.frame
            .as_ref()
            .map_or("EPSG:4326", |frame| &frame.crs.text)
    }
}

/// The index along each dimension of the item at an offset in an array.
fn indexes(mut offset: usize, lengths: &[usize]) -> Vec<usize> {
    let mut indexes = vec![0; lengths.len()];
    for (index, length) in indexes.iter_mut().zip(lengths).rev() {
        *index = offset % length;
        offset /= length;
    }
    indexes
}

/// A label or a time as text.
pub fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A dimension's labels, if all are numbers.
fn numeric(labels: &[String]) -> Option<Vec<f64>> {
    labels.iter().map(|label| label.parse().ok()).collect()
}

pub fn write(answer: &Answer, format: Format, scratch: &Path) -> Result<GridReply> {
    let through_file = |write: fn(&Answer, &Path) -> Result<()>| {
        let file = tempfile::NamedTempFile::new_in(scratch).map_err(unwritable)?;
        let path = std::path::absolute(file.path()).map_err(unwritable)?;
        write(answer, &path).and_then(|()| std::fs::read(&path).map_err(unwritable))
    };
    let (kind, body) = match format {
        Format::Json => ("application/json", text::json(answer).map_err(unwritable)?),
        Format::Csv => ("text/csv; charset=utf-8", text::csv(answer)),
        Format::Arrow => (
            "application/vnd.apache.arrow.stream",
            arrow::stream(answer).map_err(unwritable)?,
        ),
        Format::NetCdf => ("application/x-netcdf", through_file(netcdf::write)?),
        Format::GeoTiff => ("image/tiff", through_file(geotiff::write)?),
    };
    Ok(GridReply {
        headers: vec![("content-type", kind.to_owned())],
        body,
    })
}
