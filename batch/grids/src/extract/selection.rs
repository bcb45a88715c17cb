//! Which cells of a geometry are wanted, and the series that each goes into.

use super::{ExtractError, Task};
use crate::earth::{
    Axis, Crs, Geometry, Layout, Nearest, Points, footprint_of_axes, overlap, wrapped,
};
use crate::model::Labels;
use crate::read::{PlaneRef, PlaneSource};

/// Each cell of a fixed grid becomes a series.
const MOST_CELLS: usize = 1_000_000;

#[derive(Default)]
pub struct CellSelection {
    pub cells: Vec<usize>,
    /// The tags of each series, and the index in `cells` that its own end before.
    pub series: Vec<(Labels, usize)>,
    /// Of each of the cells, where positions are stored as fields.
    pub positions: Option<Points>,
}

fn tag(name: &str, value: impl ToString) -> (String, String) {
    (name.to_owned(), value.to_string())
}

fn too_many(cells: usize) -> ExtractError {
    ExtractError::TooManySeries {
        cells,
        limit: MOST_CELLS,
    }
}

impl CellSelection {
    fn push(&mut self, cell: usize, tags: Labels) {
        self.cells.push(cell);
        self.series.push((tags, self.cells.len()));
    }

    fn fixed(
        task: &Task,
        cells: impl Iterator<Item = usize>,
        points: &Points,
    ) -> Result<CellSelection, ExtractError> {
        let wanted: Vec<_> = cells
            .zip(points.iter())
            .filter(|(_, (lon, lat))| task.takes(*lon, *lat))
            .collect();
        if wanted.len() > MOST_CELLS {
            return Err(too_many(wanted.len()));
        }
        // To about a metre, and without a negative zero.
        let round = |degrees: f64| (degrees * 1e5).round() / 1e5 + 0.0;
        let mut selection = CellSelection::default();
        for (cell, (lon, lat)) in wanted {
            let lat = tag("lat", round(lat));
            let lon = tag("lon", round(wrapped(round(lon))));
            selection.push(cell, vec![lat, lon]);
        }
        Ok(selection)
    }

    fn of_swath(task: &Task, width: usize, points: &Points) -> CellSelection {
        let mut cells: Vec<usize> = (0..points.x.len())
            .filter(|at| task.takes(points.x[*at], points.y[*at]))
            .collect();
        cells.sort_by_key(|cell| cell % width);
        let mut end = 0;
        let mut series = Vec::new();
        for column in cells.chunk_by(|one, other| one % width == other % width) {
            end += column.len();
            series.push((vec![tag("cell", column[0] % width)], end));
        }
        let positions = cells
            .iter()
            .map(|cell| (wrapped(points.x[*cell]), points.y[*cell]))
            .collect();
        CellSelection {
            series,
            positions: Some(positions),
            cells,
        }
    }

    fn of_axes(task: &Task, crs: &Crs, x: &Axis, y: &Axis) -> Result<CellSelection, ExtractError> {
        let those = |axis: &Axis, wanted: &dyn Fn(f64) -> bool| -> Vec<usize> {
            (0..axis.centres.len())
                .filter(|at| wanted(axis.centres[*at]))
                .collect()
        };
        let (columns, rows) = match task.area() {
            Some(_) if *crs == Crs::degrees() => (
                those(x, &|lon| task.takes_lon(lon)),
                those(y, &|lat| task.takes_lat(lat)),
            ),
            area => {
                let mut bounds = [f64::MIN, f64::MIN, f64::MAX, f64::MAX];
                if let Some(area) = area {
                    let shared = overlap(area, footprint_of_axes(crs, x, y)?.extent());
                    let Some(shared) = shared else {
                        return Ok(CellSelection::default());
                    };
                    if !crs.geographic {
                        bounds = crs.bounds(shared).unwrap_or(bounds);
                    }
                }
                // The box's edges curve in the projection, and only some of their points were transformed.
                let within = |axis: &Axis, low: f64, high: f64| {
                    let margin = axis.step + (high / 100.0 - low / 100.0);
                    those(axis, &|at| (low - margin..=high + margin).contains(&at))
                };
                (
                    within(x, bounds[0], bounds[2]),
                    within(y, bounds[1], bounds[3]),
                )
            }
        };
        if columns.len() * rows.len() > 4 * MOST_CELLS {
            return Err(too_many(columns.len() * rows.len()));
        }
        let pairs = || {
            rows.iter()
                .flat_map(|row| columns.iter().map(move |column| (*column, *row)))
        };
        let centres = pairs()
            .map(|(column, row)| (x.centres[column], y.centres[row]))
            .collect();
        let cells = pairs().map(|(column, row)| row * x.centres.len() + column);
        CellSelection::fixed(task, cells, &crs.transform(&Crs::degrees(), centres)?)
    }

    pub fn choose(
        task: &Task,
        geometry: &Geometry,
        source: &mut dyn PlaneSource,
        plane_ref: PlaneRef,
    ) -> Result<CellSelection, ExtractError> {
        let entities: Vec<_> = task
            .rule
            .places
            .iter()
            .filter(|(_, [lon, lat])| task.takes(*lon, *lat))
            .collect();
        let wanted: Points = entities
            .iter()
            .map(|(_, [lon, lat])| (*lon, *lat))
            .collect();
        let nearest: Vec<Option<usize>> = match (&geometry.layout, task.rule.places.is_empty()) {
            (Layout::Axes { crs, x, y }, true) => return CellSelection::of_axes(task, crs, x, y),
            (Layout::Axes { crs, x, y }, false) => {
                let cell = |(at_x, at_y)| {
                    let row = y.nearest(at_y, false)?;
                    let column = x.nearest(at_x, crs.geographic)?;
                    Some(row * geometry.width + column)
                };
                Crs::degrees()
                    .transform(crs, wanted)?
                    .iter()
                    .map(cell)
                    .collect()
            }
            (Layout::Scattered { swath: true, .. }, true) => {
                let points = source.positions(plane_ref)?;
                return Ok(CellSelection::of_swath(task, geometry.width, &points));
            }
            (Layout::Scattered { .. }, true) => {
                return CellSelection::fixed(task, 0.., &source.positions(plane_ref)?);
            }
            (Layout::Scattered { .. }, false) => {
                let points = source.positions(plane_ref)?;
                let nearest = Nearest::new(&points, points.spacing(geometry.width));
                wanted
                    .iter()
                    .map(|(lon, lat)| nearest.to(lon, lat))
                    .collect()
            }
        };
        let mut selection = CellSelection::default();
        for ((name, _), cell) in entities.iter().zip(nearest) {
            if let Some(cell) = cell {
                selection.push(cell, vec![tag("entity", name)]);
            }
        }
        Ok(selection)
    }
}
