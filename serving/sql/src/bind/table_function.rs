//! Binds the functions of `FROM`.

use arrow::array::RecordBatch;
use datafusion::logical_expr::Expr;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableAlias, TableFactor};
use weir_model::time::rfc3339;
use weir_postgres::{Type, Value, array_of, text};

use super::Binder;
use super::call::{Arguments, parts};
use super::lift::{Lifted, is_set, refuse_aggregates};
use super::scope::{Named, Reach, Relation, Scope};
use crate::execute::Column;
use crate::expr::{Called, Typed};
use crate::fault::{BAD_VALUE, Fault, Result, carried};
use crate::leaf::{BATCH_ROWS, Batches};
use crate::run::Runner;
use crate::series;
use crate::syntax::{folded, last_name};
use crate::walk::copy;

pub struct TableCall<'a> {
    name: String,
    arguments: Vec<FunctionArg>,
    alias: Option<&'a TableAlias>,
    is_numbered: bool,
}

impl TableCall<'_> {
    pub fn of(factor: &TableFactor) -> Option<TableCall<'_>> {
        let (name, arguments, alias, is_numbered) = match factor {
            TableFactor::Table {
                name,
                args: Some(given),
                alias,
                with_ordinality,
                sample: None,
                ..
            } => (last_name(name), copy(&given.args), alias, with_ordinality),
            TableFactor::Function {
                name,
                args,
                alias,
                with_ordinality,
                ..
            } => (last_name(name), copy(args), alias, with_ordinality),
            TableFactor::UNNEST {
                array_exprs,
                alias,
                with_ordinality,
                with_offset: false,
                ..
            } => {
                let unnamed =
                    |array: &ast::Expr| FunctionArg::Unnamed(FunctionArgExpr::Expr(copy(array)));
                (
                    "unnest".to_owned(),
                    array_exprs.iter().map(unnamed).collect(),
                    alias,
                    with_ordinality,
                )
            }
            _ => return None,
        };
        Some(TableCall {
            name,
            arguments,
            alias: alias.as_ref(),
            is_numbered: *is_numbered,
        })
    }
}

impl Binder<'_> {
    /// A function that reads no table before it.
    pub(super) fn table_function(&mut self, call: &TableCall) -> Result<Relation> {
        if matches!(call.name.as_str(), "series" | "aligned") && !call.is_numbered {
            return self.series(call);
        }
        let results = self.results(call, &Scope::default())?;
        let ([result], true) = (
            &results[..],
            results.iter().all(|result| is_set(&result.expr)),
        ) else {
            return self.expand(Relation::one_row()?, call, results, false);
        };
        let kind = result.kind.element().expect("a set is an array").clone();
        let columns = [kind, Type::Int8].map(|kind| Column {
            name: String::new(),
            kind,
        });
        let (runner, set) = (self.runner.clone(), copy(result));
        let open = move || {
            stream(&runner, &set)
                .unwrap_or_else(|fault| Box::new([Err(carried(fault))].into_iter()))
        };
        let Relation { plan, scope } = self.opaque(&call.name, columns.into(), open)?;
        let mut values = scope.values();
        let number = values.pop().filter(|_| call.is_numbered);
        self.name_columns(plan, call, column_name(result), values, number)
    }

    /// Calls a function for each row of `left`. The scope has only the function's columns.
    pub(super) fn function_for_each(
        &mut self,
        left: Relation,
        call: &TableCall,
        keeps_empty: bool,
    ) -> Result<Relation> {
        let results = self.results(call, &left.scope)?;
        self.expand(left, call, results, keeps_empty)
    }

    /// `unnest` of several arrays is several calls, side by side.
    fn results(&mut self, call: &TableCall, scope: &Scope) -> Result<Vec<Typed>> {
        let arguments = self.arguments(&call.arguments, scope)?;
        for argument in &arguments.values {
            refuse_aggregates(&argument.expr, "functions in FROM")?;
        }
        if call.name != "unnest" || arguments.values.is_empty() {
            return Ok(vec![self.plain_call(&call.name, arguments)?]);
        }
        let each = arguments.values.into_iter().map(|array| Arguments {
            values: vec![array],
            names: Vec::new(),
        });
        each.map(|arguments| self.plain_call("unnest", arguments))
            .collect()
    }

    fn expand(
        &mut self,
        left: Relation,
        call: &TableCall,
        mut results: Vec<Typed>,
        keeps_empty: bool,
    ) -> Result<Relation> {
        let name = column_name(&results[0]);
        if !is_set(&results[0].expr) {
            let number = Typed::constant(Value::Int(1), Type::Int8)?;
            return self.name_columns(
                left.plan,
                call,
                name,
                results,
                call.is_numbered.then_some(number),
            );
        }
        let plan = self.extend(left.plan, results.iter_mut().map(|result| &mut result.expr))?;
        if call.is_numbered {
            let lengths = results
                .iter()
                .map(|array| self.exprs.call("cardinality", vec![copy(array)]));
            let longest =
                self.exprs
                    .construct("greatest of", lengths.collect::<Result<_>>()?, Type::Int4);
            let ends = vec![Typed::constant(Value::Int(1), Type::Int8)?, longest];
            results.push(self.exprs.call("generate_series", ends)?);
        }
        let mut sets = Lifted::default();
        let mut values = Vec::new();
        for array in results {
            let kind = array.kind.element().expect("a set is an array").clone();
            values.push(Typed::new(sets.column(array.expr, self), kind));
        }
        let plan = self.expand_sets(plan, &sets, keeps_empty)?;
        let number = values.pop_if(|_| call.is_numbered);
        self.name_columns(plan, call, name, values, number)
    }

    /// A record gives a column for each field. A lone value goes by the table's name.
    fn name_columns(
        &mut self,
        plan: datafusion::logical_expr::LogicalPlan,
        call: &TableCall,
        own_name: Option<&str>,
        values: Vec<Typed>,
        number: Option<Typed>,
    ) -> Result<Relation> {
        let table = call
            .alias
            .map_or(call.name.clone(), |alias| folded(&alias.name));
        let is_lone = matches!(&values[..], [only] if !matches!(only.kind, Type::Record(_)));
        let mut columns = Vec::new();
        for value in values {
            if matches!(value.kind, Type::Record(_)) {
                columns.extend(
                    self.fields(&value)?
                        .into_iter()
                        .map(|(name, value)| Named::new(name, value)),
                );
            } else {
                let name = own_name.unwrap_or(if is_lone { &table } else { &call.name });
                columns.push(Named::new(name.to_owned(), self.exprs.settle(value)?));
            }
        }
        columns.extend(number.map(|number| Named::new("ordinality".to_owned(), number)));
        let plan = self.extend(
            plan,
            columns.iter_mut().map(|column| &mut column.value.expr),
        )?;
        let mut scope = Scope::of(columns);
        scope.rename(Some(call.name.clone()), call.alias)?;
        if is_lone && !call.is_numbered && scope.columns[0].name != table {
            let whole = Named {
                reach: Reach::Unlisted,
                ..Named::new(table, copy(&scope.columns[0].value))
            };
            scope.columns.push(whole);
        }
        Ok(Relation { plan, scope })
    }

    fn series(&mut self, call: &TableCall) -> Result<Relation> {
        let function = &call.name;
        let mut positions = ["dataset", "field"].into_iter();
        let mut params = Vec::new();
        for argument in &call.arguments {
            let (name, value) = parts(argument);
            let name = name.or_else(|| positions.next().map(str::to_owned));
            let (Some(name), FunctionArgExpr::Expr(value)) = (name, value) else {
                let message = format!(
                    "{function} takes a dataset, a field and then named arguments, as in {function}('water', 'total', every => '1d')"
                );
                return Err(Fault::new(BAD_VALUE, message));
            };
            let value = self.plain(value, &Scope::default(), "functions in FROM")?;
            let kind = value.kind.element().unwrap_or(&value.kind);
            let values = match self
                .constant(&value, &format!("the argument {name} of {function}"))?
            {
                // Left out, it would select everything.
                Value::Array(values) if values.iter().all(Value::is_null) => {
                    let message = format!(
                        "the argument {name} of {function} is an empty list; give it a value, or leave it out"
                    );
                    return Err(Fault::new(BAD_VALUE, message));
                }
                Value::Array(values) => values,
                other => vec![other],
            };
            for value in values {
                let spelled = match (&value, kind) {
                    (Value::Null, _) => continue,
                    (Value::Bool(truth), _) => truth.to_string(),
                    (Value::Timestamp(time), Type::TimestampTz(_)) => rfc3339(*time),
                    _ => text::printed(&value, kind, &self.exprs.context),
                };
                params.push((name.clone(), spelled));
            }
        }
        let table = series::function(&self.runner.snapshot, self.session, function, params)?;
        let mut relation = self.scan(function, table.provider, table.columns)?;
        relation.scope.rename(Some(function.clone()), call.alias)?;
        Ok(relation)
    }
}

fn column_name(result: &Typed) -> Option<&'static str> {
    Called::of(&result.expr)?.0.function.column_name
}

/// The rows of a set and their numbers, made as they are read.
fn stream(runner: &Runner, set: &Typed) -> Result<Batches> {
    let (called, arguments): (&Called, &[Expr]) = Called::of(&set.expr).expect("a set is a call");
    let arguments = arguments.iter().map(|argument| runner.evaluate(argument));
    let mut rows = called.rows(&arguments.collect::<Result<Vec<_>, _>>()?)?;
    let kind = set.kind.element().expect("a set is an array").clone();
    let mut given = 0;
    let mut batch = move || -> Result<Option<RecordBatch>> {
        let values = rows
            .by_ref()
            .take(BATCH_ROWS)
            .collect::<Result<Vec<_>, _>>()?;
        if values.is_empty() {
            return Ok(None);
        }
        let numbers = arrow::array::Int64Array::from_iter_values((given + 1..).take(values.len()));
        given += values.len() as i64;
        let columns = [
            ("value", array_of(values, &kind)?),
            ("number", std::sync::Arc::new(numbers)),
        ];
        Ok(Some(RecordBatch::try_from_iter(columns)?))
    };
    Ok(Box::new(std::iter::from_fn(move || {
        batch().map_err(carried).transpose()
    })))
}
