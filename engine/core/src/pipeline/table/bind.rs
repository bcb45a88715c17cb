//! Binds a source's paths to the columns of one file.

use super::Layout;
use super::layout::slot_label;
use crate::pipeline::Mapping;
use crate::pipeline::intervals::Length;
use crate::pipeline::mapping::Field;
use crate::pipeline::path::Path;
use crate::pipeline::rules::Stamp;
use crate::time::{DAY, HOUR};

/// The mapping for this file, and remarks on the fields that it lacks.
pub(super) fn bind(mapping: &Mapping, layout: &Layout) -> Result<(Mapping, Vec<String>), String> {
    let (mut bound, mut remarks) = (mapping.clone(), Vec::new());
    let find = |name: &str| layout.find(name);
    let require =
        |path: &mut Path| if path.bind(&find) { Ok(()) } else { layout.require(&path.text).map(|_| ()) };
    // The reader has read the time by the time that the mapper sees a row.
    bound.time = layout.time.clone();
    bound.time.from.clear();
    bound.filter.iter_mut().try_for_each(|(path, _)| require(path))?;
    bound.tags.iter_mut().try_for_each(|tag| {
        tag.from.as_mut().map_or(Ok(()), |path| {
            require(path).or_else(|fault| if tag.value.is_empty() { Err(fault) } else { Ok(()) })
        })
    })?;
    let mut lacking = Vec::new();
    for field in bound.fields.iter_mut().chain(&mut bound.others) {
        let length = field.interval.as_mut().and_then(|interval| {
            if let Length::From(path) = &mut interval.length { Some(path) } else { None }
        });
        [
            field.name_from.as_mut(),
            field.unit_from.as_mut(),
            field.status.as_mut().map(|status| &mut status.from),
            length,
        ]
        .into_iter()
        .flatten()
        .try_for_each(require)?;
        match &mut field.expression {
            Some(expression) => expression.variables.iter_mut().for_each(|path| _ = path.bind(&find)),
            None if !field.across.is_empty() => bind_slots(field, layout)?,
            None if !field.from.bind(&find) => {
                lacking.push(layout.require(&field.from.text).expect_err("it was not found"))
            }
            // A header that names a unit says what is in this file, where the source says nothing.
            None => {
                field.unit = field.unit.take().or_else(|| layout.columns[field.from.column()?].unit.clone())
            }
        }
    }
    bound
        .clean
        .iter_mut()
        .flat_map(|clean| &mut clean.check)
        .flat_map(|check| &mut check.variables)
        .for_each(|path| _ = path.bind(&find));
    if let Some(others) = bound.others.take() {
        let slots =
            bound.fields.iter().filter_map(|field| field.slots.clone()).flat_map(|(columns, _)| columns);
        let used: Vec<usize> =
            bound.paths().filter_map(Path::column).chain(slots).chain(layout.time_columns.clone()).collect();
        let unused = layout
            .columns
            .iter()
            .enumerate()
            .filter(|(index, column)| !used.contains(index) && !column.is_index);
        let fields = unused.map(|(index, column)| {
            let mut field = Field {
                name: column.name.clone(),
                from: Path::literal(&column.header),
                unit: others.unit.clone().or(column.unit.clone()),
                ..others.clone()
            };
            field.from.bind(&|_| Some(index));
            field
        });
        bound.fields.splice(0..0, fields);
    }
    if lacking.len() == bound.fields.len() {
        return Err(lacking
            .into_iter()
            .next()
            .unwrap_or_else(|| "it has no column of values; check the separator".to_owned()));
    }
    remarks.extend(lacking);
    Ok((bound, remarks))
}

fn bind_slots(field: &mut Field, layout: &Layout) -> Result<(), String> {
    let first = layout.require(&field.across[0])?;
    // A row that is labelled by ends may call its last column 00:00 or 24:00.
    let last = layout.require(&field.across[1]).or_else(|fault| {
        layout.find("00:00").filter(|_| slot_label(&field.across[1]) == Some(DAY)).ok_or(fault)
    })?;
    let interval = field.interval.as_mut().expect("across has a duration");
    let Length::Fixed(length) = interval.length else { unreachable!("across has a fixed duration") };
    let labels = [first, last].map(|column| slot_label(&layout.columns[column].header));
    if interval.stamp.is_none()
        && labels[0] == Some(length)
        && labels[1].is_some_and(|label| label % DAY == 0)
    {
        interval.stamp = Some(Stamp::End);
    }
    let offset = labels[0].map_or(0, |label| label - interval.lead(length));
    let count = (last + 1).saturating_sub(first) as i64;
    let fits = match labels {
        [Some(from), Some(to)] => (from + (count - 1).saturating_mul(length) - to) % DAY == 0,
        // Numbered columns may leave room for the day that has 25 hours.
        _ => count.saturating_mul(length) <= DAY + HOUR,
    };
    if count == 0 || !fits {
        return Err(format!(
            "the {count} columns from {:?} to {:?} are not a day's slots of that duration; check across and duration",
            field.across[0], field.across[1]
        ));
    }
    field.slots = Some((first..last + 1, offset));
    Ok(())
}
