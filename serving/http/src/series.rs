//! The routes that read series.

use std::collections::BTreeMap;

use axum::response::Response;
use weir_query::output::Output;
use weir_query::series::{Query, SelectionParams, SeriesParams};
use weir_query::{Snapshot, views};

use crate::app::{App, UrlParams};
use crate::error::{Failure, Result};
use crate::reply;

#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it describes what `output` writes")]
struct Answer {
    series: Vec<Series>,
}

/// Each aggregate is a further list under its own name.
#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it describes what `output` writes")]
struct Series {
    dataset: String,
    field: String,
    tags: BTreeMap<String, String>,
    unit: Option<String>,
    /// The zone of its buckets and dates: `tz`, or else the dataset's.
    timezone: String,
    /// RFC 3339 in UTC, or integers if `epoch` is given.
    time: Vec<serde_json::Value>,
    /// Raw readings, each of the type that it came with.
    value: Option<Vec<serde_json::Value>>,
    /// `good`, `estimated` or `bad`, where any is not good.
    quality: Option<Vec<String>>,
    /// By name, the aggregates that are not in `unit`.
    units: Option<BTreeMap<String, String>>,
    /// For the aggregates of a curve, how much of each bucket is known, from 0 to 1.
    coverage: Option<Vec<f64>>,
    flags: Option<Vec<Vec<String>>>,
    /// For a balance that is null, the sub-meters whose use is not known, with commas between them.
    missing: Option<Vec<Option<String>>>,
}

type Run = fn(&Snapshot, &Query, &mut dyn Output) -> weir_query::Result<()>;

async fn answer(app: &App, route: &str, query: Query, run: Run) -> Result<Response> {
    let timer = app
        .metrics
        .query_seconds
        .with_label_values(&[route])
        .start_timer();
    reply::streamed(app, query.format.content_type(), move |snapshot, spool| {
        let _timer = timer;
        Ok(run(snapshot, &query, &mut *query.output(spool))?)
    })
    .await
}

/// Readings or buckets, hot and deep merged.
#[utoipa::path(get, path = "/api/v1/series", params(SelectionParams, SeriesParams),
    responses((status = 200, content((Answer = "application/json"), (String = "text/csv"))), (status = "default", body = Failure)))]
pub(crate) async fn series(app: App, UrlParams(params): UrlParams) -> Result<Response> {
    if let Some(view) = params.text("view")? {
        let query = Query::of_view(params)?;
        return reply::streamed(&app, query.format.content_type(), move |snapshot, spool| {
            let sheet = views::read(snapshot, &view)?.only(&query, snapshot.now)?;
            Ok(sheet.write(&mut *query.output(spool))?)
        })
        .await;
    }
    answer(
        &app,
        "series",
        Query::series(params)?,
        weir_query::series::series,
    )
    .await
}

/// The newest reading of each selected series.
#[utoipa::path(get, path = "/api/v1/latest", params(SelectionParams),
    responses((status = 200, content((Answer = "application/json"), (String = "text/csv"))), (status = "default", body = Failure)))]
pub(crate) async fn latest(app: App, UrlParams(params): UrlParams) -> Result<Response> {
    answer(
        &app,
        "latest",
        Query::latest(params)?,
        weir_query::series::latest,
    )
    .await
}
