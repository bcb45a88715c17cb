//! Avro data as JSON, so that the same paths lead into both.
//!
//! The library's own reader has no bound on depth, or on the number of items that take no bytes,
//! so one message could end the process again on every replay.

use apache_avro::schema::{InnerDecimalSchema, Name, ResolvedSchema, Schema, UuidSchema};
use chrono::{DateTime, NaiveDate};
use foldhash::HashMap;
use serde::Serialize;

use weir_model::time::rfc3339;

const JSON_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum SchemaError {
    #[error("it is empty")]
    Empty,
    #[error("{cause}")]
    Malformed { cause: String },
}

fn malformed(cause: impl std::fmt::Display) -> SchemaError {
    SchemaError::Malformed {
        cause: cause.to_string(),
    }
}

/// How a message differs from what its schema promises.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum DataError {
    #[error("it ends too soon")]
    Truncated,
    #[error("bytes are left over after it")]
    TrailingBytes,
    #[error("a length or an index is negative")]
    NegativeIndex,
    #[error("a string is not UTF-8")]
    NotUtf8,
    #[error("a value has no form in JSON")]
    NoJsonForm,
    #[error("a decimal is empty or over 38 digits")]
    BadDecimal,
    #[error("it is nested past --max-json-depth")]
    TooDeep,
    #[error("it is over 64 MiB as JSON")]
    TooLong,
    #[error("a date is out of range")]
    BadDate,
    #[error("an enum has no such symbol")]
    UnknownSymbol,
    #[error("a union has no such branch")]
    UnknownBranch,
    #[error("a type is not defined")]
    UnknownType,
}

pub(super) struct Schemas {
    root: Schema,
    named: HashMap<Name, Schema>,
}

struct JsonWriter<'a> {
    schemas: &'a Schemas,
    rest: &'a [u8],
    /// Whether the source reads times as counts.
    counted: bool,
    json: Vec<u8>,
}

impl Schemas {
    pub fn parse(list: &str) -> Result<Schemas, SchemaError> {
        let texts: Vec<String> = serde_json::from_str(list).map_err(malformed)?;
        let (root, others) = texts.split_last().ok_or(SchemaError::Empty)?;
        let (root, others) = Schema::parse_str_with_list(root, others).map_err(malformed)?;
        let resolved = ResolvedSchema::new_with_schemata(others.iter().chain([&root]).collect())
            .map_err(malformed)?;
        let named = resolved
            .get_names()
            .iter()
            .map(|(name, schema)| (name.clone(), (*schema).clone()))
            .collect();
        Ok(Schemas { root, named })
    }

    pub fn to_json(
        &self,
        data: &[u8],
        counted: bool,
        max_depth: usize,
    ) -> Result<Vec<u8>, DataError> {
        let mut writer = JsonWriter {
            schemas: self,
            rest: data,
            counted,
            json: Vec::new(),
        };
        writer.value(&self.root, max_depth)?;
        if !writer.rest.is_empty() {
            return Err(DataError::TrailingBytes);
        }
        Ok(writer.json)
    }
}

impl<'a> JsonWriter<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], DataError> {
        self.rest.split_off(..length).ok_or(DataError::Truncated)
    }

    fn long(&mut self) -> Result<i64, DataError> {
        let length = self
            .rest
            .iter()
            .take(10)
            .position(|byte| *byte < 0x80)
            .ok_or(DataError::Truncated)?
            + 1;
        let bits = self
            .take(length)?
            .iter()
            .rfold(0, |bits, byte| bits << 7 | u64::from(byte & 0x7f));
        Ok((bits >> 1) as i64 ^ -((bits & 1) as i64))
    }

    fn index(&mut self) -> Result<usize, DataError> {
        self.long()?
            .try_into()
            .map_err(|_| DataError::NegativeIndex)
    }

    fn bytes(&mut self) -> Result<&'a [u8], DataError> {
        self.index().and_then(|length| self.take(length))
    }

    fn text(&mut self) -> Result<&'a str, DataError> {
        str::from_utf8(self.bytes()?).map_err(|_| DataError::NotUtf8)
    }

    fn put(&mut self, value: impl Serialize) -> Result<(), DataError> {
        serde_json::to_writer(&mut self.json, &value).map_err(|_| DataError::NoJsonForm)
    }

    fn hex(&mut self, size: Option<usize>) -> Result<(), DataError> {
        let bytes = if let Some(size) = size {
            self.take(size)?
        } else {
            self.bytes()?
        };
        self.put(String::from_iter(
            bytes.iter().map(|byte| format!("{byte:02x}")),
        ))
    }

    fn decimal(&mut self, bytes: &[u8], scale: i64) -> Result<(), DataError> {
        if !(1..=16).contains(&bytes.len()) {
            return Err(DataError::BadDecimal);
        }
        let sign = bytes[0];
        let digits = bytes.iter().fold(-i128::from(sign >> 7), |digits, byte| {
            digits << 8 | i128::from(*byte)
        });
        self.json
            .extend(format!("{digits}e{}", scale.saturating_neg()).bytes());
        Ok(())
    }

    fn stamp(&mut self, unit: i64, is_local: bool) -> Result<(), DataError> {
        let count = self.long()?;
        match count.saturating_mul(unit) {
            _ if self.counted => self.put(count),
            time if is_local => {
                self.put(DateTime::from_timestamp_nanos(time).naive_utc().to_string())
            }
            time => self.put(rfc3339(time)),
        }
    }

    /// Ends a list of members that each have a comma after them.
    fn close(&mut self, mark: u8) -> Result<(), DataError> {
        self.json.pop_if(|last| *last == b',');
        self.json.push(mark);
        Ok(())
    }

    fn member(
        &mut self,
        key: Option<&str>,
        schema: &Schema,
        depth: usize,
    ) -> Result<(), DataError> {
        if let Some(key) = key {
            self.put(key)?;
            self.json.push(b':');
        }
        self.value(schema, depth.checked_sub(1).ok_or(DataError::TooDeep)?)?;
        self.json.push(b',');
        if self.json.len() >= JSON_BYTES {
            return Err(DataError::TooLong);
        }
        Ok(())
    }

    fn blocks(&mut self, items: &Schema, is_map: bool, depth: usize) -> Result<(), DataError> {
        self.json.push(if is_map { b'{' } else { b'[' });
        while let count @ (..=-1 | 1..) = self.long()? {
            // A negative count has the block's size after it.
            if count < 0 {
                self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                let key = if is_map { Some(self.text()?) } else { None };
                self.member(key, items, depth)?;
            }
        }
        self.close(if is_map { b'}' } else { b']' })
    }

    fn value(&mut self, schema: &Schema, depth: usize) -> Result<(), DataError> {
        match schema {
            Schema::Null => self.put(()),
            Schema::Boolean => self.take(1).and_then(|byte| self.put(byte != [0])),
            Schema::Int | Schema::Long | Schema::TimeMillis | Schema::TimeMicros => {
                self.long().and_then(|number| self.put(number))
            }
            Schema::Float => {
                let bytes = self.take(4)?.try_into().map_err(|_| DataError::Truncated)?;
                self.put(f32::from_le_bytes(bytes))
            }
            Schema::Double => {
                let bytes = self.take(8)?.try_into().map_err(|_| DataError::Truncated)?;
                self.put(f64::from_le_bytes(bytes))
            }
            Schema::String | Schema::Uuid(UuidSchema::String) => {
                self.text().and_then(|text| self.put(text))
            }
            Schema::Bytes | Schema::Uuid(UuidSchema::Bytes) => self.hex(None),
            Schema::Fixed(fixed)
            | Schema::Duration(fixed)
            | Schema::Uuid(UuidSchema::Fixed(fixed)) => self.hex(Some(fixed.size)),
            Schema::Decimal(decimal) => {
                let bytes = match &decimal.inner {
                    InnerDecimalSchema::Bytes => self.bytes()?,
                    InnerDecimalSchema::Fixed(fixed) => self.take(fixed.size)?,
                };
                self.decimal(bytes, decimal.scale as i64)
            }
            Schema::BigDecimal => {
                let _length = self.long()?;
                let bytes = self.bytes()?;
                let scale = self.long()?;
                self.decimal(bytes, scale)
            }
            Schema::Date => {
                let date = self
                    .long()?
                    .try_into()
                    .ok()
                    .and_then(NaiveDate::from_epoch_days);
                self.put(date.ok_or(DataError::BadDate)?.to_string())
            }
            Schema::TimestampMillis => self.stamp(1_000_000, false),
            Schema::TimestampMicros => self.stamp(1_000, false),
            Schema::TimestampNanos => self.stamp(1, false),
            Schema::LocalTimestampMillis => self.stamp(1_000_000, true),
            Schema::LocalTimestampMicros => self.stamp(1_000, true),
            Schema::LocalTimestampNanos => self.stamp(1, true),
            Schema::Enum(all) => {
                let index = self.index()?;
                self.put(all.symbols.get(index).ok_or(DataError::UnknownSymbol)?)
            }
            Schema::Union(all) => {
                let index = self.index()?;
                self.value(
                    all.variants().get(index).ok_or(DataError::UnknownBranch)?,
                    depth,
                )
            }
            Schema::Ref { name } => self.value(
                self.schemas.named.get(name).ok_or(DataError::UnknownType)?,
                depth,
            ),
            Schema::Array(array) => self.blocks(&array.items, false, depth),
            Schema::Map(map) => self.blocks(&map.types, true, depth),
            Schema::Record(record) => {
                self.json.push(b'{');
                for field in &record.fields {
                    self.member(Some(&field.name), &field.schema, depth)?;
                }
                self.close(b'}')
            }
        }
    }
}
