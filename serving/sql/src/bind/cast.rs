//! Binds casts, with the lengths and precisions in their types.

use sqlparser::ast::{self, ArrayElemTypeDef, DataType};
use weir_postgres::Type;

use super::scope::Scope;
use super::{Binder, unsupported};
use crate::expr::Typed;
use crate::fault::{BAD_VALUE, Fault, NO_OBJECT, Result};

/// The most bits of precision that `float(p)` takes as `real`.
const REAL_BITS: i32 = 24;

/// A type as it was written, like `numeric(10, 2)[]`.
pub struct TypeName {
    pub name: String,
    modifiers: Vec<Option<i32>>,
    is_array: bool,
}

impl TypeName {
    pub fn of(data_type: &DataType) -> TypeName {
        if let DataType::Array(
            ArrayElemTypeDef::SquareBracket(element, _) | ArrayElemTypeDef::Qualified(element, _),
        ) = data_type
        {
            return TypeName {
                is_array: true,
                ..TypeName::of(element)
            };
        }
        let written = data_type.to_string().to_ascii_lowercase();
        let (before, rest) = written.split_once('(').unwrap_or((&written, ")"));
        let (modifiers, after) = rest.split_once(')').unwrap_or((rest, ""));
        let whole = format!("{before}{after}");
        let name = match whole.replace('"', "").trim_start_matches("pg_catalog.") {
            // With quotes or a schema, it is the catalog's type of one byte.
            "char" if whole != "char" => "\"char\"".to_owned(),
            other => other.to_owned(),
        };
        let modifiers = modifiers.split(',').filter(|part| !part.is_empty());
        TypeName {
            name,
            modifiers: modifiers.map(|part| part.trim().parse().ok()).collect(),
            is_array: false,
        }
    }
}

impl Binder<'_> {
    pub(super) fn cast(
        &mut self,
        value: &ast::Expr,
        data_type: &DataType,
        scope: &Scope,
    ) -> Result<Typed> {
        let written = TypeName::of(data_type);
        let kind = match (written.name.as_str(), &written.modifiers[..]) {
            ("float", [Some(1..=REAL_BITS)]) => Type::Float4,
            ("double", []) => Type::Float8,
            ("char" | "character" | "bpchar", _) => {
                return Err(unsupported(format_args!(
                    "use text, since {data_type}, which pads with spaces,"
                )));
            }
            (name, _) => Type::named(name, self.session.zone).ok_or_else(|| {
                Fault::new(
                    NO_OBJECT,
                    format!("type {name:?} does not exist in Weir; pg_type lists those that do"),
                )
            })?,
        };
        if written.is_array {
            if !written.modifiers.is_empty() {
                return Err(unsupported(format_args!(
                    "an array of a type with a size, as in {data_type},"
                )));
            }
            if let ast::Expr::Array(array) = value {
                return self.array(&array.elem, Some(&kind), scope);
            }
            let value = self.expr(value, scope)?;
            return self.cast_in_own_zone(value, Type::array(kind));
        }
        let value = self.expr(value, scope)?;
        let value = self.cast_in_own_zone(value, kind.clone())?;
        let (function, sizes) = match (&kind, written.name.as_str(), &written.modifiers[..]) {
            (_, "\"char\"", _) => ("left", vec![1]),
            (_, _, []) | (_, "float", [Some(1..=53)]) => return Ok(value),
            (Type::Text, "varchar" | "character varying", [Some(length @ 1..)]) => {
                ("left", vec![*length])
            }
            (Type::Numeric, _, [Some(digits)]) => ("fit numeric", vec![*digits, 0]),
            (Type::Numeric, _, [Some(digits), Some(scale)]) => {
                ("fit numeric", vec![*digits, *scale])
            }
            (
                Type::Time | Type::Timestamp | Type::TimestampTz(_) | Type::Interval,
                _,
                [Some(digits)],
            ) => ("fit time", vec![*digits]),
            _ => {
                return Err(Fault::new(
                    BAD_VALUE,
                    format!("{data_type} has a size that the type does not take"),
                ));
            }
        };
        let sizes = sizes.into_iter().map(Typed::int);
        self.exprs
            .call(function, [value].into_iter().chain(sizes).collect())
    }

    fn cast_in_own_zone(&self, value: Typed, kind: Type) -> Result<Typed> {
        let kind = value
            .kind
            .zone()
            .map_or(kind.clone(), |zone| kind.in_zone(zone));
        self.exprs.cast(value, &kind)
    }
}
