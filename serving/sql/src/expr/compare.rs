//! Comparisons, of values and of rows.

use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use weir_model::time::{DAY, Nanos};
use weir_postgres::{State, Type, Value, cast, text};

use super::{Exprs, Typed};
use crate::fault::{Fault, Result, SYNTAX};

/// A float tells apart all numbers of this many digits.
const FLOAT_DIGITS: usize = 15;

impl Exprs {
    pub fn compare(&self, left: Typed, operator: Operator, right: Typed) -> Result<Expr> {
        let kind = self.comparison_type(&left, operator, &right)?;
        let has_column = left.expr.as_literal().is_none() || right.expr.as_literal().is_none();
        let key = |side: Typed| match self.far_time(&side, &kind).filter(|_| has_column) {
            Some(end) => Ok(Typed::constant(Value::Timestamp(end), kind.clone())?.expr),
            None => self.key(&self.cast(side, &kind)?),
        };
        Ok(binary_expr(key(left)?, operator, key(right)?))
    }

    /// A constant like `'9999-12-31'` or `'infinity'` is past all the times that Weir can hold, so the
    /// end of their range compares as it does.
    fn far_time(&self, constant: &Typed, kind: &Type) -> Option<Nanos> {
        if !matches!(kind, Type::Timestamp | Type::TimestampTz(_)) {
            return None;
        }
        let date = match constant.value()? {
            Value::Text(text) if text.eq_ignore_ascii_case("infinity") => return Some(Nanos::MAX),
            Value::Text(text) if text.eq_ignore_ascii_case("-infinity") => return Some(Nanos::MIN),
            Value::Text(text) => text::parse(&text, &Type::Date, &self.context).ok()?,
            other => other,
        };
        let Value::Date(days) = date else {
            return None;
        };
        let is_out_of_range = Nanos::from(days).checked_mul(DAY).is_none();
        is_out_of_range.then_some(if days < 0 { Nanos::MIN } else { Nanos::MAX })
    }

    pub fn comparison_type(&self, left: &Typed, operator: Operator, right: &Typed) -> Result<Type> {
        match beside_constant(left, right).or_else(|| beside_constant(right, left)) {
            Some(kind) => Ok(kind),
            None => self.type_to_compare(&left.kind, operator, &right.kind),
        }
    }

    pub fn type_to_compare(&self, one: &Type, operator: Operator, other: &Type) -> Result<Type> {
        match cast::common(one, other, self.context.zone) {
            Some(Type::Unknown) => Ok(Type::Text),
            Some(Type::Float4) if one != other && one.is_number() && other.is_number() => {
                Ok(Type::Float8)
            }
            Some(kind) => Ok(kind),
            None if [one, other].contains(&&Type::Time)
                && [one, other].contains(&&Type::Interval) =>
            {
                Ok(Type::Interval)
            }
            None => {
                let remedy = match (one, other) {
                    (Type::Text, _) | (_, Type::Text) => {
                        "put a constant in single quotes, or cast one side"
                    }
                    _ => "cast one side",
                };
                let message =
                    format!("operator does not exist: {one} {operator} {other}; {remedy}");
                Err(Fault::new(State::NoSuchFunction.code(), message))
            }
        }
    }

    /// `(a, b) < (c, d)` and the like.
    pub fn compare_rows(
        &self,
        left: Vec<Typed>,
        operator: Operator,
        right: Vec<Typed>,
    ) -> Result<Expr> {
        if left.len() != right.len() {
            return Err(Fault::new(
                SYNTAX,
                "the two rows have different numbers of values",
            ));
        }
        let mut later: Option<Expr> = None;
        for (left, right) in left.into_iter().zip(right).rev() {
            let Some(rest) = later else {
                later = Some(self.compare(left, operator, right)?);
                continue;
            };
            later = Some(match operator {
                Operator::Eq | Operator::IsNotDistinctFrom => {
                    self.compare(left, operator, right)?.and(rest)
                }
                Operator::NotEq | Operator::IsDistinctFrom => {
                    self.compare(left, operator, right)?.or(rest)
                }
                _ => {
                    let is_less = matches!(operator, Operator::Lt | Operator::LtEq);
                    let strictly = if is_less { Operator::Lt } else { Operator::Gt };
                    let is_equal =
                        self.compare(self.again(&left)?, Operator::Eq, self.again(&right)?)?;
                    let otherwise = self.compare(left, strictly, right)?;
                    datafusion::logical_expr::when(is_equal, rest).otherwise(otherwise)?
                }
            });
        }
        later.ok_or_else(|| Fault::new(SYNTAX, "rows with no values cannot be compared"))
    }

    /// As in PostgreSQL, the constants of a list take one type, and each other item is compared alone.
    pub fn is_in(&self, value: Typed, list: Vec<Typed>) -> Result<Expr> {
        let (varying, constants): (Vec<_>, Vec<_>) = list
            .into_iter()
            .partition(|item| item.expr.any_column_refs());
        let mut tests = Vec::new();
        for item in varying {
            tests.push(self.compare(self.again(&value)?, Operator::Eq, item)?);
        }
        if !constants.is_empty() {
            tests.push(self.is_among(value, constants)?);
        }
        self.connect(tests, false)
    }

    fn is_among(&self, value: Typed, list: Vec<Typed>) -> Result<Expr> {
        if let [only] = &list[..] {
            return self.compare(value, Operator::Eq, only.clone());
        }
        let mut kind = value.kind.clone();
        for item in list.iter().filter(|item| item.kind != Type::Unknown) {
            kind = match cast::common(&kind, &item.kind, self.context.zone) {
                Some(common) => common,
                None => self.comparison_type(&value, Operator::Eq, item)?,
            };
        }
        if kind == Type::Unknown {
            kind = Type::Text;
        }
        let keys = list
            .into_iter()
            .map(|item| self.key(&self.cast(item, &kind)?));
        let keys = keys.collect::<Result<_>>()?;
        Ok(self.key(&self.cast(value, &kind)?)?.in_list(keys, false))
    }

    /// `value < ANY (array)` and the like.
    pub fn quantified(
        &self,
        value: Typed,
        operator: Operator,
        array: Typed,
        needs_all: bool,
    ) -> Result<Expr> {
        let element = array.kind.element().cloned().unwrap_or(Type::Unknown);
        let kind = self.type_to_compare(&value.kind, operator, &element)?;
        let value = self.cast(value, &kind)?;
        let array = self.coerce(
            array,
            &Type::array(kind.clone()),
            "the right side of ANY or ALL",
        )?;
        self.key(&value)?;

        let is_membership = operator
            == if needs_all {
                Operator::NotEq
            } else {
                Operator::Eq
            };
        if is_membership && let Some(Value::Array(elements)) = array.value() {
            let list = elements
                .into_iter()
                .map(|element| Typed::constant(element, kind.clone()));
            let is_in = self.is_in(value, list.collect::<Result<_>>()?)?;
            return Ok(if needs_all { !is_in } else { is_in });
        }
        let arguments = vec![
            value,
            array,
            Typed::text(&operator.to_string()),
            Typed::boolean(lit(needs_all)),
        ];
        Ok(self
            .construct("quantified comparison", arguments, Type::Bool)
            .expr)
    }
}

/// Integers compare with a short `numeric` constant as they do with a float, and a scan can apply that.
fn beside_constant(integers: &Typed, constant: &Typed) -> Option<Type> {
    let is_whole =
        integers.kind.is_integer() || matches!(integers.kind, Type::Whole | Type::Unsigned);
    if !is_whole || constant.kind != Type::Numeric {
        return None;
    }
    let Value::Numeric(number) = constant.value()? else {
        return None;
    };
    (number.is_finite() && number.to_string().len() <= FLOAT_DIGITS).then_some(Type::Float8)
}
