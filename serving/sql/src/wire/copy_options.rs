//! The options of `COPY`, in brackets or in the older syntax without them.

use std::collections::{BTreeMap, BTreeSet};

use sqlparser::ast::Ident;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{IsOptional, Parser};
use sqlparser::tokenizer::Token;

use crate::fault::{BAD_VALUE, Fault, Result, SYNTAX, UNSUPPORTED};
use crate::session::check_encoding;
use crate::syntax::folded;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Csv,
    Binary,
}

/// The columns that CSV puts in quotes even without need.
#[derive(Clone)]
pub enum Quoted {
    All,
    Named(BTreeSet<String>),
}

#[derive(Clone)]
pub struct CopyOptions {
    pub format: Format,
    pub header: bool,
    pub delimiter: u8,
    pub null: String,
    pub quote: u8,
    pub escape: u8,
    pub quoted: Quoted,
}

/// What follows an option's name.
enum Given {
    Nothing,
    Text(String),
    Columns(Quoted),
}

impl CopyOptions {
    /// Reads to the end of the statement.
    pub fn parse(parser: &mut Parser) -> Result<CopyOptions> {
        let mut given = read_options(parser)?;
        let format = match given.remove("format") {
            None => Format::Text,
            Some(Given::Text(name)) if name == "text" => Format::Text,
            Some(Given::Text(name)) if name == "csv" => Format::Csv,
            Some(Given::Text(name)) if name == "binary" => Format::Binary,
            Some(_) => return Err(invalid("format must be text, csv or binary")),
        };
        let is_csv = format == Format::Csv;
        let mut options = CopyOptions {
            format,
            header: false,
            delimiter: if is_csv { b',' } else { b'\t' },
            null: if is_csv { "" } else { "\\N" }.to_owned(),
            quote: b'"',
            escape: b'"',
            quoted: Quoted::Named(BTreeSet::new()),
        };
        let has_escape = given.contains_key("escape");
        for (name, value) in given {
            options.set(&name, value)?;
        }
        if !has_escape {
            options.escape = options.quote;
        }
        options.check()?;
        Ok(options)
    }

    fn set(&mut self, name: &str, value: Given) -> Result<()> {
        let is_csv = self.format == Format::Csv;
        match (name, value) {
            ("quote" | "escape" | "force_quote", _) if !is_csv => {
                return Err(misplaced(&format!("{name} is available only in CSV mode")));
            }
            ("delimiter" | "null", _) if self.format == Format::Binary => {
                return Err(misplaced(&format!(
                    "{name} is not available in binary mode"
                )));
            }
            ("header", Given::Nothing) => self.header = true,
            ("header", Given::Text(word)) => {
                self.header = match word.to_ascii_lowercase().as_str() {
                    "true" | "on" | "1" => true,
                    "false" | "off" | "0" => false,
                    _ => return Err(invalid("header must be true or false")),
                };
            }
            ("delimiter", Given::Text(text)) => self.delimiter = one_byte(name, &text)?,
            ("quote", Given::Text(text)) => self.quote = one_byte(name, &text)?,
            ("escape", Given::Text(text)) => self.escape = one_byte(name, &text)?,
            ("null", Given::Text(text)) => self.null = text,
            ("encoding", Given::Text(text)) => check_encoding(&text)?,
            ("force_quote", Given::Columns(quoted)) => self.quoted = quoted,
            _ => return Err(not_recognized(name)),
        }
        Ok(())
    }

    /// Refuses what could not be read back.
    fn check(&self) -> Result<()> {
        let null = self.null.as_bytes();
        if self.header && self.format == Format::Binary {
            return Err(misplaced("header is not available in binary mode"));
        }
        if matches!(self.delimiter, b'\n' | b'\r') || self.null.contains(['\n', '\r']) {
            return Err(invalid(
                "delimiter and null cannot use newline or carriage return",
            ));
        }
        if null.contains(&self.delimiter) {
            return Err(misplaced(
                "delimiter must not appear in the NULL specification",
            ));
        }
        if self.format != Format::Csv {
            if matches!(self.delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
                return Err(invalid(
                    "delimiter cannot be a backslash, a dot, a small letter or a digit, except in CSV mode",
                ));
            }
        } else if self.delimiter == self.quote || null.contains(&self.quote) {
            return Err(invalid(
                "quote must not be the delimiter, or appear in the NULL specification",
            ));
        }
        Ok(())
    }
}

fn read_options(parser: &mut Parser) -> Result<BTreeMap<String, Given>> {
    let _ = parser.parse_keyword(Keyword::WITH);
    let mut list = Vec::new();
    if parser.consume_token(&Token::LParen) {
        list.push(bracketed_option(parser)?);
        while parser.consume_token(&Token::Comma) {
            list.push(bracketed_option(parser)?);
        }
        parser.expect_token(&Token::RParen)?;
        parser.expect_token(&Token::EOF)?;
    }
    while parser.peek_token_ref().token != Token::EOF {
        list.push(older_option(parser)?);
    }
    let mut options = BTreeMap::new();
    for (name, value) in list {
        if options.insert(name, value).is_some() {
            return Err(Fault::new(
                SYNTAX,
                "conflicting or redundant options; give each once",
            ));
        }
    }
    Ok(options)
}

fn bracketed_option(parser: &mut Parser) -> Result<(String, Given)> {
    let name = folded(&parser.parse_identifier()?);
    let value = match parser.peek_token().token {
        Token::Comma | Token::RParen => Given::Nothing,
        Token::LParen => {
            let names = parser.parse_parenthesized_column_list(IsOptional::Mandatory, false)?;
            quoted(names)?
        }
        Token::Mul => {
            parser.next_token();
            Given::Columns(Quoted::All)
        }
        Token::Number(digits, _) => {
            parser.next_token();
            Given::Text(digits)
        }
        Token::Word(_) => Given::Text(folded(&parser.parse_identifier()?)),
        _ => Given::Text(parser.parse_literal_string()?),
    };
    Ok((name, value))
}

fn older_option(parser: &mut Parser) -> Result<(String, Given)> {
    let name = folded(&parser.parse_identifier()?);
    match name.as_str() {
        "csv" | "binary" => Ok(("format".to_owned(), Given::Text(name))),
        "header" => Ok((name, Given::Nothing)),
        "delimiter" | "null" | "quote" | "escape" | "encoding" => {
            let _ = parser.parse_keyword(Keyword::AS);
            Ok((name, Given::Text(parser.parse_literal_string()?)))
        }
        "force" if parser.parse_keyword(Keyword::QUOTE) => {
            let value = if parser.consume_token(&Token::Mul) {
                Given::Columns(Quoted::All)
            } else {
                quoted(parser.parse_comma_separated(Parser::parse_identifier)?)?
            };
            Ok(("force_quote".to_owned(), value))
        }
        _ => Err(not_recognized(&name)),
    }
}

fn quoted(names: Vec<Ident>) -> Result<Given> {
    let names = column_names(names)?.into_iter().collect();
    Ok(Given::Columns(Quoted::Named(names)))
}

pub fn column_names(names: Vec<Ident>) -> Result<Vec<String>> {
    let names: Vec<String> = names.iter().map(folded).collect();
    let mut seen = BTreeSet::new();
    for name in &names {
        if !seen.insert(name.clone()) {
            return Err(Fault::new(
                "42701",
                format!("column {name:?} specified more than once"),
            ));
        }
    }
    Ok(names)
}

fn one_byte(name: &str, text: &str) -> Result<u8> {
    match text.as_bytes() {
        [byte] => Ok(*byte),
        _ => Err(misplaced(&format!(
            "{name} must be a single one-byte character"
        ))),
    }
}

fn not_recognized(name: &str) -> Fault {
    Fault::new(
        SYNTAX,
        format!(
            "option {name:?} or its value is not recognized; COPY takes format, header, delimiter, null, quote, escape, force_quote and encoding"
        ),
    )
}

fn invalid(rule: &str) -> Fault {
    Fault::new(BAD_VALUE, format!("COPY {rule}"))
}

fn misplaced(rule: &str) -> Fault {
    Fault::new(UNSUPPORTED, format!("COPY {rule}"))
}
