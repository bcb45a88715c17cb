//! Reads weather and satellite grids: NetCDF, HDF5, GRIB, BUFR and GeoTIFF.
//!
//! Start with [`model`], which says what a file holds whatever its format, and [`earth`], which says where
//! its cells lie. A [`ReaderPool`] is the server's only way to a file. It sends each call to a child
//! process, where `read` decodes the format and `extract` turns the cells that a rule wants into rows.

pub mod earth;
mod extract;
mod import;
pub mod model;
mod parallel;
mod process;
mod read;

pub use parallel::in_parallel;
pub use process::{PoolError, READER_COMMAND, ReaderPool, Survey, run_reader};
