//! Which types become which, and how.
//!
//! A family of functions registers each of its casts as a form of [`NAME`]. Casts to and from text,
//! and those of arrays, are worked out here.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray};
use arrow::datatypes::Field;
use weir_model::time::Zone;

use crate::{Call, Context, Error, Registry, Result, State, Type, Value, registry, text};

pub const NAME: &str = "cast to";
/// Takes any value, and casts it to the type that the call returns.
pub const ANY: &str = "cast any";

pub(crate) fn register(all: &mut Registry) {
    all.columns("cast any(any) -> any", |call| {
        array(
            &call.arguments[0],
            &call.types[0],
            call.returns,
            call.context,
        )
    });
}

/// Numbers become wider unasked, and dates become times.
fn rank(kind: &Type) -> Option<(char, u8)> {
    Some(match kind {
        Type::Int2 => ('n', 1),
        Type::Int4 => ('n', 2),
        Type::Int8 | Type::Unsigned => ('n', 3),
        Type::Whole => ('n', 4),
        Type::Numeric => ('n', 5),
        Type::Float4 => ('n', 6),
        Type::Float8 => ('n', 7),
        Type::Date => ('t', 1),
        Type::Timestamp => ('t', 2),
        Type::TimestampTz(_) => ('t', 3),
        _ => return None,
    })
}

/// Whether PostgreSQL makes this cast without being asked.
pub fn is_implicit(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (_, Type::Unsigned) => false,
        (Type::Unknown, _) | (Type::Time, Type::Interval) => true,
        (Type::Oid, Type::Reg(_)) | (Type::Reg(_), Type::Oid) => true,
        (_, Type::Oid | Type::Reg(_)) if from.is_integer() => true,
        (Type::Text, Type::Reg(crate::Object::Table)) => true,
        (Type::Array(from), Type::Array(to)) => is_implicit(from, to),
        (Type::Record(from), Type::Record(to)) => {
            let mut pairs = from.iter().zip(to.iter());
            from.len() == to.len() && pairs.all(|((_, from), (_, to))| is_implicit(from, to))
        }
        _ => {
            matches!((rank(from), rank(to)), (Some(from), Some(to)) if from.0 == to.0 && from <= to)
        }
    }
}

/// Casts that are made only where PostgreSQL would find no function at all.
pub(crate) fn is_lenient(from: &Type, to: &Type) -> bool {
    is_implicit(from, to)
        || matches!(
            (from, to),
            (
                Type::Int8 | Type::Unsigned | Type::Whole,
                Type::Int4 | Type::Int8
            ) | (Type::Text, Type::Json | Type::Jsonb)
        )
}

pub fn check(from: &Type, to: &Type) -> Result<()> {
    let exists = match (from, to) {
        _ if is_implicit(from, to) => true,
        (Type::Array(from), Type::Array(to)) => return check(from, to),
        (_, Type::Record(_)) => false,
        (Type::Text, _) | (_, Type::Text) | (Type::Reg(_), Type::Int4 | Type::Int8) => true,
        _ => registry().cast(from, to).is_some() || registry().cast(&widened(from), to).is_some(),
    };
    if exists {
        return Ok(());
    }
    Err(Error::new(
        State::CannotCast,
        format!("cannot cast type {from} to {to}"),
    ))
}

/// The type that two values take in `CASE`, `UNION` or an array. A time's own zone wins over the session's.
pub fn common(one: &Type, other: &Type, session: Zone) -> Option<Type> {
    Some(match (one, other) {
        _ if one == other => one.clone(),
        (Type::Unknown, known) | (known, Type::Unknown) => known.clone(),
        (Type::TimestampTz(zone), Type::TimestampTz(_)) if *zone != session => one.clone(),
        (Type::Unsigned, signed) | (signed, Type::Unsigned) if signed.is_integer() => Type::Whole,
        (Type::Array(one), Type::Array(other)) => Type::array(common(one, other, session)?),
        (Type::Record(one), Type::Record(other)) if one.len() == other.len() => {
            let pairs = one.iter().zip(other.iter());
            let fields = pairs.map(|((name, one), (_, other))| {
                Some((name.clone(), common(one, other, session)?))
            });
            Type::Record(fields.collect::<Option<_>>()?)
        }
        (Type::Time, Type::Interval) | (Type::Interval, Type::Time) => return None,
        _ if is_implicit(one, other) => other.clone(),
        _ if is_implicit(other, one) => one.clone(),
        _ => return None,
    })
}

/// These are cast by way of another type, unless they have a cast of their own.
fn widened(kind: &Type) -> Type {
    match kind {
        Type::Whole | Type::Unsigned => Type::Numeric,
        other => other.clone(),
    }
}

/// Makes a cast that [`check`] allows.
pub fn array(cells: &ArrayRef, from: &Type, to: &Type, context: &Context) -> Result<ArrayRef> {
    let call = Call {
        arguments: std::slice::from_ref(cells),
        types: std::slice::from_ref(from),
        returns: to,
        rows: cells.len(),
        zone: from.zone().or(to.zone()).unwrap_or(context.zone),
        context,
    };
    if let Some(function) = registry().cast(from, to) {
        return call.run(function);
    }
    match (from, to) {
        (Type::Unknown, Type::Text) => Ok(cells.clone()),
        _ if from == to => Ok(cells.clone()),
        (Type::Bool, Type::Text) => call.each_row(false, &|row| Ok(row.bool(0).to_string().into())),
        (_, Type::Text) => call.each_row(false, &|row| {
            Ok(text::printed(&row.value(0), from, context).into())
        }),
        (Type::Unknown | Type::Text, _) => {
            call.each_row(false, &|row| text::parse(row.text(0), to, context))
        }
        (Type::Array(from), Type::Array(to)) => {
            let lists = compact(cells)?;
            let lists = lists.as_list::<i32>();
            let field = Arc::new(Field::new_list_field(to.arrow(), true));
            let elements = array(lists.values(), from, to, context)?;
            let nulls = arrow::array::Array::nulls(lists).cloned();
            Ok(Arc::new(ListArray::try_new(
                field,
                lists.offsets().clone(),
                elements,
                nulls,
            )?))
        }
        (Type::Record(from), Type::Record(to)) => call.each_row(false, &|row| {
            let Value::Record(cells) = row.value(0) else {
                unreachable!("it is a record");
            };
            let pairs = cells.into_iter().zip(from.iter().zip(to.iter()));
            let cells = pairs.map(|(cell, ((_, from), (_, to)))| value(cell, from, to, context));
            Ok(Value::Record(cells.collect::<Result<_>>()?))
        }),
        (Type::Whole | Type::Unsigned, _) if registry().cast(&Type::Numeric, to).is_some() => {
            let numerics = array(cells, from, &Type::Numeric, context)?;
            array(&numerics, &Type::Numeric, to, context)
        }
        // The rest have the same `Value`: whole numbers, OIDs, and times in another zone.
        _ => call.each_row(false, &|row| Ok(row.value(0))),
    }
}

/// Leaves out the elements of rows that were filtered away, since casting those could fail.
fn compact(lists: &ArrayRef) -> Result<ArrayRef> {
    let rows = arrow::array::UInt32Array::from_iter_values(0..lists.len() as u32);
    Ok(arrow::compute::take(lists, &rows, None)?)
}

pub fn value(cell: Value, from: &Type, to: &Type, context: &Context) -> Result<Value> {
    let cells = array(&crate::array_of(vec![cell], from)?, from, to, context)?;
    Ok(Value::at(&cells, 0, to))
}
