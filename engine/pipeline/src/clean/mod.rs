//! Cleaning rules, applied in order to a row's tags, and to its values once they are in the dataset's unit.
//!
//! A flagged reading is kept as bad. One that is clamped or replaced is estimated.

mod breach;
mod tags;
mod values;

pub(crate) use breach::CleanError;
pub(crate) use tags::clean_tags;
pub(crate) use values::clean_values;
