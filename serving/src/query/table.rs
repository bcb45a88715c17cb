//! The series API as a table for SQL, read a group at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::buckets::Task;
use super::plan::Plan;
use super::{Format, Params, Query, Rows, prepare};
use crate::error::Result;
use crate::output::{Batches, Shape};
use crate::snapshot::Snapshot;

pub struct SeriesTable {
    snapshot: Arc<Snapshot>,
    query: Query,
    plans: Vec<Plan>,
    shape: Shape,
}

impl SeriesTable {
    /// Takes the parameters of `/api/v1/series`.
    pub fn new(snapshot: &Arc<Snapshot>, params: Vec<(String, String)>) -> Result<SeriesTable> {
        let query = Query { format: Format::Arrow, ..Query::series(Params::from_pairs(params))? };
        let (plans, shape) = prepare(snapshot, &query)?;
        Ok(SeriesTable { snapshot: snapshot.clone(), query, plans, shape })
    }

    pub fn schema(&self) -> SchemaRef {
        self.shape.schema()
    }

    pub fn batches(self: Arc<Self>) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let groups = (0..self.plans.len()).flat_map(move |plan| {
            let (table, rows) = (self.clone(), Rows::of(&self.query, &self.plans[plan]));
            (0..self.plans[plan].groups.len()).map(move |group| table.group(&rows, plan, group))
        });
        groups.flat_map(|batches| match batches {
            Ok(batches) => batches.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    fn group(&self, rows: &Rows, plan: usize, group: usize) -> Result<Vec<RecordBatch>> {
        let (snapshot, plan, mut kept, mut bytes) = (&*self.snapshot, &self.plans[plan], Vec::new(), 0);
        let mut keep = |batch: RecordBatch| {
            bytes += batch.get_array_memory_size();
            kept.push(batch);
            snapshot.check_memory(bytes as f64)
        };
        let task = Task { snapshot, query: &self.query, plan, group: &plan.groups[group] };
        rows.write(task, &mut Batches::new(&self.shape, &mut keep))?;
        Ok(kept)
    }
}
