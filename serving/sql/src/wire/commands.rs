//! Sorts statements into queries, and the commands that act on a connection.

use datafusion::sql::sqlparser::ast::{
    CloseCursor, DiscardObject, Expr, FetchDirection, Reset, Set, Statement, Value,
};

use crate::fault::{Fault, Result, UNSUPPORTED};
use crate::postgres::quote_ident;
use crate::syntax::{bind, folded, last_name, literal, parse, text};

#[derive(Clone)]
pub enum Command {
    Empty,
    Query(Box<Statement>),
    Begin,
    Commit,
    Rollback,
    /// Every statement has its own snapshot, so a savepoint has nothing to save.
    RollbackToSavepoint,
    /// It changes nothing here, and is answered with this tag.
    Inert(&'static str),
    Set(String, String),
    Reset(&'static str),
    /// Without a name, all of them.
    Deallocate(Option<String>),
    Declare(String, Box<Statement>),
    Fetch(String, usize),
    Close(Option<String>),
}

impl Command {
    pub fn of(statement: Statement) -> Result<Command> {
        let unsupported = |remedy: &str| {
            Err(Fault::new(
                UNSUPPORTED,
                format!("this form is not supported; {remedy}"),
            ))
        };
        Ok(match statement {
            Statement::StartTransaction { .. } => Command::Begin,
            Statement::Commit { .. } => Command::Commit,
            Statement::Rollback {
                savepoint: None, ..
            } => Command::Rollback,
            Statement::Rollback { .. } => Command::RollbackToSavepoint,
            Statement::Savepoint { .. } => Command::Inert("SAVEPOINT"),
            Statement::ReleaseSavepoint { .. } => Command::Inert("RELEASE"),
            Statement::UNLISTEN { .. } => Command::Inert("UNLISTEN"),
            Statement::Set(Set::SetTransaction { .. }) => Command::Inert("SET"),
            Statement::Set(Set::SetTimeZone { value, .. }) => {
                Command::Set("timezone".to_owned(), setting(&value))
            }
            Statement::Set(Set::SetNames { charset_name, .. }) => {
                Command::Set("client_encoding".to_owned(), charset_name.value)
            }
            Statement::Set(Set::SingleAssignment {
                variable, values, ..
            }) => Command::Set(
                last_name(&variable),
                values.iter().map(setting).collect::<Vec<_>>().join(", "),
            ),
            Statement::Set(_) => return unsupported("write SET name = value"),
            Statement::Reset(reset) => match reset.reset {
                Reset::ConfigurationParameter(name) => {
                    Command::Set(last_name(&name), "default".to_owned())
                }
                _ => Command::Reset("RESET"),
            },
            Statement::Discard {
                object_type: DiscardObject::ALL,
            } => Command::Reset("DISCARD ALL"),
            Statement::Discard { .. } => Command::Inert("DISCARD"),
            Statement::ShowVariable { variable } => {
                show(&variable.iter().map(folded).collect::<Vec<_>>().join(" "))?
            }
            Statement::Deallocate { name, .. } => {
                Command::Deallocate(Some(folded(&name)).filter(|name| name != "all"))
            }
            Statement::Declare { mut stmts } => {
                let cursor = stmts
                    .pop()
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
            other => Command::Query(Box::new(other)),
        })
    }
}

fn setting(value: &Expr) -> String {
    literal(value).unwrap_or_else(|| value.to_string().replace('"', ""))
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

fn show(name: &str) -> Result<Command> {
    let name = match name {
        "time zone" => "timezone",
        "transaction isolation level" => "transaction_isolation",
        other => other,
    };
    let mut query = match name {
        "all" => parse("SELECT name, setting FROM pg_catalog.pg_settings")?.remove(0),
        _ => parse(&format!(
            "SELECT current_setting($1) AS {}",
            quote_ident(name)
        ))?
        .remove(0),
    };
    bind(&mut query, &[text(name)]);
    Ok(Command::Query(Box::new(query)))
}
