//! Takes parts out of `json` and `jsonb`.

use super::piece::{Kind, Piece, index_of, position};
use super::tree::Tree;
use super::{MAX_DEPTH, bad_value, too_deep};
use crate::{Registry, Result, Row, Rows, Type, Value};

type Find = for<'a> fn(&Row<'a>) -> Result<Option<Piece<'a>>>;

/// `json` is the name of either type.
pub(super) fn register(all: &mut Registry, json: &str) {
    for (arrow, suffix, returns) in [("", "", json), (">", "_text", "text")] {
        let as_text = returns == "text";
        let finders: [(String, Find); 4] = [
            (format!("->{arrow}({json}, text)"), member),
            (format!("->{arrow}({json}, int4)"), element),
            (format!("#>{arrow}({json}, text[])"), at_array),
            (
                format!("{json}_extract_path{suffix}({json}, text...)"),
                at_arguments,
            ),
        ];
        for (call, find) in finders {
            all.row(&format!("{call} -> {returns}"), move |row| {
                given(find(row)?, as_text)
            });
        }
        all.set(
            &format!("{json}_each{suffix}({json}) -> (key text, value {returns})"),
            move |row| each(row, as_text),
        );
        all.set(
            &format!("{json}_array_elements{suffix}({json}) -> {returns}"),
            move |row| array_elements(row, as_text),
        )
        .column("value");
    }
    all.set(&format!("{json}_object_keys({json}) -> text"), |row| {
        let members = expect(document(row)?, Kind::Object)?.members()?;
        let names: Vec<String> = members.into_iter().map(|(name, _)| name).collect();
        Ok(Box::new(names.into_iter().map(|name| Ok(name.into()))))
    });
    all.row(&format!("{json}_typeof({json}) -> text"), |row| {
        Ok(Piece::of(row.text(0)).kind().name().into())
    });
    all.row(&format!("{json}_array_length({json}) -> int4"), |row| {
        let elements = expect(Piece::of(row.text(0)), Kind::Array)?.elements()?;
        Ok(Value::Int(elements.len() as i64))
    })
    .partial();
}

pub(super) fn register_subscripts(all: &mut Registry) {
    for step in ["text", "int4"] {
        all.row(&format!("subscript of(jsonb, {step}) -> jsonb"), |row| {
            let step = match row.value(1) {
                Value::Int(position) => Value::Text(position.to_string()),
                name => name,
            };
            given(at_path(document(row)?, &[step])?, false)
        });
    }
}

/// The first argument. PostgreSQL refuses a `json` with a bad escape, even in a part that is not asked for.
fn document<'a>(row: &Row<'a>) -> Result<Piece<'a>> {
    let text = row.text(0);
    if *row.kind(0) == Type::Json && text.contains(r"\u") {
        Tree::of(row, 0)?;
    }
    Ok(Piece::of(text))
}

/// As text, a string loses its quotes, and JSON's null is NULL.
fn given(piece: Option<Piece>, as_text: bool) -> Result<Value> {
    let Some(piece) = piece else {
        return Ok(Value::Null);
    };
    Ok(match piece.kind() {
        Kind::Null if as_text => Value::Null,
        Kind::String if as_text => piece.string()?.into(),
        _ => piece.0.into(),
    })
}

fn expect(piece: Piece<'_>, wanted: Kind) -> Result<Piece<'_>> {
    if piece.kind() == wanted {
        return Ok(piece);
    }
    let [wanted, found] = [wanted.name(), piece.kind().name()];
    Err(bad_value(format!(
        "cannot take a JSON {found} apart as an {wanted}; test it with jsonb_typeof or json_typeof first"
    )))
}

fn member<'a>(row: &Row<'a>) -> Result<Option<Piece<'a>>> {
    let document = document(row)?;
    if document.kind() != Kind::Object {
        return Ok(None);
    }
    Ok(named(document, row.text(1))?.pop())
}

fn element<'a>(row: &Row<'a>) -> Result<Option<Piece<'a>>> {
    let document = document(row)?;
    match document.kind() {
        Kind::Array => numbered(document, row.int(1)),
        Kind::Object => Ok(None),
        // To this operator alone, a scalar `jsonb` is an array of itself.
        _ if *row.kind(0) == Type::Jsonb => Ok(index_of(row.int(1), 1).and(Some(document))),
        _ => Ok(None),
    }
}

fn at_array<'a>(row: &Row<'a>) -> Result<Option<Piece<'a>>> {
    at_path(document(row)?, &row.array(1))
}

fn at_arguments<'a>(row: &Row<'a>) -> Result<Option<Piece<'a>>> {
    let path: Vec<Value> = (1..row.count()).map(|index| row.value(index)).collect();
    at_path(document(row)?, &path)
}

/// Where names repeat, this finds the last piece that the whole path leads to.
fn at_path<'a>(document: Piece<'a>, path: &[Value]) -> Result<Option<Piece<'a>>> {
    let mut reached = vec![document];
    for (depth, step) in path.iter().enumerate() {
        let Value::Text(step) = step else {
            return Ok(None);
        };
        if depth == MAX_DEPTH && !reached.is_empty() {
            return Err(too_deep());
        }
        for piece in std::mem::take(&mut reached) {
            match (piece.kind(), position(step)) {
                (Kind::Object, _) => reached.extend(named(piece, step)?),
                (Kind::Array, Some(position)) => reached.extend(numbered(piece, position)?),
                _ => {}
            }
        }
    }
    Ok(reached.pop())
}

fn named<'a>(object: Piece<'a>, wanted: &str) -> Result<Vec<Piece<'a>>> {
    let members = object.members()?.into_iter();
    let found = members.filter_map(|(name, value)| (name == wanted).then_some(value));
    Ok(found.collect())
}

fn numbered(array: Piece<'_>, position: i64) -> Result<Option<Piece<'_>>> {
    let elements = array.elements()?;
    Ok(index_of(position, elements.len()).map(|index| elements[index]))
}

fn each(row: &Row, as_text: bool) -> Result<Rows> {
    let members = expect(document(row)?, Kind::Object)?.members()?;
    row.reserve(3 * size_of::<Value>() * members.len())?;
    let mut rows = Vec::new();
    for (name, value) in members {
        rows.push(Value::Record(vec![
            name.into(),
            given(Some(value), as_text)?,
        ]));
    }
    Ok(Box::new(rows.into_iter().map(Ok)))
}

fn array_elements(row: &Row, as_text: bool) -> Result<Rows> {
    let array = if as_text {
        document(row)?
    } else {
        Piece::of(row.text(0))
    };
    let elements = expect(array, Kind::Array)?.elements()?;
    row.reserve(size_of::<Value>() * elements.len())?;
    let mut rows = Vec::new();
    for element in elements {
        rows.push(given(Some(element), as_text)?);
    }
    Ok(Box::new(rows.into_iter().map(Ok)))
}
