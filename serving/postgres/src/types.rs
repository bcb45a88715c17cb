//! The types of SQL values, and how each is held in Arrow.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit};
use weir_model::time::{Zone, parse_zone};

use crate::Object;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Quoted text or NULL, which takes its type from where it stands.
    Unknown,
    Bool,
    Int2,
    Int4,
    Int8,
    /// A field of unsigned integers. It is a `bigint` wherever its value fits one.
    Unsigned,
    /// A `numeric` that cannot have a fraction, such as a sum of integers. It is quicker to compare.
    Whole,
    Numeric,
    Float4,
    Float8,
    /// `varchar`, `name` and `"char"` too.
    Text,
    Bytea,
    Date,
    Time,
    Timestamp,
    /// With the zone that calendar functions use for it.
    TimestampTz(Zone),
    Interval,
    Json,
    /// Held as the text that PostgreSQL prints for it.
    Jsonb,
    Oid,
    Reg(Object),
    /// Of one dimension, counted from 1.
    Array(Arc<Type>),
    Record(Arc<[(String, Type)]>),
}

/// Each type that has no parts: its OID, its array's OID, its name in `pg_type`, and its name in SQL.
pub(crate) static NAMED: [(Type, u32, u32, &str, &str); 23] = [
    (Type::Bool, 16, 1000, "bool", "boolean"),
    (Type::Bytea, 17, 1001, "bytea", "bytea"),
    (Type::Int8, 20, 1016, "int8", "bigint"),
    (Type::Int2, 21, 1005, "int2", "smallint"),
    (Type::Int4, 23, 1007, "int4", "integer"),
    (Type::Text, 25, 1009, "text", "text"),
    (Type::Oid, 26, 1028, "oid", "oid"),
    (Type::Json, 114, 199, "json", "json"),
    (Type::Float4, 700, 1021, "float4", "real"),
    (Type::Float8, 701, 1022, "float8", "double precision"),
    (Type::Unknown, 705, 1009, "unknown", "unknown"),
    (Type::Date, 1082, 1182, "date", "date"),
    (Type::Time, 1083, 1183, "time", "time without time zone"),
    (
        Type::Timestamp,
        1114,
        1115,
        "timestamp",
        "timestamp without time zone",
    ),
    (
        Type::TimestampTz(Zone::UTC),
        1184,
        1185,
        "timestamptz",
        "timestamp with time zone",
    ),
    (Type::Interval, 1186, 1187, "interval", "interval"),
    (Type::Numeric, 1700, 1231, "numeric", "numeric"),
    (Type::Jsonb, 3802, 3807, "jsonb", "jsonb"),
    (Type::Reg(Object::Function), 24, 1008, "regproc", "regproc"),
    (Type::Reg(Object::Table), 2205, 2210, "regclass", "regclass"),
    (Type::Reg(Object::Type), 2206, 2211, "regtype", "regtype"),
    (
        Type::Reg(Object::Schema),
        4089,
        4090,
        "regnamespace",
        "regnamespace",
    ),
    (Type::Reg(Object::Role), 4096, 4097, "regrole", "regrole"),
];

/// The OIDs of `"char"`, `name`, `bpchar` and `varchar`, each with its array's.
const TEXT_OIDS: [(u32, u32); 4] = [(18, 1002), (19, 1003), (1042, 1014), (1043, 1015)];
const RECORD_OID: u32 = 2249;
const RECORD_ARRAY_OID: u32 = 2287;

impl Type {
    pub fn array(element: Type) -> Type {
        Type::Array(Arc::new(element))
    }

    /// Takes either name of a type, in lower case, with `[]` after it for an array.
    pub fn named(name: &str, zone: Zone) -> Option<Type> {
        if let Some(element) = name.strip_suffix("[]") {
            return Type::named(element, zone).map(Type::array);
        }
        let name = match name {
            "int" => "int4",
            "float" => "float8",
            "decimal" | "dec" => "numeric",
            "varchar" | "character varying" | "name" | "bpchar" | "\"char\"" => "text",
            other => other,
        };
        let (kind, ..) = NAMED
            .iter()
            .find(|(.., short, long)| name == *short || name == *long)?;
        Some(kind.in_zone(zone))
    }

    pub fn of_oid(oid: u32, zone: Zone) -> Option<Type> {
        let texts = TEXT_OIDS
            .iter()
            .map(|(own, array)| (&Type::Text, *own, *array));
        let named = NAMED
            .iter()
            .map(|(kind, own, array, ..)| (kind, *own, *array));
        for (kind, own, array) in named.chain(texts) {
            if oid == own {
                return Some(kind.in_zone(zone));
            }
            if oid == array {
                return Some(Type::array(kind.in_zone(zone)));
            }
        }
        None
    }

    /// The type of a column that a dataset, a series query or a listing gives.
    pub fn of_arrow(data_type: &DataType) -> Option<Type> {
        Some(match data_type {
            DataType::Boolean => Type::Bool,
            DataType::Int16 => Type::Int2,
            DataType::Int32 => Type::Int4,
            DataType::Int64 => Type::Int8,
            DataType::UInt64 => Type::Unsigned,
            DataType::Float32 => Type::Float4,
            DataType::Float64 => Type::Float8,
            DataType::Utf8 => Type::Text,
            DataType::Timestamp(TimeUnit::Nanosecond, Some(zone)) => {
                Type::TimestampTz(parse_zone(zone).ok()?)
            }
            _ => return None,
        })
    }

    pub fn arrow(&self) -> DataType {
        match self {
            Type::Bool => DataType::Boolean,
            Type::Int2 => DataType::Int16,
            Type::Int4 => DataType::Int32,
            Type::Int8 | Type::Oid | Type::Reg(_) => DataType::Int64,
            Type::Unsigned => DataType::UInt64,
            Type::Whole => DataType::Decimal128(38, 0),
            Type::Numeric | Type::Bytea => DataType::Binary,
            Type::Float4 => DataType::Float32,
            Type::Float8 => DataType::Float64,
            Type::Unknown | Type::Text | Type::Json | Type::Jsonb => DataType::Utf8,
            Type::Date => DataType::Date32,
            Type::Time => DataType::Time64(TimeUnit::Nanosecond),
            Type::Timestamp => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Type::TimestampTz(zone) => {
                DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.name().into()))
            }
            Type::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Type::Array(element) => DataType::new_list(element.arrow(), true),
            Type::Record(fields) => DataType::Struct(record_fields(fields)),
        }
    }

    /// The type that PostgreSQL has for it, in UTC.
    pub fn plain(&self) -> Type {
        match self {
            Type::Unsigned => Type::Int8,
            Type::Whole => Type::Numeric,
            Type::TimestampTz(_) => Type::TimestampTz(Zone::UTC),
            Type::Array(element) => Type::array(element.plain()),
            other => other.clone(),
        }
    }

    pub fn in_zone(&self, zone: Zone) -> Type {
        match self {
            Type::TimestampTz(_) => Type::TimestampTz(zone),
            Type::Array(element) => Type::array(element.in_zone(zone)),
            Type::Record(fields) => {
                let moved = |(name, kind): &(String, Type)| (name.clone(), kind.in_zone(zone));
                Type::Record(fields.iter().map(moved).collect())
            }
            other => other.clone(),
        }
    }

    pub fn zone(&self) -> Option<Zone> {
        match self {
            Type::TimestampTz(zone) => Some(*zone),
            Type::Array(element) => element.zone(),
            _ => None,
        }
    }

    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Array(element) => Some(element),
            _ => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Type::Int2 | Type::Int4 | Type::Int8)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Type::Float4 | Type::Float8)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer()
            || self.is_float()
            || matches!(self, Type::Unsigned | Type::Whole | Type::Numeric)
    }

    pub fn oid(&self) -> u32 {
        match (self.element(), self.element().unwrap_or(self).entry()) {
            (None, Some((_, own, ..))) => *own,
            (Some(_), Some((_, _, array, ..))) => *array,
            (None, None) => RECORD_OID,
            (Some(_), None) => RECORD_ARRAY_OID,
        }
    }

    /// Its name in `pg_type`, which an array takes from its elements.
    pub fn short_name(&self) -> &'static str {
        let entry = self.element().unwrap_or(self).entry();
        entry.map_or("record", |(.., short, _)| short)
    }

    fn entry(&self) -> Option<&'static (Type, u32, u32, &'static str, &'static str)> {
        let plain = self.plain();
        NAMED.iter().find(|(kind, ..)| *kind == plain)
    }
}

/// A record's names may repeat, so Arrow's fields are numbered.
pub(crate) fn record_fields(fields: &[(String, Type)]) -> Fields {
    let numbered = fields.iter().enumerate();
    numbered
        .map(|(index, (_, kind))| Field::new(index.to_string(), kind.arrow(), true))
        .collect()
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Array(element) => write!(out, "{element}[]"),
            other => out.write_str(other.entry().map_or("record", |(.., long)| long)),
        }
    }
}
