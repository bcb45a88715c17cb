//! The sockets that clients reach. They are bound once, whatever part the process comes to play.

use std::net::{TcpListener, ToSocketAddrs};

use anyhow::{Context, anyhow, bail};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use weir_tls::Tls;

use crate::settings::{Settings, admin_token};

pub struct Listeners {
    pub http: TcpListener,
    pub wire: Option<TcpListener>,
    pub flight: Option<TcpListener>,
    pub runtime: Handle,
}

fn bind(flag: &str, listen: &str) -> anyhow::Result<TcpListener> {
    let address = listen
        .to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next());
    let address = address.with_context(|| {
        format!("{flag} {listen:?} is not an address; write it like 127.0.0.1:7171")
    })?;
    if !address.ip().is_loopback() && admin_token().is_none() {
        bail!(
            "{address} can be reached from other machines; set WEIR_ADMIN_TOKEN, or listen on 127.0.0.1"
        );
    }
    let listener = TcpListener::bind(address)
        .map_err(|cause| anyhow!("cannot listen on {address}: {cause}; choose another {flag}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn bind_unless_off(flag: &str, listen: &str) -> anyhow::Result<Option<TcpListener>> {
    if listen == "off" {
        return Ok(None);
    }
    bind(flag, listen).map(Some)
}

impl Listeners {
    pub fn bind(settings: &Settings, runtime: &Handle) -> anyhow::Result<Listeners> {
        Ok(Listeners {
            http: bind("--listen", &settings.listen)?,
            wire: bind_unless_off("--pg-listen", &settings.pg_listen)?,
            flight: bind_unless_off("--flight-listen", &settings.flight_listen)?,
            runtime: runtime.clone(),
        })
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
                axum::serve(weir_http::tls_listener(tls, listener), router)
                    .with_graceful_shutdown(drained)
                    .into_future(),
            ),
            None => {
                let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
                self.runtime.spawn(
                    axum::serve(listener, router)
                        .with_graceful_shutdown(drained)
                        .into_future(),
                )
            }
        })
    }
}
