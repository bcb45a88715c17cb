//! Starts the server, serves until a signal or a failure, and stops in order.

mod cluster;
mod grids;
mod layers;
mod relay;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::bail;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use weir_serving::Engine;
use weir_store::store::lock_folder;

use crate::settings::Settings;
use cluster::Role;
pub use grids::Grids;
use layers::Prepared;
pub use layers::{open_attachments, open_store};
use relay::{Listeners, Lobby};

/// How long requests that are under way get to finish.
const DRAIN: Duration = Duration::from_secs(5);

fn secret(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn admin_token() -> Option<String> {
    secret("WEIR_ADMIN_TOKEN")
}

/// Completes at a request to stop.
fn signalled(runtime: &Runtime) -> std::io::Result<impl Future<Output = ()> + use<>> {
    let _within = runtime.enter();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => eprint!("{}", if std::io::stderr().is_terminal() { "\n" } else { "" }),
        }
        cluster::STOPPING.store(true, Ordering::SeqCst);
    })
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
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(weir_sql::STACK_BYTES)
        .enable_all()
        .build()?;
    // Bound first: a start that is going to fail must not fence the writer that is running.
    let (listeners, prepared) = (Listeners::bind(settings, runtime.handle())?, Prepared::new(settings)?);
    let announce = || {
        let address = listeners.http.local_addr()?;
        if let Some(wire) = &listeners.wire {
            tracing::info!("PostgreSQL wire on {}", wire.local_addr()?);
        }
        if let Some(flight) = &listeners.flight {
            tracing::info!("Arrow Flight on {}", flight.local_addr()?);
        }
        tracing::info!("listening on {}://{address}", if prepared.tls.is_some() { "https" } else { "http" });
        on_ready(address);
        Ok(())
    };
    let Some(journal) = &settings.journal else {
        let engine = Arc::new(prepared.embedded()?);
        return match serve(&engine, &prepared.grids, &listeners, signalled(&runtime)?, runtime, announce)? {
            Some(failure) => bail!(failure),
            None => Ok(()),
        };
    };
    // Until it leads, it has nothing to finish.
    let (lobby, stopped) = (Lobby::open(&listeners, prepared.tls.clone())?, signalled(&runtime)?);
    let leaving = runtime.spawn(async {
        stopped.await;
        tracing::info!("stopped");
        std::process::exit(0)
    });
    let role = cluster::start(&prepared, journal, &listeners, &lobby)?;
    drop(lobby);
    match role {
        Role::Follower(group) => {
            listeners.relay_to_leader(&group)?;
            announce()?;
            runtime.block_on(leaving)?
        }
        Role::Leader(engine) => {
            let stopped = signalled(&runtime)?;
            leaving.abort();
            serve(&Arc::from(engine), &prepared.grids, &listeners, stopped, runtime, announce)?.map_or(
                Ok(()),
                |failure| {
                    // A failure that comes back at each start must not make a busy loop.
                    std::thread::sleep(Duration::from_millis(200));
                    cluster::begin_again(&failure)
                },
            )
        }
    }
}

/// Gives the reason if it ended in a failure. No thread can then be waited for, and the journal has all that was acknowledged.
fn serve(
    engine: &Arc<Engine>,
    grids: &Grids,
    listeners: &Listeners,
    stopped: impl Future<Output = ()>,
    runtime: Runtime,
    announce: impl FnOnce() -> std::io::Result<()>,
) -> anyhow::Result<Option<String>> {
    weir_serving::Live::staff(engine);
    if let Some(wire) = &listeners.wire {
        runtime.spawn(weir_sql::serve_wire(listeners.share(wire)?, engine.clone()));
    }
    grids.start(engine, listeners.flight.as_ref().map(|it| listeners.share(it)).transpose()?, &runtime);
    let (drain, draining) = tokio::sync::oneshot::channel::<()>();
    let router = weir_serving::router(engine.clone(), weir_sql::run);
    let server = listeners.serve(router, engine.tls.clone(), async { drop(draining.await) })?;
    announce()?;
    let failure = runtime.block_on(async {
        tokio::select! {
            () = stopped => {}
            failure = engine.speed.failure().happened() => return Some(failure),
        }
        tracing::info!("stopping");
        engine.live.closing.request();
        drop(drain);
        tokio::time::timeout(DRAIN, server).await.ok();
        None
    });
    runtime.shutdown_background();
    if failure.is_none() {
        stop(engine);
    }
    Ok(failure)
}

fn stop(engine: &Engine) {
    engine.batch.request_stop();
    match engine.speed.stop() {
        Ok(()) => {
            engine.live.stop();
            engine.batch.join();
            if let Err(error) = engine.deep.resign() {
                tracing::warn!("the lease could not be given up, and will run out: {error}");
            }
        }
        Err(error) => tracing::warn!("the last seal failed, so keep the journal for the next start: {error}"),
    }
    tracing::info!("stopped");
}
