//! The route that stores a SQL statement's result. The statement runs first, and an import job then takes its file.

use std::io;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use tokio::sync::oneshot;
use utoipa::IntoParams;
use weir_catalog::{SqlColumns, SqlOrigin, SqlRequest};
use weir_import::Choices;
use weir_jobs::Job;
use weir_model::time::parse_zone;
use weir_query::series::names;

use crate::app::{App, UrlParams};
use crate::body;
use crate::error::{Error, Failure, Result};
use crate::import::{kinds, named};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the description is used")]
struct StoreParams {
    dataset: String,
    /// The zone of the statement, of times that have none, and of a new dataset.
    tz: Option<String>,
    /// A column to store as a tag, although it is not text.
    tag: Option<Vec<String>>,
    /// A column to store as a field, although it is text.
    field: Option<Vec<String>>,
    /// `FIELD=UNIT`.
    unit: Option<Vec<String>>,
    /// `FIELD=KIND`.
    kind: Option<Vec<String>>,
    /// Lets the result change stored values.
    overwrite: Option<bool>,
    dry_run: Option<bool>,
}

/// Runs one SQL statement, and starts a job that imports its result.
#[utoipa::path(post, path = "/api/v1/sql/into", params(StoreParams), request_body(content = String, content_type = "text/plain"),
    responses((status = 202, body = Job), (status = "default", body = Failure)))]
pub(crate) async fn store_result(
    app: App,
    UrlParams(params): UrlParams,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Job>)> {
    let statement = String::from_utf8(body::read(&app, &headers, body).await?.bytes)
        .map_err(|fault| Error::Invalid(format!("the statement is not UTF-8: {fault}")))?;
    let known: Vec<String> = names::<StoreParams>().collect();
    let params = params.only(&known.iter().map(String::as_str).collect::<Vec<_>>())?;
    let Some(dataset) = params.text("dataset")? else {
        return Err(Error::Invalid(
            "name the dataset to store the result in".to_owned(),
        ));
    };
    let catalog = app.services.speed.catalog();
    let dataset = catalog.rules.former.dataset(&dataset).to_owned();
    let choices = Choices {
        dataset: Some(dataset.clone()),
        source: Some(format!("{dataset}-sql")),
        dry_run: params.flag("dry_run")?,
        overwrite: params.flag("overwrite")?,
        kinds: kinds(&params)?,
        ..Choices::default()
    };
    let request = SqlRequest {
        origin: SqlOrigin {
            statement,
            by: app.caller.name(),
        },
        dataset,
        zone: params.one("tz", parse_zone)?,
        columns: SqlColumns {
            tags: params.all("tag"),
            fields: params.all("field"),
            ..SqlColumns::default()
        },
        units: named(&params, "unit")?,
    };
    let _permit = app.query_permits.acquire().await.expect("never closed");
    // The receiver goes with this future, if the client does.
    let (watcher, _waiting) = oneshot::channel::<()>();
    let store = move |app: &App| submit(app, &request, choices, move || watcher.is_closed());
    Ok((StatusCode::ACCEPTED, Json(app.blocking(store).await?)))
}

fn submit(
    app: &App,
    request: &SqlRequest,
    choices: Choices,
    abandoned: impl Fn() -> bool + Send + Sync + 'static,
) -> Result<Job> {
    let batch = &app.services.batch;
    let no_room = |cause: io::Error| {
        Error::Unavailable(format!(
            "cannot keep the result in {}: {cause}; make room there",
            batch.options.scratch.display()
        ))
    };
    let mut file = batch.result_file().map_err(no_room)?;
    let snapshot = Arc::new(app.pin_until(abandoned));
    let result = (app.services.write_result)(&snapshot, request, &mut file)?;
    drop(snapshot);
    if result.readings == 0 {
        return Err(Error::Invalid(
            "the statement gives no rows, or only NULLs, so nothing was stored".to_owned(),
        ));
    }
    let import = file.into_request(result, choices).map_err(no_room)?;
    Ok(batch.submit(import, &request.origin.by)?)
}
