//! `unnest`, `generate_subscripts`, and `generate_series` of numbers.

use std::iter::successors;

use crate::{Error, Numeric, Registry, Result, Row, Rows, State, Value};

pub(super) fn register(all: &mut Registry) {
    all.set("unnest(anyarray) -> anyelement", |row| {
        Ok(Box::new(row.array(0).into_iter().map(Ok)))
    });
    all.set(
        "generate_subscripts(anyarray, int4, bool = false) -> int4",
        subscripts,
    );
    all.set("generate_series(int4, int4, int4 = 1) -> int4", integers);
    all.set("generate_series(int8, int8, int8 = 1) -> int8", integers);
    all.set(
        "generate_series(numeric, numeric, numeric = 1) -> numeric",
        numerics,
    );
}

fn subscripts(row: &Row) -> Result<Rows> {
    let length = match row.int(1) {
        1 => row.array(0).len() as i64,
        _ => 0,
    };
    let positions = (1..=length).map(|position| Ok(Value::Int(position)));
    if row.bool(2) {
        return Ok(Box::new(positions.rev()));
    }
    Ok(Box::new(positions))
}

fn integers(row: &Row) -> Result<Rows> {
    let [first, last, step] = [row.int(0), row.int(1), row.int(2)];
    if step == 0 {
        return Err(zero_step());
    }
    let past_last = step.cmp(&0);
    let numbers = successors(Some(first), move |number| number.checked_add(step))
        .take_while(move |number| number.cmp(&last) != past_last);
    Ok(Box::new(numbers.map(|number| Ok(Value::Int(number)))))
}

fn numerics(row: &Row) -> Result<Rows> {
    let [first, last, step] = [row.numeric(0), row.numeric(1), row.numeric(2)];
    for (name, number) in [
        ("start value", &first),
        ("stop value", &last),
        ("step size", &step),
    ] {
        if !number.is_finite() {
            let message = format!("{name} cannot be {number} in generate_series");
            return Err(Error::new(State::BadValue, message));
        }
    }
    if step.is_zero() {
        return Err(zero_step());
    }
    let past_last = step.cmp(&Numeric::from(0_i64));
    let next = move |number: &Result<Numeric>| Some(number.as_ref().ok()?.plus(&step));
    let numbers = successors(Some(Ok(first)), next).take_while(move |number| match number {
        Ok(number) => number.cmp(&last) != past_last,
        Err(_) => true,
    });
    Ok(Box::new(numbers.map(|number| number.map(Value::Numeric))))
}

fn zero_step() -> Error {
    Error::new(
        State::BadValue,
        "step size cannot equal zero in generate_series",
    )
}
