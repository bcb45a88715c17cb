//! Weir's uses of Kafka, apart from reading a source: the journal as a topic, and publishing records.
//!
//! Start with `client.rs`, which makes every client from a definition. [`KafkaJournal`] and [`Outlet`] are
//! built on it, as is the Kafka connector in `weir_sources`.

mod client;
mod describe;
mod journal;
mod outlet;

pub use client::{Client, ConfigError, LastFault, check, connect};
pub use describe::{DescribeError, Description, describe};
pub use journal::KafkaJournal;
pub use outlet::{Outlet, OutletError};
