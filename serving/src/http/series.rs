//! The routes that read series.

use std::collections::BTreeMap;

use axum::response::Response;

use super::App;
use super::reply::{self, Failure};
use crate::error::Result;
use crate::output::{self, Output};
use crate::query::{self, Params, Query, SelectionParams, SeriesParams};
use crate::snapshot::Snapshot;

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
    /// RFC 3339, or integers if `epoch` is given.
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

type Run = fn(&Snapshot, &Query, &mut dyn Output) -> Result<()>;

async fn answer(app: &App, route: &str, query: Query, run: Run) -> Result<Response> {
    let timer = app.metrics.query_seconds.with_label_values(&[route]).start_timer();
    reply::streamed(app, query.format.content_type(), move |snapshot, spool| {
        let _timer = timer;
        run(snapshot, &query, &mut *output::for_query(&query, spool))
    })
    .await
}

/// Readings or buckets, hot and deep merged.
#[utoipa::path(get, path = "/api/v1/series", params(SelectionParams, SeriesParams),
    responses((status = 200, content((Answer = "application/json"), (String = "text/csv"))), (status = "default", body = Failure)))]
pub(super) async fn series(app: App, params: Params) -> Result<Response> {
    if let Some(view) = params.text("view")? {
        let query = Query::of_view(params)?;
        return reply::streamed(&app, query.format.content_type(), move |snapshot, spool| {
            snapshot.view(&view)?.only(&query, snapshot.now)?.write(&mut *output::for_query(&query, spool))
        })
        .await;
    }
    answer(&app, "series", Query::series(params)?, query::series).await
}

/// The newest reading of each selected series.
#[utoipa::path(get, path = "/api/v1/latest", params(SelectionParams),
    responses((status = 200, content((Answer = "application/json"), (String = "text/csv"))), (status = "default", body = Failure)))]
pub(super) async fn latest(app: App, params: Params) -> Result<Response> {
    answer(&app, "latest", Query::latest(params)?, query::latest).await
}
