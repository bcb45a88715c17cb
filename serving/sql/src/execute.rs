//! Plans a statement, and gives its rows.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::logical_expr::LogicalPlan;
use sqlparser::ast::Statement;
use weir_postgres::{Context, Type, Value};
use weir_query::Snapshot;

use crate::bind::Binder;
use crate::fault::Result;
use crate::host;
use crate::leaf::Batches;
use crate::names::Naming;
use crate::run::Runner;
use crate::session::Session;

/// What `$1`, `$2` and so on stand for.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// `Type::Unknown` takes its type from where it stands, and its value is then text.
    pub kind: Type,
    /// There is none while a statement is only described.
    pub value: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// Never `Unknown` or a `Reg`.
    pub kind: Type,
}

pub struct Planned {
    pub columns: Vec<Column>,
    /// A parameter that was given no type, and is never cast, is still `Unknown`.
    pub parameter_types: Vec<Type>,
    runner: Arc<Runner>,
    context: Context,
    plan: LogicalPlan,
}

impl Planned {
    /// Takes a query or an `EXPLAIN`, and refuses any other statement.
    pub fn new(
        snapshot: &Arc<Snapshot>,
        session: &Session,
        statement: &Statement,
        naming: Naming,
        parameters: &[Parameter],
    ) -> Result<Planned> {
        let context = host::context(snapshot, session);
        let runner = Arc::new(Runner::new(snapshot));
        let mut binder = Binder::new(runner.clone(), session, context.clone(), parameters);
        let (plan, columns) = binder.statement(statement, naming)?;
        Ok(Planned {
            columns,
            parameter_types: binder.exprs.parameter_types(),
            runner,
            context,
            plan,
        })
    }

    pub fn start(self) -> Result<ResultStream> {
        Ok(ResultStream {
            batches: self.runner.start(self.plan)?,
            columns: self.columns,
            context: self.context,
        })
    }
}

/// Its batches have the types of `columns`, under names that mean nothing.
pub struct ResultStream {
    pub columns: Vec<Column>,
    pub context: Context,
    batches: Batches,
}

impl Iterator for ResultStream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        Some(self.batches.next()?.map_err(Into::into))
    }
}
