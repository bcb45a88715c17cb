//! Reads and writes values in the binary form of PostgreSQL's protocol.

use std::fmt::Write;

use crate::{Context, Error, Interval, Numeric, Result, State, Type, Value, text, times};

/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i32 = 10_957;
const DAY_MICROS: i64 = 86_400_000_000;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * DAY_MICROS;
const JSONB_VERSION: u8 = 1;

const NEGATIVE: u16 = 0x4000;
const MAX_SCALE: u16 = 0x3fff;
/// The sign and the scale that stand for each `numeric` without digits.
const NOT_FINITE: [(&str, u16, u16); 3] = [
    ("NaN", 0xc000, 0),
    ("Infinity", 0xd000, 32),
    ("-Infinity", 0xf000, 32),
];

/// How many bytes a value takes, or -1 if that varies.
pub fn length(kind: &Type) -> i16 {
    match kind {
        Type::Bool => 1,
        Type::Int2 => 2,
        Type::Int4 | Type::Float4 | Type::Date | Type::Oid | Type::Reg(_) => 4,
        Type::Int8 | Type::Unsigned | Type::Float8 => 8,
        Type::Time | Type::Timestamp | Type::TimestampTz(_) => 8,
        Type::Interval => 16,
        _ => -1,
    }
}

/// Writes nothing for NULL. What is finer than a microsecond is left out.
pub fn write(value: &Value, kind: &Type, out: &mut Vec<u8>) -> Result<()> {
    match (value, kind) {
        (Value::Null, _) => {}
        (Value::Bool(truth), _) => out.push(u8::from(*truth)),
        (Value::Int(number), _) => {
            let unused = 8 - length(kind) as usize;
            out.extend_from_slice(&number.to_be_bytes()[unused..]);
        }
        (Value::Float(number), Type::Float4) => out.extend((*number as f32).to_be_bytes()),
        (Value::Float(number), _) => out.extend(number.to_be_bytes()),
        (Value::Numeric(number), Type::Unsigned) => {
            let whole = number.to_i128().unwrap_or(i128::MAX);
            out.extend(bigint(whole)?.to_be_bytes());
        }
        (Value::Numeric(number), _) => write_numeric(number, out)?,
        (Value::Text(text), _) => {
            if *kind == Type::Jsonb {
                out.push(JSONB_VERSION);
            }
            out.extend_from_slice(text.as_bytes());
        }
        (Value::Bytes(bytes), _) => out.extend_from_slice(bytes),
        (Value::Date(days), _) => out.extend(days.saturating_sub(EPOCH_DAYS).to_be_bytes()),
        (Value::Time(nanos), _) => out.extend((nanos / 1000).to_be_bytes()),
        (Value::Timestamp(nanos), _) => {
            out.extend((nanos.div_euclid(1000) - EPOCH_MICROS).to_be_bytes());
        }
        (Value::Interval(interval), _) => {
            out.extend((interval.nanoseconds / 1000).to_be_bytes());
            out.extend(interval.days.to_be_bytes());
            out.extend(interval.months.to_be_bytes());
        }
        (Value::Array(elements), Type::Array(element)) => write_array(elements, element, out)?,
        (Value::Record(cells), Type::Record(fields)) => {
            out.extend((cells.len() as u32).to_be_bytes());
            for (cell, (_, kind)) in cells.iter().zip(fields.iter()) {
                out.extend(kind.oid().to_be_bytes());
                write_part(cell, kind, out)?;
            }
        }
        (Value::Array(_) | Value::Record(_), _) => {
            unreachable!("{value:?} is not of the type {kind}")
        }
    }
    Ok(())
}

/// Clients are told that an unsigned field is a `bigint`, so they are sent no larger value.
pub fn bigint(unsigned: i128) -> Result<i64> {
    i64::try_from(unsigned).map_err(|_| {
        Error::new(
            State::OutOfRange,
            format!("bigint out of range: {unsigned}; cast its column to numeric or text"),
        )
    })
}

fn write_array(elements: &[Value], element: &Type, out: &mut Vec<u8>) -> Result<()> {
    let dimensions = u32::from(!elements.is_empty());
    let has_null = elements.iter().any(Value::is_null);
    out.extend(dimensions.to_be_bytes());
    out.extend(u32::from(has_null).to_be_bytes());
    out.extend(element.oid().to_be_bytes());
    if dimensions == 1 {
        let first_index = 1u32;
        out.extend((elements.len() as u32).to_be_bytes());
        out.extend(first_index.to_be_bytes());
    }
    for value in elements {
        write_part(value, element, out)?;
    }
    Ok(())
}

/// Writes a value after its length, which is -1 for NULL.
fn write_part(value: &Value, kind: &Type, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    out.extend((-1i32).to_be_bytes());
    if !value.is_null() {
        write(value, kind, out)?;
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

/// A count of digits, the first one's power, a sign, a scale, and the digits, in base 10,000.
fn write_numeric(number: &Numeric, out: &mut Vec<u8>) -> Result<()> {
    let spelled = number.to_string();
    if let Some((_, sign, scale)) = NOT_FINITE.iter().find(|(name, ..)| *name == spelled) {
        out.extend([0, 0, *sign, *scale].into_iter().flat_map(u16::to_be_bytes));
        return Ok(());
    }
    let size = spelled.trim_start_matches('-');
    let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
    let padding = |part: &str| "0".repeat(part.len().next_multiple_of(4) - part.len());
    let decimals = format!("{}{whole}{fraction}{}", padding(whole), padding(fraction));
    let mut digits = Vec::new();
    for four in decimals.as_bytes().chunks(4) {
        let values = four.iter().map(|decimal| u16::from(decimal - b'0'));
        digits.push(values.fold(0u16, |digit, value| digit * 10 + value));
    }
    while digits.last() == Some(&0) {
        digits.pop();
    }
    let zeros = digits.iter().take_while(|digit| **digit == 0).count();
    let digits = &digits[zeros..];
    let power = whole.len().div_ceil(4) as i64 - 1 - zeros as i64;
    let too_long = |_| Error::out_of_range(&Type::Numeric);
    let header = [
        u16::try_from(digits.len()).map_err(too_long)?,
        i16::try_from(power).map_err(too_long)? as u16,
        if number.is_negative() { NEGATIVE } else { 0 },
        u16::try_from(fraction.len()).map_err(too_long)?,
    ];
    for word in header.iter().chain(digits) {
        out.extend(word.to_be_bytes());
    }
    Ok(())
}

pub fn read(bytes: &[u8], kind: &Type, context: &Context) -> Result<Value> {
    let mut reader = Reader {
        bytes,
        kind,
        context,
    };
    let value = reader.value()?;
    if !reader.bytes.is_empty() {
        return Err(reader.malformed());
    }
    Ok(value)
}

/// Checks the text that a client has sent.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => Err(Error::new(
            State::BadText,
            "invalid byte sequence for encoding \"UTF8\"; send UTF-8, without zero bytes",
        )),
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    kind: &'a Type,
    context: &'a Context,
}

impl Reader<'_> {
    fn value(&mut self) -> Result<Value> {
        let kind = self.kind;
        Ok(match kind {
            Type::Bool => Value::Bool(self.take::<1>()? != [0]),
            Type::Int2 => Value::Int(i16::from_be_bytes(self.take()?).into()),
            Type::Int4 => Value::Int(self.int4()?.into()),
            Type::Int8 => Value::Int(self.int8()?),
            Type::Unsigned => Value::Numeric(self.int8()?.into()),
            Type::Oid | Type::Reg(_) => Value::Int(u32::from_be_bytes(self.take()?).into()),
            Type::Whole | Type::Numeric => Value::Numeric(self.numeric()?),
            Type::Float4 => Value::Float(f32::from_be_bytes(self.take()?).into()),
            Type::Float8 => Value::Float(f64::from_be_bytes(self.take()?)),
            Type::Unknown | Type::Text | Type::Json | Type::Jsonb => {
                if *kind == Type::Jsonb && self.take::<1>()? != [JSONB_VERSION] {
                    return Err(self.malformed());
                }
                text::parse(utf8(std::mem::take(&mut self.bytes))?, kind, self.context)?
            }
            Type::Bytea => Value::Bytes(std::mem::take(&mut self.bytes).to_vec()),
            Type::Date => {
                let days = self.int4()?.saturating_add(EPOCH_DAYS);
                times::date(days)?;
                Value::Date(days)
            }
            Type::Time => match self.int8()? {
                micros @ 0..=DAY_MICROS => Value::Time(micros * 1000),
                _ => return Err(self.malformed()),
            },
            Type::Timestamp | Type::TimestampTz(_) => {
                let micros = self.int8()?.saturating_add(EPOCH_MICROS);
                let limit = "timestamp out of range; give a time from 1678 to 2261";
                Value::Timestamp(nanos(micros, limit)?)
            }
            Type::Interval => {
                let limit = "interval out of range; give more than 292 years as days or months";
                let nanos = nanos(self.int8()?, limit)?;
                let days = self.int4()?;
                let months = self.int4()?;
                Value::Interval(Interval::new(months, days, nanos))
            }
            Type::Array(element) => Value::Array(self.array(element)?),
            Type::Record(fields) => Value::Record(self.record(fields)?),
        })
    }

    fn malformed(&self) -> Error {
        Error::new(
            State::BadBinary,
            format!("incorrect binary data format for type {}", self.kind),
        )
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some((taken, rest)) = self.bytes.split_first_chunk::<N>() else {
            return Err(self.malformed());
        };
        self.bytes = rest;
        Ok(*taken)
    }

    fn word(&mut self) -> Result<u16> {
        self.take().map(u16::from_be_bytes)
    }

    fn int4(&mut self) -> Result<i32> {
        self.take().map(i32::from_be_bytes)
    }

    fn int8(&mut self) -> Result<i64> {
        self.take().map(i64::from_be_bytes)
    }

    fn numeric(&mut self) -> Result<Numeric> {
        let count = self.word()?;
        let first_power = i32::from(self.word()? as i16);
        let sign = self.word()?;
        let scale = self.word()?;
        let digits = (0..count).map(|_| self.word());
        let digits = digits.collect::<Result<Vec<u16>>>()?;
        if let Some((name, ..)) = NOT_FINITE.iter().find(|(_, own, _)| *own == sign) {
            return Numeric::parse(name);
        }
        let has_sign = sign == 0 || sign == NEGATIVE;
        if !has_sign || scale > MAX_SCALE || digits.iter().any(|digit| *digit > 9999) {
            return Err(self.malformed());
        }
        let mut spelled = String::from(if sign == NEGATIVE { "-0" } else { "0" });
        let fraction_digits = scale.div_ceil(4);
        for power in (-i32::from(fraction_digits)..=first_power.max(0)).rev() {
            if power == -1 {
                spelled.push('.');
            }
            let index = usize::try_from(first_power - power).ok();
            let digit = index.and_then(|index| digits.get(index)).unwrap_or(&0);
            write!(spelled, "{digit:04}").expect("a string takes any text");
        }
        spelled.truncate(spelled.len() - usize::from(fraction_digits * 4 - scale));
        Numeric::parse(&spelled)
    }

    fn array(&mut self, element: &Type) -> Result<Vec<Value>> {
        let dimensions = self.int4()?;
        let _has_null = self.int4()?;
        self.expect_type(element)?;
        if dimensions == 0 {
            return Ok(Vec::new());
        }
        let count = self.int4()?;
        let first_index = self.int4()?;
        if dimensions != 1 || (first_index != 1 && count != 0) {
            return Err(Error::new(
                State::Unsupported,
                "an array has one dimension, which is counted from 1",
            ));
        }
        let mut elements = Vec::new();
        let mut held = 0;
        for _ in 0..count {
            let value = self.part(element)?;
            // Ten bytes can spell a number of 130,000 digits.
            held += value.bytes();
            self.context.host.reserve(held)?;
            elements.push(value);
        }
        Ok(elements)
    }

    fn record(&mut self, fields: &[(String, Type)]) -> Result<Vec<Value>> {
        if usize::try_from(self.int4()?) != Ok(fields.len()) {
            return Err(self.malformed());
        }
        let mut cells = Vec::new();
        for (_, kind) in fields {
            self.expect_type(kind)?;
            cells.push(self.part(kind)?);
        }
        Ok(cells)
    }

    fn expect_type(&mut self, kind: &Type) -> Result<()> {
        let oid = u32::from_be_bytes(self.take()?);
        let is_alias = Type::of_oid(oid, self.context.zone).as_ref() == Some(kind);
        if oid != kind.oid() && !is_alias {
            return Err(self.malformed());
        }
        Ok(())
    }

    fn part(&mut self, kind: &Type) -> Result<Value> {
        let length = self.int4()?;
        if length == -1 {
            return Ok(Value::Null);
        }
        let Some((own, rest)) = self.bytes.split_at_checked(length as usize) else {
            return Err(self.malformed());
        };
        self.bytes = rest;
        read(own, kind, self.context)
    }
}

fn nanos(micros: i64, limit: &str) -> Result<i64> {
    micros
        .checked_mul(1000)
        .ok_or_else(|| Error::new(State::TimeOutOfRange, limit))
}
