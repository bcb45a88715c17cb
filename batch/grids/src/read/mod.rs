//! The readers of each format. They run only in a reader process.

pub mod codes;
mod geotiff;
mod netcdf;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use chrono::NaiveDate;
use foldhash::HashMap;
use regex::Regex;
use weir_core::pipeline::grid::{GridFormat, NOT_A_GRID};
use weir_core::time::Nanos;

use crate::earth::Points;
use crate::model::{Address, Inventory, Window};

/// The most values that one read may ask a library for.
const MOST_CELLS: usize = 1 << 27;
const TILE: usize = 512;

/// One plane of one variable.
#[derive(Clone, Copy)]
pub struct Sheet<'a> {
    pub variable: &'a str,
    pub address: Address,
}

pub trait Source {
    fn survey(&mut self) -> Result<Inventory, String>;

    /// Row by row, with NaN for what is missing.
    fn values(&mut self, sheet: Sheet, window: &Window) -> Result<Vec<f64>, String>;

    /// Of every cell of a scattered plane.
    fn positions(&mut self, _: Sheet) -> Result<Points, String> {
        Err("its cells have no positions of their own".to_owned())
    }

    /// Nanoseconds from the plane's time to each cell's, for a variable that is `delayed`.
    fn delays(&mut self, _: Sheet, window: &Window) -> Result<Vec<f64>, String> {
        Ok(vec![0.0; window.cells()])
    }
}

pub enum Opened {
    Planes(Box<dyn Source>),
    Reports(codes::Bufr),
}

pub fn open(path: &Path) -> Result<Opened, String> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(GridFormat::START_BYTES).read_to_end(&mut start));
    read.map_err(|cause| cause.to_string())?;
    Ok(match GridFormat::of(&start).ok_or(NOT_A_GRID)? {
        GridFormat::NetCdf => Opened::Planes(Box::new(netcdf::NetCdf::open(path)?)),
        GridFormat::Grib => Opened::Planes(Box::new(codes::Grib::open(path)?)),
        GridFormat::GeoTiff => Opened::Planes(Box::new(geotiff::GeoTiff::open(path)?)),
        GridFormat::Bufr => Opened::Reports(codes::Bufr::new(path)),
    })
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is damaged or cut short ({cause}); fetch it again")
}

fn check_cells(cells: usize) -> Result<(), String> {
    match cells > MOST_CELLS {
        true => {
            Err(format!("it must be read {cells} values at a time, and the limit is {MOST_CELLS}; split it"))
        }
        false => Ok(()),
    }
}

/// Files write powers and some names in ways of their own.
fn unit(written: &str) -> Option<String> {
    let unit = match written.trim() {
        "" | "1" | "~" | "unknown" | "Numeric" | "CODE TABLE" | "FLAG TABLE" => return None,
        "millibars" | "mb" => "hPa",
        other => other,
    };
    Some(unit.replace("**", ""))
}

/// The first date in a file's name, with the time of day if one follows it.
pub fn date_in(name: &str) -> Option<Nanos> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"(?:^|[^0-9])((?:19|20)[0-9]{2})[-._]?([01][0-9])[-._]?([0-3][0-9])";
        let clock = r"(?:T?([0-2][0-9])(?::?([0-5][0-9])(?::?([0-5][0-9]))?)?)?(?:[^0-9]|$)";
        Regex::new(&format!("{date}{clock}")).expect("the pattern is sound")
    });
    DATE.captures_iter(name.rsplit('/').next()?).find_map(|found| {
        let part = |at| found.get(at).and_then(|it| it.as_str().parse().ok()).unwrap_or(0);
        let date = NaiveDate::from_ymd_opt(part(1) as i32, part(2), part(3))?;
        date.and_hms_opt(part(4), part(5), part(6))?.and_utc().timestamp_nanos_opt()
    })
}

/// Reads chosen cells of planes through the few windows that hold them.
pub struct Picker {
    cells: usize,
    /// With each cell's place in the window and among the chosen.
    windows: Vec<(Window, Vec<(usize, usize)>)>,
}

impl Picker {
    pub fn new(cells: &[usize], width: usize) -> Picker {
        let mut tiles: HashMap<_, Vec<usize>> = HashMap::default();
        for (at, cell) in cells.iter().enumerate() {
            tiles.entry((cell / width / TILE, cell % width / TILE)).or_default().push(at);
        }
        let mut tiles = Vec::from_iter(tiles);
        tiles.sort_unstable_by_key(|(tile, _)| *tile);
        let windows = tiles.into_iter().map(|(_, members)| {
            let span = |of: &dyn Fn(usize) -> usize| {
                let places = members.iter().map(|at| of(cells[*at]));
                places.clone().min().unwrap_or(0)..places.max().unwrap_or(0) + 1
            };
            let (rows, columns) = (span(&|cell| cell / width), span(&|cell| cell % width));
            let inside = |cell| (cell / width - rows.start) * columns.len() + cell % width - columns.start;
            let members = members.iter().map(|at| (inside(cells[*at]), *at)).collect();
            (Window { rows, columns }, members)
        });
        Picker { cells: cells.len(), windows: windows.collect() }
    }

    pub fn pick(
        &self,
        mut read: impl FnMut(&Window) -> Result<Vec<f64>, String>,
    ) -> Result<Vec<f64>, String> {
        let mut picked = vec![f64::NAN; self.cells];
        for (window, members) in &self.windows {
            let values = read(window)?;
            members.iter().for_each(|(from, to)| picked[*to] = values[*from]);
        }
        Ok(picked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_their_dates() {
        for (name, expected) in [
            ("T30UXC_20240301T110839_B04.tif", Some("2024-03-01T11:08:39Z")),
            ("2023-01-01/chirps-v2.0.2024.03.01.tif", Some("2024-03-01T00:00:00Z")),
            ("LC08_L2SP_204024_20240301_20240312_02.TIF", Some("2024-03-01T00:00:00Z")),
            ("rain_2024030106.tif", Some("2024-03-01T06:00:00Z")),
            ("tile_5202403019.tif", None),
            ("a_20241341.tif", None),
        ] {
            assert_eq!(date_in(name).map(weir_core::time::rfc3339).as_deref(), expected, "{name}");
        }
    }
}
