//! Runs the branches of a union one after another, so that its rows come in PostgreSQL's order.
//!
//! DataFusion would make each branch a partition, and then plan some sorts and windows over them wrongly.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    SendableRecordBatchStream, execute_stream,
};
use futures::{StreamExt, TryStreamExt};

use crate::leaf::relabelled;

#[derive(Debug)]
pub struct AppendBranches;

impl PhysicalOptimizerRule for AppendBranches {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let replaced = plan.transform_up(|step| {
            let Some(union) = step.downcast_ref::<UnionExec>() else {
                return Ok(Transformed::no(step));
            };
            let properties = PlanProperties::new(
                EquivalenceProperties::new(step.schema()),
                Partitioning::UnknownPartitioning(1),
                EmissionType::Incremental,
                Boundedness::Bounded,
            );
            Ok(Transformed::yes(Arc::new(AppendExec {
                branches: union.inputs().clone(),
                properties: Arc::new(properties),
            })))
        });
        replaced.data()
    }

    fn name(&self) -> &str {
        "append_branches"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct AppendExec {
    branches: Vec<Arc<dyn ExecutionPlan>>,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for AppendExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for AppendExec {
    fn name(&self) -> &str {
        "Append"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.branches.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        branches: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(AppendExec {
            branches,
            properties: self.properties.clone(),
        }))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let schema = self.schema();
        let batches = futures::stream::iter(self.branches.clone())
            .map(move |branch| execute_stream(branch, context.clone()))
            .try_flatten()
            .map(move |batch| relabelled(&batch?, &schema));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
