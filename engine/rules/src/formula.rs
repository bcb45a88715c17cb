//! An expression over whole columns of numbers, in which NaN is a missing value.

use crate::convert::to_number;
use crate::error::RuleError;
use crate::expression::{Expression, Term, operation};

#[derive(Clone, Debug)]
pub struct Formula {
    root: Term,
    names: Vec<String>,
    /// The index in `names` of each use of a variable.
    columns: Vec<usize>,
}

impl Formula {
    pub fn parse(text: &str) -> Result<Formula, RuleError> {
        let Expression { root, variables } = Expression::parse(text)?;
        if variables.is_empty() {
            return Err(RuleError::FormulaWithoutVariable {
                text: text.to_owned(),
            });
        }
        let mut names: Vec<String> = Vec::new();
        let mut columns = Vec::new();
        for path in variables {
            let known = names.iter().position(|name| *name == path.text);
            columns.push(known.unwrap_or(names.len()));
            if known.is_none() {
                names.push(path.text);
            }
        }
        Ok(Formula {
            root,
            names,
            columns,
        })
    }

    /// One variable as it is.
    pub fn of(name: &str) -> Formula {
        Formula {
            root: Term::Variable(0),
            names: vec![name.to_owned()],
            columns: vec![0],
        }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// `columns` are those of [`Formula::names`], and of one length.
    pub fn evaluate(&self, columns: &[&[f64]]) -> Vec<f64> {
        let mut values = self.term(&self.root, columns);
        for value in &mut values {
            if value.is_infinite() {
                *value = f64::NAN;
            }
        }
        values
    }

    fn term(&self, term: &Term, columns: &[&[f64]]) -> Vec<f64> {
        let (operator, terms) = match term {
            Term::Constant(value) => {
                return vec![to_number(value).unwrap_or(f64::NAN); columns[0].len()];
            }
            Term::Variable(index) => return columns[self.columns[*index]].to_vec(),
            Term::Call(operator, terms) => (*operator, terms),
        };
        let mut first = self.term(&terms[0], columns);
        let rest: Vec<Vec<f64>> = terms[1..]
            .iter()
            .map(|term| self.term(term, columns))
            .collect();
        let present = first.iter_mut().enumerate().filter(|(_, a)| !a.is_nan());
        if operator == "?" {
            for (at, condition) in present {
                *condition = rest[usize::from(*condition == 0.0)][at];
            }
            return first;
        }
        let apply = operation(operator);
        // The truth of the first operand that makes the second one irrelevant.
        let settled_by = match operator {
            "&&" => Some(false),
            "||" => Some(true),
            _ => None,
        };
        for (at, a) in present {
            *a = match rest.first().map_or(0.0, |second| second[at]) {
                _ if settled_by == Some(*a != 0.0) => f64::from(*a != 0.0),
                b if b.is_nan() => b,
                b => apply(*a, b),
            };
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use weir_model::reading::Value;

    #[test]
    fn columns_give_what_single_values_give() {
        let numbers = [f64::NAN, 0.0, 1.0, -2.5, 6.0];
        let (a, b): (Vec<f64>, Vec<f64>) = numbers
            .iter()
            .flat_map(|a| numbers.map(|b| (*a, b)))
            .unzip();
        for text in [
            "a / b",
            "a > 0 || b",
            "a && !b",
            "a ? b : -a",
            "max(a, b) == a",
            "bit(a, 1) + abs(b)",
        ] {
            let expression = Expression::parse(text).unwrap();
            let formula = Formula::parse(text).unwrap();
            for (at, found) in formula.evaluate(&[&a, &b]).into_iter().enumerate() {
                let values = expression
                    .variables
                    .iter()
                    .map(|path| if path.text == "a" { a[at] } else { b[at] });
                let values: Vec<_> = values
                    .map(|number| (!number.is_nan()).then_some(Value::Float(number)))
                    .collect();
                let expected = expression.evaluate(&values).unwrap();
                let expected = expected.map(|value| to_number(&value).unwrap());
                let finite = |number: &f64| number.is_finite();
                assert_eq!(
                    Some(found).filter(finite),
                    expected.filter(finite),
                    "{text} of {} and {}",
                    a[at],
                    b[at]
                );
            }
        }
    }
}
