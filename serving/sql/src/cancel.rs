//! Stops a running plan at its deadline, or when its client has gone.
//!
//! Checking the leaves is not enough: a join can work for hours on a few batches.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, SendableRecordBatchStream,
};
use futures::StreamExt;
use weir_query::Snapshot;

use crate::fault::external;
use crate::functions::unary;

/// Checks whenever a join tests its condition, which covers one that finds no match.
pub fn check_conditions(plan: LogicalPlan, snapshot: &Arc<Snapshot>) -> Result<LogicalPlan> {
    let checked = plan.transform_up_with_subqueries(|plan| match plan {
        LogicalPlan::Join(mut join) if join.filter.is_some() => {
            let snapshot = snapshot.clone();
            let check = move |truths| snapshot.check().map(|()| truths).map_err(external);
            let in_time = unary("in_time", DataType::Boolean, DataType::Boolean, check);
            join.filter = join.filter.map(|condition| in_time.call(vec![condition]));
            Ok(Transformed::yes(LogicalPlan::Join(join)))
        }
        other => Ok(Transformed::no(other)),
    });
    checked.data()
}

/// Checks at each batch that leaves a leaf or a join.
pub fn check_batches(
    plan: Arc<dyn ExecutionPlan>,
    snapshot: &Arc<Snapshot>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let checked = plan.transform_up(|input| {
        if input.children().len() == 1 {
            return Ok(Transformed::no(input));
        }
        Ok(Transformed::yes(Arc::new(CheckExec {
            input,
            snapshot: snapshot.clone(),
        }) as _))
    });
    checked.data()
}

/// Passes batches on for as long as the snapshot lets the query run.
struct CheckExec {
    input: Arc<dyn ExecutionPlan>,
    snapshot: Arc<Snapshot>,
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
            snapshot: self.snapshot.clone(),
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let snapshot = self.snapshot.clone();
        let batches = self
            .input
            .execute(partition, context)?
            .map(move |batch| snapshot.check().map_err(external).and(batch));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
