//! Turns a statement's parameters into constants, so that it is planned as if they were written in it.

use std::error::Error;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use datafusion::sql::sqlparser::ast::{Array, Expr, Statement};
use postgres_types::{FromSql, Kind, Type};

use crate::dialect::array_text;
use crate::fault::{Fault, Result};
use crate::postgres::TYPES;
use crate::syntax::{bare, null, parameter, template, text};
use crate::walk::each_expr;

/// Why a parameter cannot be read, besides the causes that `postgres_types` finds.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum DecodeError {
    #[error("write an array like {{1,2}}")]
    NotArray,
    #[error("it is not a finite number")]
    NotFinite,
    #[error("Weir has no such type; send it as text")]
    UnknownType,
}

/// The result that `FromSql` demands.
type Decoded<T> = std::result::Result<T, Box<dyn Error + Sync + Send>>;

/// For each parameter, whether it stands where an array does.
pub fn arrays(statement: &mut Statement) -> Vec<bool> {
    let mut arrays = Vec::new();
    each_expr(statement, &mut |expr| {
        let (expr, is_array) = match &*expr {
            Expr::AnyOp { right, .. } | Expr::AllOp { right, .. } => (bare(right), true),
            other => (other, false),
        };
        if let Some(index) = parameter(expr) {
            arrays.resize(arrays.len().max(index + 1), false);
            arrays[index] |= is_array;
        }
    });
    arrays
}

/// Text, and a value of unknown type, take their type from where they stand.
pub fn typed(value: Expr, given: &Type) -> Expr {
    let given = match *given {
        Type::NUMERIC => &Type::FLOAT8,
        Type::OID | Type::INT2 | Type::INT4 => &Type::INT8,
        _ => given,
    };
    match TYPES
        .iter()
        .find(|(known, _)| known == given && *known != Type::TEXT)
    {
        Some((_, name)) => template(&format!("CAST($1 AS {name})"), &[value]),
        None => value,
    }
}

pub fn constant(number: usize, bytes: Option<&[u8]>, given: &Type, binary: bool) -> Result<Expr> {
    let Some(bytes) = bytes else {
        return Ok(typed(null(), given));
    };
    decode(bytes, given, binary).map_err(|fault| {
        Fault::new(
            "22P02",
            format!("parameter ${number} is not a {given}: {fault}"),
        )
    })
}

fn decode(bytes: &[u8], given: &Type, binary: bool) -> Decoded<Expr> {
    let Kind::Array(element) = given.kind() else {
        let spelled = if binary {
            Spelled::from_sql(given, bytes)?.0
        } else {
            str::from_utf8(bytes)?.to_owned()
        };
        return Ok(typed(text(spelled), given));
    };
    let items = match binary {
        true => Vec::<Option<Spelled>>::from_sql(given, bytes)?
            .into_iter()
            .map(|item| Some(item?.0))
            .collect(),
        false => array_text(str::from_utf8(bytes)?).ok_or(DecodeError::NotArray)?,
    };
    let elem = items
        .into_iter()
        .map(|item| typed(item.map_or_else(null, text), element))
        .collect();
    Ok(Expr::Array(Array { elem, named: true }))
}

/// A binary value, as text.
struct Spelled(String);

impl FromSql<'_> for Spelled {
    fn from_sql(given: &Type, bytes: &[u8]) -> Decoded<Spelled> {
        Ok(Spelled(match *given {
            Type::BOOL => bool::from_sql(given, bytes)?.to_string(),
            Type::INT2 => i16::from_sql(given, bytes)?.to_string(),
            Type::INT4 => i32::from_sql(given, bytes)?.to_string(),
            Type::INT8 => i64::from_sql(given, bytes)?.to_string(),
            Type::OID => u32::from_sql(given, bytes)?.to_string(),
            Type::FLOAT4 => f32::from_sql(given, bytes)?.to_string(),
            Type::FLOAT8 => f64::from_sql(given, bytes)?.to_string(),
            Type::NUMERIC => numeric(bytes).ok_or(DecodeError::NotFinite)?,
            Type::DATE => NaiveDate::from_sql(given, bytes)?.to_string(),
            Type::TIME => NaiveTime::from_sql(given, bytes)?.to_string(),
            Type::TIMESTAMP => NaiveDateTime::from_sql(given, bytes)?.to_string(),
            Type::TIMESTAMPTZ => DateTime::<Utc>::from_sql(given, bytes)?.to_rfc3339(),
            Type::INTERVAL => {
                let bits = u128::from_be_bytes(bytes.try_into()?);
                format!(
                    "{} months {} days {} microseconds",
                    bits as i32,
                    (bits >> 32) as i32,
                    (bits >> 64) as i64
                )
            }
            _ if <&str>::accepts(given) => <&str>::from_sql(given, bytes)?.to_owned(),
            _ => return Err(DecodeError::UnknownType.into()),
        }))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// A count, a weight, a sign and a scale, and then digits in base 10,000.
fn numeric(bytes: &[u8]) -> Option<String> {
    let words: Vec<i16> = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(i16::from_be_bytes)
        .collect();
    let [count, weight, sign @ (0 | 0x4000), _, ref digits @ ..] = words[..] else {
        return None;
    };
    let digits: String = digits.iter().map(|digit| format!("{digit:04}")).collect();
    Some(format!(
        "{}0{digits}e{}",
        if sign == 0 { "" } else { "-" },
        4 * (i32::from(weight) + 1 - i32::from(count))
    ))
}
