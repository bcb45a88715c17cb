//! The pure core against naive models and reference implementations.

mod agreement;
mod buckets;
mod cleaning;
mod curve_model;
mod curves;
mod exports;
mod line_protocol;
mod mapping;
mod parsers;
mod pipeline;
mod presets;
mod segments;
mod units;
