//! Cuts a statement into tokens as PostgreSQL does, where sqlparser would cut or take them otherwise.

use sqlparser::keywords::Keyword;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::dialect::{Postgres, is_word};
use crate::fault::{Fault, Result, SYNTAX};

/// Words that only other dialects reserve. Here they are names, as in `SELECT top FROM tanks`.
const FOREIGN_WORDS: [Keyword; 22] = {
    use Keyword::*;
    [
        ANTI, CLUSTER, CONNECT, DISTRIBUTE, DIV, GLOB, MATCH, MEMBER, MINUS, OPEN, OUTPUT, PIVOT,
        PREWHERE, REGEXP, RLIKE, SAMPLE, SEMI, SETTINGS, SORT, STRUCT, TOP, XOR,
    ]
};

pub fn tokens(text: &str) -> Result<Vec<TokenWithSpan>> {
    let mut tokens = Tokenizer::new(&Postgres, text)
        .tokenize_with_location()
        .map_err(ParserError::from)?;
    for token in &mut tokens {
        if let Token::Word(word) = &mut token.token
            && FOREIGN_WORDS.contains(&word.keyword)
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    respelled(split_signs(tokens)?)
}

/// In `x>-1` the sign is not part of the operator, unless that has a letter that SQL's own operators lack.
fn split_signs(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let mut split = Vec::with_capacity(tokens.len());
    for token in tokens {
        match &token.token {
            Token::CustomBinaryOperator(symbols)
                if symbols.ends_with(['+', '-'])
                    && symbols.chars().all(|symbol| "+-*/<>=".contains(symbol)) =>
            {
                let (operator, signs) =
                    symbols.split_at(symbols.trim_end_matches(['+', '-']).len());
                let spaced = signs.chars().fold(operator.to_owned(), |text, sign| {
                    text + " " + &sign.to_string()
                });
                let parts = Tokenizer::new(&Postgres, &spaced)
                    .tokenize()
                    .map_err(ParserError::from)?;
                split.extend(
                    parts
                        .into_iter()
                        .map(|part| TokenWithSpan::new(part, token.span)),
                );
            }
            _ => split.push(token),
        }
    }
    Ok(split)
}

/// Spells in another way the forms that sqlparser lacks, and refuses those that it would misread.
fn respelled(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let mut all: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut previous = Token::SemiColon;
    for given in tokens {
        let token = &given.token;
        let follows = |words: &[&str]| words.iter().any(|word| is_word(&previous, word));
        let touches_number = matches!(
            all.last(),
            Some(TokenWithSpan {
                token: Token::Number(..),
                ..
            })
        );
        if touches_number && matches!(token, Token::Word(word) if word.quote_style.is_none()) {
            let message =
                format!("syntax error: trailing junk after numeric literal {previous}{token}");
            return Err(Fault::new(SYNTAX, message));
        }
        let begins_query = matches!(previous, Token::SemiColon | Token::LParen)
            || follows(&["union", "intersect", "except", "all"]);
        let is_idle = (is_word(token, "from") && follows(&["both", "leading", "trailing"]))
            || (is_word(token, "only") && follows(&["from", "join"]));
        if !matches!(token, Token::Whitespace(_)) {
            previous = token.clone();
        }
        if is_word(token, "table") && begins_query {
            let words = [
                Token::make_keyword("SELECT"),
                Token::Mul,
                Token::make_keyword("FROM"),
            ];
            all.extend(words.map(|word| TokenWithSpan::new(word, given.span)));
        } else if !is_idle {
            all.push(given);
        }
    }
    Ok(all)
}
