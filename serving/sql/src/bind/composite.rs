//! Binds arrays and records, and what reads their parts.

use sqlparser::ast::{self, AccessExpr, Subscript};
use weir_postgres::Type;

use super::scope::Scope;
use super::{Binder, unsupported};
use crate::expr::Typed;
use crate::fault::{Fault, NO_COLUMN, Result, TOO_MUCH, TYPE_MISMATCH};
use crate::syntax::folded;

/// Each level of a row's text doubles the quotes in it.
const MAX_DEPTH: usize = 4;

impl Binder<'_> {
    /// With `element`, the array is cast, and so each of its elements is.
    pub(super) fn array(
        &mut self,
        elements: &[ast::Expr],
        element: Option<&Type>,
        scope: &Scope,
    ) -> Result<Typed> {
        let values = self.each(elements, scope)?;
        if values.iter().any(|value| value.kind.element().is_some()) {
            return Err(unsupported("an array of more than one dimension"));
        }
        let kind = match element {
            Some(kind) => kind.clone(),
            None if values.is_empty() => {
                return Err(Fault::new(
                    "42P18",
                    "cannot determine type of empty array; write it like ARRAY[]::integer[]",
                ));
            }
            None => self
                .exprs
                .common_type(values.iter().map(|value| &value.kind), "ARRAY")?,
        };
        let values = values
            .into_iter()
            .map(|value| self.exprs.cast(value, &kind));
        Ok(self.exprs.construct(
            "array of",
            values.collect::<Result<_>>()?,
            Type::array(kind),
        ))
    }

    pub(super) fn record(&self, fields: Vec<(String, Typed)>) -> Result<Typed> {
        let mut described = Vec::new();
        let mut values = Vec::new();
        for (name, value) in fields {
            let value = self.exprs.settle(value)?;
            if depth(&value.kind) >= MAX_DEPTH {
                let message = format!("rows can be nested {MAX_DEPTH} deep; use JSON for more");
                return Err(Fault::new(TOO_MUCH, message));
            }
            described.push((name, value.kind.clone()));
            values.push(value);
        }
        Ok(self
            .exprs
            .construct("record of", values, Type::Record(described.into())))
    }

    /// A record's fields, or nothing for any other value.
    pub(super) fn fields(&self, record: &Typed) -> Result<Vec<(String, Typed)>> {
        let Type::Record(fields) = &record.kind else {
            return Ok(Vec::new());
        };
        let mut all = Vec::new();
        for (index, (name, kind)) in (0..).zip(fields.iter()) {
            let arguments = vec![self.exprs.again(record)?, Typed::int(index)];
            all.push((
                name.clone(),
                self.exprs.construct("field of", arguments, kind.clone()),
            ));
        }
        Ok(all)
    }

    /// `t.a[1]`, `(record).name` and the like.
    pub(super) fn access(
        &mut self,
        root: &ast::Expr,
        mut chain: &[AccessExpr],
        scope: &Scope,
    ) -> Result<Typed> {
        let mut value = match root {
            ast::Expr::Identifier(first) => {
                let mut parts = vec![first.clone()];
                while let [AccessExpr::Dot(ast::Expr::Identifier(next)), rest @ ..] = chain {
                    parts.push(next.clone());
                    chain = rest;
                }
                self.column(&parts, scope)?
            }
            other => self.expr(other, scope)?,
        };
        let mut is_subscripted = false;
        for access in chain {
            if is_subscripted
                && value.kind != Type::Jsonb
                && matches!(access, AccessExpr::Subscript(_))
            {
                return Err(unsupported("a second subscript"));
            }
            is_subscripted = matches!(access, AccessExpr::Subscript(_));
            value = match access {
                AccessExpr::Dot(ast::Expr::Identifier(name)) => {
                    let name = folded(name);
                    let found = self
                        .fields(&value)?
                        .into_iter()
                        .find(|(field, _)| *field == name);
                    let missing = || {
                        Fault::new(
                            NO_COLUMN,
                            format!("a value of type {} has no column {name:?}", value.kind),
                        )
                    };
                    found.ok_or_else(missing)?.1
                }
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    let index = self.subscript(index, &value, scope)?;
                    self.exprs.call("subscript of", vec![value, index])?
                }
                AccessExpr::Subscript(Subscript::Slice {
                    lower_bound,
                    upper_bound,
                    stride: None,
                }) => {
                    let mut end = |bound: &Option<ast::Expr>, open| match bound {
                        Some(bound) => self.subscript(bound, &value, scope),
                        None => Ok(Typed::int(open)),
                    };
                    let ends = [end(lower_bound, i32::MIN)?, end(upper_bound, i32::MAX)?];
                    self.exprs
                        .call("slice of", [value].into_iter().chain(ends).collect())?
                }
                other => return Err(unsupported(other)),
            };
        }
        Ok(value)
    }

    fn subscript(&mut self, index: &ast::Expr, of: &Typed, scope: &Scope) -> Result<Typed> {
        let index = self.expr(index, scope)?;
        match &of.kind {
            Type::Array(_) if index.kind.is_number() => self.exprs.cast(index, &Type::Int4),
            Type::Array(_) => self.exprs.coerce(index, &Type::Int4, "an array subscript"),
            Type::Jsonb => Ok(index),
            other => Err(Fault::new(
                TYPE_MISMATCH,
                format!("cannot subscript type {other}; only an array or jsonb has elements"),
            )),
        }
    }
}

fn depth(kind: &Type) -> usize {
    match kind {
        Type::Array(element) => depth(element),
        Type::Record(fields) => {
            1 + fields
                .iter()
                .map(|(_, kind)| depth(kind))
                .max()
                .unwrap_or(0)
        }
        _ => 0,
    }
}
