//! What a function may ask of the server: the caller, the settings, and the catalog's objects.

use std::sync::Arc;

use weir_postgres::strings::quote_ident;
use weir_postgres::{Context, Detail, Error, Host, Object, Result, Value};
use weir_query::Snapshot;

use crate::postgres::{Catalog, SCHEMAS, pg_proc, pg_type};
use crate::session::{DATABASE, Session};

pub fn context(snapshot: &Arc<Snapshot>, session: &Session) -> Context {
    Context {
        zone: session.zone,
        now: snapshot.now,
        host: Arc::new(Catalog::new(snapshot, session)),
    }
}

impl Host for Catalog {
    fn reserve(&self, bytes: usize) -> Result<()> {
        self.snapshot.check_memory(bytes as f64).map_err(stopped)
    }

    fn user(&self) -> &str {
        self.caller()
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.session.get(name).ok().map(str::to_owned)
    }

    fn object_name(&self, object: Object, oid: i64) -> Option<String> {
        let among = |known: &[(i64, &str)]| {
            let (_, name) = known.iter().find(|(known, _)| *known == oid)?;
            Some(quote_ident(name))
        };
        match object {
            Object::Schema => among(&SCHEMAS),
            Object::Role => among(&self.roles()),
            Object::Type => Some(pg_type::with_oid(oid)?.sql_name.clone()),
            Object::Function => Some(quote_ident(&pg_proc::with_oid(oid)?.name)),
            Object::Table => {
                let relation = self.relation(oid)?;
                let name = quote_ident(&relation.name);
                if self.is_visible(relation) {
                    return Some(name);
                }
                Some(format!("{}.{name}", relation.schema))
            }
        }
    }

    fn object_oid(&self, object: Object, name: &str) -> Option<i64> {
        if object == Object::Type {
            return Some(pg_type::written(name)?.oid);
        }
        let among = |known: &[(i64, &str)], name: &str| {
            let (oid, _) = known.iter().find(|(_, known)| *known == name)?;
            Some(*oid)
        };
        let parts = name_parts(name)?;
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        match (object, &parts[..]) {
            (Object::Schema, &[name]) => among(&SCHEMAS, name),
            (Object::Role, &[name]) => among(&self.roles(), name),
            (Object::Function, &[name] | &["pg_catalog", name]) => {
                Some(pg_proc::only_form(name)?.oid)
            }
            (Object::Table, &[name]) => Some(self.relation_of_bare(name)?.oid),
            (Object::Table, &[schema, name] | &[DATABASE, schema, name]) => {
                Some(self.relation_named(schema, name)?.oid)
            }
            _ => None,
        }
    }

    fn detail(&self, oid: i64, detail: Detail) -> Result<Value> {
        let function = || pg_proc::with_oid(oid);
        let relation = || self.relation(oid);
        let columns = || match relation() {
            Some(relation) => self.attributes(relation).map_err(stopped),
            None => Ok(&[][..]),
        };
        Ok(match detail {
            Detail::RoleName => {
                let role = self.roles().into_iter().find(|(known, _)| *known == oid);
                role.map(|(_, name)| name).into()
            }
            Detail::Arguments => function().map(|it| it.spelled_arguments()).into(),
            Detail::Returns => function().map(|it| it.spelled_result()).into(),
            Detail::IsVisible => relation().map(|it| self.is_visible(it)).into(),
            Detail::Definition => relation().and_then(|it| it.definition()).into(),
            Detail::Description(0) => relation().and_then(|it| self.description(it)).into(),
            Detail::Description(number) => {
                let column = columns()?
                    .iter()
                    .zip(1_i64..)
                    .find(|(_, own)| *own == number);
                column.and_then(|(it, _)| it.description.as_deref()).into()
            }
            Detail::ColumnNames => {
                let names = columns()?.iter().map(|it| Value::from(it.name.as_str()));
                Value::Array(names.collect())
            }
        })
    }
}

fn stopped(error: impl Into<weir_query::Error>) -> Error {
    let error: weir_query::Error = error.into();
    Error::Stopped(Arc::new(error))
}

/// Splits a name at its dots. Unlike a statement's, an unquoted part may hold anything but a space.
fn name_parts(text: &str) -> Option<Vec<String>> {
    let mut parts = Vec::new();
    let mut rest = text.trim();
    loop {
        if rest.starts_with('"') {
            let mut pieces = Vec::new();
            while let Some(inside) = rest.strip_prefix('"') {
                let (piece, after) = inside.split_once('"')?;
                pieces.push(piece);
                rest = after;
            }
            parts.push(pieces.join("\""));
        } else {
            let end = rest.find(['.', ' ']).unwrap_or(rest.len());
            parts.push(rest[..end].to_ascii_lowercase());
            rest = &rest[end..];
        }
        if rest.is_empty() {
            return Some(parts);
        }
        rest = rest.trim_start().strip_prefix('.')?.trim_start();
    }
}
