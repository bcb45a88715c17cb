//! A statement that is parsed, and waits for its parameters.

use bytes::Bytes;
use sqlparser::ast::Statement;
use weir_model::time::Zone;
use weir_postgres::Type;

use super::commands::{Command, Reply};
use super::parameters::{Argument, is_open, kind_of};
use super::results::Formats;
use super::script;
use crate::execute::{Column, Parameter, Planned};
use crate::fault::{Fault, PROTOCOL, Result, SYNTAX};
use crate::syntax::parameter;
use crate::walk::each_expr;

#[derive(Clone)]
pub struct Prepared {
    pub command: Command,
    /// The types of the parameters. One that the client declared stays as it was declared.
    pub oids: Vec<u32>,
    /// The types of the columns, once the client has been told them.
    pub promised: Option<Vec<u32>>,
}

impl Prepared {
    pub fn new(text: &str, declared: &[u32]) -> Result<Prepared> {
        let mut commands = script::commands(text)?;
        if commands.len() > 1 {
            return Err(Fault::new(
                SYNTAX,
                "a prepared statement is one statement; send them one at a time",
            ));
        }
        let mut command = commands.pop().unwrap_or(Command::Empty);
        let mut count = declared.len();
        if let Command::Query(statement, _) | Command::Declare(_, statement) = &mut command {
            each_expr(statement, &mut |expr| {
                if let Some(index) = parameter(expr) {
                    count = count.max(index + 1);
                }
            });
        }
        let mut oids = declared.to_vec();
        oids.resize(count, 0);
        Ok(Prepared {
            command,
            oids,
            promised: None,
        })
    }

    pub fn arguments(&self, values: &[Option<Bytes>], formats: &Formats) -> Result<Vec<Argument>> {
        if values.len() != self.oids.len() {
            let given = values.len();
            let needed = self.oids.len();
            return Err(Fault::new(
                PROTOCOL,
                format!("the statement takes {needed} parameters, and was given {given}"),
            ));
        }
        let pairs = values.iter().zip(&self.oids).enumerate();
        let arguments = pairs.map(|(index, (bytes, oid))| Argument {
            oid: *oid,
            is_binary: formats.is_binary(index),
            bytes: bytes.clone(),
        });
        Ok(arguments.collect())
    }

    /// Settles the types that the client left open, and gives the columns if rows are sent.
    pub fn describe(
        &mut self,
        zone: Zone,
        plan: impl FnOnce(&Statement, &[Parameter]) -> Result<Planned>,
    ) -> Result<Option<Vec<Column>>> {
        let (statement, sends_rows) = match &self.command {
            Command::Query(statement, Reply::Select | Reply::Show) => (statement, true),
            Command::Query(statement, _) | Command::Declare(_, statement) => (statement, false),
            _ => return Ok(None),
        };
        let mut parameters = Vec::new();
        for oid in &self.oids {
            let kind = kind_of(*oid, zone)?;
            parameters.push(Parameter { kind, value: None });
        }
        let planned = plan(statement, &parameters)?;
        for (index, oid) in self.oids.iter_mut().enumerate() {
            if is_open(*oid) {
                *oid = match planned.parameter_types.get(index) {
                    None | Some(Type::Unknown) => Type::Text.oid(),
                    Some(found) => found.oid(),
                };
            }
        }
        Ok(sends_rows.then_some(planned.columns))
    }
}
