//! The pure core against naive models and reference implementations.

mod buckets;
mod line_protocol;
mod mapping;
mod pipeline;
mod segments;
mod units;
