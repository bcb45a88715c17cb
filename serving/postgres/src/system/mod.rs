//! What clients ask about the server, the session and the catalog.
//!
//! Each answer is true of Weir. Where Weir has no such thing or no figure, the answer is NULL.

mod objects;
mod privileges;

use crate::{Error, Numeric, Registry, Result, Row, State, Type, Value};

pub(crate) use objects::{parse_object, print_object};

const DATABASE: &str = "weir";
const UTF8: i64 = 6;

pub(crate) fn register(all: &mut Registry) {
    objects::register(all);
    privileges::register(all);

    let version = format!("PostgreSQL 15.0 (Weir {})", env!("CARGO_PKG_VERSION"));
    let constants: [(&str, Value); 10] = [
        ("version() -> text", version.into()),
        ("current_database() -> text", DATABASE.into()),
        ("current_schema() -> text", "public".into()),
        ("getdatabaseencoding() -> text", "UTF8".into()),
        ("pg_client_encoding() -> text", "UTF8".into()),
        ("pg_backend_pid() -> int4", 0.into()),
        ("pg_my_temp_schema() -> oid", 0.into()),
        ("pg_is_other_temp_schema(oid) -> bool", false.into()),
        ("pg_is_in_recovery() -> bool", false.into()),
        ("pg_advisory_unlock_all() -> text", "".into()),
    ];
    for (signature, value) in constants {
        all.row(signature, move |_| Ok(value.clone()));
    }
    all.alias("current_catalog", "current_database");

    all.row("current_user() -> text", |row| {
        Ok(row.context().host.user().into())
    });
    for alias in ["session_user", "user", "current_role"] {
        all.alias(alias, "current_user");
    }
    all.row("current_schemas(bool) -> text[]", |row| {
        let implied = row.bool(0).then_some("pg_catalog");
        let schemas = implied.into_iter().chain(["public"]);
        Ok(Value::Array(schemas.map(Value::from).collect()))
    });
    all.row("current_setting(text, bool = false) -> text", setting);
    all.row("set_config(text, text, bool) -> text", |row| {
        Ok(row.value(1))
    });
    all.row("pg_encoding_to_char(int4) -> text", |row| {
        if row.int(0) != UTF8 {
            let message = format!("Weir knows only the encoding {UTF8}, which is UTF8");
            return Err(Error::new(State::Unsupported, message));
        }
        Ok("UTF8".into())
    });
    all.row("pg_size_pretty(int8) -> text", |row| {
        pretty_size(row.int(0).into())
    });
    all.row("pg_size_pretty(numeric) -> text", |row| {
        pretty_size(row.numeric(0))
    });
    all.set(
        "pg_get_keywords() -> (word text, catcode text, barelabel bool, catdesc text, baredesc text)",
        |_| Ok(Box::new(keywords().into_iter().map(Ok))),
    );
    for kind in ["int2", "int4", "int8", "oid", "text"] {
        let signature = format!("_pg_expandarray({kind}[]) -> (x {kind}, n int4)");
        all.set(&signature, |row| {
            let numbered = row.array(0).into_iter().zip(1_i64..);
            let rows = numbered.map(|(cell, number)| Ok(Value::Record(vec![cell, number.into()])));
            Ok(Box::new(rows))
        });
    }
}

fn setting(row: &Row) -> Result<Value> {
    let name = row.text(0);
    let value = row.context().host.setting(name);
    if value.is_none() && !row.bool(1) {
        let message =
            format!("unrecognized configuration parameter {name:?}; pg_settings lists them");
        return Err(Error::new(State::NoSuchObject, message));
    }
    Ok(value.into())
}

/// Takes the first unit in which the size is under 10,240.
fn pretty_size(size: Numeric) -> Result<Value> {
    const LIMIT: u128 = 10 * 1024;
    let whole = size.trunc(0)?.to_i128();
    let bytes = whole.ok_or_else(|| Error::out_of_range(&Type::Numeric))?;
    if bytes.unsigned_abs() < LIMIT {
        return Ok(format!("{size} bytes").into());
    }
    let mut shown = (0, "");
    for (unit, bits) in [("kB", 10), ("MB", 20), ("GB", 30), ("TB", 40), ("PB", 50)] {
        let halves = bytes.unsigned_abs() >> (bits - 1);
        shown = (halves.div_ceil(2), unit);
        if shown.0 < LIMIT {
            break;
        }
    }
    let (count, unit) = shown;
    let sign = if bytes < 0 { "-" } else { "" };
    Ok(format!("{sign}{count} {unit}").into())
}

/// A line of keywords.txt has a category, whether its words can name a column without `AS`, and the words.
fn keywords() -> Vec<Value> {
    let mut listed = Vec::new();
    for line in include_str!("keywords.txt").lines() {
        let words: Vec<&str> = line.split(' ').collect();
        let (category, is_bare) = (words[0], words[1] == "bare");
        listed.extend(words[2..].iter().map(|word| (*word, category, is_bare)));
    }
    listed.sort_unstable();
    let rows = listed.into_iter().map(|(word, category, is_bare)| {
        let meaning = match category {
            "R" => "reserved",
            "T" => "reserved (can be function or type name)",
            "C" => "unreserved (cannot be function or type name)",
            _ => "unreserved",
        };
        let label = if is_bare {
            "can be bare label"
        } else {
            "requires AS"
        };
        Value::Record(vec![
            word.into(),
            category.into(),
            is_bare.into(),
            meaning.into(),
            label.into(),
        ])
    });
    rows.collect()
}
