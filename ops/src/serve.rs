//! Opens the stores, starts the layers, serves until a signal or a failure, and stops in order.

use std::io::IsTerminal;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use axum::serve::ListenerExt;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use weir_batch::Batch;
use weir_catalog::{Catalog, Definitions};
use weir_core::registry::SeriesLimit;
use weir_serving::{Attachments, Engine, Limits, Tls};
use weir_speed::Speed;
use weir_store::journal::FileJournal;
use weir_store::store::{CassandraOptions, CassandraStore, FolderStore, Store, lock_folder};
use weir_store::{Deep, DeepOptions, Stop, SystemClock};

use crate::settings::Settings;

/// How long requests that are under way get to finish.
const DRAIN: Duration = Duration::from_secs(5);

fn secret(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn admin_token() -> Option<String> {
    secret("WEIR_ADMIN_TOKEN")
}

fn bind(flag: &str, listen: &str) -> anyhow::Result<std::net::TcpListener> {
    let address = listen.to_socket_addrs().ok().and_then(|mut found| found.next());
    let address = address
        .with_context(|| format!("{flag} {listen:?} is not an address; write it like 127.0.0.1:7171"))?;
    if !address.ip().is_loopback() && admin_token().is_none() {
        bail!("{address} can be reached from other machines; set WEIR_ADMIN_TOKEN, or listen on 127.0.0.1");
    }
    let listener = std::net::TcpListener::bind(address)
        .map_err(|cause| anyhow!("cannot listen on {address}: {cause}; choose another {flag}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn open_store(settings: &Settings) -> anyhow::Result<Arc<dyn Store>> {
    let Some(url) = settings.store.as_ref().filter(|url| !url.is_empty()) else {
        return Ok(Arc::new(FolderStore::open(&settings.data.join("store"))?));
    };
    let mut options = CassandraOptions::parse(url)?;
    options.password = options.password.or_else(|| options.user.as_ref().and(secret("WEIR_STORE_PASSWORD")));
    Ok(Arc::new(CassandraStore::connect(&options)?))
}

fn start(settings: &Settings) -> anyhow::Result<Engine> {
    let tls = settings.tls_cert.as_ref().zip(settings.tls_key.as_ref()).map(|(certificate, key)| {
        Tls::load(certificate, key).map_err(|fault| {
            let cause = fault.errors().first().and_then(|it| it.reason()).unwrap_or("it cannot be opened");
            anyhow!(
                "cannot use --tls-cert {} with --tls-key {}: {cause}; give a PEM certificate and its own key",
                certificate.display(),
                key.display()
            )
        })
    });
    let place = settings
        .attachments
        .clone()
        .unwrap_or_else(|| settings.data.join("attachments").display().to_string());
    let attachments =
        Attachments::open(&place).map_err(|fault| anyhow!("cannot use --attachments {place}: {fault}"))?;
    let tls = tls.transpose()?;
    let journal = FileJournal::open(&settings.data.join("journal"), &format!("{:032x}", fastrand::u128(..)))?;
    let (store, stop) = (open_store(settings)?, Stop::default());
    // Looked at before the claim too, so that a start that will be refused fences nobody.
    if let Ok(manifest) = weir_store::peek_manifest(&*store) {
        weir_speed::unsealed(&manifest, &journal)?;
    }
    let deep = Deep::open(DeepOptions {
        store,
        clock: Arc::new(SystemClock),
        seed: fastrand::u64(..),
        cache_bytes: settings.cache_memory as u64,
        stop: stop.clone(),
    })?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let options = weir_speed::Options {
        workers: settings.workers.map_or(cores.min(8), usize::from),
        hot_bytes: settings.hot_memory,
        seal_every: settings.seal_every,
        series: SeriesLimit {
            series: settings.max_series,
            key_bytes: settings.key_memory,
            datasets: settings.max_datasets,
        },
        max_json_depth: settings.max_json_depth.into(),
    };
    let limits = Limits {
        write_bytes: settings.max_write,
        points: settings.max_points,
        query_time: settings.query_timeout,
        query_bytes: settings.query_memory,
        subscribers: settings.max_subscribers,
        attachment_bytes: settings.max_attachment as u64,
    };
    let batch = weir_batch::Options {
        workers: options.workers,
        scratch: settings.data.join("scratch"),
        import_bytes: settings.max_import as u64,
    };
    let speed = Arc::new(Speed::start(options, deep.clone(), Arc::new(journal), stop)?);
    let batch = Batch::start(deep.clone(), Live(speed.clone()), batch)?;
    Ok(Engine {
        speed,
        batch,
        deep,
        limits,
        admin_token: admin_token(),
        attachments,
        tls,
        public_url: settings.public_url.clone(),
        search: Default::default(),
        live: Default::default(),
        queries_running: 0.into(),
    })
}

/// The speed layer as the batch layer sees it.
struct Live(Arc<Speed>);

fn for_batch(error: weir_speed::Error) -> weir_batch::Error {
    match error {
        weir_speed::Error::Store(error) => error.into(),
        weir_speed::Error::Catalog(error) => error.into(),
        other => weir_batch::Error::Refused(other.to_string()),
    }
}

impl weir_batch::Live for Live {
    fn catalog(&self) -> Arc<Catalog> {
        self.0.pin().catalog
    }

    fn apply(&self, definitions: Definitions) -> weir_batch::Result<Arc<Catalog>> {
        self.0
            .change_catalog("a job", |catalog| catalog.apply(definitions))
            .map(|(_, [_, after])| after)
            .map_err(for_batch)
    }

    fn seal(&self) -> weir_batch::Result<()> {
        self.0.seal().map(|_| ()).map_err(for_batch)
    }
}

/// Calls `on_ready` once requests will be answered.
pub fn run(settings: &Settings, on_ready: impl FnOnce(SocketAddr)) -> anyhow::Result<()> {
    let log =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(false);
    let wanted = Targets::new()
        .with_default(Level::WARN)
        .with_target("weir", Level::INFO)
        .with_target("scylla", Level::ERROR);
    tracing_subscriber::registry().with(log).with(wanted).init();
    let _lock = lock_folder(&settings.data)?;
    // Bound first: a start that is going to fail must not fence the writer that is running.
    let listener = bind("--listen", &settings.listen)?;
    let wire = (settings.pg_listen != "off").then(|| bind("--pg-listen", &settings.pg_listen)).transpose()?;
    let engine = Arc::new(start(settings)?);
    weir_serving::Live::staff(&engine);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(weir_sql::STACK_BYTES)
        .enable_all()
        .build()?;
    if let Some(wire) = wire {
        tracing::info!("PostgreSQL wire on {}", wire.local_addr()?);
        let _within = runtime.enter();
        runtime.spawn(weir_sql::serve_wire(tokio::net::TcpListener::from_std(wire)?, engine.clone()));
    }
    let outcome = runtime.block_on(serve(listener, &engine, on_ready));
    runtime.shutdown_background();
    // After a failure no thread can be waited for. The journal has all that was acknowledged.
    outcome?;
    engine.batch.request_stop();
    match engine.speed.stop() {
        Ok(()) => {
            engine.live.stop();
            engine.batch.join();
        }
        Err(error) => tracing::warn!("the last seal failed, so keep --data for the next start: {error}"),
    }
    tracing::info!("stopped");
    Ok(())
}

async fn serve(
    listener: std::net::TcpListener,
    engine: &Arc<Engine>,
    on_ready: impl FnOnce(SocketAddr),
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let address = listener.local_addr()?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let (drain, draining) = tokio::sync::oneshot::channel::<()>();
    let (router, drained) =
        (weir_serving::router(engine.clone(), weir_sql::run), async { drop(draining.await) });
    let server = match engine.tls.clone() {
        Some(tls) => tokio::spawn(
            axum::serve(tls.listener(listener), router).with_graceful_shutdown(drained).into_future(),
        ),
        None => {
            let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
            tokio::spawn(axum::serve(listener, router).with_graceful_shutdown(drained).into_future())
        }
    };
    tracing::info!("listening on {}://{address}", if engine.tls.is_some() { "https" } else { "http" });
    on_ready(address);
    let mut failure = engine.speed.failure();
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => eprint!("{}", if std::io::stderr().is_terminal() { "\n" } else { "" }),
        failed = failure.wait_for(Option::is_some) => bail!(failed?.clone().unwrap_or_default()),
    }
    tracing::info!("stopping");
    engine.live.closing.request();
    drop(drain);
    tokio::time::timeout(DRAIN, server).await.ok();
    Ok(())
}
