//! Confluent's framing: a zero byte and a schema's id, and then Avro or JSON.
//!
//! An input carries the schemas of its messages among its positions, so it can be decoded without the registry.

mod schemas;

use std::borrow::Cow;

use foldhash::HashMap;

use schemas::{DataError, SchemaError, Schemas};
use weir_format::record::Input;
use weir_rules::timestamp::TimeFormat;
use weir_rules::{Format, Mapping};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum AvroError {
    #[error(
        "it does not begin with a zero byte and a schema's id; send Avro in Confluent's framing, or change the format"
    )]
    Unframed,
    #[error("the registry had no Avro schema {id}; check the source's registry")]
    UnknownSchema { id: u32 },
    #[error("schema {id} is not Avro that Weir can read: {fault}")]
    BadSchema { id: u32, fault: SchemaError },
    #[error("it does not fit its schema, {id}: {fault}")]
    BadData { id: u32, fault: DataError },
}

/// The id of the schema, and the data.
pub fn unframe(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let ([0, id @ ..], data) = bytes.split_first_chunk::<5>()? else {
        return None;
    };
    Some((u32::from_be_bytes(*id), data))
}

/// The position that holds a schema, as a JSON list of those that it refers to and then itself.
pub fn schema_stream(id: u32) -> String {
    format!("schema/{id}")
}

/// The schemas of one input, each parsed when it is first needed.
pub(crate) struct Framing<'a> {
    input: &'a Input,
    max_depth: usize,
    parsed: HashMap<u32, Result<Schemas, AvroError>>,
}

impl<'a> Framing<'a> {
    pub fn new(input: &'a Input, max_depth: usize) -> Framing<'a> {
        Framing {
            input,
            max_depth,
            parsed: HashMap::default(),
        }
    }

    /// A message as the reader of its format wants it. Avro becomes JSON.
    pub fn open<'m>(
        &mut self,
        mapping: &Mapping,
        bytes: &'m [u8],
    ) -> Result<Cow<'m, [u8]>, AvroError> {
        let framed = match mapping.encoding {
            None => unframe(bytes),
            Some(_) => None,
        };
        if mapping.format != Format::Avro {
            // A stray zero byte is no frame, and must not take the start of the next line with it.
            let holds_json = |data: &[u8]| matches!(data.trim_ascii_start(), [b'{' | b'[', ..]);
            return Ok(Cow::Borrowed(match framed {
                Some((_, data)) if mapping.format.is_json() && holds_json(data) => data,
                _ => bytes,
            }));
        }
        let (id, data) = framed.ok_or(AvroError::Unframed)?;
        let schemas = self
            .parsed
            .entry(id)
            .or_insert_with(|| parse_schemas(self.input, id));
        let schemas = schemas.as_ref().map_err(AvroError::clone)?;
        let counted = matches!(mapping.time.format, TimeFormat::Count(_));
        match schemas.to_json(data, counted, self.max_depth) {
            Ok(json) => Ok(Cow::Owned(json)),
            Err(fault) => Err(AvroError::BadData { id, fault }),
        }
    }

    /// A key in Avro as text, or as JSON if it has parts. `None` for any other key.
    pub fn key(&mut self, mapping: &Mapping, key: &[u8]) -> Option<Vec<u8>> {
        if mapping.format != Format::Avro {
            return None;
        }
        let json = self.open(mapping, key).ok()?.into_owned();
        Some(serde_json::from_slice::<String>(&json).map_or(json, String::into_bytes))
    }
}

fn parse_schemas(input: &Input, id: u32) -> Result<Schemas, AvroError> {
    let Some(list) = input.positions.get(&schema_stream(id)) else {
        return Err(AvroError::UnknownSchema { id });
    };
    Schemas::parse(list).map_err(|fault| AvroError::BadSchema { id, fault })
}
