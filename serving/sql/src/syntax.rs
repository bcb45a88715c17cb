//! Parses statements. Values enter a statement as tree nodes, never as text.

use sqlparser::ast::{Expr, Ident, ObjectName, Statement, Value};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use weir_query::Parameters;

use crate::dialect::Postgres;
use crate::fault::{BAD_VALUE, Fault, Result, TOO_MUCH};
use crate::tokens::tokens;
use crate::walk::each_expr;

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
    let tokens = tokens(text)?;
    if count_words(&tokens) > MAX_WORDS {
        return Err(Fault::new(
            TOO_MUCH,
            format!(
                "a statement is limited to {MAX_WORDS} words and operators; write a long OR as IN (...)"
            ),
        ));
    }
    Ok(Parser::new(&Postgres)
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

pub fn unbracketed(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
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

/// A name without its schema.
pub fn last_name(name: &ObjectName) -> String {
    name.0
        .last()
        .and_then(|part| part.as_ident())
        .map(folded)
        .unwrap_or_default()
}

/// Puts each value where its `$NAME` stands, as a literal of the tree, so it is never read as SQL.
pub fn bind_names(statement: &mut Statement, values: &Parameters) -> Result<()> {
    let mut missing = None;
    each_expr(statement, &mut |expr| {
        let Expr::Value(literal) = expr else { return };
        let Value::Placeholder(name) = &literal.value else {
            return;
        };
        match values.get(name.trim_start_matches('$')) {
            Some(serde_json::Value::String(text)) => {
                literal.value = Value::SingleQuotedString(text.clone())
            }
            Some(serde_json::Value::Bool(truth)) => literal.value = Value::Boolean(*truth),
            Some(number) => literal.value = Value::Number(number.to_string(), false),
            None => missing = missing.take().or(Some(name.clone())),
        }
    });
    let Some(name) = missing else {
        return Ok(());
    };
    Err(Fault::new(
        BAD_VALUE,
        format!("{name} has no value; write it out, or save the query with that parameter"),
    ))
}
