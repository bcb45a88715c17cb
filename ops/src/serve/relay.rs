//! The listeners, and what answers on them when this process has no engine: the lobby, which says why, and
//! a follower's relay, which passes each connection on to the leader unopened.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::{Arc, Mutex};

use anyhow::{Context, anyhow, bail};
use axum::Router;
use axum::http::{Uri, header};
use axum::response::IntoResponse;
use axum::serve::{Listener, ListenerExt};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use weir_serving::{Error, Tls};
use weir_speed::{Group, Port};

use crate::settings::Settings;

pub struct Listeners {
    pub http: TcpListener,
    pub wire: Option<TcpListener>,
    pub flight: Option<TcpListener>,
    runtime: Handle,
}

fn bind(flag: &str, listen: &str) -> anyhow::Result<TcpListener> {
    let address = listen.to_socket_addrs().ok().and_then(|mut found| found.next());
    let address = address
        .with_context(|| format!("{flag} {listen:?} is not an address; write it like 127.0.0.1:7171"))?;
    if !address.ip().is_loopback() && super::admin_token().is_none() {
        bail!("{address} can be reached from other machines; set WEIR_ADMIN_TOKEN, or listen on 127.0.0.1");
    }
    let listener = TcpListener::bind(address)
        .map_err(|cause| anyhow!("cannot listen on {address}: {cause}; choose another {flag}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

impl Listeners {
    pub fn bind(settings: &Settings, runtime: &Handle) -> anyhow::Result<Listeners> {
        let http = bind("--listen", &settings.listen)?;
        let optional = |flag, listen: &str| (listen != "off").then(|| bind(flag, listen)).transpose();
        let (wire, flight) = (
            optional("--pg-listen", &settings.pg_listen)?,
            optional("--flight-listen", &settings.flight_listen)?,
        );
        Ok(Listeners { http, wire, flight, runtime: runtime.clone() })
    }

    fn all(&self) -> impl Iterator<Item = (Port, &TcpListener)> {
        let all = [
            (Port::Http, Some(&self.http)),
            (Port::Postgres, self.wire.as_ref()),
            (Port::Flight, self.flight.as_ref()),
        ];
        all.into_iter().filter_map(|(port, listener)| Some((port, listener?)))
    }

    /// A copy for the runtime.
    pub fn share(&self, listener: &TcpListener) -> std::io::Result<tokio::net::TcpListener> {
        let _within = self.runtime.enter();
        tokio::net::TcpListener::from_std(listener.try_clone()?)
    }

    /// Serves HTTP until `drained` completes and the requests under way have ended.
    pub fn serve(
        &self,
        router: Router,
        tls: Option<Tls>,
        drained: impl Future<Output = ()> + Send + 'static,
    ) -> std::io::Result<JoinHandle<std::io::Result<()>>> {
        let listener = self.share(&self.http)?;
        Ok(match tls {
            Some(tls) => self.runtime.spawn(
                axum::serve(tls.listener(listener), router).with_graceful_shutdown(drained).into_future(),
            ),
            None => {
                let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
                self.runtime
                    .spawn(axum::serve(listener, router).with_graceful_shutdown(drained).into_future())
            }
        })
    }

    /// Joins a connection that a follower has passed on to the listener that it is for.
    pub fn tunnel_end(&self) -> std::io::Result<impl Fn(Port, std::net::TcpStream) + Send + Sync + use<>> {
        let reach = |listener: &TcpListener| {
            let own = listener.local_addr()?;
            std::io::Result::Ok(if own.ip().is_unspecified() {
                SocketAddr::from((Ipv4Addr::LOCALHOST, own.port()))
            } else {
                own
            })
        };
        let ends = self.all().map(|(port, listener)| Ok((port, reach(listener)?)));
        let (ends, runtime) = (ends.collect::<std::io::Result<Vec<_>>>()?, self.runtime.clone());
        Ok(move |port, tunnel| {
            if let Some(&(_, address)) = ends.iter().find(|end| end.0 == port) {
                runtime.spawn(async move { splice(TcpStream::connect(address).await?, tunnel).await });
            }
        })
    }

    pub fn relay_to_leader(&self, group: &Arc<Group>) -> std::io::Result<()> {
        for (port, listener) in self.all() {
            let (mut listener, group) = (self.share(listener)?, group.clone());
            self.runtime.spawn(async move {
                loop {
                    let ((client, _), group) = (Listener::accept(&mut listener).await, group.clone());
                    tokio::spawn(async move {
                        splice(client, tokio::task::spawn_blocking(move || group.tunnel(port)).await??).await
                    });
                }
            });
        }
        Ok(())
    }
}

async fn splice(mut near: TcpStream, tunnel: std::net::TcpStream) -> std::io::Result<()> {
    near.set_nodelay(true)?;
    tunnel.set_nonblocking(true)?;
    let (mut far, size) = (TcpStream::from_std(tunnel)?, 64 << 10);
    tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, size, size).await.map(drop)
}

/// Answers 503 with what is being waited for, until it is dropped.
pub struct Lobby {
    reason: Arc<Mutex<String>>,
    _open: tokio::sync::oneshot::Sender<()>,
}

impl Lobby {
    pub fn open(listeners: &Listeners, tls: Option<Tls>) -> std::io::Result<Lobby> {
        let (reason, (open, closed)) =
            (Arc::new(Mutex::new("starting".to_owned())), tokio::sync::oneshot::channel());
        let said = reason.clone();
        let answer = async move |uri: Uri| {
            let answer = match uri.path() {
                "/health" => axum::Json(serde_json::json!({ "status": "pass" })).into_response(),
                _ => Error::Unavailable(said.lock().expect("nothing panics with it").clone()).into_response(),
            };
            ([(header::CONNECTION, "close")], answer)
        };
        listeners.serve(Router::new().fallback(answer), tls, async { drop(closed.await) })?;
        Ok(Lobby { reason, _open: open })
    }

    pub fn say(&self, reason: String) {
        let mut said = self.reason.lock().expect("nothing panics with it");
        if *said != reason {
            tracing::info!("{reason}");
            *said = reason;
        }
    }
}
