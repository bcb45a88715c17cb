//! A statement that is parsed, and waits for its parameters.

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion::sql::sqlparser::ast::{Expr, Statement, Value};
use postgres_types::{Kind, Type};

use super::commands::Command;
use super::parameters::{arrays, constant, typed};
use super::portal::Formats;
use crate::execute::Planned;
use crate::fault::{Fault, PROTOCOL, Result, SYNTAX};
use crate::postgres::pg_type;
use crate::syntax::{bind, parse};
use crate::walk::copy;

const ARRAYS: [Type; 5] = [
    Type::BOOL_ARRAY,
    Type::INT8_ARRAY,
    Type::FLOAT8_ARRAY,
    Type::TIMESTAMPTZ_ARRAY,
    Type::DATE_ARRAY,
];

#[derive(Clone)]
pub struct Prepared {
    statement: Option<Statement>,
    pub types: Vec<Type>,
    /// The types of the columns, once the client has been told them.
    pub promised: Option<Vec<u32>>,
}

impl Prepared {
    pub fn new(text: &str, oids: &[u32]) -> Result<Prepared> {
        let mut statements = parse(text)?;
        if statements.len() > 1 {
            return Err(Fault::new(
                SYNTAX,
                "a prepared statement is one statement; send them one at a time",
            ));
        }
        let mut types: Vec<Type> = oids
            .iter()
            .map(|oid| Type::from_oid(*oid).unwrap_or(Type::UNKNOWN))
            .collect();
        let used = statements
            .first_mut()
            .map_or(0, |statement| arrays(statement).len());
        types.resize(used.max(types.len()), Type::UNKNOWN);
        Ok(Prepared {
            statement: statements.pop(),
            types,
            promised: None,
        })
    }

    fn command(&self, values: &[Expr]) -> Result<Command> {
        let Some(mut statement) = copy(&self.statement) else {
            return Ok(Command::Empty);
        };
        bind(&mut statement, values);
        Command::of(statement)
    }

    pub fn with(&self, parameters: &[Option<Bytes>], formats: &Formats) -> Result<Command> {
        if parameters.len() != self.types.len() {
            let given = parameters.len();
            let needed = self.types.len();
            return Err(Fault::new(
                PROTOCOL,
                format!("the statement takes {needed} parameters, and was given {given}"),
            ));
        }
        let values = parameters.iter().zip(&self.types).enumerate();
        let values = values.map(|(index, (bytes, given))| {
            constant(index + 1, bytes.as_deref(), given, formats.is_binary(index))
        });
        self.command(&values.collect::<Result<Vec<_>>>()?)
    }

    /// Settles the types that the client left open, and gives the columns if there are any.
    pub fn describe(
        &mut self,
        plan: impl Fn(Statement) -> Result<Planned>,
    ) -> Result<Option<SchemaRef>> {
        let placeholders = |types: &[Type]| -> Vec<Expr> {
            (1..)
                .zip(types)
                .map(|(number, given)| {
                    typed(Expr::value(Value::Placeholder(format!("${number}"))), given)
                })
                .collect()
        };
        let Command::Query(mut statement) = self.command(&placeholders(&self.types))? else {
            return Ok(None);
        };
        let arrays = arrays(&mut statement);
        let planned = plan(*statement)?;
        let inferred = planned.parameter_types();
        for (index, given) in self
            .types
            .iter_mut()
            .enumerate()
            .filter(|(_, given)| **given == Type::UNKNOWN)
        {
            let found = inferred
                .get(&format!("${}", index + 1))
                .and_then(Option::as_ref)
                .map_or(Type::TEXT, pg_type);
            *given = match arrays.get(index) {
                Some(true) => ARRAYS
                    .into_iter()
                    .find(|array| *array.kind() == Kind::Array(found.clone()))
                    .unwrap_or(Type::TEXT_ARRAY),
                _ => found,
            };
        }
        let schema = planned.schema()?;
        self.promised = Some(
            schema
                .fields()
                .iter()
                .map(|field| pg_type(field.data_type()).oid())
                .collect(),
        );
        Ok(Some(schema))
    }
}
