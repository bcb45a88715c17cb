//! The route that runs SQL.

use arrow::array::ArrayRef;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Response;

use super::reply::{self, Failure};
use super::{App, body};
use crate::error::{Error, Result};
use crate::output::Table;
use crate::query::{Format, Params};
use crate::{Parameters, Rows};

#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it describes what `output` writes")]
struct SqlAnswer {
    columns: Vec<String>,
    rows: Vec<Vec<serde_json::Value>>,
}

/// Runs one read-only SQL statement.
#[utoipa::path(post, path = "/api/v1/sql", request_body(content = String, content_type = "text/plain"),
    params(("format" = Option<String>, Query, description = "`json`, `csv`, `arrow` or `parquet`.")),
    responses((status = 200, content((SqlAnswer = "application/json"), (String = "text/csv"))), (status = "default", body = Failure)))]
pub(super) async fn sql(app: App, params: Params, headers: HeaderMap, body: Body) -> Result<Response> {
    let format = params.only(&["format"])?.format()?;
    let statement = String::from_utf8(body::read(&app, &headers, body).await?.bytes)
        .map_err(|fault| Error::Invalid(format!("the statement is not UTF-8: {fault}")))?;
    answer(&app, statement, Parameters::new(), format).await
}

pub(super) async fn answer(
    app: &App,
    statement: String,
    values: Parameters,
    format: Format,
) -> Result<Response> {
    let (timer, run) = (app.metrics.query_seconds.with_label_values(&["sql"]).start_timer(), app.run_sql);
    reply::streamed(app, format.content_type(), move |snapshot, spool| {
        let (_timer, Rows { schema, batches }) = (timer, run(snapshot, &statement, &values)?);
        let (mut table, mut rows) = (Table::begin(format, &schema, spool)?, 0);
        let limit = if format == Format::Json { snapshot.engine.limits.points } else { usize::MAX };
        let (mut held, mut bytes) = (Vec::new(), 0);
        for batch in batches {
            let batch = batch?;
            rows += batch.num_rows();
            if rows > limit {
                return Err(Error::Invalid(format!(
                    "a JSON reply is limited to {limit} rows (--max-points); add a LIMIT, or stream it with format=csv"
                )));
            }
            // JSON waits for its last row, so that the limit is an error and not a broken download.
            if format == Format::Json {
                let size = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(0);
                bytes += batch.columns().iter().map(size).sum::<usize>();
                snapshot.check_memory(bytes as f64)?;
                held.push(batch);
            } else {
                table.write(&batch, spool)?;
            }
        }
        held.iter().try_for_each(|batch| table.write(batch, spool))?;
        table.end(spool)
    })
    .await
}
