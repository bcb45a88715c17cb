//! Reads chosen cells of planes through the few windows that hold them.

use foldhash::HashMap;

use super::FileError;
use crate::model::Window;

const TILE: usize = 512;

pub struct Picker {
    cells: usize,
    windows: Vec<(Window, Vec<Pick>)>,
}

/// One chosen cell.
struct Pick {
    /// Its index in the window.
    from: usize,
    /// Its index among the chosen.
    to: usize,
}

impl Picker {
    pub fn new(cells: &[usize], width: usize) -> Picker {
        let mut tiles: HashMap<_, Vec<usize>> = HashMap::default();
        for (at, cell) in cells.iter().enumerate() {
            let tile = (cell / width / TILE, cell % width / TILE);
            tiles.entry(tile).or_default().push(at);
        }
        let mut tiles = Vec::from_iter(tiles);
        tiles.sort_unstable_by_key(|(tile, _)| *tile);
        let mut windows = Vec::with_capacity(tiles.len());
        for (_, members) in tiles {
            let span = |of: &dyn Fn(usize) -> usize| {
                let indexes = members.iter().map(|at| of(cells[*at]));
                indexes.clone().min().unwrap_or(0)..indexes.max().unwrap_or(0) + 1
            };
            let rows = span(&|cell| cell / width);
            let columns = span(&|cell| cell % width);
            let inside = |cell: usize| {
                (cell / width - rows.start) * columns.len() + cell % width - columns.start
            };
            let picks = members
                .iter()
                .map(|&to| Pick {
                    from: inside(cells[to]),
                    to,
                })
                .collect();
            windows.push((Window { rows, columns }, picks));
        }
        Picker {
            cells: cells.len(),
            windows,
        }
    }

    pub fn pick(
        &self,
        mut read: impl FnMut(&Window) -> Result<Vec<f64>, FileError>,
    ) -> Result<Vec<f64>, FileError> {
        let mut picked = vec![f64::NAN; self.cells];
        for (window, picks) in &self.windows {
            let values = read(window)?;
            for pick in picks {
                picked[pick.to] = values[pick.from];
            }
        }
        Ok(picked)
    }
}
