//! Casts between the two kinds of JSON, and from `jsonb` to numbers and booleans.

use super::bad_value;
use super::piece::{Kind, Piece};
use super::tree::Tree;
use crate::{Numeric, Registry, Result, Row, Type, Value, cast};

pub(super) fn register(all: &mut Registry) {
    all.row("cast to(json) -> jsonb", |row| {
        Ok(Tree::of(row, 0)?.printed().into())
    });
    all.row("cast to(jsonb) -> json", |row| Ok(row.value(0)));
    for kind in [
        "bool", "int2", "int4", "int8", "numeric", "float4", "float8",
    ] {
        all.row(&format!("cast to(jsonb) -> {kind}"), scalar)
            .partial();
    }
}

fn scalar(row: &Row) -> Result<Value> {
    let piece = Piece::of(row.text(0));
    let to = row.call.returns;
    match piece.kind() {
        Kind::Boolean if *to == Type::Bool => Ok(Value::Bool(piece.0 == "true")),
        Kind::Number if to.is_number() => {
            let number = Value::Numeric(Numeric::parse(piece.0)?);
            cast::value(number, &Type::Numeric, to, row.context())
        }
        other => Err(bad_value(format!(
            "cannot cast jsonb {} to type {to}; take it out as text with ->>, and cast that",
            other.name()
        ))),
    }
}
