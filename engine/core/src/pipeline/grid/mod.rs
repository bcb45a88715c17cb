//! Grid files as the pipeline sees them: what to take from one, and the cells that come of that.
//!
//! The readers need system libraries, and so are in a crate of their own.

mod cells;

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Formula;
use crate::time::{Nanos, Zone, parse_instant};

pub use cells::Cells;

pub const NOT_A_GRID: &str = "it is not NetCDF, HDF5, GRIB, BUFR or GeoTIFF";
pub const NOT_BUILT: &str = "this Weir was built without grids; run `apt-get install libgdal-dev libnetcdf-dev libeccodes-dev`, and build it with `--features grids`";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GridRule {
    /// Each becomes a field.
    pub variables: Vec<String>,
    /// West, south, east and north, in degrees.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bbox: Option<[f64; 4]>,
    /// An expression of the file's variables. Values are kept where it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quality: Option<String>,
    /// The time of a variable that has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// By entity, a longitude and a latitude. Only the cell nearest each is kept.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub places: BTreeMap<String, [f64; 2]>,
}

impl GridRule {
    pub fn instant(&self) -> Result<Option<Nanos>, String> {
        let parse = |text: &String| match text.contains("now") {
            true => Err("a reprocess would read it as another time; give a date".to_owned()),
            false => parse_instant(text, Zone::UTC, 0),
        };
        self.at.as_ref().map(parse).transpose()
    }

    pub fn check(&self) -> Result<(), String> {
        if self.variables.is_empty() {
            return Err("variables: it is empty; name at least one".to_owned());
        }
        let on_earth = |lon: f64, lat: f64| lon.abs() <= 180.0 && lat.abs() <= 90.0;
        if self.bbox.is_some_and(|[w, s, e, n]| !(on_earth(w, s) && on_earth(e, n) && s <= n)) {
            return Err("bbox: write [west, south, east, north] in degrees, such as [-9.1, 53.2, -9, 53.3]"
                .to_owned());
        }
        if let Some((name, _)) = self.places.iter().find(|(_, [lon, lat])| !on_earth(*lon, *lat)) {
            return Err(format!("places.{name}: write [longitude, latitude] in degrees"));
        }
        self.instant().map_err(|fault| format!("at: {fault}"))?;
        self.quality
            .as_deref()
            .map(Formula::parse)
            .transpose()
            .map_err(|fault| format!("quality: {fault}"))?;
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GridFormat {
    /// And any other HDF.
    NetCdf,
    Grib,
    Bufr,
    GeoTiff,
}

impl GridFormat {
    /// How much of a file [`GridFormat::of`] needs.
    pub const START_BYTES: u64 = 4096;

    pub fn of(start: &[u8]) -> Option<GridFormat> {
        // HDF5 may follow a block of the user's own, and a message its bulletin's heading.
        let is_hdf5 = |at: &usize| start.get(*at..*at + 8) == Some(b"\x89HDF\r\n\x1a\n");
        let message = |head: &[u8]| match head {
            [b'G', b'R', b'I', b'B', _, _, _, 1 | 2] => Some(GridFormat::Grib),
            [b'B', b'U', b'F', b'R', _, _, _, 2..=4] => Some(GridFormat::Bufr),
            _ => None,
        };
        match start {
            [b'C', b'D', b'F', 1 | 2 | 5, ..] | [0x0e, 0x03, 0x13, 0x01, ..] => Some(GridFormat::NetCdf),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Some(GridFormat::GeoTiff),
            _ if [0, 512, 1024, 2048].iter().any(is_hdf5) => Some(GridFormat::NetCdf),
            _ => start.windows(8).find_map(message),
        }
    }
}

/// What became of a file's values. `read` is the others together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sifted {
    pub read: u64,
    pub outside: u64,
    pub missing: u64,
    pub low_quality: u64,
    pub kept: u64,
}

impl AddAssign for Sifted {
    fn add_assign(&mut self, other: Sifted) {
        self.read += other.read;
        self.outside += other.outside;
        self.missing += other.missing;
        self.low_quality += other.low_quality;
        self.kept += other.kept;
    }
}

pub trait GridFile: Send + Sync {
    fn variables(&self) -> Vec<String>;

    /// Fails if there is no such variable.
    fn unit(&self, variable: &str) -> Result<Option<String>, String>;

    /// Calls `emit` until it says to stop. It gives `None`, having read no values, if no cell is wanted.
    fn read(&self, rule: &GridRule, emit: &mut dyn FnMut(Cells) -> bool) -> Result<Option<Sifted>, String>;
}
