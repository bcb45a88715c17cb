//! The types that `pg_type` lists, under PostgreSQL's OIDs.

use std::sync::LazyLock;

use weir_postgres::Type;

/// OID, its array's OID, length, category, alignment, what its I/O functions begin with, name, and name in SQL.
const LISTED: &str = "\
    16   1000  1 B c bool         bool         boolean
    17   1001 -1 U i bytea        bytea        bytea
    18   1002  1 Z c char         char         \"char\"
    19   1003 64 S c name         name         name
    20   1016  8 N d int8         int8         bigint
    21   1005  2 N s int2         int2         smallint
    23   1007  4 N i int4         int4         integer
    24   1008  4 N i regproc      regproc      regproc
    25   1009 -1 S i text         text         text
    26   1028  4 N i oid          oid          oid
    114   199 -1 U i json_        json         json
    700  1021  4 N i float4       float4       real
    701  1022  8 N d float8       float8       double precision
    705     0 -2 X c unknown      unknown      unknown
    1042 1014 -1 S i bpchar       bpchar       character
    1043 1015 -1 S i varchar      varchar      character varying
    1082 1182  4 D i date_        date         date
    1083 1183  8 D d time_        time         time without time zone
    1114 1115  8 D d timestamp_   timestamp    timestamp without time zone
    1184 1185  8 D d timestamptz_ timestamptz  timestamp with time zone
    1186 1187 16 T d interval_    interval     interval
    1700 1231 -1 N i numeric_     numeric      numeric
    2205 2210  4 N i regclass     regclass     regclass
    2206 2211  4 N i regtype      regtype      regtype
    2249 2287 -1 P d record_      record       record
    2275 1263 -2 P c cstring_     cstring      cstring
    2276    0  4 P i any_         any          \"any\"
    2277    0 -1 P d anyarray_    anyarray     anyarray
    2281    0  8 P d internal_    internal     internal
    2283    0  4 P i anyelement_  anyelement   anyelement
    2776    0  4 P i anynonarray_ anynonarray  anynonarray
    3802 3807 -1 U i jsonb_       jsonb        jsonb
    4089 4090  4 N i regnamespace regnamespace regnamespace
    4096 4097  4 N i regrole      regrole      regrole";

pub struct PgType {
    pub oid: i64,
    pub name: String,
    pub sql_name: String,
    /// An OID, or 0.
    pub array: i64,
    /// An OID, or 0.
    pub element: i64,
    pub length: i64,
    pub category: &'static str,
    pub alignment: &'static str,
    /// What the names of its I/O functions begin with.
    pub io: &'static str,
}

pub static TYPES: LazyLock<Vec<PgType>> = LazyLock::new(|| {
    let mut types = Vec::new();
    for line in LISTED.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let number = |index: usize| words[index].parse::<i64>().expect("it is a number");
        let listed = PgType {
            oid: number(0),
            array: number(1),
            length: number(2),
            category: words[3],
            alignment: words[4],
            io: words[5],
            name: words[6].to_owned(),
            sql_name: words[7..].join(" "),
            element: 0,
        };
        let array = listed.array_type();
        types.push(listed);
        types.extend(array);
    }
    types
});

pub fn with_oid(oid: i64) -> Option<&'static PgType> {
    TYPES.iter().find(|listed| listed.oid == oid)
}

pub fn of(kind: &Type) -> &'static PgType {
    with_oid(kind.oid().into()).expect("every type is listed")
}

/// Takes a type as a cast would write it, such as `pg_catalog.varchar(10)[]`.
pub fn written(text: &str) -> Option<&'static PgType> {
    let text = text.trim();
    if let Some((element, _)) = text.split_once('[').filter(|_| text.ends_with(']')) {
        return with_oid(written(element)?.array);
    }
    let text = text.strip_prefix("pg_catalog.").unwrap_or(text);
    if let Some(quoted) = text.strip_prefix('"') {
        let name = quoted.strip_suffix('"')?;
        return TYPES.iter().find(|listed| listed.name == name);
    }
    let (before, rest) = text.split_once('(').unwrap_or((text, ")"));
    let (modifier, after) = rest.split_once(')')?;
    let words = before.split_whitespace().chain(after.split_whitespace());
    let name = Vec::from_iter(words).join(" ").to_ascii_lowercase();
    let name = match name.as_str() {
        "int" => "int4",
        "float" if matches!(modifier.trim().parse::<u8>(), Ok(1..=24)) => "float4",
        "float" => "float8",
        "dec" | "decimal" => "numeric",
        "char" => "bpchar",
        "char varying" => "varchar",
        other => other,
    };
    TYPES
        .iter()
        .find(|listed| listed.name == name || listed.sql_name == name)
}

impl PgType {
    fn array_type(&self) -> Option<PgType> {
        (self.array != 0).then(|| PgType {
            oid: self.array,
            name: format!("_{}", self.name),
            sql_name: format!("{}[]", self.sql_name),
            array: 0,
            element: self.oid,
            length: -1,
            category: if self.name == "record" { "P" } else { "A" },
            alignment: if self.alignment == "d" { "d" } else { "i" },
            io: "array_",
        })
    }

    pub fn is_pseudo(&self) -> bool {
        matches!(self.category, "P" | "X")
    }

    pub fn is_by_value(&self) -> bool {
        (1..=8).contains(&self.length)
    }

    pub fn storage(&self) -> &'static str {
        match self.length {
            -1 if self.name == "numeric" => "m",
            -1 => "x",
            _ => "p",
        }
    }
}
