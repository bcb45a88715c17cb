//! Starts the server, serves until a signal or a failure, and stops in order.

mod adapters;
mod attachments;
mod cluster;
mod descriptors;
mod engine;
mod erasure;
mod grids;
mod handover;
mod importer;
mod listeners;
mod relay;
mod reserve;
mod standby;
mod startup;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::bail;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use weir_store::store::lock_folder;

use crate::settings::Settings;
use cluster::Role;
use engine::Engine;
pub use grids::Grids;
use listeners::Listeners;
use standby::StandbyListener;
use startup::Startup;
pub use startup::{open_attachments, open_store};

/// How long requests that are under way get to finish.
const DRAIN: Duration = Duration::from_secs(5);

enum Ending {
    Stopped,
    /// No thread can then be waited for, and the journal has all that was acknowledged.
    Failed {
        reason: String,
    },
}

fn start_logging() {
    let log = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_ansi(false);
    let wanted = Targets::new()
        .with_default(Level::WARN)
        .with_target("weir", Level::INFO)
        .with_target("scylla", Level::ERROR);
    tracing_subscriber::registry().with(log).with(wanted).init();
}

/// Completes at a request to stop.
fn signalled(runtime: &Runtime) -> std::io::Result<impl Future<Output = ()> + use<>> {
    let _within = runtime.enter();
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {
                if std::io::stderr().is_terminal() {
                    eprintln!();
                }
            }
        }
        cluster::STOPPING.store(true, Ordering::SeqCst);
    })
}

/// Calls `on_ready` once requests will be answered.
pub fn run(settings: &Settings, on_ready: impl FnOnce(SocketAddr)) -> anyhow::Result<()> {
    start_logging();
    let _lock = lock_folder(&settings.data)?;
    // Through a link or a mount, another --data can have the same store.
    let store = settings.data.join("store");
    let has_folder_store = !settings.has_shared_store();
    let _store_lock = has_folder_store.then(|| lock_folder(&store)).transpose()?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(weir_sql::STACK_BYTES)
        .enable_all()
        .build()?;
    // Bound first: a start that is going to fail must not fence the writer that is running.
    let listeners = Listeners::bind(settings, runtime.handle())?;
    let startup = Startup::new(settings)?;
    let budget = startup.memory.budget.clone();
    let connections = listeners.connections.clone();
    runtime.spawn(connections.enforce_time_limits(move || budget.status().refused));
    let announce = || {
        let address = listeners.http.local_addr()?;
        if let Some(wire) = &listeners.wire {
            tracing::info!("PostgreSQL wire on {}", wire.local_addr()?);
        }
        if let Some(flight) = &listeners.flight {
            tracing::info!("Arrow Flight on {}", flight.local_addr()?);
        }
        let scheme = if startup.tls.is_some() {
            "https"
        } else {
            "http"
        };
        tracing::info!("listening on {scheme}://{address}");
        on_ready(address);
        Ok(())
    };
    let Some(journal) = &settings.journal else {
        let engine = Engine::start_alone(&startup)?;
        let stopped = signalled(&runtime)?;
        return match serve(&engine, &startup, &listeners, stopped, runtime, announce)? {
            Ending::Stopped => Ok(()),
            Ending::Failed { reason } if engine.store_went_back() => cluster::begin_again(&reason),
            Ending::Failed { reason } => bail!(reason),
        };
    };
    let standby = StandbyListener::open(&listeners, startup.tls.clone())?;
    let stopped = signalled(&runtime)?;
    // Until it leads, it has nothing to finish.
    let exit_on_signal = runtime.spawn(async {
        stopped.await;
        tracing::info!("stopped");
        std::process::exit(0)
    });
    let role = cluster::start(&startup, journal, &listeners, &standby)?;
    drop(standby);
    let engine = match role {
        Role::Leader(engine) => engine,
        Role::Follower(group) => {
            relay::relay_to_leader(&listeners, &group)?;
            announce()?;
            return runtime.block_on(exit_on_signal)?;
        }
    };
    let stopped = signalled(&runtime)?;
    exit_on_signal.abort();
    match serve(&engine, &startup, &listeners, stopped, runtime, announce)? {
        Ending::Stopped => Ok(()),
        Ending::Failed { reason } => {
            // A failure that comes back at each start must not make a busy loop.
            std::thread::sleep(Duration::from_millis(200));
            cluster::begin_again(&reason)
        }
    }
}

fn serve(
    engine: &Engine,
    startup: &Startup,
    listeners: &Listeners,
    stopped: impl Future<Output = ()>,
    runtime: Runtime,
    announce: impl FnOnce() -> std::io::Result<()>,
) -> anyhow::Result<Ending> {
    engine.live.start_missing();
    if let Some(wire) = &listeners.wire {
        let wire = listeners.share(wire)?;
        runtime.spawn(weir_sql::serve_wire(
            wire,
            engine.queries.clone(),
            startup.tls.clone(),
        ));
    }
    let flight = match &listeners.flight {
        Some(flight) => Some(listeners.share(flight)?),
        None => None,
    };
    startup.grids.start(
        &engine.queries,
        flight,
        startup.tls.clone(),
        runtime.handle(),
    );
    let (drain, draining) = tokio::sync::oneshot::channel::<()>();
    let services = engine.http_services(startup);
    reserve::keep(&services, startup, runtime.handle())?;
    let router = weir_http::router(services);
    let server = listeners.serve(router, startup.tls.clone(), async { drop(draining.await) })?;
    announce()?;
    let ending = runtime.block_on(async {
        tokio::select! {
            () = stopped => {}
            reason = engine.speed.failure().happened() => return Ending::Failed { reason },
        }
        tracing::info!("stopping");
        engine.live.close_subscriptions();
        drop(drain);
        tokio::time::timeout(DRAIN, server).await.ok();
        Ending::Stopped
    });
    runtime.shutdown_background();
    if let Ending::Stopped = ending {
        engine.stop()?;
        tracing::info!("stopped");
    }
    Ok(ending)
}
