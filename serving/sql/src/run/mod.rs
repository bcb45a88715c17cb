//! Optimises and runs logical plans: a statement's own, and those of its subqueries.

mod recursion;
mod subquery;
mod union;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::ArrayRef;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::{self as rules, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use tokio::runtime::Runtime;
use weir_query::Snapshot;

use crate::STACK_BYTES;
use crate::cancel::{check_batches, in_time};
use crate::dataset::Summarise;
use crate::expr::in_safe_order;
use crate::leaf::Batches;
use crate::pool::QueryPool;
use crate::walk::copy;

pub use recursion::{Recursion, WorkingTable};
pub use subquery::{Answer, Outer, Subquery};

/// A plan runs on its caller's thread. Any task that it spawns runs here, and cannot hold up the listeners.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .thread_name("sql")
        .thread_stack_size(STACK_BYTES)
        .build()
        .expect("threads can be started")
});

static STATE: LazyLock<SessionState> = LazyLock::new(|| {
    let mut config = SessionConfig::new()
        .with_target_partitions(1)
        .with_create_default_catalog_and_schema(false);
    // This is held back for spilling, and nothing spills.
    config.options_mut().execution.sort_spill_reservation_bytes = 0;
    let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let runtime = RuntimeEnvBuilder::new()
        .with_disk_manager_builder(no_disk)
        .build_arc();
    SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime.expect("it opens no file"))
        .with_analyzer_rules(Vec::new())
        .with_optimizer_rules(optimizer_rules())
        .with_physical_optimizer_rules(physical_rules())
        .build()
});

/// Those that the binder's plans need. Sharing common subexpressions is left out, since it can move
/// a division out from behind the condition that guards it.
fn optimizer_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    vec![
        Arc::new(rules::simplify_expressions::SimplifyExpressions::new()),
        Arc::new(rules::extract_equijoin_predicate::ExtractEquijoinPredicate::new()),
        Arc::new(rules::eliminate_duplicated_expr::EliminateDuplicatedExpr::new()),
        Arc::new(rules::eliminate_filter::EliminateFilter::new()),
        Arc::new(rules::eliminate_cross_join::EliminateCrossJoin::new()),
        Arc::new(rules::eliminate_limit::EliminateLimit::new()),
        Arc::new(rules::eliminate_outer_join::EliminateOuterJoin::new()),
        Arc::new(rules::push_down_limit::PushDownLimit::new()),
        Arc::new(rules::push_down_filter::PushDownFilter::new()),
        Arc::new(rules::single_distinct_to_groupby::SingleDistinctToGroupBy::new()),
        // By now filters are in the scans.
        Arc::new(Summarise),
        Arc::new(rules::optimize_projections::OptimizeProjections::new()),
    ]
}

fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    // No table gives exact statistics, and this rule fails on some aggregates of constants.
    rules.retain(|rule| rule.name() != "aggregate_statistics");
    rules.insert(0, Arc::new(union::AppendBranches));
    rules
}

/// Waits on this thread, which may itself be running a plan.
fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| RUNTIME.block_on(future))
}

/// Runs the plans of one statement, which share its snapshot and its memory.
pub struct Runner {
    pub snapshot: Arc<Snapshot>,
    task: Arc<TaskContext>,
}

impl Runner {
    pub fn new(snapshot: &Arc<Snapshot>) -> Runner {
        let runtime = RuntimeEnv {
            memory_pool: Arc::new(QueryPool::new(snapshot)),
            ..RuntimeEnv::clone(STATE.runtime_env())
        };
        let task = TaskContext::new(
            None,
            String::new(),
            STATE.config().clone(),
            HashMap::new(),
            HashMap::new(),
            HashMap::new(),
            HashMap::new(),
            Arc::new(runtime),
        );
        Runner {
            snapshot: snapshot.clone(),
            task: Arc::new(task),
        }
    }

    pub fn start(&self, plan: LogicalPlan) -> Result<Batches> {
        self.execute(&self.optimize(&plan)?)
    }

    /// The same, with a failure to start as the first batch.
    pub fn batches(&self, plan: &LogicalPlan) -> Batches {
        let started = self.optimize(plan).and_then(|plan| self.execute(&plan));
        started.unwrap_or_else(|fault| Box::new(std::iter::once(Err(fault))))
    }

    /// Works out an expression that reads no column, as an array of one cell.
    pub fn evaluate(&self, expr: &Expr) -> Result<ArrayRef> {
        if let Some(constant) = expr.as_literal() {
            return constant.to_array();
        }
        let plan = LogicalPlanBuilder::empty(true)
            .project([copy(expr)])?
            .build()?;
        let row = self.execute(&plan)?.next().expect("the plan has one row")?;
        Ok(row.column(0).clone())
    }

    fn optimize(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let ordered =
            |condition| in_safe_order(split_conjunction_owned(condition)).expect("there is one");
        let guarded = STATE
            .optimize(plan)?
            .transform_up_with_subqueries(|plan| match plan {
                LogicalPlan::Filter(mut filter) => {
                    filter.predicate = ordered(filter.predicate);
                    Ok(Transformed::yes(LogicalPlan::Filter(filter)))
                }
                LogicalPlan::Join(mut join) => {
                    join.filter = join
                        .filter
                        .map(|condition| in_time(ordered(condition), &self.snapshot));
                    Ok(Transformed::yes(LogicalPlan::Join(join)))
                }
                other => Ok(Transformed::no(other)),
            });
        guarded.data()
    }

    fn execute(&self, plan: &LogicalPlan) -> Result<Batches> {
        let mut stream = wait(async {
            let physical = STATE
                .query_planner()
                .create_physical_plan(plan, &*STATE)
                .await?;
            execute_stream(check_batches(physical, &self.snapshot)?, self.task.clone())
        })?;
        Ok(Box::new(std::iter::from_fn(move || wait(stream.next()))))
    }
}
