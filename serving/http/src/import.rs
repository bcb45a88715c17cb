//! The route that starts an import. The upload is kept in a scratch file, within the limit on one import.

use std::io::{Seek, Write};

use axum::Json;
use axum::body::{Body, BodyDataStream};
use axum::http::StatusCode;
use utoipa::IntoParams;
use weir_catalog::{BoundingBox, Kind};
use weir_import::Choices;
use weir_jobs::{Job, Request, Upload};
use weir_model::suggest::explain;
use weir_model::time::parse_zone;
use weir_query::Params;
use weir_query::series::names;
use weir_rules::{CsvRule, GridRule};

use crate::app::{App, UrlParams};
use crate::body;
use crate::error::{Error, Failure, Result};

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
    /// Lets the import change stored values, and its later rows and files replace the earlier.
    overwrite: Option<bool>,
    /// The body is a tar with an empty `name`, of files that were named one by one. A table or messages without times then fail the import.
    listed: Option<bool>,
    /// The column of the time. Repeat it for a date and a time of day.
    time: Option<Vec<String>>,
    time_format: Option<String>,
    timezone: Option<String>,
    /// For dates that have none.
    year: Option<u32>,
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
    /// `FIELD=KIND`. The field may be a header, or a pattern with `*` and `?`.
    kind: Option<Vec<String>>,
    /// `FIELD=UNIT`, with the field named in the same way.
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

/// The values of a parameter that is written `VALUE` or `NAME=VALUE`.
fn optionally_named(params: &Params, name: &str) -> Vec<(Option<String>, String)> {
    let split = |text: &String| match text.split_once('=') {
        Some((name, value)) => (Some(name.to_owned()), value.to_owned()),
        None => (None, text.clone()),
    };
    params.all(name).iter().map(split).collect()
}

/// The values of a parameter that is written `NAME=VALUE`.
pub(crate) fn named(params: &Params, name: &str) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    for (key, value) in optionally_named(params, name) {
        let Some(key) = key else {
            return Err(Error::Invalid(format!(
                "{name}: {value:?} has no value; write NAME=VALUE"
            )));
        };
        pairs.push((key, value));
    }
    Ok(pairs)
}

pub(crate) fn kinds(params: &Params) -> Result<Vec<(String, Kind)>> {
    let mut kinds = Vec::new();
    for (field, text) in named(params, "kind")? {
        let kind = serde_json::from_value(text.into()).map_err(|fault| {
            Error::Invalid(format!("kind: {}", explain(&fault.to_string(), &[])))
        })?;
        kinds.push((field, kind));
    }
    Ok(kinds)
}

#[derive(Debug, thiserror::Error)]
#[error("give one character")]
struct NotOneCharacter;

fn parse_character(text: &str) -> Result<char, NotOneCharacter> {
    let text = text.replace("\\t", "\t").replace("tab", "\t");
    text.parse().map_err(|_| NotOneCharacter)
}

fn choices(params: &Params) -> Result<Choices> {
    Ok(Choices {
        dataset: params.text("dataset")?,
        source: params.text("source")?,
        dry_run: params.flag("dry_run")?,
        overwrite: params.flag("overwrite")?,
        fetched: false,
        listed: params.flag("listed")?,
        year: params.number("year", 1700..=2200)?.map(|year| year as i32),
        time: params.all("time"),
        time_format: params.text("time_format")?,
        timezone: params.one("timezone", |name| {
            parse_zone(name).map(|zone| zone.name().to_owned())
        })?,
        encoding: params.text("encoding")?,
        csv: CsvRule {
            delimiter: params.one("delimiter", parse_character)?,
            decimal: params.one("decimal", parse_character)?,
            header_row: params.number("header_row", 0..=3000)?.map(|row| row as u32),
        },
        sheet: params.text("sheet")?,
        tags: optionally_named(params, "tag"),
        fields: optionally_named(params, "field"),
        set: named(params, "set")?,
        kinds: kinds(params)?,
        units: named(params, "unit")?,
        grid: GridRule {
            variables: params.list("variable"),
            bbox: params
                .one("bbox", BoundingBox::parse)?
                .map(|area| [area.west, area.south, area.east, area.north]),
            quality: params.text("quality")?,
            at: params.text("at")?,
            ..GridRule::default()
        },
        at_entities: params.flag("at_entities")?,
        result: None,
        last_erasures: None,
    })
}

/// Starts a job that imports the body: one file, or an archive of several.
#[utoipa::path(post, path = "/api/v1/import", params(ImportParams), request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 202, body = Job), (status = "default", body = Failure)))]
pub(crate) async fn import(
    app: App,
    UrlParams(params): UrlParams,
    body: Body,
) -> Result<(StatusCode, Json<Job>)> {
    let mut frames = body.into_data_stream();
    let received = receive(&app, params, &mut frames).await;
    let request = received.inspect_err(|_| body::drain(frames))?;
    app.blocking(move |app| {
        let job = app.services.batch.submit(request, &app.caller.name())?;
        Ok((StatusCode::ACCEPTED, Json(job)))
    })
    .await
}

async fn receive(app: &App, params: Params, frames: &mut BodyDataStream) -> Result<Request> {
    let known: Vec<String> = names::<ImportParams>().collect();
    let params = params.only(&known.iter().map(String::as_str).collect::<Vec<_>>())?;
    let mut choices = choices(&params)?;
    if let Some(dataset) = &mut choices.dataset {
        let catalog = app.services.speed.catalog();
        *dataset = catalog.rules.former.dataset(dataset).to_owned();
    }
    let name = params
        .all("name")
        .pop()
        .unwrap_or_else(|| "upload".to_owned());
    let options = &app.services.batch.options;
    let no_room = |cause: std::io::Error| {
        Error::Unavailable(format!(
            "cannot keep the upload in {}: {cause}; make room there",
            options.scratch.display()
        ))
    };
    app.disk().admit_bulk(0)?;
    let mut file = tempfile::tempfile_in(&options.scratch).map_err(no_room)?;
    let mut length = 0;
    while let Some(frame) = body::next_frame(frames).await? {
        length += frame.len() as u64;
        if length > options.import_bytes {
            let limit = bytesize::ByteSize(options.import_bytes);
            return Err(Error::TooLarge(format!(
                "one import is limited to {limit}; split it, or raise --max-import"
            )));
        }
        app.disk().admit_bulk(frame.len())?;
        tokio::task::block_in_place(|| file.write_all(&frame)).map_err(no_room)?;
    }
    file.rewind().map_err(no_room)?;
    Ok(Request::Import(Upload::new(name, file), Box::new(choices)))
}
