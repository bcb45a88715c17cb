//! Binds infix operators, and the predicates that are written with words.

use datafusion::logical_expr::{Expr, Operator, lit};
use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments};
use weir_postgres::{Type, Value};

use super::scope::Scope;
use super::{Binder, unsupported};
use crate::dialect::{BETWEEN_SYMMETRIC, NOT_BETWEEN_SYMMETRIC};
use crate::expr::Typed;
use crate::fault::{Fault, Result, TOO_MUCH};
use crate::run::Answer;
use crate::syntax::{last_name, unbracketed};

const MAX_PATTERNS: usize = 1000;

/// The operands of a run of `AND` or of `OR`.
pub fn operands<'e>(expr: &'e ast::Expr, operator: &BinaryOperator) -> Vec<&'e ast::Expr> {
    match unbracketed(expr) {
        ast::Expr::BinaryOp { left, op, right } if op == operator => {
            let mut all = operands(left, operator);
            all.extend(operands(right, operator));
            all
        }
        other => vec![other],
    }
}

fn symbol(operator: &BinaryOperator) -> String {
    match operator {
        BinaryOperator::PGCustomBinaryOperator(parts) => parts.last().cloned().unwrap_or_default(),
        other => other.to_string(),
    }
}

fn comparison(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "=" => Operator::Eq,
        "<>" | "!=" => Operator::NotEq,
        "<" => Operator::Lt,
        "<=" => Operator::LtEq,
        ">" => Operator::Gt,
        ">=" => Operator::GtEq,
        _ => return None,
    })
}

/// The values of `(a, b)` or `ROW(a, b)`.
fn row_of(expr: &ast::Expr) -> Option<Vec<&ast::Expr>> {
    match unbracketed(expr) {
        ast::Expr::Tuple(values) => Some(values.iter().collect()),
        ast::Expr::Function(call) if last_name(&call.name) == "row" => {
            let FunctionArguments::List(list) = &call.args else {
                return None;
            };
            let values = list.args.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
                _ => None,
            });
            values.collect()
        }
        _ => None,
    }
}

fn negated_if(is_negated: bool, condition: Expr) -> Expr {
    if is_negated { !condition } else { condition }
}

impl Binder<'_> {
    pub(super) fn infix(
        &mut self,
        left: &ast::Expr,
        operator: &BinaryOperator,
        right: &ast::Expr,
        scope: &Scope,
    ) -> Result<Typed> {
        let symbol = symbol(operator);
        let condition = match (operator, comparison(&symbol), right) {
            (_, Some(comparison), _) => self.compare(left, comparison, right, scope)?,
            (BinaryOperator::And | BinaryOperator::Or, ..) => {
                let all = operands(left, operator)
                    .into_iter()
                    .chain(operands(right, operator));
                let all = all
                    .map(|operand| self.truth(operand, scope, &symbol))
                    .collect::<Result<_>>()?;
                self.exprs.connect(all, *operator == BinaryOperator::And)?
            }
            (BinaryOperator::Overlaps, ..) => {
                let ends = self.each(
                    [left, right].into_iter().filter_map(row_of).flatten(),
                    scope,
                )?;
                return self.exprs.call("overlaps", ends);
            }
            (
                _,
                _,
                ast::Expr::BinaryOp {
                    left: low,
                    right: high,
                    ..
                },
            ) if symbol == BETWEEN_SYMMETRIC || symbol == NOT_BETWEEN_SYMMETRIC => {
                let bound = self.each([left, low, high], scope)?;
                let rising = self.between(&bound[0], &bound[1], &bound[2])?;
                let falling = self.between(&bound[0], &bound[2], &bound[1])?;
                negated_if(symbol == NOT_BETWEEN_SYMMETRIC, rising.or(falling))
            }
            _ => {
                let operands = self.each([left, right], scope)?;
                return self.operate(&symbol, operands);
            }
        };
        Ok(Typed::boolean(condition))
    }

    /// `!~` and `!~~` are the opposites of `~` and `~~`.
    fn operate(&self, symbol: &str, operands: Vec<Typed>) -> Result<Typed> {
        match symbol
            .strip_prefix('!')
            .filter(|rest| rest.starts_with('~'))
        {
            Some(opposite) => Ok(Typed::boolean(!self.exprs.call(opposite, operands)?.expr)),
            None => self.exprs.call(symbol, operands),
        }
    }

    pub(super) fn predicate(&mut self, expr: &ast::Expr, scope: &Scope) -> Result<Expr> {
        use ast::Expr as Syntax;
        Ok(match expr {
            Syntax::IsNull(value) => self.null_test(value, true, scope)?,
            Syntax::IsNotNull(value) => self.null_test(value, false, scope)?,
            Syntax::IsTrue(value) => self.truth(value, scope, "IS TRUE")?.is_true(),
            Syntax::IsNotTrue(value) => self.truth(value, scope, "IS NOT TRUE")?.is_not_true(),
            Syntax::IsFalse(value) => self.truth(value, scope, "IS FALSE")?.is_false(),
            Syntax::IsNotFalse(value) => self.truth(value, scope, "IS NOT FALSE")?.is_not_false(),
            Syntax::IsUnknown(value) => self.truth(value, scope, "IS UNKNOWN")?.is_null(),
            Syntax::IsNotUnknown(value) => {
                self.truth(value, scope, "IS NOT UNKNOWN")?.is_not_null()
            }
            Syntax::IsDistinctFrom(left, right) => {
                self.compare(left, Operator::IsDistinctFrom, right, scope)?
            }
            Syntax::IsNotDistinctFrom(left, right) => {
                self.compare(left, Operator::IsNotDistinctFrom, right, scope)?
            }
            Syntax::Between {
                expr,
                negated,
                low,
                high,
            } => {
                if row_of(expr).is_some() {
                    return Err(unsupported("BETWEEN of rows"));
                }
                let bound = self.each([&**expr, low, high], scope)?;
                negated_if(*negated, self.between(&bound[0], &bound[1], &bound[2])?)
            }
            Syntax::InList {
                expr,
                list,
                negated,
            } => negated_if(*negated, self.in_list(expr, list, scope)?),
            Syntax::InSubquery {
                expr,
                subquery,
                negated,
            } => {
                let sought = self.row_or_value(expr, scope)?;
                negated_if(*negated, self.in_subquery(sought, subquery, scope)?)
            }
            Syntax::Exists { subquery, negated } => negated_if(
                *negated,
                self.subquery(subquery, Answer::Exists, scope)?.expr,
            ),
            Syntax::AnyOp {
                left,
                compare_op,
                right,
                ..
            } => self.quantified(left, &symbol(compare_op), right, false, scope)?,
            Syntax::AllOp {
                left,
                compare_op,
                right,
            } => self.quantified(left, &symbol(compare_op), right, true, scope)?,
            Syntax::Like {
                negated,
                any: false,
                expr: text,
                pattern,
                escape_char,
            }
            | Syntax::ILike {
                negated,
                any: false,
                expr: text,
                pattern,
                escape_char,
            }
            | Syntax::SimilarTo {
                negated,
                expr: text,
                pattern,
                escape_char,
            } => {
                let text = self.expr(text, scope)?;
                let mut pattern = self.each(
                    [&**pattern].into_iter().chain(escape_char.as_deref()),
                    scope,
                )?;
                let (symbol, translation) = match expr {
                    Syntax::SimilarTo { .. } => ("~", Some("similar_to_escape")),
                    Syntax::Like { .. } => ("~~", escape_char.as_ref().map(|_| "like_escape")),
                    _ => ("~~*", escape_char.as_ref().map(|_| "like_escape")),
                };
                let pattern = match translation {
                    Some(name) => self.exprs.call(name, pattern)?,
                    None => pattern.remove(0),
                };
                negated_if(*negated, self.exprs.call(symbol, vec![text, pattern])?.expr)
            }
            other => return Err(unsupported(format_args!("the expression {other}"))),
        })
    }

    fn row_or_value(&mut self, expr: &ast::Expr, scope: &Scope) -> Result<Vec<Typed>> {
        self.each(row_of(expr).unwrap_or_else(|| vec![expr]), scope)
    }

    fn compare(
        &mut self,
        left: &ast::Expr,
        operator: Operator,
        right: &ast::Expr,
        scope: &Scope,
    ) -> Result<Expr> {
        if let (Some(left), Some(right)) = (row_of(left), row_of(right)) {
            let (left, right) = (self.each(left, scope)?, self.each(right, scope)?);
            return self.exprs.compare_rows(left, operator, right);
        }
        if let (Some(left), ast::Expr::Subquery(query)) = (row_of(left), right) {
            let left = self.each(left, scope)?;
            let row = self.row_subquery(query, scope)?;
            let right = self.fields(&row)?.into_iter().map(|(_, value)| value);
            return self.exprs.compare_rows(left, operator, right.collect());
        }
        let (left, right) = (self.expr(left, scope)?, self.expr(right, scope)?);
        self.exprs.compare(left, operator, right)
    }

    fn between(&self, value: &Typed, low: &Typed, high: &Typed) -> Result<Expr> {
        let exprs = &self.exprs;
        let from = exprs.compare(exprs.again(value)?, Operator::GtEq, exprs.again(low)?)?;
        let to = exprs.compare(exprs.again(value)?, Operator::LtEq, exprs.again(high)?)?;
        Ok(from.and(to))
    }

    /// A row is null if all its values are, and is not null if none is.
    fn null_test(&mut self, value: &ast::Expr, wants_null: bool, scope: &Scope) -> Result<Expr> {
        let value = self.expr(value, scope)?;
        let value = self.exprs.settle(value)?;
        let Type::Record(fields) = &value.kind else {
            return Ok(if wants_null {
                value.expr.is_null()
            } else {
                value.expr.is_not_null()
            });
        };
        let all = fields.len() as i32;
        let nulls = self
            .exprs
            .construct("nulls in", vec![value], Type::Int4)
            .expr;
        Ok(if wants_null {
            nulls.eq(lit(all)).is_not_false()
        } else {
            nulls.eq(lit(0)).is_true()
        })
    }

    fn in_list(&mut self, value: &ast::Expr, list: &[ast::Expr], scope: &Scope) -> Result<Expr> {
        if let [only] = list
            && let ast::Expr::Subquery(query) = unbracketed(only)
        {
            let sought = self.row_or_value(value, scope)?;
            return self.in_subquery(sought, query, scope);
        }
        if row_of(value).is_none() {
            let (value, list) = (self.expr(value, scope)?, self.each(list, scope)?);
            return self.exprs.is_in(value, list);
        }
        let sought = self.row_or_value(value, scope)?;
        let mut matches = Vec::new();
        for row in list {
            let sought = sought
                .iter()
                .map(|value| self.exprs.again(value))
                .collect::<Result<_>>()?;
            let row = self.row_or_value(row, scope)?;
            matches.push(self.exprs.compare_rows(sought, Operator::Eq, row)?);
        }
        self.exprs.connect(matches, false)
    }

    fn quantified(
        &mut self,
        left: &ast::Expr,
        symbol: &str,
        right: &ast::Expr,
        needs_all: bool,
        scope: &Scope,
    ) -> Result<Expr> {
        let operator = comparison(symbol);
        let array = match unbracketed(right) {
            ast::Expr::Subquery(query)
                if operator
                    == Some(if needs_all {
                        Operator::NotEq
                    } else {
                        Operator::Eq
                    }) =>
            {
                let sought = self.row_or_value(left, scope)?;
                return Ok(negated_if(
                    needs_all,
                    self.in_subquery(sought, query, scope)?,
                ));
            }
            _ if row_of(left).is_some() => {
                return Err(unsupported(format_args!(
                    "a row before {symbol} ANY or ALL"
                )));
            }
            ast::Expr::Subquery(query) => self.subquery(query, Answer::Array, scope)?,
            other => self.expr(other, scope)?,
        };
        let value = self.expr(left, scope)?;
        if let Some(operator) = operator {
            return self.exprs.quantified(value, operator, array, needs_all);
        }
        let patterns = self.exprs.coerce(
            array,
            &Type::array(Type::Text),
            "the right side of ANY or ALL",
        )?;
        let patterns = match self.constant(&patterns, "a list of patterns")? {
            Value::Array(patterns) => patterns,
            _ => vec![Value::Null],
        };
        if patterns.len() > MAX_PATTERNS {
            return Err(Fault::new(
                TOO_MUCH,
                format!("ANY and ALL take at most {MAX_PATTERNS} patterns; use a join"),
            ));
        }
        let mut tests = Vec::new();
        for pattern in patterns {
            let operands = vec![
                self.exprs.again(&value)?,
                Typed::constant(pattern, Type::Text)?,
            ];
            tests.push(self.operate(symbol, operands)?.expr);
        }
        self.exprs.connect(tests, needs_all)
    }
}
