//! Binds subqueries, and the names that reach out of them.

use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Operator};
use sqlparser::ast::{self, Ident};
use weir_postgres::{Type, Value};

use super::join::joined;
use super::lift::{is_column, replace};
use super::scope::{Relation, Scope};
use super::{Binder, unsupported};
use crate::expr::Typed;
use crate::fault::{BAD_REFERENCE, Fault, Result, SYNTAX};
use crate::run::{Answer, Outer, Subquery};
use crate::syntax::folded;
use crate::walk::{any_part, copy};

const SCHEMAS: [&str; 4] = ["public", "weir", "pg_catalog", "information_schema"];

/// A query whose subquery is being bound.
pub struct OuterQuery {
    scope: Scope,
    /// A query that `WITH` names cannot see the columns around the place where it is used.
    pub is_hidden: bool,
    /// What the subquery reads of it, and what stands for that inside.
    captured: Vec<(Expr, Outer)>,
    /// Whether the subquery has a part in which those cannot be replaced.
    pub has_opaque_part: bool,
}

/// A subquery that is bound.
pub struct Inner {
    pub relation: Relation,
    outer: OuterQuery,
    is_volatile: bool,
}

impl Inner {
    pub fn is_correlated(&self) -> bool {
        !self.outer.captured.is_empty()
    }
}

impl Binder<'_> {
    pub(super) fn column(&mut self, parts: &[Ident], scope: &Scope) -> Result<Typed> {
        let name = folded(parts.last().expect("a name has a part"));
        let table = parts.iter().rev().nth(1).map(folded);
        let table = table.as_deref();
        if let Some(schema) = parts
            .iter()
            .rev()
            .nth(2)
            .map(folded)
            .filter(|schema| !SCHEMAS.contains(&schema.as_str()))
        {
            return Err(scope.no_table(&format!("{schema}.{}", table.unwrap_or_default())));
        }
        let found = self.look_up(scope, &|_, scope| match scope.find(table, &name)? {
            Some(column) => Ok(Some(copy(&column.value))),
            None if table.is_some_and(|table| scope.has_table(table)) => {
                Err(scope.no_column(table, &name))
            }
            None => Ok(None),
        })?;
        if let Some(value) = found {
            return Ok(value);
        }
        if table.is_some() {
            return Err(scope.no_column(table, &name));
        }
        if let Some(row) = self.whole_row(&name, scope)? {
            return Ok(row);
        }
        if parts[0].quote_style.is_none()
            && matches!(name.as_str(), "current_schema" | "current_role")
        {
            return self.exprs.call(&name, Vec::new());
        }
        match self.clauses.outputs.find(None, &name)? {
            Some(output) => self.exprs.again(&output.value),
            None => Err(scope.no_column(None, &name)),
        }
    }

    pub(super) fn whole_row(&mut self, table: &str, scope: &Scope) -> Result<Option<Typed>> {
        self.look_up(scope, &|binder, scope| {
            if !scope.has_table(table) {
                return Ok(None);
            }
            if scope.listed(Some(table)).any(|column| column.is_optional) {
                return Err(unsupported(format_args!(
                    "the whole row of {table}, which is outer joined,"
                )));
            }
            let fields = scope
                .listed(Some(table))
                .map(|column| (column.name.clone(), copy(&column.value)));
            binder.record(fields.collect()).map(Some)
        })
    }

    /// Looks in this query, and then in those around it.
    fn look_up(
        &mut self,
        scope: &Scope,
        find: &dyn Fn(&Binder, &Scope) -> Result<Option<Typed>>,
    ) -> Result<Option<Typed>> {
        if let Some(value) = find(self, scope)? {
            return Ok(Some(value));
        }
        for level in (0..self.outer.len()).rev() {
            if self.outer[level].is_hidden {
                continue;
            }
            let Some(mut value) = find(self, &self.outer[level].scope)? else {
                continue;
            };
            // Each subquery on the way takes it as an argument, since it remembers answers by those.
            for outer in &mut self.outer[level..] {
                if !outer.captured.iter().any(|(known, _)| *known == value.expr) {
                    outer
                        .captured
                        .push((copy(&value.expr), Outer::new(&value.kind)?));
                }
                let (_, inside) = outer
                    .captured
                    .iter()
                    .find(|(known, _)| *known == value.expr)
                    .expect("it is there");
                value.expr = inside.expr();
            }
            return Ok(Some(value));
        }
        Ok(None)
    }

    /// Works out a value that the plan's shape depends on.
    pub(super) fn constant(&self, value: &Typed, what: &str) -> Result<Value> {
        if matches!(value.expr, Expr::Placeholder(_)) {
            return Ok(Value::Null);
        }
        if any_part(&value.expr, |part| {
            is_column(part) || Outer::of(part).is_some()
        }) {
            return Err(Fault::new(
                BAD_REFERENCE,
                format!("{what} must be a constant, and cannot read a column"),
            ));
        }
        Ok(Value::at(
            &self.runner.evaluate(&value.expr)?,
            0,
            &value.kind,
        ))
    }

    /// Runs `bind` with the columns of `scope` in reach as those of an outer query.
    pub(super) fn inside(
        &mut self,
        scope: &Scope,
        bind: impl FnOnce(&mut Self) -> Result<Relation>,
    ) -> Result<Inner> {
        self.outer.push(OuterQuery {
            scope: scope.clone(),
            is_hidden: false,
            captured: Vec::new(),
            has_opaque_part: false,
        });
        let volatile_calls = self.volatile_calls;
        let relation = bind(self);
        let outer = self.outer.pop().expect("it was pushed");
        Ok(Inner {
            relation: relation?,
            is_volatile: self.volatile_calls > volatile_calls && !outer.captured.is_empty(),
            outer,
        })
    }

    fn inner_query(&mut self, query: &ast::Query, scope: &Scope) -> Result<Inner> {
        self.inside(scope, |binder| binder.settled_query(query))
    }

    pub(super) fn subquery(
        &mut self,
        query: &ast::Query,
        answer: Answer,
        scope: &Scope,
    ) -> Result<Typed> {
        let inner = self.inner_query(query, scope)?;
        if let Some(column) = inner.relation.scope.columns.first() {
            self.clauses
                .subquery_names
                .insert(query, column.name.clone());
        }
        self.answer_of(inner, answer)
    }

    /// A subquery of one row, as a record.
    pub(super) fn row_subquery(&mut self, query: &ast::Query, scope: &Scope) -> Result<Typed> {
        let mut inner = self.inner_query(query, scope)?;
        let columns = inner.relation.scope.columns.drain(..);
        let record = self.record(columns.map(|column| (column.name, column.value)).collect())?;
        inner
            .relation
            .scope
            .columns
            .push(super::Named::new(String::new(), record));
        self.answer_of(inner, Answer::Scalar)
    }

    pub(super) fn answer_of(&mut self, inner: Inner, answer: Answer) -> Result<Typed> {
        let columns = inner.relation.scope.described();
        let returns = match (answer, &columns[..]) {
            (Answer::Exists | Answer::Contains, _) => Type::Bool,
            (Answer::Rows, _) => Type::array(Type::Record(
                columns
                    .iter()
                    .map(|column| (column.name.clone(), column.kind.clone()))
                    .collect(),
            )),
            (Answer::Scalar, [only]) => only.kind.clone(),
            (Answer::Array, [only]) if only.kind.element().is_none() => {
                Type::array(only.kind.clone())
            }
            (Answer::Array, [_]) => return Err(unsupported("an array of more than one dimension")),
            _ => return Err(Fault::new(SYNTAX, "subquery must return only one column")),
        };
        self.apply(inner, answer, Vec::new(), returns)
    }

    fn apply(
        &mut self,
        inner: Inner,
        answer: Answer,
        sought: Vec<Expr>,
        returns: Type,
    ) -> Result<Typed> {
        let mut values = if answer == Answer::Exists {
            Vec::new()
        } else {
            inner.relation.scope.values()
        };
        let mut plan = self.project(inner.relation.plan, &mut values)?;
        if let Answer::Exists | Answer::Scalar = answer {
            // A second row is an error, and a third tells nothing more.
            let rows = if answer == Answer::Exists { 1 } else { 2 };
            plan = datafusion::logical_expr::LogicalPlanBuilder::new(plan)
                .limit(0, Some(rows))?
                .build()?;
        }
        let (mut arguments, outer): (Vec<Expr>, Vec<Outer>) =
            inner.outer.captured.into_iter().unzip();
        arguments.extend(sought);
        let subquery = Subquery {
            runner: self.runner.clone(),
            plan,
            columns: values.into_iter().map(|value| value.kind).collect(),
            outer,
            answer,
            is_volatile: inner.is_volatile,
        };
        Ok(Typed::new(
            subquery.call(arguments, returns.clone()),
            returns,
        ))
    }

    pub(super) fn in_subquery(
        &mut self,
        sought: Vec<Typed>,
        query: &ast::Query,
        scope: &Scope,
    ) -> Result<Expr> {
        let mut inner = self.inner_query(query, scope)?;
        let columns = &mut inner.relation.scope.columns;
        if columns.len() != sought.len() {
            let message = format!(
                "the subquery after IN has {} columns, and needs {}",
                columns.len(),
                sought.len()
            );
            return Err(Fault::new(SYNTAX, message));
        }
        let mut arguments = Vec::new();
        for (value, column) in sought.into_iter().zip(columns) {
            let kind = self
                .exprs
                .type_to_compare(&value.kind, Operator::Eq, &column.value.kind)?;
            column.value = self.exprs.cast(copy(&column.value), &kind)?;
            self.exprs.key(&column.value)?;
            arguments.push(self.exprs.cast(value, &kind)?.expr);
        }
        Ok(self
            .apply(inner, Answer::Contains, arguments, Type::Bool)?
            .expr)
    }

    /// Keeps the rows for which a subquery has a row, or else those for which it has none. Where only its
    /// `WHERE` reads outer columns, a join does that without running it for each.
    pub(super) fn exists_filter(
        &mut self,
        plan: LogicalPlan,
        scope: &Scope,
        query: &ast::Query,
        is_negated: bool,
    ) -> Result<LogicalPlan> {
        let inner = self.inner_query(query, scope)?;
        let Some((right, mut condition)) = joinable(&inner)? else {
            let exists = self.answer_of(inner, Answer::Exists)?.expr;
            return super::scope::filtered(plan, Some(if is_negated { !exists } else { exists }));
        };
        replace(&mut condition, &mut |part| {
            let captured = inner
                .outer
                .captured
                .iter()
                .find(|(_, inside)| Outer::of(part) == Some(inside));
            Ok(captured.map(|(outside, _)| copy(outside)))
        })?;
        let kind = if is_negated {
            JoinType::LeftAnti
        } else {
            JoinType::LeftSemi
        };
        joined(plan, right, Some(condition), kind)
    }
}

/// The rows that a subquery filters, and its condition, if nothing else in it reads an outer column.
fn joinable(inner: &Inner) -> Result<Option<(LogicalPlan, Expr)>> {
    use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};

    let mut plan = &inner.relation.plan;
    while let LogicalPlan::Projection(projection) = plan {
        plan = &projection.input;
    }
    let LogicalPlan::Filter(filter) = plan else {
        return Ok(None);
    };
    let is_outer = |part: &Expr| Outer::of(part).is_some();
    let is_equality = |condition: &Expr| {
        matches!(condition, Expr::BinaryExpr(pair) if pair.op == Operator::Eq)
            && any_part(condition, is_outer)
    };
    let has_equality = split_conjunction_owned(copy(&filter.predicate))
        .iter()
        .any(is_equality);
    let reads_outer = filter.input.exists(|step| {
        let stopped = step.apply_expressions(|expr| {
            Ok(if any_part(expr, is_outer) {
                TreeNodeRecursion::Stop
            } else {
                TreeNodeRecursion::Continue
            })
        });
        Ok(stopped? == TreeNodeRecursion::Stop)
    })?;
    if !has_equality || reads_outer || inner.outer.has_opaque_part || inner.is_volatile {
        return Ok(None);
    }
    Ok(Some((copy(&*filter.input), copy(&filter.predicate))))
}
