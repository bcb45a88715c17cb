//! Writes an answer in each format.

pub mod arrow;
mod geotiff;
mod netcdf;
mod text;

use std::path::Path;

use serde_json::Value;
use weir_core::time::rfc3339;
use weir_serving::{Error, GridReply, Result};

use crate::index::label_as_json;
use crate::request::Answer;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Csv,
    Arrow,
    NetCdf,
    GeoTiff,
}

impl Format {
    pub const NAMES: [(&str, Format); 5] = [
        ("json", Format::Json),
        ("csv", Format::Csv),
        ("arrow", Format::Arrow),
        ("netcdf", Format::NetCdf),
        ("geotiff", Format::GeoTiff),
    ];
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::Internal(format!("cannot write the answer: {cause}"))
}

impl Answer {
    /// Each dimension in order, with its coordinates.
    fn coordinates(&self) -> Vec<(&str, Vec<Value>)> {
        let times =
            self.times.iter().map(|times| ("time", times.iter().map(|time| rfc3339(*time).into()).collect()));
        let others = self
            .dimensions
            .iter()
            .map(|(name, all)| (name.as_str(), all.iter().map(|it| label_as_json(it)).collect()));
        let sides = self.frame.iter().flat_map(|frame| [("y", &frame.y), ("x", &frame.x)]);
        let sides =
            sides.map(|(name, axis)| (name, axis.centres.iter().map(|at| Value::from(*at)).collect()));
        times.chain(others).chain(sides).collect()
    }

    fn cells(&self) -> usize {
        self.frame.as_ref().map_or(1, |frame| frame.cells())
    }

    fn crs(&self) -> &str {
        self.frame.as_ref().map_or("EPSG:4326", |frame| &frame.crs.text)
    }
}

/// The index along each dimension of the item at a place in an array.
fn indexes(mut place: usize, lengths: &[usize]) -> Vec<usize> {
    let mut indexes = vec![0; lengths.len()];
    for (index, length) in indexes.iter_mut().zip(lengths).rev() {
        (*index, place) = (place % length, place / length);
    }
    indexes
}

/// A label or a time as text.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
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
        Format::Arrow => ("application/vnd.apache.arrow.stream", arrow::stream(answer).map_err(unwritable)?),
        Format::NetCdf => ("application/x-netcdf", through_file(netcdf::write)?),
        Format::GeoTiff => ("image/tiff", through_file(geotiff::write)?),
    };
    Ok(GridReply { headers: vec![("content-type", kind.to_owned())], body })
}
