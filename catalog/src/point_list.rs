//! Reads a list of points from a CSV file or a workbook.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use weir_core::pipeline::table::{Row, plain_rows};
use weir_core::suggest::remedy;

use crate::definitions::typed;
use crate::{Definitions, Error, Point, Result};

const COLUMNS: [&str; 17] = [
    "point", "title", "dataset", "field", "tags", "entity", "class", "aliases", "kind", "unit", "max_gap",
    "modulus", "max_rate", "resets", "net", "jitter", "duration",
];

enum Column {
    Key(&'static str),
    Tag(String),
}

fn column(heading: &str) -> Option<Column> {
    if let Some((_, tag)) =
        heading.split_once(['.', ':']).filter(|(start, _)| start.eq_ignore_ascii_case("tag"))
    {
        return Some(Column::Tag(tag.trim().to_owned()));
    }
    match &*heading.to_lowercase().replace([' ', '-'], "_") {
        "name" | "point_name" | "id" => Some(Column::Key("point")),
        "alias" => Some(Column::Key("aliases")),
        key => COLUMNS.into_iter().find(|known| *known == key).map(Column::Key),
    }
}

/// `mark` is the one that may part thousands: a point where cells are parted by semicolons.
fn cell(key: &str, text: &str, mark: char) -> Result<Value, String> {
    let list = |marks: &'static [char]| text.split(marks).map(str::trim).filter(|item| !item.is_empty());
    Ok(match key {
        "entity" | "aliases" => list(&[';', '|']).collect(),
        "tags" => {
            let pair = |item: &str| {
                item.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.trim().into()))
            };
            let pairs: Option<Map<_, _>> = list(&[';', '|', ',']).map(pair).collect();
            pairs.ok_or_else(|| format!("tags: write {text:?} like meter=m7;site=north"))?.into()
        }
        "kind" => text.to_lowercase().into(),
        "resets" | "net" => match &*text.to_lowercase() {
            "true" | "yes" | "1" => true.into(),
            "false" | "no" | "0" => false.into(),
            _ => return Err(format!("{key}: {text:?} is neither true nor false")),
        },
        "modulus" | "max_rate" | "jitter" => {
            let (whole, rest) = text.split_once([',', mark]).unwrap_or((text, ""));
            if rest.len() == 3 && whole != "0" {
                return Err(format!(
                    "{key}: {text:?} could have thousands or decimals; write it without the mark, or add a 0"
                ));
            }
            let number = text.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
            number.ok_or_else(|| format!("{key}: {text:?} is not a number"))?.into()
        }
        _ => text.into(),
    })
}

impl Definitions {
    /// The points of a list. One that is among these definitions keeps what its row leaves empty.
    pub fn of_point_list(&self, bytes: &[u8]) -> Result<Definitions> {
        let rows =
            plain_rows(bytes).map_err(|fault| Error::Invalid(format!("the list of points: {fault}")))?;
        let known =
            |row: &Row| row.cells.iter().filter_map(|heading| column(heading.trim())).collect::<Vec<_>>();
        let is_header = |row: &Row| {
            known(row).len() > 1 && known(row).iter().any(|column| matches!(column, Column::Key("point")))
        };
        let at = rows.iter().position(is_header).ok_or_else(|| {
            Error::Invalid("the list of points has no header; begin it with a row like point,dataset,field,tag.meter,entity".to_owned())
        })?;
        let (header, mut given, mut lines) = (&rows[at], Definitions::default(), BTreeMap::new());
        let line = bytes.split(|byte| *byte == b'\n').nth(header.line as usize - 1).unwrap_or_default();
        let (mark, mut columns) = (if line.contains(&b';') { '.' } else { ',' }, Vec::new());
        for (index, heading) in
            header.cells.iter().map(str::trim).enumerate().filter(|(_, heading)| !heading.is_empty())
        {
            let hint = || remedy(heading, COLUMNS.into_iter().chain(["tag.KEY"]));
            let unknown =
                || Error::Invalid(format!("line {}: unknown column {heading:?}; {}", header.line, hint()));
            columns.push((index, column(heading).ok_or_else(unknown)?));
        }
        for row in rows[at + 1..].iter().filter(|row| row.cells != header.cells) {
            let on_line = |fault: String| Error::Invalid(format!("line {}: {fault}", row.line));
            if let Some(extra) =
                (0..row.cells.len()).find(|at| !row.cell(*at).is_empty() && header.cell(*at).is_empty())
            {
                return Err(on_line(format!(
                    "{:?} is under no heading; name its column, or quote the cell",
                    row.cell(extra)
                )));
            }
            let mut keys = Map::new();
            for (text, column) in
                columns.iter().map(|(at, column)| (row.cell(*at), column)).filter(|it| !it.0.is_empty())
            {
                let (key, value) = match column {
                    Column::Key(key) => (*key, cell(key, text, mark).map_err(on_line)?),
                    Column::Tag(tag) => ("tags", json!({ tag: text })),
                };
                match (keys.entry(key).or_insert(Value::Null), value) {
                    (Value::Object(tags), Value::Object(more)) => tags.extend(more),
                    (slot, value) => *slot = value,
                }
            }
            let Some(Value::String(name)) = keys.remove("point") else {
                return Err(on_line("the point has no name; give it one".to_owned()));
            };
            if let Some(earlier) = lines.insert(name.clone(), row.line) {
                return Err(on_line(format!("point {name:?} is on line {earlier} too; keep one")));
            }
            let has_tags =
                columns.iter().any(|(_, column)| matches!(column, Column::Tag(_) | Column::Key("tags")));
            if has_tags && keys.contains_key("dataset") && !keys.contains_key("tags") {
                return Err(on_line(format!(
                    "point {name:?} has no tag, so it would bind every series; give one, or leave dataset empty"
                )));
            }
            let mut point = json!(self.points.get(&name).cloned().unwrap_or_default());
            point.as_object_mut().expect("a point is a table").extend(keys);
            let point =
                typed(point, &format!("points.{name}"), &[]).map_err(|fault| on_line(fault.to_string()))?;
            let Point { dataset, class, entity, .. } = &point;
            if dataset.is_none() && class.is_none() && entity.is_empty() {
                return Err(on_line(format!(
                    "{name:?} has no dataset, entity or class; give one, or remove the row"
                )));
            }
            given.points.insert(name, point);
        }
        Ok(given)
    }
}
