//! Buckets hold exactly what their readings give.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Fixture;
use crate::{START, answer, lines};

#[test]
fn an_empty_bucket_is_null() {
    let fixture = Fixture::new();
    fixture.write(&lines("air", "t", &[(0, 1.0), (7200, 5.0)]));
    let snapshot = fixture.snapshot();

    let plain = answer(&snapshot, "dataset=air&every=1h&agg=count,mean");
    assert_eq!(plain[0]["time"], json!([START, START + 3600, START + 7200]));
    assert_eq!(plain[0]["count"], json!([1, 0, 1]));
    assert_eq!(plain[0]["mean"], json!([1.0, null, 5.0]));

    let filled = answer(&snapshot, "dataset=air&every=1h&agg=mean&fill=linear");
    assert_eq!(filled[0]["mean"], json!([1.0, 3.0, 5.0]));
}

#[test]
fn consumption_is_the_rise_of_a_counter() {
    let fixture = Fixture::new();
    fixture.apply("[datasets.water.fields.total]\nkind = 'counter'\nunit = 'm3'");
    let readings = [(0, 100.0), (1800, 101.0), (3600, 103.0), (7200, 107.0)];
    fixture.write(&lines("water", "total", &readings));

    let query = "dataset=water&every=1h&agg=consumption&to=2024-01-01T02:00:00Z";
    let series = &answer(&fixture.snapshot(), query)[0];
    assert_eq!(series["unit"], "m3");
    assert_eq!(series["consumption"], json!([3.0, 4.0]));
    assert_eq!(series["coverage"], json!([1.0, 1.0]));
}

#[test]
fn readings_are_converted_to_the_unit_asked_for() {
    let fixture = Fixture::new();
    fixture.apply("[datasets.plant.fields.power]\nunit = 'kW'");
    fixture.write(&lines("plant", "power", &[(0, 1.5)]));
    fixture.seal();
    fixture.write(&lines("plant", "power", &[(60, 2.0)]));

    let series = &answer(&fixture.snapshot(), "dataset=plant&unit=W")[0];
    assert_eq!(series["unit"], "W");
    assert_eq!(series["value"], json!([1500.0, 2000.0]));
}

/// The seconds that the random readings are spread over.
const RANGE: i64 = 6 * 3600;

#[test]
fn bucketed_aggregates_match_a_naive_model() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let fixture = Fixture::new();
        let mut model = BTreeMap::new();
        for round in 0..6 {
            // Few distinct times make readings replace others, and whole values make sums exact.
            let mut batch = BTreeMap::new();
            for _ in 0..random.usize(1..200) {
                batch.insert(
                    random.i64(0..RANGE / 30) * 30,
                    f64::from(random.i32(-1000..1000)),
                );
            }
            model.extend(batch.clone());
            fixture.write(&lines("air", "t", &Vec::from_iter(batch)));
            if random.bool() {
                fixture.seal();
            }

            let minutes = [1, 5, 15, 60][random.usize(..4)];
            let query = format!(
                "dataset=air&from=2024-01-01T00:00:00Z&to=2024-01-01T06:00:00Z\
                 &every={minutes}m&agg=count,sum,min,max,first,last"
            );
            let series = &answer(&fixture.snapshot(), &query)[0];
            for (name, column) in naive_columns(&model, minutes * 60) {
                assert_eq!(
                    series[name],
                    Value::from(column),
                    "seed {seed}, round {round}: {name}"
                );
            }
        }
    }
}

/// By name, the columns of buckets of so many seconds.
fn naive_columns(model: &BTreeMap<i64, f64>, width: i64) -> BTreeMap<&'static str, Vec<Value>> {
    let mut columns: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    for start in (0..RANGE).step_by(width as usize) {
        let values = || model.range(start..start + width).map(|(_, value)| *value);
        let row = [
            ("time", json!(START + start)),
            ("count", json!(values().count())),
            ("sum", json!(values().reduce(|sum, value| sum + value))),
            ("min", json!(values().reduce(f64::min))),
            ("max", json!(values().reduce(f64::max))),
            ("first", json!(values().next())),
            ("last", json!(values().next_back())),
        ];
        for (name, cell) in row {
            columns.entry(name).or_default().push(cell);
        }
    }
    columns
}
