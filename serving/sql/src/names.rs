//! The name of a column that was given none.

use std::collections::HashMap;

use sqlparser::ast::{AccessExpr, BinaryOperator, DataType, Expr, Query, TrimWhereField};
use weir_model::time::Zone;
use weir_postgres::Type;

use crate::bind::TypeName;
use crate::syntax::{folded, last_name};

#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// `avg(co2)`
    AsWritten,
    /// `avg`
    Postgres,
}

/// The name of each scalar subquery's column, by the subquery's place in memory.
pub type SubqueryNames = HashMap<*const Query, String>;

pub fn postgres_name(expr: &Expr, subqueries: &SubqueryNames) -> String {
    let name = own_name(expr, subqueries).or_else(|| fallback_name(expr));
    name.unwrap_or_else(|| "?column?".to_owned())
}

/// A name that outlasts a cast.
fn own_name(expr: &Expr, subqueries: &SubqueryNames) -> Option<String> {
    let word = match expr {
        Expr::Identifier(name) => return Some(folded(name)),
        Expr::CompoundIdentifier(parts) => return parts.last().map(folded),
        Expr::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find_map(|access| match access {
                AccessExpr::Dot(field) => Some(field),
                AccessExpr::Subscript(_) => None,
            });
            return own_name(field.unwrap_or(root), subqueries);
        }
        Expr::Function(function) => return Some(last_name(&function.name)),
        Expr::Nested(inner)
        | Expr::Cast { expr: inner, .. }
        | Expr::Collate { expr: inner, .. } => {
            return own_name(inner, subqueries);
        }
        Expr::Case { else_result, .. } => return own_name(else_result.as_ref()?, subqueries),
        Expr::Subquery(query) => return subqueries.get(&std::ptr::from_ref(&**query)).cloned(),
        Expr::Exists { negated: false, .. } => "exists",
        Expr::Array(_) => "array",
        Expr::Tuple(_) => "row",
        Expr::Extract { .. } => "extract",
        Expr::Floor { .. } => "floor",
        Expr::Ceil { .. } => "ceil",
        Expr::Position { .. } => "position",
        Expr::Overlay { .. } => "overlay",
        Expr::Substring {
            shorthand: true, ..
        } => "substr",
        Expr::Substring { .. } => "substring",
        Expr::Trim { trim_where, .. } => trim_function(trim_where.as_ref()),
        Expr::AtTimeZone { .. } => "timezone",
        Expr::BinaryOp {
            op: BinaryOperator::Overlaps,
            ..
        } => "overlaps",
        _ => return None,
    };
    Some(word.to_owned())
}

fn fallback_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Nested(inner) | Expr::Collate { expr: inner, .. } => fallback_name(inner),
        Expr::CompoundFieldAccess { root, .. } => fallback_name(root),
        Expr::Cast { data_type, .. } => Some(type_name(data_type)),
        Expr::TypedString(constant) => Some(type_name(&constant.data_type)),
        Expr::Interval(_) => Some("interval".to_owned()),
        Expr::Case { .. } => Some("case".to_owned()),
        _ => None,
    }
}

fn type_name(data_type: &DataType) -> String {
    let name = TypeName::of(data_type).name;
    match (name.as_str(), Type::named(&name, Zone::UTC)) {
        ("character varying", _) => "varchar".to_owned(),
        (_, Some(Type::Text) | None) => name.replace('"', ""),
        (_, Some(kind)) => kind.short_name().to_owned(),
    }
}

pub fn trim_function(side: Option<&TrimWhereField>) -> &'static str {
    match side {
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
        Some(TrimWhereField::Both) | None => "btrim",
    }
}
