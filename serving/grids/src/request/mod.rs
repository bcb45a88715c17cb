//! Answers a request for an array: it selects planes, chooses cells, samples them and gathers the results.

mod frame;
mod params;
mod region;
mod sampler;
mod scan;
mod selection;
mod totals;

use weir_model::time::Nanos;
use weir_query::{Error, Result};

use self::frame::too_large;
use self::params::{Aggregate, Region, Resample};
use self::scan::MOST_POINTS;
use self::totals::Totals;
use crate::collections::Collection;

pub use frame::Frame;
pub use params::{Format, Request, bounds, numbers};
pub use scan::Scan;
pub use selection::Selection;

/// A value, its count, and its copy in the reply.
const BYTES_FOR_A_VALUE: f64 = 24.0;

pub struct Answer {
    pub name: String,
    pub unit: Option<String>,
    pub times: Option<Vec<Nanos>>,
    pub dimensions: Vec<(String, Vec<String>)>,
    /// `None` for a time series.
    pub frame: Option<Frame>,
    /// By time, dimensions, row and column. NaN is none.
    pub values: Vec<f64>,
}

/// Blames the request for a fault.
pub fn invalid(fault: impl std::error::Error) -> Error {
    Error::Invalid(fault.to_string())
}

impl Request {
    fn frame(&self, selection: &Selection) -> Result<Option<Frame>> {
        let wanted = match &self.region {
            Region::Point(..) | Region::Polygon(_) => return Ok(None),
            Region::Everywhere => None,
            Region::Box(crs, bounds) => Some((crs, *bounds)),
        };
        let crs = self.crs.clone().unwrap_or_else(|| selection.crs());
        let frame = if self.resolution.is_none() && crs == selection.crs() {
            Frame::native(selection, wanted)?
        } else {
            Frame::resampled(selection, crs, wanted, self.resolution)?
        };
        if frame.cells() == 0 {
            return Err(Error::NotFound(
                "no cell has its centre in the box; widen it, or ask for a point".to_owned(),
            ));
        }
        Ok(Some(frame))
    }

    fn check_size(&self, collection: &Collection, values: f64) -> Result<()> {
        let limits = collection.snapshot.limits();
        let fit = (limits.query_bytes as f64 / BYTES_FOR_A_VALUE).floor();
        let is_text = matches!(self.format, Format::Json | Format::Csv);
        let (most, flag) = if is_text && limits.points as f64 <= fit {
            (limits.points as f64, "--max-points allows as text")
        } else {
            (fit, "--query-memory has room for")
        };
        if values > most {
            return Err(too_large(format!(
                "have {values} values, and {flag} {most}"
            )));
        }
        Ok(())
    }

    /// How many points to sample across and down each cell of the answer.
    fn spread(&self, selection: &Selection, frame: &Frame) -> [usize; 2] {
        if self.resample != Resample::Average {
            return [1, 1];
        }
        let [across, down] = selection.resolution(&frame.crs);
        let covered = [frame.x.step / across, frame.y.step / down];
        covered.map(|cells| ((cells - 1e-6).ceil() as usize).clamp(1, MOST_POINTS.isqrt()))
    }

    pub fn answer(&self, collection: &Collection) -> Result<Answer> {
        let area = self.region.area().map_err(invalid)?;
        let selection = &Selection::new(collection, &self.formula, area, self.span, &self.chosen)?;
        let Some(first) = selection.parts.first() else {
            let region = match self.region {
                Region::Everywhere => "",
                Region::Box(..) => " in the box",
                Region::Point(..) => " at the point",
                Region::Polygon(_) => " in the polygon",
            };
            let remedy = "/api/v1/grids gives each variable's box, times and dimensions";
            return Err(Error::NotFound(format!(
                "no file has cells{region} for those times and levels; {remedy}"
            )));
        };
        let frame = self.frame(selection)?;
        let (times, steps) = totals::steps(self, selection);
        let layers = selection.layers.len();
        let cells = frame.as_ref().map_or(1, Frame::cells);
        let values = times.as_ref().map_or(1, Vec::len) as f64 * layers as f64 * cells as f64;
        self.check_size(collection, values)?;
        let mut totals = Totals::new(self.aggregate, steps, layers, cells);
        let scan = Scan {
            collection,
            selection,
            formula: &self.formula,
            bilinear: self.resample == Resample::Bilinear,
        };
        let series = match &self.region {
            Region::Point(lon, lat) => scan.at(*lon, *lat)?,
            Region::Polygon(polygon) => scan.within(polygon)?,
            _ => Vec::new(),
        };
        for (slot, value) in series.into_iter().enumerate() {
            totals.add(slot, 0, std::iter::once(value));
        }
        if let Some(frame) = &frame {
            let spread = self.spread(selection, frame);
            scan.over(frame, spread, |slot, first, values| {
                totals.add(slot, first, values.iter().copied())
            })?;
        }
        let keeps_unit = self.variable.is_some() && self.aggregate != Some(Aggregate::Count);
        Ok(Answer {
            name: self.variable.clone().unwrap_or_else(|| "value".to_owned()),
            unit: if keeps_unit {
                first.variable.unit.clone()
            } else {
                None
            },
            times,
            dimensions: selection.dimensions.clone(),
            frame,
            values: totals.finish(),
        })
    }
}
