//! Queries over one read-only snapshot of hot and deep data. This crate knows no HTTP and commits nothing.
//!
//! Start at [`Queries`], which identifies a [`Caller`] and pins a [`Snapshot`] for it. The snapshot reads
//! series, and its [`Visible`] says which names the caller may know. The rest is functions of a snapshot:
//!
//! - [`series`] plans and answers series queries, once or continuously, and writes them to an [`output`].
//! - [`views`] reads the roll-ups that users have defined.
//! - [`search`], [`metadata`] and [`rejects`] describe what is stored, and what was not.

pub mod caller;
mod collections;
mod error;
mod lanes;
pub mod metadata;
pub mod output;
mod params;
pub mod pieces;
mod position;
mod queries;
pub mod rejects;
pub mod search;
pub mod series;
mod snapshot;
mod table_columns;
pub mod unmatched;
mod visible;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use weir_model::time::Zone;

pub use caller::Caller;
pub use collections::{CollectionIndex, HeldVariable, Holding, Problem};
pub use error::{Error, Result};
pub use lanes::Lanes;
pub use output::{Values, put_cell};
pub use params::Params;
pub use queries::{Limits, Options, Queries};
pub use series::{AlignedTable, SeriesTable, views};
pub use snapshot::{AllSeries, Series, Snapshot, Stamp, Wanted};
pub use table_columns::{TableColumns, ValueColumn, table_columns};
pub use visible::Visible;

/// An answer as one table, made as it is read. Some of its columns may be [`output::spelled()`].
pub struct ResultTable {
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
}

impl ResultTable {
    /// With the plain columns that Parquet has, for whoever reads its cells.
    pub fn typed(self) -> ResultTable {
        let format = output::Format::Parquet;
        let schema = output::typed_schema(&self.schema, format);
        let typed = move |batch: Result<RecordBatch>| output::typed(&batch?, format);
        ResultTable {
            schema: schema.expect("only a value can fail to fit its type"),
            batches: Box::new(self.batches.map(typed)),
        }
    }
}

/// Runs one SQL statement, with values for its `$NAME`s and the session's zone. It blocks, and so does reading its rows.
pub type RunSql = fn(&Arc<Snapshot>, &str, &Parameters, Option<Zone>) -> Result<ResultTable>;
pub type Parameters = BTreeMap<String, serde_json::Value>;
