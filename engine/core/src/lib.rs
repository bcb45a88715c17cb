//! What every layer of Weir agrees on: readings, time, units, the pipeline and the stored formats.
//!
//! Nothing here reads a clock, a file or a socket.

pub mod curve;
pub mod format;
pub mod order;
pub mod pipeline;
pub mod reading;
pub mod registry;
pub mod rows;
pub mod suggest;
pub mod summary;
pub mod tables;
pub mod tags;
pub mod time;
pub mod unit;

/// The position of a group of inputs in the one order of arrival. The first is 1.
pub type Epoch = u64;
