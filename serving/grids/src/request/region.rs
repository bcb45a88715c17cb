//! Scans a frame of cells, a point or a polygon, a bounded number of points at a time.

use weir_grids::earth::{Crs, Points, Polygon};
use weir_query::Result;

use super::frame::Frame;
use super::invalid;
use super::scan::{MOST_POINTS, Scan};

/// A weighted mean of the values that are there.
#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    /// Of values, each with its weight.
    fn of(values: impl Iterator<Item = (f64, f64)>) -> Mean {
        let mut mean = Mean::default();
        for (value, weight) in values {
            if !value.is_nan() {
                mean.sum += value * weight;
                mean.weight += weight;
            }
        }
        mean
    }

    fn value(self) -> f64 {
        self.sum / self.weight
    }
}

impl Scan<'_> {
    /// Calls `each` with a slot, a cell, and the values from that cell on. Each is the mean of `spread` points.
    pub fn over(
        &self,
        frame: &Frame,
        spread: [usize; 2],
        mut each: impl FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        let samples = spread[0] * spread[1];
        let at_once = MOST_POINTS / samples;
        let mean = |cell: &[f64]| Mean::of(cell.iter().map(|value| (*value, 1.0))).value();
        for first in (0..frame.cells()).step_by(at_once) {
            let points = frame.points(first..frame.cells().min(first + at_once), spread);
            self.run(&frame.crs, &points, |slot, values| {
                if samples == 1 {
                    each(slot, first, values);
                } else {
                    let means: Vec<f64> = values.chunks(samples).map(mean).collect();
                    each(slot, first, &means);
                }
            })?;
        }
        Ok(())
    }

    /// For each slot, the value at a point.
    pub(super) fn at(&self, lon: f64, lat: f64) -> Result<Vec<f64>> {
        let point = Points::from_iter([(lon, lat)]);
        let mut series = Vec::new();
        self.run(&Crs::degrees(), &point, |_, values| series.push(values[0]))?;
        Ok(series)
    }

    /// For each slot, the mean by area. A polygon that holds no cell's centre takes the cell that it is in.
    pub(super) fn within(&self, polygon: &Polygon) -> Result<Vec<f64>> {
        let degrees = Crs::degrees();
        let bounds @ [west, south, east, north] = polygon.bounds();
        let frame = Frame::native(self.selection, Some((&degrees, bounds)))?;
        let area = |y: &f64| {
            if frame.crs.geographic {
                y.to_radians().cos()
            } else {
                1.0
            }
        };
        let mut means = vec![Mean::default(); self.selection.slots()];
        let mut holds_any = false;
        for first in (0..frame.cells()).step_by(MOST_POINTS) {
            self.collection.snapshot.check()?;
            let centres = frame.points(first..frame.cells().min(first + MOST_POINTS), [1, 1]);
            let in_degrees = frame
                .crs
                .transform(&degrees, centres.clone())
                .map_err(invalid)?;
            let mut points = Points::default();
            for ((x, y), (lon, lat)) in centres.iter().zip(in_degrees.iter()) {
                if polygon.contains(west + (lon - west).rem_euclid(360.0), lat) {
                    points.x.push(x);
                    points.y.push(y);
                }
            }
            let areas: Vec<f64> = points.y.iter().map(area).collect();
            holds_any |= !areas.is_empty();
            self.run(&frame.crs, &points, |slot, values| {
                let part = Mean::of(values.iter().copied().zip(areas.iter().copied()));
                means[slot].sum += part.sum;
                means[slot].weight += part.weight;
            })?;
        }
        if !holds_any {
            return self.at(west.midpoint(east), south.midpoint(north));
        }
        Ok(means.into_iter().map(Mean::value).collect())
    }
}
