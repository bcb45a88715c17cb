//! Which cells of a geometry are wanted, and the series that each goes into.

use super::Task;
use crate::earth::{Axis, Crs, Geometry, Layout, Nearest, Points, footprint_of_axes, overlap, wrapped};
use crate::model::Labels;
use crate::read::{Sheet, Source};

/// Each cell of a fixed grid becomes a series.
const MOST_CELLS: usize = 1_000_000;

#[derive(Default)]
pub struct Places {
    pub cells: Vec<usize>,
    /// The tags of each series, and the place in `cells` that its own end before.
    pub series: Vec<(Labels, usize)>,
    /// Of each of the cells, where positions are stored as fields.
    pub positions: Option<Points>,
}

fn tag(name: &str, value: impl ToString) -> (String, String) {
    (name.to_owned(), value.to_string())
}

fn too_many(cells: usize) -> String {
    format!(
        "{cells} cells would each become a series, and the limit is {MOST_CELLS}; \
         choose fewer with --bbox or --at-entities, or serve the file as a collection"
    )
}

impl Places {
    fn push(&mut self, cell: usize, tags: Labels) {
        self.cells.push(cell);
        self.series.push((tags, self.cells.len()));
    }

    fn fixed(task: &Task, cells: impl Iterator<Item = usize>, points: &Points) -> Result<Places, String> {
        let wanted: Vec<_> =
            cells.zip(points.iter()).filter(|(_, (lon, lat))| task.takes(*lon, *lat)).collect();
        if wanted.len() > MOST_CELLS {
            return Err(too_many(wanted.len()));
        }
        // To about a metre, and without a negative zero.
        let round = |degrees: f64| (degrees * 1e5).round() / 1e5 + 0.0;
        let mut places = Places::default();
        for (cell, (lon, lat)) in wanted {
            places.push(cell, vec![tag("lat", round(lat)), tag("lon", round(wrapped(round(lon))))]);
        }
        Ok(places)
    }

    fn of_swath(task: &Task, width: usize, points: &Points) -> Places {
        let mut cells: Vec<usize> =
            (0..points.x.len()).filter(|at| task.takes(points.x[*at], points.y[*at])).collect();
        cells.sort_by_key(|cell| cell % width);
        let mut end = 0;
        let series = cells.chunk_by(|one, other| one % width == other % width).map(|column| {
            end += column.len();
            (vec![tag("cell", column[0] % width)], end)
        });
        let positions = cells.iter().map(|cell| (wrapped(points.x[*cell]), points.y[*cell])).collect();
        Places { series: series.collect(), positions: Some(positions), cells }
    }

    fn of_axes(task: &Task, crs: &Crs, x: &Axis, y: &Axis) -> Result<Places, String> {
        let those = |axis: &Axis, wanted: &dyn Fn(f64) -> bool| -> Vec<usize> {
            (0..axis.centres.len()).filter(|at| wanted(axis.centres[*at])).collect()
        };
        let (columns, rows) = match task.area() {
            Some(_) if *crs == Crs::degrees() => {
                (those(x, &|lon| task.takes_lon(lon)), those(y, &|lat| task.takes_lat(lat)))
            }
            area => {
                let mut bounds = [f64::MIN, f64::MIN, f64::MAX, f64::MAX];
                if let Some(area) = area {
                    let shared = overlap(area, footprint_of_axes(crs, x, y)?.extent());
                    let Some(shared) = shared else { return Ok(Places::default()) };
                    bounds = crs.bounds(shared).ok().filter(|_| !crs.geographic).unwrap_or(bounds);
                }
                // The box's edges curve in the projection, and only some of their points were transformed.
                let within = |axis: &Axis, low: f64, high: f64| {
                    let margin = axis.step + (high / 100.0 - low / 100.0);
                    those(axis, &|at| (low - margin..=high + margin).contains(&at))
                };
                (within(x, bounds[0], bounds[2]), within(y, bounds[1], bounds[3]))
            }
        };
        if columns.len() * rows.len() > 4 * MOST_CELLS {
            return Err(too_many(columns.len() * rows.len()));
        }
        let pairs = || rows.iter().flat_map(|row| columns.iter().map(move |column| (*column, *row)));
        let centres = pairs().map(|(column, row)| (x.centres[column], y.centres[row])).collect();
        let cells = pairs().map(|(column, row)| row * x.centres.len() + column);
        Places::fixed(task, cells, &crs.transform(&Crs::degrees(), centres)?)
    }

    pub fn choose(
        task: &Task,
        geometry: &Geometry,
        source: &mut dyn Source,
        sheet: Sheet,
    ) -> Result<Places, String> {
        let entities: Vec<_> =
            task.rule.places.iter().filter(|(_, [lon, lat])| task.takes(*lon, *lat)).collect();
        let wanted: Points = entities.iter().map(|(_, [lon, lat])| (*lon, *lat)).collect();
        let nearest: Vec<Option<usize>> = match (&geometry.layout, task.rule.places.is_empty()) {
            (Layout::Axes { crs, x, y }, true) => return Places::of_axes(task, crs, x, y),
            (Layout::Axes { crs, x, y }, false) => {
                let cell = |(at_x, at_y)| {
                    Some(y.nearest(at_y, false)? * geometry.width + x.nearest(at_x, crs.geographic)?)
                };
                Crs::degrees().transform(crs, wanted)?.iter().map(cell).collect()
            }
            (Layout::Scattered { swath: true, .. }, true) => {
                return Ok(Places::of_swath(task, geometry.width, &source.positions(sheet)?));
            }
            (Layout::Scattered { .. }, true) => return Places::fixed(task, 0.., &source.positions(sheet)?),
            (Layout::Scattered { .. }, false) => {
                let points = source.positions(sheet)?;
                let nearest = Nearest::new(&points, points.spacing(geometry.width));
                wanted.iter().map(|(lon, lat)| nearest.to(lon, lat)).collect()
            }
        };
        let mut places = Places::default();
        for ((name, _), cell) in entities.iter().zip(nearest) {
            cell.into_iter().for_each(|cell| places.push(cell, vec![tag("entity", name)]));
        }
        Ok(places)
    }
}
