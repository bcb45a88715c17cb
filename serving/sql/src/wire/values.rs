//! Writes Arrow values as PostgreSQL does, in text or in binary.

use std::fmt::{Display, LowerExp, Write};

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::*;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use bytes::{BufMut, BytesMut};
use chrono::{DateTime, NaiveDate, Offset};
use postgres_types::Type;
use weir_model::time::Zone;

use crate::fault::{Fault, Result};
use crate::postgres::pg_type;

/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i32 = 10_957;
const DAY_MICROS: i64 = 86_400_000_000;

/// Writes the value in a row, which is not null.
type CellWriter = Box<dyn Fn(usize, &mut BytesMut) -> std::fmt::Result>;

pub struct Column {
    array: ArrayRef,
    write: CellWriter,
}

impl Column {
    pub fn new(array: &ArrayRef, binary: bool, zone: Zone) -> Result<Column> {
        let array = plain(array)?;
        Ok(Column {
            write: if binary {
                binary_writer(&array)
            } else {
                text_writer(&array, zone)
            },
            array,
        })
    }

    /// Writes a cell, after its length.
    pub fn write(&self, row: usize, out: &mut BytesMut) {
        let start = out.len();
        out.put_i32(-1);
        if self.array.is_valid(row) && (self.write)(row, out).is_ok() {
            let length = (out.len() - start - 4) as i32;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
    }
}

/// Turns a column into the one Arrow type that stands for its PostgreSQL type.
fn plain(array: &ArrayRef) -> Result<ArrayRef> {
    let wanted = match (pg_type(array.data_type()), array.data_type()) {
        (Type::BOOL, _) => DataType::Boolean,
        (Type::INT2, _) => DataType::Int16,
        (Type::INT4, _) => DataType::Int32,
        (Type::INT8, _) => DataType::Int64,
        (Type::FLOAT4, _) => DataType::Float32,
        (Type::FLOAT8, _) => DataType::Float64,
        (Type::DATE, _) => DataType::Date32,
        (Type::TIME, _) => DataType::Time64(TimeUnit::Microsecond),
        (Type::INTERVAL, _) => DataType::Interval(IntervalUnit::MonthDayNano),
        (_, DataType::Timestamp(_, zone)) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        (_, nested) if nested.is_nested() => {
            let spelled = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL"))?;
            let cells = (0..array.len())
                .map(|row| array.is_valid(row).then(|| spelled.value(row).to_string()));
            return Ok(std::sync::Arc::new(cells.collect::<StringArray>()));
        }
        _ => DataType::Utf8,
    };
    cast_with_options(
        array,
        &wanted,
        &CastOptions {
            safe: false,
            ..CastOptions::default()
        },
    )
    .map_err(|fault| {
        Fault::new(
            "22003",
            format!("a value does not fit PostgreSQL's type ({fault}); cast its column to text"),
        )
    })
}

fn each<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    write: impl Fn(T::Native, &mut BytesMut) -> std::fmt::Result + 'static,
) -> CellWriter {
    let values = array.as_primitive::<T>().values().clone();
    Box::new(move |row, out| write(values[row], out))
}

fn fixed<T: ArrowPrimitiveType, const N: usize>(
    array: &ArrayRef,
    bytes: fn(T::Native) -> [u8; N],
) -> CellWriter {
    each::<T>(array, move |value, out| {
        out.put_slice(&bytes(value));
        Ok(())
    })
}

/// Months, days and microseconds. Whole days of a difference of times count as days, as in PostgreSQL.
fn interval_parts(interval: IntervalMonthDayNano) -> (i32, i32, i64) {
    let micros = interval.nanoseconds / 1000;
    (
        interval.months,
        interval.days.saturating_add((micros / DAY_MICROS) as i32),
        micros % DAY_MICROS,
    )
}

fn binary_writer(array: &ArrayRef) -> CellWriter {
    match array.data_type() {
        DataType::Boolean => {
            let truths = array.as_boolean().clone();
            Box::new(move |row, out| out.write_char(char::from(u8::from(truths.value(row)))))
        }
        DataType::Int16 => fixed::<Int16Type, 2>(array, i16::to_be_bytes),
        DataType::Int32 => fixed::<Int32Type, 4>(array, i32::to_be_bytes),
        DataType::Int64 => fixed::<Int64Type, 8>(array, i64::to_be_bytes),
        DataType::Float32 => fixed::<Float32Type, 4>(array, f32::to_be_bytes),
        DataType::Float64 => fixed::<Float64Type, 8>(array, f64::to_be_bytes),
        DataType::Date32 => {
            fixed::<Date32Type, 4>(array, |days| days.saturating_sub(EPOCH_DAYS).to_be_bytes())
        }
        DataType::Time64(_) => fixed::<Time64MicrosecondType, 8>(array, i64::to_be_bytes),
        DataType::Timestamp(..) => fixed::<TimestampMicrosecondType, 8>(array, |micros| {
            micros
                .saturating_sub(i64::from(EPOCH_DAYS) * DAY_MICROS)
                .to_be_bytes()
        }),
        DataType::Interval(_) => fixed::<IntervalMonthDayNanoType, 16>(array, |interval| {
            let (months, days, micros) = interval_parts(interval);
            (u128::from(micros as u64) << 64
                | u128::from(days as u32) << 32
                | u128::from(months as u32))
            .to_be_bytes()
        }),
        _ => text_writer(array, Zone::UTC),
    }
}

fn text_writer(array: &ArrayRef, zone: Zone) -> CellWriter {
    match array.data_type() {
        DataType::Boolean => {
            let truths = array.as_boolean().clone();
            Box::new(move |row, out| out.write_char(if truths.value(row) { 't' } else { 'f' }))
        }
        DataType::Int16 => each::<Int16Type>(array, |number, out| write!(out, "{number}")),
        DataType::Int32 => each::<Int32Type>(array, |number, out| write!(out, "{number}")),
        DataType::Int64 => each::<Int64Type>(array, |number, out| write!(out, "{number}")),
        DataType::Float32 => each::<Float32Type>(array, float),
        DataType::Float64 => each::<Float64Type>(array, float),
        DataType::Date32 => each::<Date32Type>(array, |days, out| {
            write!(
                out,
                "{}",
                NaiveDate::from_epoch_days(days).ok_or(std::fmt::Error)?
            )
        }),
        DataType::Time64(_) => each::<Time64MicrosecondType>(array, clock),
        DataType::Timestamp(_, zoned) => {
            let zone = zoned.as_ref().map(|_| zone);
            each::<TimestampMicrosecondType>(array, move |micros, out| timestamp(micros, zone, out))
        }
        DataType::Interval(_) => each::<IntervalMonthDayNanoType>(array, interval),
        _ => {
            let texts = array.as_string::<i32>().clone();
            Box::new(move |row, out| out.write_str(texts.value(row)))
        }
    }
}

fn float<F: Display + LowerExp + Into<f64> + Copy>(
    number: F,
    out: &mut BytesMut,
) -> std::fmt::Result {
    match number.into() {
        f64::INFINITY => out.write_str("Infinity"),
        f64::NEG_INFINITY => out.write_str("-Infinity"),
        wide if wide == 0.0 || (1e-4..1e15).contains(&wide.abs()) => write!(out, "{number}"),
        _ => write!(out, "{number:e}"),
    }
}

fn clock(micros: i64, out: &mut BytesMut) -> std::fmt::Result {
    let seconds = micros / 1_000_000;
    let fraction = micros % 1_000_000;
    write!(
        out,
        "{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )?;
    if fraction == 0 {
        Ok(())
    } else {
        out.write_str(format!(".{fraction:06}").trim_end_matches('0'))
    }
}

fn timestamp(micros: i64, zone: Option<Zone>, out: &mut BytesMut) -> std::fmt::Result {
    let time = DateTime::from_timestamp_micros(micros)
        .ok_or(std::fmt::Error)?
        .with_timezone(&zone.unwrap_or_default());
    let offset = time.offset().fix().local_minus_utc();
    write!(out, "{} ", time.date_naive())?;
    clock(
        (micros + i64::from(offset) * 1_000_000).rem_euclid(DAY_MICROS),
        out,
    )?;
    let sign = if offset < 0 { '-' } else { '+' };
    let size = offset.abs();
    match (zone, size / 3600, size / 60 % 60, size % 60) {
        (None, ..) => Ok(()),
        (_, hours, 0, 0) => write!(out, "{sign}{hours:02}"),
        (_, hours, minutes, 0) => write!(out, "{sign}{hours:02}:{minutes:02}"),
        (_, hours, minutes, seconds) => write!(out, "{sign}{hours:02}:{minutes:02}:{seconds:02}"),
    }
}

fn interval(interval: IntervalMonthDayNano, out: &mut BytesMut) -> std::fmt::Result {
    let (months, days, micros) = interval_parts(interval);
    let mut space = "";
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            write!(
                out,
                "{space}{count} {unit}{}",
                if count == 1 { "" } else { "s" }
            )?;
            space = " ";
        }
    }
    if micros == 0 && !space.is_empty() {
        return Ok(());
    }
    write!(out, "{space}{}", if micros < 0 { "-" } else { "" })?;
    clock(micros.abs(), out)
}
