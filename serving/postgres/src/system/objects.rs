//! The names and descriptions of the catalog's objects, which the host looks up.

use crate::{Context, Detail, Error, Object, Registry, Result, Row, State, Type, Value, numbers};

/// These describe what Weir does not have, or does not measure.
const UNANSWERED: [&str; 23] = [
    "pg_get_expr(text, oid, bool = false) -> text",
    "pg_get_indexdef(oid, int4 = 0, bool = false) -> text",
    "pg_get_constraintdef(oid, bool = false) -> text",
    "pg_get_triggerdef(oid, bool = false) -> text",
    "pg_get_ruledef(oid, bool = false) -> text",
    "pg_get_partkeydef(oid) -> text",
    "pg_get_partition_constraintdef(oid) -> text",
    "pg_get_statisticsobjdef(oid) -> text",
    "pg_get_statisticsobjdef_columns(oid) -> text",
    "pg_get_serial_sequence(text, text) -> text",
    "pg_get_functiondef(oid) -> text",
    "pg_get_function_sqlbody(oid) -> text",
    "shobj_description(oid, text) -> text",
    "pg_collation_is_visible(oid) -> bool",
    "pg_tablespace_location(oid) -> text",
    "pg_tablespace_size(oid) -> int8",
    "pg_database_size(oid) -> int8",
    "pg_database_size(text) -> int8",
    "pg_relation_size(regclass, text = main) -> int8",
    "pg_table_size(regclass) -> int8",
    "pg_indexes_size(regclass) -> int8",
    "pg_total_relation_size(regclass) -> int8",
    "pg_stat_get_numscans(oid) -> int8",
];

/// Each is the detail of its first argument.
const DETAILS: [(&str, Detail); 7] = [
    ("obj_description(oid) -> text", Detail::Description(0)),
    ("pg_table_is_visible(oid) -> bool", Detail::IsVisible),
    (
        "pg_get_viewdef(oid, bool = false) -> text",
        Detail::Definition,
    ),
    ("pg_get_viewdef(oid, int4) -> text", Detail::Definition),
    ("pg_get_function_arguments(oid) -> text", Detail::Arguments),
    (
        "pg_get_function_identity_arguments(oid) -> text",
        Detail::Arguments,
    ),
    ("pg_get_function_result(oid) -> text", Detail::Returns),
];

pub(super) fn register(all: &mut Registry) {
    for signature in UNANSWERED {
        all.row(signature, |_| Ok(Value::Null));
    }
    for (signature, wanted) in DETAILS {
        all.row(signature, move |row| detail(row, wanted));
    }
    all.row("pg_get_viewdef(text, bool = false) -> text", |row| {
        let oid = parse_object(row.text(0), Object::Table, row.context())?;
        row.context().host.detail(oid, Detail::Definition)
    });
    all.row("obj_description(oid, text) -> text", |row| {
        match row.text(1) {
            "pg_class" => detail(row, Detail::Description(0)),
            _ => Ok(Value::Null),
        }
    });
    all.row("col_description(oid, int4) -> text", |row| {
        detail(row, Detail::Description(row.int(1)))
    });
    all.row("pg_get_userbyid(oid) -> text", |row| {
        Ok(match detail(row, Detail::RoleName)? {
            Value::Null => format!("unknown (OID={})", row.int(0)).into(),
            name => name,
        })
    });
    for (signature, object, answer) in [
        ("pg_type_is_visible(oid) -> bool", Object::Type, true),
        (
            "pg_function_is_visible(oid) -> bool",
            Object::Function,
            true,
        ),
        (
            "pg_relation_is_publishable(regclass) -> bool",
            Object::Table,
            false,
        ),
    ] {
        all.row(signature, move |row| {
            let name = row.context().host.object_name(object, row.int(0));
            Ok(name.map(|_| answer).into())
        });
    }
    for object in [
        Object::Table,
        Object::Type,
        Object::Function,
        Object::Schema,
        Object::Role,
    ] {
        let kind = Type::Reg(object);
        all.row(&format!("to_{kind}(text) -> {kind}"), move |row| {
            Ok(row.context().host.object_oid(object, row.text(0)).into())
        });
    }
    all.row("format_type(oid, int4) -> text", format_type)
        .with_nulls();
}

fn detail(row: &Row, wanted: Detail) -> Result<Value> {
    row.context().host.detail(row.int(0), wanted)
}

/// Takes a name, a number, or `-` for none.
pub(crate) fn parse_object(text: &str, object: Object, context: &Context) -> Result<i64> {
    if text == "-" {
        return Ok(0);
    }
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        return numbers::parse_int(text, &Type::Oid);
    }
    let found = context.host.object_oid(object, text);
    found.ok_or_else(|| no_such(object, text))
}

pub(crate) fn print_object(oid: i64, object: Object, context: &Context, out: &mut String) {
    if oid == 0 {
        out.push('-');
        return;
    }
    let name = context.host.object_name(object, oid);
    out.push_str(&name.unwrap_or_else(|| oid.to_string()));
}

pub(super) fn no_such(object: Object, name: &str) -> Error {
    let (state, what, remedy) = match object {
        Object::Table => (
            State::NoSuchTable,
            "relation",
            "; information_schema.tables lists them",
        ),
        Object::Type => (State::NoSuchObject, "type", "; pg_type lists them"),
        Object::Function => (
            State::NoSuchFunction,
            "function",
            ", or has several forms; see pg_proc",
        ),
        Object::Schema => (State::NoSuchSchema, "schema", "; pg_namespace lists them"),
        Object::Role => (State::NoSuchObject, "role", "; pg_roles lists them"),
    };
    let shown: String = name.chars().take(100).collect();
    Error::new(state, format!("{what} {shown:?} does not exist{remedy}"))
}

fn format_type(row: &Row) -> Result<Value> {
    if row.is_null(0) {
        return Ok(Value::Null);
    }
    let Some(name) = row.context().host.object_name(Object::Type, row.int(0)) else {
        return Ok(if row.int(0) == 0 { "-" } else { "???" }.into());
    };
    if row.is_null(1) {
        return Ok(name.into());
    }
    let (element, brackets) = name.split_at(name.find('[').unwrap_or(name.len()));
    Ok((with_modifier(element, row.int(1))? + brackets).into())
}

fn with_modifier(name: &str, modifier: i64) -> Result<String> {
    // A length or a precision is stored with this added.
    const HEADER: i64 = 4;
    let stored = modifier - HEADER;
    Ok(match name {
        // A bare `character` would mean a length of one.
        "character" if modifier < 0 => "bpchar".to_owned(),
        _ if modifier < 0 => name.to_owned(),
        "character" | "character varying" if stored > 0 => format!("{name}({stored})"),
        "numeric" if stored >= 0 => {
            // The scale is the low eleven bits, with a sign.
            let scale = (stored << 53) >> 53;
            format!("numeric({},{scale})", stored >> 16)
        }
        "character" | "character varying" | "numeric" | "boolean" | "smallint" | "integer"
        | "bigint" | "real" | "double precision" => name.to_owned(),
        "interval" => {
            let message = "format_type takes no modifier for an interval; pass NULL";
            return Err(Error::new(State::Unsupported, message));
        }
        _ => match name.split_once(' ') {
            Some((time, zone)) => format!("{time}({modifier}) {zone}"),
            None => format!("{name}({modifier})"),
        },
    })
}
