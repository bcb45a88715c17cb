//! What SQL's own syntax needs: `ARRAY`, `ROW`, `COALESCE`, `ANY` and the like.
//!
//! The planner has already given the arguments of each one type, and says what each returns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, BooleanArray, new_null_array};
use arrow::compute::kernels::cmp;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_null, nullif, or_kleene};
use arrow::datatypes::{Float32Type, Float64Type};

use crate::{Call, Error, Registry, Result, Row, State, Type, Value, key};

pub(crate) fn register(all: &mut Registry) {
    all.columns("key of(any) -> bytea", |call| {
        Ok(keys(&call.arguments[0], &call.types[0]))
    });
    all.row("array of(any...) -> any", |row| {
        Ok(Value::Array(values(row)))
    })
    .with_nulls();
    all.row("record of(any...) -> any", |row| {
        Ok(Value::Record(values(row)))
    })
    .with_nulls();
    all.columns("field of(any, int4) -> any", field);
    all.row("nulls in(any) -> int4", |row| match row.value(0) {
        Value::Record(cells) => {
            Ok((cells.iter().filter(|cell| cell.is_null()).count() as i64).into())
        }
        _ => Ok(Value::Null),
    });
    all.columns("coalesce of(any...) -> any", |call| {
        choose(call, |best, _| Ok(is_null(best)?))
    });
    all.columns("greatest of(any...) -> any", |call| extreme(call, true));
    all.columns("least of(any...) -> any", |call| extreme(call, false));
    all.columns("nullif of(any, any) -> any", |call| {
        let [value, other] = [call.column(0)?, call.column(1)?];
        let is_equal = cmp::eq(
            &comparable(&value, call.returns)?,
            &comparable(&other, call.returns)?,
        )?;
        Ok(nullif(&value, &is_equal)?)
    });
    all.row(
        "quantified comparison(any, any, text, bool) -> bool",
        quantified,
    )
    .with_nulls();
    all.row("grouping of(any...) -> int4", |_| {
        Err(Error::new(
            State::Unsupported,
            "grouping needs a GROUP BY in its query",
        ))
    })
    .with_nulls();
    for name in ["locf", "interpolate"] {
        all.row(&format!("{name} gaps(any...) -> any"), move |_| {
            let message = format!("{name} needs time_bucket_gapfill in the GROUP BY of its query");
            Err(Error::new(State::Unsupported, message))
        })
        .with_nulls();
    }
}

fn values(row: &Row) -> Vec<Value> {
    (0..row.count()).map(|index| row.value(index)).collect()
}

fn keys(cells: &ArrayRef, kind: &Type) -> ArrayRef {
    let keys = (0..cells.len()).map(|row| {
        let value = Value::at(cells, row, kind);
        (!value.is_null()).then(|| key::of(&value, kind))
    });
    Arc::new(keys.collect::<BinaryArray>())
}

/// Cells that Arrow compares as SQL does.
fn comparable(cells: &ArrayRef, kind: &Type) -> Result<ArrayRef> {
    Ok(match kind {
        Type::Float4 => Arc::new(cells.as_primitive::<Float32Type>().unary::<_, Float32Type>(
            |number| {
                if number.is_nan() {
                    f32::NAN
                } else {
                    number + 0.0
                }
            },
        )),
        Type::Float8 => Arc::new(cells.as_primitive::<Float64Type>().unary::<_, Float64Type>(
            |number| {
                if number.is_nan() {
                    f64::NAN
                } else {
                    number + 0.0
                }
            },
        )),
        _ if key::is_needed(kind)? => keys(cells, kind),
        _ => cells.clone(),
    })
}

fn field(call: &Call) -> Result<ArrayRef> {
    let Some(Value::Int(index)) = call.constant(1) else {
        unreachable!("a field's position is a constant");
    };
    let records = call.column(0)?;
    if records.null_count() == records.len() {
        return Ok(new_null_array(&call.returns.arrow(), call.rows));
    }
    Ok(nullif(
        records.as_struct().column(index as usize),
        &is_null(&records)?,
    )?)
}

/// Goes through the arguments, and takes each one's cell where `replaces` says so.
fn choose(
    call: &Call,
    replaces: impl Fn(&ArrayRef, &ArrayRef) -> Result<BooleanArray>,
) -> Result<ArrayRef> {
    let mut best = call.column(0)?;
    for index in 1..call.arguments.len() {
        let next = call.column(index)?;
        best = zip(&replaces(&best, &next)?, &next, &best)?;
    }
    Ok(best)
}

fn extreme(call: &Call, is_greatest: bool) -> Result<ArrayRef> {
    choose(call, |best, next| {
        let [best, next] = [
            comparable(best, call.returns)?,
            comparable(next, call.returns)?,
        ];
        let beats = if is_greatest {
            cmp::gt(&next, &best)?
        } else {
            cmp::lt(&next, &best)?
        };
        Ok(or_kleene(&beats, &is_null(&best)?)?)
    })
}

/// Takes a value, an array, a comparison, and whether all the elements must pass.
fn quantified(row: &Row) -> Result<Value> {
    let Value::Array(elements) = row.value(1) else {
        return Ok(Value::Null);
    };
    let needs_all = row.bool(3);
    let value = key::of(&row.value(0), row.kind(0));
    let mut is_unknown = false;
    for element in elements {
        if row.is_null(0) || element.is_null() {
            is_unknown = true;
            continue;
        }
        let order = value.cmp(&key::of(&element, row.kind(0)));
        let passes = match row.text(2) {
            "=" => order.is_eq(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            _ => order.is_ne(),
        };
        if passes != needs_all {
            return Ok(passes.into());
        }
    }
    Ok((!is_unknown).then_some(needs_all).into())
}
