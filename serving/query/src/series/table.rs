//! The series API as a table for SQL, read a group at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::buckets::Task;
use super::plan::Plan;
use super::{BucketAxis, Format, Params, Query, Sheet, prepare, views};
use crate::error::Result;
use crate::output::{Batches, Output, Shape};
use crate::snapshot::Snapshot;

pub struct SeriesTable {
    snapshot: Arc<Snapshot>,
    query: Query,
    plans: Vec<Plan>,
    shape: Shape,
    /// A view has this in place of plans.
    sheet: Sheet,
}

impl SeriesTable {
    /// Takes the parameters of `/api/v1/series`.
    pub fn new(snapshot: &Arc<Snapshot>, params: Vec<(String, String)>) -> Result<SeriesTable> {
        let params = Params::from_pairs(params);
        let snapshot = snapshot.clone();
        if let Some(view) = params.text("view")? {
            let query = Query::of_view(params)?;
            let sheet = views::read(&snapshot, &view)?.only(&query, snapshot.now)?;
            return Ok(SeriesTable {
                snapshot,
                query,
                plans: Vec::new(),
                shape: sheet.shape.clone(),
                sheet,
            });
        }
        let query = Query {
            format: Format::Arrow,
            ..Query::series(params)?
        };
        let (plans, shape) = prepare(&snapshot, &query)?;
        Ok(SeriesTable {
            snapshot,
            query,
            plans,
            shape,
            sheet: Sheet::default(),
        })
    }

    pub fn schema(&self) -> SchemaRef {
        self.shape.schema()
    }

    pub fn batches(self: Arc<Self>) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let view = self.clone();
        let of_view = (0..self.sheet.series.len()).map(move |series| {
            view.batches_of(|output| {
                Sheet::write_pieces(&view.shape, [&*view.sheet.series[series].0], output)
            })
        });
        let groups = (0..self.plans.len()).flat_map(move |plan| {
            let table = self.clone();
            let axis = BucketAxis::of(&self.query, &self.plans[plan]);
            (0..self.plans[plan].groups.len()).map(move |group| table.group(&axis, plan, group))
        });
        groups.chain(of_view).flat_map(|batches| match batches {
            Ok(batches) => batches.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    fn group(&self, axis: &BucketAxis, plan: usize, group: usize) -> Result<Vec<RecordBatch>> {
        let snapshot = &*self.snapshot;
        let plan = &self.plans[plan];
        self.batches_of(|output| {
            axis.write(
                Task {
                    snapshot,
                    query: &self.query,
                    plan,
                    group: &plan.groups[group],
                },
                output,
            )
        })
    }

    fn batches_of(
        &self,
        write: impl FnOnce(&mut dyn Output) -> Result<()>,
    ) -> Result<Vec<RecordBatch>> {
        let mut kept = Vec::new();
        let mut bytes = 0;
        let mut keep = |batch: RecordBatch| {
            bytes += batch.get_array_memory_size();
            kept.push(batch);
            self.snapshot.check_memory(bytes as f64)
        };
        write(&mut Batches::new(&self.shape, &mut keep))?;
        Ok(kept)
    }
}
