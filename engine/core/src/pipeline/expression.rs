//! Arithmetic and comparisons over a message's values: `(supply - ret) * flow * 4.186`.
//!
//! Every number is a float, so `flow * 60` needs no cast. A value that is missing makes the result
//! missing. A name with spaces goes in backticks.

use super::path::Path;
use crate::reading::Value;
use crate::suggest::remedy;

/// This also bounds how deeply parsing and evaluation recurse.
const MOST_TOKENS: usize = 200;

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];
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

#[derive(Clone, Debug)]
pub(super) enum Term {
    Constant(Value),
    Variable(usize),
    Call(&'static str, Vec<Term>),
}

#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub root: Term,
    pub variables: Vec<Path>,
}

struct Parser<'t> {
    rest: &'t str,
    tokens: usize,
    variables: Vec<Path>,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Expression, String> {
        let mut parser = Parser { rest: text, tokens: 0, variables: Vec::new() };
        let root = parser.choice()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("an operator"));
        }
        Ok(Expression { root, variables: parser.variables })
    }

    /// `values` are those of [`Expression::variables`].
    pub fn evaluate(&self, values: &[Option<Value>]) -> Result<Option<Value>, String> {
        self.root.evaluate(values)
    }
}

impl Parser<'_> {
    fn expected(&self, what: &str) -> String {
        format!("expected {what} at {:?}; write it like \"(supply - ret) * 4.2\"", self.rest.trim())
    }

    fn take(&mut self, symbols: &[&'static str]) -> Option<&'static str> {
        let symbol = symbols.iter().find(|symbol| self.rest.trim_start().starts_with(**symbol))?;
        self.rest = &self.rest.trim_start()[symbol.len()..];
        Some(symbol)
    }

    fn require(&mut self, symbol: &'static str) -> Result<(), String> {
        self.take(&[symbol]).map(|_| ()).ok_or_else(|| self.expected(symbol))
    }

    fn choice(&mut self) -> Result<Term, String> {
        let condition = self.binary(0)?;
        if self.take(&["?"]).is_none() {
            return Ok(condition);
        }
        let then = self.choice()?;
        self.require(":")?;
        Ok(Term::Call("?", vec![condition, then, self.choice()?]))
    }

    fn binary(&mut self, level: usize) -> Result<Term, String> {
        let Some(operators) = OPERATORS.get(level) else { return self.atom() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.take(operators) {
            left = Term::Call(operator, vec![left, self.binary(level + 1)?]);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Term, String> {
        self.tokens += 1;
        if self.tokens > MOST_TOKENS {
            return Err(format!(
                "the expression has over {MOST_TOKENS} parts; split it among several fields"
            ));
        }
        match self.take(&["-", "!", "(", "`", "'", "\""]) {
            Some("-") => return Ok(Term::Call("-", vec![Term::Constant(Value::Float(0.0)), self.atom()?])),
            Some("!") => return Ok(Term::Call("!", vec![self.atom()?])),
            Some("(") => return self.choice().and_then(|inner| self.require(")").map(|()| inner)),
            Some(quote) => {
                let inside;
                (inside, self.rest) = self.rest.split_once(quote).ok_or_else(|| self.expected(quote))?;
                return if quote == "`" {
                    self.variable(inside)
                } else {
                    Ok(Term::Constant(Value::Text(inside.into())))
                };
            }
            None => self.rest = self.rest.trim_start(),
        }
        if self.rest.starts_with(|letter: char| letter.is_ascii_digit() || letter == '.') {
            let (number, length) =
                fast_float2::parse_partial(self.rest).map_err(|_| self.expected("a number"))?;
            self.rest = &self.rest[length..];
            return Ok(Term::Constant(Value::Float(number)));
        }
        let name;
        (name, self.rest) = self.rest.split_at(
            self.rest
                .find(|letter: char| !letter.is_alphanumeric() && !"_.$[]".contains(letter))
                .unwrap_or(self.rest.len()),
        );
        match name {
            "" => Err(self.expected("a value")),
            "true" | "false" => Ok(Term::Constant(Value::Boolean(name == "true"))),
            _ if self.take(&["("]).is_none() => self.variable(name),
            _ => {
                let unknown = || {
                    format!(
                        "{name:?} is not a function; {}",
                        remedy(name, FUNCTIONS.map(|function| function.0))
                    )
                };
                let (function, count) =
                    FUNCTIONS.into_iter().find(|function| function.0 == name).ok_or_else(unknown)?;
                let argument = |index| {
                    self.choice().and_then(|argument| {
                        self.require(if index < count { "," } else { ")" }).map(|()| argument)
                    })
                };
                Ok(Term::Call(function, (1..=count).map(argument).collect::<Result<_, _>>()?))
            }
        }
    }

    fn variable(&mut self, name: &str) -> Result<Term, String> {
        self.variables.push(Path::parse(name)?);
        Ok(Term::Variable(self.variables.len() - 1))
    }
}

impl Term {
    fn evaluate(&self, values: &[Option<Value>]) -> Result<Option<Value>, String> {
        let (operator, terms) = match self {
            Term::Constant(value) => return Ok(Some(value.clone())),
            Term::Variable(index) => return Ok(values[*index].clone()),
            Term::Call(operator, terms) => (*operator, terms),
        };
        let number = super::convert::to_number;
        let Some(first) = terms[0].evaluate(values)? else { return Ok(None) };
        match operator {
            "?" => return terms[if number(&first)? != 0.0 { 1 } else { 2 }].evaluate(values),
            "&&" | "||" if (number(&first)? != 0.0) == (operator == "||") => {
                return Ok(Some(Value::Boolean(operator == "||")));
            }
            _ => {}
        }
        let Some(second) = terms.get(1).map_or(Ok(Some(Value::Float(0.0))), |term| term.evaluate(values))?
        else {
            return Ok(None);
        };
        if matches!(operator, "==" | "!=") {
            let same = number(&first).ok().zip(number(&second).ok()).map_or(first == second, |(a, b)| a == b);
            return Ok(Some(Value::Boolean(same == (operator == "=="))));
        }
        let result = operation(operator)(number(&first)?, number(&second)?);
        let is_truth = matches!(operator, "!" | "&&" | "||" | "<" | "<=" | ">" | ">=");
        Ok(Some(if is_truth { Value::Boolean(result != 0.0) } else { Value::Float(result) }))
    }
}

/// What an operator does with two numbers, where true is 1. `&&` and `||` have looked at the first already.
pub(super) fn operation(operator: &str) -> fn(f64, f64) -> f64 {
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
        "bit" => |a, b| (a as i64).checked_shr(b as u32).map_or(f64::NAN, |rest| (rest & 1) as f64),
        other => unreachable!("{other} was parsed and has no meaning"),
    }
}
