//! Buckets of a curve add up, and do not depend on the range asked for.

use fastrand::Rng;
use serde_json::{Value, json};

use super::generated::{DATASETS, autumn, spring};
use super::{DAY, HOUR, MINUTE, assert_close, assert_series, at, in_every_layer, list, range};
use crate::support::Weir;

/// Every dataset, with one meter that is sealed in spring and hot in autumn.
fn around_both_clock_changes(random: &mut Rng) -> Weir {
    let weir = Weir::started(&[]);
    for dataset in &DATASETS {
        dataset.define(&weir);
        dataset.send(
            &weir,
            &dataset.readings(random, "a", spring(), 700, 20 * MINUTE),
        );
    }
    weir.seal();
    for dataset in &DATASETS {
        dataset.send(
            &weir,
            &dataset.readings(random, "a", autumn(), 700, 20 * MINUTE),
        );
    }
    weir
}

/// The start of each bucket, and then `end`.
fn edges(series: &Value, end: i64) -> Vec<i64> {
    list(&series["time"])
        .iter()
        .map(|time| time.as_i64().unwrap())
        .chain([end])
        .collect()
}

fn sum(values: &[Value]) -> Value {
    json!(
        values
            .iter()
            .filter_map(Value::as_f64)
            .reduce(|sum, value| sum + value)
    )
}

#[test]
fn a_steady_meter_uses_23_and_25_hours_worth_when_the_clocks_change() {
    let short = at("2025-03-30T00:00:00Z");
    let long = at("2025-10-25T23:00:00Z");
    let definitions = "[datasets.water]\ntimezone = 'Europe/Dublin'\nfields.total.kind = 'counter'";
    let times = [short, long]
        .into_iter()
        .flat_map(|day| (day - DAY..day + 2 * DAY).step_by(2700));
    let lines: String = times
        .map(|time| {
            format!(
                "water total={} {time}\n",
                (time - short + DAY) as f64 / 3600.0
            )
        })
        .collect();
    in_every_layer(definitions, &lines, |weir, layer| {
        for (day, hours, dates) in [
            (short, 23, "from=2025-03-30&to=2025-03-31"),
            (long, 25, "from=2025-10-26&to=2025-10-27"),
        ] {
            let query = format!("dataset=water&agg=consumption,time_mean&epoch=s&{dates}");
            let daily =
                json!({ "time": [day], "consumption": [hours], "time_mean": [1], "coverage": [1] });
            assert_series(weir, &format!("{query}&every=1d"), daily, layer);
            let starts: Vec<i64> = (0..hours).map(|hour| day + hour * HOUR).collect();
            let ones = vec![1; starts.len()];
            let hourly = json!({ "time": starts, "consumption": ones, "coverage": ones });
            assert_series(weir, &format!("{query}&every=1h"), hourly, layer);
        }
    });
}

#[test]
fn hours_sum_to_days_and_days_to_months_across_both_clock_changes() {
    let weir = around_both_clock_changes(&mut Rng::with_seed(1));
    for dataset in &DATASETS {
        for (fine, coarse, from, to) in [
            ("1h", "1d", "2025-03-27T00:00:00Z", "2025-04-09T23:00:00Z"),
            ("1h", "1d", "2025-10-22T23:00:00Z", "2025-11-06T00:00:00Z"),
            ("1d", "1mo", "2025-03-01T00:00:00Z", "2025-12-01T00:00:00Z"),
        ] {
            let query = format!("{}&from={from}&to={to}", dataset.query());
            let parts = weir.series(&format!("{query}&every={fine}")).remove(0);
            let wholes = weir.series(&format!("{query}&every={coarse}")).remove(0);
            let part_edges = edges(&parts, at(to));
            let position = |edge: i64| part_edges.binary_search(&edge).unwrap();
            for (index, whole) in edges(&wholes, at(to)).windows(2).enumerate() {
                let context = format!("{query}: the {coarse} at {}", whole[0]);
                let inside = position(whole[0])..position(whole[1]);
                for name in dataset.totals {
                    let total = sum(&list(&parts[*name])[inside.clone()]);
                    assert_close(&wholes[*name][index], &total, &format!("{context}: {name}"));
                }
                let covered = |part: usize| {
                    parts["coverage"][part].as_f64().unwrap()
                        * (part_edges[part + 1] - part_edges[part]) as f64
                };
                let coverage = inside.map(covered).sum::<f64>() / (whole[1] - whole[0]) as f64;
                assert_close(
                    &wholes["coverage"][index],
                    &json!(coverage),
                    &format!("{context}: coverage"),
                );
            }
        }
    }
}

#[test]
fn a_whole_bucket_does_not_depend_on_the_range() {
    let mut random = Rng::with_seed(2);
    let weir = around_both_clock_changes(&mut random);
    for dataset in &DATASETS {
        for (every, start) in [
            ("1h", spring()),
            ("1d", spring()),
            ("1h", autumn()),
            ("1d", autumn()),
        ] {
            let query = format!("{}&every={every}", dataset.query());
            let end = start + 14 * DAY;
            let all = weir
                .series(&format!("{query}&{}", range(start - 2 * DAY, end)))
                .remove(0);
            let all_edges = edges(&all, end);
            for _ in 0..4 {
                let first = random.usize(1..all_edges.len() - 4);
                let last = first + random.usize(1..3);
                // Half of the time the range also cuts the bucket on either side.
                let (cut, margin) = if random.bool() {
                    (1, random.i64(1..HOUR))
                } else {
                    (0, 0)
                };
                let query = format!(
                    "{query}&{}",
                    range(all_edges[first] - margin, all_edges[last] + margin)
                );
                let some = weir.series(&query).remove(0);
                for name in ["time", "count", "time_mean", "coverage", "flags"]
                    .iter()
                    .chain(dataset.totals)
                {
                    let found = list(&some[*name]);
                    assert_close(
                        &json!(found[cut..found.len() - cut]),
                        &json!(list(&all[*name])[first..last]),
                        &format!("{query}: {name}"),
                    );
                }
            }
        }
    }
}

#[test]
fn the_two_parts_of_a_cut_bucket_add_up_to_it() {
    let mut random = Rng::with_seed(3);
    let weir = around_both_clock_changes(&mut random);
    for dataset in &DATASETS {
        for day in [at("2025-03-29T00:00:00Z"), at("2025-10-28T00:00:00Z")] {
            let cut = day + random.i64(1..DAY);
            let [before, after, whole] =
                [(day, cut), (cut, day + DAY), (day, day + DAY)].map(|(from, to)| {
                    weir.series(&format!("{}&every=1d&{}", dataset.query(), range(from, to)))
                        .remove(0)
                });
            assert_eq!(
                json!([before["time"], after["time"]]),
                json!([[day], [day]])
            );
            for name in dataset.totals {
                let total = sum(&[before[*name][0].clone(), after[*name][0].clone()]);
                assert_close(
                    &whole[*name][0],
                    &total,
                    &format!("{name} of {} cut at {cut}", dataset.name),
                );
            }
        }
    }
}

#[test]
fn filling_takes_the_reading_before_the_range_though_later_ones_are_sealed() {
    let weir = Weir::started(&[]);
    weir.write("m,n=b v=0 0\nm,n=a v=3 18000");
    weir.seal();
    weir.write("m,n=a v=1 60\nm,n=a v=2 14400");
    let query = "dataset=m&tag.n=a&from=1970-01-01T01:00:00Z&to=1970-01-01T03:00:00Z&every=1h&agg=last&fill=previous";
    assert_eq!(weir.column(query, "last"), json!([1.0, 1.0]));
}
