//! Binds calls of functions, aggregates and window functions.

use datafusion::logical_expr::Operator;
use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, NullTreatment,
};
use weir_model::suggest::nearest;
use weir_postgres::{Object, Type, Value, registry};

use super::lift::{
    GROUPING_CALL, is_column, is_set, refuse_aggregates, refuse_sets, refuse_windows,
};
use super::scope::Scope;
use super::{Binder, unsupported};
use crate::aggregates::{self, AGGREGATES, AggregateCall, SortKey, WINDOW_FUNCTIONS};
use crate::expr::{Called, Typed};
use crate::fault::{Fault, NO_FUNCTION, Result, SYNTAX};
use crate::run::{Answer, Outer};
use crate::syntax::{folded, last_name};
use crate::walk::any_part;

const WRONG_KIND: &str = "42809";

/// The arguments of a call, with the names of those that have one. Those come last.
#[derive(Default)]
pub struct Arguments {
    pub values: Vec<Typed>,
    pub names: Vec<String>,
}

impl Arguments {
    pub fn take_named(&mut self, name: &str) -> Option<Typed> {
        let index = self.names.iter().position(|given| given == name)?;
        let position = self.values.len() - self.names.len() + index;
        self.names.remove(index);
        Some(self.values.remove(position))
    }
}

/// An argument's name, if it has one, and its value.
pub fn parts(argument: &FunctionArg) -> (Option<String>, &FunctionArgExpr) {
    match argument {
        FunctionArg::Unnamed(value) => (None, value),
        FunctionArg::Named { name, arg, .. }
        | FunctionArg::ExprNamed {
            name: ast::Expr::Identifier(name),
            arg,
            ..
        } => (Some(folded(name)), arg),
        FunctionArg::ExprNamed { name, arg, .. } => (Some(name.to_string()), arg),
    }
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function, scope: &Scope) -> Result<Typed> {
        let name = last_name(&function.name);
        let (given, clauses, is_distinct) = match &function.args {
            FunctionArguments::Subquery(query) if name == "array" => {
                return self.subquery(query, Answer::Array, scope);
            }
            FunctionArguments::Subquery(_) => {
                return Err(Fault::new(
                    SYNTAX,
                    "a subquery as an argument needs brackets of its own",
                ));
            }
            FunctionArguments::None => (&[][..], &[][..], false),
            FunctionArguments::List(list) => (
                &list.args[..],
                &list.clauses[..],
                list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
            ),
        };
        if function.parameters != FunctionArguments::None {
            return Err(unsupported(function));
        }
        if function.over.is_some() || AGGREGATES.contains(&name.as_str()) {
            return self.aggregate_call(function, given, clauses, is_distinct, scope);
        }
        if WINDOW_FUNCTIONS.contains(&name.as_str()) {
            return Err(Fault::new(
                WRONG_KIND,
                format!("window function {name} requires an OVER clause"),
            ));
        }
        let has_clauses = is_distinct || !clauses.is_empty() || !function.within_group.is_empty();
        if has_clauses || function.filter.is_some() || function.null_treatment.is_some() {
            return Err(not_aggregate(&name));
        }
        let arguments = self.arguments(given, scope)?;
        let mut result = self.plain_call(&name, arguments)?;
        // Each row of a set stands in its place, once `lift` has moved it out.
        if is_set(&result.expr) {
            result.kind = result.kind.element().expect("a set is an array").clone();
        }
        Ok(result)
    }

    pub(super) fn arguments(&mut self, given: &[FunctionArg], scope: &Scope) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for argument in given {
            let (name, value) = parts(argument);
            if name.is_none() && !arguments.names.is_empty() {
                return Err(Fault::new(
                    SYNTAX,
                    "positional argument cannot follow named argument",
                ));
            }
            arguments.names.extend(name);
            arguments.values.push(match value {
                FunctionArgExpr::Expr(value) => self.expr(value, scope)?,
                FunctionArgExpr::QualifiedWildcard(table) => {
                    let table = last_name(table);
                    self.whole_row(&table, scope)?
                        .ok_or_else(|| scope.no_table(&table))?
                }
                _ => return Err(Fault::new(SYNTAX, "only count takes *; name a column")),
            });
        }
        Ok(arguments)
    }

    /// Any call but that of an aggregate. A set comes as an array.
    pub(super) fn plain_call(&mut self, name: &str, mut arguments: Arguments) -> Result<Typed> {
        if name == "time_bucket" || name == "time_bucket_gapfill" {
            self.complete_bucket(&mut arguments)?;
        }
        let exprs = &self.exprs;
        let count = if arguments.names.is_empty() {
            arguments.values.len()
        } else {
            0
        };
        let result = match (name, count) {
            ("time_bucket_gapfill", _) => return self.gapfill_bucket(arguments),
            ("locf" | "interpolate", _) => return self.gap_filler(name, arguments),
            ("coalesce", 1..) | ("nvl" | "ifnull", 2) => {
                for value in &arguments.values {
                    refuse_sets(&value.expr, "COALESCE")?;
                }
                exprs.coalesce(arguments.values)?
            }
            ("greatest" | "least", 1..) => {
                let (values, kind) = exprs.unify(arguments.values, &name.to_uppercase())?;
                exprs.key(&values[0])?;
                exprs.construct(&format!("{name} of"), values, kind)
            }
            ("nullif", 2) => {
                let other = arguments.values.pop().expect("there are two");
                let value = arguments.values.remove(0);
                self.nullif(value, other)?
            }
            ("row", _) if arguments.names.is_empty() => {
                let is_whole_row = |value: &Typed| matches!(&value.kind, Type::Record(fields) if fields.first().is_some_and(|(name, _)| name != "f1"));
                if arguments.values.iter().any(is_whole_row) {
                    return Err(unsupported("a table's whole row inside ROW"));
                }
                self.record(
                    (1..)
                        .map(|number| format!("f{number}"))
                        .zip(arguments.values)
                        .collect(),
                )?
            }
            ("grouping", 1..=31) => exprs.construct(GROUPING_CALL, arguments.values, Type::Int4),
            ("pg_typeof", 1) => {
                let oid = Value::Int(arguments.values[0].kind.oid().into());
                Typed::constant(oid, Type::Reg(Object::Type))?
            }
            _ if !registry().forms(name).is_empty() => {
                exprs.call_named(name, arguments.values, &arguments.names)?
            }
            _ => match Type::named(name, self.session.zone).filter(|_| count == 1) {
                Some(kind) => exprs.cast(arguments.values.remove(0), &kind)?,
                None => return Err(no_function(name)),
            },
        };
        if let Some((called, arguments)) = Called::of(&result.expr) {
            self.volatile_calls += usize::from(called.function.is_volatile);
            if called.function.returns_set() {
                arguments
                    .iter()
                    .try_for_each(|argument| refuse_sets(argument, "the arguments of another"))?;
            }
        }
        Ok(result)
    }

    /// The result has the first value's type, as `=` takes it. Two integers or two floats are compared as they are.
    fn nullif(&self, value: Typed, other: Typed) -> Result<Typed> {
        let exprs = &self.exprs;
        let compared = exprs.type_to_compare(&value.kind, Operator::Eq, &other.kind)?;
        let is_time =
            |kind: &Type| matches!(kind, Type::Date | Type::Timestamp | Type::TimestampTz(_));
        let keeps_type = (value.kind.is_integer() && compared.is_integer())
            || value.kind.is_float()
            || is_time(&value.kind);
        let returns = if keeps_type {
            value.kind.clone()
        } else {
            compared.clone()
        };
        let values = vec![exprs.cast(value, &compared)?, exprs.cast(other, &compared)?];
        exprs.key(&values[0])?;
        exprs.cast(exprs.construct("nullif of", values, compared), &returns)
    }

    fn aggregate_call(
        &mut self,
        function: &ast::Function,
        given: &[FunctionArg],
        clauses: &[FunctionArgumentClause],
        is_distinct: bool,
        scope: &Scope,
    ) -> Result<Typed> {
        let name = last_name(&function.name);
        if !AGGREGATES.contains(&name.as_str()) && !WINDOW_FUNCTIONS.contains(&name.as_str()) {
            return Err(not_aggregate(&name));
        }
        let is_count_of_rows =
            name == "count" && matches!(given, [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
        let arguments = self.arguments(if is_count_of_rows { &[] } else { given }, scope)?;
        if !arguments.names.is_empty() || (name == "count" && given.is_empty()) {
            return Err(unsupported(function));
        }
        let mut order = &function.within_group[..];
        let mut nulls = function.null_treatment;
        for clause in clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) if order.is_empty() => order = keys,
                FunctionArgumentClause::IgnoreOrRespectNulls(given) => nulls = Some(*given),
                other => {
                    return Err(unsupported(format_args!(
                        "{other} among a function's arguments"
                    )));
                }
            }
        }
        let filter = function
            .filter
            .as_ref()
            .map(|filter| self.truth(filter, scope, "FILTER"));
        let call = AggregateCall {
            filter: filter.transpose()?,
            name,
            arguments: arguments.values,
            is_distinct,
            order: self.sort_keys(order, scope)?,
            is_within_group: !function.within_group.is_empty(),
            ignores_nulls: nulls.map(|given| given == NullTreatment::IgnoreNulls),
        };
        let values = call
            .arguments
            .iter()
            .chain(call.order.iter().map(|key| &key.value));
        let operands: Vec<_> = values
            .map(|value| &value.expr)
            .chain(&call.filter)
            .collect();
        for operand in &operands {
            refuse_sets(operand, "an aggregate or a window function")?;
            match function.over {
                Some(_) => refuse_windows(operand, "another window function")?,
                None => refuse_aggregates(operand, "another aggregate")?,
            }
        }
        if let Some(window) = &function.over {
            let over = self.over(window, scope)?;
            return aggregates::window(&self.exprs, call, over);
        }
        // PostgreSQL would give it to the outer query.
        let reads = |test: fn(&datafusion::logical_expr::Expr) -> bool| {
            operands.iter().any(|operand| any_part(operand, test))
        };
        if reads(|part| Outer::of(part).is_some()) && !reads(is_column) {
            return Err(unsupported("an aggregate of only an outer query's columns"));
        }
        aggregates::aggregate(&self.exprs, call)
    }

    pub(super) fn sort_keys(
        &mut self,
        order: &[ast::OrderByExpr],
        scope: &Scope,
    ) -> Result<Vec<SortKey>> {
        let mut keys = Vec::new();
        for key in order {
            let value = self.expr(&key.expr, scope)?;
            keys.push(super::query::sort_key(self.exprs.settle(value)?, key)?);
        }
        Ok(keys)
    }
}

fn not_aggregate(name: &str) -> Fault {
    if registry().forms(name).is_empty() {
        return no_function(name);
    }
    Fault::new(
        WRONG_KIND,
        format!("{name} is not an aggregate, so it takes no DISTINCT, ORDER BY, FILTER or OVER"),
    )
}

fn no_function(name: &str) -> Fault {
    let others = AGGREGATES
        .iter()
        .chain(WINDOW_FUNCTIONS)
        .chain(&["coalesce", "nullif", "greatest", "least"]);
    let remedy = match nearest(name, registry().names().chain(others.copied())) {
        Some(near) if near == name => "it takes other arguments".to_owned(),
        Some(near) => format!("did you mean {near}?"),
        None => "pg_proc lists those that do".to_owned(),
    };
    Fault::new(
        NO_FUNCTION,
        format!("function {name} does not exist in Weir; {remedy}"),
    )
}
