//! Reads the values that a client gives for `$1`, `$2` and so on.

use bytes::Bytes;
use weir_model::time::Zone;
use weir_postgres::{Context, Type, Value, binary, text};

use crate::execute::Parameter;
use crate::fault::{Fault, Result, UNSUPPORTED};

/// A parameter as it was sent. It is read when its statement is planned, under the settings of then.
#[derive(Clone)]
pub struct Argument {
    pub oid: u32,
    pub is_binary: bool,
    pub bytes: Option<Bytes>,
}

/// Whether the client has left a parameter's type to the server.
pub fn is_open(oid: u32) -> bool {
    oid == 0 || oid == Type::Unknown.oid()
}

pub fn kind_of(oid: u32, zone: Zone) -> Result<Type> {
    if is_open(oid) {
        return Ok(Type::Unknown);
    }
    Type::of_oid(oid, zone).ok_or_else(|| {
        Fault::new(
            UNSUPPORTED,
            format!("Weir takes no parameter of the type with OID {oid}; send it as text"),
        )
    })
}

pub fn read_all(arguments: &[Argument], context: &Context) -> Result<Vec<Parameter>> {
    let mut parameters = Vec::new();
    let mut held = 0;
    for (number, argument) in (1..).zip(arguments) {
        let kind = kind_of(argument.oid, context.zone)?;
        let value = read(argument, &kind, context).map_err(|error| {
            let fault = Fault::from(error);
            Fault::new(fault.state, format!("{fault} (in parameter ${number})"))
        })?;
        held += value.bytes();
        context.host.reserve(held)?;
        parameters.push(Parameter {
            kind,
            value: Some(value),
        });
    }
    Ok(parameters)
}

fn read(argument: &Argument, kind: &Type, context: &Context) -> weir_postgres::Result<Value> {
    match &argument.bytes {
        None => Ok(Value::Null),
        Some(bytes) if argument.is_binary => binary::read(bytes, kind, context),
        Some(bytes) => text::parse(binary::utf8(bytes)?, kind, context),
    }
}
