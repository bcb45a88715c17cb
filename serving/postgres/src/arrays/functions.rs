//! Operators and functions of arrays. Elements are compared by their keys.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array};
use arrow::compute::take;
use arrow::datatypes::Int32Type;

use super::{own_bounds, several_dimensions};
use crate::{Call, Error, Registry, Result, Row, State, Type, Value, key, text};

/// As in PostgreSQL.
const MAX_ELEMENTS: usize = (1 << 27) - 1;

type Body = fn(&Row) -> Result<Value>;

pub(super) fn register(all: &mut Registry) {
    all.columns("subscript of(anyarray, int4) -> anyelement", subscript);
    all.row("slice of(anyarray, int4, int4) -> anyarray", slice);
    all.row("trim_array(anyarray, int4) -> anyarray", trim);
    all.row("array_to_string(anyarray, text) -> text", to_string);
    register_sizes(all);

    all.row("@>(anyarray, anyarray) -> bool", |row| contains(row, 0, 1));
    all.row("<@(anyarray, anyarray) -> bool", |row| contains(row, 1, 0));
    all.row("&&(anyarray, anyarray) -> bool", |row| {
        Ok(found_in(row, 0, 1)?.contains(&true).into())
    });

    let taking_nulls: [(&str, Body); 14] = [
        ("||(anyarray, anyarray) -> anyarray", concatenate),
        ("||(anyarray, anyelement) -> anyarray", append),
        ("||(anyelement, anyarray) -> anyarray", prepend),
        ("array_cat(anyarray, anyarray) -> anyarray", concatenate),
        ("array_append(anyarray, anyelement) -> anyarray", append),
        ("array_prepend(anyelement, anyarray) -> anyarray", prepend),
        ("array_position(anyarray, anyelement) -> int4", position),
        (
            "array_position(anyarray, anyelement, int4) -> int4",
            position,
        ),
        ("array_positions(anyarray, anyelement) -> int4[]", positions),
        ("array_remove(anyarray, anyelement) -> anyarray", remove),
        (
            "array_replace(anyarray, anyelement, anyelement) -> anyarray",
            replace,
        ),
        ("array_to_string(anyarray, text, text) -> text", to_string),
        ("array_fill(anyelement, int4[]) -> anyarray", fill),
        ("array_fill(anyelement, int4[], int4[]) -> anyarray", fill),
    ];
    for (signature, body) in taking_nulls {
        all.row(signature, body).with_nulls();
    }
}

fn register_sizes(all: &mut Registry) {
    all.row("cardinality(anyarray) -> int4", |row| {
        Ok(length(row).unwrap_or(0).into())
    });
    all.row("array_ndims(anyarray) -> int4", |row| {
        Ok(length(row).and(Some(1_i64)).into())
    });
    all.row("array_dims(anyarray) -> text", |row| {
        Ok(length(row).map(|last| format!("[1:{last}]")).into())
    });
    all.row("array_lower(anyarray, int4) -> int4", |row| {
        Ok(length(row).and((row.int(1) == 1).then_some(1_i64)).into())
    });
    for name in ["array_length", "array_upper"] {
        all.row(&format!("{name}(anyarray, int4) -> int4"), |row| {
            Ok(length(row).filter(|_| row.int(1) == 1).into())
        });
    }
}

/// An empty array has no dimension, and so no length.
fn length(row: &Row) -> Option<i64> {
    let length = row.array(0).len() as i64;
    (length > 0).then_some(length)
}

/// Reads no other element, or a walk through an array would take the square of its length.
fn subscript(call: &Call) -> Result<ArrayRef> {
    let lists = call.arguments[0].as_list::<i32>();
    let positions = call.column(1)?;
    let positions = positions.as_primitive::<Int32Type>().iter().enumerate();
    let indexes = positions.map(|(row, position)| {
        let list = if lists.len() == 1 { 0 } else { row };
        let position = position?;
        let exists = lists.is_valid(list) && (1..=lists.value_length(list)).contains(&position);
        exists.then(|| lists.value_offsets()[list] + (position - 1))
    });
    let indexes: Int32Array = indexes.collect();
    Ok(take(lists.values(), &indexes, None)?)
}

fn slice(row: &Row) -> Result<Value> {
    let before = row.int(1).max(1) as usize - 1;
    let last = row.int(2).max(0) as usize;
    let kept = row.array(0).into_iter().take(last).skip(before);
    Ok(Value::Array(kept.collect()))
}

fn trim(row: &Row) -> Result<Value> {
    let mut elements = row.array(0);
    let length = elements.len();
    if !(0..=length as i64).contains(&row.int(1)) {
        let message = format!("number of elements to trim must be between 0 and {length}");
        return Err(Error::new(State::BadSubscript, message));
    }
    elements.truncate(length - row.int(1) as usize);
    Ok(Value::Array(elements))
}

/// NULL has none.
fn elements(row: &Row, argument: usize) -> Vec<Value> {
    match row.value(argument) {
        Value::Array(elements) => elements,
        _ => Vec::new(),
    }
}

fn element_type<'a>(row: &Row<'a>) -> &'a Type {
    row.kind(0).element().expect("it is an array")
}

fn concatenate(row: &Row) -> Result<Value> {
    if row.is_null(0) && row.is_null(1) {
        return Ok(Value::Null);
    }
    let mut joined = elements(row, 0);
    joined.extend(elements(row, 1));
    Ok(Value::Array(joined))
}

fn append(row: &Row) -> Result<Value> {
    let mut joined = elements(row, 0);
    joined.push(row.value(1));
    Ok(Value::Array(joined))
}

fn prepend(row: &Row) -> Result<Value> {
    let mut joined = elements(row, 1);
    joined.insert(0, row.value(0));
    Ok(Value::Array(joined))
}

fn contains(row: &Row, whole: usize, part: usize) -> Result<Value> {
    Ok((!found_in(row, whole, part)?.contains(&false)).into())
}

/// For each element of the argument `part`, whether `whole` has it. NULL is never found.
fn found_in(row: &Row, whole: usize, part: usize) -> Result<Vec<bool>> {
    let kind = element_type(row);
    key::is_needed(kind)?;
    let [whole, part] = [row.array(whole), row.array(part)];
    let known: HashSet<_> = whole.iter().map(|element| key::of(element, kind)).collect();
    let is_found = |element: &Value| !element.is_null() && known.contains(&key::of(element, kind));
    Ok(part.iter().map(is_found).collect())
}

/// The first argument's elements, each with whether it is the second argument. NULL is NULL here.
fn marked(row: &Row) -> Result<Vec<(Value, bool)>> {
    let kind = element_type(row);
    key::is_needed(kind)?;
    let wanted = key::of(&row.value(1), kind);
    let marked = elements(row, 0).into_iter().map(|element| {
        let is_wanted = key::of(&element, kind) == wanted;
        (element, is_wanted)
    });
    Ok(marked.collect())
}

/// Where the second argument stands in the first.
fn matching(row: &Row) -> Result<Vec<i64>> {
    let numbered = marked(row)?.into_iter().zip(1..);
    let found = numbered.filter_map(|((_, is_wanted), position)| is_wanted.then_some(position));
    Ok(found.collect())
}

fn array_unless_null(row: &Row, elements: impl Iterator<Item = Value>) -> Value {
    if row.is_null(0) {
        return Value::Null;
    }
    Value::Array(elements.collect())
}

fn position(row: &Row) -> Result<Value> {
    let found = matching(row)?;
    if elements(row, 0).is_empty() || (row.is_null(1) && found.is_empty()) {
        return Ok(Value::Null);
    }
    let start = match row.count() {
        2 => 1,
        _ if row.is_null(2) => {
            let message = "initial position must not be null in array_position";
            return Err(Error::new(State::NullNotAllowed, message));
        }
        _ => row.int(2),
    };
    Ok(found.into_iter().find(|found| *found >= start).into())
}

fn positions(row: &Row) -> Result<Value> {
    let found = matching(row)?.into_iter().map(Value::Int);
    Ok(array_unless_null(row, found))
}

fn remove(row: &Row) -> Result<Value> {
    let marked = marked(row)?.into_iter();
    let kept = marked.filter_map(|(element, is_wanted)| (!is_wanted).then_some(element));
    Ok(array_unless_null(row, kept))
}

fn replace(row: &Row) -> Result<Value> {
    let marked = marked(row)?;
    let new = row.value(2);
    let count = marked.iter().filter(|(_, is_wanted)| *is_wanted).count();
    row.reserve(count.saturating_mul(new.bytes()))?;
    let replaced = marked
        .into_iter()
        .map(|(element, is_wanted)| if is_wanted { new.clone() } else { element });
    Ok(array_unless_null(row, replaced))
}

fn to_string(row: &Row) -> Result<Value> {
    if row.is_null(0) || row.is_null(1) {
        return Ok(Value::Null);
    }
    let elements = row.array(0);
    let separator = row.text(1);
    let for_null = (row.count() > 2 && !row.is_null(2)).then(|| row.text(2));
    let added = separator.len() + for_null.map_or(0, str::len);
    row.reserve(elements.len().saturating_mul(added))?;
    let texts = elements.iter().filter_map(|element| match element {
        Value::Null => for_null.map(str::to_owned),
        _ => Some(text::printed(element, element_type(row), row.context())),
    });
    Ok(texts.collect::<Vec<_>>().join(separator).into())
}

fn fill(row: &Row) -> Result<Value> {
    let length = only_dimension(row, 1)?;
    if row.count() > 2 && only_dimension(row, 2)? != length.and(Some(1)) {
        return Err(own_bounds());
    }
    let length = usize::try_from(length.unwrap_or(0)).unwrap_or(usize::MAX);
    if length > MAX_ELEMENTS {
        let message = format!("array size must be between 0 and {MAX_ELEMENTS}");
        return Err(Error::new(State::TooMuch, message));
    }
    let element = row.value(0);
    row.reserve(length.saturating_mul(element.bytes()))?;
    Ok(Value::Array(vec![element; length]))
}

/// Reads an argument that has a number for each dimension.
fn only_dimension(row: &Row, argument: usize) -> Result<Option<i64>> {
    match &elements(row, argument)[..] {
        [] if !row.is_null(argument) => Ok(None),
        [Value::Int(number)] => Ok(Some(*number)),
        [_, _, ..] => Err(several_dimensions()),
        _ => Err(Error::new(
            State::NullNotAllowed,
            "dimension values cannot be null in array_fill",
        )),
    }
}
