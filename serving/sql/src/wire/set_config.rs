//! Makes `SELECT set_config(...)` act as a `SET`. The function itself only gives back its value.

use sqlparser::ast::{
    DataType, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, SelectItem, SetExpr,
    Statement, Value as Literal,
};
use weir_postgres::Value;
use weir_postgres::strings::{quote_ident, quote_literal};

use super::transaction::{Change, Transaction};
use crate::execute::Parameter;
use crate::fault::{Fault, Result, UNSUPPORTED};
use crate::syntax::{folded, last_name, parameter, parse};
use crate::walk::{each_expr, each_relation};

const SET: &str = "set_config";
const GET: &str = "current_setting";

enum Call {
    Set(Change),
    Get { name: String, may_be_missing: bool },
}

/// Makes the changes that a statement asks for, and puts its answer in its place.
pub fn apply(
    statement: &mut Statement,
    parameters: &[Parameter],
    transaction: &mut Transaction,
) -> Result<()> {
    let mut changes = Vec::new();
    each_expr(statement, &mut |expr| {
        if matches!(&*expr, Expr::Function(function) if last_name(&function.name) == SET) {
            changes.push(call(expr, parameters));
        }
    });
    each_relation(statement, &mut |name| {
        if last_name(name) == SET {
            changes.push(None);
        }
    });
    if changes.is_empty() {
        return Ok(());
    }
    if let Some(calls) = plain_calls(statement, parameters) {
        *statement = answer(calls, transaction)?;
        return Ok(());
    }
    let has_no_effect = |call: &Option<Call>| match call {
        Some(Call::Set(Change {
            name,
            value: Some(value),
            ..
        })) => transaction
            .session()
            .get(name)
            .is_ok_and(|old| old == value),
        _ => false,
    };
    if changes.iter().all(has_no_effect) {
        return Ok(());
    }
    Err(Fault::new(
        UNSUPPORTED,
        "set_config cannot change a setting here; write SET, or SELECT set_config(...) alone, with constants",
    ))
}

/// Goes from left to right, so that `current_setting` sees only the changes before it.
fn answer(calls: Vec<(Call, String)>, transaction: &mut Transaction) -> Result<Statement> {
    let mut items = Vec::new();
    for (call, column) in calls {
        let value = match call {
            Call::Set(change) => {
                transaction.change(&change)?;
                quote_literal(transaction.session().get(&change.name).unwrap_or(""))
            }
            Call::Get {
                name,
                may_be_missing,
            } => match transaction.session().get(&name) {
                Err(_) if may_be_missing => "NULL".to_owned(),
                found => quote_literal(found?),
            },
        };
        items.push(format!("{value}::text AS {}", quote_ident(&column)));
    }
    Ok(parse(&format!("SELECT {}", items.join(", ")))?.remove(0))
}

/// The calls and their columns' names, if the statement has nothing else.
fn plain_calls(statement: &Statement, parameters: &[Parameter]) -> Option<Vec<(Call, String)>> {
    let Statement::Query(query) = statement else {
        return None;
    };
    let SetExpr::Select(select) = &*query.body else {
        return None;
    };
    let items: Vec<_> = select.projection.iter().map(ToString::to_string).collect();
    let has_clauses = query.to_string() != format!("SELECT {}", items.join(", "));
    if has_clauses {
        return None;
    }
    let calls = select.projection.iter().map(|item| match item {
        SelectItem::ExprWithAlias { expr, alias } => Some((call(expr, parameters)?, folded(alias))),
        SelectItem::UnnamedExpr(expr @ Expr::Function(function)) => {
            Some((call(expr, parameters)?, last_name(&function.name)))
        }
        _ => None,
    });
    calls.collect()
}

fn call(expr: &Expr, parameters: &[Parameter]) -> Option<Call> {
    let Expr::Function(function) = expr else {
        return None;
    };
    let FunctionArguments::List(list) = &function.args else {
        return None;
    };
    let mut values = Vec::new();
    for argument in &list.args {
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument else {
            return None;
        };
        values.push(constant(expr, parameters)?);
    }
    let get = |name: &str, may_be_missing| Call::Get {
        name: name.to_owned(),
        may_be_missing,
    };
    match (last_name(&function.name).as_str(), values.as_slice()) {
        (SET, [Value::Text(name), value, is_local]) => Some(Call::Set(Change {
            name: name.clone(),
            value: match value {
                Value::Text(value) => Some(value.clone()),
                Value::Null => None,
                _ => return None,
            },
            is_local: truth(is_local)?,
        })),
        (GET, [Value::Text(name)]) => Some(get(name, false)),
        (GET, [Value::Text(name), may_be_missing]) => Some(get(name, truth(may_be_missing)?)),
        _ => None,
    }
}

fn constant(expr: &Expr, parameters: &[Parameter]) -> Option<Value> {
    if let Some(index) = parameter(expr) {
        return parameters.get(index)?.value.clone();
    }
    match expr {
        Expr::Nested(inner)
        | Expr::Cast {
            expr: inner,
            data_type: DataType::Text | DataType::Varchar(None) | DataType::Bool | DataType::Boolean,
            ..
        } => constant(inner, parameters),
        Expr::Value(literal) => match &literal.value {
            Literal::Null => Some(Value::Null),
            Literal::Boolean(truth) => Some(Value::Bool(*truth)),
            other => other.clone().into_string().map(Value::Text),
        },
        _ => None,
    }
}

fn truth(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(truth) => Some(*truth),
        Value::Text(word) => match word.to_ascii_lowercase().as_str() {
            "t" | "true" | "on" | "1" => Some(true),
            "f" | "false" | "off" | "0" => Some(false),
            _ => None,
        },
        _ => None,
    }
}
