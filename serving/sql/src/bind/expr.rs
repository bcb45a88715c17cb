//! Binds expressions.

use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::{Expr, Operator, lit};
use sqlparser::ast::{self, CeilFloorKind, DateTimeField, UnaryOperator};
use weir_postgres::{Numeric, State, Type, Value, times};

use super::lift::{refuse_aggregates, refuse_sets};
use super::scope::Scope;
use super::{Binder, unsupported};
use crate::expr::Typed;
use crate::fault::{Fault, Result, SYNTAX};
use crate::names::trim_function;
use crate::run::Answer;
use crate::syntax::{last_name, parameter, unbracketed};

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr, scope: &Scope) -> Result<Typed> {
        use ast::Expr as Syntax;
        match expr {
            Syntax::Nested(inner) => self.expr(inner, scope),
            Syntax::Identifier(name) => self.column(std::slice::from_ref(name), scope),
            Syntax::CompoundIdentifier(parts) => self.column(parts, scope),
            Syntax::QualifiedWildcard(table, _) => {
                let table = last_name(table);
                self.whole_row(&table, scope)?
                    .ok_or_else(|| scope.no_table(&table))
            }
            Syntax::CompoundFieldAccess { root, access_chain } => {
                self.access(root, access_chain, scope)
            }
            Syntax::Value(constant) => match parameter(expr) {
                Some(index) => self.parameter(index),
                None => constant_of(&constant.value),
            },
            Syntax::TypedString(constant) => self.cast(
                &Syntax::Value(constant.value.clone()),
                &constant.data_type,
                scope,
            ),
            Syntax::Interval(interval) => self.interval(interval, scope),
            Syntax::Cast {
                kind: ast::CastKind::Cast | ast::CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => self.cast(expr, data_type, scope),
            Syntax::Collate { expr, collation } => match last_name(collation).as_str() {
                "default" | "C" | "POSIX" | "ucs_basic" => self.expr(expr, scope),
                _ => Err(unsupported(format_args!(
                    "text is ordered by its bytes, so COLLATE {collation}"
                ))),
            },
            Syntax::UnaryOp { op, expr } => self.prefix(*op, expr, scope),
            Syntax::BinaryOp { left, op, right } => self.infix(left, op, right, scope),
            Syntax::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(
                operand.as_deref(),
                conditions,
                else_result.as_deref(),
                scope,
            ),
            Syntax::Array(array) => self.array(&array.elem, None, scope),
            Syntax::Tuple(values) => {
                let values = self.each(values, scope)?;
                self.record(
                    (1..)
                        .map(|number| format!("f{number}"))
                        .zip(values)
                        .collect(),
                )
            }
            Syntax::Subquery(query) => self.subquery(query, Answer::Scalar, scope),
            Syntax::Function(function) => self.function(function, scope),
            Syntax::Extract { field, expr, .. } => {
                let unit = field
                    .to_string()
                    .trim_matches(['\'', '"'])
                    .to_ascii_lowercase();
                let source = self.expr(expr, scope)?;
                let name = if times::is_whole_field(&unit, &source.kind) {
                    "extract whole"
                } else {
                    "extract"
                };
                self.exprs.call(name, vec![Typed::text(&unit), source])
            }
            Syntax::Ceil {
                expr,
                field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
            } => self.call("ceil", &[Some(expr)], scope),
            Syntax::Floor {
                expr,
                field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
            } => self.call("floor", &[Some(expr)], scope),
            Syntax::AtTimeZone {
                timestamp,
                time_zone,
            } => self.call("timezone", &[Some(time_zone), Some(timestamp)], scope),
            Syntax::Position { expr, r#in } => {
                self.call("strpos", &[Some(r#in), Some(expr)], scope)
            }
            Syntax::Overlay {
                expr,
                overlay_what,
                overlay_from,
                overlay_for,
            } => self.call(
                "overlay",
                &[
                    Some(expr),
                    Some(overlay_what),
                    Some(overlay_from),
                    overlay_for.as_deref(),
                ],
                scope,
            ),
            Syntax::Substring {
                expr,
                substring_from,
                substring_for,
                shorthand,
                ..
            } => {
                let one = Syntax::value(ast::Value::Number("1".to_owned(), false));
                let from = substring_from
                    .as_deref()
                    .or(substring_for.as_ref().map(|_| &one));
                let name = if *shorthand { "substr" } else { "substring" };
                self.call(name, &[Some(expr), from, substring_for.as_deref()], scope)
            }
            Syntax::Trim {
                trim_where,
                trim_what,
                expr,
                trim_characters,
            } => {
                let mut arguments = vec![self.expr(expr, scope)?];
                arguments.extend(self.each(trim_what.as_deref(), scope)?);
                arguments.extend(self.each(trim_characters.iter().flatten(), scope)?);
                self.exprs
                    .call(trim_function(trim_where.as_ref()), arguments)
            }
            other => self.predicate(other, scope).map(Typed::boolean),
        }
    }

    pub(super) fn each<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
        scope: &Scope,
    ) -> Result<Vec<Typed>> {
        exprs
            .into_iter()
            .map(|expr| self.expr(expr, scope))
            .collect()
    }

    /// An expression with no aggregate, window function or set in it.
    pub(super) fn plain(&mut self, expr: &ast::Expr, scope: &Scope, place: &str) -> Result<Typed> {
        let value = self.expr(expr, scope)?;
        refuse_aggregates(&value.expr, place)?;
        refuse_sets(&value.expr, place)?;
        Ok(value)
    }

    pub(super) fn truth(&mut self, expr: &ast::Expr, scope: &Scope, place: &str) -> Result<Expr> {
        let value = self.expr(expr, scope)?;
        refuse_sets(&value.expr, place)?;
        Ok(self
            .exprs
            .coerce(value, &Type::Bool, &format!("argument of {place}"))?
            .expr)
    }

    fn call(
        &mut self,
        name: &str,
        arguments: &[Option<&ast::Expr>],
        scope: &Scope,
    ) -> Result<Typed> {
        let arguments = self.each(arguments.iter().flatten().copied(), scope)?;
        self.exprs.call(name, arguments)
    }

    fn parameter(&self, index: usize) -> Result<Typed> {
        let Some(parameter) = self.parameters.get(index) else {
            return Err(Fault::new(
                "42P02",
                format!("there is no parameter ${}; write its value out", index + 1),
            ));
        };
        // An earlier use may have given it a type.
        let kind = self.exprs.parameter_type(index).in_zone(self.session.zone);
        match (&parameter.value, kind) {
            (Some(value), _) => {
                Typed::constant(value.clone(), parameter.kind.in_zone(self.session.zone))
            }
            (None, Type::Unknown) => {
                let field = arrow::datatypes::Field::new("", Type::Unknown.arrow(), true);
                let placeholder =
                    Placeholder::new_with_field(index.to_string(), Some(field.into()));
                Ok(Typed::new(Expr::Placeholder(placeholder), Type::Unknown))
            }
            (None, kind) => Ok(Typed::null(kind)),
        }
    }

    fn interval(&mut self, interval: &ast::Interval, scope: &Scope) -> Result<Typed> {
        let given = self.expr(&interval.value, scope)?;
        if interval
            .leading_precision
            .or(interval.fractional_seconds_precision)
            .is_some()
        {
            return Err(unsupported("a precision in an interval constant"));
        }
        let unit = |field: &DateTimeField| {
            field
                .to_string()
                .to_ascii_lowercase()
                .trim_end_matches('s')
                .to_owned()
        };
        let Some(leading) = interval.leading_field.as_ref().map(unit) else {
            return self
                .exprs
                .coerce(given, &Type::Interval, "what follows INTERVAL");
        };
        let given = self.exprs.cast(given, &Type::Text)?;
        let Some(text) = given.as_str() else {
            return Err(Fault::new(
                SYNTAX,
                format!("INTERVAL takes a constant; write n * interval '1 {leading}'"),
            ));
        };
        let value = match interval.last_field.as_ref().map(unit) {
            Some(last) => times::parse_interval_with(text, Some(&leading), &last)?,
            None => times::parse_interval_with(text, None, &leading)?,
        };
        Typed::constant(value.into(), Type::Interval)
    }

    fn prefix(
        &mut self,
        operator: UnaryOperator,
        operand: &ast::Expr,
        scope: &Scope,
    ) -> Result<Typed> {
        if operator == UnaryOperator::Not {
            return Ok(Typed::boolean(!self.truth(operand, scope, "NOT")?));
        }
        // The smallest integer of a type is of that type, though it is too large without its sign.
        if let (UnaryOperator::Minus, ast::Expr::Value(constant)) = (operator, unbracketed(operand))
            && let ast::Value::Number(digits, false) = &constant.value
        {
            return number(
                &digits
                    .strip_prefix('-')
                    .map_or(format!("-{digits}"), str::to_owned),
            );
        }
        let operand = self.expr(operand, scope)?;
        self.exprs.call(&operator.to_string(), vec![operand])
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        conditions: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
        scope: &Scope,
    ) -> Result<Typed> {
        let results = self.each(conditions.iter().map(|when| &when.result), scope)?;
        let otherwise = self
            .each(otherwise, scope)?
            .pop()
            .unwrap_or_else(|| Typed::null(Type::Unknown));
        for result in results.iter().chain([&otherwise]) {
            refuse_sets(&result.expr, "CASE")?;
        }
        let Some(operand) = operand else {
            let tests = conditions
                .iter()
                .map(|when| self.truth(&when.condition, scope, "CASE/WHEN"));
            let tests = tests.collect::<Result<Vec<_>>>()?;
            return self
                .exprs
                .case(None, tests.into_iter().zip(results).collect(), otherwise);
        };
        let operand = self.expr(operand, scope)?;
        let operand = self.exprs.settle(operand)?;
        let choices = self.each(conditions.iter().map(|when| &when.condition), scope)?;
        let kinds = choices
            .iter()
            .map(|choice| self.exprs.comparison_type(&operand, Operator::Eq, choice));
        let kind = self
            .exprs
            .common_type(&kinds.collect::<Result<Vec<_>>>()?, "CASE")?;
        let key = |value| self.exprs.sort_key(&self.exprs.cast(value, &kind)?);
        let keys = choices.into_iter().map(key).collect::<Result<Vec<_>>>()?;
        self.exprs.case(
            Some(key(operand)?),
            keys.into_iter().zip(results).collect(),
            otherwise,
        )
    }
}

fn constant_of(constant: &ast::Value) -> Result<Typed> {
    use ast::Value as Syntax;
    let text = match constant {
        Syntax::Null => return Ok(Typed::null(Type::Unknown)),
        Syntax::Boolean(truth) => return Ok(Typed::boolean(lit(*truth))),
        Syntax::Number(digits, false) => return number(digits),
        Syntax::SingleQuotedString(text)
        | Syntax::EscapedStringLiteral(text)
        | Syntax::UnicodeStringLiteral(text) => text,
        Syntax::DollarQuotedString(quoted) => &quoted.value,
        other => return Err(unsupported(format_args!("the constant {other}"))),
    };
    if text.contains('\0') {
        return Err(Fault::new(
            State::BadText.code(),
            "text cannot hold the character zero",
        ));
    }
    Ok(Typed::new(lit(text.as_str()), Type::Unknown))
}

fn number(digits: &str) -> Result<Typed> {
    if let Ok(small) = digits.parse() {
        return Ok(Typed::int(small));
    }
    match digits.parse() {
        Ok(large) => Typed::constant(Value::Int(large), Type::Int8),
        Err(_) => Typed::constant(Numeric::parse(digits)?.into(), Type::Numeric),
    }
}
