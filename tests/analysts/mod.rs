//! What analysts ask for: totals that match the bill, profiles, SQL and files to take away.

mod buckets;
mod counters;
mod curves;
mod filters;
mod formats;
mod generated;
mod profiles;
mod real_data;
mod splits;
mod sql;
mod sql_aligned;
mod sql_buckets;
mod sql_formats;
mod sql_into;
mod sql_limits;
mod sql_rows;
mod units;

use chrono::DateTime;
use serde_json::Value;

use crate::support::Weir;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 86_400;
/// 2025-01-01T00:00:00Z. Times in these tests are seconds.
pub const START: i64 = 1_735_689_600;

#[track_caller]
fn at(rfc3339: &str) -> i64 {
    DateTime::parse_from_rfc3339(rfc3339).unwrap().timestamp()
}

fn stamp(time: i64) -> String {
    DateTime::from_timestamp(time, 0)
        .unwrap()
        .format("%FT%TZ")
        .to_string()
}

pub fn range(from: i64, to: i64) -> String {
    format!("from={}&to={}", stamp(from), stamp(to))
}

/// Line protocol with a reading each `step` from [`START`]. `key` is such as `water,meter=a total`.
pub fn lines(key: &str, step: i64, values: &[f64]) -> String {
    (0..)
        .zip(values)
        .map(|(index, value)| format!("{key}={value} {}\n", START + index * step))
        .collect()
}

/// Checks the same readings hot, sealed, sealed with some sent again, and merged.
pub fn in_every_layer(definitions: &str, lines: &str, check: impl Fn(&Weir, &str)) {
    let weir = Weir::started(&[]);
    weir.apply(definitions);
    weir.write(lines);
    check(&weir, "hot");
    weir.seal();
    check(&weir, "sealed");
    // The second segment gives compaction something to merge.
    weir.write(&lines.lines().step_by(2).collect::<Vec<_>>().join("\n"));
    check(&weir, "sealed and hot");
    weir.seal();
    weir.compact();
    check(&weir, "compacted");
}

/// Where two values first differ. Two integers must be equal, and floats nearly so.
fn difference(found: &Value, expected: &Value) -> Option<String> {
    match (found, expected) {
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            let mut pairs = found.iter().zip(expected).enumerate();
            pairs.find_map(|(index, (one, other))| {
                Some(format!("[{index}]{}", difference(one, other)?))
            })
        }
        (Value::Object(found), Value::Object(expected)) if found.keys().eq(expected.keys()) => {
            found
                .iter()
                .find_map(|(key, one)| Some(format!(".{key}{}", difference(one, &expected[key])?)))
        }
        _ => {
            let close = match (found.as_f64(), expected.as_f64()) {
                (Some(one), Some(other)) if found.is_f64() || expected.is_f64() => {
                    (one - other).abs() <= 1e-8 * other.abs().max(1.0)
                }
                _ => found == expected,
            };
            (!close).then(|| format!(" is {found}, not {expected}"))
        }
    }
}

#[track_caller]
pub fn assert_close(found: &Value, expected: &Value, context: &str) {
    if let Some(fault) = difference(found, expected) {
        panic!("{context}: the answer{fault:.2000}");
    }
}

/// The only series of an answer must have each key of `expected`, with its value.
#[track_caller]
pub fn assert_series(weir: &Weir, query: &str, expected: Value, context: &str) {
    let series = weir.series(query);
    assert_eq!(series.len(), 1, "{context}: {query}: {series:?}");
    for (key, value) in expected.as_object().unwrap() {
        assert_close(
            &series[0][key],
            value,
            &format!("{context}: {query}: {key}"),
        );
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The error of a series query that must be a 400.
#[track_caller]
pub fn refused(weir: &Weir, query: &str) -> String {
    let (status, reply) = weir.try_get(&format!("/api/v1/series?{query}"));
    assert_eq!(status, 400, "{query}: {reply}");
    reply["error"].as_str().unwrap().to_owned()
}

#[track_caller]
fn answer(weir: &Weir, statement: &str) -> Value {
    let (status, reply) = weir.try_post("/api/v1/sql", statement.to_owned());
    assert_eq!(status, 200, "{statement}: {reply}");
    reply
}

#[track_caller]
fn assert_rows(weir: &Weir, statement: &str, expected: Value, context: &str) {
    assert_close(
        &answer(weir, statement)["rows"],
        &expected,
        &format!("{context}: {statement}"),
    );
}
