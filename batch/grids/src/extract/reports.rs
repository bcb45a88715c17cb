//! Turns BUFR reports into rows, station by station.

use std::collections::BTreeMap;

use weir_core::pipeline::grid::Sifted;
use weir_core::time::Nanos;

use super::{Emit, Task, after, sift};
use crate::earth::{Nearest, Points, wrapped};
use crate::model::Labels;
use crate::read::codes::{Bufr, Report};

/// How far a station may be from an entity, in degrees: about 55 km.
const REACH: f64 = 0.5;

/// By time, and then by a number that keeps reports from different places apart: the values, a latitude and a longitude.
type Series = BTreeMap<(Nanos, usize), Vec<f64>>;

fn tags(report: &Report) -> Labels {
    let tags = [
        Some(("station", report.station.clone())),
        report
            .others
            .get("ensembleMemberNumber")
            .filter(|it| !it.is_nan())
            .map(|it| ("number", it.to_string())),
        report.pressure.map(|pressure| ("pressure", pressure.to_string())),
        (report.occurrence > 1).then(|| ("occurrence", report.occurrence.to_string())),
    ];
    tags.into_iter().flatten().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Gives each entity the series of the station that is nearest it.
fn at_entities(task: &Task, all: &BTreeMap<Labels, Series>) -> BTreeMap<Labels, Series> {
    let rows: Vec<_> =
        all.iter().flat_map(|(tags, series)| series.values().map(move |row| (&tags[0], row))).collect();
    let position = |row: &[f64]| (row[row.len() - 1], row[row.len() - 2]);
    let nearest = Nearest::new(&rows.iter().map(|(_, row)| position(row)).collect::<Points>(), REACH);
    let mut chosen = BTreeMap::new();
    for (entity, [lon, lat]) in &task.rule.places {
        let Some((station, found)) = nearest.to(*lon, *lat).map(|at| rows[at]) else { continue };
        for (tags, series) in all.range(vec![station.clone()]..).take_while(|(tags, _)| tags[0] == *station) {
            let mut series = series.clone();
            series.retain(|(_, pixel), row| *pixel == 0 || position(row) == position(found));
            chosen.insert([&[("entity".to_owned(), entity.clone())], &tags[1..]].concat(), series);
        }
    }
    chosen
}

pub fn extract(task: &Task, file: &Bufr, emit: Emit) -> Result<Sifted, String> {
    let names: Vec<String> = task.variables.iter().map(|(name, _)| (*name).clone()).collect();
    let judges = task.quality.as_ref().map_or(&[][..], |formula| formula.names());
    let (fallback, mut sifted, mut all) =
        (task.rule.instant()?, Sifted::default(), BTreeMap::<_, Series>::new());
    file.reports(&names, judges, &mut |report| {
        if task.area().is_some() && !task.takes(report.lon, report.lat) {
            sifted.outside += 1;
            return;
        }
        let quality = task.quality.as_ref().map_or(1.0, |formula| {
            let known = judges.iter().map(|name| report.others.get(name.as_str()).unwrap_or(&f64::NAN));
            formula.evaluate(&Vec::from_iter(known.map(std::slice::from_ref)))[0]
        });
        let time = report.time.or(fallback);
        let value = sift(time.map_or(f64::NAN, |_| report.value), quality, &mut sifted);
        if let Some(time) = time.filter(|_| !value.is_nan()) {
            let series = all.entry(tags(&report)).or_default();
            let position = [report.lat, wrapped(report.lon)];
            let is_elsewhere =
                |row: &Vec<f64>| row[names.len()..].iter().zip(position).any(|(a, b)| (a - b).abs() > 0.0);
            let mut pixel = if report.from_satellite { series.len() + 1 } else { 0 };
            while series.get(&(time, pixel)).is_some_and(is_elsewhere) {
                pixel += 1;
            }
            let row = series.entry((time, pixel)).or_insert_with(|| vec![f64::NAN; names.len() + 2]);
            row[report.variable] = value;
            row[names.len()..].copy_from_slice(&position);
        }
    })?;
    let located = task.rule.places.is_empty();
    if !located {
        all = at_entities(task, &all);
        let values = all.values().flat_map(Series::values).flat_map(|row| &row[..names.len()]);
        let kept = values.filter(|value| !value.is_nan()).count() as u64;
        let outside =
            (sifted.outside + sifted.missing + sifted.low_quality + sifted.kept).saturating_sub(kept);
        sifted = Sifted { outside, kept, ..Sifted::default() };
    }
    let mut rows = task.rows(located, emit);
    for (tags, series) in all {
        let mut last = Nanos::MIN;
        for ((time, _), row) in series {
            rows.push(after(&mut last, time), row.into_iter().take(names.len() + 2 * usize::from(located)));
        }
        rows.close(|| tags)?;
    }
    rows.flush().map(|()| sifted)
}
