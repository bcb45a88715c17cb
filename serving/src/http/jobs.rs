//! The routes of the batch layer: starting jobs, following them, and tracing a value.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use weir_batch::{Choices, Job, Request, Traced, Upload, Wanted};
use weir_catalog::{BoundingBox, Kind};
use weir_core::pipeline::grid::GridRule;
use weir_core::pipeline::rules::CsvRule;
use weir_core::registry::Filter;
use weir_core::suggest::{explain, remedy};
use weir_core::time::{SECOND, Span, parse_duration, parse_instant, parse_zone};

use super::reply::{Failure, Page};
use super::{App, Name, body, catalog};
use crate::error::{Error, Result};
use crate::query::{Params, names};
use crate::snapshot::Snapshot;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the description is used")]
struct ImportParams {
    /// The file's name, for reports.
    name: Option<String>,
    dataset: Option<String>,
    /// The source whose rules to use, or the name to save them under.
    source: Option<String>,
    dry_run: Option<bool>,
    /// The column of the time. Repeat it for a date and a time of day.
    time: Option<Vec<String>>,
    time_format: Option<String>,
    timezone: Option<String>,
    encoding: Option<String>,
    delimiter: Option<String>,
    decimal: Option<String>,
    header_row: Option<u32>,
    sheet: Option<String>,
    /// `COLUMN` or `NAME=COLUMN`.
    tag: Option<Vec<String>>,
    /// `COLUMN` or `NAME=COLUMN`. By default, every other column.
    field: Option<Vec<String>>,
    /// `TAG=VALUE`.
    set: Option<Vec<String>>,
    /// `FIELD=KIND`.
    kind: Option<Vec<String>>,
    /// `FIELD=UNIT`.
    unit: Option<Vec<String>>,
    /// A variable of a grid.
    variable: Option<Vec<String>>,
    /// Keeps a grid's cells in west,south,east,north.
    bbox: Option<String>,
    /// Keeps a grid's values where this expression holds.
    quality: Option<String>,
    /// The time of a grid that has none.
    at: Option<String>,
    /// Keeps the cell nearest each located entity.
    at_entities: Option<bool>,
}

fn choices(params: &Params) -> Result<Choices> {
    let split = |text: String| {
        text.split_once('=')
            .map_or((None, text.clone()), |(name, rest)| (Some(name.to_owned()), rest.to_owned()))
    };
    let pairs = |name: &str| -> Result<Vec<(String, String)>> {
        let pair = |(key, value): (Option<String>, String)| {
            Ok((
                key.ok_or_else(|| {
                    Error::Invalid(format!("{name}: {value:?} has no value; write NAME=VALUE"))
                })?,
                value,
            ))
        };
        params.all(name).into_iter().map(split).map(pair).collect()
    };
    let mark = |name| {
        params.one(name, |text| {
            text.replace("\\t", "\t")
                .replace("tab", "\t")
                .parse()
                .map_err(|_| "give one character".to_owned())
        })
    };
    let kind = |(field, kind): (String, String)| {
        Ok((
            field,
            serde_json::from_value::<Kind>(kind.into())
                .map_err(|fault| Error::Invalid(format!("kind: {}", explain(&fault.to_string(), &[]))))?,
        ))
    };
    Ok(Choices {
        dataset: params.text("dataset")?,
        source: params.text("source")?,
        dry_run: params.flag("dry_run")?,
        time: params.all("time"),
        time_format: params.text("time_format")?,
        timezone: params.one("timezone", |name| parse_zone(name).map(|zone| zone.name().to_owned()))?,
        encoding: params.text("encoding")?,
        csv: CsvRule {
            delimiter: mark("delimiter")?,
            decimal: mark("decimal")?,
            header_row: params.number("header_row", 0..=3000)?.map(|row| row as u32),
        },
        sheet: params.text("sheet")?,
        tags: params.all("tag").into_iter().map(split).collect(),
        fields: params.all("field").into_iter().map(split).collect(),
        set: pairs("set")?,
        kinds: pairs("kind")?.into_iter().map(kind).collect::<Result<_>>()?,
        units: pairs("unit")?,
        grid: GridRule {
            variables: params.list("variable"),
            bbox: params.one("bbox", BoundingBox::parse)?.map(|it| [it.west, it.south, it.east, it.north]),
            quality: params.text("quality")?,
            at: params.text("at")?,
            ..GridRule::default()
        },
        at_entities: params.flag("at_entities")?,
    })
}

/// Starts a job that imports the body: one file, or an archive of several.
#[utoipa::path(post, path = "/api/v1/import", params(ImportParams), request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 202, body = Job), (status = "default", body = Failure)))]
pub(super) async fn import(app: App, params: Params, body: Body) -> Result<(StatusCode, Json<Job>)> {
    let (known, options, mut frames) =
        (names::<ImportParams>().collect::<Vec<_>>(), &app.engine.batch.options, body.into_data_stream());
    let received = async {
        let params = params.only(&known.iter().map(String::as_str).collect::<Vec<_>>())?;
        let (choices, name) =
            (choices(&params)?, params.all("name").pop().unwrap_or_else(|| "upload".to_owned()));
        let no_room = |cause| {
            Error::Unavailable(format!(
                "cannot keep the upload in {}: {cause}; make room there",
                options.scratch.display()
            ))
        };
        let (mut file, mut length) = (tempfile::tempfile_in(&options.scratch).map_err(no_room)?, 0);
        while let Some(frame) = body::next_frame(&mut frames).await? {
            length += frame.len() as u64;
            if length > options.import_bytes {
                let limit = bytesize::ByteSize(options.import_bytes);
                return Err(Error::TooLarge(format!(
                    "one import is limited to {limit}; split it, or raise --max-import"
                )));
            }
            tokio::task::block_in_place(|| file.write_all(&frame)).map_err(no_room)?;
        }
        file.rewind().map_err(no_room)?;
        Ok(Request::Import(Upload { name, file }, Box::new(choices)))
    };
    let request = received.await.inspect_err(|_| body::drain(frames));
    Ok((StatusCode::ACCEPTED, Json(app.engine.batch.submit(request?)?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
enum Asked {
    Reprocess {
        dataset: String,
        #[serde(default)]
        preview: bool,
        /// For a preview, a definitions file to take as applied.
        with: Option<String>,
    },
    Rollback {
        dataset: String,
    },
    Verify {
        dataset: Option<String>,
    },
    Undo {
        import: u64,
    },
    Delete {
        dataset: String,
        #[serde(default)]
        fields: Vec<String>,
        /// By tag, the values to select.
        #[serde(default)]
        tags: BTreeMap<String, Vec<String>>,
        from: String,
        to: String,
    },
}

/// A misspelt name must not delete or trace nothing and call that success.
fn check_filter(snapshot: &Snapshot, dataset: &str, filter: &Filter) -> Result<()> {
    snapshot.require_dataset(dataset)?;
    let registry = snapshot.engine.deep.registry().read();
    let check = |what: &str, name: &String, known: Vec<&str>| match known.contains(&name.as_str()) {
        true => Ok(()),
        false => Err(Error::NotFound(format!("{dataset:?} has no {what} {name:?}; {}", remedy(name, known)))),
    };
    filter.fields.iter().try_for_each(|field| check("field", field, registry.fields(dataset).collect()))?;
    filter.tags.keys().try_for_each(|tag| check("tag", tag, registry.tag_keys(dataset).collect()))
}

fn request(snapshot: &Snapshot, asked: Asked) -> Result<Request> {
    let known = |dataset: String| snapshot.require_dataset(&dataset).map(|()| dataset);
    Ok(match asked {
        Asked::Reprocess { with: Some(_), preview: false, .. } => {
            return Err(Error::Invalid(
                "with is for a preview; apply the file, and then reprocess".to_owned(),
            ));
        }
        Asked::Reprocess { dataset, preview: false, .. } => Request::Reprocess { dataset: known(dataset)? },
        Asked::Reprocess { dataset, with, .. } => Request::Preview {
            dataset: known(dataset)?,
            with: Box::new(catalog::definitions(with.unwrap_or_default().as_bytes())?),
        },
        Asked::Rollback { dataset } => Request::Rollback { dataset: known(dataset)? },
        Asked::Verify { dataset } => Request::Verify { dataset: dataset.map(known).transpose()? },
        Asked::Undo { import } => Request::Undo { import },
        Asked::Delete { dataset, fields, tags, from, to } => {
            let filter = Filter { fields, tags };
            check_filter(snapshot, &dataset, &filter)?;
            let instant = |text: &str| {
                parse_instant(text, snapshot.hot.catalog.zone(&dataset), snapshot.now).map_err(Error::Invalid)
            };
            let span = Some(Span { start: instant(&from)?, end: instant(&to)? })
                .filter(|span| span.start < span.end);
            let span = span.ok_or_else(|| {
                Error::Invalid(format!("from ({from}) must be before to ({to}), which is not included"))
            })?;
            Request::Delete { dataset, filter, span }
        }
    })
}

/// Starts a job that reprocesses, rolls back, verifies, deletes, or undoes an import.
#[utoipa::path(post, path = "/api/v1/jobs", request_body = Asked, responses((status = 202, body = Job), (status = "default", body = Failure)))]
pub(super) async fn submit(app: App, headers: HeaderMap, body: Body) -> Result<(StatusCode, Json<Job>)> {
    let asked = serde_json::from_slice(&body::read(&app, &headers, body).await?.bytes);
    let asked = asked.map_err(|fault| {
        Error::Invalid(format!("the body is not a job: {}", explain(&fault.to_string(), &[])))
    })?;
    Ok((StatusCode::ACCEPTED, Json(app.engine.batch.submit(request(&app.pin(), asked)?)?)))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Jobs {
    /// Without their reports.
    jobs: Vec<Job>,
    next_offset: Option<usize>,
}

/// The latest jobs, newest first.
#[utoipa::path(get, path = "/api/v1/jobs", params(Page), responses((status = 200, body = Jobs)))]
pub(super) async fn list(app: App, params: Params) -> Result<Json<Jobs>> {
    let page = Page::of(&params.only(&["offset", "limit"])?)?;
    app.blocking(move |app| {
        let (ids, next_offset) = page.cut(app.engine.batch.job_ids());
        let jobs =
            ids.into_iter().map(|id| Ok(Job { report: None, ..app.engine.batch.job(id, Duration::ZERO)? }));
        Ok(Json(Jobs { jobs: jobs.collect::<Result<_>>()?, next_offset }))
    })
    .await
}

fn id(Name(text): Name) -> Result<u64> {
    text.parse().map_err(|_| Error::NotFound(format!("there is no job {text:?}; an id is a number")))
}

/// One job, with its progress or its report.
#[utoipa::path(get, path = "/api/v1/jobs/{id}",
    params(("id" = u64, Path), ("wait" = Option<String>, Query, description = "How long to wait for it to finish, up to 1m")),
    responses((status = 200, body = Job), (status = 404, body = Failure)))]
pub(super) async fn get(app: App, name: Name, params: Params) -> Result<Json<Job>> {
    let (id, wait) = (id(name)?, params.only(&["wait"])?.one("wait", parse_duration)?.unwrap_or(0));
    app.blocking(move |app| {
        Ok(Json(app.engine.batch.job(id, Duration::from_nanos(wait.min(60 * SECOND) as u64))?))
    })
    .await
}

/// Cancels a job, unless it has reached its commit.
#[utoipa::path(delete, path = "/api/v1/jobs/{id}", params(("id" = u64, Path)), responses((status = 200, body = Job), (status = 404, body = Failure)))]
pub(super) async fn cancel(app: App, name: Name) -> Result<Json<Job>> {
    let id = id(name)?;
    app.blocking(move |app| Ok(Json(app.engine.batch.cancel(id)?))).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct Trace {
    /// Oldest first.
    arrivals: Vec<Traced>,
}

/// The raw messages and the rules behind the readings of one instant.
#[utoipa::path(get, path = "/api/v1/trace",
    params(("dataset" = String, Query), ("field" = Option<String>, Query), ("time" = String, Query), ("tag.KEY" = Option<String>, Query)),
    responses((status = 200, body = Trace), (status = "default", body = Failure)))]
pub(super) async fn trace(app: App, params: Params) -> Result<Json<Trace>> {
    let params = params.only(&["dataset", "field", "time", "tag.KEY"])?;
    let (_waiting, gone) = tokio::sync::mpsc::channel::<()>(1);
    app.blocking(move |app| {
        let snapshot = Snapshot::pin(&app.engine, &app.caller, move || gone.is_closed());
        let required =
            |name| params.text(name)?.ok_or_else(|| Error::Invalid(format!("{name} is missing; give it")));
        let (dataset, time, filter) = (required("dataset")?, required("time")?, params.filter());
        check_filter(&snapshot, &dataset, &filter)?;
        let start = parse_instant(&time, snapshot.hot.catalog.zone(&dataset), snapshot.now)
            .map_err(Error::Invalid)?;
        let arrivals =
            app.engine.batch.trace(&Wanted { dataset, filter, span: Span::through(start, start) }, || {
                snapshot.check().is_err()
            });
        snapshot.check()?;
        let none = || {
            Error::NotFound(format!(
                "no such reading has arrived at {time}; give its exact time, as weir query shows it"
            ))
        };
        Ok(Json(Trace {
            arrivals: Some(arrivals?).filter(|arrivals| !arrivals.is_empty()).ok_or_else(none)?,
        }))
    })
    .await
}
