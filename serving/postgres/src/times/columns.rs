//! Loops over whole columns, whose bodies may keep what they learn from one row for the next.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{concat, partition};

use crate::{Call, Result, Type, Value};

/// Where the time stands among the arguments of `date_trunc`, `extract`, `timezone` and their like.
pub(super) const TIME: usize = 1;
/// Arguments after so many may be NULL without the result being so.
const REQUIRED: usize = 3;

pub(super) fn mapped<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    cells: &ArrayRef,
    returns: &Type,
    mut body: impl FnMut(I::Native) -> Result<O::Native>,
) -> Result<ArrayRef> {
    let values = cells.as_primitive::<I>().values();
    filled::<O>(values.len(), cells.nulls().cloned(), returns, |row| {
        body(values[row])
    })
}

pub(super) fn zipped<L: ArrowPrimitiveType, R: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    call: &Call,
    mut body: impl FnMut(L::Native, R::Native) -> Result<O::Native>,
) -> Result<ArrayRef> {
    let left = call.column(0)?;
    let right = call.column(1)?;
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    let left = left.as_primitive::<L>().values();
    let right = right.as_primitive::<R>().values();
    filled::<O>(call.rows, nulls, call.returns, |row| {
        body(left[row], right[row])
    })
}

fn filled<O: ArrowPrimitiveType>(
    rows: usize,
    nulls: Option<NullBuffer>,
    returns: &Type,
    mut body: impl FnMut(usize) -> Result<O::Native>,
) -> Result<ArrayRef> {
    let mut results = vec![O::Native::default(); rows];
    for (row, result) in results.iter_mut().enumerate() {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            *result = body(row)?;
        }
    }
    let results = PrimitiveArray::<O>::new(results.into(), nulls);
    Ok(Arc::new(results.with_data_type(returns.arrow())))
}

/// Calls `body` once for each run of rows that differ only in their time, with the arguments of the
/// run's first row and all of its times. A constant unit, width or zone is so read only once.
pub(super) fn in_runs(
    call: &Call,
    body: impl Fn(&[Value], &ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let times = call.column(TIME)?;
    let of_run = |run: Range<usize>| {
        let times = times.slice(run.start, run.len());
        let typed = call.arguments.iter().zip(call.types);
        let arguments: Vec<Value> = typed
            .map(|(cells, kind)| Value::at(cells, run.start.min(cells.len() - 1), kind))
            .collect();
        let mut required = arguments.iter().take(REQUIRED).enumerate();
        let lacks_one = required.any(|(index, value)| index != TIME && value.is_null());
        if lacks_one || times.null_count() == times.len() {
            return Ok(new_null_array(&call.returns.arrow(), times.len()));
        }
        body(&arguments, &times)
    };
    if call.rows == 0 {
        return Ok(new_null_array(&call.returns.arrow(), 0));
    }
    let mut varying = call.arguments.to_vec();
    varying.remove(TIME);
    varying.retain(|cells| cells.len() > 1);
    if varying.is_empty() {
        return of_run(0..call.rows);
    }
    let runs = partition(&varying)?.ranges().into_iter().map(of_run);
    let runs = runs.collect::<Result<Vec<_>>>()?;
    let runs: Vec<&dyn Array> = runs.iter().map(AsRef::as_ref).collect();
    Ok(concat(&runs)?)
}

/// An argument that [`in_runs`] has found not to be NULL.
pub(super) fn text(argument: &Value) -> &str {
    match argument {
        Value::Text(text) => text,
        other => unreachable!("{other:?} is not text"),
    }
}
