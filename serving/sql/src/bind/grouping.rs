//! Binds `GROUP BY`.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Projection, Union, ident, lit};
use sqlparser::ast::{self, FunctionArgExpr, FunctionArguments, GroupByExpr};

use super::call::parts;
use super::lift::{
    GROUPING_CALL, Lifted, is_aggregate, is_call, is_set, refuse_aggregates, replace,
};
use super::scope::{Scope, fenced, filtered};
use super::select::Outputs;
use super::{Binder, unsupported};
use crate::aggregates::{self, AggregateCall, SortKey};
use crate::expr::{Called, Typed};
use crate::fault::{Fault, GROUPING, Result, TOO_MUCH};
use crate::syntax::{folded, last_name};
use crate::walk::{any_part, copy};

/// Each reads the input anew.
const MAX_SETS: usize = 64;

pub struct GroupingSets {
    keys: Vec<Typed>,
    /// The positions of each set's keys. There is no set without a `GROUP BY`.
    sets: Vec<BTreeSet<usize>>,
}

impl Binder<'_> {
    pub(super) fn grouping_sets(
        &mut self,
        given: &GroupByExpr,
        outputs: &Scope,
        scope: &Scope,
    ) -> Result<GroupingSets> {
        let items = match given {
            GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => items,
            other => return Err(unsupported(other)),
        };
        let mut keys = Vec::new();
        let mut sets = vec![BTreeSet::new(); usize::from(!items.is_empty())];
        for item in items {
            let choices = self.choices(item, &mut keys, outputs, scope)?;
            check_sets(sets.len() * choices.len())?;
            let combined = sets
                .iter()
                .flat_map(|set| choices.iter().map(move |choice| set | choice));
            sets = combined.collect();
        }
        if sets.len() > 1 && keys.iter().any(|key| key.expr.as_literal().is_some()) {
            return Err(unsupported("a constant among several grouping sets"));
        }
        // Each set reads the input anew, and would draw other numbers.
        if sets.len() > 1 && self.volatile_calls > self.clauses.volatile_calls_before {
            return Err(unsupported(
                "random() in a query with several grouping sets",
            ));
        }
        Ok(GroupingSets { keys, sets })
    }

    /// The sets that one item of `GROUP BY` stands for.
    fn choices(
        &mut self,
        item: &ast::Expr,
        keys: &mut Vec<Typed>,
        outputs: &Scope,
        scope: &Scope,
    ) -> Result<Vec<BTreeSet<usize>>> {
        let lists = match item {
            ast::Expr::GroupingSets(lists) => {
                let mut sets = Vec::new();
                for list in lists {
                    sets.extend(self.choices(&nested_item(list), keys, outputs, scope)?);
                }
                return Ok(sets);
            }
            ast::Expr::Rollup(lists) | ast::Expr::Cube(lists) => {
                lists.iter().map(Vec::as_slice).collect()
            }
            ast::Expr::Tuple(list) => vec![list.as_slice()],
            other => vec![std::slice::from_ref(other)],
        };
        let mut parts = Vec::new();
        for list in lists {
            let positions = list
                .iter()
                .map(|key| self.group_key(key, keys, outputs, scope));
            parts.push(positions.collect::<Result<BTreeSet<usize>>>()?);
        }
        let union = |keeps: &dyn Fn(usize) -> bool| {
            let kept = parts.iter().enumerate().filter(|(index, _)| keeps(*index));
            kept.flat_map(|(_, part)| part).copied().collect()
        };
        Ok(match item {
            ast::Expr::Rollup(_) => (0..=parts.len())
                .rev()
                .map(|count| union(&|index| index < count))
                .collect(),
            ast::Expr::Cube(_) => {
                let count = 1 << parts.len().min(16);
                check_sets(count)?;
                (0..count)
                    .rev()
                    .map(|bits| union(&|index| bits >> index & 1 == 1))
                    .collect()
            }
            _ => parts,
        })
    }

    fn group_key(
        &mut self,
        key: &ast::Expr,
        keys: &mut Vec<Typed>,
        outputs: &Scope,
        scope: &Scope,
    ) -> Result<usize> {
        // Here, unlike in ORDER BY, an input's name comes before an output's.
        let value = match key {
            ast::Expr::Identifier(name) if scope.find(None, &folded(name))?.is_some() => {
                self.expr(key, scope)?
            }
            _ => self.output_or_expr(key, outputs, scope, "GROUP BY")?,
        };
        refuse_aggregates(&value.expr, "GROUP BY")?;
        let value = self.exprs.settle(value)?;
        Ok(keys
            .iter()
            .position(|known| known.expr == value.expr)
            .unwrap_or_else(|| {
                keys.push(value);
                keys.len() - 1
            }))
    }

    /// Groups the rows if the query asks for that, and has the outputs read the groups.
    pub(super) fn group(
        &mut self,
        mut plan: LogicalPlan,
        scope: &Scope,
        given: GroupingSets,
        mut having: Option<Expr>,
        outputs: &mut Outputs,
        conditions: &[Expr],
    ) -> Result<LogicalPlan> {
        let GroupingSets { mut keys, mut sets } = given;
        let gapfill = self.clauses.gapfill.take();
        let bucket = gapfill
            .as_ref()
            .map(|gapfill| gapfill.position(&keys, sets.len()))
            .transpose()?;
        if sets.is_empty() {
            if having.is_none() && !outputs.exprs().any(|expr| any_part(expr, is_aggregate)) {
                return Ok(plan);
            }
            sets.push(BTreeSet::new());
        }

        let mut expanded = Lifted::default();
        for key in &mut keys {
            expanded.take(&mut key.expr, is_set, self)?;
        }
        if !expanded.is_empty() {
            plan = self.expand_sets(plan, &expanded, false)?;
            for expr in outputs.exprs() {
                replace(expr, &mut |part| Ok(expanded.find(part)))?;
            }
        }

        let names: Vec<String> = keys.iter().map(|_| self.fresh_name()).collect();
        let mut calls = Lifted::default();
        for expr in outputs.exprs().chain(&mut having) {
            replace(expr, &mut |part| {
                if part.as_literal().is_some() {
                    return Ok(None);
                }
                if let Some(position) = keys.iter().position(|key| key.expr == *part) {
                    return Ok(Some(ident(&names[position])));
                }
                if let Expr::Column(_) = part {
                    return Err(not_grouped(part, scope));
                }
                Ok(is_aggregate(part).then(|| calls.column(copy(part), self)))
            })?;
        }
        let mut branches = Vec::new();
        for set in &sets {
            branches.push(Arc::new(self.one_set(
                copy(&plan),
                &keys,
                &names,
                set,
                &calls,
            )?));
        }
        let plan = match branches.len() {
            1 => Arc::unwrap_or_clone(branches.remove(0)),
            _ => LogicalPlan::Union(Union::try_new_with_loose_types(branches)?),
        };
        let plan = filtered(plan, having)?;

        let (Some(gapfill), Some(bucket)) = (gapfill, bucket) else {
            return Ok(plan);
        };
        let columns = keys
            .into_iter()
            .zip(names)
            .map(|(key, name)| Typed::new(ident(name), key.kind));
        let mut others: Vec<Typed> = columns.collect();
        let bucket = others.remove(bucket);
        self.fill_gaps(plan, gapfill, bucket, others, conditions, outputs)
    }

    /// The groups of one set. They have a column for every key, under `names`, and for every call.
    fn one_set(
        &mut self,
        plan: LogicalPlan,
        keys: &[Typed],
        names: &[String],
        set: &BTreeSet<usize>,
        calls: &Lifted,
    ) -> Result<LogicalPlan> {
        let mut own: Vec<Typed> = set.iter().map(|position| copy(&keys[*position])).collect();
        let mut results = Vec::new();
        for (call, _) in &calls.exprs {
            results.push(match Called::of(call) {
                Some((_, arguments)) if is_call(call, GROUPING_CALL) => {
                    grouping_bits(arguments, keys, set)?
                }
                _ => copy(call),
            });
        }
        let plan = self.aggregate(plan, &mut own, results.iter_mut())?;

        let mut own = own.into_iter();
        let mut columns = Vec::new();
        for (position, (key, name)) in keys.iter().zip(names).enumerate() {
            let value = if set.contains(&position) {
                own.next()
            } else {
                None
            };
            columns.push(
                value
                    .unwrap_or_else(|| Typed::null(key.kind.clone()))
                    .expr
                    .alias(name),
            );
        }
        columns.extend(
            results
                .into_iter()
                .zip(&calls.exprs)
                .map(|(result, (_, name))| result.alias(name)),
        );
        Ok(LogicalPlan::Projection(Projection::try_new(
            columns,
            Arc::new(plan),
        )?))
    }

    /// Groups by `keys`, and has those and the aggregates in `results` read the groups.
    pub(super) fn aggregate<'e>(
        &mut self,
        plan: LogicalPlan,
        keys: &mut [Typed],
        results: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<LogicalPlan> {
        let mut plain = Vec::new();
        let mut computed = Lifted::default();
        let mut calls = Lifted::default();
        for value in keys {
            let key = self.exprs.key(value)?;
            let is_own_key = key == value.expr;
            let column = match key {
                Expr::Column(_) if plain.contains(&key) => key,
                Expr::Column(_) => {
                    plain.push(copy(&key));
                    key
                }
                other => computed.column(other, self),
            };
            if is_own_key {
                value.expr = column;
            } else {
                value.expr = self.first_value(copy(value), Vec::new())?.expr;
                calls.take(&mut value.expr, is_aggregate, self)?;
            }
        }
        for result in results {
            calls.take(result, is_aggregate, self)?;
        }
        plain.extend(computed.aliased());
        if plain.is_empty() && calls.is_empty() {
            let mut count =
                aggregates::aggregate(&self.exprs, AggregateCall::new("count", Vec::new()))?;
            calls.take(&mut count.expr, is_aggregate, self)?;
        }
        let has_keys = !plain.is_empty();
        let groups = LogicalPlan::Aggregate(Aggregate::try_new(
            Arc::new(plan),
            plain,
            calls.aliased().collect(),
        )?);
        if has_keys {
            return Ok(groups);
        }
        // The optimiser would move a condition that reads no column to before the aggregate, whose
        // one row would then pass.
        fenced(groups)
    }

    pub(super) fn first_value(&self, value: Typed, order: Vec<SortKey>) -> Result<Typed> {
        let call = AggregateCall {
            order,
            ..AggregateCall::new("first_value", vec![self.exprs.settle(value)?])
        };
        aggregates::aggregate(&self.exprs, call)
    }
}

/// One of `GROUPING SETS`. sqlparser reads a `ROLLUP` or `CUBE` there as a call.
fn nested_item(list: &[ast::Expr]) -> ast::Expr {
    let [
        ast::Expr::Function(ast::Function {
            name,
            args: FunctionArguments::List(given),
            ..
        }),
    ] = list
    else {
        return ast::Expr::Tuple(list.to_vec());
    };
    let parts = given.args.iter().map(|argument| match parts(argument) {
        (None, FunctionArgExpr::Expr(ast::Expr::Tuple(keys))) => Some(copy(keys)),
        (None, FunctionArgExpr::Expr(key)) => Some(vec![copy(key)]),
        _ => None,
    });
    match (last_name(name).as_str(), parts.collect()) {
        ("rollup", Some(parts)) => ast::Expr::Rollup(parts),
        ("cube", Some(parts)) => ast::Expr::Cube(parts),
        _ => ast::Expr::Tuple(list.to_vec()),
    }
}

fn check_sets(count: usize) -> Result<()> {
    if count > MAX_SETS {
        return Err(Fault::new(
            TOO_MUCH,
            format!("GROUP BY makes at most {MAX_SETS} grouping sets; roll up fewer columns"),
        ));
    }
    Ok(())
}

/// What `grouping(...)` gives for a set: a bit for each argument that the set leaves out.
fn grouping_bits(arguments: &[Expr], keys: &[Typed], set: &BTreeSet<usize>) -> Result<Expr> {
    let mut bits = 0i32;
    for argument in arguments {
        let Some(position) = keys.iter().position(|key| key.expr == *argument) else {
            return Err(Fault::new(
                GROUPING,
                "arguments to GROUPING must be expressions of the GROUP BY",
            ));
        };
        bits = bits << 1 | i32::from(!set.contains(&position));
    }
    Ok(lit(bits))
}

fn not_grouped(column: &Expr, scope: &Scope) -> Fault {
    let named = scope
        .columns
        .iter()
        .find(|named| named.value.expr == *column);
    let name = named.map_or("", |named| &named.name);
    let message = format!(
        "column {name:?} must appear in the GROUP BY clause or be used in an aggregate function"
    );
    Fault::new(GROUPING, message)
}
