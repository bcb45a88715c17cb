//! Runs `WITH RECURSIVE`, a round at a time as its rows are read.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;
use parking_lot::Mutex;
use weir_model::memory::Reservation;
use weir_postgres::{Type, Value, key};

use super::Runner;
use crate::fault::external;
use crate::leaf::Batches;

/// What a row that was seen takes, beside its key.
const SEEN_BYTES: usize = 48;

/// The rows of the last round, which the next one reads.
#[derive(Clone, Default)]
pub struct WorkingTable(Arc<Mutex<Vec<RecordBatch>>>);

impl WorkingTable {
    pub fn batches(&self) -> Batches {
        Box::new(self.0.lock().clone().into_iter().map(Ok))
    }
}

pub struct Recursion {
    pub runner: Arc<Runner>,
    pub first: LogicalPlan,
    pub next: LogicalPlan,
    pub working: WorkingTable,
    pub columns: Vec<Type>,
    pub is_distinct: bool,
}

impl Recursion {
    pub fn batches(self: &Arc<Self>) -> Batches {
        let mut rounds = Rounds {
            recursion: self.clone(),
            round: self.runner.batches(&self.first),
            next: None,
            produced: Vec::new(),
            seen: HashSet::new(),
            seen_bytes: 0,
            reservation: self.runner.snapshot.reservation(),
        };
        Box::new(std::iter::from_fn(move || rounds.next().transpose()))
    }
}

struct Rounds {
    recursion: Arc<Recursion>,
    round: Batches,
    /// The recursive part, once it is optimised.
    next: Option<LogicalPlan>,
    produced: Vec<RecordBatch>,
    seen: HashSet<Vec<u8>>,
    seen_bytes: usize,
    reservation: Reservation,
}

impl Rounds {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.round.next() {
                let batch = self.unseen(batch?)?;
                if batch.num_rows() > 0 {
                    self.keep(&batch)?;
                    return Ok(Some(batch));
                }
                continue;
            }
            if self.produced.is_empty() {
                return Ok(None);
            }
            let runner = &self.recursion.runner;
            *self.recursion.working.0.lock() = std::mem::take(&mut self.produced);
            let next = match &self.next {
                Some(next) => next,
                None => self.next.insert(runner.optimize(&self.recursion.next)?),
            };
            self.round = runner.execute(next)?;
        }
    }

    fn keep(&mut self, batch: &RecordBatch) -> Result<()> {
        self.produced.push(batch.clone());
        let working = self.recursion.working.0.lock();
        let held = self.produced.iter().chain(working.iter());
        let bytes = self.seen_bytes + held.map(RecordBatch::get_array_memory_size).sum::<usize>();
        self.recursion
            .runner
            .snapshot
            .limits()
            .check_bytes(bytes)
            .map_err(external)?;
        self.reservation.resize(bytes).map_err(external)
    }

    fn unseen(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        if !self.recursion.is_distinct {
            return Ok(batch);
        }
        let mut is_new = Vec::new();
        for row in 0..batch.num_rows() {
            let mut key = Vec::new();
            for (column, kind) in batch.columns().iter().zip(&self.recursion.columns) {
                key::write(&Value::at(column, row, kind), kind, &mut key);
            }
            let bytes = SEEN_BYTES + key.len();
            is_new.push(self.seen.insert(key));
            self.seen_bytes += bytes * usize::from(is_new[row]);
        }
        Ok(filter_record_batch(&batch, &BooleanArray::from(is_new))?)
    }
}
