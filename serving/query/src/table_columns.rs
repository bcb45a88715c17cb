//! The names and types of the columns that a dataset has as a table.

use std::collections::HashSet;

use arrow::datatypes::{DataType, Field};
use weir_model::reading::ValueType;

use crate::error::Result;
use crate::output::Values;
use crate::snapshot::Snapshot;

/// Those that follow `time`. No two have one name.
pub struct TableColumns {
    pub tags: Vec<Field>,
    /// In order of field, and then numbers before text.
    pub fields: Vec<ValueColumn>,
}

pub struct ValueColumn {
    pub field: String,
    pub value_type: ValueType,
    pub column: Field,
}

pub fn table_columns(snapshot: &Snapshot, dataset: &str, tags: &[String]) -> Result<TableColumns> {
    let mut taken = HashSet::from(["time".to_owned()]);
    let mut column = |mut name: String, suffix: &str, data_type: DataType| {
        while !taken.insert(name.clone()) {
            name += suffix;
        }
        Field::new(name, data_type, true)
    };
    let tags = tags
        .iter()
        .map(|tag| column(tag.clone(), "_tag", DataType::Utf8))
        .collect();
    let known = snapshot.fields(dataset)?;
    let mut fields = Vec::new();
    for (field, types) in &known {
        let numbers = types.for_numbers();
        let text = types.has(ValueType::Text).then_some(ValueType::Text);
        for value_type in numbers.into_iter().chain(text) {
            let mut name = field.clone();
            let is_beside_numbers = value_type == ValueType::Text && numbers.is_some();
            while is_beside_numbers && known.contains_key(&name) {
                name += "_text";
            }
            fields.push(ValueColumn {
                field: field.clone(),
                value_type,
                column: column(name, "_field", Values::data_type(value_type)),
            });
        }
    }
    Ok(TableColumns { tags, fields })
}
