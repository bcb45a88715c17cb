//! Confluent's framing: a zero byte and a schema's id, and then Avro or JSON.
//!
//! An input carries the schemas of its messages among its positions, so it can be decoded without the registry.

use std::borrow::Cow;

use foldhash::HashMap;

use super::Mapping;
use super::avro::Schemas;
use super::rules::Format;
use super::stamp::TimeFormat;
use crate::format::record::Input;

/// The id of the schema, and the data.
pub fn unframe(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let ([0, id @ ..], data) = bytes.split_first_chunk::<5>()? else { return None };
    Some((u32::from_be_bytes(*id), data))
}

/// The position that holds a schema, as a JSON list of those that it refers to and then itself.
pub fn schema_stream(id: u32) -> String {
    format!("schema/{id}")
}

/// The schemas of one input, each parsed when it is first needed.
pub(super) struct Framing<'a> {
    input: &'a Input,
    max_depth: usize,
    parsed: HashMap<u32, Result<Schemas, String>>,
}

impl<'a> Framing<'a> {
    pub fn new(input: &'a Input, max_depth: usize) -> Framing<'a> {
        Framing { input, max_depth, parsed: HashMap::default() }
    }

    /// A message as the reader of its format wants it. Avro becomes JSON.
    pub fn open<'m>(&mut self, mapping: &Mapping, bytes: &'m [u8]) -> Result<Cow<'m, [u8]>, String> {
        let framed = unframe(bytes).filter(|_| mapping.encoding.is_none());
        if mapping.format != Format::Avro {
            // A stray zero byte is no frame, and must not take the start of the next line with it.
            let holds_json = |data: &&[u8]| matches!(data.trim_ascii_start(), [b'{' | b'[', ..]);
            let data = framed.filter(|_| mapping.format.is_json()).map(|(_, data)| data);
            return Ok(data.filter(holds_json).unwrap_or(bytes).into());
        }
        let (id, data) = framed.ok_or(
            "it does not begin with a zero byte and a schema's id; send Avro in Confluent's framing, or change the format",
        )?;
        let schemas = self.parsed.entry(id).or_insert_with(|| {
            let unknown = || format!("the registry had no Avro schema {id}; check the source's registry");
            Schemas::parse(self.input.positions.get(&schema_stream(id)).ok_or_else(unknown)?)
                .map_err(|fault| format!("schema {id} is not Avro that Weir can read: {fault}"))
        });
        let counted = matches!(mapping.time.format, TimeFormat::Count(_));
        let json = schemas.as_ref().map_err(String::clone)?.to_json(data, counted, self.max_depth);
        json.map(Cow::Owned).map_err(|fault| format!("it does not fit its schema, {id}: {fault}"))
    }

    /// A key in Avro as text, or as JSON if it has parts. `None` for any other key.
    pub fn key(&mut self, mapping: &Mapping, key: &[u8]) -> Option<Vec<u8>> {
        unframe(key).filter(|_| mapping.format == Format::Avro)?;
        let json = self.open(mapping, key).ok()?.into_owned();
        Some(serde_json::from_slice::<String>(&json).map_or(json, String::into_bytes))
    }
}
