//! Bucketed aggregates in SQL equal those of the series API.

use fastrand::Rng;
use serde_json::{Value, json};

use super::generated::{DATASETS, Reading, autumn};
use super::{DAY, HOUR, START, answer, assert_close, at, lines, list, range, stamp};
use crate::support::Weir;

/// A SQL expression, and the parameters that give the same buckets.
const BUCKETS: [(&str, &str); 17] = [
    ("date_trunc('hour', time)", "every=1h&tz=UTC"),
    ("date_trunc('day', time)", "every=1d&tz=UTC"),
    ("date_trunc('week', time)", "every=1w&tz=UTC"),
    ("date_trunc('month', time)", "every=1mo&tz=UTC"),
    ("date_bin(INTERVAL '15 minutes', time)", "every=15m&tz=UTC"),
    ("date_bin(INTERVAL '1 day', time)", "every=1d&tz=UTC"),
    ("time_bucket(INTERVAL '6 hours', time)", "every=6h&tz=UTC"),
    (
        "time_bucket(INTERVAL '1 hour', time, 'Europe/Dublin')",
        "every=1h&tz=Europe/Dublin",
    ),
    (
        "time_bucket(INTERVAL '1 day', time, 'Europe/Dublin')",
        "every=1d&tz=Europe/Dublin",
    ),
    (
        "time_bucket(INTERVAL '1 day', time, 'Asia/Kathmandu')",
        "every=1d&tz=Asia/Kathmandu",
    ),
    (
        "date_trunc('hour', time, 'Europe/Dublin')",
        "every=1h&tz=Europe/Dublin",
    ),
    (
        "date_trunc('day', time, 'Europe/Dublin')",
        "every=1d&tz=Europe/Dublin",
    ),
    (
        "date_trunc('day', time AT TIME ZONE 'Europe/Dublin') AT TIME ZONE 'Europe/Dublin'",
        "every=1d&tz=Europe/Dublin",
    ),
    (
        "time_bucket('1 day', time, INTERVAL '-5 hours -45 minutes')",
        "every=1d&tz=Asia/Kathmandu",
    ),
    (
        "to_char(time, 'YYYY-MM-DD HH24:00')::timestamptz",
        "every=1h&tz=UTC",
    ),
    (
        "floor(extract(epoch from time)/1800)*1800",
        "every=30m&tz=UTC",
    ),
    (
        "floor(extract(epoch from time)/86400)*86400",
        "every=1d&tz=UTC",
    ),
];

const SUMMED: (&str, &str) = (
    "count(v), sum(v), min(v), max(v), avg(v)",
    "count,sum,min,max,mean",
);
const ORDERED: (&str, &str) = (
    "count(v), stddev(v), first(v, time), last(v, time), median(v)",
    "count,stddev,first,last,median",
);

const TAG_FILTERS: [(&str, &str); 4] = [
    ("true", ""),
    ("meter = 'a'", "&tag.meter=a"),
    ("meter IN ('a', 'c')", "&tag.meter=a&tag.meter=c"),
    ("meter <> 'a'", "&tag.meter=b&tag.meter=c"),
];

/// Rows of the meter, the bucket's start in seconds and the aggregates, for the buckets that count any.
fn from_sql(weir: &Weir, statement: &str) -> Value {
    let mut rows = list(&answer(weir, statement)["rows"]).to_vec();
    rows.retain(|row| row[2] != 0);
    for row in &mut rows {
        let start = row[1]
            .as_str()
            .map_or_else(|| row[1].as_f64().unwrap() as i64, at);
        row[1] = json!(start);
    }
    json!(rows)
}

/// The same from the series API.
fn from_series(weir: &Weir, query: &str, aggregates: &str) -> Value {
    let mut rows = Vec::new();
    for series in weir.series(&format!("dataset=samples&epoch=s&agg={aggregates}&{query}")) {
        for (index, _) in list(&series["count"])
            .iter()
            .enumerate()
            .filter(|(_, count)| **count != 0)
        {
            let mut row = vec![
                series["tags"]["meter"].clone(),
                series["time"][index].clone(),
            ];
            row.extend(
                aggregates
                    .split(',')
                    .map(|name| series[name][index].clone()),
            );
            rows.push(row);
        }
    }
    json!(rows)
}

fn compare(weir: &Weir, random: &mut Rng, context: &str) {
    for (bucket, every) in BUCKETS {
        for (columns, aggregates) in [SUMMED, ORDERED] {
            let (filter, tags) = TAG_FILTERS[random.usize(..TAG_FILTERS.len())];
            let mut filter = filter.to_owned();
            let mut query = format!("{every}{tags}");
            let from = autumn() + random.i64(0..2 * DAY);
            let to = from + random.i64(HOUR..4 * DAY);
            match random.u8(..3) {
                0 => {
                    filter += &format!(" AND time >= '{}' AND time < '{}'", stamp(from), stamp(to));
                    query += &format!("&{}", range(from, to));
                }
                1 => {
                    filter += &format!(
                        " AND time BETWEEN '{}' AND '{}'",
                        stamp(from),
                        stamp(to - 1)
                    );
                    query += &format!("&{}", range(from, to));
                }
                _ => {}
            }
            // Without `meter`, the meters are pooled. Their first and last readings could then tie.
            let pooled = aggregates == SUMMED.1 && random.bool();
            let (meter, keys) = if pooled {
                ("CAST(NULL AS VARCHAR)", "2")
            } else {
                ("meter", "1, 2")
            };
            if pooled {
                query += "&by=all";
            }
            let statement = format!(
                "SELECT {meter} AS m, {bucket} AS b, {columns} FROM samples WHERE {filter} \
                 GROUP BY {keys} ORDER BY {keys}"
            );
            let expected = from_series(weir, &query, aggregates);
            assert_close(
                &from_sql(weir, &statement),
                &expected,
                &format!("{context}: {statement}"),
            );
        }
    }
}

#[test]
fn sql_equals_the_series_api_through_late_corrected_and_bad_readings() {
    let weir = Weir::started(&[]);
    let mut random = Rng::with_seed(1);
    let samples = DATASETS
        .iter()
        .find(|dataset| dataset.name == "samples")
        .unwrap();
    samples.define(&weir);
    let mut readings = Vec::new();
    for (meter, count, pace) in [("a", 5000, 80), ("b", 500, 900), ("c", 40, 3 * HOUR)] {
        readings.extend(samples.readings(&mut random, meter, autumn(), count, pace));
    }
    samples.send(&weir, &readings);
    compare(&weir, &mut random, "hot");
    weir.seal();
    compare(&weir, &mut random, "sealed");

    let mut changes = Vec::new();
    for old in random.choose_multiple(readings.iter().copied(), 20) {
        changes.push(match random.u8(..3) {
            0 => Reading {
                time: old.time - 1,
                value: -5.0,
                ..old
            },
            1 => Reading {
                value: 99.0,
                quality: "good",
                ..old
            },
            _ => Reading {
                value: 9999.0,
                quality: "bad",
                ..old
            },
        });
    }
    samples.send(&weir, &changes);
    compare(&weir, &mut random, "sealed and hot");
    weir.seal();
    weir.compact();
    compare(&weir, &mut random, "compacted");
}

#[test]
fn each_way_to_write_a_bucket_is_answered_from_summaries() {
    let weir = Weir::started(&[]);
    weir.write(&lines("samples,meter=a v", HOUR, &[1.0, 2.0, 3.0]));
    weir.seal();
    let plan = |bucket: &str, filter: &str| {
        let columns = SUMMED.0;
        let statement = format!(
            "EXPLAIN SELECT meter, {bucket} AS b, {columns} FROM samples WHERE {filter} GROUP BY 1, 2"
        );
        answer(&weir, &statement).to_string()
    };
    for (bucket, _) in BUCKETS {
        let plan = plan(
            bucket,
            &format!("meter = 'a' AND time >= '{}'", stamp(START)),
        );
        assert!(plan.contains("Summaries"), "{bucket}: {plan}");
    }
}

#[test]
fn a_filter_on_values_is_not_lost_to_summaries() {
    let weir = Weir::started(&[]);
    weir.write(&lines(
        "samples v",
        60,
        &(0..2880).map(f64::from).collect::<Vec<_>>(),
    ));
    weir.seal();
    let statement = "SELECT date_trunc('day', time), count(v), min(v), max(v) FROM samples
                     WHERE v >= 1000 AND v < 2000 GROUP BY 1 ORDER BY 1";
    let expected = json!([
        [stamp(START), 440, 1000, 1439],
        [stamp(START + DAY), 560, 1440, 1999]
    ]);
    assert_close(&answer(&weir, statement)["rows"], &expected, statement);
}
