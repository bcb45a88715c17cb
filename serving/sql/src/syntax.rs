//! Parses statements, and builds pieces of them. Values enter a statement as tree nodes, never as text.

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, Statement,
    Value, VisitMut,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use weir_query::Parameters;

use crate::fault::{BAD_VALUE, Fault, Result, TOO_MUCH};
use crate::walk::{Pass, copy, each_expr, walk};

pub const MAX_BYTES: usize = 1 << 20;
/// This bounds the depth of a statement's tree, and so the stack and the time that planning takes.
const MAX_WORDS: usize = 5000;

pub fn parse(text: &str) -> Result<Vec<Statement>> {
    if text.len() > MAX_BYTES {
        return Err(Fault::new(
            TOO_MUCH,
            format!("a statement is limited to {MAX_BYTES} bytes; split it"),
        ));
    }
    let dialect = PostgreSqlDialect {};
    let tokens = Tokenizer::new(&dialect, text)
        .tokenize_with_location()
        .map_err(ParserError::from)?;
    if count_words(&tokens) > MAX_WORDS {
        return Err(Fault::new(
            TOO_MUCH,
            format!(
                "a statement is limited to {MAX_WORDS} words and operators; write a long OR as IN (...)"
            ),
        ));
    }
    Ok(Parser::new(&dialect)
        .with_tokens_with_locations(tokens)
        .parse_statements()?)
}

/// The constants of a list are not counted, since they make the tree no deeper.
fn count_words(tokens: &[TokenWithSpan]) -> usize {
    let mut words = 0;
    let mut after_comma = false;
    for TokenWithSpan { token, .. } in tokens {
        match token {
            Token::Whitespace(_) => continue,
            Token::Comma
            | Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::Placeholder(_)
            | Token::RParen => {}
            Token::Minus if after_comma => {}
            _ => words += 1,
        }
        after_comma = matches!(token, Token::Comma);
    }
    words
}

/// The index of the parameter that an expression is: 0 for `$1`.
pub fn parameter(expr: &Expr) -> Option<usize> {
    let Expr::Value(value) = expr else {
        return None;
    };
    let Value::Placeholder(name) = &value.value else {
        return None;
    };
    usize::from(name.strip_prefix('$')?.parse::<u16>().ok()?).checked_sub(1)
}

/// Puts `values` in place of `$1`, `$2` and so on.
pub fn bind(tree: &mut impl VisitMut, values: &[Expr]) {
    each_expr(tree, &mut |expr| {
        if let Some(value) = parameter(expr).and_then(|index| values.get(index)) {
            *expr = copy(value);
        }
    });
}

/// An expression from a fixed `pattern` with parameters.
pub fn template(pattern: &str, values: &[Expr]) -> Expr {
    let parsed = Parser::new(&PostgreSqlDialect {})
        .try_with_sql(pattern)
        .and_then(|mut parser| parser.parse_expr());
    let mut expr = parsed.expect("patterns are valid");
    bind(&mut expr, values);
    expr
}

pub fn text(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

pub fn number(number: impl ToString) -> Expr {
    Expr::value(Value::Number(number.to_string(), false))
}

pub fn null() -> Expr {
    Expr::value(Value::Null)
}

pub fn is_null(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(literal) if matches!(literal.value, Value::Null))
}

pub fn boolean(truth: bool) -> Expr {
    Expr::value(Value::Boolean(truth))
}

/// An expression without the brackets and casts around it.
pub fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) | Expr::Cast { expr: inner, .. } = expr {
        expr = inner;
    }
    expr
}

/// The text of a literal string or number.
pub fn literal(expr: &Expr) -> Option<String> {
    let Expr::Value(value) = bare(expr) else {
        return None;
    };
    match &value.value {
        Value::Number(digits, _) => Some(digits.clone()),
        other => other.clone().into_string(),
    }
}

/// A name as SQL compares it.
pub fn folded(name: &Ident) -> String {
    if name.quote_style.is_some() {
        name.value.clone()
    } else {
        name.value.to_ascii_lowercase()
    }
}

/// The parts of a name like `public."Rooms"`.
pub fn split_name(name: &str) -> Option<Vec<String>> {
    let parts = Parser::new(&PostgreSqlDialect {})
        .try_with_sql(name)
        .ok()?
        .parse_multipart_identifier()
        .ok()?;
    Some(parts.iter().map(folded).collect())
}

/// A name without its schema.
pub fn last_name(name: &ObjectName) -> String {
    name.0
        .last()
        .and_then(|part| part.as_ident())
        .map(folded)
        .unwrap_or_default()
}

/// The arguments that are given by position.
pub fn arguments(function: &mut Function) -> Vec<&mut Expr> {
    let FunctionArguments::List(list) = &mut function.args else {
        return Vec::new();
    };
    let positional = list.args.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    positional.collect()
}

/// Puts each value where its `$NAME` stands, as a literal of the tree, so it is never read as SQL.
pub fn bind_names(statement: &mut Statement, values: &Parameters) -> Result<()> {
    walk(statement, &mut NameBinder(values))
}

struct NameBinder<'a>(&'a Parameters);

impl Pass for NameBinder<'_> {
    fn leave_expr(&mut self, expr: &mut Expr) -> Result<()> {
        let Expr::Value(literal) = expr else {
            return Ok(());
        };
        let Value::Placeholder(name) = &literal.value else {
            return Ok(());
        };
        literal.value = match self.0.get(name.trim_start_matches('$')) {
            Some(serde_json::Value::String(text)) => Value::SingleQuotedString(text.clone()),
            Some(serde_json::Value::Bool(truth)) => Value::Boolean(*truth),
            Some(number) => Value::Number(number.to_string(), false),
            None => {
                return Err(Fault::new(
                    BAD_VALUE,
                    format!(
                        "{name} has no value; write it out, or save the query with that parameter"
                    ),
                ));
            }
        };
        Ok(())
    }
}
