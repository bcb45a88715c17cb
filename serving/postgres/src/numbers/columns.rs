//! Loops that run an operation on whole columns of numbers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, PrimitiveArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowNativeType, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    UInt64Type,
};

use super::Numeric;
use super::fault::Outcome;
use crate::{Call, Error, Function, Registry, Result, State};

/// The host is asked whether to go on after so many `numeric` rows, and after each long one.
const CHECK_ROWS: usize = 256;
const LONG_BYTES: usize = 128;

/// What a column of numbers holds, for all types but `numeric`.
pub(super) trait Native: ArrowNativeType {
    type Arrow: ArrowPrimitiveType<Native = Self>;
    /// In a signature.
    const NAME: &'static str;
}

macro_rules! natives {
    ($($native:ty: $arrow:ty, $name:literal;)*) => {$(
        impl Native for $native {
            type Arrow = $arrow;
            const NAME: &'static str = $name;
        }
    )*};
}

natives! {
    i16: Int16Type, "int2";
    i32: Int32Type, "int4";
    i64: Int64Type, "int8";
    u64: UInt64Type, "unsigned";
    i128: Decimal128Type, "whole";
    f32: Float32Type, "float4";
    f64: Float64Type, "float8";
}

pub(super) fn unary<'a, A: Native, O: Native>(
    all: &'a mut Registry,
    name: &str,
    operation: impl Fn(A) -> Outcome<O> + Send + Sync + 'static,
) -> &'a mut Function {
    let signature = format!("{name}({}) -> {}", A::NAME, O::NAME);
    all.columns(&signature, move |call| map(call, &operation))
}

pub(super) fn binary<'a, A: Native, B: Native, O: Native>(
    all: &'a mut Registry,
    name: &str,
    operation: impl Fn(A, B) -> Outcome<O> + Send + Sync + 'static,
) -> &'a mut Function {
    let signature = format!("{name}({}, {}) -> {}", A::NAME, B::NAME, O::NAME);
    all.columns(&signature, move |call| {
        let rights = cells::<B>(&call.arguments[1]);
        if let [right] = *rights {
            return map(call, |left: A| operation(left, right));
        }
        let lefts = cells::<A>(&call.arguments[0]);
        if let [left] = *lefts {
            return fill(call, rights.iter(), |right| operation(left, *right));
        }
        let pairs = lefts.iter().zip(rights);
        fill(call, pairs, |(left, right)| operation(*left, *right))
    })
}

/// Runs on the first argument.
pub(super) fn map<A: Native, O: Native>(
    call: &Call,
    operation: impl Fn(A) -> Outcome<O>,
) -> Result<ArrayRef> {
    let column = call.column(0)?;
    fill(call, cells::<A>(&column).iter(), |cell| operation(*cell))
}

/// The first pass ignores NULLs and does not stop, so that it can be vectorised.
fn fill<I, O: Native>(
    call: &Call,
    inputs: impl Iterator<Item = I> + Clone,
    operation: impl Fn(I) -> Outcome<O>,
) -> Result<ArrayRef> {
    let mut results = vec![O::default(); call.rows];
    let mut has_fault = false;
    for (result, input) in results.iter_mut().zip(inputs.clone()) {
        let outcome = operation(input);
        has_fault |= outcome.is_err();
        *result = outcome.unwrap_or_default();
    }
    let nulls = nulls(call);
    if has_fault {
        for (_, input) in inputs.enumerate().filter(|(row, _)| is_valid(&nulls, *row)) {
            operation(input).map_err(|fault| fault.error(call.returns))?;
        }
    }
    Ok(finish(call, results, nulls))
}

pub(super) fn unary_numeric<'a>(
    all: &'a mut Registry,
    name: &str,
    operation: impl Fn(&Numeric) -> Result<Numeric> + Send + Sync + 'static,
) -> &'a mut Function {
    all.columns(&format!("{name}(numeric) -> numeric"), move |call| {
        let number = numeric_reader(call, 0);
        numerics(call, |row| operation(&number(row)))
    })
}

pub(super) fn binary_numeric<'a>(
    all: &'a mut Registry,
    name: &str,
    operation: impl Fn(&Numeric, &Numeric) -> Result<Numeric> + Send + Sync + 'static,
) -> &'a mut Function {
    let signature = format!("{name}(numeric, numeric) -> numeric");
    all.columns(&signature, move |call| {
        let left = numeric_reader(call, 0);
        let right = numeric_reader(call, 1);
        numerics(call, |row| operation(&left(row), &right(row)))
    })
}

/// Gives an argument's cell for a row, also if the argument is a constant.
pub(super) fn reader<A: Native>(call: &Call, argument: usize) -> impl Fn(usize) -> A {
    let column = cells::<A>(&call.arguments[argument]);
    move |row: usize| column[row.min(column.len() - 1)]
}

pub(super) fn numeric_reader(call: &Call, argument: usize) -> impl Fn(usize) -> Numeric {
    let column = call.arguments[argument].as_binary::<i32>();
    move |row: usize| Numeric::read(column.value(row.min(column.len() - 1)))
}

/// Calls `result_at` for each row that has no NULL argument.
pub(super) fn numerics(
    call: &Call,
    result_at: impl Fn(usize) -> Result<Numeric>,
) -> Result<ArrayRef> {
    let nulls = nulls(call);
    let mut bytes = Vec::with_capacity(call.rows * (1 + size_of::<i64>()));
    let mut offsets = Vec::with_capacity(call.rows + 1);
    offsets.push(0i32);
    for row in 0..call.rows {
        let start = bytes.len();
        if is_valid(&nulls, row) {
            result_at(row)?.write(&mut bytes);
        }
        if bytes.len() - start > LONG_BYTES || (row + 1).is_multiple_of(CHECK_ROWS) {
            call.context.host.reserve(bytes.capacity())?;
        }
        let Ok(end) = i32::try_from(bytes.len()) else {
            let message = "the numbers of a few rows pass 2 GiB; make shorter ones";
            return Err(Error::new(State::TooMuch, message));
        };
        offsets.push(end);
    }
    let offsets = OffsetBuffer::new(offsets.into());
    Ok(Arc::new(BinaryArray::new(offsets, bytes.into(), nulls)))
}

/// The same, for results of the other types.
pub(super) fn natives<O: Native>(
    call: &Call,
    result_at: impl Fn(usize) -> Result<O>,
) -> Result<ArrayRef> {
    let nulls = nulls(call);
    let mut results = vec![O::default(); call.rows];
    for (row, result) in results.iter_mut().enumerate() {
        if is_valid(&nulls, row) {
            *result = result_at(row)?;
        }
        if (row + 1).is_multiple_of(CHECK_ROWS) {
            call.context.host.reserve(call.rows * size_of::<O>())?;
        }
    }
    Ok(finish(call, results, nulls))
}

fn cells<A: Native>(column: &ArrayRef) -> &[A] {
    column.as_primitive::<A::Arrow>().values()
}

fn finish<O: Native>(call: &Call, results: Vec<O>, nulls: Option<NullBuffer>) -> ArrayRef {
    let column = PrimitiveArray::<O::Arrow>::new(results.into(), nulls);
    Arc::new(column.with_data_type(call.returns.arrow()))
}

/// The rows in which any argument is NULL.
fn nulls(call: &Call) -> Option<NullBuffer> {
    let mut nulls: Option<NullBuffer> = None;
    for argument in call.arguments {
        if argument.len() == call.rows {
            nulls = NullBuffer::union(nulls.as_ref(), argument.nulls());
        } else if argument.is_null(0) {
            return Some(NullBuffer::new_null(call.rows));
        }
    }
    nulls
}

fn is_valid(nulls: &Option<NullBuffer>, row: usize) -> bool {
    nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
}
