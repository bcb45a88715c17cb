//! Sorts statements into queries, and the commands that act on a connection.

use sqlparser::ast::{
    CloseCursor, ContextModifier, DiscardObject, Expr, FetchDirection, Ident, ObjectName, Reset,
    Set, SetSessionAuthorizationParam, SetSessionAuthorizationParamKind, Statement, Value,
};
use weir_postgres::strings::{quote_ident, quote_literal};

use super::copy_options::CopyOptions;
use super::transaction::Change;
use crate::fault::{Fault, Result, UNSUPPORTED};
use crate::session::setting_name;
use crate::syntax::{folded, literal, parse};

/// How the rows of a query are sent.
#[derive(Clone)]
pub enum Reply {
    Select,
    Show,
    Copy(CopyOptions),
}

#[derive(Clone)]
pub enum Command {
    Empty,
    Query(Box<Statement>, Reply),
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// It changes nothing here, and is answered with this tag.
    Inert(&'static str),
    /// With its tag.
    Set(Change, &'static str),
    ResetAll,
    DiscardAll,
    /// Without a name, all of them.
    Deallocate(Option<String>),
    Declare(String, Box<Statement>),
    Fetch(String, usize),
    Close(Option<String>),
}

impl Command {
    pub fn of(statement: Statement) -> Result<Command> {
        Ok(match statement {
            Statement::StartTransaction { .. } => Command::Begin,
            Statement::Commit { chain: true, .. } | Statement::Rollback { chain: true, .. } => {
                return unsupported("end the transaction, and send BEGIN");
            }
            Statement::Commit { .. } => Command::Commit,
            Statement::Rollback { savepoint, .. } => match savepoint {
                Some(name) => Command::RollbackTo(folded(&name)),
                None => Command::Rollback,
            },
            Statement::Savepoint { name } => Command::Savepoint(folded(&name)),
            Statement::ReleaseSavepoint { name } => Command::Release(folded(&name)),
            Statement::UNLISTEN { .. } => Command::Inert("UNLISTEN"),
            Statement::Set(form) => set(form)?,
            Statement::Reset(reset) => match reset.reset {
                Reset::ALL => Command::ResetAll,
                Reset::SessionAuthorization => Command::Inert("RESET"),
                Reset::ConfigurationParameter(name) => {
                    let change = Change {
                        name: dotted(&name),
                        value: None,
                        is_local: false,
                    };
                    Command::Set(change, "RESET")
                }
            },
            Statement::Discard {
                object_type: DiscardObject::ALL,
            } => Command::DiscardAll,
            Statement::Discard { .. } => Command::Inert("DISCARD"),
            Statement::ShowVariable { variable } => show(&variable)?,
            Statement::Deallocate { name, .. } => {
                Command::Deallocate(Some(folded(&name)).filter(|name| name != "all"))
            }
            Statement::Declare { mut stmts } => {
                let cursor = stmts
                    .pop()
                    .filter(|declared| declared.binary != Some(true))
                    .and_then(|mut declared| Some((declared.names.pop()?, declared.for_query?)));
                let Some((name, query)) = cursor else {
                    return unsupported("write DECLARE name CURSOR FOR SELECT ...");
                };
                Command::Declare(folded(&name), Box::new(Statement::Query(query)))
            }
            Statement::Fetch {
                name, direction, ..
            } => match rows(&direction) {
                Some(rows) => Command::Fetch(folded(&name), rows),
                None => return unsupported("a cursor only moves forward"),
            },
            Statement::Close {
                cursor: CloseCursor::All,
            } => Command::Close(None),
            Statement::Close {
                cursor: CloseCursor::Specific { name },
            } => Command::Close(Some(folded(&name))),
            other => Command::Query(Box::new(other), Reply::Select),
        })
    }
}

fn unsupported(remedy: &str) -> Result<Command> {
    Err(Fault::new(
        UNSUPPORTED,
        format!("this form is not supported; {remedy}"),
    ))
}

fn set(form: Set) -> Result<Command> {
    let change = match form {
        Set::SetTransaction { .. }
        | Set::SetSessionAuthorization(SetSessionAuthorizationParam {
            kind: SetSessionAuthorizationParamKind::Default,
            ..
        }) => return Ok(Command::Inert("SET")),
        Set::SetTimeZone { local, value } => Change {
            name: "timezone".to_owned(),
            value: setting("timezone", &[value]).filter(|zone| zone != "local"),
            is_local: local,
        },
        Set::SetNames { charset_name, .. } => Change {
            name: "client_encoding".to_owned(),
            value: Some(charset_name.value),
            is_local: false,
        },
        Set::SingleAssignment {
            scope,
            variable,
            values,
            ..
        } => {
            let name = dotted(&variable);
            Change {
                value: setting(&name, &values),
                name,
                is_local: scope == Some(ContextModifier::Local),
            }
        }
        _ => return unsupported("write SET name = value"),
    };
    Ok(Command::Set(change, "SET"))
}

fn dotted(name: &ObjectName) -> String {
    let parts = name.0.iter().filter_map(|part| part.as_ident());
    parts.map(folded).collect::<Vec<_>>().join(".")
}

/// None for `DEFAULT`.
fn setting(name: &str, values: &[Expr]) -> Option<String> {
    let mut parts = Vec::new();
    for value in values {
        let part = match value {
            Expr::Identifier(word) if word.quote_style.is_none() && folded(word) == "default" => {
                return None;
            }
            Expr::Identifier(word) => folded(word),
            other => literal(other).unwrap_or_else(|| other.to_string()),
        };
        parts.push(if name == "search_path" {
            quote_ident(&part)
        } else {
            part
        });
    }
    Some(parts.join(", "))
}

fn rows(direction: &FetchDirection) -> Option<usize> {
    match direction {
        FetchDirection::Next | FetchDirection::Forward { limit: None } => Some(1),
        FetchDirection::All | FetchDirection::ForwardAll => Some(usize::MAX),
        FetchDirection::Count { limit } | FetchDirection::Forward { limit: Some(limit) } => {
            match &limit.value {
                Value::Number(digits, _) => digits.parse().ok(),
                _ => None,
            }
        }
        _ => None,
    }
}

fn show(words: &[Ident]) -> Result<Command> {
    let written = words.iter().map(folded).collect::<Vec<_>>().join(".");
    let name = setting_name(match written.as_str() {
        "time.zone" => "timezone",
        "transaction.isolation.level" => "transaction_isolation",
        other => other,
    });
    let query = match name {
        "all" => "SELECT name, setting FROM pg_catalog.pg_settings".to_owned(),
        _ => format!(
            "SELECT current_setting({}) AS {}",
            quote_literal(name),
            quote_ident(name)
        ),
    };
    let statement = parse(&query)?.remove(0);
    Ok(Command::Query(Box::new(statement), Reply::Show))
}
