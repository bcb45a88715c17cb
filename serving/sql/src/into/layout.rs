//! Decides what each column of a result becomes. One that can become nothing is refused, and not left out.

use arrow::datatypes::{DataType, Schema};
use weir_catalog::SqlColumns;
use weir_model::suggest::remedy;

use super::error::IntoError;
use super::origins::{Origin, Origins, Table};
use super::probe::WITHOUT_UNIT;

const LABELS: [&str; 5] = ["dataset", "field", "unit", "quality", "flags"];
/// Columns of the long table that hold values although they are text.
const TEXT_VALUES: [&str; 4] = ["value", "first", "last", "missing"];

/// Columns are given by their positions in the result.
#[derive(Default)]
pub(super) struct Layout {
    pub time: usize,
    pub tags: Vec<(usize, String)>,
    pub values: Vec<ValueColumn>,
    /// Those by which the long table says more of a row's values.
    pub field: Option<usize>,
    pub quality: Option<usize>,
    pub flags: Option<usize>,
}

pub(super) struct ValueColumn {
    pub index: usize,
    pub name: String,
    pub unit: Option<String>,
    pub unit_column: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Time,
    Number,
    Text,
    /// Such as an interval. It is stored as text only if the user asks.
    Spelled,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Tag,
    Field,
}

struct Column<'a> {
    index: usize,
    name: &'a str,
    holds: Holds,
    origin: &'a Origin,
    /// What the user says that it is.
    role: Option<Role>,
}

impl Layout {
    /// `untyped` is the schema from before `ResultTable::typed`.
    pub fn new(
        schema: &Schema,
        untyped: &Schema,
        origins: &Origins,
        chosen: &SqlColumns,
    ) -> Result<Layout, IntoError> {
        let mut columns: Vec<Column> = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            let origin = &origins.columns[index];
            let name = origin.name.as_ref().unwrap_or(field.name()).as_str();
            if columns.iter().any(|column| column.name == name) {
                let name = name.to_owned();
                return Err(IntoError::RepeatedColumn { name });
            }
            columns.push(Column {
                index,
                name,
                holds: holds(field.data_type(), untyped.field(index).data_type()),
                origin,
                role: None,
            });
        }
        choose(&mut columns, &chosen.tags, Role::Tag)?;
        choose(&mut columns, &chosen.fields, Role::Field)?;
        let has = |name: &str| label(&columns, name).is_some();
        let is_long = origins.table == Table::Long
            || (origins.table == Table::Other && has("field") && has("unit"));
        let mut layout = Layout {
            time: time_of(&columns)?,
            ..Layout::default()
        };
        if is_long {
            layout.field = label(&columns, "field");
            layout.quality = label(&columns, "quality");
            layout.flags = label(&columns, "flags");
        }
        for column in &columns {
            if column.index != layout.time && !(is_long && is_label(column, &columns)) {
                layout.add(column, &columns, is_long, &origins.table)?;
            }
        }
        if layout.values.is_empty() {
            return Err(IntoError::NoFields);
        }
        Ok(layout)
    }

    fn add(
        &mut self,
        column: &Column,
        all: &[Column],
        is_long: bool,
        table: &Table,
    ) -> Result<(), IntoError> {
        let Column { index, origin, .. } = *column;
        let mut name = column.name;
        if origin.is_unnamed {
            let name = name.to_owned();
            return Err(IntoError::UnnamedColumn { name });
        }
        let made_of = origin.column.as_deref();
        let is_text_value = |own: &str| TEXT_VALUES.contains(&own) || own.ends_with("_text");
        let is_value = origin.is_field || (is_long && made_of.is_some_and(is_text_value));
        let role = match (column.holds, column.role) {
            (Holds::Time | Holds::Other, _) | (Holds::Spelled, None) => {
                let name = name.to_owned();
                return Err(IntoError::ColumnType { name });
            }
            (_, Some(role)) => role,
            (Holds::Text, None) if !is_value => Role::Tag,
            (_, None) => Role::Field,
        };
        if role == Role::Tag {
            let own = name.strip_prefix("tag.").filter(|_| is_long);
            self.tags.push((index, own.unwrap_or(name).to_owned()));
            return Ok(());
        }
        // A field that has both numbers and text was read as two columns.
        if let Some(field) = name.strip_suffix("_text")
            && is_value
            && all.iter().any(|other| other.name == field)
        {
            name = field;
        }
        let unit_column = match table {
            Table::Long => origin.unit_column.as_ref().and_then(|own| label(all, own)),
            _ => made_of
                .filter(|own| is_long && !WITHOUT_UNIT.contains(own))
                .and_then(|own| label(all, &format!("{own}_unit")).or(label(all, "unit"))),
        };
        self.values.push(ValueColumn {
            index,
            name: name.to_owned(),
            unit: origin.unit.clone(),
            unit_column,
        });
        Ok(())
    }
}

/// Whether in the long table it describes the values beside it. A tag may be called `business_unit`.
fn is_label(column: &Column, all: &[Column]) -> bool {
    let is_selected = |value: &str| {
        all.iter()
            .any(|own| own.origin.column.as_deref() == Some(value))
    };
    let is_named =
        LABELS.contains(&column.name) || column.name.strip_suffix("_unit").is_some_and(is_selected);
    is_named && column.holds == Holds::Text && column.role.is_none()
}

fn label(columns: &[Column], name: &str) -> Option<usize> {
    let is_it = |column: &Column| column.name == name && is_label(column, columns);
    columns.iter().position(is_it)
}

fn holds(typed: &DataType, untyped: &DataType) -> Holds {
    match typed {
        DataType::Timestamp(..) | DataType::Date32 => Holds::Time,
        DataType::Utf8 if *untyped == DataType::Utf8 => Holds::Text,
        DataType::Utf8 => Holds::Spelled,
        DataType::Boolean => Holds::Number,
        number if number.is_integer() || number.is_floating() => Holds::Number,
        _ => Holds::Other,
    }
}

fn choose(columns: &mut [Column], names: &[String], role: Role) -> Result<(), IntoError> {
    for name in names {
        let Some(index) = columns.iter().position(|column| column.name == name) else {
            return Err(IntoError::UnknownColumn {
                name: name.clone(),
                role: if role == Role::Tag { "tag" } else { "field" },
                remedy: remedy(name, columns.iter().map(|column| column.name)),
            });
        };
        if *columns[index].role.get_or_insert(role) != role {
            return Err(IntoError::TwoRoles { name: name.clone() });
        }
    }
    Ok(())
}

fn time_of(columns: &[Column]) -> Result<usize, IntoError> {
    let is_time = |column: &&Column| column.holds == Holds::Time && column.role.is_none();
    let times: Vec<&Column> = columns.iter().filter(is_time).collect();
    let named = times.iter().find(|column| column.name == "time");
    match (named, &times[..]) {
        (Some(column), _) | (None, [column]) => Ok(column.index),
        (None, []) => Err(IntoError::NoTime),
        (None, _) => {
            let names: Vec<&str> = times.iter().map(|column| column.name).collect();
            let names = names.join(", ");
            Err(IntoError::SeveralTimes { names })
        }
    }
}
