//! Turns a statement's syntax into a logical plan, with PostgreSQL's rules for names and types.
//!
//! Only what is bound here exists, so a form that nobody has compared with PostgreSQL is refused.
//! A table's columns get a qualifier of their own, and a computed column is named like `#7`. So no two
//! columns of a plan share a name, and a [`Scope`] alone knows what users call them.

mod call;
mod cast;
mod composite;
mod distinct;
mod expr;
mod from;
mod gapfill;
mod grouping;
mod items;
mod join;
mod lift;
mod operator;
mod over;
mod query;
mod scope;
mod select;
mod sets;
mod subquery;
mod table_function;
mod values;
mod with;

use std::rc::Rc;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, ident};
use sqlparser::ast::{self, Statement};
use weir_postgres::{Context, Type};

use crate::execute::{Column, Parameter};
use crate::expr::{Exprs, Typed};
use crate::fault::{Fault, READ_ONLY, Result, UNSUPPORTED};
use crate::leaf::{Batches, relabelled};
use crate::listing::Listing;
use crate::names::Naming;
use crate::run::Runner;
use crate::session::Session;
use crate::syntax::folded;

pub use cast::TypeName;
use scope::{Named, Relation, Scope};

pub struct Binder<'a> {
    pub exprs: Exprs,
    runner: Arc<Runner>,
    session: &'a Session,
    parameters: &'a [Parameter],
    naming: Naming,
    /// The queries around the one that is being bound, from the outside in.
    outer: Vec<subquery::OuterQuery>,
    /// What `WITH` has named, from the outside in.
    named_queries: Vec<Rc<with::NamedQuery>>,
    /// Of the `SELECT` that is being bound.
    clauses: select::Clauses,
    names_given: usize,
    queries_bound: usize,
    volatile_calls: usize,
}

fn read_only() -> Fault {
    Fault::new(
        READ_ONLY,
        "SQL in Weir is read-only and reaches no file; use SELECT, and `weir sql --into` or `weir import` to add readings",
    )
}

fn unsupported(what: impl std::fmt::Display) -> Fault {
    let shown: String = what.to_string().chars().take(200).collect();
    Fault::new(UNSUPPORTED, format!("{shown} is not supported"))
}

impl<'a> Binder<'a> {
    pub fn new(
        runner: Arc<Runner>,
        session: &'a Session,
        context: Context,
        parameters: &'a [Parameter],
    ) -> Binder<'a> {
        let types = parameters.iter().map(|parameter| parameter.kind.clone());
        Binder {
            exprs: Exprs::new(context, types.collect()),
            runner,
            session,
            parameters,
            naming: Naming::Postgres,
            outer: Vec::new(),
            named_queries: Vec::new(),
            clauses: select::Clauses::default(),
            names_given: 0,
            queries_bound: 0,
            volatile_calls: 0,
        }
    }

    pub fn statement(
        &mut self,
        statement: &Statement,
        naming: Naming,
    ) -> Result<(LogicalPlan, Vec<Column>)> {
        self.naming = naming;
        match statement {
            Statement::Query(query) => self.answer(query),
            Statement::Explain {
                statement,
                analyze,
                verbose,
                format: None,
                options,
                ..
            } => {
                let (plan, _) = self.statement(statement, naming)?;
                explain(
                    plan,
                    *analyze,
                    *verbose,
                    options.as_deref().unwrap_or_default(),
                )
            }
            Statement::Prepare { .. } | Statement::Execute { .. } | Statement::LISTEN { .. } => {
                Err(Fault::new(
                    UNSUPPORTED,
                    "PREPARE, EXECUTE and LISTEN are not supported; pass parameters through your driver",
                ))
            }
            Statement::ShowVariable { .. } | Statement::Set(_) => Err(Fault::new(
                UNSUPPORTED,
                "SET and SHOW need a PostgreSQL client; here, give a zone as tz, and read a setting with current_setting",
            )),
            _ => Err(read_only()),
        }
    }

    fn answer(&mut self, query: &ast::Query) -> Result<(LogicalPlan, Vec<Column>)> {
        let Relation { plan, scope } = self.query(query)?;
        let is_zone_open =
            self.naming == Naming::AsWritten && self.session.imposed_zone().is_none();
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for column in scope.columns {
            let kind = match (&column.value.kind, column.bucket_zone) {
                (Type::Unknown | Type::Reg(_), _) => Type::Text,
                (Type::Array(element), _) if matches!(**element, Type::Reg(_)) => {
                    Type::array(Type::Text)
                }
                // Shown in UTC, June's bucket in London would read as 31 May.
                (Type::TimestampTz(_), Some(zone)) if is_zone_open => Type::TimestampTz(zone),
                (other, _) => other.clone(),
            };
            values.push(self.exprs.cast(column.value, &kind)?);
            let name = column.written.unwrap_or(column.name);
            columns.push(Column { name, kind });
        }
        Ok((self.project(plan, &mut values)?, columns))
    }

    fn fresh_name(&mut self) -> String {
        self.names_given += 1;
        format!("#{}", self.names_given)
    }

    /// Gives an expression a new name, and leaves a reference to that name in its place.
    fn name(&mut self, expr: &mut Expr) -> Expr {
        let name = self.fresh_name();
        std::mem::replace(expr, ident(&name)).alias(name)
    }

    /// A plan with only these values, each of which becomes a column of it.
    fn project(&mut self, plan: LogicalPlan, values: &mut [Typed]) -> Result<LogicalPlan> {
        let mut taken = std::collections::HashSet::new();
        let mut exprs = Vec::new();
        for value in values {
            exprs.push(match &value.expr {
                Expr::Column(column) if taken.insert(column.clone()) => {
                    Expr::Column(column.clone())
                }
                _ => self.name(&mut value.expr),
            });
        }
        Ok(LogicalPlan::Projection(Projection::try_new(
            exprs,
            Arc::new(plan),
        )?))
    }

    /// The plan with a further column for each of these that is not one yet. Equal ones share theirs.
    fn extend<'e>(
        &mut self,
        plan: LogicalPlan,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<LogicalPlan> {
        let mut found = lift::Lifted::default();
        for expr in exprs {
            if !matches!(expr, Expr::Column(_)) {
                *expr = found.column(std::mem::take(expr), self);
            }
        }
        lift::with_columns(plan, &found)
    }

    /// Reads a table, whose columns are given in its own order.
    fn scan(
        &mut self,
        label: &str,
        provider: Arc<dyn TableProvider>,
        columns: Vec<Column>,
    ) -> Result<Relation> {
        let qualifier =
            datafusion::common::TableReference::bare(format!("{label}{}", self.fresh_name()));
        let plan =
            LogicalPlanBuilder::scan(qualifier, provider_as_source(provider), None)?.build()?;
        let pairs = plan.schema().columns().into_iter().zip(columns);
        let named = pairs.map(|(column, Column { name, kind })| {
            Named::new(name, Typed::new(Expr::Column(column), kind))
        });
        Ok(Relation {
            scope: Scope::of(named),
            plan,
        })
    }

    /// Reads batches that the optimiser cannot see into.
    fn opaque(
        &mut self,
        label: &str,
        columns: Vec<Column>,
        open: impl Fn() -> Batches + Send + Sync + 'static,
    ) -> Result<Relation> {
        for outer in &mut self.outer {
            outer.has_opaque_part = true;
        }
        let numbered = columns.iter().enumerate();
        let fields = numbered
            .map(|(index, column)| Field::new(index.to_string(), column.kind.arrow(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let listing = Listing::new(schema.clone(), move || {
            let schema = schema.clone();
            Box::new(open().map(move |batch| relabelled(&batch?, &schema)))
        });
        self.scan(label, Arc::new(listing), columns)
    }
}

fn explain(
    plan: LogicalPlan,
    mut analyze: bool,
    mut verbose: bool,
    options: &[ast::UtilityOption],
) -> Result<(LogicalPlan, Vec<Column>)> {
    for option in options {
        let given = option
            .arg
            .as_ref()
            .map(|given| given.to_string().to_ascii_lowercase());
        let is_on = !matches!(given.as_deref(), Some("false" | "off" | "0"));
        match folded(&option.name).as_str() {
            "analyze" => analyze = is_on,
            "verbose" => verbose = is_on,
            "costs" | "buffers" | "timing" | "summary" => {}
            "format" if given.as_deref() == Some("text") => {}
            _ => return Err(unsupported(format_args!("EXPLAIN ({option})"))),
        }
    }
    let plan = LogicalPlanBuilder::new(plan)
        .explain(verbose, analyze)?
        .build()?;
    let columns = plan.schema().fields().iter().map(|field| Column {
        name: field.name().clone(),
        kind: Type::Text,
    });
    let columns = columns.collect();
    Ok((plan, columns))
}
