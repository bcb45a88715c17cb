//! The routes for operators.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;
use weir_batch::{BatchStatus, Compacted};
use weir_speed::SpeedStatus;
use weir_store::manifest::Run;

use super::reply::Failure;
use super::{App, Name};
use crate::Engine;
use crate::error::{Error, Result};

#[derive(Serialize, ToSchema)]
pub(super) struct Status {
    version: &'static str,
    pub series: usize,
    pub series_key_bytes: usize,
    #[serde(flatten)]
    pub speed: SpeedStatus,
    pub deep: DeepStatus,
    #[serde(flatten)]
    pub batch: BatchStatus,
    pub subscribers: usize,
    /// By dataset, why its readings cannot be published.
    pub publish_errors: std::collections::BTreeMap<String, String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct DeepStatus {
    pub segments: usize,
    pub segment_bytes: u64,
    /// A reading that a later segment replaces counts until the two are compacted.
    pub readings: u64,
    pub raw_chunks: usize,
    /// With the imported files.
    pub raw_bytes: u64,
    pub rejects: u64,
}

impl Status {
    pub fn of(engine: &Engine) -> Status {
        let view = engine.deep.view();
        let segments = || {
            view.manifest
                .datasets
                .keys()
                .filter_map(|name| view.dataset(name))
                .flat_map(|dataset| &dataset.segments)
        };
        let files = view
            .manifest
            .datasets
            .values()
            .flat_map(|dataset| &dataset.history.imports)
            .flat_map(|import| &import.files);
        let deep = DeepStatus {
            segments: segments().count(),
            segment_bytes: segments().map(|segment| segment.object.bytes).sum(),
            readings: segments().map(|segment| segment.footer.readings).sum(),
            raw_chunks: view.manifest.raw.len(),
            raw_bytes: view
                .manifest
                .raw
                .iter()
                .map(|chunk| chunk.object.bytes)
                .chain(files.map(|file| file.object.bytes))
                .sum(),
            rejects: view
                .manifest
                .datasets
                .values()
                .flat_map(|dataset| &dataset.rejects)
                .map(|log: &Run<u64>| log.about)
                .sum(),
        };
        let failing = |name: &String| {
            Some((name.clone(), engine.live.dataset_publishers.get(name)?.error.lock().clone()?))
        };
        let publish_errors = engine.speed.catalog().definitions.datasets.keys().filter_map(failing).collect();
        let (speed, batch, registry) =
            (engine.speed.status(), engine.batch.status(), engine.deep.registry().read());
        Status {
            version: env!("CARGO_PKG_VERSION"),
            series: registry.series(),
            series_key_bytes: registry.key_bytes(),
            speed,
            deep,
            batch,
            subscribers: engine.live.subscribers.load(std::sync::atomic::Ordering::Relaxed),
            publish_errors,
        }
    }
}

/// The state of each layer and each source.
#[utoipa::path(get, path = "/api/v1/status", responses((status = 200, body = Status)))]
pub(super) async fn status(app: App) -> Json<Status> {
    Json(Status::of(&app.engine))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Sealed {
    sealed_epoch: u64,
}

/// Moves all that is hot into the deep store, and waits for that.
#[utoipa::path(post, path = "/api/v1/seal", responses((status = 200, body = Sealed), (status = "default", body = Failure)))]
pub(super) async fn seal(app: App) -> Result<Json<Sealed>> {
    app.blocking(|app| Ok(Json(Sealed { sealed_epoch: app.engine.speed.seal()? }))).await
}

/// Seals, and gives all that is stored as of that epoch, as a tar file that `weir restore` takes.
#[utoipa::path(get, path = "/api/v1/backup",
    responses((status = 200, body = String, content_type = "application/x-tar"), (status = "default", body = Failure)))]
pub(super) async fn backup(app: App, params: crate::query::Params) -> Result<axum::response::Response> {
    params.only(&[])?;
    app.blocking(|app| Ok(app.engine.speed.seal()?)).await?;
    super::reply::streamed(&app, "application/x-tar", |snapshot, out| {
        crate::backup::write(&snapshot.engine, out)
    })
    .await
}

/// Merges the deep store's objects as far as they go, and waits for that.
#[utoipa::path(post, path = "/api/v1/compact", responses((status = 200, body = Compacted), (status = "default", body = Failure)))]
pub(super) async fn compact(app: App) -> Result<Json<Compacted>> {
    app.blocking(|app| Ok(Json(app.engine.batch.compact()?))).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct Said {
    status: String,
}

/// Lets a source that stopped at expired offsets go on after them. The loss is kept among the rejects.
#[utoipa::path(post, path = "/api/v1/sources/{name}/skip", params(("name" = String, Path)),
    responses((status = 200, body = Said), (status = "default", body = Failure)))]
pub(super) async fn skip(app: App, Name(name): Name) -> Result<Json<Said>> {
    app.blocking(move |app| Ok(Json(Said { status: app.engine.speed.skip_lost(&name)? }))).await
}

/// Whether the process answers.
#[utoipa::path(get, path = "/health", responses((status = 200, body = Said)))]
pub(super) async fn health() -> Json<Said> {
    // The word that InfluxDB clients look for.
    Json(Said { status: "pass".to_owned() })
}

/// Whether the journal has been replayed and every worker is alive.
#[utoipa::path(get, path = "/ready", responses((status = 200, body = Said), (status = 503, body = Failure)))]
pub(super) async fn ready(app: App) -> Result<Json<Said>> {
    app.engine.deep.check_lease()?;
    match app.engine.speed.failure().reason() {
        Some(failure) => Err(Error::Unavailable(failure)),
        None if !(app.engine.batch.is_alive() && app.engine.live.is_alive()) => {
            Err(Error::Unavailable("a thread has died, and the log says why; start Weir again".to_owned()))
        }
        None => Ok(Json(Said { status: "ready".to_owned() })),
    }
}
