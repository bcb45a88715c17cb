//! Reads declared.txt: the columns that PostgreSQL 15 gives each table of its catalog.

use std::sync::LazyLock;

use weir_model::time::Zone;
use weir_postgres::{Type, Value};

/// The cells of a row that differ from their columns' defaults.
pub type Cells = Vec<(&'static str, Value)>;

pub struct Declared {
    pub schema: &'static str,
    pub name: &'static str,
    pub oid: i64,
    pub is_view: bool,
    /// Whether it lists what Weir never has, such as indexes.
    pub is_empty: bool,
    pub columns: Vec<DeclaredColumn>,
    pub fixed_rows: Vec<Cells>,
}

pub struct DeclaredColumn {
    pub name: &'static str,
    pub kind: Type,
    pub default: Value,
}

pub static DECLARED: LazyLock<Vec<Declared>> = LazyLock::new(|| {
    let mut tables: Vec<Declared> = Vec::new();
    for line in include_str!("declared.txt").lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        match (&words[..], tables.last_mut()) {
            ([] | ["#", ..], _) => {}
            (["+", cells @ ..], Some(table)) => {
                let row = cells.iter().map(|word| table.cell(word)).collect();
                table.fixed_rows.push(row);
            }
            (columns, Some(table)) if line.starts_with(' ') => {
                table.columns.extend(columns.iter().copied().map(column));
            }
            (heading, _) => tables.push(Declared {
                schema: heading[0],
                name: heading[1],
                oid: heading[2].parse().expect("an OID is a number"),
                is_view: heading[3] == "view",
                is_empty: heading.get(4) == Some(&"empty"),
                columns: Vec::new(),
                fixed_rows: Vec::new(),
            }),
        }
    }
    tables
});

pub fn find(schema: &str, name: &str) -> Option<&'static Declared> {
    DECLARED
        .iter()
        .find(|table| table.name == name && table.schema == schema)
}

impl Declared {
    fn cell(&self, word: &str) -> (&'static str, Value) {
        let (name, text) = word.split_once('=').expect("a cell has a value");
        let column = self.columns.iter().find(|column| column.name == name);
        let column = column.expect("a cell has a column");
        (column.name, value(text, &column.kind))
    }
}

fn column(word: &'static str) -> DeclaredColumn {
    let (declared, default) = word.split_once('=').unzip();
    let declared = declared.unwrap_or(word);
    let (name, kind) = declared.split_once(':').unwrap_or((declared, "text"));
    let kind = Type::named(kind, Zone::UTC).expect("a column has a known type");
    DeclaredColumn {
        name,
        default: default.map_or(Value::Null, |text| value(text, &kind)),
        kind,
    }
}

fn value(text: &str, kind: &Type) -> Value {
    match kind {
        Type::Text => text.into(),
        Type::Bool => Value::Bool(text == "t"),
        Type::Float4 => Value::Float(text.parse().expect("it is a number")),
        _ => Value::Int(text.parse().expect("it is a whole number")),
    }
}
