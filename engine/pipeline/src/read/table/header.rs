//! Finds a table's header among the titles above its rows, and takes names and units from it.

use super::{dates, number};
use crate::read::sheet::Row;
use weir_model::time::Nanos;
use weir_model::unit::Unit;
use weir_rules::timestamp::{ZoneMark, clock, zone_mark};

#[derive(Default)]
pub(super) struct Header {
    /// 0 if there is none.
    pub line: u32,
    /// How many of the sample's rows come before the readings.
    pub rows_before: usize,
    pub names: Vec<String>,
    /// From a row of units, where there is one.
    pub units: Vec<String>,
}

fn numbers(row: &Row) -> usize {
    row.filled().filter(|cell| number::is_number(cell)).count()
}

/// A time and something else. Labels such as `00:30` are no dates, so a header of them is not one.
fn is_timed(row: &Row) -> bool {
    row.filled().count() > 1 && row.filled().take(64).any(dates::could_be_time)
}

fn is_units(row: &Row) -> bool {
    let known = row
        .filled()
        .filter(|cell| known_unit(cell.trim_matches(['(', ')', '[', ']'])).is_some())
        .count();
    // Every unit counts, known or not, once it is in brackets.
    let bracketed = row
        .filled()
        .filter(|cell| cell.starts_with(['(', '[']) && slot_label(cell).is_none())
        .count();
    let named = row
        .filled()
        .any(|cell| dates::names_a_time(cell) && !cell.starts_with(['(', '[']));
    let named_units = row
        .filled()
        .filter(|cell| !number::is_missing(cell))
        .count();
    (known > 0 || named_units == 0) && known.max(bracketed) * 3 >= named_units && !named
}

fn most_common(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<usize> = values.collect();
    values.sort_unstable();
    values
        .chunk_by(|a, b| a == b)
        .max_by_key(|same| same.len())
        .map_or(0, |same| same[0])
}

/// `sample` is the start of the file without its empty rows. `given` is the header's line, if the source says.
pub(super) fn find(sample: &[Row], given: Option<u32>) -> Header {
    let cells = |row: &Row| {
        (0..row.width())
            .map(|column| row.cell(column).to_owned())
            .collect::<Vec<_>>()
    };
    if let ([first, names, units, _, ..], None) = (sample, given)
        && first.cell(0) == "TOA5"
    {
        let units = cells(units).into_iter().map(|unit| {
            if unit == "TS" || unit == "RN" {
                String::new()
            } else {
                unit
            }
        });
        return Header {
            line: names.line,
            rows_before: 4,
            names: cells(names),
            units: units.collect(),
        };
    }
    // The readings have their time in the same column. A title that names a date has it elsewhere, or has no number.
    let time_of = |row: &Row| {
        (0..row.cells.len().min(64)).find(|column| dates::could_be_time(row.cell(*column)))
    };
    let time = most_common(
        sample
            .iter()
            .filter(|row| is_timed(row))
            .filter_map(time_of),
    );
    let tests: [&dyn Fn(&Row) -> bool; 3] = [
        &|row| time_of(row) == Some(time) && is_timed(row) && numbers(row) > 0,
        &|row| is_timed(row),
        &|row| numbers(row) > 0 && row.width() > 1,
    ];
    let first = tests
        .iter()
        .find_map(|test| sample.iter().position(test))
        .unwrap_or(sample.len());
    let width = most_common(
        sample[first..]
            .iter()
            .map(|row| row.cells.len().min(row.width().max(2))),
    );
    let above = &sample[..first];
    let wide = |row: &Row| {
        !is_timed(row)
            && (row.filled().count() * 5 >= width * 3 || row.width() == width)
            && row.width() > 1
    };
    let is_names =
        |row: &Row| wide(row) && !is_units(row) && numbers(row) * 2 < row.filled().count();
    let labels_time = |row: &Row| wide(row) && !number::is_missing(row.cell(time));
    let found = match given {
        Some(line) => sample.iter().position(|row| row.line == line),
        None => above
            .iter()
            .rposition(is_names)
            .or_else(|| above.iter().rposition(labels_time)),
    };
    let Some(at) = found else {
        return Header {
            rows_before: if given.is_some() { 0 } else { first },
            ..Header::default()
        };
    };
    let units = sample
        .get(at + 1)
        .filter(|row| is_units(row) && !is_timed(row));
    let mut header = Header {
        line: sample[at].line,
        rows_before: at + 1 + usize::from(units.is_some()),
        names: cells(&sample[at]),
        units: units.map(cells).unwrap_or_default(),
    };
    for name in &mut header.names {
        // Siemens Insight calls its columns Point_1 and so on, and names them in a legend above.
        let legend = sample[..at].iter().find(|row| {
            row.cell(0).strip_suffix(':') == Some(name.as_str()) && name.starts_with("Point_")
        });
        *name = legend
            .map_or(name.trim_start_matches("<>"), |row| row.cell(1))
            .to_owned();
    }
    // R leaves out the name of its column of row numbers.
    let rows = &sample[header.rows_before..];
    let numbered = !rows.is_empty()
        && rows
            .iter()
            .all(|row| row.cell(0).parse::<u32>().is_ok() && !dates::could_be_time(row.cell(0)));
    if numbered
        && width == header.names.len() + 1
        && (time == 0 || dates::names_a_time(&header.names[time - 1]))
    {
        header.names.insert(0, String::new());
    }
    header
}

fn known_unit(text: &str) -> Option<Unit> {
    Unit::parse(text)
        .ok()
        .filter(|unit| unit.is_known() && !text.trim().bytes().all(|byte| byte.is_ascii_digit()))
}

/// A column's own name, and the unit that its header spells out.
pub(super) fn split_unit(header: &str) -> (&str, Option<Unit>) {
    /// Too short or too common a word would make a unit of `Phase_A` or `Pressure_L`.
    const SUFFIXES: [&str; 16] = [
        "kwh", "wh", "kw", "m3", "psi", "gpm", "cfm", "degc", "degf", "ppm", "pa", "kpa", "hpa",
        "lux", "pct", "inwc",
    ];
    let name = header
        .split_once("LGR S/N")
        .map_or(header, |(name, _)| name.trim_end_matches([' ', '(']));
    let bracketed = |open, close| name.strip_suffix(close)?.rsplit_once(open);
    let spaced = name
        .rsplit_once(' ')
        .filter(|(_, unit)| unit.starts_with(['°', '%']));
    let splits = [
        bracketed('(', ')'),
        bracketed('（', '）'),
        bracketed('[', ']'),
        name.rsplit_once(','),
        spaced,
    ];
    for (name, unit) in splits.into_iter().flatten() {
        if !name.trim().is_empty()
            && let Some(unit) = known_unit(unit)
        {
            return (name.trim(), Some(unit));
        }
    }
    let suffix = name
        .rsplit(['_', ' '])
        .next()
        .filter(|suffix| SUFFIXES.contains(&suffix.to_lowercase().as_str()));
    (
        name,
        suffix
            .or(name.ends_with("_value_f").then_some("°F"))
            .and_then(known_unit),
    )
}

/// The fixed offset that a time column's header names, as in `Date Time, GMT-07:00`.
pub(super) fn offset(header: &str) -> Option<i32> {
    let upper = header.to_ascii_uppercase();
    let mark = &header[upper.find("GMT").or(upper.find("UTC"))?..];
    match zone_mark(mark.trim_end_matches([')', ']']))? {
        ZoneMark::Offset(offset) => Some(offset),
        _ => None,
    }
}

/// The time of day that labels a column of a day's row: `00:30`, `[00:30]` or `00:30-01:00`.
pub fn slot_label(header: &str) -> Option<Nanos> {
    let (name, _) = split_unit(header);
    let label = name.trim_matches(['[', ']']);
    let start = label
        .split_once(['-', '–'])
        .map_or(label, |(start, _)| start);
    clock(start)
}
