//! Answers a request for an array: it selects planes, chooses cells, samples them and gathers the results.

mod frame;
mod params;
mod sampler;
mod selection;
mod sweep;
mod totals;

use weir_core::time::Nanos;
use weir_serving::{Error, Result};

use self::frame::too_large;
use self::params::{Place, Resample};
use self::sweep::MOST_POINTS;
use self::totals::Totals;
use crate::crawler::Collection;
use crate::earth::{Crs, Points, Polygon};
use crate::output::Format;

pub use frame::Frame;
pub use params::{Request, bounds, numbers};
pub use selection::Selection;
pub use sweep::Sweep;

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

/// The weighted sum of the values that are there, and the sum of their weights.
fn weighed(values: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let present = values.filter(|(value, _)| !value.is_nan());
    present.fold((0.0, 0.0), |(sum, all), (value, weight)| (sum + value * weight, all + weight))
}

impl Sweep<'_> {
    /// Calls `each` with a slot, a cell, and the values from that cell on. Each is the mean of `spread` points.
    pub fn over(
        &self,
        frame: &Frame,
        spread: [usize; 2],
        mut each: impl FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        let samples = spread[0] * spread[1];
        for first in (0..frame.cells()).step_by(MOST_POINTS / samples) {
            let points = frame.points(first..frame.cells().min(first + MOST_POINTS / samples), spread);
            self.run(&frame.crs, &points, |slot, values| match samples {
                1 => each(slot, first, values),
                _ => {
                    let sums =
                        values.chunks(samples).map(|cell| weighed(cell.iter().map(|value| (*value, 1.0))));
                    each(slot, first, &Vec::from_iter(sums.map(|(sum, count)| sum / count)));
                }
            })?;
        }
        Ok(())
    }

    fn at(&self, lon: f64, lat: f64) -> Result<Vec<f64>> {
        let mut series = Vec::new();
        self.run(&Crs::degrees(), &Points::from_iter([(lon, lat)]), |_, values| series.push(values[0]))?;
        Ok(series)
    }

    /// For each slot, the mean by area. A polygon that holds no cell's centre takes the cell that it is in.
    fn within(&self, polygon: &Polygon) -> Result<Vec<f64>> {
        let (degrees, bounds @ [west, south, east, north]) = (Crs::degrees(), polygon.bounds());
        let frame = Frame::native(self.selection, Some((&degrees, bounds)))?;
        let (mut sums, mut holds_any) = (vec![(0.0, 0.0); self.selection.slots()], false);
        for first in (0..frame.cells()).step_by(MOST_POINTS) {
            self.collection.snapshot.check()?;
            let centres = frame.points(first..frame.cells().min(first + MOST_POINTS), [1, 1]);
            let placed = frame.crs.transform(&degrees, centres.clone()).map_err(Error::Invalid)?;
            let inside =
                |(lon, lat): (f64, f64)| polygon.contains(west + (lon - west).rem_euclid(360.0), lat);
            let points: Points =
                centres.iter().zip(placed.iter()).filter(|it| inside(it.1)).map(|it| it.0).collect();
            let area = |y: &f64| if frame.crs.geographic { y.to_radians().cos() } else { 1.0 };
            let areas: Vec<f64> = points.y.iter().map(area).collect();
            holds_any |= !areas.is_empty();
            self.run(&frame.crs, &points, |slot, values| {
                let (sum, area) = weighed(values.iter().copied().zip(areas.iter().copied()));
                sums[slot] = (sums[slot].0 + sum, sums[slot].1 + area);
            })?;
        }
        match holds_any {
            true => Ok(sums.into_iter().map(|(sum, area)| sum / area).collect()),
            false => self.at(west.midpoint(east), south.midpoint(north)),
        }
    }
}

impl Request {
    fn frame(&self, selection: &Selection) -> Result<Option<Frame>> {
        let wanted = match &self.place {
            Place::Point(..) | Place::Polygon(_) => return Ok(None),
            Place::Everywhere => None,
            Place::Box(crs, bounds) => Some((crs, *bounds)),
        };
        let crs = self.crs.clone().unwrap_or_else(|| selection.crs());
        let frame = match self.resolution.is_none() && crs == selection.crs() {
            true => Frame::native(selection, wanted)?,
            false => Frame::resampled(selection, crs, wanted, self.resolution)?,
        };
        match frame.cells() {
            0 => Err(Error::NotFound(
                "no cell has its centre in the box; widen it, or ask for a point".to_owned(),
            )),
            _ => Ok(Some(frame)),
        }
    }

    fn check_size(&self, collection: &Collection, values: f64) -> Result<()> {
        let limits = &collection.snapshot.engine.limits;
        let (most, flag) = match self.format {
            Format::Json | Format::Csv => (limits.points as f64, "--max-points allows as text"),
            _ => (f64::INFINITY, ""),
        };
        let fit = (limits.query_bytes as f64 / BYTES_FOR_A_VALUE).floor();
        let (most, flag) = if fit < most { (fit, "--query-memory has room for") } else { (most, flag) };
        match values > most {
            true => Err(too_large(format!("have {values} values, and {flag} {most}"))),
            false => Ok(()),
        }
    }

    pub fn answer(&self, collection: &Collection) -> Result<Answer> {
        let area = self.place.area().map_err(Error::Invalid)?;
        let selection = &Selection::new(collection, &self.formula, area, self.span, &self.chosen)?;
        let Some(first) = selection.parts.first() else {
            let place = match self.place {
                Place::Everywhere => "",
                Place::Box(..) => " in the box",
                Place::Point(..) => " at the point",
                Place::Polygon(_) => " in the polygon",
            };
            let remedy = "/api/v1/grids gives each variable's box, times and dimensions";
            return Err(Error::NotFound(format!(
                "no file has cells{place} for those times and levels; {remedy}"
            )));
        };
        let (frame, (times, steps)) = (self.frame(selection)?, totals::steps(self, selection));
        let (layers, cells) = (selection.layers.len(), frame.as_ref().map_or(1, Frame::cells));
        self.check_size(
            collection,
            times.as_ref().map_or(1, Vec::len) as f64 * layers as f64 * cells as f64,
        )?;
        let mut totals = Totals::new(self.aggregate, steps, layers, cells);
        let sweep = Sweep {
            collection,
            selection,
            formula: &self.formula,
            bilinear: self.resample == Resample::Bilinear,
        };
        let series = match &self.place {
            Place::Point(lon, lat) => sweep.at(*lon, *lat)?,
            Place::Polygon(polygon) => sweep.within(polygon)?,
            _ => Vec::new(),
        };
        series.into_iter().enumerate().for_each(|(slot, value)| totals.add(slot, 0, std::iter::once(value)));
        if let Some(frame) = &frame {
            let [across, down] = selection.resolution(&frame.crs);
            let spread = [frame.x.step / across, frame.y.step / down].map(|cells| match self.resample {
                Resample::Average => ((cells - 1e-6).ceil() as usize).clamp(1, MOST_POINTS.isqrt()),
                _ => 1,
            });
            sweep
                .over(frame, spread, |slot, first, values| totals.add(slot, first, values.iter().copied()))?;
        }
        let keeps_unit = self.variable.is_some() && self.aggregate != Some(params::Aggregate::Count);
        Ok(Answer {
            name: self.variable.clone().unwrap_or_else(|| "value".to_owned()),
            unit: first.variable.unit.clone().filter(|_| keeps_unit),
            times,
            dimensions: selection.dimensions.clone(),
            frame,
            values: totals.finish(),
        })
    }
}
