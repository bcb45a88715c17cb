//! Turns BUFR reports into rows, station by station.

use std::collections::BTreeMap;

use weir_model::time::Nanos;
use weir_pipeline::read::grid::Screening;

use super::{Emit, ExtractError, Task, after, screen};
use crate::earth::{Nearest, Points, wrapped};
use crate::model::Labels;
use crate::read::codes::{Bufr, Report};

/// How far a station may be from an entity, in degrees: about 55 km.
const REACH: f64 = 0.5;

/// By time, and then by a number that keeps reports from different places apart: the values, a latitude and a longitude.
type Series = BTreeMap<(Nanos, usize), Vec<f64>>;

fn tags(report: &Report) -> Labels {
    let mut tags = vec![("station".to_owned(), report.station.clone())];
    if let Some(member) = report.others.get("ensembleMemberNumber")
        && !member.is_nan()
    {
        tags.push(("number".to_owned(), member.to_string()));
    }
    if let Some(pressure) = report.pressure {
        tags.push(("pressure".to_owned(), pressure.to_string()));
    }
    if report.occurrence > 1 {
        tags.push(("occurrence".to_owned(), report.occurrence.to_string()));
    }
    tags
}

/// Gives each entity the series of the station that is nearest it.
fn at_entities(task: &Task, all: &BTreeMap<Labels, Series>) -> BTreeMap<Labels, Series> {
    let rows: Vec<_> = all
        .iter()
        .flat_map(|(tags, series)| series.values().map(move |row| (&tags[0], row)))
        .collect();
    let position = |row: &[f64]| (row[row.len() - 1], row[row.len() - 2]);
    let positions: Points = rows.iter().map(|(_, row)| position(row)).collect();
    let nearest = Nearest::new(&positions, REACH);
    let mut chosen = BTreeMap::new();
    for (entity, [lon, lat]) in &task.rule.places {
        let Some((station, found)) = nearest.to(*lon, *lat).map(|at| rows[at]) else {
            continue;
        };
        for (tags, series) in all
            .range(vec![station.clone()]..)
            .take_while(|(tags, _)| tags[0] == *station)
        {
            let mut series = series.clone();
            series.retain(|(_, pixel), row| *pixel == 0 || position(row) == position(found));
            chosen.insert(
                [&[("entity".to_owned(), entity.clone())], &tags[1..]].concat(),
                series,
            );
        }
    }
    chosen
}

pub fn extract(task: &Task, file: &Bufr, emit: Emit) -> Result<Screening, ExtractError> {
    let names: Vec<String> = task
        .variables
        .iter()
        .map(|(name, _)| (*name).clone())
        .collect();
    let quality_variables = task
        .quality
        .as_ref()
        .map_or(&[][..], |formula| formula.names());
    let fallback = task.rule.instant()?;
    let mut screening = Screening::default();
    let mut all = BTreeMap::<_, Series>::new();
    file.reports(&names, quality_variables, &mut |report| {
        if task.area().is_some() && !task.takes(report.lon, report.lat) {
            screening.outside += 1;
            return;
        }
        let quality = task.quality.as_ref().map_or(1.0, |formula| {
            let known = quality_variables
                .iter()
                .map(|name| report.others.get(name.as_str()).unwrap_or(&f64::NAN));
            formula.evaluate(&Vec::from_iter(known.map(std::slice::from_ref)))[0]
        });
        let time = report.time.or(fallback);
        let value = if time.is_some() {
            report.value
        } else {
            f64::NAN
        };
        let value = screen(value, quality, &mut screening);
        if let Some(time) = time
            && !value.is_nan()
        {
            let series = all.entry(tags(&report)).or_default();
            let position = [report.lat, wrapped(report.lon)];
            let is_elsewhere = |row: &Vec<f64>| {
                row[names.len()..]
                    .iter()
                    .zip(position)
                    .any(|(a, b)| (a - b).abs() > 0.0)
            };
            let mut pixel = if report.from_satellite {
                series.len() + 1
            } else {
                0
            };
            while series.get(&(time, pixel)).is_some_and(is_elsewhere) {
                pixel += 1;
            }
            let row = series
                .entry((time, pixel))
                .or_insert_with(|| vec![f64::NAN; names.len() + 2]);
            row[report.variable] = value;
            row[names.len()..].copy_from_slice(&position);
        }
    })?;
    let located = task.rule.places.is_empty();
    if !located {
        all = at_entities(task, &all);
        let values = all
            .values()
            .flat_map(Series::values)
            .flat_map(|row| &row[..names.len()]);
        let kept = values.filter(|value| !value.is_nan()).count() as u64;
        let outside =
            (screening.outside + screening.missing + screening.low_quality + screening.kept)
                .saturating_sub(kept);
        screening = Screening {
            outside,
            kept,
            ..Screening::default()
        };
    }
    let mut rows = task.rows(located, emit);
    for (tags, series) in all {
        let mut last = Nanos::MIN;
        for ((time, _), row) in series {
            rows.push(
                after(&mut last, time),
                row.into_iter().take(names.len() + 2 * usize::from(located)),
            );
        }
        rows.close(|| tags)?;
    }
    rows.flush()?;
    Ok(screening)
}
