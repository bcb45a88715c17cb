//! The rules for a table: its time, a column of status, a day's slots, and a field for each other column.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Findings;
use crate::pipeline::Mapping;
use crate::pipeline::file::Content;
use crate::pipeline::rules::{FieldRule, QualityRule, Rules, Stamp, TagRule, TimeRule};
use crate::pipeline::stamp::TimeFormat;
use crate::pipeline::table::{Layout, slot_label, with_sheet};
use crate::reading::ValueType;
use crate::time::{DAY, Local, MINUTE, Nanos};
use crate::unit::Unit;

pub(super) fn complete(
    content: Content,
    mut rules: Rules,
    arrival: Nanos,
) -> Result<(Rules, Findings), String> {
    let mapping = Mapping::compile(&rules)?;
    let layout = with_sheet(content, &mapping, |sheet| Layout::of(sheet, &mapping, arrival))?;
    let header = |column: usize| layout.columns[column].header.clone();
    let zone = rules.time.and_then(|time| time.timezone).filter(|_| {
        layout.time.locale.offset.is_none() && !matches!(layout.time.format, TimeFormat::Count(_))
    });
    rules.time = Some(TimeRule {
        from: layout.time_columns.iter().copied().map(header).collect(),
        format: layout.time.format.name(),
        timezone: zone,
    });
    let mut used: BTreeSet<usize> = layout.time_columns.iter().copied().collect();
    let mut tagged = Vec::new();
    for path in
        rules.tags.values_mut().filter_map(|tag| tag.from.as_mut()).filter(|path| !path.starts_with('$'))
    {
        tagged.push(layout.require(path)?);
        *path = header(tagged[tagged.len() - 1]);
    }
    used.extend(&tagged);
    for column in 0..layout.columns.len() {
        if let Some(quality) = status(&layout, column).filter(|_| !used.contains(&column)) {
            rules.quality = rules.quality.or(quality);
            used.insert(column);
        }
    }
    let mut chosen: Vec<(String, usize)> = Vec::new();
    for (name, rule) in std::mem::take(&mut rules.fields) {
        let column = layout.require(rule.from.as_ref().unwrap_or(&name))?;
        chosen.push((if rule.from.is_some() { name } else { layout.columns[column].name.clone() }, column));
    }
    if chosen.is_empty() {
        while let Some((columns, name, rule)) = slots(&layout, &used) {
            used.extend(columns);
            rules.fields.insert(name, rule);
        }
        let others = (0..layout.columns.len())
            .filter(|column| !used.contains(column) && !layout.columns[*column].is_index);
        chosen = others.map(|column| (layout.columns[column].name.clone(), column)).collect();
        if let ([(name, _)], 0) = (&mut chosen[..], layout.header_line) {
            "value".clone_into(name);
        }
    }
    // Niagara names the point on the first line, and nowhere else.
    if layout.title.starts_with("history:") && rules.tags.is_empty() {
        rules.tags.insert("point".to_owned(), TagRule { from: Some("$title".to_owned()), value: None });
    }
    refuse_mixed_series(&layout, &tagged)?;
    for (name, column) in chosen {
        let column = &layout.columns[column];
        let rule = FieldRule {
            from: Some(column.header.clone()).filter(|header| *header != name),
            unit: column.unit.as_ref().map(|unit| unit.name().to_owned()),
            value_type: column.kind.filter(|kind| *kind == ValueType::Text),
            ..FieldRule::default()
        };
        rules.fields.insert(name, rule);
    }
    let findings = Findings {
        delimiter: layout.delimiter.map(String::from),
        decimal: Some(layout.decimal.into()),
        header_row: Some(layout.header_line),
        offset: layout.time.locale.offset,
        ..Findings::default()
    };
    Ok((rules, findings))
}

/// `Some` for a column that is about the readings, with the rule if it gives their quality.
fn status(layout: &Layout, column: usize) -> Option<Option<QualityRule>> {
    let cells =
        || layout.sample.iter().map(|row| row.cell(column).to_lowercase()).filter(|cell| !cell.is_empty());
    let words = |words: &[&str]| words.iter().map(|word| (*word).into()).collect();
    let (from, name) = (layout.columns[column].header.clone(), layout.columns[column].header.to_lowercase());
    cells().next()?;
    if cells().all(|cell| cell.starts_with('{') && cell.contains('}')) {
        let bad = words(&["fault", "down", "stale", "disabled", "null"]);
        return Some((!name.contains("flags")).then(|| QualityRule { from, bad, ..QualityRule::default() }));
    }
    // Under any other header, a word like `fault` is more likely a reading of its own.
    let is_status = ["status", "quality"].contains(&name.as_str());
    let bad = if is_status {
        &["bad", "invalid", "fault", "down", "stale", "disabled"][..]
    } else {
        &["bad", "invalid"]
    };
    let (good, estimated) = (
        &["actual", "good", "ok", "alarm"][..if is_status { 4 } else { 2 }],
        ["estimated", "estimate", "uncertain"],
    );
    let known = cells().all(|cell| good.iter().chain(bad).chain(&estimated).any(|word| *word == cell));
    known.then(|| Some(QualityRule { from, bad: words(bad), estimated: words(&estimated), good: Vec::new() }))
}

/// A run of columns that fill a day: labelled with times, or numbered after one name as in `kWh_1`.
fn slots(layout: &Layout, used: &BTreeSet<usize>) -> Option<(Range<usize>, String, FieldRule)> {
    let headers: Vec<&str> = layout.columns.iter().map(|column| column.header.as_str()).collect();
    let run = |start: usize, fits: &dyn Fn(i64, &str) -> bool| {
        (0..).zip(&headers[start..]).take_while(|(index, header)| fits(*index, header)).count()
    };
    let daily = layout.time_columns.len() == 1
        && layout
            .sample
            .iter()
            .filter_map(|row| layout.time_of(row).ok())
            .all(|time| time.earliest() % (15 * MINUTE) == 0);
    (0..headers.len().saturating_sub(1)).filter(|start| daily && !used.contains(start)).find_map(|start| {
        let (count, name, stamp) = match (slot_label(headers[start]), slot_label(headers[start + 1])) {
            (Some(first), Some(second)) if first < second && (first == 0 || first * 2 == second) => {
                let count = run(start, &|index, header| {
                    slot_label(header)
                        .is_some_and(|label| (label - first - index * (second - first)) % DAY == 0)
                });
                (
                    Some(count).filter(|count| *count as i64 * (second - first) == DAY)?,
                    "value",
                    if first == 0 { Stamp::Start } else { Stamp::End },
                )
            }
            _ => {
                let stem = headers[start].strip_suffix('1')?.trim_end_matches('0');
                let count = run(start, &|index, header| {
                    header.strip_prefix(stem).and_then(|number| number.parse().ok()) == Some(index + 1)
                });
                let days = layout
                    .sample
                    .iter()
                    .filter_map(|row| layout.time_of(row).ok())
                    .map(|time| time.earliest())
                    .collect::<BTreeSet<_>>();
                let a_day_apart =
                    days.iter().zip(days.iter().skip(1)).all(|(one, next)| next - one > DAY * 9 / 10);
                (
                    Some(count).filter(|count| matches!(count, 48 | 50 | 96 | 100) && a_day_apart)?,
                    stem.trim_end_matches(['_', ' ']),
                    Stamp::Start,
                )
            }
        };
        let name = if name.is_empty() { "value" } else { name };
        let rule = FieldRule {
            across: vec![headers[start].to_owned(), headers[start + count - 1].to_owned()],
            duration: Some(format!(
                "{}m",
                DAY / MINUTE / if matches!(count, 50 | 100) { count / 25 * 24 } else { count } as i64
            )),
            stamp: Some(stamp),
            unit: layout.columns[start]
                .unit
                .clone()
                .or(Unit::parse(name).ok().filter(|unit| unit.is_known() && name.len() > 2))
                .map(|unit| unit.name().to_owned()),
            ..FieldRule::default()
        };
        Some((start..start + count, name.to_owned(), rule))
    })
}

/// Rows of several meters without their tag would silently overwrite each other.
fn refuse_mixed_series(layout: &Layout, tagged: &[usize]) -> Result<(), String> {
    // The repeated hour shows one meter's times twice.
    let once = |row| if let Ok(Local::Once(time)) = layout.time_of(row) { Some((time, row)) } else { None };
    let timed: Vec<_> = layout.sample.iter().filter_map(once).collect();
    let distinct = |extra: Option<usize>| {
        timed
            .iter()
            .map(|(time, row)| {
                (*time, tagged.iter().chain(&extra).map(|column| row.cell(*column)).collect::<Vec<_>>())
            })
            .collect::<BTreeSet<_>>()
            .len()
    };
    let (now, is_text) =
        (distinct(None), |column: &usize| layout.columns[*column].kind == Some(ValueType::Text));
    // A column of whole numbers may be the meters', unless it is the only one and so the readings.
    let has_others = layout.columns.len() > layout.time_columns.len() + tagged.len() + 1;
    let names = |column: &usize| {
        has_others
            && (is_text(column) || timed.iter().all(|(_, row)| row.cell(*column).parse::<u64>().is_ok()))
    };
    let values = |column: usize| timed.iter().map(|(_, row)| row.cell(column)).collect::<BTreeSet<_>>().len();
    let candidates = (0..layout.columns.len())
        .filter(|column| now * 5 < timed.len() * 4 && names(column) && !layout.columns[*column].is_index);
    match candidates
        .filter(|column| distinct(Some(*column)) * 4 > now * 5)
        .min_by_key(|column| (timed.len() - distinct(Some(*column)), values(*column), !is_text(column)))
    {
        Some(column) => Err(super::mixed_series(&layout.columns[column].header)),
        None => Ok(()),
    }
}
