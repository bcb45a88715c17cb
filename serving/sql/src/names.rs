//! Names the columns of an answer. DataFusion needs them to differ, and would show its own spelling.

use datafusion::sql::sqlparser::ast::{Expr, Ident, OrderByKind, SelectItem, SetExpr, Statement};

use crate::syntax::{bare, folded, last_name, number};
use crate::walk::copy;

/// Comes between a name and the number that makes it unique.
const MARK: &str = "\u{a0}#";

#[derive(Clone, Copy)]
pub enum Naming {
    /// `avg(co2)`
    AsWritten,
    /// `avg`
    Postgres,
}

pub fn shown(name: &str) -> &str {
    name.split(MARK).next().unwrap_or(name)
}

fn postgres_name(expr: &Expr) -> String {
    match bare(expr) {
        Expr::Identifier(name) => folded(name),
        Expr::CompoundIdentifier(parts) => parts.last().map(folded).unwrap_or_default(),
        Expr::Function(function) => last_name(&function.name),
        Expr::Case { .. } => "case".to_owned(),
        Expr::Extract { .. } => "extract".to_owned(),
        Expr::Floor { .. } => "floor".to_owned(),
        _ => "?column?".to_owned(),
    }
}

pub fn name_columns(statement: &mut Statement, naming: Naming) {
    let query = match statement {
        Statement::Query(query) => query,
        Statement::Explain { statement, .. } => return name_columns(statement, naming),
        _ => return,
    };
    let mut calls = Vec::new();
    let mut given = Vec::new();
    name_items(&mut query.body, naming, &mut calls, &mut given);
    // As in PostgreSQL, `ORDER BY count` means the column `count(*)`.
    if let Some(OrderByKind::Expressions(keys)) =
        query.order_by.as_mut().map(|order| &mut order.kind)
    {
        for key in keys {
            if let Expr::Identifier(name) = &key.expr
                && !given.contains(&folded(name))
                && let Some((_, position)) = calls.iter().find(|(call, _)| *call == folded(name))
            {
                key.expr = number(position);
            }
        }
    }
}

fn name_items(
    body: &mut SetExpr,
    naming: Naming,
    calls: &mut Vec<(String, usize)>,
    given: &mut Vec<String>,
) {
    let select = match body {
        SetExpr::Select(select) => select,
        SetExpr::Query(query) => return name_items(&mut query.body, naming, calls, given),
        SetExpr::SetOperation { left, right, .. } => {
            name_items(right, naming, &mut Vec::new(), &mut Vec::new());
            return name_items(left, naming, calls, given);
        }
        _ => return,
    };
    let is_wildcard = |item: &SelectItem| {
        matches!(
            item,
            SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)
        )
    };
    let has_wildcard = select.projection.iter().any(is_wildcard);
    for (position, item) in (1..).zip(&mut select.projection) {
        let (expr, name, own) = match &*item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, folded(alias), true),
            SelectItem::UnnamedExpr(expr @ (Expr::Identifier(_) | Expr::CompoundIdentifier(_))) => {
                (expr, postgres_name(expr), !has_wildcard)
            }
            SelectItem::UnnamedExpr(expr) => {
                if matches!(bare(expr), Expr::Function(_)) && !has_wildcard {
                    calls.push((postgres_name(expr), position));
                }
                let name = match naming {
                    Naming::AsWritten => expr.to_string(),
                    Naming::Postgres => postgres_name(expr),
                };
                (expr, name, false)
            }
            _ => continue,
        };
        if own && !given.contains(&name) {
            given.push(name);
        } else {
            let alias = Ident::with_quote('"', format!("{name}{MARK}{position}"));
            *item = SelectItem::ExprWithAlias {
                expr: copy(expr),
                alias,
            };
        }
    }
}
