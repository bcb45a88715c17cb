//! Binds the select list, and names its columns.

use sqlparser::ast::{
    self, FunctionArgExpr, FunctionArguments, SelectItem, SelectItemQualifiedWildcardKind,
};
use weir_model::time::Zone;
use weir_postgres::times::zones;

use super::scope::{Named, Reach, Scope};
use super::{Binder, unsupported};
use crate::fault::{Fault, Result, SYNTAX};
use crate::names::{Naming, postgres_name};
use crate::syntax::{folded, last_name, literal};

impl Binder<'_> {
    pub(super) fn items(&mut self, items: &[SelectItem], scope: &Scope) -> Result<Scope> {
        let mut columns = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(expr) => columns.push(self.item(expr, None, scope)?),
                SelectItem::ExprWithAlias { expr, alias } if alias.quote_style != Some('\'') => {
                    columns.push(self.item(expr, Some(folded(alias)), scope)?);
                }
                SelectItem::Wildcard(options) if options.to_string().is_empty() => {
                    if scope.columns.is_empty() {
                        return Err(Fault::new(
                            SYNTAX,
                            "SELECT * with no tables specified is not valid",
                        ));
                    }
                    columns.extend(scope.listed(None).cloned());
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ) if options.to_string().is_empty() => {
                    let table = last_name(table);
                    if scope.has_table(&table) {
                        columns.extend(scope.listed(Some(&table)).cloned());
                        continue;
                    }
                    let outer_row = self
                        .whole_row(&table, scope)?
                        .ok_or_else(|| scope.no_table(&table))?;
                    columns.extend(
                        self.fields(&outer_row)?
                            .into_iter()
                            .map(|(name, value)| Named::new(name, value)),
                    );
                }
                other => return Err(unsupported(format_args!("{other} in a select list"))),
            }
        }
        for column in &mut columns {
            column.table = None;
            column.reach = Reach::Everywhere;
            column.is_optional = false;
        }
        Ok(Scope::of(columns))
    }

    fn item(&mut self, expr: &ast::Expr, alias: Option<String>, scope: &Scope) -> Result<Named> {
        let value = self.expr(expr, scope)?;
        let is_name = matches!(
            expr,
            ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_)
        );
        let is_as_written = alias.is_none() && !is_name && self.naming == Naming::AsWritten;
        Ok(Named {
            written: is_as_written.then(|| expr.to_string()),
            bucket_zone: bucket_zone(expr, scope),
            ..Named::new(
                alias.unwrap_or_else(|| postgres_name(expr, &self.clauses.subquery_names)),
                value,
            )
        })
    }
}

/// The zone that a call of `time_bucket` or `date_trunc` names, if the expression gives its buckets.
fn bucket_zone(expr: &ast::Expr, scope: &Scope) -> Option<Zone> {
    let (name, list) = match expr {
        ast::Expr::Identifier(name) => return scope.find(None, &folded(name)).ok()??.bucket_zone,
        ast::Expr::CompoundIdentifier(parts) => {
            let [table, name] = parts.last_chunk()?.each_ref().map(folded);
            return scope.find(Some(&table), &name).ok()??.bucket_zone;
        }
        ast::Expr::Function(ast::Function {
            name,
            args: FunctionArguments::List(list),
            ..
        }) => (last_name(name), list),
        _ => return None,
    };
    let argument = |index: usize| match super::call::parts(list.args.get(index)?) {
        (_, FunctionArgExpr::Expr(argument)) => Some(argument),
        _ => None,
    };
    match name.as_str() {
        "time_bucket" | "time_bucket_gapfill" | "date_trunc" => {
            zones::named(&literal(argument(2)?)?).ok()
        }
        "min" | "max" | "first" | "last" | "coalesce" | "lag" | "lead" => {
            bucket_zone(argument(0)?, scope)
        }
        _ => None,
    }
}
