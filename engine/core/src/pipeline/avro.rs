//! Avro data as JSON, so that the same paths lead into both.
//!
//! The library's own reader has no bound on depth, or on the number of items that take no bytes,
//! so one message could end the process again on every replay.

use apache_avro::schema::{InnerDecimalSchema, Name, ResolvedSchema, Schema, UuidSchema};
use chrono::{DateTime, NaiveDate};
use foldhash::HashMap;
use serde::Serialize;

use crate::time::rfc3339;

const JSON_BYTES: usize = 64 << 20;
const SHORT: &str = "it ends too soon";

pub(super) struct Schemas {
    root: Schema,
    named: HashMap<Name, Schema>,
}

struct Transcriber<'a> {
    schemas: &'a Schemas,
    rest: &'a [u8],
    /// Whether the source reads times as counts.
    counted: bool,
    json: Vec<u8>,
}

impl Schemas {
    pub fn parse(list: &str) -> Result<Schemas, String> {
        let texts: Vec<String> = serde_json::from_str(list).map_err(|fault| fault.to_string())?;
        let (root, others) = texts.split_last().ok_or("it is empty")?;
        let (root, others) = Schema::parse_str_with_list(root, others).map_err(|fault| fault.to_string())?;
        let resolved = ResolvedSchema::new_with_schemata(others.iter().chain([&root]).collect())
            .map_err(|fault| fault.to_string())?;
        let named = resolved.get_names().iter().map(|(name, it)| (name.clone(), (*it).clone())).collect();
        Ok(Schemas { root, named })
    }

    pub fn to_json(&self, data: &[u8], counted: bool, max_depth: usize) -> Result<Vec<u8>, &'static str> {
        let mut transcriber = Transcriber { schemas: self, rest: data, counted, json: Vec::new() };
        transcriber.value(&self.root, max_depth)?;
        transcriber.rest.is_empty().then_some(transcriber.json).ok_or("bytes are left over after it")
    }
}

impl<'a> Transcriber<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], &'static str> {
        self.rest.split_off(..length).ok_or(SHORT)
    }

    fn long(&mut self) -> Result<i64, &'static str> {
        let length = self.rest.iter().take(10).position(|byte| *byte < 0x80).ok_or(SHORT)? + 1;
        let bits = self.take(length)?.iter().rfold(0, |bits, byte| bits << 7 | u64::from(byte & 0x7f));
        Ok((bits >> 1) as i64 ^ -((bits & 1) as i64))
    }

    fn index(&mut self) -> Result<usize, &'static str> {
        self.long()?.try_into().map_err(|_| "a length or an index is negative")
    }

    fn bytes(&mut self) -> Result<&'a [u8], &'static str> {
        self.index().and_then(|length| self.take(length))
    }

    fn text(&mut self) -> Result<&'a str, &'static str> {
        str::from_utf8(self.bytes()?).map_err(|_| "a string is not UTF-8")
    }

    fn put(&mut self, value: impl Serialize) -> Result<(), &'static str> {
        serde_json::to_writer(&mut self.json, &value).map_err(|_| "a value has no form in JSON")
    }

    fn hex(&mut self, size: Option<usize>) -> Result<(), &'static str> {
        let bytes = if let Some(size) = size { self.take(size)? } else { self.bytes()? };
        self.put(String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
    }

    fn decimal(&mut self, bytes: &[u8], scale: i64) -> Result<(), &'static str> {
        let sign =
            bytes.first().filter(|_| bytes.len() <= 16).ok_or("a decimal is empty or over 38 digits")?;
        let digits =
            bytes.iter().fold(-i128::from(sign >> 7), |digits, byte| digits << 8 | i128::from(*byte));
        self.json.extend(format!("{digits}e{}", scale.saturating_neg()).bytes());
        Ok(())
    }

    fn stamp(&mut self, unit: i64, is_local: bool) -> Result<(), &'static str> {
        let count = self.long()?;
        match count.saturating_mul(unit) {
            _ if self.counted => self.put(count),
            time if is_local => self.put(DateTime::from_timestamp_nanos(time).naive_utc().to_string()),
            time => self.put(rfc3339(time)),
        }
    }

    /// Ends a list of members that each have a comma after them.
    fn close(&mut self, mark: u8) -> Result<(), &'static str> {
        self.json.pop_if(|last| *last == b',');
        self.json.push(mark);
        Ok(())
    }

    fn member(&mut self, key: Option<&str>, schema: &Schema, depth: usize) -> Result<(), &'static str> {
        if let Some(key) = key {
            self.put(key)?;
            self.json.push(b':');
        }
        self.value(schema, depth.checked_sub(1).ok_or("it is nested past --max-json-depth")?)?;
        self.json.push(b',');
        (self.json.len() < JSON_BYTES).then_some(()).ok_or("it is over 64 MiB as JSON")
    }

    fn blocks(&mut self, items: &Schema, is_map: bool, depth: usize) -> Result<(), &'static str> {
        self.json.push(if is_map { b'{' } else { b'[' });
        while let count @ (..=-1 | 1..) = self.long()? {
            // A negative count has the block's size after it.
            if count < 0 {
                self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                let key = is_map.then(|| self.text()).transpose()?;
                self.member(key, items, depth)?;
            }
        }
        self.close(if is_map { b'}' } else { b']' })
    }

    fn value(&mut self, schema: &Schema, depth: usize) -> Result<(), &'static str> {
        match schema {
            Schema::Null => self.put(()),
            Schema::Boolean => self.take(1).and_then(|byte| self.put(byte != [0])),
            Schema::Int | Schema::Long | Schema::TimeMillis | Schema::TimeMicros => {
                self.long().and_then(|number| self.put(number))
            }
            Schema::Float => {
                let bytes = self.take(4)?.try_into().map_err(|_| SHORT)?;
                self.put(f32::from_le_bytes(bytes))
            }
            Schema::Double => {
                let bytes = self.take(8)?.try_into().map_err(|_| SHORT)?;
                self.put(f64::from_le_bytes(bytes))
            }
            Schema::String | Schema::Uuid(UuidSchema::String) => self.text().and_then(|text| self.put(text)),
            Schema::Bytes | Schema::Uuid(UuidSchema::Bytes) => self.hex(None),
            Schema::Fixed(fixed) | Schema::Duration(fixed) | Schema::Uuid(UuidSchema::Fixed(fixed)) => {
                self.hex(Some(fixed.size))
            }
            Schema::Decimal(decimal) => {
                let bytes = match &decimal.inner {
                    InnerDecimalSchema::Bytes => self.bytes()?,
                    InnerDecimalSchema::Fixed(fixed) => self.take(fixed.size)?,
                };
                self.decimal(bytes, decimal.scale as i64)
            }
            Schema::BigDecimal => {
                let (_length, bytes, scale) = (self.long()?, self.bytes()?, self.long()?);
                self.decimal(bytes, scale)
            }
            Schema::Date => {
                let date = self.long()?.try_into().ok().and_then(NaiveDate::from_epoch_days);
                self.put(date.ok_or("a date is out of range")?.to_string())
            }
            Schema::TimestampMillis => self.stamp(1_000_000, false),
            Schema::TimestampMicros => self.stamp(1_000, false),
            Schema::TimestampNanos => self.stamp(1, false),
            Schema::LocalTimestampMillis => self.stamp(1_000_000, true),
            Schema::LocalTimestampMicros => self.stamp(1_000, true),
            Schema::LocalTimestampNanos => self.stamp(1, true),
            Schema::Enum(all) => {
                let index = self.index()?;
                self.put(all.symbols.get(index).ok_or("an enum has no such symbol")?)
            }
            Schema::Union(all) => {
                let index = self.index()?;
                self.value(all.variants().get(index).ok_or("a union has no such branch")?, depth)
            }
            Schema::Ref { name } => {
                self.value(self.schemas.named.get(name).ok_or("a type is not defined")?, depth)
            }
            Schema::Array(array) => self.blocks(&array.items, false, depth),
            Schema::Map(map) => self.blocks(&map.types, true, depth),
            Schema::Record(record) => {
                self.json.push(b'{');
                record
                    .fields
                    .iter()
                    .try_for_each(|field| self.member(Some(&field.name), &field.schema, depth))?;
                self.close(b'}')
            }
        }
    }
}
