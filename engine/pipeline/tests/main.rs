//! The pipeline against naive models and reference implementations.

mod agreement;
mod cleaning;
mod limits;
mod line_protocol;
mod mapping;
mod parsers;
mod presets;
mod support;
