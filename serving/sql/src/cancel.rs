//! Stops a running plan at its deadline, when its client has gone, or for want of memory.
//!
//! Checking the leaves is not enough: a join can work for hours on a few batches.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, SendableRecordBatchStream,
};
use futures::StreamExt;
use weir_query::Snapshot;

use crate::fault::external;
use crate::meter::Meter;

/// Checks whenever a join tests its condition, which covers one that finds no match.
pub fn in_time(condition: Expr, snapshot: &Arc<Snapshot>) -> Expr {
    let snapshot = snapshot.clone();
    let check = move |given: &[ColumnarValue]| {
        snapshot.check().map_err(external)?;
        Ok(given[0].clone())
    };
    let takes = vec![DataType::Boolean];
    create_udf(
        "in_time",
        takes,
        DataType::Boolean,
        Volatility::Immutable,
        Arc::new(check),
    )
    .call(vec![condition])
}

/// Checks at each batch that leaves any operator.
pub fn check_batches(
    plan: Arc<dyn ExecutionPlan>,
    snapshot: &Arc<Snapshot>,
) -> Result<Arc<dyn ExecutionPlan>> {
    guard(plan, None, snapshot)
}

fn guard(
    plan: Arc<dyn ExecutionPlan>,
    consumer: Option<Consumer>,
    snapshot: &Arc<Snapshot>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let meter = Arc::new(Meter::new(&plan, snapshot)?);
    let mut inputs = 0;
    let guarded = plan.map_children(|child| {
        let consumer = Consumer {
            meter: meter.clone(),
            input: inputs,
        };
        inputs += 1;
        guard(child, Some(consumer), snapshot).map(Transformed::yes)
    })?;
    let checks = Checks {
        snapshot: snapshot.clone(),
        producer: meter,
        consumer,
    };
    Ok(Arc::new(CheckExec {
        input: guarded.data,
        checks: Arc::new(checks),
    }))
}

/// The operator that takes the batches, and which of its inputs they are.
struct Consumer {
    meter: Arc<Meter>,
    input: usize,
}

struct Checks {
    snapshot: Arc<Snapshot>,
    producer: Arc<Meter>,
    /// `None` at the top of the plan.
    consumer: Option<Consumer>,
}

impl Checks {
    fn cut(&self, batch: Result<RecordBatch>) -> Vec<Result<RecordBatch>> {
        match (batch, &self.consumer) {
            (Ok(batch), Some(consumer)) => consumer.meter.cut(batch).into_iter().map(Ok).collect(),
            (whole, _) => vec![whole],
        }
    }

    fn pass(&self, batch: Result<RecordBatch>) -> Result<RecordBatch> {
        // This comes first, since an operator that is refused memory may report that in its own way.
        self.snapshot.check().map_err(external)?;
        let batch = batch?;
        self.producer.gave(&batch)?;
        if let Some(consumer) = &self.consumer {
            consumer.meter.takes(consumer.input, &batch)?;
        }
        Ok(batch)
    }
}

/// Passes batches on for as long as the snapshot lets the query run.
struct CheckExec {
    input: Arc<dyn ExecutionPlan>,
    checks: Arc<Checks>,
}

impl fmt::Debug for CheckExec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.input.fmt(out)
    }
}

impl DisplayAs for CheckExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for CheckExec {
    /// `EXPLAIN ANALYZE` shows this.
    fn name(&self) -> &str {
        "Guard"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(CheckExec {
            input: children.remove(0),
            checks: self.checks.clone(),
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let cutter = self.checks.clone();
        let checks = self.checks.clone();
        let batches = self
            .input
            .execute(partition, context)?
            .flat_map(move |batch| futures::stream::iter(cutter.cut(batch)))
            .map(move |batch| checks.pass(batch));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
