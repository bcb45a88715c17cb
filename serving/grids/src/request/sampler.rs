//! Which of a geometry's cells give the value at each of some points.

use foldhash::HashMap;

use weir_grids::earth::{Axis, Nearest, Points};

#[derive(Default)]
pub struct Sampler {
    /// Those that must be read.
    pub cells: Vec<usize>,
    /// The points that the geometry covers.
    targets: Vec<u32>,
    /// The same number for each target: an index in `cells`, and its weight.
    taps: Vec<(u32, f64)>,
}

impl Sampler {
    fn new<const TAPS: usize>(
        points: &Points,
        taps: impl Fn(f64, f64) -> Option<[(usize, f64); TAPS]>,
    ) -> Sampler {
        let mut sampler = Sampler::default();
        let mut indexes = HashMap::default();
        for (target, (x, y)) in (0..).zip(points.iter()) {
            let Some(taps) = taps(x, y) else { continue };
            sampler.targets.push(target);
            for (cell, weight) in taps {
                let index = indexes.entry(cell).or_insert_with(|| {
                    sampler.cells.push(cell);
                    sampler.cells.len() as u32 - 1
                });
                sampler.taps.push((*index, weight));
            }
        }
        sampler
    }

    /// The points are in the axes' CRS.
    pub fn of_axes(
        x: &Axis,
        y: &Axis,
        geographic: bool,
        bilinear: bool,
        points: &Points,
    ) -> Sampler {
        let cell = |column, row| row * x.centres.len() + column;
        if !bilinear {
            return Sampler::new(points, |at_x, at_y| {
                let column = x.nearest(at_x, geographic)?;
                let row = y.nearest(at_y, false)?;
                Some([(cell(column, row), 1.0)])
            });
        }
        Sampler::new(points, |at_x, at_y| {
            let (left, right, u) = x.between(at_x, geographic)?;
            let (top, bottom, v) = y.between(at_y, false)?;
            Some([
                (cell(left, top), (1.0 - u) * (1.0 - v)),
                (cell(right, top), u * (1.0 - v)),
                (cell(left, bottom), (1.0 - u) * v),
                (cell(right, bottom), u * v),
            ])
        })
    }

    pub fn of_scattered(nearest: &Nearest, points: &Points) -> Sampler {
        Sampler::new(points, |lon, lat| Some([(nearest.to(lon, lat)?, 1.0)]))
    }

    /// Writes over `out` wherever the cells give a value. At least half of one must come from cells that have any.
    pub fn interpolate(&self, cells: &[f64], out: &mut [f64]) {
        let taps_each = self.taps.len() / self.targets.len();
        for (target, taps) in self.targets.iter().zip(self.taps.chunks(taps_each)) {
            let mut sum = 0.0;
            let mut total_weight = 0.0;
            for &(at, weight) in taps {
                let value = cells[at as usize];
                if !value.is_nan() {
                    sum += value * weight;
                    total_weight += weight;
                }
            }
            if total_weight >= 0.5 {
                out[*target as usize] = sum / total_weight;
            }
        }
    }
}
