//! Replies as tables for people.

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;

/// Users' text with its control characters spelled out, so that it cannot drive the terminal.
pub fn printable(text: &str, keep_lines: bool) -> String {
    let is_safe = |letter: char| !letter.is_control() || (keep_lines && letter == '\n');
    text.chars()
        .map(|letter| {
            if is_safe(letter) {
                letter.to_string()
            } else {
                letter.escape_default().to_string()
            }
        })
        .collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text, false),
        // Twelve digits hide the noise of summing floats. JSON and CSV have them all.
        Value::Number(number) if number.is_f64() => {
            let rounded = format!("{:.11e}", number.as_f64().unwrap_or_default())
                .parse::<f64>()
                .unwrap_or_default();
            if rounded == 0.0 || (1e-6..1e15).contains(&rounded.abs()) {
                rounded.to_string()
            } else {
                format!("{rounded:e}")
            }
        }
        Value::Array(list) => list.iter().map(text).collect::<Vec<_>>().join(", "),
        Value::Object(pairs) => pairs
            .iter()
            .map(|(key, value)| format!("{}={}", printable(key, false), text(value)))
            .collect::<Vec<_>>()
            .join(" "),
        other => other.to_string(),
    }
}

pub fn size(bytes: &Value) -> String {
    bytesize::ByteSize(bytes.as_u64().unwrap_or(0)).to_string()
}

/// Columns that are empty all the way down are left out, and numbers stand to the right.
pub fn table(names: &[&str], rows: &[Vec<Value>]) -> String {
    let filled: Vec<usize> = (0..names.len())
        .filter(|column| rows.iter().any(|row| !text(&row[*column]).is_empty()))
        .collect();
    if filled.is_empty() {
        return String::new();
    }
    with_columns(names, rows, filled, &[])
}

/// `numbers` lists the columns whose strings are numbers.
fn with_columns(
    names: &[&str],
    rows: &[Vec<Value>],
    filled: Vec<usize>,
    numbers: &[Value],
) -> String {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(filled.iter().map(|column| printable(names[*column], false)));
    table.add_rows(rows.iter().map(|row| {
        filled
            .iter()
            .map(|column| text(&row[*column]))
            .collect::<Vec<_>>()
    }));
    for (column, index) in table.column_iter_mut().zip(&filled) {
        column.set_padding((0, 2));
        if numbers.contains(&Value::from(*index)) || rows.iter().any(|row| row[*index].is_number())
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A list of objects, with a column for each of these keys.
pub fn of_objects(list: &Value, keys: &[&str]) -> String {
    let row = |item: &Value| keys.iter().map(|key| item[key].clone()).collect();
    let rows: Vec<Vec<Value>> = items(list).iter().map(row).collect();
    table(keys, &rows)
}

/// A list of series as one long table. `columns` are the lists that run beside `time`.
pub fn of_series(series: &Value, columns: &[&str]) -> String {
    const HEAD: [&str; 3] = ["dataset", "field", "tags"];
    let mut rows = Vec::new();
    for one in items(series) {
        let length = columns
            .iter()
            .chain(&["time"])
            .map(|column| items(&one[column]).len())
            .max();
        for index in 0..length.unwrap_or(0) {
            let values = columns.iter().map(|column| match one[column].get(index) {
                Some(Value::Null) if *column != "missing" => "null".into(),
                value => value.cloned().unwrap_or_default(),
            });
            let mut row = vec![one["time"][index].clone()];
            row.extend(HEAD.map(|key| one[key].clone()));
            row.extend(values);
            row.extend([one["unit"].clone(), one["units"].clone()]);
            rows.push(row);
        }
    }
    if rows.is_empty() {
        "no readings".to_owned()
    } else {
        table(
            &[&["time"], &HEAD[..], columns, &["unit", "units"]].concat(),
            &rows,
        )
    }
}

/// The answer to a SQL statement. Every column is shown.
pub fn of_rows(answer: &Value) -> String {
    let names: Vec<&str> = items(&answer["columns"])
        .iter()
        .filter_map(Value::as_str)
        .collect();
    let rows: Vec<Vec<Value>> = items(&answer["rows"])
        .iter()
        .map(|row| items(row).to_vec())
        .collect();
    match (&names[..], rows.is_empty()) {
        (_, true) => "no rows".to_owned(),
        (["plan_type", "plan"], _) => rows
            .iter()
            .flatten()
            .map(|cell| printable(cell.as_str().unwrap_or(""), true) + "\n")
            .collect(),
        _ => {
            let all = (0..names.len()).collect();
            with_columns(&names, &rows, all, items(&answer["numbers"]))
        }
    }
}

pub fn of_rejects(rejects: &Value) -> String {
    let mut rejects = rejects.clone();
    for reject in rejects.as_array_mut().into_iter().flatten() {
        reject["message"] =
            weir_model::suggest::excerpt(reject["message"].as_str().unwrap_or("").as_bytes(), 100)
                .into();
    }
    of_objects(
        &rejects,
        &[
            "arrival",
            "source",
            "dataset",
            "partition",
            "offset",
            "file",
            "line",
            "reason",
            "message",
        ],
    )
}

/// An object of objects as a table, whose first column is their keys.
pub fn by_name(what: &str, all: &Value, keys: &[&str]) -> String {
    let row = |(name, item): (&String, &Value)| {
        [name.as_str().into()]
            .into_iter()
            .chain(keys.iter().map(|key| item.get(key).unwrap_or(item).clone()))
            .collect()
    };
    table(
        &[&[what], keys].concat(),
        &all.as_object()
            .into_iter()
            .flatten()
            .map(row)
            .collect::<Vec<_>>(),
    )
}

pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .map(|part| part.trim_end().to_owned())
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// An empty table gets no title.
pub fn titled(title: &str, table: String) -> String {
    if table.is_empty() {
        return table;
    }
    format!("{title}\n{table}")
}

/// The list under `key` as `describe` puts it, and how to get the next page.
pub fn of_page(reply: &Value, key: &str, describe: impl FnOnce(&Value) -> String) -> String {
    if items(&reply[key]).is_empty() {
        return format!("no {key}");
    }
    let list = describe(&reply[key]);
    match reply["next_offset"].as_u64() {
        Some(next) => format!("{list}\nthere are more: add --offset {next}"),
        None => list,
    }
}
