//! Which of a geometry's cells give the value at each of some points.

use foldhash::HashMap;

use crate::earth::{Axis, Nearest, Points};

#[derive(Default)]
pub struct Sampler {
    /// Those that must be read.
    pub cells: Vec<usize>,
    /// The points that the geometry covers.
    targets: Vec<u32>,
    /// The same number for each target: a place in `cells`, and its weight.
    taps: Vec<(u32, f64)>,
}

impl Sampler {
    fn new<const TAPS: usize>(
        points: &Points,
        taps: impl Fn(f64, f64) -> Option<[(usize, f64); TAPS]>,
    ) -> Sampler {
        let (mut sampler, mut places) = (Sampler::default(), HashMap::default());
        for (target, taps) in (0..).zip(points.iter()).filter_map(|(at, (x, y))| Some((at, taps(x, y)?))) {
            sampler.targets.push(target);
            for (cell, weight) in taps {
                let place = places.entry(cell).or_insert_with(|| {
                    sampler.cells.push(cell);
                    sampler.cells.len() as u32 - 1
                });
                sampler.taps.push((*place, weight));
            }
        }
        sampler
    }

    /// The points are in the axes' CRS.
    pub fn of_axes(x: &Axis, y: &Axis, geographic: bool, bilinear: bool, points: &Points) -> Sampler {
        let cell = |column, row| row * x.centres.len() + column;
        if !bilinear {
            return Sampler::new(points, |at_x, at_y| {
                Some([(cell(x.nearest(at_x, geographic)?, y.nearest(at_y, false)?), 1.0)])
            });
        }
        Sampler::new(points, |at_x, at_y| {
            let ((left, right, u), (top, bottom, v)) =
                (x.between(at_x, geographic)?, y.between(at_y, false)?);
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
    pub fn paint(&self, cells: &[f64], out: &mut [f64]) {
        for (target, taps) in self.targets.iter().zip(self.taps.chunks(self.taps.len() / self.targets.len()))
        {
            let present =
                taps.iter().map(|(at, weight)| (cells[*at as usize], weight)).filter(|it| !it.0.is_nan());
            let (sum, weight) =
                present.fold((0.0, 0.0), |all, (value, weight)| (all.0 + value * weight, all.1 + weight));
            if weight >= 0.5 {
                out[*target as usize] = sum / weight;
            }
        }
    }
}
