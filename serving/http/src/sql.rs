//! The route that runs SQL.

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{Schema, SchemaRef};
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use weir_model::time::{Zone, parse_zone};
use weir_query::output::{Format, Spool, Table, zone_of};
use weir_query::{Parameters, Params, ResultTable, Snapshot};

use crate::app::{App, UrlParams};
use crate::error::{Error, Failure, Result};
use crate::{body, reply};

#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it describes what `output` writes")]
struct SqlAnswer {
    columns: Vec<String>,
    rows: Vec<Vec<serde_json::Value>>,
}

/// What a request asks for beside its statement.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    format: Format,
    zone: Option<Zone>,
    /// The header `Weir-Cells: text`, which the command line sends when it will draw a table.
    as_text: bool,
}

impl Settings {
    pub(crate) fn of(params: &Params, headers: &HeaderMap) -> Result<Settings> {
        Ok(Settings {
            format: params.format()?,
            zone: params.one("tz", parse_zone)?,
            as_text: headers
                .get("weir-cells")
                .is_some_and(|cells| cells == "text"),
        })
    }
}

/// Runs one read-only SQL statement. JSON has its times in UTC, and the header `Weir-Timezones` gives
/// the zone of each column that has another.
#[utoipa::path(post, path = "/api/v1/sql", request_body(content = String, content_type = "text/plain"),
    params(("format" = Option<String>, Query, description = "`json`, `csv`, `arrow` or `parquet`."),
        ("tz" = Option<String>, Query, description = "The session's time zone, such as `Europe/London` or `+05:30`.")),
    responses((status = 200, content((SqlAnswer = "application/json"), (String = "text/csv"))), (status = "default", body = Failure)))]
pub(crate) async fn sql(
    app: App,
    UrlParams(params): UrlParams,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let params = params.only(&["format", "tz"])?;
    let settings = Settings::of(&params, &headers)?;
    let statement = String::from_utf8(body::read(&app, &headers, body).await?.bytes)
        .map_err(|fault| Error::Invalid(format!("the statement is not UTF-8: {fault}")))?;
    answer(&app, statement, Parameters::new(), settings).await
}

pub(crate) async fn answer(
    app: &App,
    statement: String,
    values: Parameters,
    settings: Settings,
) -> Result<Response> {
    let histogram = app.metrics.query_seconds.with_label_values(&["sql"]);
    let timer = histogram.start_timer();
    let run = app.services.run_sql;
    let schema = Arc::new(OnceLock::<SchemaRef>::new());
    let planned = Arc::clone(&schema);
    let content_type = settings.format.content_type();
    let mut response = reply::streamed(app, content_type, move |snapshot, spool| {
        let _timer = timer;
        let result = run(snapshot, &statement, &values, settings.zone)?;
        planned.get_or_init(|| result.schema.clone());
        write_table(snapshot, result, settings, spool)
    })
    .await?;
    if let Some(schema) = schema.get()
        && let Some(zones) = timezones(schema)
    {
        response.headers_mut().insert("weir-timezones", zones);
    }
    Ok(response)
}

/// Such as `0=Europe/London,3=Asia/Tokyo`, with columns counted from 0. `None` if all times are in UTC.
fn timezones(schema: &Schema) -> Option<HeaderValue> {
    let mut zoned = Vec::new();
    for (index, column) in schema.fields().iter().enumerate() {
        let zone = zone_of(column.data_type());
        if zone != Zone::UTC {
            zoned.push(format!("{index}={}", zone.name()));
        }
    }
    if zoned.is_empty() {
        return None;
    }
    HeaderValue::from_str(&zoned.join(",")).ok()
}

fn write_table(
    snapshot: &Snapshot,
    result: ResultTable,
    settings: Settings,
    spool: &mut Spool,
) -> Result<()> {
    let format = settings.format;
    let mut table = if format == Format::Json && settings.as_text {
        Table::begin_as_text(&result.schema, spool)
    } else {
        Table::begin(format, &result.schema, spool)?
    };
    let limit = snapshot.limits().points;
    // JSON waits for its last row, so that the limit is an error and not a broken download.
    let mut held = Vec::new();
    let mut rows = 0;
    let mut bytes = 0;
    for batch in result.batches {
        let batch = batch?;
        if format != Format::Json {
            table.write(&batch, spool)?;
            continue;
        }
        rows += batch.num_rows();
        if rows > limit {
            return Err(Error::Invalid(format!(
                "a JSON reply is limited to {limit} rows (--max-points); add a LIMIT, or stream it with format=csv"
            )));
        }
        let size = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(0);
        bytes += batch.columns().iter().map(size).sum::<usize>();
        snapshot.check_memory(bytes as f64)?;
        held.push(batch);
    }
    for batch in &held {
        table.write(batch, spool)?;
    }
    Ok(table.end(spool)?)
}
