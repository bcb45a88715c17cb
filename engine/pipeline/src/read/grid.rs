//! Grid files as the pipeline sees them: how to recognise one, and the cells that come of reading it.
//!
//! The readers need system libraries, and so are in a crate of their own.

use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};

use super::error::ReadError;
use weir_model::time::{Nanos, rfc3339};
use weir_rules::GridRule;

pub use super::error::NOT_A_GRID;

pub(crate) type TagPairs = Vec<(String, String)>;

/// Rows of numbers from a grid.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cells {
    /// With the units that the file gives them.
    pub fields: Vec<(String, Option<String>)>,
    /// The tags of each run of rows, and the row that it ends before.
    pub runs: Vec<(TagPairs, usize)>,
    pub times: Vec<Nanos>,
    /// Row by row, one for each field. NaN is none.
    pub values: Vec<f64>,
}

impl Cells {
    pub(crate) fn each_run(&self) -> impl Iterator<Item = (&TagPairs, Range<usize>)> {
        let starts = std::iter::once(0).chain(self.runs.iter().map(|(_, end)| *end));
        self.runs
            .iter()
            .zip(starts)
            .map(|((tags, end), start)| (tags, start..*end))
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.fields.len()..][..self.fields.len()]
    }

    /// A row as a person would read it, for a reject.
    pub(crate) fn text(&self, tags: &TagPairs, row: usize) -> String {
        let mut text = rfc3339(self.times[row]);
        for (name, value) in tags {
            text += &format!(" {name}={value}");
        }
        for ((name, _), value) in self.fields.iter().zip(self.row(row)) {
            text += &format!(" {name}={value}");
        }
        text
    }

    pub(crate) fn quote(&self, row: usize) -> String {
        let run = self.each_run().find(|(_, rows)| rows.contains(&row));
        run.map(|(tags, _)| self.text(tags, row))
            .unwrap_or_default()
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
            [b'C', b'D', b'F', 1 | 2 | 5, ..] | [0x0e, 0x03, 0x13, 0x01, ..] => {
                Some(GridFormat::NetCdf)
            }
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => {
                Some(GridFormat::GeoTiff)
            }
            _ if [0, 512, 1024, 2048].iter().any(is_hdf5) => Some(GridFormat::NetCdf),
            _ => start.windows(8).find_map(message),
        }
    }
}

/// What became of a file's values. `read` is the others together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Screening {
    pub read: u64,
    pub outside: u64,
    pub missing: u64,
    pub low_quality: u64,
    pub kept: u64,
}

impl AddAssign for Screening {
    fn add_assign(&mut self, other: Screening) {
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
    fn unit(&self, variable: &str) -> Result<Option<String>, ReadError>;

    /// Calls `emit` until it says to stop. It gives `None`, having read no values, if no cell is wanted.
    fn read(
        &self,
        rule: &GridRule,
        emit: &mut dyn FnMut(Cells) -> bool,
    ) -> Result<Option<Screening>, ReadError>;
}
