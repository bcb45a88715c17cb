//! `CASE`, `COALESCE`, `AND` and `OR`, which leave alone the rows that are already decided.
//!
//! DataFusion works on whole columns. Left to itself, it would divide by zero in `x <> 0 AND y / x > 1`.

use arrow::datatypes::DataType;
use datafusion::logical_expr::expr::Case;
use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{Expr, cast, lit};
use weir_postgres::Type;

use super::{Called, Exprs, Typed};
use crate::fault::Result;
use crate::run::Subquery;
use crate::walk::any_part;

/// Whether it can fail on ordinary rows, or costs a query for each.
fn needs_care(expr: &Expr) -> bool {
    any_part(expr, |part| {
        Called::of(part).is_some_and(|(called, _)| called.is_partial()) || Subquery::is(part)
    })
}

/// Joins the conditions of a filter, so that one that can fail meets only the rows that pass those before it.
pub fn in_safe_order(conditions: Vec<Expr>) -> Option<Expr> {
    let (careful, plain): (Vec<_>, Vec<_>) = conditions.into_iter().partition(needs_care);
    let mut steps = Vec::from_iter(conjunction(plain));
    steps.extend(careful);
    let last = steps.pop()?;
    if steps.is_empty() {
        return Some(last);
    }
    let branches = steps
        .into_iter()
        .map(|step| (step.is_not_true(), lit(false)));
    Some(lazy_truth(None, branches.collect(), last))
}

/// The optimiser would turn a `CASE` of truths into `AND` and `OR`, so this one chooses among numbers.
fn lazy_truth(operand: Option<Expr>, branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    let number = |truth| cast(truth, DataType::Int8);
    let branches = branches
        .into_iter()
        .map(|(test, truth)| (test, number(truth)));
    cast(
        case(operand, branches.collect(), number(otherwise)),
        DataType::Boolean,
    )
}

fn case(operand: Option<Expr>, branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    let branches = branches
        .into_iter()
        .map(|(test, result)| (Box::new(test), Box::new(result)));
    Expr::Case(Case::new(
        operand.map(Box::new),
        branches.collect(),
        Some(Box::new(otherwise)),
    ))
}

impl Exprs {
    /// Without an operand, each test is a condition. With one, each is a key of the operand's type.
    pub fn case(
        &self,
        operand: Option<Expr>,
        branches: Vec<(Expr, Typed)>,
        otherwise: Typed,
    ) -> Result<Typed> {
        let (tests, mut results): (Vec<Expr>, Vec<Typed>) = branches.into_iter().unzip();
        results.insert(0, otherwise);
        let (results, kind) = self.unify(results, "CASE")?;

        let mut results: Vec<Expr> = results.into_iter().map(|result| result.expr).collect();
        let is_careful = results.iter().chain(&tests).any(needs_care);
        let otherwise = results.remove(0);
        let branches = tests.into_iter().zip(results).collect();
        if kind == Type::Bool && is_careful {
            return Ok(Typed::boolean(lazy_truth(operand, branches, otherwise)));
        }
        Ok(Typed::new(case(operand, branches, otherwise), kind))
    }

    /// The value where the condition holds, and NULL elsewhere.
    pub fn only_where(&self, condition: Expr, value: Typed) -> Result<Typed> {
        self.case(None, vec![(condition, value)], Typed::null(Type::Unknown))
    }

    pub fn coalesce(&self, values: Vec<Typed>) -> Result<Typed> {
        let (mut values, kind) = self.unify(values, "COALESCE")?;
        let is_lazy = values.iter().skip(1).any(|value| needs_care(&value.expr));
        if !is_lazy || values.iter().any(|value| value.expr.is_volatile()) {
            return Ok(self.construct("coalesce of", values, kind));
        }
        let last = values.pop().expect("there are two or more");
        let mut branches = Vec::new();
        for value in values {
            branches.push((self.again(&value)?.expr.is_not_null(), value));
        }
        self.case(None, branches, last)
    }

    /// `AND` of conditions, or else `OR`.
    pub fn connect(&self, conditions: Vec<Expr>, is_and: bool) -> Result<Expr> {
        let join = |conditions: Vec<Expr>| {
            let joined = if is_and {
                conjunction(conditions)
            } else {
                disjunction(conditions)
            };
            joined.unwrap_or(lit(is_and))
        };
        let last_careful = conditions.iter().rposition(needs_care).unwrap_or(0);
        if last_careful == 0 || conditions.iter().any(Expr::is_volatile) {
            return Ok(join(conditions));
        }
        let mut branches = Vec::new();
        for condition in &conditions[..last_careful] {
            let condition = self.again(&Typed::boolean(condition.clone()))?.expr;
            let decides = if is_and {
                condition.is_false()
            } else {
                condition.is_true()
            };
            branches.push((decides, lit(!is_and)));
        }
        Ok(lazy_truth(None, branches, join(conditions)))
    }
}
