//! Serves collections of grid files in place: as arrays over HTTP and Arrow Flight, and as maps over WMS.
//!
//! Start with [`Collections`], which keeps a `crawler` and an `index` of files for each collection in the
//! catalog. A `request` selects planes from an index and samples their cells, and `output` writes the
//! answer. `wms` and `flight` are protocols over the same steps. Files are decoded only by `weir_grids`.

mod collections;
mod crawler;
mod entry;
mod flight;
mod http;
mod index;
mod output;
mod request;
mod wms;

pub use collections::Collections;
pub use flight::serve_flight;
