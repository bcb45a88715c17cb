//! All that differs between a build with the `grids` feature and one without.

#[cfg(not(feature = "grids"))]
mod absent;
#[cfg(feature = "grids")]
mod present;

#[cfg(not(feature = "grids"))]
pub use absent::Grids;
#[cfg(feature = "grids")]
pub use present::Grids;
