//! Binds the queries that `WITH` names. Each is bound anew wherever it is used.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use sqlparser::ast::{self, SetExpr, SetOperator};
use weir_postgres::Type;

use super::scope::{Relation, Scope};
use super::sets::{check_widths, keeps_repeats};
use super::{Binder, unsupported};
use crate::execute::Column;
use crate::fault::{Fault, Result, TYPE_MISMATCH};
use crate::run::{Recursion, WorkingTable};
use crate::syntax::folded;
use crate::walk::copy;

const BAD_RECURSION: &str = "42P19";

pub struct NamedQuery {
    name: String,
    definition: ast::Cte,
    is_recursive: bool,
    /// How many named queries, and how many outer queries, it can see.
    named_in_reach: usize,
    outer_in_reach: usize,
    uses: Cell<usize>,
    state: RefCell<State>,
}

#[derive(Clone)]
enum State {
    Idle,
    /// It is being bound, and may not read itself here.
    Binding,
    /// Its recursive part is being bound, inside so many outer queries.
    Recursing(WorkingTable, Vec<Column>, usize),
}

impl Binder<'_> {
    pub(super) fn with(
        &mut self,
        with: Option<&ast::With>,
        bind: impl FnOnce(&mut Self) -> Result<Relation>,
    ) -> Result<Relation> {
        let Some(with) = with else {
            return bind(self);
        };
        let first = self.named_queries.len();
        let end = first + with.cte_tables.len();
        for definition in &with.cte_tables {
            let name = folded(&definition.alias.name);
            if self.named_queries[first..]
                .iter()
                .any(|other| other.name == name)
            {
                return Err(Fault::new(
                    "42712",
                    format!("WITH query name {name:?} specified more than once"),
                ));
            }
            self.named_queries.push(Rc::new(NamedQuery {
                name,
                definition: copy(definition),
                is_recursive: with.recursive,
                named_in_reach: if with.recursive {
                    end
                } else {
                    self.named_queries.len()
                },
                outer_in_reach: self.outer.len(),
                uses: Cell::new(0),
                state: RefCell::new(State::Idle),
            }));
        }
        let relation = bind(self)?;
        // One that nothing uses may still be wrong, or write.
        for index in (first..end).rev() {
            let named = self.named_queries[index].clone();
            if named.uses.get() == 0 {
                self.named_query(&named)?;
            }
        }
        self.named_queries.truncate(first);
        Ok(relation)
    }

    pub(super) fn find_named_query(&mut self, name: &str) -> Result<Option<Relation>> {
        let found = self
            .named_queries
            .iter()
            .rev()
            .find(|named| named.name == name)
            .cloned();
        found.map(|named| self.named_query(&named)).transpose()
    }

    fn named_query(&mut self, named: &NamedQuery) -> Result<Relation> {
        let name = &named.name;
        match named.state.replace(State::Binding) {
            State::Idle => {}
            State::Recursing(working, columns, depth) if depth == self.outer.len() => {
                return self.opaque(name, columns, move || working.batches());
            }
            _ => {
                let message = format!(
                    "recursive query {name:?} may read itself only once, in the FROM of the part after UNION"
                );
                return Err(Fault::new(BAD_RECURSION, message));
            }
        }
        let out_of_reach = self.named_queries.split_off(named.named_in_reach);
        let inner = &mut self.outer[named.outer_in_reach..];
        let were_hidden: Vec<bool> = inner
            .iter_mut()
            .map(|outer| std::mem::replace(&mut outer.is_hidden, true))
            .collect();
        let volatile_calls = self.volatile_calls;

        let relation = self.definition(named)?;

        for (outer, was_hidden) in self.outer[named.outer_in_reach..]
            .iter_mut()
            .zip(were_hidden)
        {
            outer.is_hidden = was_hidden;
        }
        self.named_queries.extend(out_of_reach);
        named.state.replace(State::Idle);
        named.uses.update(|uses| uses + 1);
        // Each use would draw other numbers, where PostgreSQL draws them once.
        let is_read_again = named.uses.get() > 1 || self.outer.len() > named.outer_in_reach;
        if is_read_again && self.volatile_calls > volatile_calls {
            return Err(unsupported(format_args!(
                "reading {name}, which calls random(), twice or in a subquery"
            )));
        }
        Ok(relation)
    }

    fn definition(&mut self, named: &NamedQuery) -> Result<Relation> {
        let query = &named.definition.query;
        let is_plain_union =
            query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
        let mut relation = match &*query.body {
            SetExpr::SetOperation {
                op: SetOperator::Union,
                ..
            } if named.is_recursive && is_plain_union => {
                let clauses = std::mem::take(&mut self.clauses);
                let relation = self.with(query.with.as_ref(), |binder| binder.recursion(named))?;
                self.clauses = clauses;
                relation
            }
            _ => self.nested_query(query)?,
        };
        relation.scope.rename(None, Some(&named.definition.alias))?;
        Ok(relation)
    }

    fn recursion(&mut self, named: &NamedQuery) -> Result<Relation> {
        let SetExpr::SetOperation {
            left,
            op,
            set_quantifier,
            right,
        } = &*named.definition.query.body
        else {
            unreachable!("it is a union");
        };
        let first = self.body(left)?;
        let mut renamed = first.scope.clone();
        renamed.rename(None, Some(&named.definition.alias))?;
        let mut columns = renamed.described();
        for column in &mut columns {
            column.kind = match &column.kind {
                Type::Unknown => Type::Text,
                Type::Whole => Type::Numeric,
                other => other.clone(),
            };
        }
        let working = WorkingTable::default();
        named.state.replace(State::Recursing(
            working.clone(),
            columns.clone(),
            self.outer.len(),
        ));
        let next = self.body(right)?;
        if let State::Recursing(..) = named.state.replace(State::Binding) {
            return self.set_operation(first, *op, *set_quantifier, next);
        }

        check_widths(&first.scope, &next.scope, *op)?;
        self.check_types(&named.name, &columns, &next.scope)?;
        let is_distinct = !keeps_repeats(*set_quantifier)?;
        for column in columns.iter().filter(|_| is_distinct) {
            weir_postgres::key::is_needed(&column.kind)?;
        }
        let recursion = Arc::new(Recursion {
            runner: self.runner.clone(),
            first: self.cast_to(first, &columns)?,
            next: self.cast_to(next, &columns)?,
            working,
            columns: columns.iter().map(|column| column.kind.clone()).collect(),
            is_distinct,
        });
        self.opaque(&named.name, columns, move || recursion.batches())
    }

    fn check_types(&self, name: &str, columns: &[Column], next: &Scope) -> Result<()> {
        for (first, next) in columns.iter().zip(&next.columns) {
            let overall = self
                .exprs
                .common_type([&first.kind, &next.value.kind], "UNION")?;
            if overall.oid() != first.kind.oid() {
                let Column { name: column, kind } = first;
                let message = format!(
                    "recursive query {name:?} column {column:?} has type {kind} in non-recursive term but type {overall} overall; cast the first part to {overall}"
                );
                return Err(Fault::new(TYPE_MISMATCH, message));
            }
        }
        Ok(())
    }

    fn cast_to(
        &mut self,
        relation: Relation,
        columns: &[Column],
    ) -> Result<datafusion::logical_expr::LogicalPlan> {
        let pairs = relation.scope.values().into_iter().zip(columns);
        let values = pairs.map(|(value, column)| self.exprs.cast(value, &column.kind));
        let mut values = values.collect::<Result<Vec<_>>>()?;
        self.project(relation.plan, &mut values)
    }
}
