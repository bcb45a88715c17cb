//! Writes a result's rows as JSON, with a line for each reading, so that an erase can take out any one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Float64Type, Int64Type, TimestampNanosecondType, UInt64Type,
};
use arrow::temporal_conversions::date32_to_datetime;
use chrono::DateTime;
use serde_json::to_writer;
use weir_catalog::{Catalog, SqlRequest, SqlResult};
use weir_model::reading::Value;
use weir_model::suggest::remedy;
use weir_model::time::{Nanos, Zone, resolve_local, rfc3339};
use weir_postgres::times;

use super::error::IntoError;
use super::layout::{Layout, ValueColumn};

const MOST_FIELDS: usize = 10_000;
const BUFFER_BYTES: usize = 256 << 10;

type Result<T> = std::result::Result<T, IntoError>;

pub(super) struct Lines<'a, W: Write> {
    catalog: &'a Catalog,
    request: &'a SqlRequest,
    layout: &'a Layout,
    /// Of dates, and of times that have none.
    zone: Zone,
    file: BufWriter<W>,
    rows: u64,
    readings: u64,
    fields: BTreeSet<String>,
    new_units: BTreeMap<String, String>,
}

/// One row of columns that have been [`widened`].
#[derive(Clone, Copy)]
struct Row<'a> {
    columns: &'a [ArrayRef],
    index: usize,
}

impl<'a, W: Write> Lines<'a, W> {
    pub fn begin(
        catalog: &'a Catalog,
        request: &'a SqlRequest,
        layout: &'a Layout,
        zone: Zone,
        file: W,
    ) -> Result<Self> {
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
        to_writer(&mut file, &request.origin)?;
        file.write_all(b"\n")?;
        Ok(Lines {
            catalog,
            request,
            layout,
            zone,
            file,
            rows: 0,
            readings: 0,
            fields: BTreeSet::new(),
            new_units: BTreeMap::new(),
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter().map(widened);
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let layout = self.layout;
        let mut start = Vec::new();
        for index in 0..batch.num_rows() {
            self.rows += 1;
            let row = Row {
                columns: &columns,
                index,
            };
            start.clear();
            for column in &layout.values {
                let Some(value) = row.value(column.index) else {
                    continue;
                };
                if start.is_empty() {
                    self.write_start(row, &mut start)?;
                }
                self.file.write_all(&start)?;
                self.write_reading(row, column, value)?;
            }
        }
        Ok(())
    }

    /// What the lines of one row have in common.
    fn write_start(&self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        let layout = self.layout;
        write!(out, r#"{{"time":"{}","tags":{{"#, rfc3339(self.time(row)?))?;
        for (index, name) in &layout.tags {
            if let Some(value) = row.value(*index) {
                to_writer(&mut *out, name)?;
                out.push(b':');
                to_writer(&mut *out, &value.to_string())?;
                out.push(b',');
            }
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
        // A flag names a doubt, which the figure must not lose by being stored.
        let doubted = row.label(layout.flags).map(|_| "estimated");
        if let Some(quality) = row.label(layout.quality).or(doubted) {
            out.extend(br#","quality":"#);
            to_writer(&mut *out, quality)?;
        }
        Ok(())
    }

    fn time(&self, row: Row) -> Result<Nanos> {
        let column = &row.columns[self.layout.time];
        if column.is_null(row.index) {
            return Err(IntoError::NullTime { row: self.rows });
        }
        let time = match column.data_type() {
            DataType::Date32 => {
                let days = column.as_primitive::<Date32Type>().value(row.index);
                let midnight = date32_to_datetime(days);
                midnight.map(|midnight| resolve_local(midnight, self.zone).earliest())
            }
            kind => {
                let stamps = column.as_primitive::<TimestampNanosecondType>();
                let time = stamps.value(row.index);
                if matches!(kind, DataType::Timestamp(_, Some(_))) {
                    return Ok(time);
                }
                times::instant(DateTime::from_timestamp_nanos(time).naive_utc(), self.zone).ok()
            }
        };
        time.ok_or(IntoError::TimeRange { row: self.rows })
    }

    fn write_reading(&mut self, row: Row, column: &ValueColumn, mut value: Value) -> Result<()> {
        let field = match row.label(self.layout.field) {
            Some(field) if column.name == "value" => field.to_owned(),
            Some(field) => format!("{field}_{}", column.name),
            None => column.name.clone(),
        };
        if !matches!(value, Value::Text(_) | Value::Boolean(_))
            && let Some(number) = value.number()
        {
            if !number.is_finite() {
                return Err(IntoError::NotFinite {
                    row: self.rows,
                    name: column.name.clone(),
                    value: number,
                });
            }
            let own = row.label(column.unit_column).or(column.unit.as_deref());
            if let Some(unit) = self.unit_to_convert(&field, own)? {
                self.file.write_all(br#","unit":"#)?;
                to_writer(&mut self.file, &unit)?;
                // Whole litres are not whole cubic metres.
                value = Value::Float(number);
            }
        }
        let key = match value {
            Value::Float(_) => "float",
            Value::Integer(_) => "integer",
            Value::Unsigned(_) => "unsigned",
            Value::Boolean(_) => "boolean",
            Value::Text(_) => "text",
        };
        self.file.write_all(br#","field":"#)?;
        to_writer(&mut self.file, &field)?;
        writeln!(self.file, r#","{key}":{}}}"#, value.to_json())?;
        self.readings += 1;
        self.fields.insert(field);
        if self.fields.len() > MOST_FIELDS {
            return Err(IntoError::TooManyFields { most: MOST_FIELDS });
        }
        Ok(())
    }

    /// The unit of a value, unless the field takes values without one to be in just that.
    fn unit_to_convert(&mut self, field: &str, own: Option<&str>) -> Result<Option<String>> {
        let catalog = self.catalog;
        let request = self.request;
        let dataset = request.dataset.as_str();
        let present = catalog.rules.former.field(dataset, field);
        let given = request.units.iter().find(|(name, _)| name == field);
        let given = given.map(|(_, unit)| unit.as_str());
        let Some(unit) = given.or(own) else {
            let Some(unit) = catalog.rules.unit(dataset, present) else {
                return Ok(None);
            };
            return Err(IntoError::UnknownUnit {
                field: field.to_owned(),
                unit: unit.to_owned(),
            });
        };
        let assumed = match catalog.sent_unit(dataset, present) {
            Some(sent) => sent,
            None => {
                let first = self.new_units.entry(field.to_owned());
                first.or_insert_with(|| unit.to_owned()).as_str()
            }
        };
        Ok((unit != assumed).then(|| unit.to_owned()))
    }

    /// `zone` is for the dataset, if that is new.
    pub fn end(mut self, zone: Option<Zone>) -> Result<SqlResult> {
        self.file.flush()?;
        for (name, _) in &self.request.units {
            if self.readings > 0 && !self.fields.contains(name) {
                return Err(IntoError::UnknownField {
                    name: name.clone(),
                    remedy: remedy(name, self.fields.iter().map(String::as_str)),
                });
            }
        }
        Ok(SqlResult {
            origin: self.request.origin.clone(),
            readings: self.readings,
            timezone: zone.map(|zone| zone.name().to_owned()),
            units: self.new_units,
        })
    }
}

fn widened(column: &ArrayRef) -> Result<ArrayRef> {
    Ok(match column.data_type() {
        kind if kind.is_signed_integer() => cast(column, &DataType::Int64)?,
        kind if kind.is_floating() => cast(column, &DataType::Float64)?,
        _ => column.clone(),
    })
}

impl<'a> Row<'a> {
    fn value(self, column: usize) -> Option<Value> {
        let column = &self.columns[column];
        let row = self.index;
        if column.is_null(row) {
            return None;
        }
        Some(match column.data_type() {
            DataType::Float64 => Value::Float(column.as_primitive::<Float64Type>().value(row)),
            DataType::Int64 => Value::Integer(column.as_primitive::<Int64Type>().value(row)),
            DataType::UInt64 => Value::Unsigned(column.as_primitive::<UInt64Type>().value(row)),
            DataType::Boolean => Value::Boolean(column.as_boolean().value(row)),
            _ => Value::Text(column.as_string::<i32>().value(row).into()),
        })
    }

    /// The text in one of the long table's own columns, unless that is empty.
    fn label(self, column: Option<usize>) -> Option<&'a str> {
        let texts = self.columns[column?].as_string::<i32>();
        let text = texts.is_valid(self.index).then(|| texts.value(self.index));
        text.filter(|text| !text.is_empty())
    }
}
