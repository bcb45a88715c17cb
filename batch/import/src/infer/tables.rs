//! The rules for a table: its time, a column of status, a day's slots, and a field for each other column.

use std::collections::BTreeSet;

use super::error::InferError;
use super::{Findings, day_slots};
use weir_model::reading::ValueType;
use weir_model::time::{Local, Nanos};
use weir_pipeline::read::Content;
use weir_pipeline::read::table::{Layout, Row, with_sheet};
use weir_rules::timestamp::TimeFormat;
use weir_rules::{FieldRule, Mapping, QualityRule, Rules, TagRule, TimeRule};

pub(super) fn complete(
    content: Content,
    mut rules: Rules,
    arrival: Nanos,
) -> Result<(Rules, Findings), InferError> {
    let mapping = Mapping::compile(&rules)?;
    let layout = with_sheet(content, &mapping, |sheet| {
        Layout::of(sheet, &mapping, arrival)
    })?;
    let header = |column: usize| layout.columns[column].header.clone();
    let has_own_offset =
        layout.time.locale.offset.is_some() || matches!(layout.time.format, TimeFormat::Count(_));
    let zone = match rules.time {
        Some(time) if !has_own_offset => time.timezone,
        _ => None,
    };
    rules.time = Some(TimeRule {
        from: layout.time_columns.iter().copied().map(header).collect(),
        format: layout.time.format.name(),
        timezone: zone,
        fallback: None,
    });
    let mut used: BTreeSet<usize> = layout.time_columns.iter().copied().collect();
    let mut tagged = Vec::new();
    for path in rules
        .tags
        .values_mut()
        .filter_map(|tag| tag.from.as_mut())
        .filter(|path| !path.starts_with('$'))
    {
        let column = layout.require(path)?;
        tagged.push(column);
        *path = header(column);
    }
    used.extend(&tagged);
    for column in 0..layout.columns.len() {
        if !used.contains(&column)
            && let Some(quality) = status(&layout, column)
        {
            rules.quality = rules.quality.or(quality);
            used.insert(column);
        }
    }
    let mut chosen: Vec<(String, usize)> = Vec::new();
    for (name, rule) in std::mem::take(&mut rules.fields) {
        let column = layout.require(rule.from.as_ref().unwrap_or(&name))?;
        let name = match rule.from {
            Some(_) => name,
            None => layout.columns[column].name.clone(),
        };
        chosen.push((name, column));
    }
    if chosen.is_empty() {
        while let Some(field) = day_slots::find(&layout, &used) {
            used.extend(field.columns);
            rules.fields.insert(field.name, field.rule);
        }
        let others = (0..layout.columns.len())
            .filter(|column| !used.contains(column) && !layout.columns[*column].is_index);
        chosen = others
            .map(|column| (layout.columns[column].name.clone(), column))
            .collect();
        if let ([(name, _)], 0) = (&mut chosen[..], layout.header_line) {
            "value".clone_into(name);
        }
    }
    // Niagara names the point on the first line, and nowhere else.
    if layout.title.starts_with("history:") && rules.tags.is_empty() {
        rules.tags.insert(
            "point".to_owned(),
            TagRule {
                from: Some("$title".to_owned()),
                value: None,
            },
        );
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
    let cells = || {
        layout
            .sample
            .iter()
            .map(|row| row.cell(column).to_lowercase())
            .filter(|cell| !cell.is_empty())
    };
    let words = |words: &[&str]| words.iter().map(|word| (*word).into()).collect();
    let from = layout.columns[column].header.clone();
    let name = from.to_lowercase();
    cells().next()?;
    if cells().all(|cell| cell.starts_with('{') && cell.contains('}')) {
        let bad = words(&["fault", "down", "stale", "disabled", "null"]);
        if name.contains("flags") {
            return Some(None);
        }
        return Some(Some(QualityRule {
            from,
            bad,
            ..QualityRule::default()
        }));
    }
    // Under any other header, a word like `fault` is more likely a reading of its own.
    let is_status = ["status", "quality"].contains(&name.as_str());
    let bad = if is_status {
        &["bad", "invalid", "fault", "down", "stale", "disabled"][..]
    } else {
        &["bad", "invalid"]
    };
    let good = if is_status {
        &["actual", "good", "ok", "alarm"][..]
    } else {
        &["actual", "good"]
    };
    let estimated = ["estimated", "estimate", "uncertain"];
    let is_known = |cell: String| {
        good.iter()
            .chain(bad)
            .chain(&estimated)
            .any(|word| *word == cell)
    };
    if !cells().all(is_known) {
        return None;
    }
    Some(Some(QualityRule {
        from,
        bad: words(bad),
        estimated: words(&estimated),
        good: Vec::new(),
    }))
}

/// Rows of several meters without their tag would silently overwrite each other.
fn refuse_mixed_series(layout: &Layout, tagged: &[usize]) -> Result<(), InferError> {
    let mut timed: Vec<(Nanos, &Row)> = Vec::new();
    for row in &layout.sample {
        // The repeated hour shows one meter's times twice.
        if let Ok(Local::Once(time)) = layout.time_of(row) {
            timed.push((time, row));
        }
    }
    // How many rows are told apart by their time, their tags and one more column.
    let distinct = |extra: Option<usize>| {
        let mut identities = BTreeSet::new();
        for (time, row) in &timed {
            let columns = tagged.iter().chain(&extra);
            let cells: Vec<&str> = columns.map(|column| row.cell(*column)).collect();
            identities.insert((*time, cells));
        }
        identities.len()
    };
    let without = distinct(None);
    let many_collide = without * 5 < timed.len() * 4;
    // A column of whole numbers may be the meters', unless it is the only one and so the readings.
    let has_others = layout.columns.len() > layout.time_columns.len() + tagged.len() + 1;
    if !many_collide || !has_others {
        return Ok(());
    }
    let mut candidates = Vec::new();
    for (index, column) in layout.columns.iter().enumerate() {
        let cells = || timed.iter().map(move |(_, row)| row.cell(index));
        let is_text = column.kind == Some(ValueType::Text);
        let may_name_meters = is_text || cells().all(|cell| cell.parse::<u64>().is_ok());
        if column.is_index || !may_name_meters {
            continue;
        }
        let with = distinct(Some(index));
        if with * 4 > without * 5 {
            let collisions = timed.len() - with;
            let values = cells().collect::<BTreeSet<_>>().len();
            candidates.push(((collisions, values, !is_text), &column.header));
        }
    }
    match candidates.into_iter().min_by_key(|(rank, _)| *rank) {
        Some((_, header)) => Err(InferError::MixedSeries {
            column: header.clone(),
        }),
        None => Ok(()),
    }
}
