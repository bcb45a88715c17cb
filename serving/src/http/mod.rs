//! The HTTP API. Each route is declared once, for both the router and the OpenAPI document.

mod access;
mod attachments;
mod body;
mod catalog;
mod console;
mod datasets;
mod directory;
mod episodes;
mod grids;
mod influx;
mod jobs;
mod messages;
mod metrics;
mod operate;
mod reply;
mod saved;
mod series;
mod sql;
mod subscribe;
mod tokens;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{Method, Uri};
use axum::routing::get;
use axum::{Json, Router, middleware};
use tokio::sync::Semaphore;
use utoipa::openapi::{Info, OpenApi, Paths};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_core::suggest::nearest;

pub use grids::array_params;

use crate::error::{Error, Result};
use crate::query::Params;
use crate::{Caller, Engine, RunSql, Snapshot};

/// How many queries run at once. Others wait their turn.
const QUERIES: usize = 64;

struct Server {
    engine: Arc<Engine>,
    run_sql: RunSql,
    metrics: metrics::Metrics,
    /// KiB of request bodies that may be in memory.
    body_room: Arc<Semaphore>,
    query_turns: Arc<Semaphore>,
    /// A write wakes every subscriber at once. They queue for these, or each would take a thread and its heap.
    update_turns: Semaphore,
    document: OpenApi,
}

/// The server, as one request's caller has it. Only [`access::guard`] makes one, so no route can go round that.
#[derive(Clone)]
struct App {
    server: Arc<Server>,
    caller: Caller,
}

impl std::ops::Deref for App {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl<S: Sync> FromRequestParts<S> for App {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<App> {
        parts.extensions.remove().ok_or_else(reply::crashed)
    }
}

pub fn router(engine: Arc<Engine>, run_sql: RunSql) -> Router {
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
        .routes(routes!(catalog::apply))
        .routes(routes!(catalog::export))
        .routes(routes!(catalog::audit))
        .routes(routes!(datasets::list))
        .routes(routes!(datasets::get, catalog::put_dataset, catalog::remove_dataset))
        .routes(routes!(datasets::dcat))
        .routes(routes!(datasets::iso19139))
        .routes(routes!(datasets::catalogue))
        .routes(routes!(attachments::list))
        .routes(routes!(attachments::get, attachments::put, attachments::remove))
        .merge(directory::routes())
        .routes(routes!(grids::list))
        .routes(routes!(grids::array))
        .routes(routes!(grids::wms))
        .routes(routes!(saved::search))
        .routes(routes!(saved::run))
        .routes(routes!(tokens::list, tokens::create))
        .routes(routes!(tokens::revoke))
        .routes(routes!(catalog::sources))
        .routes(routes!(catalog::source, catalog::put_source, catalog::remove_source))
        .routes(routes!(jobs::import))
        .routes(routes!(jobs::list, jobs::submit))
        .routes(routes!(jobs::get, jobs::cancel))
        .routes(routes!(jobs::trace))
        .routes(routes!(operate::skip))
        .routes(routes!(operate::status))
        .routes(routes!(operate::seal))
        .routes(routes!(operate::compact))
        .routes(routes!(operate::backup))
        .routes(routes!(operate::health))
        .routes(routes!(operate::ready))
        .routes(routes!(metrics::metrics))
        .routes(routes!(openapi))
        .split_for_parts();
    let server = Arc::new(Server {
        body_room: Arc::new(Semaphore::new((3 * engine.limits.write_bytes).max(64 << 20) >> 10)),
        query_turns: Arc::new(Semaphore::new(QUERIES)),
        update_turns: Semaphore::new(2 * std::thread::available_parallelism().map_or(1, usize::from)),
        metrics: metrics::Metrics::new(),
        engine,
        run_sql,
        document,
    });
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
    let like = nearest(uri.path(), app.document.paths.paths.keys().map(String::as_str));
    let like = like.map_or(String::new(), |path| format!("did you mean {path}? "));
    Error::NotFound(format!("there is no route {}; {like}/api/v1/openapi.json lists them all", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Error {
    Error::WrongMethod(format!("{} does not take {method}; see /api/v1/openapi.json", uri.path()))
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Params> {
        Ok(Params::new(parts.uri.query()))
    }
}

/// The `{name}` or `{id}` of a route, or several such.
struct Name<T = String>(T);

impl<S: Send + Sync, T: serde::de::DeserializeOwned + Send> FromRequestParts<S> for Name<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Name<T>> {
        let name = axum::extract::Path::from_request_parts(parts, state).await;
        name.map(|name| Name(name.0))
            .map_err(|fault| Error::Invalid(format!("{fault}; percent-encode the name as UTF-8")))
    }
}

impl App {
    fn pin(&self) -> Snapshot {
        Snapshot::pin(&self.engine, &self.caller, || false)
    }

    /// Runs work that blocks, off the threads that serve requests.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&App) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app)).await.map_err(|_| reply::crashed())?
    }
}
