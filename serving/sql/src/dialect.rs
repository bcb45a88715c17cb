//! PostgreSQL's grammar, where sqlparser's dialect of it binds operators otherwise or lacks a form.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::walk::copy;

const BASE: PostgreSqlDialect = PostgreSqlDialect {};

pub const BETWEEN_SYMMETRIC: &str = "BETWEEN SYMMETRIC";
pub const NOT_BETWEEN_SYMMETRIC: &str = "NOT BETWEEN SYMMETRIC";

#[derive(Debug)]
pub struct Postgres;

macro_rules! as_in_base {
    ($($name:ident),*) => {$(
        fn $name(&self) -> bool {
            BASE.$name()
        }
    )*};
}

impl Dialect for Postgres {
    as_in_base!(
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_empty_projections,
        supports_explain_with_utility_options,
        supports_filter_during_aggregation,
        supports_geometric_types,
        supports_group_by_expr,
        supports_interval_options,
        supports_left_associative_joins_without_parens,
        supports_listen_notify,
        supports_named_fn_args_with_expr_name,
        supports_nested_comments,
        supports_notnull_operator,
        supports_order_by_using_operator,
        supports_set_names,
        supports_string_escape_constant,
        supports_unicode_string_literal,
        allow_extract_custom,
        allow_extract_single_quotes
    );

    fn dialect(&self) -> TypeId {
        BASE.dialect()
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    fn supports_named_fn_args_with_assignment_operator(&self) -> bool {
        true
    }

    fn is_delimited_identifier_start(&self, letter: char) -> bool {
        BASE.is_delimited_identifier_start(letter)
    }

    fn is_identifier_start(&self, letter: char) -> bool {
        BASE.is_identifier_start(letter)
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        BASE.is_identifier_part(letter)
    }

    fn is_custom_operator_part(&self, letter: char) -> bool {
        BASE.is_custom_operator_part(letter)
    }

    fn is_reserved_for_identifier(&self, word: Keyword) -> bool {
        word == Keyword::EXISTS
    }

    fn is_table_alias(&self, word: &Keyword, parser: &mut Parser) -> bool {
        BASE.is_table_alias(word, parser)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        BASE.prec_value(precedence)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let precedence = match &parser.peek_token_ref().token {
            Token::Tilde
            | Token::TildeAsterisk
            | Token::ExclamationMarkTilde
            | Token::ExclamationMarkTildeAsterisk
            | Token::DoubleTilde
            | Token::DoubleTildeAsterisk
            | Token::ExclamationMarkDoubleTilde
            | Token::ExclamationMarkDoubleTildeAsterisk => Precedence::PgOther,
            Token::Word(word) if word.keyword == Keyword::OPERATOR => Precedence::PgOther,
            token if is_word(token, "isnull") => Precedence::Is,
            _ => return BASE.get_next_precedence(parser),
        };
        Some(Ok(self.prec_value(precedence)))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        // `-2 ^ 2` is 4, and `@ 1 - 2` is 1.
        let tight = self.prec_value(Precedence::AtTz);
        let loose = self.prec_value(Precedence::PgOther);
        let (op, precedence) = match &parser.peek_token_ref().token {
            Token::Minus => (UnaryOperator::Minus, tight),
            Token::Plus => (UnaryOperator::Plus, tight),
            Token::AtSign => (UnaryOperator::PGAbs, loose),
            Token::Tilde => (UnaryOperator::BitwiseNot, loose),
            Token::PGSquareRoot => (UnaryOperator::PGSquareRoot, loose),
            Token::PGCubeRoot => (UnaryOperator::PGCubeRoot, loose),
            Token::Word(word)
                if word.keyword == Keyword::VALUES
                    && parser.peek_nth_token_ref(1).token == Token::LParen =>
            {
                return Some(parser.parse_query().map(Expr::Subquery));
            }
            // In `time "Time"`, a column has an alias. It is not a constant of the type `time`.
            Token::Word(word)
                if matches!(
                    word.keyword,
                    Keyword::TIME | Keyword::DATE | Keyword::TEXT | Keyword::TIMESTAMP
                ) =>
            {
                let has_alias = matches!(&parser.peek_nth_token_ref(1).token, Token::Word(next) if next.quote_style.is_some());
                return has_alias.then(|| parser.parse_identifier().map(Expr::Identifier));
            }
            _ => return None,
        };
        parser.advance_token();
        let operand = parser.parse_subexpr(precedence);
        Some(operand.map(|operand| Expr::UnaryOp {
            op,
            expr: Box::new(operand),
        }))
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        _: u8,
    ) -> Option<Result<Expr, ParserError>> {
        if is_word(&parser.peek_token_ref().token, "isnull") {
            parser.advance_token();
            return Some(Ok(Expr::IsNull(Box::new(copy(left)))));
        }
        let is_negated = is_word(&parser.peek_token_ref().token, "not");
        let skipped = usize::from(is_negated);
        let follows = |first: &str, second: &[&str]| {
            let next = &parser.peek_nth_token_ref(skipped + 1).token;
            is_word(&parser.peek_nth_token_ref(skipped).token, first)
                && second.iter().any(|word| is_word(next, word))
        };
        let quantifiers = ["any", "some", "all"];
        let like = match is_negated {
            _ if follows("between", &["symmetric"]) => None,
            false if follows("like", &quantifiers) => Some(BinaryOperator::PGLikeMatch),
            true if follows("like", &quantifiers) => Some(BinaryOperator::PGNotLikeMatch),
            false if follows("ilike", &quantifiers) => Some(BinaryOperator::PGILikeMatch),
            true if follows("ilike", &quantifiers) => Some(BinaryOperator::PGNotILikeMatch),
            _ => return None,
        };
        for _ in 0..=skipped {
            parser.advance_token();
        }
        let needs_all = is_word(&parser.next_token().token, "all");
        Some(match like {
            Some(operator) => quantified(parser, left, operator, needs_all),
            None => symmetric(parser, left, is_negated),
        })
    }
}

pub fn is_word(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

fn quantified(
    parser: &mut Parser,
    left: &Expr,
    compare_op: BinaryOperator,
    needs_all: bool,
) -> Result<Expr, ParserError> {
    let left = Box::new(copy(left));
    let right = Box::new(parser.parse_prefix()?);
    if needs_all {
        return Ok(Expr::AllOp {
            left,
            compare_op,
            right,
        });
    }
    Ok(Expr::AnyOp {
        left,
        compare_op,
        right,
        is_some: false,
    })
}

/// The tree has no node for this, so it is an operator between the value and the pair of bounds.
fn symmetric(parser: &mut Parser, left: &Expr, negated: bool) -> Result<Expr, ParserError> {
    let Expr::Between {
        expr, low, high, ..
    } = parser.parse_between(copy(left), negated)?
    else {
        unreachable!("it parses BETWEEN");
    };
    let bounds = Expr::BinaryOp {
        left: low,
        op: BinaryOperator::And,
        right: high,
    };
    Ok(Expr::BinaryOp {
        left: expr,
        op: BinaryOperator::Custom(
            if negated {
                NOT_BETWEEN_SYMMETRIC
            } else {
                BETWEEN_SYMMETRIC
            }
            .to_owned(),
        ),
        right: Box::new(bounds),
    })
}
