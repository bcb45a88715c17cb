//! Splits what a client sent into commands. sqlparser lacks options of `COPY`, so that is read here.

use sqlparser::ast::{Ident, Statement};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{IsOptional, Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};
use weir_postgres::strings::quote_ident;

use super::commands::{Command, Reply};
use super::copy_options::{CopyOptions, column_names};
use crate::fault::{Fault, READ_ONLY, Result, SYNTAX};
use crate::syntax::{MAX_BYTES, folded, parse};

struct Lexeme {
    token: Token,
    /// In bytes.
    start: usize,
    end: usize,
}

pub fn commands(text: &str) -> Result<Vec<Command>> {
    if text.len() > MAX_BYTES || !text.to_ascii_lowercase().contains("copy") {
        return others(text);
    }
    let mut commands = Vec::new();
    for statement in lexemes(text)?.split(|lexeme| lexeme.token == Token::SemiColon) {
        let (Some(first), Some(last)) = (statement.first(), statement.last()) else {
            continue;
        };
        if matches!(&first.token, Token::Word(word) if word.keyword == Keyword::COPY) {
            commands.push(copy_to(text, &statement[1..])?);
        } else {
            commands.extend(others(&text[first.start..last.end])?);
        }
    }
    Ok(commands)
}

fn others(text: &str) -> Result<Vec<Command>> {
    parse(text)?.into_iter().map(Command::of).collect()
}

/// Leaves out spaces and comments.
fn lexemes(text: &str) -> Result<Vec<Lexeme>> {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, text)
        .tokenize_with_location()
        .map_err(ParserError::from)?;
    let mut lexemes = Vec::new();
    let mut letters = text.char_indices();
    let (mut line, mut column) = (1, 1);
    for token in tokens {
        let start = letters.offset();
        while (line, column) < (token.span.end.line, token.span.end.column) {
            match letters.next() {
                Some((_, '\n')) => (line, column) = (line + 1, 1),
                Some(_) => column += 1,
                None => break,
            }
        }
        if !matches!(token.token, Token::Whitespace(_)) {
            lexemes.push(Lexeme {
                token: token.token,
                start,
                end: letters.offset(),
            });
        }
    }
    Ok(lexemes)
}

/// Takes what follows the word `COPY`.
fn copy_to(text: &str, lexemes: &[Lexeme]) -> Result<Command> {
    let (bracketed, rest) = lexemes.split_at(bracketed_length(lexemes)?);
    let tokens = rest.iter().map(|lexeme| lexeme.token.clone()).collect();
    let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens(tokens);
    let query = match bracketed {
        [open, .., close] => text[open.end..close.start].to_owned(),
        _ => table_query(&mut parser)?,
    };
    if !parser.parse_keywords(&[Keyword::TO, Keyword::STDOUT]) {
        return Err(read_only());
    }
    let options = CopyOptions::parse(&mut parser)?;
    match parse(&query)?.pop() {
        Some(statement @ Statement::Query(_)) => {
            Ok(Command::Query(Box::new(statement), Reply::Copy(options)))
        }
        _ => Err(read_only()),
    }
}

/// How many lexemes the brackets at the start take, with what they hold.
fn bracketed_length(lexemes: &[Lexeme]) -> Result<usize> {
    let mut depth = 0;
    for (index, lexeme) in lexemes.iter().enumerate() {
        match (&lexeme.token, depth) {
            (Token::LParen, _) => depth += 1,
            (_, 0) => return Ok(0),
            (Token::RParen, 1) => return Ok(index + 1),
            (Token::RParen, _) => depth -= 1,
            _ => {}
        }
    }
    Err(Fault::new(
        SYNTAX,
        "syntax error: write COPY (query) TO STDOUT, with no semicolon in the query",
    ))
}

fn table_query(parser: &mut Parser) -> Result<String> {
    let name = parser.parse_object_name(false)?;
    let parts = name.0.iter().filter_map(|part| part.as_ident());
    let quoted = |part: &Ident| quote_ident(&folded(part));
    let table = parts.map(quoted).collect::<Vec<_>>().join(".");
    let columns =
        column_names(parser.parse_parenthesized_column_list(IsOptional::Optional, false)?)?;
    if columns.is_empty() {
        return Ok(format!("SELECT * FROM {table}"));
    }
    let columns: Vec<_> = columns.iter().map(|name| quote_ident(name)).collect();
    Ok(format!("SELECT {} FROM {table}", columns.join(", ")))
}

fn read_only() -> Fault {
    Fault::new(
        READ_ONLY,
        "SQL is read-only here, and touches no file; write COPY (SELECT ...) TO STDOUT, or psql's \\copy ... TO",
    )
}
