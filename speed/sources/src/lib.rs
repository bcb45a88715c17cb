//! The connectors: Kafka, MQTT, folders, polled web APIs, PostgreSQL, and Weir's own SQL.
//!
//! Start with [`Connectors`], which the binary gives to the speed layer. `kafka` runs in every member of a group.
//! The others run in the leader, and share `fetcher`, which stores what they find and retries after a fault.

mod back_off;
mod connectors;
mod fetcher;
mod files;
mod importer;
mod kafka;
mod mqtt;
mod poll;
mod postgres;
mod registry;
mod sql;
mod web;

pub use connectors::Connectors;
pub use importer::{ImportError, Importer, NewestByField, ResultImport};
pub use registry::{RegistryError, fetch_schema};
