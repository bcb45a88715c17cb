//! Reduces a client's query of PostgreSQL's catalog to what Weir has.
//!
//! Clients ask about indexes, constraints, triggers and much else, in SQL that DataFusion cannot plan.
//! Weir has none of those, so each part that reads such a table is replaced by its result: nothing.

use std::collections::HashSet;
use std::mem::replace;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, DataType, Expr, FunctionArguments, GroupByExpr, Ident, JoinOperator, Query, Select,
    SelectItem, SetExpr, Statement, Subscript, TableFactor, VisitMut,
};
use weir_query::Snapshot;

use super::TYPES;
use super::catalog::{FIRST_DATASET, columns_of, relations};
use crate::fault::Result;
use crate::syntax::{
    arguments, bare, boolean, folded, is_null, last_name, literal, null, number, split_name,
    template, text,
};
use crate::walk::{Pass, copy, each_expr, each_relation, walk};

pub fn simplify(statement: &mut Statement, snapshot: &Snapshot) -> Result<()> {
    walk(statement, &mut Simplifier { snapshot })
}

struct Simplifier<'a> {
    snapshot: &'a Snapshot,
}

impl Simplifier<'_> {
    /// Whether this is a catalog table with no rows in Weir, or a query of only such.
    fn is_empty(&self, table: &TableFactor) -> bool {
        match table {
            TableFactor::Table { name, args, .. } => {
                let table = last_name(name);
                let schema = name.0.iter().rev().nth(1).and_then(|part| part.as_ident());
                let is_catalog = match schema.map(folded).as_deref() {
                    Some("pg_catalog" | "information_schema") => {
                        args.is_none() || table.starts_with("pg_")
                    }
                    None => {
                        table.starts_with("pg_")
                            && self.snapshot.visible.require_dataset(&table).is_err()
                    }
                    _ => false,
                };
                is_catalog && columns_of(&table).is_none()
            }
            TableFactor::Derived { subquery, .. } => self.finds_nothing(&subquery.body),
            TableFactor::NestedJoin {
                table_with_joins, ..
            } => self.is_empty(&table_with_joins.relation),
            _ => false,
        }
    }

    fn has_no_rows(&self, select: &Select) -> bool {
        use JoinOperator::*;
        select.from.iter().any(|from| {
            let mut inner = from
                .joins
                .iter()
                .filter(|join| matches!(join.join_operator, Join(_) | Inner(_) | CrossJoin(_)));
            self.is_empty(&from.relation) || inner.any(|join| self.is_empty(&join.relation))
        })
    }

    fn finds_nothing(&self, body: &SetExpr) -> bool {
        match body {
            SetExpr::Select(select) => self.has_no_rows(select) && !is_count(select),
            SetExpr::Query(query) => self.finds_nothing(&query.body),
            SetExpr::SetOperation { left, right, .. } => {
                self.finds_nothing(left) && self.finds_nothing(right)
            }
            _ => false,
        }
    }

    /// Drops each outer join to an empty table, and makes its columns null.
    fn drop_joins(&self, select: &mut Select) -> HashSet<String> {
        let mut dropped = HashSet::new();
        for from in &mut select.from {
            dropped.extend(
                from.joins
                    .extract_if(.., |join| self.is_empty(&join.relation))
                    .map(|join| alias(&join.relation)),
            );
        }
        if dropped.is_empty() {
            return dropped;
        }
        let mut known = HashSet::new();
        let mut all_known = true;
        each_relation(
            &mut select.from,
            &mut |name| match columns_of(&last_name(name)) {
                Some(columns) => known.extend(columns),
                None => all_known = false,
            },
        );
        for item in &mut select.projection {
            keep_name(item);
        }
        blank(&mut select.projection, |parts| match parts {
            [column] => all_known && !known.contains(folded(column).as_str()),
            _ => false,
        });
        blank(select, |parts| is_of(parts, &dropped));
        dropped
    }

    fn call(&self, name: &str, given: &[&mut Expr]) -> Option<Expr> {
        let first = || given.first().map(|expr| copy::<Expr>(expr));
        Some(match name {
            "format_type" => template("type_name($1)", &[first()?]),
            "pg_table_is_visible" => template("($1 >= $2)", &[first()?, number(FIRST_DATASET)]),
            "pg_type_is_visible" => boolean(true),
            "pg_get_userbyid" => text("weir"),
            "pg_encoding_to_char" => text("UTF8"),
            "to_regtype" => {
                let name = literal(&first()?)?;
                let found = TYPES
                    .iter()
                    .find(|(known, spelled)| known.name() == name || *spelled == name);
                found.map_or_else(null, |(known, _)| number(known.oid()))
            }
            "to_regclass" => self
                .relation(&literal(&first()?)?)
                .map_or_else(null, number),
            "pg_backend_pid" => number(0),
            "pg_is_in_recovery" => boolean(false),
            "current_schemas" => template("ARRAY['public']", &[]),
            "parse_ident" => {
                let parts: Vec<Expr> = split_name(&literal(&first()?)?)?
                    .into_iter()
                    .map(text)
                    .collect();
                template(
                    if parts.len() == 1 {
                        "ARRAY[$1]"
                    } else {
                        "ARRAY[$1, $2]"
                    },
                    &parts,
                )
            }
            "array_length" => match bare(&first()?) {
                Expr::Array(array) => number(array.elem.len()),
                _ => return None,
            },
            // Only privileges and options are arrays in the catalog, and Weir has neither.
            "array_to_string" if names_catalog_array(&first()?) => no_text(),
            "obj_description" | "col_description" | "shobj_description" => no_text(),
            _ if name.starts_with("has_") && name.ends_with("_privilege") => boolean(true),
            _ if name.starts_with("pg_") => no_text(),
            _ => return None,
        })
    }

    fn relation(&self, name: &str) -> Option<i64> {
        let parts = split_name(name)?;
        let found = relations(self.snapshot).find(|relation| {
            let is_public = relation.oid >= FIRST_DATASET;
            parts == [relation.schema.name, &relation.name]
                || (is_public && parts == [&*relation.name])
        });
        Some(found?.oid)
    }

    fn rewritten(&self, expr: &mut Expr) -> Option<Expr> {
        match expr {
            Expr::Function(function) => self.call(&last_name(&function.name), &arguments(function)),
            Expr::Cast {
                expr: inner,
                data_type,
                ..
            } if is_reference(data_type) => Some(match literal(inner) {
                Some(name) if name.parse::<u32>().is_err() => {
                    number(self.relation(&name).unwrap_or(0))
                }
                _ => replace(&mut **inner, null()),
            }),
            // Its conditions may be subqueries that DataFusion cannot plan.
            Expr::Case {
                conditions,
                else_result,
                ..
            } if conditions
                .iter()
                .map(|case| &case.result)
                .chain(else_result.as_deref())
                .all(is_null) =>
            {
                Some(null())
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                match (bare(root), &access_chain[..]) {
                    (Expr::Array(array), [AccessExpr::Subscript(Subscript::Index { index })]) => {
                        let index = literal(index)?.parse::<usize>().ok()?.checked_sub(1)?;
                        Some(array.elem.get(index).map_or_else(no_text, copy))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

impl Pass for Simplifier<'_> {
    fn enter_query(&mut self, query: &mut Query) -> Result<()> {
        if self.finds_nothing(&query.body) {
            query.order_by = None;
            query.with = None;
        } else if let SetExpr::Select(select) = &mut *query.body {
            let dropped = self.drop_joins(select);
            blank(&mut query.order_by, |parts| is_of(parts, &dropped));
        }
        Ok(())
    }

    fn enter_select(&mut self, select: &mut Select) -> Result<()> {
        if !self.has_no_rows(select) {
            self.drop_joins(select);
            return Ok(());
        }
        let counts = is_count(select);
        for (position, item) in select.projection.iter_mut().enumerate() {
            keep_name(item);
            let alias = match item {
                SelectItem::ExprWithAlias { alias, .. } => alias.clone(),
                _ => Ident::new(format!("column{position}")),
            };
            *item = SelectItem::ExprWithAlias {
                expr: if counts { number(0) } else { no_text() },
                alias,
            };
        }
        select.from = Vec::new();
        select.having = None;
        select.distinct = None;
        select.group_by = GroupByExpr::Expressions(Vec::new(), Vec::new());
        select.selection = if counts { None } else { Some(boolean(false)) };
        Ok(())
    }

    fn enter_expr(&mut self, expr: &mut Expr) {
        *expr = match &*expr {
            Expr::Subquery(query) if self.finds_nothing(&query.body) => null(),
            Expr::Exists { subquery, negated }
            | Expr::InSubquery {
                subquery, negated, ..
            } if self.finds_nothing(&subquery.body) => boolean(*negated),
            Expr::Function(function) if matches!(&function.args, FunctionArguments::Subquery(query) if self.finds_nothing(&query.body)) => {
                null()
            }
            // Grafana splits the search path with array functions.
            Expr::InSubquery {
                expr,
                subquery,
                negated: false,
            } if subquery
                .to_string()
                .contains("string_to_array(current_setting('search_path')") =>
            {
                template("($1 = 'public')", &[copy::<Expr>(expr)])
            }
            _ => return,
        };
    }

    fn leave_expr(&mut self, expr: &mut Expr) -> Result<()> {
        if let Some(new) = self.rewritten(expr) {
            *expr = new;
        }
        Ok(())
    }
}

fn no_text() -> Expr {
    template("CAST(NULL AS text)", &[])
}

fn is_count(select: &Select) -> bool {
    let ungrouped =
        matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let [
        SelectItem::UnnamedExpr(Expr::Function(call))
        | SelectItem::ExprWithAlias {
            expr: Expr::Function(call),
            ..
        },
    ] = &select.projection[..]
    else {
        return false;
    };
    ungrouped && last_name(&call.name) == "count"
}

/// `regclass` and its like, which turn a name into a number or back.
fn is_reference(data_type: &DataType) -> bool {
    match data_type {
        DataType::Custom(name, _) => last_name(name).starts_with("reg"),
        other => matches!(other, DataType::Regclass),
    }
}

fn names_catalog_array(expr: &Expr) -> bool {
    let spelled = expr.to_string();
    spelled.ends_with("acl") || spelled.contains("reloptions") || spelled == "NULL"
}

fn alias(table: &TableFactor) -> String {
    match table {
        TableFactor::Table {
            alias: Some(alias), ..
        }
        | TableFactor::Derived {
            alias: Some(alias), ..
        } => folded(&alias.name),
        TableFactor::Table { name, .. } => last_name(name),
        _ => String::new(),
    }
}

fn name_parts(expr: &Expr) -> Option<&[Ident]> {
    match expr {
        Expr::Identifier(name) => Some(std::slice::from_ref(name)),
        Expr::CompoundIdentifier(parts) => Some(parts),
        _ => None,
    }
}

fn is_of(parts: &[Ident], tables: &HashSet<String>) -> bool {
    parts
        .iter()
        .rev()
        .nth(1)
        .is_some_and(|table| tables.contains(&folded(table)))
}

/// Lets a column keep its name when something else takes its place.
fn keep_name(item: &mut SelectItem) {
    if let SelectItem::UnnamedExpr(expr) = item
        && let Some([.., name]) = name_parts(expr)
    {
        *item = SelectItem::ExprWithAlias {
            alias: name.clone(),
            expr: copy::<Expr>(expr),
        };
    }
}

/// Makes null of each column that `is_gone`.
fn blank(tree: &mut impl VisitMut, is_gone: impl Fn(&[Ident]) -> bool) {
    each_expr(tree, &mut |expr| {
        if name_parts(expr).is_some_and(&is_gone) {
            *expr = null();
        }
    });
}
