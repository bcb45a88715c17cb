//! A follower passes each client's connection on to the leader, unopened.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::serve::Listener;
use tokio::net::TcpStream;
use weir_ingest::{Group, Port};

use super::listeners::Listeners;

const BUFFER_BYTES: usize = 64 << 10;

fn ports(listeners: &Listeners) -> impl Iterator<Item = (Port, &TcpListener)> {
    let all = [
        (Port::Http, Some(&listeners.http)),
        (Port::Postgres, listeners.wire.as_ref()),
        (Port::Flight, listeners.flight.as_ref()),
    ];
    all.into_iter()
        .filter_map(|(port, listener)| Some((port, listener?)))
}

/// The leader's end: joins a connection that a follower has passed on to the listener that it is for.
pub fn tunnel_end(
    listeners: &Listeners,
) -> std::io::Result<impl Fn(Port, std::net::TcpStream) + Send + Sync + use<>> {
    let mut addresses = Vec::new();
    for (port, listener) in ports(listeners) {
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
        }
        addresses.push((port, address));
    }
    let runtime = listeners.runtime.clone();
    Ok(move |wanted, tunnel| {
        if let Some(&(_, address)) = addresses.iter().find(|(port, _)| *port == wanted) {
            runtime.spawn(async move { splice(TcpStream::connect(address).await?, tunnel).await });
        }
    })
}

/// The follower's end.
pub fn relay_to_leader(listeners: &Listeners, group: &Arc<Group>) -> std::io::Result<()> {
    for (port, listener) in ports(listeners) {
        let mut listener = listeners.share(listener)?;
        let group = group.clone();
        listeners.runtime.spawn(async move {
            loop {
                let (client, _) = Listener::accept(&mut listener).await;
                let group = group.clone();
                tokio::spawn(async move {
                    let tunnel = tokio::task::spawn_blocking(move || group.tunnel(port)).await??;
                    splice(client, tunnel).await
                });
            }
        });
    }
    Ok(())
}

async fn splice(mut near: TcpStream, tunnel: std::net::TcpStream) -> std::io::Result<()> {
    near.set_nodelay(true)?;
    tunnel.set_nonblocking(true)?;
    let mut far = TcpStream::from_std(tunnel)?;
    tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, BUFFER_BYTES, BUFFER_BYTES)
        .await?;
    Ok(())
}
