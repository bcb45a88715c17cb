//! PostgreSQL's types and names.

use arrow::datatypes::DataType;
use postgres_types::Type;

/// The types that columns are given, and how `format_type` spells them.
pub static TYPES: [(Type, &str); 12] = [
    (Type::BOOL, "boolean"),
    (Type::INT2, "smallint"),
    (Type::INT4, "integer"),
    (Type::INT8, "bigint"),
    (Type::FLOAT4, "real"),
    (Type::FLOAT8, "double precision"),
    (Type::TEXT, "text"),
    (Type::DATE, "date"),
    (Type::TIME, "time without time zone"),
    (Type::TIMESTAMP, "timestamp without time zone"),
    (Type::TIMESTAMPTZ, "timestamp with time zone"),
    (Type::INTERVAL, "interval"),
];

pub fn pg_type(data_type: &DataType) -> Type {
    use DataType::*;
    match data_type {
        Boolean => Type::BOOL,
        Int8 | UInt8 | Int16 => Type::INT2,
        UInt16 | Int32 => Type::INT4,
        UInt32 | Int64 | UInt64 => Type::INT8,
        Float32 => Type::FLOAT4,
        other if other.is_numeric() => Type::FLOAT8,
        Date32 | Date64 => Type::DATE,
        Time32(_) | Time64(_) => Type::TIME,
        Timestamp(_, None) => Type::TIMESTAMP,
        Timestamp(_, Some(_)) => Type::TIMESTAMPTZ,
        Duration(_) | Interval(_) => Type::INTERVAL,
        _ => Type::TEXT,
    }
}

/// The keywords that are likely as names, and that cannot stand bare for one.
const RESERVED: &str = "all and any array as asc between both case cast check column default desc distinct do \
    else end except false fetch for from full group having in inner interval into is join left like limit \
    not null offset on only or order outer position primary right row select some table then time timestamp \
    to true union unique user using values when where window with";

pub fn quote_ident(name: &str) -> String {
    let is_bare = name.starts_with(|letter: char| letter.is_ascii_lowercase() || letter == '_')
        && name
            .chars()
            .all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '_'))
        && !RESERVED.split(' ').any(|word| word == name);
    if is_bare {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}
