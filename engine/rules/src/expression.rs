//! Arithmetic and comparisons over a message's values: `(supply - ret) * flow * 4.186`.
//!
//! Every number is a float, so `flow * 60` needs no cast. A value that is missing makes the result
//! missing. A name with spaces goes in backticks.

use thiserror::Error;

use crate::convert::{ConvertError, to_number};
use crate::path::{Path, PathError};
use weir_model::reading::Value;
use weir_model::suggest::remedy;

/// This also bounds how deeply parsing and evaluation recurse.
const MOST_TOKENS: usize = 200;

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 5] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<=", ">=", "<", ">"],
    &["+", "-"],
    &["*", "/", "%"],
];
const FUNCTIONS: [(&str, usize); 12] = [
    ("abs", 1),
    ("sqrt", 1),
    ("exp", 1),
    ("ln", 1),
    ("log10", 1),
    ("round", 1),
    ("floor", 1),
    ("ceil", 1),
    ("pow", 2),
    ("min", 2),
    ("max", 2),
    ("bit", 2),
];

#[derive(Clone, Debug, PartialEq, Error)]
pub enum ExpressionError {
    #[error("expected {what} at {rest:?}; write it like \"(supply - ret) * 4.2\"")]
    Expected { what: &'static str, rest: String },
    #[error("the expression has over {MOST_TOKENS} parts; split it among several fields")]
    TooLong,
    #[error("{name:?} is not a function; {remedy}")]
    UnknownFunction { name: String, remedy: String },
    #[error(transparent)]
    Path(#[from] PathError),
}

#[derive(Clone, Debug)]
pub(crate) enum Term {
    Constant(Value),
    Variable(usize),
    Call(&'static str, Vec<Term>),
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub(crate) root: Term,
    pub variables: Vec<Path>,
}

struct Parser<'t> {
    rest: &'t str,
    tokens: usize,
    variables: Vec<Path>,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Expression, ExpressionError> {
        let mut parser = Parser {
            rest: text,
            tokens: 0,
            variables: Vec::new(),
        };
        let root = parser.choice()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("an operator"));
        }
        Ok(Expression {
            root,
            variables: parser.variables,
        })
    }

    /// `values` are those of [`Expression::variables`].
    pub fn evaluate(&self, values: &[Option<Value>]) -> Result<Option<Value>, ConvertError> {
        self.root.evaluate(values)
    }
}

impl Parser<'_> {
    fn expected(&self, what: &'static str) -> ExpressionError {
        ExpressionError::Expected {
            what,
            rest: self.rest.trim().to_owned(),
        }
    }

    fn take(&mut self, symbols: &[&'static str]) -> Option<&'static str> {
        let symbol = symbols
            .iter()
            .find(|symbol| self.rest.trim_start().starts_with(**symbol))?;
        self.rest = &self.rest.trim_start()[symbol.len()..];
        Some(symbol)
    }

    fn require(&mut self, symbol: &'static str) -> Result<(), ExpressionError> {
        match self.take(&[symbol]) {
            Some(_) => Ok(()),
            None => Err(self.expected(symbol)),
        }
    }

    fn choice(&mut self) -> Result<Term, ExpressionError> {
        let condition = self.binary(0)?;
        if self.take(&["?"]).is_none() {
            return Ok(condition);
        }
        let then = self.choice()?;
        self.require(":")?;
        Ok(Term::Call("?", vec![condition, then, self.choice()?]))
    }

    fn binary(&mut self, level: usize) -> Result<Term, ExpressionError> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.atom();
        };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.take(operators) {
            left = Term::Call(operator, vec![left, self.binary(level + 1)?]);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Term, ExpressionError> {
        self.tokens += 1;
        if self.tokens > MOST_TOKENS {
            return Err(ExpressionError::TooLong);
        }
        match self.take(&["-", "!", "(", "`", "'", "\""]) {
            Some("-") => {
                let zero = Term::Constant(Value::Float(0.0));
                Ok(Term::Call("-", vec![zero, self.atom()?]))
            }
            Some("!") => Ok(Term::Call("!", vec![self.atom()?])),
            Some("(") => {
                let inner = self.choice()?;
                self.require(")")?;
                Ok(inner)
            }
            Some(quote) => self.quoted(quote),
            None => self.word(),
        }
    }

    /// A text or a name, after its opening quote.
    fn quoted(&mut self, quote: &'static str) -> Result<Term, ExpressionError> {
        let Some((inside, rest)) = self.rest.split_once(quote) else {
            return Err(self.expected(quote));
        };
        self.rest = rest;
        if quote == "`" {
            return self.variable(inside);
        }
        Ok(Term::Constant(Value::Text(inside.into())))
    }

    /// A number, a truth value, a variable or a call.
    fn word(&mut self) -> Result<Term, ExpressionError> {
        self.rest = self.rest.trim_start();
        let starts_number = |letter: char| letter.is_ascii_digit() || letter == '.';
        if self.rest.starts_with(starts_number) {
            let (number, length) =
                fast_float2::parse_partial(self.rest).map_err(|_| self.expected("a number"))?;
            self.rest = &self.rest[length..];
            return Ok(Term::Constant(Value::Float(number)));
        }
        let ends_name = |letter: char| !letter.is_alphanumeric() && !"_.$[]".contains(letter);
        let length = self.rest.find(ends_name).unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(length);
        self.rest = rest;
        match name {
            "" => Err(self.expected("a value")),
            "true" | "false" => Ok(Term::Constant(Value::Boolean(name == "true"))),
            _ if self.take(&["("]).is_none() => self.variable(name),
            _ => self.call(name),
        }
    }

    /// A function's arguments, after the opening bracket.
    fn call(&mut self, name: &str) -> Result<Term, ExpressionError> {
        let Some((function, count)) = FUNCTIONS.into_iter().find(|(known, _)| *known == name)
        else {
            return Err(ExpressionError::UnknownFunction {
                name: name.to_owned(),
                remedy: remedy(name, FUNCTIONS.map(|(known, _)| known)),
            });
        };
        let mut arguments = Vec::new();
        for number in 1..=count {
            arguments.push(self.choice()?);
            self.require(if number < count { "," } else { ")" })?;
        }
        Ok(Term::Call(function, arguments))
    }

    fn variable(&mut self, name: &str) -> Result<Term, ExpressionError> {
        self.variables.push(Path::parse(name)?);
        Ok(Term::Variable(self.variables.len() - 1))
    }
}

impl Term {
    fn evaluate(&self, values: &[Option<Value>]) -> Result<Option<Value>, ConvertError> {
        let (operator, terms) = match self {
            Term::Constant(value) => return Ok(Some(value.clone())),
            Term::Variable(index) => return Ok(values[*index].clone()),
            Term::Call(operator, terms) => (*operator, terms),
        };
        let Some(first) = terms[0].evaluate(values)? else {
            return Ok(None);
        };
        match operator {
            "?" => return terms[if to_number(&first)? != 0.0 { 1 } else { 2 }].evaluate(values),
            "&&" | "||" if (to_number(&first)? != 0.0) == (operator == "||") => {
                return Ok(Some(Value::Boolean(operator == "||")));
            }
            _ => {}
        }
        let second = match terms.get(1) {
            Some(term) => term.evaluate(values)?,
            None => Some(Value::Float(0.0)),
        };
        let Some(second) = second else {
            return Ok(None);
        };
        if matches!(operator, "==" | "!=") {
            let same = match (to_number(&first), to_number(&second)) {
                (Ok(a), Ok(b)) => a == b,
                _ => first == second,
            };
            return Ok(Some(Value::Boolean(same == (operator == "=="))));
        }
        let result = operation(operator)(to_number(&first)?, to_number(&second)?);
        let is_truth = matches!(operator, "!" | "&&" | "||" | "<" | "<=" | ">" | ">=");
        Ok(Some(if is_truth {
            Value::Boolean(result != 0.0)
        } else {
            Value::Float(result)
        }))
    }
}

/// What an operator does with two numbers, where true is 1. `&&` and `||` have looked at the first already.
pub(crate) fn operation(operator: &str) -> fn(f64, f64) -> f64 {
    match operator {
        "!" => |a, _| f64::from(a == 0.0),
        "&&" | "||" => |_, b| f64::from(b != 0.0),
        "==" => |a, b| f64::from(a == b),
        "!=" => |a, b| f64::from(a != b),
        "<" => |a, b| f64::from(a < b),
        "<=" => |a, b| f64::from(a <= b),
        ">" => |a, b| f64::from(a > b),
        ">=" => |a, b| f64::from(a >= b),
        "+" => |a, b| a + b,
        "-" => |a, b| a - b,
        "*" => |a, b| a * b,
        "/" => |a, b| a / b,
        "%" => |a, b| a % b,
        "abs" => |a, _| a.abs(),
        "sqrt" => |a, _| a.sqrt(),
        "exp" => |a, _| a.exp(),
        "ln" => |a, _| a.ln(),
        "log10" => |a, _| a.log10(),
        "round" => |a, _| a.round(),
        "floor" => |a, _| a.floor(),
        "ceil" => |a, _| a.ceil(),
        "pow" => f64::powf,
        "min" => f64::min,
        "max" => f64::max,
        "bit" => |a, b| {
            (a as i64)
                .checked_shr(b as u32)
                .map_or(f64::NAN, |rest| (rest & 1) as f64)
        },
        other => unreachable!("{other} was parsed and has no meaning"),
    }
}
