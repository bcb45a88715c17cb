//! Each column's name, unit and kind, from a table's header and its first rows. Names are distinct.

use std::collections::{BTreeMap, BTreeSet};

use super::header::{self, Header};
use super::number;
use crate::read::sheet::Row;
use weir_model::reading::ValueType;
use weir_model::unit::Unit;

#[derive(Debug)]
pub struct Column {
    /// As the file has it, or `column3` where it has none.
    pub header: String,
    /// The name of its field: the header less its unit, where that is still its own.
    pub name: String,
    pub unit: Option<Unit>,
    /// `None` if the start of the file has nothing in it, or both numbers and much text.
    pub kind: Option<ValueType>,
    /// Whether it only numbers the rows.
    pub is_index: bool,
}

/// `types` are those of a format with a schema.
pub(super) fn describe(header: &Header, rows: &[Row], types: Option<&[ValueType]>) -> Vec<Column> {
    let widths = || rows.iter().map(Row::width);
    let mut width = header.names.len();
    // Past the header, only a column that most rows have is one. A rare longer row is a fault.
    let longer_rows = widths().filter(|own| *own > width).count();
    if longer_rows * 2 > rows.len() || header.line == 0 {
        width = width.max(widths().max().unwrap_or(0));
    }
    let mut columns: Vec<Column> = (0..width)
        .map(|index| describe_one(header, rows, types, index))
        .collect();
    make_distinct(&mut columns);
    columns
}

fn describe_one(
    header: &Header,
    rows: &[Row],
    types: Option<&[ValueType]>,
    index: usize,
) -> Column {
    let given = header.names.get(index).map_or("", String::as_str);
    let (name, unit_in_name) = header::split_unit(given);
    let cells: Vec<&str> = rows
        .iter()
        .map(|row| row.cell(index))
        .filter(|cell| !number::is_missing(cell))
        .collect();
    let kind = match types {
        Some(types) => types.get(index).copied(),
        None => kind_of(&cells),
    };
    let unit = match kind {
        Some(ValueType::Text) => None,
        _ => unit_in_own_row(header, index)
            .or(unit_in_name)
            .or_else(|| unit_in_cells(&cells)),
    };
    let or_numbered = |name: &str| match name {
        "" => format!("column{}", index + 1),
        name => name.to_owned(),
    };
    let is_index = index == 0
        && header.line > 0
        && matches!(given, "" | "#" | "Unnamed: 0")
        && cells.iter().all(|cell| cell.parse::<u64>().is_ok());
    Column {
        header: or_numbered(given),
        name: or_numbered(name),
        unit,
        kind,
        is_index,
    }
}

fn kind_of(cells: &[&str]) -> Option<ValueType> {
    let numbers = cells.iter().filter(|cell| number::is_number(cell)).count();
    let not_states = cells.iter().filter(|cell| !number::is_state(cell)).count();
    if cells.is_empty() {
        None
    } else if not_states == 0 || numbers * 10 < not_states {
        Some(ValueType::Text)
    } else if numbers * 2 >= not_states {
        Some(ValueType::Float)
    } else {
        None
    }
}

fn unit_in_own_row(header: &Header, index: usize) -> Option<Unit> {
    let unit = header.units.get(index)?;
    if number::is_missing(unit) {
        return None;
    }
    Unit::parse(unit.trim_matches(['(', ')', '[', ']'])).ok()
}

fn unit_in_cells(cells: &[&str]) -> Option<Unit> {
    cells.iter().take(20).find_map(|cell| {
        let (_, unit) = number::read(cell, '.').or_else(|| number::read(cell, ','))?;
        unit
    })
}

/// Numbers a header that comes again, and names a column by its whole header if others share its name.
fn make_distinct(columns: &mut [Column]) {
    let mut uses = BTreeMap::<String, usize>::new();
    for column in columns.iter() {
        *uses.entry(column.name.clone()).or_default() += 1;
    }
    let mut headers = BTreeSet::new();
    for (column, number) in columns.iter_mut().zip(1..) {
        if !headers.insert(column.header.clone()) {
            column.header = format!("{}_{number}", column.header);
        }
        if uses[&column.name] > 1 {
            column.name.clone_from(&column.header);
        }
    }
}
