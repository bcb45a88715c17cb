//! Reads the rows of a CSV file or a workbook as points. A row that is in doubt refuses the whole list.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use weir_model::suggest::remedy;

use crate::definitions::typed;
use crate::{Definitions, Error, Point, Result};

const COLUMNS: [&str; 17] = [
    "point", "title", "dataset", "field", "tags", "entity", "class", "aliases", "kind", "unit",
    "max_gap", "modulus", "max_rate", "resets", "net", "jitter", "duration",
];

/// A row that is not empty.
#[derive(Clone, Debug, PartialEq)]
pub struct ListRow {
    /// From 1.
    pub line: u32,
    pub cells: Vec<String>,
}

impl ListRow {
    /// A cell without the spaces around it. A short row has empty cells.
    fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", |cell| cell.trim())
    }

    fn is_header(&self) -> bool {
        let known: Vec<Column> = self
            .cells
            .iter()
            .filter_map(|heading| column(heading.trim()))
            .collect();
        known.len() > 1
            && known
                .iter()
                .any(|column| matches!(column, Column::Key("point")))
    }

    fn refuse(&self, fault: RowError) -> Error {
        Error::Invalid(format!("line {}: {fault}", self.line))
    }
}

#[derive(Debug, thiserror::Error)]
enum RowError {
    #[error("unknown column {heading:?}; {remedy}")]
    UnknownColumn { heading: String, remedy: String },
    #[error("{text:?} is under no heading; name its column, or quote the cell")]
    NoHeading { text: String },
    #[error("tags: write {text:?} like meter=m7;site=north")]
    NotTags { text: String },
    #[error("{key}: {text:?} is neither true nor false")]
    NotBoolean { key: &'static str, text: String },
    #[error(
        "{key}: {text:?} could have thousands or decimals; write it without the mark, or add a 0"
    )]
    AmbiguousNumber { key: &'static str, text: String },
    #[error("{key}: {text:?} is not a number")]
    NotNumber { key: &'static str, text: String },
    #[error("the point has no name; give it one")]
    Unnamed,
    #[error("point {name:?} is on line {earlier} too; keep one")]
    Repeated { name: String, earlier: u32 },
    #[error(
        "point {name:?} has no tag, so it would bind every series; give one, or leave dataset empty"
    )]
    Untagged { name: String },
    #[error("{name:?} has no dataset, entity or class; give one, or remove the row")]
    Unattached { name: String },
    #[error(transparent)]
    Definition(#[from] Error),
}

enum Column {
    Key(&'static str),
    Tag(String),
}

fn column(heading: &str) -> Option<Column> {
    if let Some((_, tag)) = heading
        .split_once(['.', ':'])
        .filter(|(start, _)| start.eq_ignore_ascii_case("tag"))
    {
        return Some(Column::Tag(tag.trim().to_owned()));
    }
    match &*heading.to_lowercase().replace([' ', '-'], "_") {
        "name" | "point_name" | "id" => Some(Column::Key("point")),
        "alias" => Some(Column::Key("aliases")),
        key => COLUMNS
            .into_iter()
            .find(|known| *known == key)
            .map(Column::Key),
    }
}

/// `mark` is the one that may part thousands: a point where cells are parted by semicolons.
fn cell(key: &'static str, text: &str, mark: char) -> Result<Value, RowError> {
    let list = |marks: &'static [char]| {
        text.split(marks)
            .map(str::trim)
            .filter(|item| !item.is_empty())
    };
    Ok(match key {
        "entity" | "aliases" => list(&[';', '|']).collect(),
        "tags" => {
            let pair = |item: &str| {
                item.split_once('=')
                    .map(|(key, value)| (key.trim().to_owned(), value.trim().into()))
            };
            let pairs: Option<Map<_, _>> = list(&[';', '|', ',']).map(pair).collect();
            pairs
                .ok_or_else(|| RowError::NotTags {
                    text: text.to_owned(),
                })?
                .into()
        }
        "kind" => text.to_lowercase().into(),
        "resets" | "net" => match &*text.to_lowercase() {
            "true" | "yes" | "1" => true.into(),
            "false" | "no" | "0" => false.into(),
            _ => {
                return Err(RowError::NotBoolean {
                    key,
                    text: text.to_owned(),
                });
            }
        },
        "modulus" | "max_rate" | "jitter" => {
            let (whole, rest) = text.split_once([',', mark]).unwrap_or((text, ""));
            if rest.len() == 3 && whole != "0" {
                return Err(RowError::AmbiguousNumber {
                    key,
                    text: text.to_owned(),
                });
            }
            let number = text
                .replace(',', ".")
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite());
            number
                .ok_or_else(|| RowError::NotNumber {
                    key,
                    text: text.to_owned(),
                })?
                .into()
        }
        _ => text.into(),
    })
}

struct Header<'a> {
    row: &'a ListRow,
    /// Each with the index of its cell.
    columns: Vec<(usize, Column)>,
    thousands_mark: char,
}

impl<'a> Header<'a> {
    fn new(row: &'a ListRow, file: &[u8]) -> Result<Header<'a>, RowError> {
        let mut lines = file.split(|byte| *byte == b'\n');
        let line = lines.nth(row.line as usize - 1).unwrap_or_default();
        let thousands_mark = if line.contains(&b';') { '.' } else { ',' };
        let mut columns = Vec::new();
        for (index, heading) in row.cells.iter().enumerate() {
            let heading = heading.trim();
            if heading.is_empty() {
                continue;
            }
            let unknown = || RowError::UnknownColumn {
                heading: heading.to_owned(),
                remedy: remedy(heading, COLUMNS.into_iter().chain(["tag.KEY"])),
            };
            columns.push((index, column(heading).ok_or_else(unknown)?));
        }
        Ok(Header {
            row,
            columns,
            thousands_mark,
        })
    }

    fn has_tags(&self) -> bool {
        self.columns
            .iter()
            .any(|(_, column)| matches!(column, Column::Tag(_) | Column::Key("tags")))
    }

    /// The cells of a row that are not empty, as the keys of a definition.
    fn keys(&self, row: &ListRow) -> Result<Map<String, Value>, RowError> {
        for index in 0..row.cells.len() {
            let text = row.cell(index);
            if !text.is_empty() && self.row.cell(index).is_empty() {
                return Err(RowError::NoHeading {
                    text: text.to_owned(),
                });
            }
        }
        let mut keys = Map::new();
        for (index, column) in &self.columns {
            let text = row.cell(*index);
            if text.is_empty() {
                continue;
            }
            let (key, value) = match column {
                Column::Key(key) => (*key, cell(key, text, self.thousands_mark)?),
                Column::Tag(tag) => ("tags", json!({ tag: text })),
            };
            match (keys.entry(key).or_insert(Value::Null), value) {
                (Value::Object(tags), Value::Object(more)) => tags.extend(more),
                (slot, value) => *slot = value,
            }
        }
        Ok(keys)
    }
}

impl Definitions {
    /// The points of a list. One that is among these definitions keeps what its row leaves empty.
    ///
    /// `file` is what the rows were read from. Its delimiter tells how numbers are written.
    pub fn of_point_list(&self, rows: &[ListRow], file: &[u8]) -> Result<Definitions> {
        let at = rows.iter().position(ListRow::is_header).ok_or_else(|| {
            Error::Invalid("the list of points has no header; begin it with a row like point,dataset,field,tag.meter,entity".to_owned())
        })?;
        let header = Header::new(&rows[at], file).map_err(|fault| rows[at].refuse(fault))?;
        let mut given = Definitions::default();
        let mut lines = BTreeMap::new();
        for row in &rows[at + 1..] {
            if row.cells == header.row.cells {
                continue;
            }
            let (name, point) = self
                .point_of_row(&header, row, &mut lines)
                .map_err(|fault| row.refuse(fault))?;
            given.points.insert(name, point);
        }
        Ok(given)
    }

    /// `lines` holds the line of each point so far.
    fn point_of_row(
        &self,
        header: &Header,
        row: &ListRow,
        lines: &mut BTreeMap<String, u32>,
    ) -> Result<(String, Point), RowError> {
        let mut keys = header.keys(row)?;
        let Some(Value::String(name)) = keys.remove("point") else {
            return Err(RowError::Unnamed);
        };
        if let Some(earlier) = lines.insert(name.clone(), row.line) {
            return Err(RowError::Repeated { name, earlier });
        }
        if header.has_tags() && keys.contains_key("dataset") && !keys.contains_key("tags") {
            return Err(RowError::Untagged { name });
        }
        let mut point = json!(self.points.get(&name).cloned().unwrap_or_default());
        point
            .as_object_mut()
            .expect("a point is a table")
            .extend(keys);
        let point: Point = typed(point, &format!("points.{name}"), &[])?;
        if point.dataset.is_none() && point.class.is_none() && point.entity.is_empty() {
            return Err(RowError::Unattached { name });
        }
        Ok((name, point))
    }
}
