//! Makes JSON of SQL values. A `jsonb` is made as `json` first.

use super::piece::{Kind, Piece, write_string};
use super::{MAX_DEPTH, bad_value, normalized, too_deep};
use crate::{Context, Error, Registry, Result, Row, State, Type, Value, text};

type Build = fn(&Row) -> Result<String>;

/// `json` is the name of either type.
pub(super) fn register(all: &mut Registry, json: &str) {
    let forms: [(String, Build); 8] = [
        (format!("to_{json}(any)"), convert),
        (format!("{json}_strip_nulls({json})"), strip_nulls),
        (format!("{json}_object(text[])"), object_of_pairs),
        (format!("{json}_object(text[], text[])"), object_of_arrays),
        (format!("{json}_build_array()"), build_array),
        (format!("{json}_build_array(any...)"), build_array),
        (format!("{json}_build_object()"), build_object),
        (format!("{json}_build_object(any...)"), build_object),
    ];
    for (call, build) in forms {
        let function = all.row(&format!("{call} -> {json}"), move |row| {
            let built = build(row)?;
            match row.call.returns {
                Type::Jsonb => Ok(normalized(&built)?.into()),
                _ => Ok(built.into()),
            }
        });
        if function.signature.is_variadic {
            function.with_nulls();
        }
    }
}

pub(super) fn register_json_only(all: &mut Registry) {
    all.row("array_to_json(anyarray, bool = false) -> json", in_lines);
    all.row("row_to_json(any, bool = false) -> json", |row| {
        let kind = row.kind(0);
        if !matches!(kind, Type::Record(_)) {
            let message = format!("function row_to_json({kind}) does not exist; use to_json");
            return Err(Error::new(State::NoSuchFunction, message));
        }
        in_lines(row)
    });
}

pub fn to_json(value: &Value, kind: &Type, context: &Context, out: &mut String) {
    write(value, kind, ",", context, out);
}

/// `separator` stands between the value's own parts, and not between theirs.
fn write(value: &Value, kind: &Type, separator: &str, context: &Context, out: &mut String) {
    match (value, kind) {
        (Value::Null, _) => out.push_str("null"),
        (Value::Bool(truth), _) => out.push_str(&truth.to_string()),
        (Value::Text(json), Type::Json | Type::Jsonb) => out.push_str(json),
        (Value::Array(elements), Type::Array(kind)) => {
            out.push('[');
            for (index, element) in elements.iter().enumerate() {
                if index > 0 {
                    out.push_str(separator);
                }
                to_json(element, kind, context, out);
            }
            out.push(']');
        }
        (Value::Record(cells), Type::Record(fields)) => {
            out.push('{');
            for (index, (cell, (name, kind))) in cells.iter().zip(fields.iter()).enumerate() {
                if index > 0 {
                    out.push_str(separator);
                }
                write_string(name, out);
                out.push(':');
                to_json(cell, kind, context, out);
            }
            out.push('}');
        }
        _ => {
            let scalar = scalar_text(value, kind, context);
            // JSON has no number for NaN or infinity.
            if kind.is_number() && scalar.ends_with(|last: char| last.is_ascii_digit()) {
                out.push_str(&scalar);
            } else {
                write_string(&scalar, out);
            }
        }
    }
}

/// As it is printed, but with booleans in full and times as in ISO 8601.
fn scalar_text(value: &Value, kind: &Type, context: &Context) -> String {
    let printed = text::printed(value, kind, context);
    match value {
        Value::Bool(truth) => truth.to_string(),
        Value::Timestamp(_) => {
            let lacks_minutes = printed.rfind(['+', '-']) == Some(printed.len() - "+00".len());
            printed.replacen(' ', "T", 1) + if lacks_minutes { ":00" } else { "" }
        }
        _ => printed,
    }
}

fn convert(row: &Row) -> Result<String> {
    let mut out = String::new();
    to_json(&row.value(0), row.kind(0), row.context(), &mut out);
    Ok(out)
}

fn in_lines(row: &Row) -> Result<Value> {
    let separator = if row.bool(1) { ",\n " } else { "," };
    let mut out = String::new();
    write(
        &row.value(0),
        row.kind(0),
        separator,
        row.context(),
        &mut out,
    );
    Ok(out.into())
}

fn build_array(row: &Row) -> Result<String> {
    let mut out = String::from("[");
    for index in 0..row.count() {
        if index > 0 {
            out.push_str(", ");
        }
        to_json(&row.value(index), row.kind(index), row.context(), &mut out);
    }
    Ok(out + "]")
}

fn build_object(row: &Row) -> Result<String> {
    let arguments = (0..row.count()).map(|index| (row.value(index), row.kind(index)));
    object(arguments.collect(), row.context())
}

fn object_of_pairs(row: &Row) -> Result<String> {
    let texts = row.array(0).into_iter().map(|text| (text, &Type::Text));
    object(texts.collect(), row.context())
}

fn object_of_arrays(row: &Row) -> Result<String> {
    let [names, values] = [row.array(0), row.array(1)];
    if names.len() != values.len() {
        let message = "mismatched array dimensions; give as many values as keys";
        return Err(Error::new(State::BadSubscript, message));
    }
    let pairs = names.into_iter().zip(values);
    let texts = pairs.flat_map(|(name, value)| [(name, &Type::Text), (value, &Type::Text)]);
    object(texts.collect(), row.context())
}

/// Takes names and values in turn.
fn object(parts: Vec<(Value, &Type)>, context: &Context) -> Result<String> {
    let mut out = String::from("{");
    for (index, pair) in parts.chunks(2).enumerate() {
        let [(name, name_type), (value, kind)] = pair else {
            return Err(bad_value(
                "argument list must have even number of elements; give keys and values in turn",
            ));
        };
        if name.is_null() {
            let message = "null value not allowed for object key; use coalesce";
            return Err(Error::new(State::NullNotAllowed, message));
        }
        if matches!(
            name_type,
            Type::Array(_) | Type::Record(_) | Type::Json | Type::Jsonb
        ) {
            return Err(bad_value(
                "key value must be scalar, not array, composite, or json; cast it to text",
            ));
        }
        if index > 0 {
            out.push_str(", ");
        }
        write_string(&scalar_text(name, name_type, context), &mut out);
        out.push_str(" : ");
        to_json(value, kind, context, &mut out);
    }
    Ok(out + "}")
}

fn strip_nulls(row: &Row) -> Result<String> {
    let mut out = String::new();
    write_stripped(Piece::of(row.text(0)), 0, &mut out)?;
    Ok(out)
}

fn write_stripped(piece: Piece, depth: usize, out: &mut String) -> Result<()> {
    match piece.kind() {
        Kind::Null | Kind::Number | Kind::Boolean => out.push_str(piece.0),
        Kind::String => write_string(&piece.string()?, out),
        _ if depth == MAX_DEPTH => return Err(too_deep()),
        Kind::Array => {
            out.push('[');
            for (index, element) in piece.elements()?.into_iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                write_stripped(element, depth + 1, out)?;
            }
            out.push(']');
        }
        Kind::Object => {
            let mut members = piece.members()?;
            members.retain(|(_, value)| value.kind() != Kind::Null);
            out.push('{');
            for (index, (name, value)) in members.into_iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                write_string(&name, out);
                out.push(':');
                write_stripped(value, depth + 1, out)?;
            }
            out.push('}');
        }
    }
    Ok(())
}
