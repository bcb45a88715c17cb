//! The cells of an answer.

use weir_query::{Error, Result};

use super::invalid;
use super::selection::Selection;
use weir_grids::earth::{Axis, Bounds, Crs, EarthError, Layout, Points, overlap};

/// So that a side's coordinates fit in memory before the whole answer's size is checked.
const LONGEST_SIDE: f64 = 1e7;
/// The share of a cell that rounding may add to a length.
const SLACK: f64 = 1e-6;

/// Columns from the west, and rows from the north.
pub struct Frame {
    pub crs: Crs,
    pub x: Axis,
    pub y: Axis,
}

pub fn too_large(size: impl std::fmt::Display) -> Error {
    Error::TooLarge(format!(
        "the answer would {size}; ask for a coarser resolution, a smaller bbox or fewer times"
    ))
}

fn count(cells: f64) -> Result<usize> {
    if cells <= LONGEST_SIDE {
        Ok(cells.max(0.0) as usize)
    } else {
        Err(too_large(format!(
            "be more than {LONGEST_SIDE} cells along a side"
        )))
    }
}

impl Selection<'_> {
    /// That of the first file.
    pub fn crs(&self) -> Crs {
        match &self.parts[0].geometry.layout {
            Layout::Axes { crs, .. } => crs.clone(),
            Layout::Scattered { .. } => Crs::degrees(),
        }
    }

    /// The size of the finest file's cells, in the units of a CRS.
    pub fn resolution(&self, target: &Crs) -> [f64; 2] {
        let sizes = self.parts.iter().map(|part| match &part.geometry.layout {
            Layout::Axes { crs, x, y } if crs == target => [x.step, y.step],
            _ => [part.footprint.spacing / target.degrees_per_unit; 2],
        });
        sizes.fold([f64::MAX; 2], |[x, y], other| {
            [x.min(other[0]), y.min(other[1])]
        })
    }

    /// What the files cover.
    fn bounds(&self, target: &Crs) -> Result<Bounds, EarthError> {
        let mut all = [f64::MAX, f64::MAX, f64::MIN, f64::MIN];
        for part in &self.parts {
            let own = match &part.geometry.layout {
                Layout::Axes { crs, x, y } if crs == target && !crs.geographic => {
                    let [west, east] = x.edges();
                    let [south, north] = y.edges();
                    [west, south, east, north]
                }
                _ => return target.bounds(self.extent()),
            };
            all = [
                all[0].min(own[0]),
                all[1].min(own[1]),
                all[2].max(own[2]),
                all[3].max(own[3]),
            ];
        }
        Ok(all)
    }

    fn bounds_within(
        &self,
        target: &Crs,
        wanted: Option<(&Crs, Bounds)>,
    ) -> Result<Bounds, EarthError> {
        let Some((crs, wanted)) = wanted else {
            return self.bounds(target);
        };
        if crs == target && !crs.geographic {
            let own = self.bounds(target)?;
            return Ok([
                own[0].max(wanted[0]),
                own[1].max(wanted[1]),
                own[2].min(wanted[2]),
                own[3].min(wanted[3]),
            ]);
        }
        let area = crs.extent(wanted)?;
        let cut = target.bounds(overlap(area, self.extent()).unwrap_or(area))?;
        if target.geographic {
            Ok(cut)
        } else {
            self.bounds_within(target, Some((target, cut)))
        }
    }
}

impl Frame {
    pub fn filling(
        crs: Crs,
        [west, south, east, north]: Bounds,
        width: usize,
        height: usize,
    ) -> Frame {
        let across = (east - west) / width as f64;
        let down = (south - north) / height as f64;
        Frame {
            crs,
            x: Axis::even(west, across, width),
            y: Axis::even(north, down, height),
        }
    }

    /// New cells, from the north-west corner of the box.
    pub fn resampled(
        selection: &Selection,
        crs: Crs,
        wanted: Option<(&Crs, Bounds)>,
        resolution: Option<[f64; 2]>,
    ) -> Result<Frame> {
        let bounds = match wanted {
            Some((own, bounds)) => own.transform_bounds(&crs, bounds),
            None => selection.bounds(&crs),
        };
        let [west, south, east, north] = bounds.map_err(invalid)?;
        let [across, down] = resolution.unwrap_or_else(|| selection.resolution(&crs));
        let cells = |length: f64| count((length - SLACK).ceil().max(1.0));
        let width = cells((east - west) / across)?;
        let height = cells((north - south) / down)?;
        Ok(Frame {
            crs,
            x: Axis::even(west, across, width),
            y: Axis::even(north, -down, height),
        })
    }

    /// The files' own cells whose centres are in the box. Files that differ are laid on the first one's lattice.
    pub fn native(selection: &Selection, wanted: Option<(&Crs, Bounds)>) -> Result<Frame> {
        let crs = selection.crs();
        let first = selection.parts[0].geometry;
        let [west, south, east, north] = selection.bounds_within(&crs, wanted).map_err(invalid)?;
        let [across, down] = selection.resolution(&crs);
        let lattice = |edge: f64, step: f64, low: f64, high: f64| {
            let from = ((low - edge) / step - 0.5 - SLACK).ceil();
            let to = ((high - edge) / step - 0.5 + SLACK).floor();
            Ok::<_, Error>(Axis::even(edge + from * step, step, count(to - from + 1.0)?).centres)
        };
        let (xs, ys) = match &first.layout {
            Layout::Axes { x, y, .. }
                if selection.parts.iter().all(|part| part.geometry == first) =>
            {
                (x.centres.clone(), y.centres.clone())
            }
            Layout::Axes { x, y, .. } => (
                lattice(x.edges()[0], across, west, east)?,
                lattice(y.edges()[0], down, south, north)?,
            ),
            Layout::Scattered { .. } => (
                lattice(0.0, across, west, east)?,
                lattice(0.0, down, south, north)?,
            ),
        };
        let cut = |centres: Vec<f64>, step: f64, low: f64, high: f64, wraps: bool| {
            let low = low - step * SLACK;
            let high = high + step * SLACK;
            let wrapped = |at: f64| {
                if wraps {
                    at - ((at - low) / 360.0).floor() * 360.0
                } else {
                    at
                }
            };
            let mut centres: Vec<f64> = centres
                .into_iter()
                .map(wrapped)
                .filter(|at| (low..=high).contains(at))
                .collect();
            centres.sort_by(f64::total_cmp);
            centres.dedup_by(|one, other| (*one - *other).abs() < step * SLACK);
            Axis { centres, step }
        };
        let x = cut(xs, across, west, east, crs.geographic);
        let mut y = cut(ys, down, south, north, false);
        y.centres.reverse();
        Ok(Frame { crs, x, y })
    }

    pub fn width(&self) -> usize {
        self.x.centres.len()
    }

    pub fn cells(&self) -> usize {
        self.width() * self.y.centres.len()
    }

    /// For each cell in turn, points spread evenly over it.
    pub fn points(&self, cells: std::ops::Range<usize>, [across, down]: [usize; 2]) -> Points {
        let shift = |at: usize, of: usize| (at as f64 + 0.5) / of as f64 - 0.5;
        let spread = |cell: usize| {
            let x = self.x.centres[cell % self.width()];
            let y = self.y.centres[cell / self.width()];
            (0..across * down).map(move |at| {
                (
                    x + shift(at % across, across) * self.x.step,
                    y + shift(at / across, down) * self.y.step,
                )
            })
        };
        cells.flat_map(spread).collect()
    }
}
