//! `has_table_privilege` and its like. A caller may read whatever it can name, and change nothing.

use super::DATABASE;
use super::objects::{no_such, parse_object};
use crate::strings::quote_ident;
use crate::{Detail, Error, Object, Registry, Result, Row, State, Type, Value};

const OF_TABLES: &str = "select insert update delete truncate references trigger";
const OF_COLUMNS: &str = "select insert update references";
const DATABASE_OID: i64 = 1;

pub(super) fn register(all: &mut Registry) {
    let subjects = [
        ("has_table_privilege", Some(Object::Table), OF_TABLES),
        ("has_any_column_privilege", Some(Object::Table), OF_COLUMNS),
        ("has_column_privilege", Some(Object::Table), OF_COLUMNS),
        ("has_schema_privilege", Some(Object::Schema), "usage create"),
        ("has_type_privilege", Some(Object::Type), "usage"),
        ("has_function_privilege", Some(Object::Function), "execute"),
        (
            "has_database_privilege",
            None,
            "connect create temporary temp",
        ),
    ];
    for role in ["", "text, ", "oid, "] {
        // The subject comes after the role, if there is one.
        let position = usize::from(!role.is_empty());
        for named in ["text", "oid"] {
            for (function, object, privileges) in subjects {
                let columns: &[&str] = match function {
                    "has_column_privilege" => &["text, ", "int2, "],
                    _ => &[""],
                };
                for column in columns {
                    let signature = format!("{function}({role}{named}, {column}text) -> bool");
                    all.row(&signature, move |row| {
                        has_privilege(row, position, object, privileges)
                    });
                }
            }
            all.row(
                &format!("pg_has_role({role}{named}, text) -> bool"),
                move |row| has_role(row, position),
            );
        }
    }
}

/// No `object` stands for the database. A caller has the first of `privileges`, and no other.
fn has_privilege(
    row: &Row,
    position: usize,
    object: Option<Object>,
    privileges: &str,
) -> Result<Value> {
    if position > 0 {
        role(row, 0)?;
    }
    let Some(oid) = existing(row, position, object)? else {
        return Ok(Value::Null);
    };
    let last = row.count() - 1;
    if position + 1 < last && !has_column(row, position + 1, oid)? {
        return Ok(Value::Null);
    }
    let mut has_any = false;
    for asked in row.text(last).to_ascii_lowercase().split(',') {
        let asked = asked.trim();
        let name = asked.strip_suffix(" with grant option").unwrap_or(asked);
        let Some(rank) = privileges.split(' ').position(|known| known == name) else {
            let known = privileges.replace(' ', ", ");
            let message = format!("unrecognized privilege type: {asked:?}; use one of {known}");
            return Err(Error::new(State::BadValue, message));
        };
        has_any |= rank == 0 && name == asked;
    }
    Ok(has_any.into())
}

/// A name that matches nothing is an error, but an OID is not.
fn existing(row: &Row, argument: usize, object: Option<Object>) -> Result<Option<i64>> {
    let context = row.context();
    if *row.kind(argument) == Type::Oid {
        let oid = row.int(argument);
        let exists = match object {
            Some(object) => context.host.object_name(object, oid).is_some(),
            None => oid == DATABASE_OID,
        };
        return Ok(exists.then_some(oid));
    }
    let name = row.text(argument);
    match object {
        None if name == DATABASE => Ok(Some(DATABASE_OID)),
        None => {
            let message = format!("database {name:?} does not exist; the only one is {DATABASE}");
            Err(Error::new(State::NoSuchDatabase, message))
        }
        Some(Object::Schema) => parse_object(&quote_ident(name), Object::Schema, context).map(Some),
        Some(object) => parse_object(name, object, context).map(Some),
    }
}

fn has_column(row: &Row, argument: usize, table: i64) -> Result<bool> {
    let Value::Array(names) = row.context().host.detail(table, Detail::ColumnNames)? else {
        return Ok(false);
    };
    if *row.kind(argument) == Type::Int2 {
        return Ok((1..=names.len() as i64).contains(&row.int(argument)));
    }
    let name = row.text(argument);
    if names
        .iter()
        .any(|known| matches!(known, Value::Text(known) if known == name))
    {
        return Ok(true);
    }
    let message = format!("column {name:?} does not exist; information_schema.columns lists them");
    Err(Error::new(State::NoSuchObject, message))
}

/// No role is a member of another.
fn has_role(row: &Row, position: usize) -> Result<Value> {
    let member = match position {
        0 => row.context().host.user().to_owned(),
        _ => role(row, 0)?,
    };
    Ok((member == role(row, position)?).into())
}

fn role(row: &Row, argument: usize) -> Result<String> {
    let host = &row.context().host;
    if *row.kind(argument) == Type::Oid {
        return match host.detail(row.int(argument), Detail::RoleName)? {
            Value::Text(name) => Ok(name),
            _ => Err(no_such(Object::Role, &row.int(argument).to_string())),
        };
    }
    let name = row.text(argument);
    // Clients ask about PostgreSQL's own roles, such as `pg_read_all_stats`, without looking for them first.
    if name.starts_with("pg_") || host.object_oid(Object::Role, &quote_ident(name)).is_some() {
        return Ok(name.to_owned());
    }
    Err(no_such(Object::Role, name))
}
