//! Queries against a real store and speed layer, below the server.

mod access;
mod aggregates;
mod snapshots;
mod support;

use serde_json::Value;
use weir_query::series::{self, Query};
use weir_query::{Params, Result, Snapshot, output};

/// 2024-01-01T00:00:00Z, in seconds.
const START: i64 = 1_704_067_200;

/// Line protocol for one field of one series, from values by their seconds after [`START`].
fn lines(series: &str, field: &str, readings: &[(i64, f64)]) -> String {
    let line =
        |(offset, value): &(i64, f64)| format!("{series} {field}={value} {}\n", START + offset);
    readings.iter().map(line).collect()
}

/// The series that `/api/v1/series` gives for a query string, with times in seconds.
fn try_answer(snapshot: &Snapshot, parameters: &str) -> Result<Value> {
    let query = Query::series(Params::new(Some(&format!("{parameters}&epoch=s"))))?;
    let bytes = output::json_of(query.epoch, |out| series::series(snapshot, &query, out))?;
    let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
    Ok(reply["series"].take())
}

fn answer(snapshot: &Snapshot, parameters: &str) -> Value {
    try_answer(snapshot, parameters).unwrap()
}
