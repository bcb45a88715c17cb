//! The HTTP API and the console. It has no logic of its own beyond reading requests and writing replies.
//!
//! Start at [`router`], where each route is declared once, for both the router and the OpenAPI document.
//! Every request passes through `access`, which gives its handler an `App`: the caller, and the [`Services`]
//! that the binary has filled in. Each family of routes has a module, and [`Error`] decides the status of a failure.

mod access;
mod app;
mod attachments;
mod body;
mod catalog;
mod console;
mod databases;
mod datasets;
mod directory;
mod downloads;
mod episodes;
mod error;
mod grids;
mod import;
mod influx;
mod job_requests;
mod jobs;
mod listener;
mod messages;
mod metrics;
mod operate;
mod reply;
mod saved;
mod series;
mod services;
mod sources;
mod sql;
mod sql_into;
mod subscribe;
mod tokens;

use std::sync::Arc;

use axum::http::{Method, Uri};
use axum::routing::get;
use axum::{Json, Router, middleware};
use utoipa::openapi::{Info, OpenApi, Paths};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_model::suggest::nearest;

use app::{App, Server};

pub use error::{Error, Result};
pub use grids::array_params;
pub use listener::serve;
pub use services::{GridReply, GridService, Limits, Services, WriteBackup, WriteResult};

pub fn router(services: Services) -> Router {
    let about = OpenApi::new(Info::new("Weir", env!("CARGO_PKG_VERSION")), Paths::new());
    let (router, document) = OpenApiRouter::with_openapi(about)
        .routes(routes!(influx::write_v1))
        .routes(routes!(influx::write_v2))
        .routes(routes!(influx::query))
        .routes(routes!(influx::ping))
        .routes(routes!(messages::post))
        .routes(routes!(messages::preview))
        .routes(routes!(messages::rejects))
        .routes(routes!(series::series))
        .routes(routes!(series::latest))
        .routes(routes!(subscribe::subscribe))
        .routes(routes!(episodes::list))
        .routes(routes!(episodes::get))
        .routes(routes!(episodes::acknowledge))
        .routes(routes!(episodes::resolve))
        .routes(routes!(episodes::backtest))
        .routes(routes!(tokens::me))
        .routes(routes!(sql::sql))
        .routes(routes!(sql_into::store_result))
        .routes(routes!(catalog::apply))
        .routes(routes!(catalog::export))
        .routes(routes!(catalog::audit))
        .routes(routes!(datasets::list))
        .routes(routes!(
            datasets::get,
            catalog::put_dataset,
            catalog::remove_dataset
        ))
        .routes(routes!(datasets::dcat))
        .routes(routes!(datasets::iso19139))
        .routes(routes!(datasets::catalogue))
        .routes(routes!(attachments::list))
        .routes(routes!(
            attachments::get,
            attachments::put,
            attachments::remove
        ))
        .merge(directory::routes())
        .routes(routes!(grids::list))
        .routes(routes!(grids::array))
        .routes(routes!(grids::wms))
        .routes(routes!(saved::search))
        .routes(routes!(saved::run))
        .routes(routes!(tokens::list, tokens::create))
        .routes(routes!(tokens::revoke))
        .routes(routes!(sources::sources))
        .routes(routes!(
            sources::source,
            sources::put_source,
            sources::remove_source
        ))
        .routes(routes!(import::import))
        .routes(routes!(jobs::list, jobs::submit))
        .routes(routes!(jobs::get, jobs::cancel))
        .routes(routes!(jobs::trace))
        .routes(routes!(operate::skip))
        .routes(routes!(operate::status))
        .routes(routes!(operate::seal))
        .routes(routes!(operate::compact))
        .routes(routes!(operate::backup))
        .routes(routes!(operate::resume))
        .routes(routes!(operate::health))
        .routes(routes!(operate::ready))
        .routes(routes!(metrics::metrics))
        .routes(routes!(openapi))
        .split_for_parts();
    let server = Arc::new(Server::new(services, document));
    router
        .route("/", get(console::file))
        .route("/console/{*path}", get(console::file))
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(server, access::guard))
}

/// This document.
#[utoipa::path(get, path = "/api/v1/openapi.json", responses((status = 200, description = "OpenAPI 3.1")))]
async fn openapi(app: App) -> Json<OpenApi> {
    Json(app.document.clone())
}

async fn no_route(app: App, uri: Uri) -> Error {
    let like = nearest(
        uri.path(),
        app.document.paths.paths.keys().map(String::as_str),
    );
    let like = like.map_or(String::new(), |path| format!("did you mean {path}? "));
    Error::NotFound(format!(
        "there is no route {}; {like}/api/v1/openapi.json lists them all",
        uri.path()
    ))
}

async fn wrong_method(method: Method, uri: Uri) -> Error {
    Error::WrongMethod(format!(
        "{} does not take {method}; see /api/v1/openapi.json",
        uri.path()
    ))
}
